//! Writes OpenAI Chat Completions: an array of messages.

use std::borrow::Cow;

use super::piece::{self, Dissected, Piece};
use super::repair::{self, Outline};
use super::{Repairs, Transcript, rows, settings};
use crate::format::json::{self, Json, Object, object, quote};
use crate::format::{Provider, openai};
use crate::message::{Call, CallResult, MediaSource, Message, Part};
use crate::object::Role;

const PROVIDER: Provider = Provider::OpenAi;

pub(super) fn export(transcript: &Transcript, repairs: &mut Repairs) -> String {
    let messages = copy(transcript).unwrap_or_else(|| convert(transcript, repairs));
    if !transcript.as_request {
        return messages + "\n";
    }
    settings::request(transcript, PROVIDER, vec![("messages", messages)], repairs)
}

/// The records as they are, if they are all OpenAI's and need no repair.
fn copy(transcript: &Transcript) -> Option<String> {
    let outlines = transcript.lines.iter().map(|line| {
        let bytes = &line.record.bytes;
        let plain = line.record.format == PROVIDER.name() && !json::has_lone_surrogate(bytes);
        let message = plain.then(|| Json::stored(bytes))?;
        Some((message.raw(), Outline::of(&message.object())?))
    });
    let (messages, outlines): (Vec<&str>, Vec<Outline>) = outlines.collect::<Option<_>>()?;
    repair::is_sound_openai(outlines).then(|| rows(&messages))
}

fn convert(transcript: &Transcript, repairs: &mut Repairs) -> String {
    let pieces = piece::cut(transcript, PROVIDER, dissect, repairs);
    let pieces = repair::repair(pieces, PROVIDER, repairs);
    let groups = piece::group(&pieces, PROVIDER, repairs, |last, next, has_call| {
        let converted_call = !next.native && matches!(next.part, Part::Call(_));
        let one_message = last.message == next.message || has_call || converted_call;
        last.role == next.role && next.role != Role::Tool && one_message
    });
    let write = |pieces: &[Piece]| match piece::intact(pieces) {
        Some(whole) => whole.to_owned(),
        None => message(pieces[0].role, pieces.iter().map(|piece| &piece.part)),
    };
    let mut messages = rows(&groups.into_iter().map(write).collect::<Vec<String>>());
    json::mend_surrogates(&mut messages);
    messages
}

fn dissect(json: Json<'_>, _: Option<Role>) -> Option<Dissected<'_>> {
    let message = json.object();
    let whole = is_well_formed(&message).then_some(Cow::Borrowed(json.raw()));
    Some(Dissected::whole(openai::view(json)?, whole))
}

/// Whether the API takes a message in this shape. It ignores keys that it does not know.
pub(super) fn is_well_formed(message: &Object) -> bool {
    let (content, calls) = (message.get("content"), message.get("tool_calls"));
    let has_content = content.is_string() || content.is_array() && content.raw() != "[]";
    let is_call = |call: &Json| {
        let call = call.object();
        let tool = call.either("function", "custom").object();
        let fields = [call.get("id"), call.get("type"), tool.get("name")];
        fields.into_iter().chain([tool.either("arguments", "input")]).all(Json::is_string)
    };
    match &*message.str("role") {
        "system" | "developer" | "user" => has_content && calls.is_null(),
        "tool" => has_content && message.get("tool_call_id").is_string(),
        "assistant" => {
            let listed = calls.items();
            let calls_are_sound =
                calls.is_null() || !listed.is_empty() && listed.iter().all(is_call);
            (has_content || content.is_null()) && calls_are_sound && !message.has("function_call")
        }
        _ => false,
    }
}

/// A neutral message as one message for each of its tool results, or else one in all.
pub fn messages(neutral: &Message) -> Vec<String> {
    match neutral.role {
        Role::Tool => neutral.results().map(result).collect(),
        role => vec![message(role, neutral.parts.iter())],
    }
}

fn message<'p>(role: Role, parts: impl Iterator<Item = &'p Part>) -> String {
    let (mut calls, mut said) = (Vec::new(), Vec::new());
    let mut members = vec![("role", quote(role.name()))];
    let mut reasoning = String::new();
    for part in parts {
        match part {
            Part::Result(one) => return result(one),
            Part::Call(one) => calls.push(call(one)),
            Part::Thinking(thinking) => reasoning += &thinking.text,
            _ => said.push(part),
        }
    }
    let is_silent = said.is_empty() && !calls.is_empty();
    members.push(("content", if is_silent { "null".to_owned() } else { content(role, &said) }));
    members.extend((!reasoning.is_empty()).then(|| ("reasoning_content", quote(&reasoning))));
    members.extend((!calls.is_empty()).then(|| ("tool_calls", json::array(calls))));
    object(members)
}

fn result(result: &CallResult) -> String {
    let (id, content) = (quote(&result.id), quote(&result.plain_text()));
    object([("role", "\"tool\""), ("tool_call_id", &id), ("content", &content)])
}

fn call(call: &Call) -> String {
    let function = object([("name", quote(&call.name)), ("arguments", quote(&call.arguments))]);
    object([("id", &*quote(&call.id)), ("type", "\"function\""), ("function", &function)])
}

/// A string where that loses nothing, since not every compatible server takes an array.
fn content(role: Role, parts: &[&Part]) -> String {
    let texts: Vec<&str> = parts.iter().filter_map(|part| part.as_text()).collect();
    if texts.len() == parts.len() && (texts.len() < 2 || role != Role::User) {
        return quote(&texts.join("\n\n"));
    }
    json::array(parts.iter().map(|one| part(one)))
}

fn part(part: &Part) -> String {
    let (kind, value) = match part {
        Part::Opaque { json, .. } => return json.clone(),
        Part::Image(image) => ("image_url", object([("url", quote(&image.url()))])),
        Part::File(file) => match (file.media_type().strip_prefix("audio/"), &file.source) {
            (Some(format), MediaSource::Base64(data)) => {
                ("input_audio", object([("data", quote(data)), ("format", quote(format))]))
            }
            _ => {
                let (name, data) = (quote(file.file_name()), quote(&file.url()));
                ("file", object([("filename", name), ("file_data", data)]))
            }
        },
        _ => ("text", quote(&part.plain_text())),
    };
    object([("type", quote(kind)), (kind, value)])
}
