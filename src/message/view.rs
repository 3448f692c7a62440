//! The neutral view of a message. Display, diff, search, tokens and conversion use only this.

use crate::object::Role;

/// One message. A stored record reads as any number of these.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    pub role: Role,
    pub parts: Vec<Part>,
    /// What the provider counted for the request that this message answered.
    pub usage: Option<Usage>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Part {
    Text(String),
    Image(Media),
    File(Media),
    Thinking(Thinking),
    Call(Call),
    Result(CallResult),
    /// A part that no other format has, as its own format wrote it.
    Opaque {
        kind: String,
        json: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Media {
    pub media_type: Option<String>,
    pub name: Option<String>,
    pub source: MediaSource,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MediaSource {
    Base64(String),
    Url(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Thinking {
    pub text: String,
    pub signature: Option<String>,
}

/// The model's request to run a tool.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    /// Empty where the format has no call ids. Not always unique.
    pub id: String,
    pub name: String,
    /// As the model wrote them: JSON for most tools, free text for some.
    pub arguments: String,
}

/// A tool's answer. It only ever stands in a message whose role is [`Role::Tool`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CallResult {
    pub id: String,
    pub name: Option<String>,
    pub content: Vec<Part>,
    pub is_error: bool,
}

/// Tokens, as a provider counted them. `input` includes cached tokens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Usage {
    pub input: u64,
    pub output: u64,
}

impl Message {
    pub fn new(role: Role, parts: Vec<Part>) -> Self {
        Self { role, parts, usage: None }
    }

    pub fn text(role: Role, text: impl Into<String>) -> Self {
        Self::new(role, vec![Part::Text(text.into())])
    }
}
