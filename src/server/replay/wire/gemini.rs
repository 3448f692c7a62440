//! The Gemini API.

use super::{Answer, pieces};
use crate::format::json::{self, Json, quote};

pub fn whole(model: &str, answer: &Answer) -> String {
    response(model, answer, &parts(answer), true)
}

/// The responses of a stream: one for each part, and several for plain text.
pub fn chunks(model: &str, answer: &Answer) -> Vec<String> {
    let mut cut = Vec::new();
    for part in parts(answer) {
        let members = Json::stored(part.as_bytes()).object();
        match members.get("text").string().filter(|_| members.0.len() == 1) {
            Some(text) => cut.extend(pieces(&text).map(|piece| object! { "text": quote(piece) })),
            None => cut.push(part.clone()),
        }
    }
    let last = Vec::from_iter(cut.pop());
    let early = cut.chunks(1).map(|part| response(model, answer, part, false));
    early.chain([response(model, answer, &last, true)]).collect()
}

fn response(model: &str, answer: &Answer, parts: &[String], is_last: bool) -> String {
    let content = object! { "role": quote("model"), "parts": json::array(parts) };
    let mut candidate = Vec::from(members! { "index": 0, "content": content });
    candidate.extend(is_last.then(|| ("finishReason", quote("STOP"))));
    object! {
        "candidates": json::array([json::object(candidate)]),
        "usageMetadata": object! {
            "promptTokenCount": answer.usage.input,
            "candidatesTokenCount": answer.usage.output,
            "totalTokenCount": answer.total_tokens(),
        },
        "modelVersion": quote(model),
        "responseId": quote(&format!("replay-{}", answer.number)),
    }
}

fn parts(answer: &Answer) -> Vec<String> {
    let parts = answer.items().flat_map(|content| content.get("parts").items());
    parts.map(|part| as_sent(part, 2)).collect()
}

/// A record may be in the Python SDK's spelling, with snake case and nulls. Only so many `levels` of
/// it are the API's: below them are a call's own arguments.
fn as_sent(json: Json, levels: usize) -> String {
    if levels == 0 || !json.is_object() {
        return json.raw().to_owned();
    }
    let members = json.object().0.into_iter().filter(|(_, value)| !value.is_null());
    json::object(members.map(|(key, value)| (json::camel_case(&key), as_sent(value, levels - 1))))
}
