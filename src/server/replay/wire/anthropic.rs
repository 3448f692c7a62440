//! Anthropic Messages.

use super::{Answer, event, model, pieces, with};
use crate::format::json::{self, Json, Object, quote};

pub fn whole(settings: &Object, answer: &Answer) -> String {
    message(settings, answer, &blocks(answer), &stop_reason(answer), answer.usage.output)
}

pub fn stream(settings: &Object, answer: &Answer) -> String {
    let opening = message(settings, answer, &[], "null", 0);
    let mut out = event("message_start", members! { "message": opening });
    for (index, block) in blocks(answer).iter().enumerate() {
        let (opening, deltas) = in_deltas(Json::stored(block.as_bytes()));
        out += &event("content_block_start", members! { "index": index, "content_block": opening });
        for delta in deltas {
            out += &event("content_block_delta", members! { "index": index, "delta": delta });
        }
        out += &event("content_block_stop", members! { "index": index });
    }
    let ending = members! {
        "delta": object! { "stop_reason": stop_reason(answer), "stop_sequence": "null" },
        "usage": object! { "output_tokens": answer.usage.output },
    };
    out.extend([event("message_delta", ending), event("message_stop", [])]);
    out
}

fn message(
    settings: &Object,
    answer: &Answer,
    blocks: &[String],
    stop_reason: &str,
    output_tokens: u64,
) -> String {
    object! {
        "id": quote(&format!("msg_replay_{}", answer.number)),
        "type": quote("message"),
        "role": quote("assistant"),
        "model": model(settings),
        "content": json::array(blocks),
        "stop_reason": stop_reason,
        "stop_sequence": "null",
        "usage": object! { "input_tokens": answer.usage.input, "output_tokens": output_tokens },
    }
}

fn blocks(answer: &Answer) -> Vec<String> {
    let contents = answer.items().flat_map(|message| message.get("content").one_or_many());
    let block = |json: Json| match json.is_string() {
        true => object! { "type": quote("text"), "text": json.raw() },
        false => json.raw().to_owned(),
    };
    contents.map(block).collect()
}

fn stop_reason(answer: &Answer) -> String {
    let usual = if answer.has_calls { "tool_use" } else { "end_turn" };
    quote(answer.stop_reason.as_deref().unwrap_or(usual))
}

/// A block as it starts, and the deltas that complete it.
fn in_deltas(json: Json) -> (String, Vec<String>) {
    let block = json.object();
    let deltas = |kind: &str, key: &str, text: &str| -> Vec<String> {
        let delta = |piece| json::object([("type", quote(kind)), (key, quote(piece))]);
        pieces(text).map(delta).collect()
    };
    let empty = quote("");
    match &*block.str("type") {
        "text" => (
            with(&block, &members! { "text": empty }),
            deltas("text_delta", "text", &block.str("text")),
        ),
        "thinking" => {
            let mut all = deltas("thinking_delta", "thinking", &block.str("thinking"));
            let signature = block.get("signature").raw();
            all.push(object! { "type": quote("signature_delta"), "signature": signature });
            (with(&block, &members! { "thinking": empty, "signature": empty }), all)
        }
        "tool_use" | "server_tool_use" => (
            with(&block, &members! { "input": "{}" }),
            deltas("input_json_delta", "partial_json", block.get("input").raw()),
        ),
        _ => (json.raw().to_owned(), Vec::new()),
    }
}
