//! Gemini CLI. A record is one message of a session, or the array of them that a compression left.

mod journal;
mod read;

pub use read::READER;

use super::json::{Json, Object};
use super::{Format, Provider, call, gemini, reply, usage};
use crate::message::{CallResult, Message, Part};
use crate::object::Role;

pub const FORMAT: Format = Format {
    name: "gemini-cli",
    view,
    provider: Provider::Gemini,
    embedded: |_| Json::NULL,
    content: |record| record.get("content"),
};

/// The name of a session's branch.
pub fn branch(id: &str) -> String {
    format!("{}/{id:.8}", FORMAT.name)
}

pub fn view(record: Json) -> Option<Vec<Message>> {
    let each = record.one_or_many().into_iter().map(|message| messages(&message.object()));
    Some(each.collect::<Option<Vec<_>>>()?.concat())
}

fn messages(message: &Object) -> Option<Vec<Message>> {
    let mut content = gemini::read_parts(message.get("content"));
    content.retain(|part| part.as_text() != Some(""));
    match &*message.str("type") {
        "user" => Some(Message::split(Role::User, content)),
        "gemini" => Some(reply(message, content)),
        _ => None,
    }
}

/// Thoughts and calls stand beside the content, and once a session has been resumed in it as well.
fn reply(message: &Object, mut parts: Vec<Part>) -> Vec<Message> {
    if !parts.iter().any(|part| matches!(part, Part::Thinking(one) if !one.text.is_empty())) {
        parts.splice(..0, message.get("thoughts").items().into_iter().map(thought));
    }
    let calls: Vec<Object> =
        message.get("toolCalls").items().into_iter().map(Json::object).collect();
    if !parts.iter().any(|part| matches!(part, Part::Call(_))) {
        parts.extend(calls.iter().map(|one| call(one, ["id", "name", "args"])));
    }
    parts.extend(calls.iter().filter(|call| call.has("result")).map(result).map(Part::Result));
    reply::messages(parts, usage(message.get("tokens").raw()))
}

fn thought(thought: Json) -> Part {
    let thought = thought.object();
    let text = match (&*thought.str("subject"), thought.str("description")) {
        ("", description) => description.into_owned(),
        (subject, description) => format!("**{subject}** {description}"),
    };
    Part::thinking(text)
}

/// A call's `result` is its response and attachments. It may also hold its neighbours' responses.
fn result(call: &Object) -> CallResult {
    let (id, name) = (call.get("id").text(), call.get("name").string());
    let (mut responses, mut attached) = (Vec::new(), Vec::new());
    for part in gemini::read_parts(call.get("result")) {
        match part {
            Part::Result(response) => responses.push(response),
            other => attached.push(other),
        }
    }
    let own = responses.iter().position(|response| response.id == id).unwrap_or(0);
    let response = responses.into_iter().nth(own);
    let (mut content, is_error) =
        response.map(|one| (one.content, one.is_error)).unwrap_or_default();
    content.append(&mut attached);
    CallResult { id, name, content, is_error: is_error || call.str("status") == "error" }
}
