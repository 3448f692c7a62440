//! Valid to send: every rule that a provider has for a conversation, and the repair for it.
//!
//! A repair depends only on what comes before it and on the rest of its own exchange, so a longer
//! conversation is exported with the same beginning, and prompt caches keep working.

mod calls;
mod parts;
mod sound;
mod thinking;

use super::piece::Piece;
use super::{RepairKind, Repairs};
use crate::format::Provider;
use crate::message::Part;
use crate::object::Role;

pub use calls::{arguments_object, tool_name};
pub use sound::{is_sound_openai, is_well_formed_openai};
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
