//! Anthropic Messages. A record is one message, or the value of a request's `system`.

use super::json::{Json, Object};
use super::{Format, Provider, call, parts, parts_as_written, role_named, usage};
use crate::message::{CallResult, Media, Message, Part, Signature, Thinking};
use crate::object::Role;

pub const FORMAT: Format = Format {
    name: "anthropic",
    view,
    provider: Provider::Anthropic,
    embedded: |record| record,
    content: |record| if record.is_object() { record.get("content") } else { record },
};

pub fn view(record: Json) -> Option<Vec<Message>> {
    if record.is_string() || record.is_array() {
        return Some(vec![Message::new(Role::System, parts(record, content_block))]);
    }
    let message = record.object();
    let role = role_named(&message.str("role"))?;
    let parts = blocks(role, message.get("content")).map(|(part, _)| part).collect();
    let mut messages = Message::split(role, parts);
    messages[0].usage = usage(message.get("usage").raw());
    Some(messages)
}

/// The blocks of a message's content, each with its own JSON.
pub(super) fn blocks(role: Role, content: Json<'_>) -> impl Iterator<Item = (Part, Json<'_>)> {
    parts_as_written(content, if role == Role::Assistant { reply_block } else { prompt_block })
}

/// A server tool's call and result stay opaque: only Anthropic can run it or read it back.
pub(super) fn reply_block(block: &Object) -> Option<Part> {
    Some(match &*block.str("type") {
        "tool_use" => call(block, ["id", "name", "input"]),
        "thinking" => {
            let signature = block.get("signature").string().filter(|text| !text.is_empty());
            let signature = signature.map(Signature::Anthropic);
            Part::Thinking(Thinking { text: block.get("thinking").text(), signature })
        }
        "redacted_thinking" => {
            Part::signature(Signature::AnthropicRedacted(block.get("data").text()))
        }
        _ => return content_block(block),
    })
}

/// Any block that names a call is its result, whatever its type.
fn prompt_block(block: &Object) -> Option<Part> {
    let Some(id) = block.get("tool_use_id").string() else { return content_block(block) };
    let content = parts(block.get("content"), content_block);
    let is_error = block.get("is_error").is_true();
    Some(Part::Result(CallResult { id, name: None, content, is_error }))
}

fn content_block(block: &Object) -> Option<Part> {
    Some(match &*block.str("type") {
        "text" => Part::Text(block.get("text").string()?),
        "image" => Part::Image(media(&block.get("source").object())?),
        "document" => {
            let source = block.get("source").object();
            if source.str("type") == "text" {
                return source.get("data").string().map(Part::Text);
            }
            Part::File(Media { name: block.get("title").string(), ..media(&source)? })
        }
        _ => return None,
    })
}

fn media(source: &Object) -> Option<Media> {
    match source.get("data").string() {
        Some(data) => Some(Media::base64(source.get("media_type").string(), data)),
        None => source.get("url").string().map(Media::at),
    }
}
