//! A conversation that is valid to send, in the small steps that an agent's session file is made of.

use super::piece::{self, Piece};
use super::{Line, Repairs, Transcript, anthropic, gemini, openai, openai_responses, repair};
use crate::format::Provider;
use crate::format::json::Json;
use crate::message::Part;
use crate::object::Role;

/// What one record says in one role.
pub struct Said<'a> {
    pub line: &'a Line,
    pub role: Role,
    pub parts: Vec<Part>,
    /// The provider's own spelling: Anthropic's content, Gemini's parts or an item of the Responses
    /// API. Chat Completions has none for a part of a message.
    pub json: String,
}

impl Transcript {
    /// As an export for `provider`, except that no two records are joined.
    pub fn by_record(&self, provider: Provider, repairs: &mut Repairs) -> Vec<Said<'_>> {
        let dissect = match provider {
            Provider::Anthropic => anthropic::dissect,
            Provider::Gemini => gemini::dissect,
            Provider::OpenAi => openai::dissect,
            Provider::OpenAiResponses => openai_responses::dissect,
        };
        let pieces =
            repair::repair(piece::cut(self, provider, dissect, repairs), provider, repairs);
        let joins = |last: &Piece, next: &Piece| match provider {
            Provider::OpenAiResponses => openai_responses::is_one_item(last, next),
            _ => last.message == next.message && last.role == next.role,
        };
        let spell = |pieces: &[Piece]| match provider {
            Provider::Anthropic => anthropic::content(pieces),
            Provider::Gemini => {
                Json::stored(gemini::content(pieces).as_bytes()).get("parts").raw().to_owned()
            }
            Provider::OpenAi => String::new(),
            Provider::OpenAiResponses => openai_responses::item(pieces),
        };
        let said = pieces.chunk_by(joins).map(|pieces| Said {
            line: pieces[0].line,
            role: pieces[0].role,
            parts: pieces.iter().map(|piece| piece.part.clone()).collect(),
            json: spell(pieces),
        });
        said.collect()
    }
}
