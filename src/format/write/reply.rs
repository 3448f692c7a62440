//! Writes one reply by itself, as a provider's model would have given it.

use super::{Target, Transcript};
use crate::format::json::Json;
use crate::format::{Provider, compose};
use crate::message::{Message, Part};
use crate::object::{Record, Role};

/// The provider's own messages or items for a reply. For Chat Completions that is at most one.
///
/// `records` are those that hold `said` and nothing else, if there are such. They keep what the view
/// of them lacks.
pub fn reply(provider: Provider, said: &Message, records: &[Record]) -> Vec<String> {
    let records = if records.is_empty() || provider == Provider::OpenAi && records.len() > 1 {
        let is_portable = |part: &&Part| matches!(part, Part::Text(_) | Part::Call(_));
        let parts = said.parts.iter().filter(is_portable).cloned().collect();
        compose(&Message::new(Role::Assistant, parts))
    } else {
        records.to_vec()
    };
    let request = Transcript { as_request: true, ..Transcript::of(records) };
    let written = Target::of(provider).write(&request).text;
    let messages = Json::stored(written.as_bytes()).get(provider.messages_key()).items();
    // Some providers want a conversation to open with a prompt, so their writers have added one.
    let is_reply = |message: &Json| message.object().str("role") != "user";
    messages.into_iter().filter(is_reply).map(|message| message.raw().to_owned()).collect()
}
