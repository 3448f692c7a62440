//! Writes the Gemini API: an object with `systemInstruction` and `contents`.

use super::piece::{self, Block, Dissected, Piece};
use super::{Repairs, Transcript, repair, rows, settings};
use crate::format::json::{self, Json, object, quote};
use crate::format::{Provider, gemini, role_named};
use crate::message::{CallResult, Media, MediaSource, Part, Signature, Thinking};
use crate::object::Role;

const PROVIDER: Provider = Provider::Gemini;

pub fn export(transcript: &Transcript, repairs: &mut Repairs) -> String {
    let pieces = piece::cut(transcript, PROVIDER, dissect, repairs);
    let pieces = repair::repair(pieces, PROVIDER, repairs);
    let (system, pieces) = piece::split_system(&pieces);
    let groups = piece::group(pieces, PROVIDER, repairs, |last, next, _| {
        (last.role == Role::Assistant) == (next.role == Role::Assistant)
    });
    let messages = rows(&groups.into_iter().map(content).collect::<Vec<String>>());
    let system = (!system.is_empty()).then(|| ("systemInstruction", content(system)));
    let members = system.into_iter().chain([("contents", messages)]).collect();
    settings::request(transcript, PROVIDER, members, repairs)
}

pub fn dissect(json: Json<'_>, entry_role: Option<Role>) -> Option<Dissected<'_>> {
    let content = json.object();
    let named = content.str("role");
    let role = entry_role.filter(|role| *role == Role::System).or(role_named(&named));
    let role = role.filter(|role| *role != Role::Tool).unwrap_or(Role::User);
    let parts = Some(content.get("parts")).filter(|parts| parts.is_array())?.items();
    let mut blocks = Vec::new();
    for json in &parts {
        let read = gemini::read_parts(*json);
        let last = read.len().saturating_sub(1);
        blocks.extend(read.into_iter().enumerate().map(|(index, part)| {
            let role = if matches!(part, Part::Result(_)) { Role::Tool } else { role };
            // A signature reads as a part of its own, before the one that it is written on.
            Block {
                role,
                part,
                json: (index == last && json.is_object()).then(|| json.raw().into()),
            }
        }));
    }
    let is_sound = (matches!(&*named, "user" | "model") || role == Role::System)
        && content.0.iter().all(|(key, _)| matches!(&**key, "role" | "parts"))
        && parts.iter().all(|part| part.is_object());
    Some(Dissected { blocks, whole: is_sound.then(|| json.raw().into()), reshaped: !is_sound })
}

pub fn content(pieces: &[Piece]) -> String {
    if let Some(whole) = piece::intact(pieces) {
        return whole.to_owned();
    }
    let mut signature = None;
    let mut parts = Vec::new();
    for piece in pieces {
        if let Part::Thinking(Thinking { signature: Some(Signature::Gemini(own)), .. }) =
            &piece.part
        {
            signature = Some(own.as_str());
        }
        if !repair::is_gemini_signature(piece) {
            let written = piece.block().map_or_else(|| part(&piece.part), str::to_owned);
            parts.push(signed(written, signature.take()));
        }
    }
    let role = match pieces[0].role {
        Role::System => None,
        Role::Assistant => Some("model"),
        Role::User | Role::Tool => Some("user"),
    };
    let role = role.map(|role| ("role", quote(role)));
    object(role.into_iter().chain([("parts", json::array(parts))]))
}

/// The part with this signature and no other.
fn signed(part: String, signature: Option<&str>) -> String {
    const KEYS: [&str; 2] = ["thoughtSignature", "thought_signature"];
    let members = Json::stored(part.as_bytes()).object();
    if members.either(KEYS[0], KEYS[1]).str().as_deref() == signature {
        return part;
    }
    let signature = signature.map(quote);
    let others = members.0.iter().filter(|(key, _)| !KEYS.contains(&&**key));
    let others = others.map(|(key, value)| (&**key, value.raw()));
    object(others.chain(signature.as_deref().map(|signature| (KEYS[0], signature))))
}

pub fn part(part: &Part) -> String {
    let id = |id: &str| (!id.is_empty()).then(|| ("id", quote(id))).into_iter();
    match part {
        Part::Opaque { json, .. } => json.clone(),
        Part::Text(text) => object([("text", quote(text))]),
        Part::Thinking(thinking) => {
            object([("text", &*quote(&thinking.text)), ("thought", "true")])
        }
        Part::Image(media) | Part::File(media) => attachment(media, matches!(part, Part::Image(_))),
        Part::Call(call) => {
            let arguments = repair::arguments_object(&call.arguments);
            let args = Json::stored(arguments.as_bytes()).on_one_line().into_owned();
            let members = id(&call.id).chain([("name", quote(&call.name)), ("args", args)]);
            object([("functionCall", object(members))])
        }
        Part::Result(result) => {
            let name = quote(result.name.as_deref().unwrap_or_default());
            let members = id(&result.id).chain([("name", name), ("response", response(result))]);
            object([("functionResponse", object(members))])
        }
    }
}

fn response(result: &CallResult) -> String {
    object([(if result.is_error { "error" } else { "output" }, quote(&result.plain_text()))])
}

fn attachment(media: &Media, is_image: bool) -> String {
    let (kind, source) = match &media.source {
        MediaSource::Base64(data) => ("inlineData", ("data", quote(data))),
        MediaSource::Url(url) => ("fileData", ("fileUri", quote(url))),
    };
    // Gemini needs a type even for an address, where other providers give none.
    let guess = match media.url().rsplit('.').next() {
        _ if !is_image => "application/pdf",
        Some("png") => "image/png",
        Some("webp") => "image/webp",
        _ => "image/jpeg",
    };
    let media_type = quote(media.media_type.as_deref().unwrap_or(guess));
    object([(kind, object([("mimeType", media_type), source]))])
}
