//! Works out which turns lead to lost objects.

use serde::Serialize;

use crate::Result;
use crate::object::{CommitId, Id, IdMap, IdSet};
use crate::repo::fold::fold;
use crate::repo::{RefName, RefValue};
use crate::store::{Store, StoredCommit};

/// A run of turns that cannot be read whole.
#[derive(Clone, Debug, Serialize)]
pub struct Affected {
    /// The branch, tag or abandoned tip that holds them.
    pub name: RefName,
    /// `None` if not even the last turn can be read.
    pub turns: Option<(u64, u64)>,
    /// `messages`, `files`, `state` or `commit`.
    pub part: &'static str,
}

pub fn trace(store: &Store, lost: IdSet<Id>, refs: &[(RefName, RefValue)]) -> Vec<Affected> {
    let mut tracer = Tracer { store, is_whole: lost.into_iter().map(|id| (id, false)).collect() };
    let named = refs.iter().filter(|(name, _)| name.holds_a_conversation());
    named.flat_map(|(name, value)| tracer.conversation(name, value.id())).collect()
}

impl RefName {
    fn holds_a_conversation(&self) -> bool {
        matches!(self.namespace(), Self::BRANCH | Self::TAG | Self::ABANDONED)
            || *self == Self::head()
    }
}

struct Tracer<'a> {
    store: &'a Store,
    /// Whether an object, and all that it names short of other commits, can be read.
    is_whole: IdMap<Id, bool>,
}

impl Tracer<'_> {
    fn conversation(&mut self, name: &RefName, mut next: Option<CommitId>) -> Vec<Affected> {
        let (mut affected, mut number) = (Vec::<Affected>::new(), None);
        while let Some(id) = next {
            let Ok(commit) = self.store.commit(id) else {
                affected.push(Affected {
                    name: name.clone(),
                    turns: number.map(|later| (1, later - 1)),
                    part: "commit",
                });
                break;
            };
            (next, number) = (commit.parent, Some(commit.number()));
            let Some(part) = self.damaged_part(&commit) else { continue };
            match affected.last_mut() {
                Some(Affected { turns: Some((first, _)), part: last, .. })
                    if (*last, *first) == (part, commit.number() + 1) =>
                {
                    *first -= 1
                }
                _ => affected.push(Affected {
                    name: name.clone(),
                    turns: Some((commit.number(), commit.number())),
                    part,
                }),
            }
        }
        affected
    }

    fn damaged_part(&mut self, commit: &StoredCommit) -> Option<&'static str> {
        let facts = &commit.facts;
        let changes = facts.file_changes.iter().flat_map(|change| [change.before, change.after]);
        let mut files = facts
            .snapshot
            .iter()
            .flat_map(|snapshot| [snapshot.files, snapshot.ignore_rules])
            .chain(changes);
        if !commit.turn_id().is_ok_and(|turn| self.is_whole(turn.cast())) {
            Some("messages")
        } else if ![facts.state, facts.shared_state, facts.artifacts]
            .into_iter()
            .flatten()
            .all(|id| self.is_whole(id.cast()))
        {
            Some("state")
        } else {
            (!files.all(|id| self.is_whole(id.cast()))).then_some("files")
        }
    }

    fn is_whole(&mut self, root: Id) -> bool {
        let verdict = |id, read: Result<(usize, Vec<bool>)>| {
            read.map(|(_, named)| !named.contains(&false)).or_else(|_| self.store.was_left_out(id))
        };
        fold(self.store, &mut self.is_whole, root, verdict).unwrap_or(false)
    }
}
