//! Plans to carry changes over to the files on disk, by line, as `revert`, `undo` and `--files` do.

use std::collections::BTreeSet;

use crate::object::Tree;
use crate::repo::{FileWrites, Transaction};
use crate::workspace::{self, FileDiff, FilePath, Guard, OnConflict, Reason, Skipped, Step};
use crate::{Error, Result};

/// A conflict names this many of its files.
const NAMED_CONFLICTS: usize = 50;

impl Transaction<'_> {
    /// Plans to merge these steps, in order, into the files on disk, by line. Changes that no turn has
    /// yet stay so. An overlap is a conflict, unless [`FileOptions::on_conflict`] says otherwise.
    ///
    /// Returns false, and notes it in the plan, if files are not tracked.
    pub fn merge_files(&mut self, steps: &[Step]) -> Result<bool> {
        if !self.needs_files()? {
            return Ok(false);
        }
        self.check_files_stored(steps.iter().flat_map(|step| [step.from, step.to]))?;
        self.merge_into_disk(
            steps,
            Guard::Rules(None),
            "--markers writes conflict markers instead",
        )?;
        self.merge_into_baseline(steps)?;
        Ok(true)
    }

    /// Plans to take back what these operations wrote. They come newest first.
    pub(in crate::repo) fn unwrite_files(&mut self, written: &[FileWrites]) -> Result<()> {
        let steps: Vec<_> =
            written.iter().map(|files| Step { from: files.after, to: files.before }).collect();
        if !steps.is_empty() {
            self.merge_into_disk(
                &steps,
                Guard::Off,
                "--force saves what is there now and goes on",
            )?;
            // Even with nothing left to write, the log must show that they were taken back.
            let none = self.objects().put(&Tree::default())?;
            self.files.get_or_insert(FileWrites { before: none, after: none });
        }
        Ok(())
    }

    /// Reads only the paths that the steps change, so it costs nothing for the rest of the project.
    fn merge_into_disk(&mut self, steps: &[Step], guard: Guard, way_out: &str) -> Result<()> {
        let mut paths = BTreeSet::new();
        for Step { from, to } in Step::joined(steps) {
            paths
                .extend(workspace::diff(self.store(), from, to)?.into_iter().map(|file| file.path));
        }
        let on_conflict = self.on_conflict();
        let disk = self.look_at(&paths, guard)?;
        let objects = self.objects();
        let merged = workspace::merge(objects, disk, steps, on_conflict)?;
        let mut wanted = workspace::diff(objects, disk, merged.tree)?;
        if on_conflict == OnConflict::Overwrite {
            self.spare_hooks(&mut wanted, |path| merged.conflicts.contains(path))?;
        }
        self.plan().skip(merged.skipped);
        self.write_files(wanted, guard)?;

        let (plan, mut conflicts) = (self.plan(), merged.conflicts);
        let blocked = plan.skipped.iter().filter(|skipped| skipped.reason == Reason::InTheWay);
        conflicts.extend(blocked.map(|skipped| skipped.path.clone()));
        let written = conflicts.iter().filter(|path| !plan.skips(path)).cloned().collect();
        match on_conflict {
            OnConflict::Refuse if conflicts.is_empty() => {}
            OnConflict::Refuse => {
                return Err(
                    file_conflict("other changes overlap in", &conflicts).with_hint(way_out)
                );
            }
            OnConflict::Markers => plan.marked = written,
            OnConflict::Overwrite => plan.hand_edits = written,
        }
        Ok(())
    }

    /// Leaves the files in which hooks were installed after the writes that are being taken back.
    fn spare_hooks(
        &mut self,
        wanted: &mut Vec<FileDiff>,
        has_changed_since: impl Fn(&FilePath) -> bool,
    ) -> Result<()> {
        let (workspace, objects) = self.workspace()?;
        let unhooked = workspace.unhooked(objects, wanted)?.into_iter().cloned();
        let spared = Vec::from_iter(unhooked.filter(has_changed_since));
        wanted.retain(|file| !spared.contains(&file.path));
        self.plan().skip(spared.into_iter().map(|path| Skipped { path, reason: Reason::Hooks }));
        Ok(())
    }
}

/// The error for files that cannot be changed without losing other changes.
pub fn file_conflict<'a>(cause: &str, paths: impl IntoIterator<Item = &'a FilePath>) -> Error {
    let mut paths = paths.into_iter();
    let named: String =
        paths.by_ref().take(NAMED_CONFLICTS).map(|path| format!("\n    {path}")).collect();
    let more = match paths.count() {
        0 => String::new(),
        more => format!("\n    and {more} more"),
    };
    Error::conflict(format!("nothing was changed, because {cause}:{named}{more}"))
}
