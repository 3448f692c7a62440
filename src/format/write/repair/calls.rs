//! Every call has one result, straight after its reply, under an id that the provider takes.

use std::borrow::Cow;

use foldhash::HashSet;

use super::{Piece, RepairKind, Repairs};
use crate::format::Provider;
use crate::format::json::{self, Json};
use crate::message::{Call, CallResult, OpenCalls, Part};
use crate::object::Role;

const INTERRUPTED: &str = "The tool call was interrupted before it returned a result.";
const NAME_LENGTH: usize = 64;

/// Puts each result after the reply that called for it. The calls of a reply that ends the
/// conversation stay unanswered: that is a paused run, and the caller is about to run them.
pub fn pair<'a>(
    pieces: Vec<Piece<'a>>,
    provider: Provider,
    repairs: &mut Repairs,
) -> Vec<Piece<'a>> {
    let answers = find_answers(&pieces, repairs);
    let mut ids = Ids { provider, used: HashSet::default(), calls: 0 };
    let mut paired: Vec<Piece> = Vec::with_capacity(pieces.len());
    // The results that the current reply is owed, each with the place where it stood.
    let mut owed: Vec<(usize, Piece)> = Vec::new();
    let mut pieces: Vec<Option<Piece>> = pieces.into_iter().map(Some).collect();
    for at in 0..pieces.len() {
        if pieces[at].as_ref().is_none_or(|piece| piece.role != Role::Assistant) {
            settle(&mut owed, &mut paired, &mut ids);
        }
        let Some(mut piece) = pieces[at].take() else { continue };
        match &piece.part {
            Part::Call(_) => {
                let answer = answers[at].and_then(|at| Some((at, pieces[at].take()?)));
                let call = mend_call(&mut piece, &mut ids, repairs);
                let (place, result) = answer.unwrap_or_else(|| {
                    let result = CallResult { is_error: true, ..CallResult::text("", INTERRUPTED) };
                    (usize::MAX, piece.beside(Role::Tool, Part::Result(result)))
                });
                owed.push((place, address(result, call, &piece)));
                paired.push(piece);
            }
            Part::Result(result) => {
                piece.note(repairs, RepairKind::OrphanResult, &result.id);
                paired.extend(as_text(result).map(|part| piece.beside(Role::User, part)));
            }
            _ => paired.push(piece),
        }
    }
    paired
}

/// For each call, where its result stands.
fn find_answers(pieces: &[Piece], repairs: &mut Repairs) -> Vec<Option<usize>> {
    let mut answers = vec![None; pieces.len()];
    let mut open = OpenCalls::default();
    // Each run of a reply and its results has a number, and all else lies between runs.
    let (mut run, mut last_role) = (0, Role::User);
    for (at, piece) in pieces.iter().enumerate() {
        let continues = piece.role == Role::Tool || piece.role == last_role;
        run += usize::from(!continues);
        last_role = piece.role;
        match &piece.part {
            Part::Call(call) => open.open(call, run, (at, run, call)),
            Part::Result(result) => match open.answer(result) {
                Some((call_at, call_run, _)) => {
                    answers[call_at] = Some(at);
                    if call_run != run {
                        piece.note(repairs, RepairKind::LateResult, &result.id);
                    }
                }
                None => run += 1,
            },
            _ => {}
        }
    }
    let is_paused = |call_run: usize| call_run == run && last_role == Role::Assistant;
    for (at, _, call) in open.unanswered().filter(|(_, run, _)| !is_paused(*run)) {
        let subject = if call.id.is_empty() { &call.name } else { &call.id };
        pieces[at].note(repairs, RepairKind::UnansweredCall, subject);
    }
    answers
}

fn settle<'a>(owed: &mut Vec<(usize, Piece<'a>)>, paired: &mut Vec<Piece<'a>>, ids: &mut Ids) {
    // Gemini wants results in the order of the calls. The others get them as they came.
    if ids.provider != Provider::Gemini {
        owed.sort_by_key(|(place, _)| *place);
    }
    paired.extend(owed.drain(..).map(|(_, result)| result));
    // Chat Completions minds only a repeat within one reply, and real runs do repeat ids.
    if ids.provider == Provider::OpenAi {
        ids.used.clear();
    }
}

/// Gives a result the id and name of its call.
fn address<'a>(mut piece: Piece<'a>, call: (String, String), caller: &Piece) -> Piece<'a> {
    let (id, name) = call;
    if let Part::Result(result) = &mut piece.part {
        // A call that is written anew may change its type, which the result must follow. Gemini's
        // own results name their tool, and need no id.
        let by_name = result.id.is_empty() && result.name.is_some() && caller.block().is_some();
        if result.id != id && !by_name || caller.origin.is_none() {
            piece.origin = None;
        }
        (result.id, result.name) = (id, Some(name));
    }
    piece
}

fn as_text(result: &CallResult) -> impl Iterator<Item = Part> {
    let name = result.name.as_deref().unwrap_or("an earlier tool call");
    let (media, text): (Vec<Part>, Vec<Part>) =
        result.content.iter().cloned().partition(Part::is_media);
    let text = CallResult { content: text, ..CallResult::text("", "") }.plain_text();
    [Part::Text(format!("[Result of {name}]\n{text}"))].into_iter().chain(media)
}

/// Makes a call's id, name and arguments acceptable, and returns the first two.
fn mend_call(piece: &mut Piece, ids: &mut Ids, repairs: &mut Repairs) -> (String, String) {
    let Part::Call(call) = &piece.part else { unreachable!("only calls are mended") };
    let mut mended = call.clone();
    if let Some(id) = ids.replacement(&call.id, piece.native) {
        piece.note(repairs, RepairKind::CallId, &call.id);
        mended.id = id;
    }
    if !piece.native {
        mended.name = tool_name(&call.name);
        if mended.name != call.name {
            piece.note(repairs, RepairKind::CallName, &call.name);
        }
    }
    let free_text_allowed = matches!(ids.provider, Provider::OpenAi | Provider::OpenAiResponses);
    if !(piece.native && free_text_allowed && mended == *call) {
        let arguments = arguments_object(&call.arguments);
        if arguments != call.arguments && !call.arguments.trim_ascii().is_empty() {
            piece.note(repairs, RepairKind::CallArguments, &call.name);
        }
        // Gemini lets a call leave its arguments out.
        if !(piece.native && ids.provider == Provider::Gemini && call.arguments.is_empty()) {
            mended.arguments = arguments.into_owned();
        }
    }
    let Call { id, name, .. } = mended.clone();
    if mended != *call {
        *piece.edit() = Part::Call(mended);
    }
    (id, name)
}

/// Arguments as a JSON object: themselves, if they are one.
pub fn arguments_object(arguments: &str) -> Cow<'_, str> {
    if arguments.trim_ascii().is_empty() {
        return "{}".into();
    }
    if Json::parse(arguments).is_ok_and(Json::is_object) {
        return arguments.into();
    }
    json::object([("input", json::quote(arguments))]).into()
}

/// A name that every provider takes for a tool.
pub fn tool_name(name: &str) -> String {
    if name.is_empty() { "tool".to_owned() } else { identifier(name, NAME_LENGTH) }
}

fn identifier(text: &str, length: usize) -> String {
    let allowed = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
    text.chars().map(allowed).take(length).collect()
}

/// The call ids in use.
struct Ids {
    provider: Provider,
    used: HashSet<String>,
    calls: usize,
}

impl Ids {
    /// A new id for the next call, if its own will not do.
    fn replacement(&mut self, id: &str, native: bool) -> Option<String> {
        self.calls += 1;
        let well_formed = match self.provider {
            Provider::Gemini => return None,
            Provider::OpenAi => native || id.len() <= 40,
            Provider::OpenAiResponses => id.len() <= 64,
            Provider::Anthropic => id == identifier(id, 64),
        };
        if well_formed && !id.is_empty() && self.used.insert(id.to_owned()) {
            return None;
        }
        let stem = if id.is_empty() { "call".to_owned() } else { identifier(id, 30) };
        loop {
            let id = format!("{stem}_{}", self.calls);
            if self.used.insert(id.clone()) {
                return Some(id);
            }
            self.calls += 1;
        }
    }
}
