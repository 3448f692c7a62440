//! Burr. It has no messages of its own, only a state in which applications keep a list of them. A
//! record is a step, or an item of that list that is in no provider's format.

mod read;

pub use read::READER;

use super::json::{Json, Object};
use super::{Format, Provider, openai, parts, role_named};
use crate::message::{Call, CallResult, Message, Part};
use crate::object::Role;

pub const FORMAT: Format = Format {
    name: "burr",
    view,
    provider: Provider::OpenAi,
    embedded: |_| Json::NULL,
    content: |record| record.get("data").or(record).get("content"),
};

/// What applications call the list, the likeliest first.
const HISTORY: [&str; 5] =
    ["chat_history", "messages", "message_history", "conversation", "history"];

/// Reads text such as `Human: hello`, or a LangChain message as Burr serialises it.
pub fn view(record: Json) -> Option<Vec<Message>> {
    if let Some(text) = record.str() {
        let spoken = text.split_once(':').and_then(|(speaker, text)| {
            Some(Message::text(
                role_named(&speaker.to_lowercase()).filter(|role| *role != Role::Tool)?,
                text.trim_start(),
            ))
        });
        return Some(vec![spoken.unwrap_or_else(|| Message::text(Role::User, text))]);
    }
    let message = record.get("data").or(record).object();
    let role = role_named(&record.get("type").str()?)?;
    let mut content = parts(message.either("content", "value"), |block| {
        block.get("text").string().map(Part::Text)
    });
    if role == Role::Tool {
        let (id, name) = (message.get("tool_call_id").text(), message.get("name").string());
        let is_error = message.str("status") == "error";
        return Some(vec![Message::result(CallResult { id, name, content, is_error })]);
    }
    content.extend(message.get("tool_calls").items().into_iter().map(|call| {
        let (id, name) = (call.get("id").text(), call.get("name").text());
        Part::Call(Call { id, name, arguments: call.get("args").text() })
    }));
    Some(vec![Message::new(role, content)])
}

/// The list of messages in a state: one with a usual name, or else any whose items have roles.
pub fn history<'a>(state: &Object<'a>) -> Vec<Json<'a>> {
    let named = HISTORY.iter().map(|key| state.get(key).items());
    let others = state.0.iter().map(|(_, value)| value.items());
    let mut named =
        named.filter(|list| list.first().is_some_and(|&first| speaker(first).is_some()));
    let mut others = others.filter(|list| {
        list.first().is_some_and(|&first| first.is_object() && speaker(first).is_some())
    });
    named.next().or_else(|| others.next()).unwrap_or_default()
}

/// The format and the role of an item of that list, if it is a message.
pub fn speaker(item: Json) -> Option<(&'static str, Role)> {
    let format = match item.get("role").is_string() {
        true => Provider::of_message(item).map_or(&openai::FORMAT, Provider::format),
        false => &FORMAT,
    };
    Some((format.name, (format.view)(item)?.first()?.role))
}
