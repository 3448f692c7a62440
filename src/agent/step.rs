//! One recording: whose the changes on disk are, and which turns of the transcript get them.

use std::path::Path;

use super::Agent;
use super::event::{Event, Moment};
use super::ledger::{Anchor, Dealer, Ledger};
use crate::history::import::{ImportReport, RecordedTurn};
use crate::message::{Message, unanswered_calls};
use crate::object::Actor;
use crate::repo::{Line, Roster, Session, Transaction};
use crate::{Result, format};

/// It is decided from how things stood before its moment.
pub struct Step<'a> {
    pub moment: &'a Moment,
    /// The turn that a snapshot would belong to, and who made the changes in it.
    snapshot: Option<(Anchor, Actor)>,
    reads: bool,
    is_nested: bool,
    is_last_prompted: bool,
}

impl<'a> Step<'a> {
    pub fn new(roster: &Roster, own: usize, moment: &'a Moment) -> Self {
        let session = &roster.sessions[own];
        let open = session.calls.first().cloned().map(Anchor::Call);
        let others = roster.sessions.iter().enumerate();
        let calling = others.filter(|(at, other)| *at != own && other.is_calling()).count();
        // A single other agent has just been given what it changed.
        let overlaps = calling + usize::from(open.is_some()) > 1;
        let user = if session.has_lost_call { Actor::Unknown } else { Actor::User };
        let snapshot = match moment {
            Moment::Prompt(text) if open.is_some() => Some((Anchor::prompt(text), Actor::Unknown)),
            Moment::Prompt(text) => Some((Anchor::prompt(text), user)),
            Moment::BeforeCall(call) if open.is_none() => {
                Some((Anchor::Call(call.id.clone()), user))
            }
            Moment::BeforeCall(call) => Some((Anchor::Call(call.id.clone()), Actor::Agent)),
            Moment::AfterCall(id) => Some((Anchor::Call(id.clone()), Actor::Agent)),
            Moment::MidCall => open.map(|anchor| (anchor, Actor::Agent)),
            Moment::Idle => Some((open.unwrap_or(Anchor::Answer), Actor::Agent)),
            Moment::End => open.map(|anchor| (anchor, Actor::Unknown)),
            Moment::CatchUp => None,
        };
        Self {
            moment,
            snapshot: snapshot
                .map(|(anchor, by)| (anchor, if overlaps { Actor::Unknown } else { by })),
            reads: true,
            is_nested: false,
            is_last_prompted: own + 1 == roster.sessions.len(),
        }
    }

    pub fn of_event(roster: &Roster, own: usize, event: &'a Event) -> Self {
        let (session, moment) = (&roster.sessions[own], &event.moment);
        // The history that `resume` wrote is known, and the agent is still busy opening it.
        let is_opening = session.transcript.is_none() && session.tip.is_some();
        let reads = !is_opening || moment.is_call() || matches!(moment, Moment::Idle);
        Self { reads, is_nested: event.is_nested, ..Self::new(roster, own, moment) }
    }

    pub fn run(
        &self,
        tx: &mut Transaction,
        agent: &Agent,
        session: &mut Session,
        transcript: Option<&Path>,
    ) -> Result<ImportReport> {
        let mut ledger = Ledger::load(tx, session)?;
        if let Some((anchor, by)) = self.snapshot.clone() {
            let captured = tx.snapshot(by)?;
            // A subagent's calls all wait for its parent's, and most of them change nothing.
            if !(self.is_nested && ledger.knows(captured.as_ref())) {
                ledger.enter(anchor, captured);
            }
            session.has_lost_call = false;
        }
        let wants_head = self.is_last_prompted && ledger.awaits_prompt();
        let mut dealer = Dealer::new(agent, ledger, matches!(self.moment, Moment::Prompt(_)));
        let report = match transcript.filter(|_| self.reads) {
            Some(transcript) => self.follow(tx, agent, session, transcript, &mut dealer)?,
            None => ImportReport::default(),
        };
        let mut ledger = dealer.finish();
        match self.moment {
            Moment::BeforeCall(call) if !self.is_nested => ledger.announce(tx, call)?,
            Moment::AfterCall(id) => ledger.withdraw(id),
            _ => {}
        }
        ledger.save(tx, session);

        if let Some(own) = report.conversations.iter().rfind(|imported| !imported.related) {
            (session.branch, session.tip) = (own.branch.clone(), Some(own.id));
        }
        let line = Line::Branch(session.branch.clone());
        if wants_head && tx.has_branch(&session.branch)? && tx.head()? != line {
            tx.switch(line.clone(), tx.tip_of(&line)?)?;
        }
        tx.run_from(line);
        Ok(report)
    }

    /// Reads on, and closes the calls that ended with no hook: those that the user refused or stopped.
    fn follow(
        &self,
        tx: &mut Transaction,
        agent: &Agent,
        session: &mut Session,
        transcript: &Path,
        dealer: &mut Dealer,
    ) -> Result<ImportReport> {
        let (open, mut is_paused) = (session.calls.len(), true);
        let mut annotate = |_: &mut Transaction, turn: RecordedTurn| {
            let messages: Vec<Message> = turn.records.iter().flat_map(format::view).collect();
            for result in messages.iter().flat_map(Message::results) {
                session.calls.retain(|id| *id != result.id);
            }
            is_paused = !turn.is_last || !unanswered_calls(&messages).is_empty();
            dealer.deal(turn, &messages);
            Ok(())
        };
        let sidecars = matches!(self.moment, Moment::Idle | Moment::End);
        let report = tx.follow(transcript, agent.reader(), sidecars, &mut annotate)?;
        if let Moment::CatchUp = self.moment {
            if !is_paused && (agent.is_punctual || session.calls.len() < open) {
                session.calls.clear();
            }
            session.has_lost_call |= session.calls.len() < open;
        }
        Ok(report)
    }
}
