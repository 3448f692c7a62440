//! Messages and tools that a user hands to a commit, in whichever shape they have them.

use std::collections::BTreeMap;

use super::json::{self, Json, Object};
use super::{Provider, USAGE, decode, join_metadata, role_named, user_message};
use crate::message::{Message, Part};
use crate::object::{EntryKind, Record, Role};
use crate::{Error, Result};

const MODEL: &str = "model";
const OTHER_CHOICES: &str = "other_choices";
/// The metadata that comes with a provider's response.
pub const RESPONSE_KEYS: [&str; 3] = [MODEL, USAGE, OTHER_CHOICES];

/// What a file of messages held.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Supplied {
    pub records: Vec<Record>,
    /// A response's `model` and `usage`, as raw JSON.
    pub metadata: BTreeMap<String, String>,
}

/// Reads one message, an array, JSON Lines, a request body or a provider's whole response.
pub fn read_messages(input: &[u8]) -> Result<Supplied> {
    let text = decode(input)?;
    let values: Vec<Json> = values(&text)?.into_iter().flat_map(Json::one_or_many).collect();
    let shared = values.iter().copied().find_map(Provider::of_message);
    let mut supplied = Supplied::default();
    for value in values {
        supplied.add(value, shared)?;
    }
    if supplied.records.iter().all(|record| record.kind.role().is_none()) {
        return Err(Error::invalid("it holds no messages"));
    }
    Ok(supplied)
}

/// Reads an array of tools, or an object of request settings, as a setup.
pub fn read_tools(input: &[u8]) -> Result<Record> {
    let text = decode(input)?;
    let settings = match values(&text)?[..] {
        [tools] if tools.is_array() && tools.items().iter().all(|tool| tool.is_object()) => {
            json::object([("tools", tools.on_one_line())])
        }
        [settings] if settings.is_object() => settings.on_one_line().into_owned(),
        _ => return Err(Error::invalid("expected an array of tools or an object of settings")),
    };
    let object = Json::stored(settings.as_bytes()).object();
    refuse_error(&object)?;
    let provider = Provider::of_request(&object).unwrap_or(Provider::OpenAi);
    if object.has_any(&["function", "input_schema", "parameters"]) {
        return Err(Error::invalid("this is one tool").with_hint("put it in an array: [ … ]"));
    }
    Ok(Record::new(provider.name(), EntryKind::Setup, settings))
}

fn values(text: &str) -> Result<Vec<Json<'_>>> {
    let values = json::values(text)?;
    if values.is_empty() { Err(Error::invalid("it is empty")) } else { Ok(values) }
}

fn refuse_error(body: &Object) -> Result<()> {
    // A message, or the item of a failed tool call, may have an `error` of its own.
    if !body.has("error") || body.has("role") || body.str("type").ends_with("_call") {
        return Ok(());
    }
    let cause = body.get("error").get("message").or(body.get("error")).text();
    Err(Error::invalid(format!("it is a provider's error, not a message: {cause}")))
}

impl Supplied {
    /// `shared` is the provider of the messages around this value, if they show it.
    fn add(&mut self, value: Json, shared: Option<Provider>) -> Result<()> {
        let body = value.object();
        refuse_error(&body)?;
        if let [_, others @ ..] = &body.either("choices", "candidates").items()[..]
            && !others.is_empty()
        {
            self.metadata.insert(
                OTHER_CHOICES.to_owned(),
                json::array(others.iter().map(|other| other.on_one_line())),
            );
        }
        if body.str("object") == "chat.completion.chunk" {
            Err(Error::invalid("it is a piece of a streamed response, not a whole one"))
        } else if body.has("choices") {
            self.add_response(&body, Provider::OpenAi, body.get("choices").first().get("message"))
        } else if body.has("candidates") || body.has("promptFeedback") {
            self.add_response(
                &body,
                Provider::Gemini,
                body.get("candidates").first().get("content"),
            )
        } else if body.get("output").is_array() && !body.has("type") {
            self.add_response(&body, Provider::OpenAiResponses, body.get("output"))
        } else if body.get("message").is_object() && body.has("model") {
            self.add_response(&body, Provider::OpenAi, body.get("message"))
        } else if body.has("role") && body.has("usage") && body.str("type") == "message" {
            self.add_response(&body, Provider::Anthropic, value)
        } else if body.has("role") || body.has("type") {
            let provider = Provider::of_message(value).or(shared);
            self.add_message(provider.unwrap_or(Provider::OpenAi), value)
        } else if body.has_any(&["messages", "contents", "input"]) {
            self.add_request(&body)
        } else {
            self.add_message(Provider::of_message(value).unwrap_or(Provider::OpenAi), value)
        }
    }

    fn add_response(&mut self, body: &Object, provider: Provider, reply: Json) -> Result<()> {
        if reply.is_null() {
            return Err(Error::invalid("the response holds no message"));
        }
        let model = body.either("model", "modelVersion").or(body.get("model_version"));
        let usage = body.either("usage", "usageMetadata").or(body.get("usage_metadata"));
        let given =
            [(MODEL, model), (USAGE, usage)].into_iter().filter(|(_, json)| !json.is_null());
        join_metadata(
            &mut self.metadata,
            given.map(|(key, json)| (key.into(), json.on_one_line().into())),
        );
        reply.one_or_many().into_iter().try_for_each(|message| self.add_message(provider, message))
    }

    fn add_request(&mut self, body: &Object) -> Result<()> {
        let provider = Provider::of_conversation(body, &body.get("messages").items())
            .unwrap_or(Provider::OpenAi);
        let messages_key = if body.has("messages") { "messages" } else { provider.messages_key() };
        let system_keys = provider.system_keys();
        let settings = body.keeping(|key| key != messages_key && !system_keys.contains(&key));
        if settings != "{}" {
            let settings = Json::stored(settings.as_bytes()).on_one_line().into_owned();
            self.records.push(Record::new(provider.name(), EntryKind::Setup, settings));
        }
        for system in system_keys.iter().map(|key| body.get(key)).filter(|json| !json.is_null()) {
            let system = system.on_one_line().into_owned();
            self.records.push(Record::message(provider.name(), Role::System, system));
        }
        let messages = body.get(messages_key);
        if messages.is_string() {
            let prompt = user_message(messages);
            return self.add_message(Provider::OpenAi, Json::stored(prompt.as_bytes()));
        }
        messages.one_or_many().into_iter().try_for_each(|one| self.add_message(provider, one))
    }

    fn add_message(&mut self, provider: Provider, message: Json) -> Result<()> {
        if let Some(role) = message.get("role").str().filter(|role| role_named(role).is_none()) {
            return Err(Error::invalid(format!("there is no role {role:?}"))
                .with_hint("the roles are system, developer, user, assistant and tool"));
        }
        let read = (provider.format().view)(message).filter(|_| message.is_object());
        let first = read.as_ref().and_then(|read| read.first());
        // Much that is no message has a `type`, but only an API's own items also have one of these.
        let is_item =
            || message.object().has_any(&["role", "parts", "id", "action", "encrypted_content"]);
        let is_known =
            |first: &&Message| !matches!(first.parts[..], [Part::Opaque { .. }]) || is_item();
        let Some(first) = first.filter(is_known) else {
            let found: String = message.on_one_line().chars().take(60).collect();
            return Err(Error::invalid(format!("expected a message, found {found}")).with_hint(
                r#"a message looks like {"role": "user", "content": "Hello"}; `convo import` reads transcripts"#,
            ));
        };
        // A model may well answer with nothing.
        if first.parts.is_empty() && first.role != Role::Assistant {
            return Err(Error::invalid(format!("a {} message has no content", first.role)));
        }
        let json = message.on_one_line().into_owned();
        self.records.push(Record::message(provider.name(), first.role, json));
        Ok(())
    }
}
