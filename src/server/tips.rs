//! What the lists need to know of every tip. A commit never changes, so each fact is read once, and
//! listing 10,000 branches again reads no commit but those that are new.

use std::sync::{Mutex, PoisonError};

use crate::Result;
use crate::object::{CommitId, IdMap, Time};
use crate::store::Store;

/// A memo starts over at this many commits.
const MOST_REMEMBERED: usize = 1 << 18;

#[derive(Default)]
pub struct Tips {
    times: Memo<Option<Time>>,
    first_turns: Memo<Option<CommitId>>,
}

#[derive(Default)]
struct Memo<T>(Mutex<IdMap<CommitId, T>>);

impl Tips {
    pub fn time(&self, store: &Store, tip: CommitId) -> Result<Option<Time>> {
        self.times.get(tip, || Ok(store.commit(tip)?.facts.time))
    }

    /// Conversations with the same first turn are forks of one another.
    pub fn first_turn(&self, store: &Store, tip: CommitId) -> Result<Option<CommitId>> {
        self.first_turns
            .get(tip, || Ok(store.turn_number(Some(&store.commit(tip)?), 1)?.map(|first| first.id)))
    }
}

impl<T: Copy> Memo<T> {
    fn get(&self, commit: CommitId, read: impl FnOnce() -> Result<T>) -> Result<T> {
        let known = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&fact) = known().get(&commit) {
            return Ok(fact);
        }
        let (fact, mut known) = (read()?, known());
        if known.len() >= MOST_REMEMBERED {
            known.clear();
        }
        known.insert(commit, fact);
        Ok(fact)
    }
}
