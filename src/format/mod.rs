//! The formats that messages are written in. Each has one file or folder, which reads its records
//! into the neutral view, and one line in [`FORMATS`].

pub mod adk;
mod anthropic;
pub mod burr;
mod chatgpt;
mod claude_ai;
pub mod claude_code;
pub mod codex;
mod edit;
mod gemini;
pub mod gemini_cli;
pub mod json;
pub mod langchain;
pub mod openai;
pub mod openai_responses;
pub mod opencode;
mod outline;
mod pi;
mod provider;
pub mod read;
mod reply;
mod sharegpt;
mod spell;
mod supplied;
mod usage;
mod whole;
pub mod write;

pub use edit::with_text;
pub use outline::Outline;
pub use provider::Provider;
pub use supplied::{RESPONSE_KEYS, Supplied, read_messages, read_tools};
pub use usage::{USAGE, join_metadata, usage};
pub use whole::{decode, read_whole};

use crate::message::{Call, Message, Part};
use crate::object::{EntryKind, Record, Role};
use json::{Json, Object};

/// Every format that a stored record can be in.
pub const FORMATS: &[Format] = &[
    openai::FORMAT,
    openai_responses::FORMAT,
    anthropic::FORMAT,
    gemini::FORMAT,
    sharegpt::FORMAT,
    claude_code::FORMAT,
    codex::FORMAT,
    gemini_cli::FORMAT,
    opencode::FORMAT,
    pi::FORMAT,
    chatgpt::FORMAT,
    claude_ai::FORMAT,
    adk::FORMAT,
    langchain::FORMAT,
    burr::FORMAT,
];

/// How to read the records of one format.
pub struct Format {
    pub name: &'static str,
    /// The messages in a record, or `None` if it cannot be read.
    pub view: fn(Json) -> Option<Vec<Message>>,
    /// What the format is exported as by default.
    pub provider: Provider,
    /// That provider's own message within a record (or an array of them), which an export to the
    /// provider copies as written. Null where there is none.
    pub embedded: fn(Json) -> Json,
    /// The string, or array of parts, that holds a record's text, which an edit replaces. Null
    /// where there is none.
    pub content: fn(Json) -> Json,
}

impl Format {
    pub fn named(name: &str) -> Option<&'static Self> {
        FORMATS.iter().find(|format| format.name == name)
    }
}

/// What the model sees of a record. One that cannot be read is a single opaque part.
pub fn view(record: &Record) -> Vec<Message> {
    let role = match record.kind {
        EntryKind::Setup | EntryKind::Note => return Vec::new(),
        EntryKind::Message { role, .. } => role,
        EntryKind::Compaction { .. } => Role::User,
    };
    let mut messages = read(&record.format, &record.bytes).unwrap_or_else(|| {
        let json = String::from_utf8_lossy(&record.bytes).into_owned();
        vec![Message::new(role, vec![Part::Opaque { kind: record.format.clone(), json }])]
    });
    // Some formats mark a system prompt only by where it stood in the request.
    if let (Role::System, [message]) = (role, &mut messages[..]) {
        message.role = Role::System;
    }
    messages
}

/// The role of the entry for a message record: that of its first message.
pub fn role(format: &str, bytes: &[u8]) -> Role {
    read(format, bytes).and_then(|messages| Some(messages.first()?.role)).unwrap_or(Role::User)
}

fn read(format: &str, bytes: &[u8]) -> Option<Vec<Message>> {
    (Format::named(format)?.view)(Json::stored(bytes))
}

/// A neutral message as `openai` records: one for each tool result, and one for all else.
pub fn compose(message: &Message) -> Vec<Record> {
    let record = |json: String| Record::message(openai::FORMAT.name, message.role, json);
    write::openai::messages(message).into_iter().map(record).collect()
}

/// The role that formats commonly mean by this name.
fn role_named(name: &str) -> Option<Role> {
    Some(match name {
        "system" | "developer" => Role::System,
        "user" | "human" => Role::User,
        "assistant" | "model" | "ai" => Role::Assistant,
        "tool" | "function" => Role::Tool,
        _ => return None,
    })
}

/// The call whose id, name and arguments stand under these keys.
fn call(call: &Object, keys: [&str; 3]) -> Part {
    let [id, name, arguments] = keys.map(|key| call.get(key).text());
    Part::Call(Call { id, name, arguments })
}

/// A user's message with this content, which OpenAI and Anthropic spell alike.
fn user_message(content: Json) -> String {
    json::object([("role", "\"user\""), ("content", content.raw())])
}

/// Reads content that is a string or an array of typed parts. A part that `read` does not know is
/// kept opaque, and content of any other shape is read as text.
fn parts(content: Json, read: impl Fn(&Object) -> Option<Part>) -> Vec<Part> {
    parts_as_written(content, read).map(|(part, _)| part).collect()
}

/// The same, each with its own JSON.
fn parts_as_written<'a>(
    content: Json<'a>,
    read: impl Fn(&Object) -> Option<Part>,
) -> impl Iterator<Item = (Part, Json<'a>)> {
    content.one_or_many().into_iter().filter(|json| !json.is_null()).map(move |json| {
        let members = json.object();
        let part = read(&members).unwrap_or_else(|| match members.get("type").string() {
            Some(kind) if content.is_array() => Part::Opaque { kind, json: json.raw().to_owned() },
            _ => Part::Text(json.text()),
        });
        (part, json)
    })
}
