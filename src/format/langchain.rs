//! LangChain messages. A record is one message: its fields, or its `type` with the fields under `data`.

use super::json::{Json, Object};
use super::{Format, Provider, anthropic, call, openai, parts, role_named, usage};
use crate::message::{CallResult, Media, Message, Part};
use crate::object::Role;

pub const FORMAT: Format = Format {
    name: "langchain",
    view,
    provider: Provider::OpenAi,
    embedded: |_| Json::NULL,
    content: |record| record.get("data").or(record).get("content"),
};

pub fn view(record: Json) -> Option<Vec<Message>> {
    let outer = record.object();
    let inner = outer.get("data").object();
    let message = if inner.0.is_empty() { &outer } else { &inner };
    // What was streamed has the type `AIMessageChunk`.
    let kind = outer.str("type").trim_end_matches("MessageChunk").to_lowercase();
    let role = role_named(&kind).or_else(|| role_named(&message.str("role")))?;
    let mut content = parts(message.either("content", "value"), block);
    if role == Role::Tool {
        let (id, name) = (message.get("tool_call_id").text(), message.get("name").string());
        let is_error = message.str("status") == "error";
        return Some(vec![Message::result(CallResult { id, name, content, is_error })]);
    }
    let calls = ["tool_calls", "invalid_tool_calls"].map(|key| message.get(key).items()).concat();
    if !calls.is_empty() {
        // The content may repeat the calls, in the provider's own shape.
        content.retain(|part| match part {
            Part::Opaque { kind, .. } => !matches!(&**kind, "tool_call" | "function_call"),
            part => !matches!(part, Part::Call(_)) && part.as_text() != Some(""),
        });
    }
    content.extend(calls.into_iter().map(|one| call(&one.object(), ["id", "name", "args"])));
    Some(vec![Message { role, parts: content, usage: usage(message.get("usage_metadata").raw()) }])
}

/// One of LangChain's own content blocks, or a provider's, which it passes on as they are.
fn block(block: &Object) -> Option<Part> {
    let media = || match block.either("base64", "data").string() {
        Some(data) => Some(Media::base64(block.get("mime_type").string(), data)),
        None => block.get("url").string().map(Media::at),
    };
    let own = match &*block.str("type") {
        "reasoning" => block.get("reasoning").string().map(Part::thinking),
        "image" => media().map(Part::Image),
        "file" | "audio" | "video" => media().map(Part::File),
        _ => block.get("text").string().map(Part::Text),
    };
    own.or_else(|| openai::part(block)).or_else(|| anthropic::reply_block(block))
}
