//! Which result answers which call.

use std::collections::VecDeque;

use foldhash::HashMap;

use super::{Call, CallResult, Message, Part};
use crate::object::Role;

/// The calls that still wait for a result, each with whatever the caller keeps about it.
///
/// Ids repeat, and some formats have none, so a result answers the nearest earlier unanswered call
/// with its id. Among the calls of one reply it answers the first.
#[derive(Debug)]
pub struct OpenCalls<'a, T> {
    /// For each id, or each name where there is no id: the replies that made such calls.
    waiting: HashMap<Key<'a>, Vec<(usize, VecDeque<usize>)>>,
    calls: Vec<Option<T>>,
    /// The calls of the latest reply, for a result that names no call at all.
    latest: (usize, VecDeque<usize>),
}

#[derive(Debug, PartialEq, Eq, Hash)]
enum Key<'a> {
    Id(&'a str),
    Name(&'a str),
}

impl<T> Default for OpenCalls<'_, T> {
    fn default() -> Self {
        Self { waiting: HashMap::default(), calls: Vec::new(), latest: (0, VecDeque::new()) }
    }
}

impl<'a, T> OpenCalls<'a, T> {
    /// Notes a call. `reply` is a number that the calls of one reply share.
    pub fn open(&mut self, call: &'a Call, reply: usize, value: T) {
        let index = self.calls.len();
        self.calls.push(Some(value));
        let key = if call.id.is_empty() { Key::Name(&call.name) } else { Key::Id(&call.id) };
        let replies = self.waiting.entry(key).or_default();
        match replies.last_mut() {
            Some((last, calls)) if *last == reply => calls.push_back(index),
            _ => replies.push((reply, [index].into())),
        }
        if self.latest.0 != reply {
            self.latest.0 = reply;
            self.latest.1.clear();
        }
        self.latest.1.push_back(index);
    }

    /// Closes the call that this result answers, if there is one.
    pub fn answer(&mut self, result: &'a CallResult) -> Option<T> {
        if !result.id.is_empty()
            && let Some(call) = self.take(&Key::Id(&result.id))
        {
            return Some(call);
        }
        if let Some(call) = result.name.as_ref().and_then(|name| self.take(&Key::Name(name))) {
            return Some(call);
        }
        result.id.is_empty().then(|| first_open(&mut self.latest.1, &mut self.calls))?
    }

    fn take(&mut self, key: &Key<'a>) -> Option<T> {
        let replies = self.waiting.get_mut(key)?;
        loop {
            if let Some(call) = first_open(&mut replies.last_mut()?.1, &mut self.calls) {
                return Some(call);
            }
            replies.pop();
        }
    }

    /// The calls that nothing answered, in order.
    pub fn unanswered(self) -> impl Iterator<Item = T> {
        self.calls.into_iter().flatten()
    }
}

fn first_open<T>(queue: &mut VecDeque<usize>, calls: &mut [Option<T>]) -> Option<T> {
    std::iter::from_fn(|| queue.pop_front()).find_map(|index| calls[index].take())
}

/// The calls that no result answers, in order. A server tool's call is never among them.
pub fn unanswered_calls(messages: &[Message]) -> Vec<Call> {
    let mut open = OpenCalls::default();
    let mut reply = 0;
    for message in messages {
        reply += usize::from(message.role != Role::Assistant);
        for part in &message.parts {
            match part {
                Part::Call(call) => open.open(call, reply, call),
                Part::Result(result) => drop(open.answer(result)),
                _ => {}
            }
        }
    }
    open.unanswered().cloned().collect()
}
