//! Claude Code. A record is one line of a transcript, around an Anthropic message or one block of it.

use super::json::Json;
use super::{Format, Provider, anthropic};
use crate::message::Message;

pub const FORMAT: Format = Format {
    name: "claude-code",
    view,
    provider: Provider::Anthropic,
    embedded: |record| record.get("message"),
    content: |record| record.get("message").get("content").or(queued_prompt(record)),
};

pub fn view(record: Json) -> Option<Vec<Message>> {
    let message = record.get("message");
    if message.is_object() {
        return anthropic::view(message);
    }
    let prompt = Some(queued_prompt(record)).filter(|prompt| !prompt.is_null())?;
    anthropic::view(Json::stored(
        format!(r#"{{"role":"user","content":{}}}"#, prompt.raw()).as_bytes(),
    ))
}

/// What the user typed while the agent was working. It reaches the model as an attachment.
pub fn queued_prompt(record: Json) -> Json {
    let attachment = record.get("attachment").object();
    if attachment.str("type") == "queued_command" { attachment.get("prompt") } else { Json::NULL }
}
