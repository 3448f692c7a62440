//! The OpenAI Responses API.

use super::{Answer, event, model, pieces, with};
use crate::format::json::{self, Json, Object, quote};

const RESPONSE_ID: &str = "resp_replay_";

/// Which reply went out under this id.
pub fn number_of_response(id: &str) -> Option<usize> {
    id.strip_prefix(RESPONSE_ID)?.parse().ok()
}

pub fn whole(settings: &Object, answer: &Answer) -> String {
    let usage = object! {
        "input_tokens": answer.usage.input,
        "input_tokens_details": object! { "cached_tokens": 0, "cache_write_tokens": 0 },
        "output_tokens": answer.usage.output,
        "output_tokens_details": object! { "reasoning_tokens": 0 },
        "total_tokens": answer.total_tokens(),
    };
    response(settings, answer, "completed", &output(answer), &usage)
}

pub fn stream(settings: &Object, answer: &Answer) -> String {
    let mut events = Events::default();
    let begun = members! { "response": response(settings, answer, "in_progress", &[], "null") };
    events.add("created", &begun, []);
    events.add("in_progress", &begun, []);
    for (index, item) in output(answer).iter().enumerate() {
        events.item(index, Json::stored(item.as_bytes()));
    }
    events.add("completed", &[], members! { "response": whole(settings, answer) });
    events.text
}

fn response(
    settings: &Object,
    answer: &Answer,
    status: &str,
    output: &[String],
    usage: &str,
) -> String {
    let echo = |key: &str, default: &'static str| {
        settings.get(key).or(Json::stored(default.as_bytes())).raw().to_owned()
    };
    object! {
        "id": quote(&format!("{RESPONSE_ID}{}", answer.number)),
        "object": quote("response"),
        "created_at": answer.seconds,
        "status": quote(status),
        "model": model(settings),
        "output": json::array(output),
        "parallel_tool_calls": echo("parallel_tool_calls", "true"),
        "tool_choice": echo("tool_choice", "\"auto\""),
        "tools": echo("tools", "[]"),
        "usage": usage,
    }
}

/// The items, with what output has and input may do without.
fn output(answer: &Answer) -> Vec<String> {
    let complete = |(index, json): (usize, Json)| {
        let item = json.object();
        let id = |prefix: &str| {
            let own = item.get("id").string();
            quote(&own.unwrap_or_else(|| format!("{prefix}_replay_{}_{index}", answer.number)))
        };
        let status = quote("completed");
        if item.has("role") {
            let parts = json::array(item.get("content").one_or_many().into_iter().map(part));
            let kind = quote("message");
            with(
                &item,
                &members! { "type": kind, "id": id("msg"), "status": status, "content": parts },
            )
        } else if item.str("type") == "function_call" {
            with(&item, &members! { "id": id("fc"), "status": status })
        } else {
            let prefix = if item.str("type") == "reasoning" { "rs" } else { "item" };
            with(&item, &members! { "id": id(prefix) })
        }
    };
    answer.items().enumerate().map(complete).collect()
}

fn part(json: Json) -> String {
    let part = json.object();
    let text = if json.is_string() { json } else { part.get("text") };
    if text.is_null() {
        return json.raw().to_owned();
    }
    let annotations = json::array(part.get("annotations").items().into_iter().map(Json::raw));
    let kind = quote("output_text");
    with(&part, &members! { "type": kind, "text": text.raw(), "annotations": annotations })
}

type Member = (&'static str, String);

#[derive(Default)]
struct Events {
    text: String,
    count: usize,
}

impl Events {
    /// `place` is what the event shares with its neighbours.
    fn add<const N: usize>(&mut self, kind: &str, place: &[Member], own: [Member; N]) {
        let number = members! { "sequence_number": self.count };
        let members = number.into_iter().chain(place.iter().cloned()).chain(own);
        self.text += &event(&format!("response.{kind}"), members);
        self.count += 1;
    }

    fn item(&mut self, index: usize, json: Json) {
        let item = json.object();
        let (kind, status) = (item.str("type"), quote("in_progress"));
        let opening = match &*kind {
            "message" => with(&item, &members! { "status": status, "content": "[]" }),
            "function_call" => with(&item, &members! { "status": status, "arguments": quote("") }),
            _ => json.raw().to_owned(),
        };
        self.add("output_item.added", &[], members! { "output_index": index, "item": opening });
        let place = members! { "item_id": item.get("id").raw(), "output_index": index };
        if kind == "message" {
            for (index, part) in item.get("content").items().into_iter().enumerate() {
                self.part(&[&place[..], &members! { "content_index": index }].concat(), part);
            }
        } else if kind == "function_call" {
            for piece in pieces(&item.str("arguments")) {
                let delta = members! { "delta": quote(piece) };
                self.add("function_call_arguments.delta", &place, delta);
            }
            let (name, arguments) = (item.get("name").raw(), item.get("arguments").raw());
            let call = members! { "name": name, "arguments": arguments };
            self.add("function_call_arguments.done", &place, call);
        }
        self.add("output_item.done", &[], members! { "output_index": index, "item": json.raw() });
    }

    fn part(&mut self, place: &[Member], json: Json) {
        let part = json.object();
        if let Some(text) = part.get("text").str() {
            let opening = with(&part, &members! { "text": quote("") });
            self.add("content_part.added", place, members! { "part": opening });
            for piece in pieces(&text) {
                let delta = members! { "delta": quote(piece), "logprobs": "[]" };
                self.add("output_text.delta", place, delta);
            }
            let whole = members! { "text": quote(&text), "logprobs": "[]" };
            self.add("output_text.done", place, whole);
        } else {
            self.add("content_part.added", place, members! { "part": json.raw() });
        }
        self.add("content_part.done", place, members! { "part": json.raw() });
    }
}
