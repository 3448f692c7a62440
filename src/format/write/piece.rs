//! A conversation as a flat list of parts, each of which remembers how the provider wrote it.
//!
//! Repairs add, drop, move and change pieces. A message whose pieces all come through untouched is
//! copied whole; of any other, the untouched blocks are copied and the rest is written anew.

use std::borrow::Cow;

use super::{Line, RepairKind, Repairs, Transcript};
use crate::format::json::{self, Json};
use crate::format::{Format, Provider, view};
use crate::message::{Message, Part};
use crate::object::Role;

#[derive(Clone, Debug)]
pub struct Piece<'a> {
    pub part: Part,
    pub role: Role,
    pub line: &'a Line,
    /// A number that the pieces of one message share.
    pub message: usize,
    /// Whether it came from the provider that it is going to.
    pub native: bool,
    /// How that provider wrote it, while that still holds.
    pub origin: Option<Origin<'a>>,
    /// Thinking that led up to it in its reply has been left out.
    pub unmoored: bool,
}

#[derive(Clone, Debug)]
pub struct Origin<'a> {
    /// The part's own JSON, where the provider gives it some.
    pub block: Option<Cow<'a, str>>,
    /// The whole message, unless that has to be built again.
    pub whole: Option<Cow<'a, str>>,
    /// Which of the message's pieces this is, and how many it has.
    pub index: usize,
    pub count: usize,
}

/// A provider's own message, taken apart.
pub struct Dissected<'a> {
    pub blocks: Vec<Block<'a>>,
    /// The message as it can be sent, or `None` if it has to be built again from its blocks.
    pub whole: Option<Cow<'a, str>>,
    /// Whether something that the API refuses was taken out.
    pub reshaped: bool,
}

pub struct Block<'a> {
    pub role: Role,
    pub part: Part,
    pub json: Option<Cow<'a, str>>,
}

impl<'a> Dissected<'a> {
    /// A message whose parts have no JSON of their own that is worth keeping.
    pub fn whole(messages: Vec<Message>, whole: Option<Cow<'a, str>>) -> Self {
        let blocks = messages.into_iter().flat_map(|Message { role, parts, .. }| {
            parts.into_iter().map(move |part| Block { role, part, json: None })
        });
        let reshaped = !matches!(whole, Some(Cow::Borrowed(_)));
        Self { blocks: blocks.collect(), whole, reshaped }
    }
}

impl<'a> Piece<'a> {
    /// A part that a repair adds beside this one.
    pub fn beside(&self, role: Role, part: Part) -> Self {
        Self { part, role, native: false, origin: None, unmoored: false, ..*self }
    }

    /// The part, to change it: it will be written anew.
    pub fn edit(&mut self) -> &mut Part {
        self.origin = None;
        &mut self.part
    }

    pub fn block(&self) -> Option<&str> {
        self.origin.as_ref()?.block.as_deref()
    }

    /// Gives the part other JSON, so that its message is put together again.
    pub fn replace_block(&mut self, json: String) {
        self.origin = Some(Origin { block: Some(json.into()), whole: None, index: 0, count: 0 });
    }

    pub fn note(&self, repairs: &mut Repairs, kind: RepairKind, subject: &str) {
        repairs.note(kind, self.line.turn, subject);
    }

    /// Whether the user gave it to the provider as a message of its own. An agent's transcript, by
    /// contrast, may spread one message over many records.
    pub fn stands_alone(&self, provider: Provider) -> bool {
        self.line.record.format == provider.name()
    }
}

/// Cuts a transcript into pieces. `dissect` is for the messages that are already the provider's.
pub fn cut<'a>(
    transcript: &'a Transcript,
    provider: Provider,
    dissect: fn(Json<'a>, Option<Role>) -> Option<Dissected<'a>>,
    repairs: &mut Repairs,
) -> Vec<Piece<'a>> {
    let mut pieces = Vec::with_capacity(transcript.lines.len());
    let mut message = 0;
    for line in &transcript.lines {
        if json::has_lone_surrogate(&line.record.bytes) {
            repairs.note(RepairKind::LoneSurrogate, line.turn, "");
        }
        let role = line.record.kind.role();
        let own = embedded(line, provider).into_iter().map(|json| dissect(json, role));
        let own: Vec<Dissected> = own.collect::<Option<_>>().unwrap_or_default();
        let native = !own.is_empty();
        let foreign = if native { Vec::new() } else { view(&line.record) };
        let foreign = foreign.into_iter().map(|message| Dissected::whole(vec![message], None));
        for Dissected { blocks, mut whole, reshaped } in own.into_iter().chain(foreign) {
            if blocks.is_empty() {
                repairs.note(RepairKind::Empty, line.turn, "");
            } else if native && reshaped {
                repairs.note(RepairKind::Reshaped, line.turn, "");
            }
            message += 1;
            let count = blocks.len();
            for (index, Block { role, part, json }) in blocks.into_iter().enumerate() {
                let origin = Origin { block: json, whole: whole.take(), index, count };
                let origin = native.then_some(origin);
                pieces.push(Piece { part, role, line, message, native, origin, unmoored: false });
            }
        }
    }
    pieces
}

fn embedded(line: &Line, provider: Provider) -> Vec<Json<'_>> {
    let format = Format::named(&line.record.format).filter(|format| format.provider == provider);
    let json = format.map(|format| (format.embedded)(Json::stored(&line.record.bytes)));
    match json.filter(|json| !json.is_null()) {
        // An array is a system prompt's blocks, or the messages of a compaction.
        Some(json) if line.record.kind.role().is_none() => json.one_or_many(),
        json => json.into_iter().collect(),
    }
}

/// The message as it was written, if these are all of its pieces, in order and untouched.
pub fn intact<'p>(pieces: &'p [Piece]) -> Option<&'p str> {
    let first = pieces.first()?;
    let in_place = |(index, piece): (usize, &Piece)| {
        let place = piece.origin.as_ref().map(|origin| (origin.index, origin.count));
        piece.message == first.message && place == Some((index, pieces.len()))
    };
    pieces.iter().enumerate().all(in_place).then(|| first.origin.as_ref()?.whole.as_deref())?
}

/// Groups pieces into messages. `joins` is given two neighbours, and whether the message so far
/// has a call; it says if the second belongs in that message too.
pub fn group<'p, 'a>(
    pieces: &'p [Piece<'a>],
    provider: Provider,
    repairs: &mut Repairs,
    joins: impl Fn(&Piece, &Piece, bool) -> bool,
) -> Vec<&'p [Piece<'a>]> {
    let mut has_call = false;
    let groups = pieces.chunk_by(|last, next| {
        has_call |= matches!(last.part, Part::Call(_));
        let joined = joins(last, next, has_call);
        has_call &= joined;
        let given = |piece: &Piece| piece.native && piece.stands_alone(provider);
        if joined && last.message != next.message && given(last) && given(next) {
            next.note(repairs, RepairKind::Joined, "");
        }
        joined
    });
    groups.collect()
}

/// Takes the system prompt off the front of repaired pieces.
pub fn split_system<'p, 'a>(pieces: &'p [Piece<'a>]) -> (&'p [Piece<'a>], &'p [Piece<'a>]) {
    pieces.split_at(pieces.iter().take_while(|piece| piece.role == Role::System).count())
}
