//! How a branch stands with the agent that was recorded on it.

use super::ledger::Ledger;
use crate::message::Call;
use crate::repo::{Line, Session};
use crate::{Repo, Result, View};

impl Repo {
    /// The agent that last worked on a branch, if the branch has been moved since: it knows nothing of
    /// that until `resume`.
    pub fn outdated_agent(&self, line: &Line) -> Result<Option<String>> {
        let Some(session) = self.last_session(line) else { return Ok(None) };
        Ok((session.tip != self.view()?.tip_id(line)?).then_some(session.agent))
    }

    fn last_session(&self, line: &Line) -> Option<Session> {
        self.roster().sessions.into_iter().rfind(|session| line.branch() == Some(&session.branch))
    }
}

impl View<'_> {
    /// The calls that an agent has begun on a branch, and has not yet written to its transcript.
    pub fn announced_calls(&self, line: &Line) -> Result<Vec<Call>> {
        match self.repo().last_session(line) {
            Some(session) if session.tip == self.tip_id(line)? => {
                Ledger::load(self, &session)?.announced(self)
            }
            _ => Ok(Vec::new()),
        }
    }
}
