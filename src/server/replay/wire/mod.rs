//! What each provider puts around a message: its requests, its responses and its streams.
//!
//! The messages themselves come from the export writers, and pass through here as written.

/// Pairs of a key and JSON, from values that print as JSON.
macro_rules! members {
    ($($key:literal: $value:expr),* $(,)?) => { [$(($key, $value.to_string())),*] };
}

/// The object that has those members.
macro_rules! object {
    ($($members:tt)*) => { $crate::format::json::object(members! { $($members)* }) };
}

mod anthropic;
mod gemini;
mod openai;
mod openai_responses;

use axum::http::{StatusCode, Uri};

pub use self::openai_responses::number_of_response;
use crate::format::json::{self, Json, Object, quote, with};
use crate::format::{self, Provider};
use crate::message::{Message, Usage};
use crate::object::{Record, Role};
use crate::{Error, Result};

/// Streamed text comes in pieces of at least this many bytes.
const PIECE_BYTES: usize = 48;

/// What the address of a request says.
pub struct Endpoint {
    pub provider: Provider,
    /// Only Gemini has these in the address.
    model: String,
    streams: bool,
    wants_events: bool,
}

/// What its body says.
pub struct Request {
    /// The system prompt, where it stands apart from the messages.
    pub system: Vec<Message>,
    pub messages: Vec<Message>,
    /// The id of the response that the messages follow.
    pub follows: Option<String>,
    /// Every other member, as a JSON object.
    settings: String,
}

/// A reply, ready to be sent.
pub struct Answer {
    /// Its place in the script, from which its ids are made.
    pub number: usize,
    /// The provider's own messages or items.
    pub items: Vec<String>,
    pub has_calls: bool,
    pub stop_reason: Option<String>,
    /// When it was given, since 1970.
    pub seconds: i64,
    pub usage: Usage,
}

pub enum Body {
    Json(String),
    /// Server-sent events.
    Events(String),
}

impl Endpoint {
    pub fn at(uri: &Uri) -> Option<Self> {
        let path = uri.path().trim_end_matches('/');
        let last = path.rsplit('/').next()?;
        let (model, verb) = last.rsplit_once(':').unwrap_or(("", last));
        let provider = match verb {
            "completions" if path.ends_with("/chat/completions") => Provider::OpenAi,
            "responses" => Provider::OpenAiResponses,
            "messages" => Provider::Anthropic,
            "generateContent" | "streamGenerateContent" => Provider::Gemini,
            _ => return None,
        };
        let wants_events = uri.query().unwrap_or_default().split('&').any(|one| one == "alt=sse");
        let streams = verb == "streamGenerateContent";
        Some(Self { provider, model: model.to_owned(), streams, wants_events })
    }

    pub fn write(&self, request: &Request, answer: &Answer) -> Body {
        let settings = Json::stored(request.settings.as_bytes()).object();
        let streams = self.streams || settings.get("stream").is_true();
        match (self.provider, streams) {
            (Provider::OpenAi, false) => Body::Json(openai::whole(&settings, answer)),
            (Provider::OpenAi, true) => Body::Events(openai::stream(&settings, answer)),
            (Provider::OpenAiResponses, false) => {
                Body::Json(openai_responses::whole(&settings, answer))
            }
            (Provider::OpenAiResponses, true) => {
                Body::Events(openai_responses::stream(&settings, answer))
            }
            (Provider::Anthropic, false) => Body::Json(anthropic::whole(&settings, answer)),
            (Provider::Anthropic, true) => Body::Events(anthropic::stream(&settings, answer)),
            (Provider::Gemini, false) => Body::Json(gemini::whole(&self.model, answer)),
            (Provider::Gemini, true) => {
                let chunks = gemini::chunks(&self.model, answer);
                match self.wants_events {
                    true => Body::Events(chunks.iter().map(|chunk| data(chunk)).collect()),
                    false => Body::Json(json::array(chunks)),
                }
            }
        }
    }
}

impl Request {
    pub fn read(provider: Provider, body: &str) -> Result<Self> {
        let (body, key) = (Json::parse(body)?.object(), provider.messages_key());
        let follows = body.get("previous_response_id").string();
        let given = body.get(key);
        let messages = match given.string() {
            Some(prompt) => vec![Message::text(Role::User, prompt)],
            None if given.is_null() => return Err(Error::invalid(format!("it has no `{key}`"))),
            None => {
                let views = given.one_or_many().into_iter().map(|json| {
                    let unknown = || format!("expected a message, found {:.60}", json.raw());
                    (provider.format().view)(json).ok_or_else(|| Error::invalid(unknown()))
                });
                views.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect()
            }
        };
        let system = provider.system_keys().iter().map(|key| body.get(key));
        let system = system.filter(|json| !json.is_null()).flat_map(|json| {
            format::view(&Record::message(provider.name(), Role::System, json.raw().to_owned()))
        });
        let settings = body.keeping(|name| name != key);
        Ok(Self { system: system.collect(), messages, follows, settings })
    }
}

impl Answer {
    fn items(&self) -> impl Iterator<Item = Json<'_>> {
        self.items.iter().map(|item| Json::stored(item.as_bytes()))
    }

    fn total_tokens(&self) -> u64 {
        self.usage.input.saturating_add(self.usage.output)
    }
}

/// An error that the clients of all three providers can read.
pub fn error(status: StatusCode, message: &str) -> String {
    let (kind, name) = match status {
        StatusCode::BAD_REQUEST => ("invalid_request_error", "INVALID_ARGUMENT"),
        StatusCode::NOT_FOUND => ("not_found_error", "NOT_FOUND"),
        _ => ("api_error", "INTERNAL"),
    };
    let error = object! {
        "type": quote(kind), "code": status.as_u16(), "status": quote(name), "message": quote(message)
    };
    object! { "type": quote("error"), "error": error }
}

/// The model that was asked for, as JSON.
fn model(settings: &Object) -> String {
    quote(&settings.str("model"))
}

/// Text in pieces that end between words.
fn pieces(text: &str) -> impl Iterator<Item = &str> {
    let mut length = 0;
    text.split_inclusive(move |c: char| {
        length += c.len_utf8();
        let ends = length >= PIECE_BYTES && c == ' ';
        if ends {
            length = 0;
        }
        ends
    })
}

/// An event without a name.
fn data(json: &str) -> String {
    format!("data: {}\n\n", Json::stored(json.as_bytes()).on_one_line())
}

/// An event that is named after its `type`.
fn event<'a>(kind: &str, members: impl IntoIterator<Item = (&'a str, String)>) -> String {
    let json = json::object([("type", quote(kind))].into_iter().chain(members));
    format!("event: {kind}\n{}", data(&json))
}
