//! Codex. What the model sees is stored as `openai-responses` items. A record of this format is the
//! payload of any other line: an event, the session's settings, or a compaction.

mod read;

pub use read::READER;

use super::json::Json;
use super::{Format, Provider, openai_responses};
use crate::message::Message;
use crate::object::Role;

pub const FORMAT: Format = Format {
    name: "codex",
    view,
    provider: Provider::OpenAiResponses,
    embedded: |record| record.get("replacement_history"),
    content: |_| Json::NULL,
};

/// The name of a session's branch. The first 8 digits of an id are its time, to about a minute.
pub fn branch(id: &str) -> String {
    format!("{}/{id:.13}", FORMAT.name)
}

/// Reads a compaction: the history that replaces the old, or in early versions only a summary.
pub fn view(record: Json) -> Option<Vec<Message>> {
    let compaction = record.object();
    match compaction.get("replacement_history") {
        history if history.is_array() => openai_responses::view(history),
        _ => Some(vec![Message::text(Role::User, compaction.get("message").string()?)]),
    }
}
