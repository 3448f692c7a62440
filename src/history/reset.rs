//! `reset`: going back moves a pointer, and leaves what came after as an abandoned tip.

use super::{Scope, keyed};
use crate::format::{USAGE, join_metadata};
use crate::object::{Facts, LinkKind};
use crate::repo::{Line, Queue, Transaction};
use crate::store::StoredCommit;
use crate::{Repo, Result};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ResetMode {
    /// The conversation, the state and the artifacts go back. The files stay.
    #[default]
    Chat,
    /// As `Chat`, and what the later turns held goes to the front of the queue.
    Soft,
    /// As `Chat`, and the files go back too, except those that unrelated conversations have changed.
    Hard,
    /// As `Hard`, with no exception.
    Exact,
    /// As `Chat`, and the agent's changes to the files are taken back. Hand edits stay.
    Keep,
}

/// Where a branch, or HEAD, went.
#[derive(Clone, Debug)]
pub struct Moved {
    pub line: Line,
    pub tip: Option<StoredCommit>,
    /// The old tip, if any turns were left behind.
    pub abandoned: Option<StoredCommit>,
}

impl Repo {
    /// Moves the current branch to `revision`. [`Self::transact_files`] around [`Transaction::reset`]
    /// also tells which files it changes, or in a dry run would.
    pub fn reset(&self, revision: &str, mode: ResetMode) -> Result<Moved> {
        self.transact("reset", |tx| tx.reset(revision, mode))
    }
}

impl Transaction<'_> {
    pub fn reset(&mut self, revision: &str, mode: ResetMode) -> Result<Moved> {
        let (line, tip) = (self.line().clone(), self.resolve(revision)?);
        let flag = match mode {
            ResetMode::Chat => "",
            ResetMode::Soft => " --soft",
            ResetMode::Hard => " --hard",
            ResetMode::Exact => " --hard --exact",
            ResetMode::Keep => " --keep",
        };
        self.set_command(format!(
            "reset{flag} to turn {}",
            tip.as_ref().map_or(0, StoredCommit::number)
        ));
        match mode {
            ResetMode::Chat | ResetMode::Soft => {}
            ResetMode::Hard => self.restore_files(tip.as_ref(), Scope::Own)?,
            ResetMode::Exact => self.restore_files(tip.as_ref(), Scope::Exact)?,
            ResetMode::Keep => self.revert_agent(tip.as_ref())?,
        }
        let abandoned = self.move_line(&line, tip.as_ref())?;
        if let Some(old_tip) = abandoned.as_ref().filter(|_| mode == ResetMode::Soft) {
            let queue = self.left_behind(old_tip, tip.as_ref())?.then(self.queue(&line)?);
            self.set_queue(&line, queue)?;
        }
        Ok(Moved { line, tip, abandoned })
    }

    /// What the turns of `old_tip` that `new_tip` lacks would add, if they were committed again.
    fn left_behind(&self, old_tip: &StoredCommit, new_tip: Option<&StoredCommit>) -> Result<Queue> {
        let store = self.store();
        let base = store.fork_point(Some(old_tip), new_tip)?;
        let mut queue = Queue::default();
        for commit in
            store.turns_after(base.as_ref().map_or(0, StoredCommit::number), Some(old_tip))?
        {
            queue.entries.extend(store.get(commit.turn_id()?)?.entries);
            let Facts { links, metadata, .. } = commit.facts;
            queue.links.extend(links.into_iter().filter(|link| link.kind != LinkKind::ForkedFrom));
            join_metadata(&mut queue.metadata, metadata);
        }
        if base.as_ref().map(|base| base.id) != new_tip.map(|tip| tip.id) {
            queue.metadata.remove(USAGE);
        }
        let before = base.map_or_else(Facts::default, |base| base.facts);
        queue.state = keyed::changes(store, before.state, old_tip.facts.state)?;
        queue.artifacts = keyed::changes(store, before.artifacts, old_tip.facts.artifacts)?;
        Ok(queue)
    }
}
