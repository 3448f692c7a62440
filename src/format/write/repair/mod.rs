//! Valid to send: every rule that a provider has for a conversation, and the repair for it.
//!
//! A repair depends only on what comes before it and on the rest of its own exchange, so a longer
//! conversation is exported with the same beginning, and prompt caches keep working.

mod calls;
mod parts;
mod thinking;

use super::piece::Piece;
use super::{RepairKind, Repairs};
use crate::format::Provider;
use crate::format::json::{Json, Object};
use crate::message::Part;
use crate::object::Role;

pub use calls::{arguments_object, tool_name};
pub use thinking::is_gemini_signature;

/// Makes pieces valid to send. Afterwards each reply is followed at once by its results, and for a
/// provider that keeps the system prompt apart, that comes first.
pub fn repair<'a>(
    pieces: Vec<Piece<'a>>,
    provider: Provider,
    repairs: &mut Repairs,
) -> Vec<Piece<'a>> {
    let pieces = parts::drop_unsendable(pieces, provider, repairs);
    let pieces = calls::pair(pieces, provider, repairs);
    let pieces = thinking::keep_signed(pieces, provider, repairs);
    let mut pieces = parts::place_media(pieces, provider, repairs);
    if matches!(provider, Provider::Anthropic | Provider::Gemini) {
        lift_system(&mut pieces, repairs);
        open_with_prompt(&mut pieces, repairs);
    }
    if provider == Provider::Gemini {
        pieces = thinking::sign_current_turn(pieces, repairs);
    }
    pieces
}

/// Only what came before the first reply joins the system prompt. Lifting a later message would
/// change the context of every reply before it.
fn lift_system(pieces: &mut [Piece], repairs: &mut Repairs) {
    let opening = pieces.iter().take_while(|piece| piece.role != Role::Assistant).count();
    let (opening, rest) = pieces.split_at_mut(opening);
    opening.sort_by_key(|piece| piece.role != Role::System);
    for piece in rest.iter_mut().filter(|piece| piece.role == Role::System) {
        piece.note(repairs, RepairKind::LateSystem, "");
        piece.role = Role::User;
        piece.origin = None;
    }
}

fn open_with_prompt(pieces: &mut Vec<Piece>, repairs: &mut Repairs) {
    let Some(first) = pieces.iter().position(|piece| piece.role != Role::System) else { return };
    if pieces[first].role == Role::Assistant {
        pieces[first].note(repairs, RepairKind::NoOpeningPrompt, "");
        let prompt = Part::Text("[The conversation starts here.]".to_owned());
        pieces.insert(first, pieces[first].beside(Role::User, prompt));
    }
}

/// Whether OpenAI messages plainly need no repair. This decodes no text, which makes the commonest
/// export little more than a copy. When in doubt it says no, and [`repair`] decides.
pub fn is_sound_openai(messages: Vec<Outline>) -> bool {
    let (mut waiting, mut answering) = (Vec::new(), false);
    for message in messages {
        match message {
            Outline::Result(id) if waiting.contains(&id) => {
                waiting.retain(|other| *other != id);
                answering = !waiting.is_empty();
            }
            Outline::Calls(ids) if waiting.is_empty() => waiting = ids,
            _ => return false,
        }
    }
    !answering
}

/// All that pairing needs of a message.
pub enum Outline<'a> {
    /// The ids of its calls. Most messages have none.
    Calls(Vec<Json<'a>>),
    Result(Json<'a>),
}

/// The most calls of one message that [`is_sound_openai`] compares with each other.
const OUTLINED_CALLS: usize = 64;

impl<'a> Outline<'a> {
    /// `None` unless the message is plain text, calls or a result, in their usual shape.
    pub fn of(message: &Object<'a>) -> Option<Self> {
        let content = message.get("content");
        if !super::openai::is_well_formed(message) || content.is_array() {
            return None;
        }
        let mut ids = Vec::new();
        for call in message.get("tool_calls").items() {
            let id = call.get("id");
            if ids.contains(&id) || ids.len() == OUTLINED_CALLS || !is_plain_id(id) {
                return None;
            }
            ids.push(id);
        }
        match message.get("role").raw() {
            "\"tool\"" => Some(Self::Result(message.get("tool_call_id"))),
            _ => (content.is_string() || !ids.is_empty()).then_some(Self::Calls(ids)),
        }
    }
}

fn is_plain_id(id: Json) -> bool {
    id.is_string() && id.raw().len() > 2 && !id.raw().contains('\\')
}
