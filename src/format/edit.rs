//! Replaces the text of a message, and leaves the rest of its record as written.

use super::json::{self, Json};
use super::{Format, compose, view};
use crate::message::{Message, Part};
use crate::object::{Record, Role};
use crate::{Error, Result};

/// The record with `text` in place of all its text parts. Calls, attachments and unknown fields
/// stay. For a tool result, the text is what the tool returned.
pub fn with_text(record: &Record, text: &str) -> Result<Record> {
    let before = view(record);
    let shape = |messages: &[Message]| messages.iter().map(|one| one.role).collect::<Vec<Role>>();
    let spliced = splice(record, text).filter(|edited| {
        let after = view(edited);
        let said = after.last().map(|last| match last.role {
            Role::Tool => last.plain_text(),
            _ => last.prose(),
        });
        shape(&after) == shape(&before) && said.as_deref() == Some(text)
    });
    spliced.map_or_else(|| recompose(record, before, text), Ok)
}

fn splice(record: &Record, text: &str) -> Option<Record> {
    let json = Json::stored(&record.bytes);
    let content = (Format::named(&record.format)?.content)(json);
    let text = json::quote(text);
    let replacement = if content.is_array() { with_part(content, &text)? } else { text };
    Some(Record { bytes: json.replacing(content, &replacement)?.into(), ..record.clone() })
}

/// The parts with the first text replaced and the other texts gone.
fn with_part(content: Json, text: &str) -> Option<String> {
    let mut parts = Vec::new();
    let mut replaced = false;
    for part in content.items() {
        match text_of(part) {
            None => parts.push(part.raw().to_owned()),
            Some(old) if !replaced => {
                parts.push(part.replacing(old, text)?);
                replaced = true;
            }
            Some(_) => {}
        }
    }
    if !replaced {
        let first_call = content.items().iter().position(|part| part.get("name").is_string());
        let part = json::object([("type", "\"text\""), ("text", text)]);
        // Only a format whose parts have a `type` would read that.
        content.items().iter().all(|part| part.get("type").is_string()).then_some(())?;
        parts.insert(first_call.unwrap_or(parts.len()), part);
    }
    Some(json::array(parts))
}

fn text_of(part: Json) -> Option<Json> {
    let members = part.object();
    let is_text = matches!(&*members.str("type"), "" | "text" | "input_text" | "output_text");
    let text = if part.is_string() { part } else { members.get("text") };
    (is_text && text.is_string() && !members.get("thought").is_true()).then_some(text)
}

fn recompose(record: &Record, messages: Vec<Message>, text: &str) -> Result<Record> {
    let refusal = || {
        Error::invalid(format!("the text of this {} record cannot be edited", record.format))
            .with_hint("`convo drop` or `convo squash --summary` can replace the whole turn")
    };
    let [mut message] = <[Message; 1]>::try_from(messages).map_err(|_| refusal())?;
    let text = Part::Text(text.to_owned());
    match &mut message.parts[..] {
        [Part::Result(result)] => result.content = vec![text],
        _ if message.role == Role::Tool => return Err(refusal()),
        _ => {
            // Another format's own parts would not be understood in an `openai` record.
            message.parts.retain(|part| part.is_media() || matches!(part, Part::Call(_)));
            message.parts.insert(0, text);
        }
    }
    let composed = compose(&message).pop().ok_or_else(refusal)?;
    Ok(Record { kind: record.kind.clone(), ..composed })
}
