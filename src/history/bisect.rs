//! `bisect`: finds the first turn whose files fail a test. Turns that changed no file are not tried.

use super::files::{no_snapshot, snapshot_before};
use crate::object::Snapshot;
use crate::repo::TurnRange;
use crate::store::StoredCommit;
use crate::{Error, Result, View};

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Pass,
    Fail,
    /// These files cannot be tested.
    Skip,
}

/// The files as one turn left them.
#[derive(Clone, Debug)]
pub struct Candidate {
    /// `None` is before the first turn.
    pub turn: Option<StoredCommit>,
    pub snapshot: Snapshot,
}

#[derive(Clone, Debug)]
pub struct Bisected {
    /// The first turn known to fail.
    pub culprit: StoredCommit,
    /// Earlier turns that changed files and could not be tested. Any of them may be the real one.
    pub untested: Vec<u64>,
}

impl Candidate {
    pub fn number(&self) -> u64 {
        self.turn.as_ref().map_or(0, StoredCommit::number)
    }
}

impl View<'_> {
    /// Searches the turns of `range`, once `test` has passed at its start and failed at its end.
    pub fn bisect(
        &self,
        range: &TurnRange,
        mut test: impl FnMut(&Candidate) -> Result<Verdict>,
    ) -> Result<Bisected> {
        let turns = range.turns(self)?;
        let mut candidates = candidates(range, &turns);
        let [start, .., end] = &candidates[..] else {
            return Err(Error::invalid(match candidates[..] {
                [] => no_snapshot(range.tip.as_ref()),
                _ => format!("no file changes in {range}"),
            }));
        };
        self.check_files_stored(candidates.iter().map(|candidate| candidate.snapshot.files))?;
        if test(start)? != Verdict::Pass {
            let cause = format!(
                "the command does not pass at turn {}, where the search starts",
                start.number()
            );
            return Err(Error::invalid(cause).with_hint(
                "name a later start, as in `4..`, or bring ignored files that it needs with --copy",
            ));
        }
        if test(end)? != Verdict::Fail {
            let last = range.numbers().end().to_owned();
            let cause = format!("the command does not fail at turn {last}, where the search ends");
            return Err(Error::invalid(cause)
                .with_hint("`convo status` shows changes that no turn has yet"));
        }
        let (mut passing, mut failing) = (0, candidates.len() - 1);
        while failing - passing > 1 {
            let middle = passing.midpoint(failing);
            match test(&candidates[middle])? {
                Verdict::Pass => passing = middle,
                Verdict::Fail => failing = middle,
                Verdict::Skip => {
                    candidates.remove(middle);
                    failing -= 1;
                }
            }
        }
        let between = candidates[passing].number() + 1..candidates[failing].number();
        let changed = turns.iter().filter(|turn| !turn.facts.file_changes.is_empty());
        Ok(Bisected {
            untested: changed
                .map(StoredCommit::number)
                .filter(|turn| between.contains(turn))
                .collect(),
            culprit: candidates.swap_remove(failing).turn.expect("only the start can be turn 0"),
        })
    }
}

/// The start, then each turn whose snapshot differs from the one before.
fn candidates(range: &TurnRange, turns: &[StoredCommit]) -> Vec<Candidate> {
    let of = |turn: &StoredCommit| {
        Some(Candidate { snapshot: turn.facts.snapshot?, turn: Some(turn.clone()) })
    };
    let before_first =
        || Some(Candidate { turn: None, snapshot: snapshot_before(turns.first()?)? });
    let start = range.base.as_ref().map_or_else(before_first, of);
    let mut all: Vec<Candidate> = start.into_iter().chain(turns.iter().filter_map(of)).collect();
    all.dedup_by_key(|candidate| candidate.snapshot.files);
    all
}
