//! The Gemini API, in its REST spelling and in the Python SDK's. A record is one `Content`.

use super::json::{Json, Object};
use super::{Format, Provider, call, parts, role_named};
use crate::message::{CallResult, Media, Message, Part, Signature, Thinking};
use crate::object::Role;

pub const FORMAT: Format = Format {
    name: "gemini",
    view,
    provider: Provider::Gemini,
    embedded: |record| record,
    content: |record| if record.is_object() { record.get("parts") } else { record },
};

pub fn view(record: Json) -> Option<Vec<Message>> {
    if let Some(instruction) = record.string() {
        return Some(vec![Message::text(Role::System, instruction)]);
    }
    let content = record.object();
    let role = match role_named(&content.str("role")) {
        Some(role) => role,
        None => content.has("parts").then_some(Role::User)?,
    };
    Some(Message::split(role, read_parts(content.get("parts"))))
}

/// Reads an array of parts, a single part or a string.
pub fn read_parts(json: Json) -> Vec<Part> {
    let mut read = Vec::new();
    for json in json.one_or_many().into_iter().filter(|json| !json.is_null()) {
        let object = json.object();
        let signature = object.either("thoughtSignature", "thought_signature").string();
        let signature = signature.map(Signature::Gemini);
        if object.get("thought").is_true() {
            read.push(Part::Thinking(Thinking { text: object.get("text").text(), signature }));
            continue;
        }
        read.extend(signature.map(Part::signature));
        read.push(json.string().map(Part::Text).or_else(|| part(&object)).unwrap_or_else(|| {
            let mut members = object.0.iter();
            let kind = members.find(|(key, value)| !value.is_null() && !key.starts_with("thought"));
            let kind = kind.map_or("part", |(key, _)| key).to_owned();
            Part::Opaque { kind, json: json.raw().to_owned() }
        }));
    }
    read
}

fn part(part: &Object) -> Option<Part> {
    let function = part.either("functionCall", "function_call").object();
    if function.has("name") {
        return Some(call(&function, ["id", "name", "args"]));
    }
    let response = part.either("functionResponse", "function_response").object();
    if response.has("name") || response.has("response") {
        return Some(Part::Result(result(&response)));
    }
    part.get("text").string().map(Part::Text).or_else(|| media(part))
}

fn result(response: &Object) -> CallResult {
    let value = response.get("response");
    // A response must be an object, so plain text comes wrapped in one.
    let object = value.object();
    let text = match &object.0[..] {
        [(key, text)] if matches!(&**key, "output" | "error") && text.is_string() => text.text(),
        _ => value.text(),
    };
    let mut content = vec![Part::Text(text)];
    content.extend(parts(response.get("parts"), media));
    let (id, name) = (response.get("id").text(), response.get("name").string());
    CallResult { id, name, content, is_error: object.has("error") }
}

fn media(part: &Object) -> Option<Part> {
    let inline = part.either("inlineData", "inline_data");
    let media = inline.or(part.either("fileData", "file_data")).object();
    let media_type = media.either("mimeType", "mime_type").string();
    let name = media.either("displayName", "display_name").string();
    let found = match media.get("data").string() {
        // The Python SDK writes bytes in the URL-safe alphabet.
        Some(data) => Media::base64(None, data.replace('-', "+").replace('_', "/")),
        None => Media::at(media.either("fileUri", "file_uri").string()?),
    };
    Some(Media { media_type, name, ..found }.into())
}
