//! Claude Code. A record is one line of a transcript, around an Anthropic message or one block of it.

mod meaning;
mod read;
mod thread;

pub use read::READER;

use super::json::Json;
use super::{Format, Provider, anthropic, user_message};
use crate::message::Message;

pub const FORMAT: Format = Format {
    name: "claude-code",
    view,
    provider: Provider::Anthropic,
    embedded: |record| record.get("message"),
    content: |record| record.get("message").get("content").or(queued_prompt(record)),
};

/// How the user records begin that stand for a slash command or a shell escape.
const COMMANDS: [&str; 3] = ["<command-name>", "<command-message>", "<bash-input>"];

/// The name of a session's branch.
pub fn branch(id: &str) -> String {
    format!("{}/{id:.8}", FORMAT.name)
}

pub fn is_command(text: &str) -> bool {
    COMMANDS.iter().any(|start| text.starts_with(start))
}

pub fn view(record: Json) -> Option<Vec<Message>> {
    let message = record.get("message");
    if message.is_object() {
        return anthropic::view(message);
    }
    let prompt = Some(queued_prompt(record)).filter(|prompt| !prompt.is_null())?;
    anthropic::view(Json::stored(user_message(prompt).as_bytes()))
}

/// What the user typed while the agent was working. It reaches the model as an attachment.
fn queued_prompt(record: Json) -> Json {
    let attachment = record.get("attachment").object();
    if attachment.str("type") == "queued_command" { attachment.get("prompt") } else { Json::NULL }
}
