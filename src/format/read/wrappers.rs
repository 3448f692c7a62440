//! Provider messages and ShareGPT, in whatever holds them: a bare array, one message a line, a request
//! body, a row of a data set, or a run of an agent benchmark.

use std::collections::BTreeMap;

use super::responses::Replies;
use super::{Header, Input, Item, Reader, Value, not_as_named};
use crate::Result;
use crate::format::json::{Json, Object};
use crate::format::{Format, Provider, openai, sharegpt, user_message};
use crate::message::{Message, Part};
use crate::object::{EntryKind, Role};

// The five formats share their wrappers. So one detects them all, and each conversation is told apart
// as it is read.
pub const OPENAI: Reader = Reader { name: "openai", detect, read };
pub const OPENAI_RESPONSES: Reader = by_name("openai-responses");
pub const ANTHROPIC: Reader = by_name("anthropic");
pub const GEMINI: Reader = by_name("gemini");
pub const SHAREGPT: Reader = by_name("sharegpt");

const fn by_name(name: &'static str) -> Reader {
    Reader { name, detect: |_| false, read }
}

/// The keys under which a wrapper holds its messages.
const MESSAGES: [&str; 7] =
    ["messages", "contents", "traj", "history", "conversations", "conversation", "input"];

/// Keys that only a request has. In a wrapper without any, nothing but `TOOLS` is a setting.
const REQUEST: [&str; 6] =
    ["model", "max_tokens", "anthropic_version", "contents", "input", "temperature"];
const TOOLS: [&str; 4] = ["tools", "functions", "tool_choice", "parallel_tool_calls"];

/// How many bare messages are looked at for a sign of their provider.
const LOOKAHEAD: usize = 256;

/// The longest value beside the messages that is copied into the metadata.
const LONGEST_METADATA: usize = 200;

fn detect(value: &Object) -> bool {
    let body = value.get("body").object();
    is_message(value) || messages_key(value).or(messages_key(&body)).is_some()
}

fn is_message(value: &Object) -> bool {
    let is_item = value.has("type") && value.has_any(&["call_id", "encrypted_content"]);
    let has_role =
        value.has("role") && value.has_any(&["content", "parts", "tool_calls", "function_call"]);
    has_role || is_item || is_sharegpt(value) || value.str("type") == "reasoning"
}

fn is_sharegpt(message: &Object) -> bool {
    message.get("from").is_string() && message.has("value")
}

fn messages_key(wrapper: &Object) -> Option<&'static str> {
    MESSAGES.into_iter().find(|key| match wrapper.get(key) {
        list if list.is_array() => {
            let is_said =
                |one: &Object| is_message(one) || (*key == "contents" && one.has("parts"));
            list.raw() == "[]" || list.items().iter().any(|one| is_said(&one.object()))
        }
        one => matches!(*key, "input" | "contents") && !one.is_null() && wrapper.has("model"),
    })
}

fn read(input: &mut Input) -> Result<()> {
    let named = input.named_format().and_then(Format::named);
    while let Some(value) = input.next_value()? {
        let json = value.json();
        let outer = json.object();
        // A batch file holds each request under `body`.
        let body = outer.get("body").object();
        let wrapper = if messages_key(&body).is_some() { body } else { outer };
        if json.is_array() {
            read_wrapped(input, &value, &Object::default(), ("", json), named)?;
        } else if is_message(&wrapper) {
            read_bare(input, &value, named)?;
        } else if let Some(key) = messages_key(&wrapper) {
            read_wrapped(input, &value, &wrapper, (key, wrapper.get(key)), named)?;
        } else {
            return Err(value.unexpected("a conversation"));
        }
    }
    Ok(())
}

/// Reads `first` and the messages after it, up to the next array or wrapper.
fn read_bare(input: &mut Input, first: &Value, named: Option<&'static Format>) -> Result<()> {
    let continues = |next: &Value| {
        let fields = next.json().object();
        let is_record = fields.has("role") || fields.has("type") || is_sharegpt(&fields);
        !next.opens_array && is_record
    };
    let mut format = named.or_else(|| format_of_message(first.json()));
    for skip in 0..LOOKAHEAD {
        if format.is_some() {
            break;
        }
        let Some(next) = input.peek(skip)?.filter(continues) else { break };
        format = format_of_message(next.json());
    }
    let mut messages = Messages::new(format);
    input.begin(Header { format: Some(messages.format.name), ..Header::default() })?;
    messages.push(input, first, first.json())?;
    while let Some(next) = input.peek(0)?.filter(continues) {
        input.next_value()?;
        messages.push(input, &next, next.json())?;
    }
    input.end().map(drop)
}

fn read_wrapped(
    input: &mut Input,
    value: &Value,
    wrapper: &Object,
    (key, list): (&str, Json),
    named: Option<&'static Format>,
) -> Result<()> {
    let list = list.one_or_many();
    let mut messages = Messages::new(named.or_else(|| format_of_wrapped(wrapper, &list)));
    let Format { name: format, provider, .. } = *messages.format;
    let system_keys = if format == SHAREGPT.name { &["system"] } else { provider.system_keys() };
    let has_other_system = |shown: &Provider| {
        shown.system_keys().iter().any(|key| wrapper.has(key) && !system_keys.contains(key))
    };
    if let Some(shown) = named.and_then(|_| Provider::of_request(wrapper)).filter(has_other_system)
    {
        return Err(not_as_named(format, shown.name()));
    }
    let is_request = format != SHAREGPT.name && wrapper.has_any(&REQUEST);
    let is_said = |name: &str| name == key || system_keys.contains(&name);
    let is_setting = |name: &str| !is_said(name) && (is_request || TOOLS.contains(&name));

    let mut metadata = BTreeMap::new();
    for (name, json) in wrapper.0.iter().filter(|(name, _)| !is_said(name) && !is_setting(name)) {
        if json.raw().len() <= LONGEST_METADATA {
            metadata.insert(name.to_string(), json.raw().to_owned());
        }
    }
    let title = wrapper.either("title", "id").string();
    input.begin(Header { format: Some(format), title, metadata, ..Header::default() })?;
    let settings = wrapper.keeping(is_setting);
    if settings != "{}" {
        input.push(value.item(format, EntryKind::Setup, Json::stored(settings.as_bytes())))?;
    }
    for system in system_keys.iter().map(|key| wrapper.get(key)) {
        if !matches!(system.raw(), "null" | "\"\"") {
            input.push(value.message(format, Role::System, system))?;
        }
    }
    for message in list {
        messages.push(input, value, message)?;
    }
    input.end().map(drop)
}

fn format_of_message(message: Json) -> Option<&'static Format> {
    if is_sharegpt(&message.object()) {
        return Some(&sharegpt::FORMAT);
    }
    Provider::of_message(message).map(Provider::format)
}

fn format_of_wrapped(wrapper: &Object, messages: &[Json]) -> Option<&'static Format> {
    if messages.first().is_some_and(|first| is_sharegpt(&first.object())) {
        return Some(&sharegpt::FORMAT);
    }
    Provider::of_conversation(wrapper, messages).map(Provider::format)
}

/// Makes items of the messages of one conversation.
struct Messages {
    format: &'static Format,
    replies: Replies,
}

impl Messages {
    /// Plain text would do for any provider, and is taken to be OpenAI's.
    fn new(format: Option<&'static Format>) -> Self {
        Self { format: format.unwrap_or(&openai::FORMAT), replies: Replies::default() }
    }

    fn push(&mut self, input: &mut Input, value: &Value, message: Json) -> Result<()> {
        let item = self.item(value, message)?;
        if let Some(named) = input.named_format()
            && item.record.format != named
            && message.is_object()
        {
            return Err(not_as_named(named, &item.record.format));
        }
        if item.record.kind == EntryKind::Note {
            let role = message.get("role").raw();
            input.warn(
                value.at,
                format_args!(
                    "a message with the unknown role {role:.40} is kept, but no model will see it"
                ),
            );
        }
        input.push(item).map(drop)
    }

    fn item(&mut self, value: &Value, message: Json) -> Result<Item> {
        if message.is_string() {
            let prompt = user_message(message);
            return Ok(value.message(OPENAI.name, Role::User, Json::stored(prompt.as_bytes())));
        }
        if !message.is_object() {
            return Err(value.unexpected_part("a message", message));
        }
        let (format, view) = self.best_view(message);
        if format.provider == Provider::OpenAiResponses {
            return Ok(self.replies.item(value, message, &message.object()));
        }
        Ok(match view.first() {
            Some(first) => value.message(format.name, first.role, message),
            None => value.note(format.name, message),
        })
    }

    /// Gateways mix the providers' spellings, so a message is read in the format that it shows wherever
    /// the conversation's would miss something.
    fn best_view(&self, message: Json) -> (&'static Format, Vec<Message>) {
        let read = |format: &'static Format| (format, (format.view)(message).unwrap_or_default());
        let own = read(self.format);
        let is_blank = own.1.iter().all(|message| message.parts.is_empty());
        let shown = format_of_message(message).or(is_blank.then_some(&openai::FORMAT));
        let other = shown.filter(|shown| shown.name != self.format.name).map(read);
        other.filter(|other| understood(&other.1) > understood(&own.1)).unwrap_or(own)
    }
}

/// How many calls and results there are, and how many known parts of any kind.
fn understood(messages: &[Message]) -> (usize, usize) {
    let parts = || messages.iter().flat_map(|message| &message.parts);
    (
        parts().filter(|part| matches!(part, Part::Call(_) | Part::Result(_))).count(),
        parts().filter(|part| !matches!(part, Part::Opaque { .. })).count(),
    )
}
