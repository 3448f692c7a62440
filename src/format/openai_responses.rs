//! The OpenAI Responses API. A record is one item, or the value of a request's `instructions`.

use super::json::{Json, Object};
use super::{Format, Provider, parts, role_named};
use crate::message::{Call, CallResult, Media, Message, Part, Signature, Thinking};
use crate::object::Role;

pub const FORMAT: Format = Format {
    name: "openai-responses",
    view,
    provider: Provider::OpenAiResponses,
    embedded: |record| record,
    content: |record| if record.is_object() { record.get("content") } else { record },
};

/// Reads an item, instructions, or the array of items that a compaction holds.
pub fn view(record: Json) -> Option<Vec<Message>> {
    if record.is_array() {
        return record.items().into_iter().map(item).collect();
    }
    let instructions = record.string().map(|text| Message::text(Role::System, text));
    Some(vec![instructions.or_else(|| item(record))?])
}

fn item(json: Json) -> Option<Message> {
    let item = json.object();
    let kind = item.str("type");
    if item.has("role") {
        let role = role_named(&item.str("role"))?;
        return Some(Message::new(role, parts(item.get("content"), part)));
    }
    // A server tool has no `call_id`: it is one item, and nobody answers it.
    let part = match (&*kind, item.get("call_id").string()) {
        ("", _) => return None,
        ("reasoning", _) => reasoning(&item),
        (_, Some(id)) if kind.ends_with("_output") => {
            let content = parts(item.either("output", "tools"), part);
            let name = item.get("name").string();
            return Some(Message::result(CallResult { id, name, content, is_error: false }));
        }
        (_, Some(id)) => {
            let name = item.get("name").string();
            let name = name.unwrap_or_else(|| kind.trim_end_matches("_call").to_owned());
            let action = item.either("action", "operation");
            let arguments = item.either("arguments", "input").or(action).text();
            Part::Call(Call { id, name, arguments })
        }
        (_, None) => Part::Opaque { kind: kind.into_owned(), json: json.raw().to_owned() },
    };
    Some(Message::new(Role::Assistant, vec![part]))
}

fn reasoning(item: &Object) -> Part {
    let pieces = item.get("summary").items().into_iter().chain(item.get("content").items());
    let texts: Vec<String> = pieces.map(|piece| piece.get("text").text()).collect();
    let id = item.get("id").string();
    let encrypted = item.get("encrypted_content").string();
    let signed = id.is_some() || encrypted.is_some();
    let signature = signed.then_some(Signature::OpenAi { id, encrypted });
    Part::Thinking(Thinking { text: texts.join("\n\n"), signature })
}

fn part(part: &Object) -> Option<Part> {
    Some(match &*part.str("type") {
        "input_text" | "output_text" | "text" => Part::Text(part.get("text").string()?),
        "refusal" => Part::Text(part.get("refusal").string()?),
        "input_image" => Part::Image(Media::at(part.get("image_url").string()?)),
        "input_file" => {
            let file = Media::at(part.either("file_data", "file_url").string()?);
            Part::File(Media { name: part.get("filename").string(), ..file })
        }
        _ => return None,
    })
}
