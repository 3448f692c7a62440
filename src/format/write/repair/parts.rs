//! Which parts a provider takes, and in whose message.

use base64::Engine;
use foldhash::HashMap;

use super::{Piece, RepairKind, Repairs, is_gemini_signature};
use crate::format::Provider;
use crate::format::json::Json;
use crate::message::{MediaSource, Part};
use crate::object::Role;

/// Leaves out empty text, other providers' own parts, and halves of a server tool's exchange.
pub fn drop_unsendable<'a>(
    pieces: Vec<Piece<'a>>,
    provider: Provider,
    repairs: &mut Repairs,
) -> Vec<Piece<'a>> {
    let unpaired = unpaired_server_steps(&pieces, provider);
    let mut kept: Vec<Piece> = Vec::with_capacity(pieces.len());
    for (piece, unpaired) in pieces.into_iter().zip(unpaired) {
        match &piece.part {
            Part::Opaque { kind, .. } if !piece.native || unpaired => {
                piece.note(repairs, RepairKind::UnsupportedPart, kind);
            }
            Part::Call(call) if piece.role != Role::Assistant => {
                piece.note(repairs, RepairKind::UnsupportedPart, &call.name);
            }
            Part::Text(text) if text.trim_start().is_empty() => {
                let allowed = match provider {
                    Provider::OpenAi | Provider::OpenAiResponses => piece.native,
                    Provider::Anthropic => false,
                    Provider::Gemini => {
                        piece.native
                            && (!text.is_empty() || kept.last().is_some_and(is_gemini_signature))
                    }
                };
                if allowed {
                    kept.push(piece);
                } else {
                    piece.note(repairs, RepairKind::Empty, "");
                }
            }
            _ => kept.push(piece),
        }
    }
    kept
}

/// Marks each of Anthropic's server tool calls that has no result, and each block that names a
/// call that is not there. A call in the last reply may still be running.
fn unpaired_server_steps(pieces: &[Piece], provider: Provider) -> Vec<bool> {
    let mut unpaired = vec![false; pieces.len()];
    if provider != Provider::Anthropic {
        return unpaired;
    }
    let last_reply = pieces.iter().rposition(|piece| piece.role == Role::User).unwrap_or(0);
    let mut calls = HashMap::default();
    for (at, piece) in pieces.iter().enumerate() {
        let Part::Opaque { kind, json } = &piece.part else { continue };
        let block = Json::stored(json.as_bytes()).object();
        if let Some(id) = block.get("tool_use_id").string() {
            match calls.get_mut(&id).and_then(Option::take) {
                Some(call) => unpaired[call] = false,
                None => unpaired[at] = true,
            }
        } else if kind.ends_with("_tool_use") {
            let first = *calls.entry(block.get("id").text()).or_insert(Some(at));
            unpaired[at] = at < last_reply || first != Some(at);
        }
    }
    unpaired
}

/// Keeps each image and file where the provider takes it, moves it to where it does, or names it.
pub fn place_media<'a>(
    pieces: Vec<Piece<'a>>,
    provider: Provider,
    repairs: &mut Repairs,
) -> Vec<Piece<'a>> {
    let mut placed = Vec::with_capacity(pieces.len());
    let mut moved = Vec::new();
    for mut piece in pieces {
        if piece.role != Role::Tool {
            placed.append(&mut moved);
        }
        let takes_any = piece.role == Role::User
            || piece.role == Role::Assistant && provider == Provider::Gemini;
        let results_take_media = match provider {
            Provider::OpenAi => false,
            Provider::Gemini => piece.origin.is_some(),
            Provider::Anthropic | Provider::OpenAiResponses => true,
        };
        let turn = piece.line.turn;
        if piece.part.is_media() && !piece.native {
            make_sendable(&mut piece.part, takes_any.then_some(provider), turn, repairs);
        } else if let Part::Result(result) = &mut piece.part {
            for part in result.content.iter_mut().filter(|part| part.is_media() && !piece.native) {
                make_sendable(part, Some(provider), turn, repairs);
            }
            if !results_take_media && result.content.iter().any(Part::is_media) {
                repairs.note(RepairKind::ResultMedia, turn, &result.id);
                let media = result.content.iter_mut().filter(|part| part.is_media());
                let take =
                    |part: &mut Part| std::mem::replace(part, Part::Text(part.placeholder()));
                let media: Vec<Part> = media.map(take).collect();
                moved.extend(media.into_iter().map(|part| piece.beside(Role::User, part)));
                piece.origin = None;
            }
        }
        placed.push(piece);
    }
    placed.append(&mut moved);
    placed
}

/// Turns an attachment into text unless `taker` takes it.
fn make_sendable(part: &mut Part, taker: Option<Provider>, turn: u64, repairs: &mut Repairs) {
    if taker.is_some_and(|provider| takes(provider, part)) {
        return;
    }
    let name = part.placeholder();
    *part = Part::Text(match text_of_file(part) {
        Some(text) => format!("{name}\n{text}"),
        None => {
            repairs.note(RepairKind::UnsupportedMedia, turn, &name);
            name
        }
    });
}

fn takes(provider: Provider, part: &Part) -> bool {
    let (Part::Image(media) | Part::File(media)) = part else { return true };
    match (&media.source, media.media_type()) {
        (MediaSource::Url(url), media_type) => {
            let is_pdf = media_type == "application/pdf" || url.ends_with(".pdf");
            let fetches = matches!(part, Part::Image(_)) || is_pdf && provider != Provider::OpenAi;
            fetches && (url.starts_with("https://") || url.starts_with("http://"))
        }
        (MediaSource::Base64(data), _) if data.is_empty() => false,
        (_, "image/png" | "image/jpeg" | "image/gif" | "image/webp" | "application/pdf") => true,
        (_, media_type) => {
            let kinds = ["image/hei", "audio/", "video/"];
            provider == Provider::Gemini && kinds.iter().any(|kind| media_type.starts_with(kind))
        }
    }
}

fn text_of_file(part: &Part) -> Option<String> {
    let Part::File(file) = part else { return None };
    let MediaSource::Base64(data) = &file.source else { return None };
    let is_text = file.media_type().starts_with("text/") || file.media_type().ends_with("/json");
    let bytes = is_text.then(|| base64::engine::general_purpose::STANDARD.decode(data))?;
    String::from_utf8(bytes.ok()?).ok()
}
