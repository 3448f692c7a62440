//! OpenAI Chat Completions.

use super::{Answer, data, model, pieces, with};
use crate::format::json::{self, Json, Object, quote};
use crate::format::openai;

const SILENCE: &str = r#"{"role":"assistant","content":""}"#;

pub fn whole(settings: &Object, answer: &Answer) -> String {
    let message = message(answer);
    let finish = finish_reason(&Json::stored(message.as_bytes()).object());
    let choice = object! { "index": 0, "message": message, "finish_reason": finish };
    envelope("chat.completion", settings, answer, &[choice], &usage(answer))
}

pub fn stream(settings: &Object, answer: &Answer) -> String {
    let message = message(answer);
    let message = Json::stored(message.as_bytes()).object();
    let chunk = |choices: &[String], usage: &str| {
        data(&envelope("chat.completion.chunk", settings, answer, choices, usage))
    };
    let delta = |delta: String, finish: &str| {
        chunk(&[object! { "index": 0, "delta": delta, "finish_reason": finish }], "null")
    };
    let is_opening = |key: &str| !matches!(key, "content" | "tool_calls") && message.has(key);
    let mut out = delta(message.keeping(is_opening), "null");
    for piece in pieces(&message.str("content")) {
        out += &delta(object! { "content": quote(piece) }, "null");
    }
    for (index, call) in message.get("tool_calls").items().into_iter().enumerate() {
        let call = with(&call.object(), &members! { "index": index });
        out += &delta(object! { "tool_calls": json::array([call]) }, "null");
    }
    out += &delta("{}".to_owned(), &finish_reason(&message));
    if settings.get("stream_options").get("include_usage").is_true() {
        out += &chunk(&[], &usage(answer));
    }
    out + "data: [DONE]\n\n"
}

/// A request may have a reply's content in parts, but a response has a string or null.
fn message(answer: &Answer) -> String {
    let json = answer.items().next().unwrap_or(Json::stored(SILENCE.as_bytes()));
    let message = json.object();
    let content = match message.get("content") {
        parts if parts.is_array() => {
            let said = openai::view(json).unwrap_or_default();
            quote(&said.first().map(|message| message.prose()).unwrap_or_default())
        }
        other => other.raw().to_owned(),
    };
    with(&message, &members! { "content": content })
}

fn finish_reason(message: &Object) -> String {
    let reason = ["tool_calls", "function_call"].into_iter().find(|key| message.has(key));
    quote(reason.unwrap_or("stop"))
}

fn envelope(
    kind: &str,
    settings: &Object,
    answer: &Answer,
    choices: &[String],
    usage: &str,
) -> String {
    object! {
        "id": quote(&format!("chatcmpl-replay-{}", answer.number)),
        "object": quote(kind),
        "created": answer.seconds,
        "model": model(settings),
        "choices": json::array(choices),
        "usage": usage,
    }
}

fn usage(answer: &Answer) -> String {
    object! {
        "prompt_tokens": answer.usage.input,
        "completion_tokens": answer.usage.output,
        "total_tokens": answer.total_tokens(),
    }
}
