//! `restore`: the files become what they were at a turn. `reset --hard` and `checkout --files` do the same.

use super::files::no_snapshot;
use super::neighbours::Claim;
use crate::object::{Snapshot, TreeId};
use crate::repo::{SavedName, Transaction, file_conflict};
use crate::store::StoredCommit;
use crate::workspace::{
    self, FileDiff, FilePath, Guard, Lookup, OnConflict, Reason, Skipped, path,
};
use crate::{Error, Result};

/// Which files a restore covers.
#[derive(Clone, Copy, Debug)]
pub enum Scope<'a> {
    /// All but those that an unrelated conversation has changed since.
    Own,
    /// All.
    Exact,
    /// Those at or under these paths.
    Paths(&'a [FilePath]),
}

impl<'a> Scope<'a> {
    /// No paths means all.
    fn paths(self) -> &'a [FilePath] {
        if let Self::Paths(paths) = self { paths } else { &[] }
    }
}

impl Transaction<'_> {
    /// Plans to bring back the files of `revision`, or those that `saved@{N}` names, and leaves the
    /// conversation alone.
    pub fn restore(&mut self, revision: &str, scope: Scope) -> Result<()> {
        if let Some(name) = SavedName::parse(revision) {
            self.restore_saved(name, scope.paths())?;
        } else {
            let (turn, target) = self.files_of(revision)?;
            let number = turn.as_ref().map_or(0, StoredCommit::number);
            self.set_command(format!("restore from turn {number}"));
            if self.needs_files()? {
                self.restore_snapshot(turn.as_ref(), target, scope)?;
            }
        }
        self.fail_if_left_alone()
    }

    /// Plans to make the files what they were at `turn`. Call it before the branch moves.
    /// If the turn has no snapshot, the plan says so and holds nothing.
    pub fn restore_files(&mut self, turn: Option<&StoredCommit>, scope: Scope) -> Result<()> {
        if !self.needs_files()? {
            return Ok(());
        }
        self.restore_snapshot(turn, self.files_at(turn)?, scope)
    }

    fn restore_snapshot(
        &mut self,
        turn: Option<&StoredCommit>,
        target: Option<Snapshot>,
        scope: Scope,
    ) -> Result<()> {
        let Some(target) = target else {
            self.plan().left_alone = Some(no_snapshot(turn));
            return Ok(());
        };
        let paths = scope.paths();
        let scan = self.disk()?;
        let (disk, mut not_captured) = (scan.snapshot, scan.not_captured.clone());
        self.check_paths(paths, [disk, target])?;
        not_captured.retain(|file| path::is_picked(&file.path, paths));
        self.plan().skip(not_captured);

        let baseline = self.baseline()?.unwrap_or(disk);
        let mut wanted = self.diff_files(disk, target, paths)?;
        if let Scope::Own = scope {
            wanted = self.spare_neighbours(wanted, turn, target)?;
        }
        self.write_files(wanted, Guard::Rules(Some(target.ignore_rules)))?;
        self.list_hand_edits(baseline.files)?;
        if paths.is_empty() {
            self.set_unwritten(None);
        }
        self.move_baseline(baseline, self.diff_files(baseline, target, paths)?)
    }

    /// Notes the planned writes that replace something other than what was last `recorded`.
    pub(super) fn list_hand_edits(&mut self, recorded: TreeId) -> Result<()> {
        let (mut recorded, store) = (Lookup::new(recorded), self.store());
        let (mut hand_edits, has_unwritten) = (Vec::new(), self.unwritten_files()?.is_some());
        for file in self.planned_writes() {
            let is_unwritten = has_unwritten && file.before.is_none();
            if !is_unwritten && recorded.file(store, &file.path)? != file.before {
                hand_edits.push(file.path.clone());
            }
        }
        self.plan().hand_edits = hand_edits;
        Ok(())
    }

    /// For a command that has nothing to do but write files.
    pub(super) fn fail_if_left_alone(&mut self) -> Result<()> {
        let cause = self.plan().left_alone.take();
        cause.map_or(Ok(()), |cause| {
            Err(Error::not_found(format!("{cause}, so nothing was changed")))
        })
    }

    fn check_paths(&self, paths: &[FilePath], snapshots: [Snapshot; 2]) -> Result<()> {
        let [mut disk, mut target] = snapshots.map(|snapshot| Lookup::new(snapshot.files));
        for path in paths {
            if disk.node(self.store(), path)?.or(target.node(self.store(), path)?).is_none() {
                let cause =
                    format!("{path:?} is neither in that snapshot nor among the files here");
                return Err(Error::not_found(cause).with_hint("ignored files are never captured"));
            }
        }
        Ok(())
    }

    /// Takes out of `wanted` what is other conversations' work.
    fn spare_neighbours(
        &mut self,
        wanted: Vec<FileDiff>,
        turn: Option<&StoredCommit>,
        target: Snapshot,
    ) -> Result<Vec<FileDiff>> {
        let mut claims = self.claims(&wanted, turn, target)?;
        let (mut own, mut left, mut shared) = (Vec::new(), Vec::new(), Vec::new());
        for file in wanted {
            match claims.remove(&file.path) {
                None => own.push(file),
                Some(Claim { branch, own_changes }) if own_changes.is_empty() => {
                    left.push(Skipped { path: file.path, reason: Reason::ChangedBy(branch) });
                }
                Some(Claim { own_changes, .. }) => shared.push((file, own_changes)),
            }
        }
        if self.on_conflict() == OnConflict::Refuse && !shared.is_empty() {
            let paths = shared.iter().map(|(file, _)| &file.path);
            return Err(file_conflict("this and an unrelated conversation both changed", paths)
                .with_hint("--exact takes back both; --markers takes back this one's lines, and marks overlaps"));
        }
        for (file, own_changes) in shared {
            let (mut node, mut is_clean, on_conflict) = (file.before, true, self.on_conflict());
            for FileDiff { path, before, after } in own_changes {
                let back = FileDiff { path, before: after, after: before };
                let merged = workspace::merge_file(self.objects(), node, &back, on_conflict)?;
                (node, is_clean) = (merged.0, is_clean && merged.1);
            }
            if node == file.before {
                left.push(Skipped { path: file.path, reason: Reason::Conflict });
            } else {
                self.plan().marked.extend((!is_clean).then(|| file.path.clone()));
                own.push(FileDiff { after: node, ..file });
            }
        }
        self.plan().skip(left);
        Ok(own)
    }
}
