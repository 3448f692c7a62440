//! Google's Agent Development Kit, in snake or camel case. A record is one event, or for a compaction
//! the array of the events whose summaries are in force.

mod event;
mod read;

pub use event::spelled_for_go;
pub use read::{READER, compaction_after};

use super::json::{Json, Object};
use super::{Format, Provider, gemini, role_named, usage};
use crate::message::Message;
use crate::object::{Record, Role};

pub const FORMAT: Format = Format {
    name: "adk",
    view,
    provider: Provider::Gemini,
    embedded,
    content: |record| record.get("content").get("parts"),
};

/// A full dump spells out every field that the SDK knows as null, and the API does not know them all.
fn embedded(event: Json) -> Json {
    let content = event.get("content");
    let has_nulls = |part: &Json| part.object().0.iter().any(|(_, value)| value.is_null());
    let is_sendable =
        content.get("role").is_string() && !content.get("parts").items().iter().any(has_nulls);
    if is_sendable { content } else { Json::NULL }
}

/// An event that only carries actions has no messages.
pub fn view(record: Json) -> Option<Vec<Message>> {
    if record.is_array() {
        return Some(record.items().iter().map(|event| summary(&event.object())).collect());
    }
    record.is_object().then(|| messages(&record.object()))
}

/// The event that a record was made for.
pub fn event(record: &Record) -> Json<'_> {
    Json::stored(&record.bytes).one_or_many().pop().unwrap_or_default()
}

fn messages(event: &Object) -> Vec<Message> {
    let content = event.get("content").object();
    let parts = gemini::read_parts(content.get("parts"));
    if parts.is_empty() {
        return Vec::new();
    }
    let by_author = if event.str("author") == "user" { Role::User } else { Role::Assistant };
    let mut messages = Message::split(role_named(&content.str("role")).unwrap_or(by_author), parts);
    messages[0].usage = usage(event.either("usage_metadata", "usageMetadata").raw());
    messages
}

fn summary(event: &Object) -> Message {
    let content = compaction(event).either("compacted_content", "compactedContent");
    Message::new(Role::User, gemini::read_parts(content.get("parts")))
}

fn compaction<'a>(event: &Object<'a>) -> Object<'a> {
    event.get("actions").get("compaction").object()
}
