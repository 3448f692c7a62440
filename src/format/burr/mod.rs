//! Burr. It has no messages of its own, only a state in which applications keep a list of them. A
//! record is a step, or an item of that list that is in no other format.

mod read;

pub use read::READER;

use super::json::{Json, Object};
use super::{Format, Provider, langchain, openai, role_named};
use crate::message::Message;
use crate::object::Role;

pub const FORMAT: Format = Format {
    name: "burr",
    view,
    provider: Provider::OpenAi,
    embedded: |_| Json::NULL,
    content: |_| Json::NULL,
};

/// What applications call the list, the likeliest first.
const HISTORY: [&str; 5] =
    ["chat_history", "messages", "message_history", "conversation", "history"];

/// Reads text such as `Human: hello`, or the array of items that a compaction holds.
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
    let read = |item: Json| (Format::named(speaker(item)?.0)?.view)(item);
    record.is_array().then(|| record.items().into_iter().filter_map(read).flatten().collect())
}

/// The list of messages in a state.
pub fn history<'a>(state: &Object<'a>) -> Vec<Json<'a>> {
    let first = |list: Json<'a>| list.items().first().copied();
    let lists = state.0.iter().filter_map(|(key, list)| Some((&**key, first(*list)?)));
    history_key(lists).map(|key| state.get(key).items()).unwrap_or_default()
}

/// Which of these lists, each given by its key and its first item, holds the messages: one with a usual
/// name, or else any whose items have roles.
pub fn history_key<'k, 'j>(lists: impl Iterator<Item = (&'k str, Json<'j>)>) -> Option<&'k str> {
    let rank = |key: &str| HISTORY.iter().position(|name| *name == key);
    let mut lists: Vec<_> =
        lists.filter(|(key, first)| rank(key).is_some() || first.is_object()).collect();
    lists.sort_by_key(|(key, _)| rank(key).unwrap_or(usize::MAX));
    lists.into_iter().find(|&(_, first)| speaker(first).is_some()).map(|(key, _)| key)
}

/// The format and the role of an item of that list, if it is a message.
pub fn speaker(item: Json) -> Option<(&'static str, Role)> {
    let format = match item.get("role").is_string() {
        true => Provider::of_message(item).map_or(&openai::FORMAT, Provider::format),
        false if item.is_string() => &FORMAT,
        false => &langchain::FORMAT,
    };
    Some((format.name, (format.view)(item)?.first()?.role))
}
