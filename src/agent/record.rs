//! Recording: each event takes a snapshot, reads what the transcript has gained, and joins the two, as
//! one operation. A turn's commit is replaced as it grows, so recording twice changes nothing.

use super::event::{Event, Moment};
use super::step::Step;
use super::{Agent, Machine};
use crate::repo::{Purpose, Roster, Session};
use crate::{Error, Repo, Result};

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
        if event.is_nested && !event.moment.is_call() {
            return Ok(());
        }
        let Some(own) = roster.admit(agent, &event) else { return Ok(()) };
        self.account_for_others(&mut roster, own);

        let step = Step::of_event(&roster, own, &event);
        roster.sessions[own].hear(&event);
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
        let session = &mut roster.sessions[at];
        let Some(moment) = session.overdue() else { return };
        let is_gone =
            || self.view().is_ok_and(|view| view.has_branch(&session.branch).is_ok_and(|has| !has));
        // What an ended session wrote last is no reason to bring back a branch that the user has deleted.
        if session.tip.is_some() && !session.is_live() && is_gone() {
            session.end();
            session.transcript = None;
        } else {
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
        let length = session.written_length();
        let mut repo = self.on(&session.branch);
        repo.settings.expect = None;
        let (after, mut report) = repo.transact(&format!("record {}", agent.name), |tx| {
            tx.set_purpose(Purpose::Recording);
            let mut after = Session { length: length.unwrap_or(0), ..session.clone() };
            let transcript = session.transcript.as_deref().filter(|_| length.is_some());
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
