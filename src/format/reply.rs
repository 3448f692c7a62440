//! Replies whose record also holds the results of their calls.

use crate::message::{Message, Part, Usage};
use crate::object::Role;

/// A message for each run of what the model said, and one for each run of results.
pub fn messages(parts: Vec<Part>, usage: Option<Usage>) -> Vec<Message> {
    let mut messages = vec![Message { usage, ..Message::new(Role::Assistant, Vec::new()) }];
    for part in parts {
        let role = if matches!(part, Part::Result(_)) { Role::Tool } else { Role::Assistant };
        match messages.last_mut().filter(|last| last.role == role) {
            Some(last) => last.parts.push(part),
            None => messages.push(Message::new(role, vec![part])),
        }
    }
    messages
}
