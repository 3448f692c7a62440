//! What an event does to the roster: which sessions are live, and which calls they have open.

use super::Agent;
use super::event::{Event, Moment};
use crate::repo::{Roster, Session};

impl Roster {
    /// The place of an event's session. One that ends before it was heard of has none.
    pub(super) fn admit(&mut self, agent: &Agent, event: &Event) -> Option<usize> {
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

    pub(super) fn hear(&mut self, event: &Event) {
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

    pub(super) fn end(&mut self) {
        (self.process, self.calls, self.is_busy) = Default::default();
    }

    /// What should have been recorded by now, if anything.
    pub(super) fn overdue(&self) -> Option<Moment> {
        if !self.calls.is_empty() && !self.is_live() {
            return Some(Moment::End);
        }
        (self.written_length()? != self.length).then_some(Moment::CatchUp)
    }

    /// How long the transcript is now, if it is there.
    pub(super) fn written_length(&self) -> Option<u64> {
        Some(self.transcript.as_ref()?.metadata().ok()?.len())
    }
}
