//! Writes the OpenAI Responses API: an array of input items.

use std::borrow::Cow;

use super::piece::{self, Dissected, Piece};
use super::{Repairs, Transcript, document, repair, rows, settings};
use crate::format::json::{self, Json, object, quote};
use crate::format::{Provider, openai_responses};
use crate::message::{MediaSource, Part, Signature, Thinking};
use crate::object::Role;

const PROVIDER: Provider = Provider::OpenAiResponses;

pub fn export(transcript: &Transcript, repairs: &mut Repairs) -> String {
    let pieces = piece::cut(transcript, PROVIDER, dissect, repairs);
    let pieces = repair::repair(pieces, PROVIDER, repairs);
    let groups = piece::group(&pieces, PROVIDER, repairs, |last, next, _| is_one_item(last, next));
    let mut items: Vec<String> = groups.into_iter().map(item).collect();
    // Instructions were stored as a bare string, and only a whole request has a place for one.
    let opens_with_instructions =
        transcript.as_request && items.first().is_some_and(|item| item.starts_with('"'));
    let instructions = opens_with_instructions.then(|| ("instructions", items.remove(0)));
    for text in items.iter_mut().filter(|item| item.starts_with('"')) {
        *text = object([("role", "\"system\""), ("content", text)]);
    }
    if !transcript.as_request {
        return document(rows(&items));
    }
    let members = instructions.into_iter().chain([("input", rows(&items))]).collect();
    settings::request(transcript, PROVIDER, members, repairs)
}

pub fn dissect(json: Json<'_>, _: Option<Role>) -> Option<Dissected<'_>> {
    let item = json.object();
    let whole = match &*item.str("type") {
        // Reasoning is taken back with a summary, and without its text.
        "reasoning" if !item.has("summary") || !item.get("content").items().is_empty() => {
            let kept = item.0.iter().filter(|(key, _)| !matches!(&**key, "content" | "summary"));
            let summary = if item.has("summary") { item.get("summary").raw() } else { "[]" };
            let kept = kept.map(|(key, value)| (&**key, value.raw()));
            Some(object(kept.chain([("summary", summary)])).into())
        }
        "function_call" if !item.get("arguments").is_string() => None,
        "function_call_output" if item.get("output").is_object() || !item.has("output") => None,
        _ => Some(Cow::Borrowed(json.raw())),
    };
    Some(Dissected::whole(openai_responses::view(json)?, whole))
}

pub fn is_one_item(last: &Piece, next: &Piece) -> bool {
    let is_content =
        |piece: &Piece| !matches!(piece.part, Part::Call(_) | Part::Result(_) | Part::Thinking(_));
    last.message == next.message && last.role == next.role && is_content(last) && is_content(next)
}

pub fn item(pieces: &[Piece]) -> String {
    let first = &pieces[0];
    if let Some(whole) = piece::intact(pieces) {
        if !first.unmoored || matches!(first.part, Part::Thinking(_)) {
            return whole.to_owned();
        }
        // Given an item's id, the API looks for the reasoning that led to it.
        let item = Json::stored(whole.as_bytes()).object();
        if !item.has("id") {
            return whole.to_owned();
        } else if !item.has("role") {
            return item.keeping(|key| key != "id");
        }
    }
    let (kind, mut members) = match &first.part {
        Part::Call(call) => {
            let (id, name, arguments) =
                (quote(&call.id), quote(&call.name), quote(&call.arguments));
            ("function_call", vec![("call_id", id), ("name", name), ("arguments", arguments)])
        }
        Part::Result(result) => {
            let output = if result.content.iter().any(Part::is_media) {
                json::array(result.content.iter().map(input))
            } else {
                quote(&result.plain_text())
            };
            ("function_call_output", vec![("call_id", quote(&result.id)), ("output", output)])
        }
        Part::Thinking(thinking) => ("reasoning", reasoning(thinking)),
        _ => ("message", vec![("role", quote(first.role.name())), ("content", content(pieces))]),
    };
    members.insert(0, ("type", quote(kind)));
    object(members)
}

fn reasoning(thinking: &Thinking) -> Vec<(&'static str, String)> {
    let summary = (!thinking.text.is_empty())
        .then(|| object([("type", quote("summary_text")), ("text", quote(&thinking.text))]));
    let mut members = vec![("summary", json::array(summary))];
    if let Some(Signature::OpenAi { id, encrypted }) = &thinking.signature {
        members.extend(id.iter().map(|id| ("id", quote(id))));
        members.extend(encrypted.iter().map(|data| ("encrypted_content", quote(data))));
    }
    members
}

fn content(pieces: &[Piece]) -> String {
    let parts = pieces.iter().map(|piece| &piece.part);
    match pieces {
        [Piece { part: Part::Text(text), .. }] => quote(text),
        [Piece { role: Role::Assistant, .. }, ..] => {
            quote(&parts.map(Part::plain_text).collect::<Vec<Cow<str>>>().join("\n\n"))
        }
        _ => json::array(parts.map(input)),
    }
}

fn input(part: &Part) -> String {
    let (kind, members) = match part {
        Part::Image(image) => {
            ("input_image", vec![("image_url", quote(&image.url())), ("detail", quote("auto"))])
        }
        Part::File(file) => match &file.source {
            MediaSource::Url(url) => ("input_file", vec![("file_url", quote(url))]),
            MediaSource::Base64(_) => {
                let (name, data) = (quote(file.file_name()), quote(&file.url()));
                ("input_file", vec![("filename", name), ("file_data", data)])
            }
        },
        _ => ("input_text", vec![("text", quote(&part.plain_text()))]),
    };
    object([("type", quote(kind))].into_iter().chain(members))
}
