//! `revert`: takes some turns' own changes out of the files, and keeps all other changes.
//! `reset --keep` does the same with the agent's.

use std::collections::BTreeSet;

use super::files::{changes, no_snapshot};
use crate::Result;
use crate::object::{Actor, FileChange, Snapshot};
use crate::repo::{Transaction, TurnRange};
use crate::store::StoredCommit;
use crate::workspace::{self, Reason, Skipped, Step};

impl Transaction<'_> {
    /// Plans to take back what a turn, or a range of turns, did to the files. The conversation stays.
    pub fn revert(&mut self, revision: &str) -> Result<TurnRange> {
        let range = self.resolve_range(revision)?.non_empty(revision)?;
        self.set_command(format!("revert {range}"));
        let turns = range.turns(self)?;
        let steps: Vec<_> = changes(&turns).rev().map(Step::backwards).collect();
        self.merge_turns(&turns, &steps)?;
        self.fail_if_left_alone()?;
        Ok(range)
    }

    /// Plans to take back what the agent did on the way from `target` to the tip. If `target` is on
    /// another path, what the agent did on that path is done again. Call it before the branch moves.
    pub(super) fn revert_agent(&mut self, target: Option<&StoredCommit>) -> Result<()> {
        let [left, entered] = self.turns_apart(self.tip()?.as_ref(), target)?;
        let is_agents = |change: &&FileChange| change.by == Actor::Agent;
        let back = changes(&left).rev().filter(is_agents).map(Step::backwards);
        let steps: Vec<_> =
            back.chain(changes(&entered).filter(is_agents).map(Step::forwards)).collect();
        let gaps = self.gaps(&left)?;
        if self.merge_turns(&[&left[..], &entered].concat(), &steps)? {
            let mut unknown = BTreeSet::new();
            for change in changes(&left).filter(|change| change.by == Actor::Unknown) {
                let files = workspace::diff(self.store(), change.before, change.after)?;
                unknown.extend(files.into_iter().map(|file| file.path));
            }
            let plan = self.plan();
            plan.writes.iter().for_each(|file| _ = unknown.remove(&file.path));
            plan.skip(
                unknown.into_iter().map(|path| Skipped { path, reason: Reason::UnknownAuthor }),
            );
            self.list_unexplained(&gaps, target)?;
        }
        Ok(())
    }

    /// How the files moved around the branch's last `turns`, by no change of theirs. A dropped last
    /// turn, a soft reset and another conversation each leave such a gap.
    fn gaps(&self, turns: &[StoredCommit]) -> Result<Vec<Step>> {
        let start = turns.first().map_or_else(|| self.tip(), |first| self.store().parent(first))?;
        let mut at = start.and_then(|turn| Some(turn.facts.snapshot?.files));
        let stay = |snapshot: Snapshot| Step { from: snapshot.files, to: snapshot.files };
        let known = turns.iter().flat_map(|StoredCommit { facts, .. }| {
            facts.file_changes.iter().map(Step::forwards).chain(facts.snapshot.map(stay))
        });
        let gaps = known.chain(self.baseline()?.map(stay)).filter_map(|step| {
            let from = at.replace(step.to).filter(|&from| from != step.from)?;
            Some(Step { from, to: step.from })
        });
        Ok(gaps.collect())
    }

    /// Lists the files that changed in the `gaps`, and so are still not as at `target`.
    fn list_unexplained(&mut self, gaps: &[Step], target: Option<&StoredCommit>) -> Result<()> {
        let mut paths = BTreeSet::new();
        for &Step { from, to } in gaps {
            if !self.lacks_files([from, to])? {
                paths.extend(workspace::diff(self.store(), from, to)?.into_iter().map(|f| f.path));
            }
        }
        if !paths.is_empty()
            && let Some((now, then)) = self.baseline()?.zip(self.files_at(target)?)
        {
            let files = self.diff_files(now, then, &[])?.into_iter().map(|file| file.path);
            let files = files.filter(|path| paths.contains(path));
            self.plan().skip(files.map(|path| Skipped { path, reason: Reason::OutsideTurns }));
        }
        Ok(())
    }

    /// Merges steps that come from `turns`, unless nothing is known of those turns' files.
    fn merge_turns(&mut self, turns: &[StoredCommit], steps: &[Step]) -> Result<bool> {
        let is_blind = |turn: &StoredCommit| {
            turn.facts.snapshot.is_none() && turn.facts.file_changes.is_empty()
        };
        if self.tracks_files()? && !turns.is_empty() && turns.iter().all(is_blind) {
            self.plan().left_alone = Some(no_snapshot(turns.last()));
            return Ok(false);
        }
        if self.tracks_files()? && self.lacks_files(steps.iter().flat_map(|s| [s.from, s.to]))? {
            let cause = "the turns' file changes are not in this store: a transfer left them out";
            self.plan().left_alone = Some(cause.to_owned());
            return Ok(false);
        }
        self.merge_files(steps)
    }
}
