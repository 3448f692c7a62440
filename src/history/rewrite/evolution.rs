//! Where commits came from: the earlier versions that each rewrite names.

use super::Notice;
use crate::object::{CommitId, IdSet};
use crate::store::{Store, StoredCommit};
use crate::{Result, View};

impl View<'_> {
    /// A commit and its earlier versions, each before those that it replaced. Versions that have
    /// expired, or that a transfer left out, are missing.
    pub fn evolution(&self, commit: StoredCommit) -> Result<Vec<StoredCommit>> {
        versions(self.store(), vec![commit])
    }

    /// The commits that this one replaced, as far as they are here.
    pub(crate) fn predecessors(&self, commit: &StoredCommit) -> Result<Vec<StoredCommit>> {
        predecessors(self.store(), commit)
    }
}

fn predecessors(store: &Store, commit: &StoredCommit) -> Result<Vec<StoredCommit>> {
    let Some(rewrite) = &commit.facts.rewrite else { return Ok(Vec::new()) };
    let are_here =
        store.contains(&Vec::from_iter(rewrite.predecessors.iter().map(|id| id.cast())))?;
    let here = rewrite.predecessors.iter().zip(are_here).filter(|(_, is_here)| *is_here);
    here.map(|(&id, _)| store.commit(id)).collect()
}

fn versions(store: &Store, mut unvisited: Vec<StoredCommit>) -> Result<Vec<StoredCommit>> {
    let (mut all, mut seen) = (Vec::new(), IdSet::<CommitId>::default());
    while let Some(commit) = unvisited.pop() {
        unvisited
            .extend(predecessors(store, &commit)?.into_iter().filter(|old| seen.insert(old.id)));
        all.push(commit);
    }
    Ok(all)
}

/// The `turns` that `others` do not hold already, in that or a later version.
pub fn not_among(
    store: &Store,
    turns: Vec<StoredCommit>,
    others: &[StoredCommit],
    notices: &mut Vec<Notice>,
) -> Result<Vec<StoredCommit>> {
    let held: IdSet<CommitId> =
        versions(store, others.to_vec())?.iter().map(|one| one.id).collect();
    let (count, mut missing) = (turns.len(), Vec::new());
    for turn in turns {
        let mut is_held = false;
        // A version that says something else has been edited since, and the edit must not be lost.
        for version in
            versions(store, vec![turn.clone()])?.iter().filter(|one| held.contains(&one.id))
        {
            is_held |= version.turn_id()? == turn.turn_id()?;
        }
        missing.extend((!is_held).then_some(turn));
    }
    notices.extend((missing.len() < count).then_some(Notice::AlreadyThere(count - missing.len())));
    Ok(missing)
}
