//! ShareGPT, with LLaMA-Factory's speakers for tools. A record is one `from` and `value`, or the
//! value of a conversation's `system`.

use super::json::Json;
use super::{Format, Provider, role_named};
use crate::message::{Call, CallResult, Message, Part};
use crate::object::Role;

pub const FORMAT: Format = Format {
    name: "sharegpt",
    view,
    provider: Provider::OpenAi,
    embedded: |_| Json::NULL,
    content: |record| if record.is_object() { record.get("value") } else { record },
};

pub fn view(record: Json) -> Option<Vec<Message>> {
    if let Some(system) = record.string() {
        return Some(vec![Message::text(Role::System, system)]);
    }
    let turn = record.object();
    let value = turn.get("value").text();
    let role = match &*turn.get("from").str()? {
        "function_call" => {
            let parts = calls(&value).unwrap_or_else(|| vec![Part::Text(value)]);
            return Some(vec![Message::new(Role::Assistant, parts)]);
        }
        "observation" => Role::Tool,
        "gpt" | "chatgpt" | "bing" | "bard" | "bot" => Role::Assistant,
        speaker => role_named(speaker).unwrap_or(Role::User),
    };
    if role == Role::Tool {
        return Some(vec![Message::result(CallResult::text("", value))]);
    }
    Some(vec![Message::text(role, value)])
}

fn calls(value: &str) -> Option<Vec<Part>> {
    let read = |call: Json| {
        let call = call.object();
        let (name, arguments) = (call.get("name").string()?, call.get("arguments").text());
        Some(Part::Call(Call { id: String::new(), name, arguments }))
    };
    Json::parse(value).ok()?.one_or_many().into_iter().map(read).collect()
}
