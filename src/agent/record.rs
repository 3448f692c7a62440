//! Recording: each event takes a snapshot, reads what the transcript has gained, and joins the two, as
//! one operation. A turn's commit is replaced as it grows, so recording twice changes nothing.

use std::path::Path;

use super::event::{Event, Moment};
use super::ledger::{Anchor, Dealer, Ledger};
use super::{Agent, Machine};
use crate::history::import::{ImportReport, RecordedTurn};
use crate::message::{Message, unanswered_calls};
use crate::object::Actor;
use crate::repo::{Line, Purpose, Roster, Session, Transaction};
use crate::{Error, Repo, Result, format};

impl Repo {
    /// Records what an agent has done up to an event. [`Agent::log`] takes the outcome.
    pub fn record(&self, agent: &Agent, mut event: Event, machine: Machine) -> Result<()> {
        let lock = self.lock_roster()?;
        if let Some(mirror) = agent.mirror {
            let (home, (project, _)) = ((agent.home)(machine)?, self.project_and_folder()?);
            let (session, transcript) = mirror(&home, project, &event.session)?;
            event.is_nested = session != event.session;
            (event.session, event.transcript) = (session, Some(transcript));
        }
        let mut roster = self.roster();
        let is_call = matches!(event.moment, Moment::BeforeCall(_) | Moment::AfterCall(_));
        if event.is_nested && !is_call {
            return Ok(());
        }
        let Some(own) = roster.admit(agent, &event) else { return Ok(()) };
        self.account_for_others(&mut roster, own);

        let mut step = Step::new(&roster, own, &event.moment);
        let session = &mut roster.sessions[own];
        // The history that `resume` wrote is known, and the agent is still busy opening it.
        step.reads = session.transcript.is_some() || session.tip.is_none() || is_call;
        step.reads |= matches!(event.moment, Moment::Idle);
        step.is_nested = event.is_nested;
        session.hear(&event);
        // Commands must know of a call before it starts, and whether or not it can be recorded.
        lock.save(&roster)?;
        let outcome = self.advance(&mut roster.sessions[own], &step);
        outcome.and(lock.save(&roster))
    }

    /// Records what no hook has told of: the turns before an interrupt or a crash, and those that an
    /// agent wrote late. With none, it costs a `stat` for each recent session.
    pub fn catch_up(&self) {
        if self.roster().sessions.iter().any(|session| session.overdue().is_some())
            && let Ok(lock) = self.lock_roster()
        {
            let mut roster = self.roster();
            (0..roster.sessions.len()).for_each(|at| self.catch_up_with(&mut roster, at));
            // If this fails, the next command reads the same turns and finds them recorded.
            let _ = lock.save(&roster);
        }
    }

    fn catch_up_with(&self, roster: &mut Roster, at: usize) {
        if let Some(moment) = roster.sessions[at].overdue() {
            self.record_unasked(roster, at, &moment);
        }
    }

    /// Gives another agent that is running a tool what has changed so far, which is its work.
    fn account_for_others(&self, roster: &mut Roster, own: usize) {
        for other in (0..roster.sessions.len()).filter(|&other| other != own) {
            if !roster.sessions[other].calls.is_empty() {
                self.catch_up_with(roster, other);
            }
        }
        let calling = (0..roster.sessions.len()).filter(|&at| roster.sessions[at].is_calling());
        if let [only] = calling.collect::<Vec<_>>()[..]
            && only != own
        {
            self.record_unasked(roster, only, &Moment::MidCall);
        }
    }

    fn record_unasked(&self, roster: &mut Roster, at: usize, moment: &Moment) {
        let step = Step::new(roster, at, moment);
        let session = &mut roster.sessions[at];
        if let Moment::End = moment {
            session.end();
        }
        let outcome = self.advance(session, &step);
        if let Some((agent, folder)) = Agent::named(&session.agent).ok().zip(self.folder()) {
            agent.log(folder, self.now(), &outcome);
        }
    }

    fn advance(&self, session: &mut Session, step: &Step) -> Result<()> {
        let agent = Agent::named(&session.agent)?;
        let length = session.transcript.as_deref().and_then(length);
        let mut repo = self.on(&session.branch);
        repo.settings.expect = None;
        let (after, mut report) = repo.transact(&format!("record {}", agent.name), |tx| {
            tx.set_purpose(Purpose::Recording);
            let mut after = Session { length: length.unwrap_or(0), ..session.clone() };
            let transcript =
                session.transcript.as_deref().filter(|_| step.reads && length.is_some());
            let report = step.run(tx, agent, &mut after, transcript)?;
            Ok((after, report))
        })?;
        *session = after;
        if length.is_none() && matches!(step.moment, Moment::Idle) {
            return Err(Error::not_found(match &session.transcript {
                Some(path) => format!("the transcript {} is not there", path.display()),
                None => format!("session {} keeps no transcript", session.id),
            }));
        }
        report.failures.pop().map_or(Ok(()), Err)
    }
}

fn length(transcript: &Path) -> Option<u64> {
    Some(transcript.metadata().ok()?.len())
}

impl Roster {
    /// The place of an event's session. One that ends before it was heard of has none.
    fn admit(&mut self, agent: &Agent, event: &Event) -> Option<usize> {
        let is_own = |session: &Session| session.agent == agent.name && session.id == event.session;
        let known = self.sessions.iter().position(is_own);
        let session = match (known, &event.moment) {
            (Some(at), Moment::Prompt(_)) => self.sessions.remove(at),
            (Some(_), _) | (None, Moment::End) => return known,
            (None, _) => Session::of(agent, &event.session),
        };
        let is_left = |other: &&mut Session| {
            agent.switches_silently && !other.is_busy && other.process == event.process
        };
        self.sessions.iter_mut().filter(is_left).for_each(Session::end);
        self.sessions.push(session);
        Some(self.sessions.len() - 1)
    }
}

impl Session {
    pub(super) fn of(agent: &Agent, id: &str) -> Self {
        let branch = (agent.branch)(id);
        Self { agent: agent.name.to_owned(), id: id.to_owned(), branch, ..Self::default() }
    }

    fn hear(&mut self, event: &Event) {
        self.process = event.process;
        match &event.moment {
            Moment::BeforeCall(call) => self.calls.push(call.id.clone()),
            Moment::AfterCall(id) => {
                self.calls.iter().position(|open| open == id).map(|at| self.calls.remove(at));
            }
            Moment::End => return self.end(),
            moment => {
                (self.calls, self.is_busy) = (Vec::new(), matches!(moment, Moment::Prompt(_)))
            }
        }
        self.transcript = event.transcript.clone().or(self.transcript.take());
    }

    fn end(&mut self) {
        (self.process, self.calls, self.is_busy) = Default::default();
    }

    /// What should have been recorded by now, if anything.
    fn overdue(&self) -> Option<Moment> {
        if !self.calls.is_empty() && !self.is_live() {
            return Some(Moment::End);
        }
        (length(self.transcript.as_deref()?)? != self.length).then_some(Moment::CatchUp)
    }
}

/// One recording, as decided from how things stood before its moment.
struct Step<'a> {
    moment: &'a Moment,
    /// The turn that a snapshot would belong to, and who made the changes in it.
    snapshot: Option<(Anchor, Actor)>,
    reads: bool,
    is_nested: bool,
    is_last_prompted: bool,
}

impl<'a> Step<'a> {
    fn new(roster: &Roster, own: usize, moment: &'a Moment) -> Self {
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

    fn run(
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
        let report = match transcript {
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
