//! Snapshots that wait for their turns.
//!
//! A hook fires when the files are as they should be captured, which is often before the transcript
//! tells of the turn. So each snapshot is entered here with what it belongs to, and a turn takes its
//! own when it shows up, along with all earlier ones that no turn has claimed:
//!
//! ```text
//! hooks        prompt   before a   after a   before b   after b   idle
//!                 │        └────┬─────┘         └────┬─────┘        │
//! turns        prompt     reply calling a      reply calling b    answer
//! ```

use std::ops::Range;

use bincode::{Decode, Encode};
use serde_json::json;

use super::Agent;
use crate::format::json::Json;
use crate::history::import::RecordedTurn;
use crate::message::{Call, Message};
use crate::object::{
    BlobId, EntryKind, FileChange, Id, Object, Record, Role, Snapshot, Turn, TurnId, codec,
};
use crate::repo::{Captured, RefName, RefValue, Session, Transaction};
use crate::{Result, View, format};

#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct Ledger {
    marks: Vec<Mark>,
    /// The snapshot of the last turn. A turn that has none of its own changed nothing.
    latest: Option<Snapshot>,
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
struct Mark {
    anchor: Anchor,
    files: Option<(Snapshot, Option<FileChange>)>,
    /// A call that is about to run, and that the transcript does not have yet.
    announced: Option<BlobId>,
}

/// The turn that a snapshot belongs to.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub enum Anchor {
    /// The prompt whose text has this hash.
    Prompt([u8; 32]),
    /// The reply that makes the call with this id.
    Call(String),
    /// The reply that ends the exchange.
    Answer,
}

impl Anchor {
    pub fn prompt(text: &str) -> Self {
        Self::Prompt(*blake3::hash(text.trim().as_bytes()).as_bytes())
    }
}

impl Mark {
    fn is_prompt(&self) -> bool {
        matches!(self.anchor, Anchor::Prompt(_))
    }
}

impl Ledger {
    fn name(session: &Session) -> RefName {
        RefName::new(RefName::RECORDING, &format!("{}/{}", session.agent, session.id))
    }

    pub fn load(view: &View, session: &Session) -> Result<Self> {
        view.get(&Self::name(session))?
            .map_or(Ok(Self::default()), |value| codec::decode(&value.data))
    }

    pub fn save(&self, tx: &mut Transaction, session: &Session) {
        let mut ids = Vec::<Id>::new();
        let files = self.marks.iter().filter_map(|mark| mark.files);
        for (snapshot, change) in files.chain(self.latest.map(|latest| (latest, None))) {
            ids.extend([snapshot.files.cast(), snapshot.ignore_rules.cast()]);
            ids.extend(change.map(|change| change.before.cast()));
        }
        ids.extend(self.marks.iter().filter_map(|mark| Some(mark.announced?.cast())));
        ids.sort_unstable();
        ids.dedup();
        let value = (*self != Self::default()).then(|| RefValue { ids, data: codec::encode(self) });
        tx.set(Self::name(session), value);
    }

    pub fn enter(&mut self, anchor: Anchor, captured: Option<Captured>) {
        let files = captured.map(|captured| (captured.snapshot, captured.change));
        self.marks.push(Mark { anchor, files, announced: None });
    }

    /// Whether a snapshot would tell no turn anything.
    pub fn knows(&self, captured: Option<&Captured>) -> bool {
        let last = self.marks.last().map_or(self.latest, |mark| Some(mark.files?.0));
        captured.is_none_or(|now| now.change.is_none() && last == Some(now.snapshot))
    }

    pub fn awaits_prompt(&self) -> bool {
        self.marks.iter().any(Mark::is_prompt)
    }

    /// Keeps a call unless a turn has just taken the last mark, and so has the call itself.
    pub fn announce(&mut self, tx: &mut Transaction, call: &Call) -> Result<()> {
        if let Some(mark) = self.marks.last_mut() {
            let call = json!({"id": call.id, "name": call.name, "arguments": call.arguments});
            mark.announced = Some(tx.objects().put_blob(call.to_string())?);
        }
        Ok(())
    }

    pub fn withdraw(&mut self, id: &str) {
        let anchor = Anchor::Call(id.to_owned());
        self.marks.iter_mut().filter(|mark| mark.anchor == anchor).for_each(|m| m.announced = None);
    }

    pub fn announced(&self, view: &View) -> Result<Vec<Call>> {
        let read = |blob| {
            let bytes = view.store().blob(blob)?;
            let call = Json::stored(&bytes).object();
            let [id, name, arguments] = ["id", "name", "arguments"].map(|key| call.get(key).text());
            Ok(Call { id, name, arguments })
        };
        self.marks.iter().filter_map(|mark| mark.announced).map(read).collect()
    }
}

/// Deals the marks of a ledger to the turns of one reading of a transcript.
pub struct Dealer<'a> {
    agent: &'a Agent,
    ledger: Ledger,
    dealt: usize,
    /// The last mark is of a prompt that has only just been sent.
    is_prompt_fresh: bool,
    /// What each turn got. After a rewind the transcript is read again, and turns come a second time.
    hands: Vec<(TurnId, Range<usize>)>,
}

impl<'a> Dealer<'a> {
    pub fn new(agent: &'a Agent, ledger: Ledger, is_prompt_fresh: bool) -> Self {
        Self { agent, ledger, dealt: 0, is_prompt_fresh, hands: Vec::new() }
    }

    /// `messages` are those of the turn.
    pub fn deal(&mut self, turn: RecordedTurn, messages: &[Message]) {
        let id = Turn::of(turn.records).id();
        let hand = match self.hands.iter().find(|(earlier, _)| *earlier == id) {
            Some((_, hand)) => hand.clone(),
            None => {
                let Some(count) = self.claim(&turn, messages) else { return };
                let hand = self.dealt..self.dealt + count;
                self.dealt = hand.end;
                self.hands.extend((count > 0).then(|| (id, hand.clone())));
                hand
            }
        };
        for (snapshot, change) in self.ledger.marks[hand].iter().filter_map(|mark| mark.files) {
            Captured { snapshot, change, not_captured: Vec::new() }.add_to(turn.facts);
            self.ledger.latest = Some(snapshot);
        }
        turn.facts.snapshot = turn.facts.snapshot.or(self.ledger.latest);
    }

    /// How many of the waiting marks are this turn's. `None` if it should have no snapshot yet.
    fn claim(&mut self, turn: &RecordedTurn, messages: &[Message]) -> Option<usize> {
        let waiting = &self.ledger.marks[self.dealt..];
        let is_new = turn.facts.snapshot.is_none();
        if !messages.iter().any(|message| message.role == Role::Assistant) {
            let Some(text) = typed_prompt(turn.records) else {
                let mut kinds = turn.records.iter().map(|record| &record.kind);
                return kinds.any(|kind| matches!(kind, EntryKind::Compaction { .. })).then_some(0);
            };
            let anchor = Anchor::prompt(&text);
            let older = waiting.len().saturating_sub(self.is_prompt_fresh.into());
            let candidates = if is_new && turn.is_last { waiting } else { &waiting[..older] };
            let by_text = candidates.iter().position(|mark| mark.anchor == anchor);
            let by_order = || waiting[..older].iter().rposition(Mark::is_prompt).filter(|_| is_new);
            let own = by_text.or_else(by_order);
            if own.is_none() && is_new {
                // No hook heard of it, so there is no telling what the files were.
                self.ledger.latest = None;
            }
            return Some(own.map_or(0, |own| own + 1));
        }
        let exchange =
            &waiting[..waiting.iter().position(Mark::is_prompt).unwrap_or(waiting.len())];
        let calls: Vec<&Call> = messages.iter().flat_map(Message::calls).collect();
        let is_own = |mark: &Mark| match &mark.anchor {
            Anchor::Call(id) => calls.iter().any(|call| call.id == *id),
            _ => false,
        };
        let own = if calls.is_empty() {
            exchange.iter().position(|mark| mark.anchor == Anchor::Answer)
        } else if self.agent.is_punctual && turn.is_last && !exchange.is_empty() {
            Some(exchange.len() - 1)
        } else {
            waiting.iter().rposition(is_own)
        };
        Some(own.map_or(0, |own| own + 1))
    }

    /// The ledger of what is still waiting.
    pub fn finish(mut self) -> Ledger {
        self.ledger.marks.drain(..self.dealt);
        self.ledger
    }
}

/// What the user typed in a turn, if anything.
pub fn typed_prompt(records: &[Record]) -> Option<String> {
    let typed = records
        .iter()
        .filter(|record| record.kind.role() == Some(Role::User) && !record.kind.is_injected());
    let texts: Vec<String> = typed.flat_map(format::view).map(|message| message.prose()).collect();
    (!texts.is_empty()).then(|| texts.join("\n\n"))
}
