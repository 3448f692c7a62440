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
    /// A part that no other format has, such as a server tool's call, as its own format wrote it.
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
    pub signature: Option<Signature>,
}

/// What a provider needs in order to take its model's thinking back. No other provider can read it,
/// and it is only good after the context that it was made in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Signature {
    Anthropic(String),
    /// The data of a `redacted_thinking` block.
    AnthropicRedacted(String),
    /// A reasoning item of the Responses API.
    OpenAi {
        id: Option<String>,
        encrypted: Option<String>,
    },
    /// A thought signature. On thinking without text, it belongs to the part that follows.
    Gemini(String),
}

/// The model's request to run a tool.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, schemars::JsonSchema)]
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

    pub fn result(result: CallResult) -> Self {
        Self::new(Role::Tool, vec![Part::Result(result)])
    }

    /// One or two messages for parts that may hold tool results: the results, then all else.
    pub fn split(role: Role, parts: Vec<Part>) -> Vec<Self> {
        let role = if role == Role::Tool { Role::User } else { role };
        let (results, rest): (Vec<Part>, Vec<Part>) =
            parts.into_iter().partition(|part| matches!(part, Part::Result(_)));
        match (results.is_empty(), rest.is_empty()) {
            (true, _) => vec![Self::new(role, rest)],
            (false, true) => vec![Self::new(Role::Tool, results)],
            (false, false) => vec![Self::new(Role::Tool, results), Self::new(role, rest)],
        }
    }

    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        self.parts.iter().filter_map(|part| match part {
            Part::Call(call) => Some(call),
            _ => None,
        })
    }

    pub fn results(&self) -> impl Iterator<Item = &CallResult> {
        self.parts.iter().filter_map(|part| match part {
            Part::Result(result) => Some(result),
            _ => None,
        })
    }
}

impl Part {
    pub fn as_text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub fn is_media(&self) -> bool {
        matches!(self, Self::Image(_) | Self::File(_))
    }

    /// Thinking without a signature.
    pub fn thinking(text: String) -> Self {
        Self::Thinking(Thinking { text, signature: None })
    }

    /// Thinking of which only the signature can be seen.
    pub fn signature(signature: Signature) -> Self {
        Self::Thinking(Thinking { text: String::new(), signature: Some(signature) })
    }
}

impl From<Media> for Part {
    fn from(media: Media) -> Self {
        if media.media_type().starts_with("image/") {
            Self::Image(media)
        } else {
            Self::File(media)
        }
    }
}

impl CallResult {
    pub fn text(id: impl Into<String>, text: impl Into<String>) -> Self {
        Self { id: id.into(), name: None, content: vec![Part::Text(text.into())], is_error: false }
    }
}

impl Media {
    pub fn base64(media_type: Option<String>, data: String) -> Self {
        Self { media_type, name: None, source: MediaSource::Base64(data) }
    }

    /// The media at an address, which may be a `data:` URL.
    pub fn at(url: String) -> Self {
        match url.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,")) {
            Some((media_type, data)) => Self::base64(Some(media_type.to_owned()), data.to_owned()),
            None => Self { media_type: None, name: None, source: MediaSource::Url(url) },
        }
    }

    /// Its address, or a `data:` URL.
    pub fn url(&self) -> String {
        match &self.source {
            MediaSource::Base64(data) => format!("data:{};base64,{data}", self.media_type()),
            MediaSource::Url(url) => url.clone(),
        }
    }

    pub fn media_type(&self) -> &str {
        self.media_type.as_deref().unwrap_or("application/octet-stream")
    }

    pub fn file_name(&self) -> &str {
        let is_pdf = self.media_type() == "application/pdf";
        self.name.as_deref().unwrap_or(if is_pdf { "document.pdf" } else { "file" })
    }
}
