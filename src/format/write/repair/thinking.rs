//! Thinking goes back only to the provider that signed it, and only after the same context.

use foldhash::HashSet;

use super::{Piece, RepairKind, Repairs};
use crate::format::Provider;
use crate::message::{Part, Signature, Thinking};
use crate::object::Role;

/// What Gemini documents for a call that none of its models made.
const PLACEHOLDER_SIGNATURE: &str = "skip_thought_signature_validator";

pub fn keep_signed<'a>(
    pieces: Vec<Piece<'a>>,
    provider: Provider,
    repairs: &mut Repairs,
) -> Vec<Piece<'a>> {
    let mut faults: Vec<Option<RepairKind>> = Vec::with_capacity(pieces.len());
    let mut item_ids = HashSet::default();
    for reply in pieces.chunk_by(|last, next| last.role == next.role) {
        let is_thinking = |piece: &&Piece| matches!(piece.part, Part::Thinking(_));
        let followed = reply.len() - reply.iter().rev().take_while(is_thinking).count();
        faults.extend(reply.iter().enumerate().map(|(at, piece)| {
            let Part::Thinking(thinking) = &piece.part else { return None };
            if let Some(Signature::OpenAi { id: Some(id), .. }) = &thinking.signature
                && provider == Provider::OpenAiResponses
                && !item_ids.insert(id)
            {
                return Some(RepairKind::DisplacedThinking);
            }
            fault(piece, thinking, provider, at < followed)
        }));
    }
    let mut unmoored = false;
    let keep = |(mut piece, fault): (Piece<'a>, Option<RepairKind>)| {
        if let Some(fault) = fault {
            piece.note(repairs, fault, "");
        }
        unmoored = piece.role == Role::Assistant && (unmoored || fault.is_some());
        piece.unmoored = unmoored;
        // Gemini may send empty text only to carry a signature.
        let carried = provider == Provider::Gemini && unmoored && piece.part.as_text() == Some("");
        (fault.is_none() && !carried).then_some(piece)
    };
    pieces.into_iter().zip(faults).filter_map(keep).collect()
}

/// Why this thinking cannot be sent, if it cannot.
fn fault(
    piece: &Piece,
    thinking: &Thinking,
    provider: Provider,
    followed: bool,
) -> Option<RepairKind> {
    use Signature::{Anthropic, AnthropicRedacted, Gemini, OpenAi};
    match (provider, &thinking.signature) {
        // Gemini's thought summaries, and the `reasoning_content` of servers like OpenAI's.
        (Provider::Gemini | Provider::OpenAi, None) if piece.native => None,
        (Provider::Anthropic, Some(Anthropic(_) | AnthropicRedacted(_)))
        | (Provider::OpenAiResponses, Some(OpenAi { .. }))
        | (Provider::Gemini, Some(Gemini(_))) => {
            if piece.line.displaced {
                Some(RepairKind::DisplacedThinking)
            } else {
                (!followed).then_some(RepairKind::DanglingThinking)
            }
        }
        _ => Some(RepairKind::ForeignThinking),
    }
}

/// Whether this is only the signature of the part that follows it.
pub fn is_gemini_signature(piece: &Piece) -> bool {
    let Part::Thinking(Thinking { text, signature }) = &piece.part else { return false };
    text.is_empty() && matches!(signature, Some(Signature::Gemini(_))) && piece.block().is_none()
}

/// Gemini wants a signature on the first call of each reply since the last prompt.
pub fn sign_current_turn<'a>(pieces: Vec<Piece<'a>>, repairs: &mut Repairs) -> Vec<Piece<'a>> {
    let is_prompt = |piece: &Piece| piece.role == Role::User && !piece.part.is_media();
    let current = pieces.iter().rposition(is_prompt).unwrap_or(0);
    // Only a prompt can follow a finished turn, so calls that Gemini made itself can stay as they are.
    let mut last_reply = pieces.iter().rev().take_while(|piece| piece.role == Role::Assistant);
    let finished = pieces.last().is_some_and(|piece| piece.role == Role::Assistant)
        && !last_reply.any(|piece| matches!(piece.part, Part::Call(_)));
    let mut signed: Vec<Piece> = Vec::with_capacity(pieces.len());
    let mut has_call = false;
    for (at, piece) in pieces.into_iter().enumerate() {
        let is_call = matches!(piece.part, Part::Call(_));
        let exempt = at < current || has_call || finished && piece.native && !piece.unmoored;
        if is_call && !exempt && !signed.last().is_some_and(is_gemini_signature) {
            piece.note(repairs, RepairKind::UnsignedCall, "");
            let signature = Signature::Gemini(PLACEHOLDER_SIGNATURE.to_owned());
            signed.push(piece.beside(Role::Assistant, Part::signature(signature)));
        }
        has_call = piece.role == Role::Assistant && (has_call || is_call);
        signed.push(piece);
    }
    signed
}
