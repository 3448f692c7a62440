//! Which context a rewritten turn was produced under, for an export to compare with the one it follows.

use super::plan::Step;
use crate::Result;
use crate::history::context;
use crate::object::{CommitId, ContextId, IdMap, Record, Role};
use crate::store::{Store, StoredCommit};

/// Equals no real context. It marks a turn whose replies follow other records than they did within
/// the turn itself, so that there is no place where their signatures hold.
const VOID: ContextId = ContextId::from_bytes([0xff; 32]);

pub struct Contexts {
    /// The context at the end of each commit that has been hashed.
    ends: IdMap<CommitId, ContextId>,
    /// While a model could not tell the new turns from the old, the old commit that they have reached.
    /// Until then nothing is hashed, so describing a turn costs nothing for the turns before it.
    twin: Option<Option<CommitId>>,
    has_voided: bool,
}

impl Contexts {
    pub fn after(base: Option<CommitId>) -> Self {
        Self { ends: IdMap::default(), twin: Some(base), has_voided: false }
    }

    /// What to record for a turn that `parts` make of `records`, after `parent`.
    pub fn of(
        &mut self,
        store: &Store,
        parent: Option<CommitId>,
        parts: &[&Step],
        records: &[Record],
    ) -> Result<Option<ContextId>> {
        let (first, last) = (&parts[0].source, &parts[parts.len() - 1].source);
        let original = || parts.iter().flat_map(|part| &part.original);
        let is_reply = |record: &Record| record.kind.role() == Some(Role::Assistant);
        let signed = records.iter().rposition(is_reply).map_or(0, |last| last + 1);
        let is_one_run = parts.windows(2).all(|pair| {
            let [before, after] = [&pair[0].source, &pair[1].source];
            after.parent == Some(before.id) && recorded(before).or(recorded(after)).is_none()
        });
        let is_intact = signed == 0 || is_one_run && original().take(signed).eq(&records[..signed]);
        let follows_twin = self.twin.take() == Some(first.parent);
        if follows_twin && is_intact {
            self.twin = (is_one_run && original().eq(records)).then_some(Some(last.id));
            return Ok(recorded(first));
        }
        let made_under = match recorded(first) {
            Some(context) => context,
            None => self.end(store, first.parent)?,
        };
        let is_home = made_under == self.end(store, parent)?;
        // A signature also covers the thinking before it, which a void turn no longer sends.
        self.has_voided |= !is_intact;
        Ok(match (is_intact, is_home) {
            (true, false) => Some(made_under),
            (true, true) if !self.has_voided => None,
            _ => Some(VOID),
        })
    }

    /// Spares a later look at the store, if the context before `commit` is known.
    pub fn note(&mut self, commit: &StoredCommit, records: &[Record]) {
        if let Some(&before) = commit.parent.and_then(|parent| self.ends.get(&parent)) {
            self.ends.insert(commit.id, context::after(before, records));
        }
    }

    fn end(&mut self, store: &Store, tip: Option<CommitId>) -> Result<ContextId> {
        let known = |id: Option<CommitId>| {
            id.map_or(Some(context::EMPTY), |id| self.ends.get(&id).copied())
        };
        let (mut end, mut unhashed) = (known(tip), Vec::new());
        let mut turns = store.ancestors(store.tip(tip.filter(|_| end.is_none()))?);
        while end.is_none()
            && let Some(commit) = turns.next().transpose()?
        {
            unhashed.push((commit.id, store.records(&commit)?));
            end = known(commit.parent);
        }
        let mut end = end.expect("the context before the first turn is known");
        for (id, records) in unhashed.into_iter().rev() {
            end = context::after(end, &records);
            self.ends.insert(id, end);
        }
        Ok(end)
    }
}

fn recorded(commit: &StoredCommit) -> Option<ContextId> {
    commit.facts.rewrite.as_ref()?.context
}
