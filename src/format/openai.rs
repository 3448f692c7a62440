//! OpenAI Chat Completions, and the many servers that imitate it. A record is one message.

use super::json::{Json, Object};
use super::{Format, Provider, parts, role_named};
use crate::message::{Call, CallResult, Media, Message, Part};
use crate::object::Role;

pub const FORMAT: Format = Format {
    name: "openai",
    view,
    provider: Provider::OpenAi,
    embedded: |record| record,
    content: |record| record.get("content"),
};

/// Reads a message, or the array of messages that a compaction holds.
pub fn view(record: Json) -> Option<Vec<Message>> {
    if record.is_array() {
        return record.items().into_iter().map(message).collect();
    }
    Some(vec![message(record)?])
}

fn message(json: Json) -> Option<Message> {
    let message = json.object();
    let role = role_named(&message.str("role"))?;
    let content = parts(message.get("content"), part);
    if role == Role::Tool {
        let id = message.get("tool_call_id").or(message.get("tool_call_ids").first()).text();
        let name = message.get("name").string();
        return Some(Message::result(CallResult { id, name, content, is_error: false }));
    }
    let reasoning = message.either("reasoning_content", "reasoning").or(message.get("thinking"));
    let reasoning = reasoning.string().filter(|text| !text.is_empty());
    let mut parts = content;
    parts.splice(..0, reasoning.map(Part::thinking));
    parts.extend(message.get("refusal").string().map(Part::Text));
    parts.extend(message.get("tool_calls").items().into_iter().map(|json| call(&json.object())));
    if message.has("function_call") {
        parts.push(call(&message.get("function_call").object()));
    }
    Some(Message::new(role, parts))
}

fn call(call: &Object) -> Part {
    let nested = call.either("function", "custom").object();
    let function = if nested.0.is_empty() { call } else { &nested };
    Part::Call(Call {
        id: call.get("id").text(),
        name: function.get("name").text(),
        arguments: function.either("arguments", "input").text(),
    })
}

pub(super) fn part(part: &Object) -> Option<Part> {
    Some(match &*part.str("type") {
        "text" => Part::Text(part.get("text").string()?),
        "refusal" => Part::Text(part.get("refusal").string()?),
        "image_url" => {
            let image = part.get("image_url");
            Part::Image(Media::at(image.get("url").or(image).string()?))
        }
        "input_audio" => {
            let audio = part.get("input_audio").object();
            let media_type = format!("audio/{}", audio.str("format"));
            Part::File(Media::base64(Some(media_type), audio.get("data").string()?))
        }
        "file" => {
            let file = part.get("file").object();
            let name = file.get("filename").string();
            Part::File(Media { name, ..Media::at(file.get("file_data").string()?) })
        }
        _ => return None,
    })
}
