//! Snapshots, and the **baseline**: a ref that holds the files as convo last recorded or wrote them, so
//! that whatever differs on disk belongs to the next turn.

use std::path::Path;

use super::FileWork;
use crate::object::{Actor, Facts, FileChange, Snapshot, TreeId};
use crate::repo::config::FILES_TRACK;
use crate::repo::{RefChange, RefName, RefValue, Repo, Transaction, View};
use crate::workspace::{self, FileDiff, OnConflict, Scan, Skipped, Step, Workspace};
use crate::{Error, Result};

/// What [`Transaction::snapshot`] found.
#[derive(Clone, Debug)]
pub struct Captured {
    pub snapshot: Snapshot,
    /// From the old baseline to the snapshot, if they differ.
    pub change: Option<FileChange>,
    pub not_captured: Vec<Skipped>,
}

impl Captured {
    /// Makes this a turn's snapshot, and adds its change to those that the turn has.
    pub fn add_to(&self, facts: &mut Facts) {
        facts.snapshot = Some(self.snapshot);
        match (facts.file_changes.last_mut(), self.change) {
            (Some(last), Some(new)) if (last.after, last.by) == (new.before, new.by) => {
                last.after = new.after;
            }
            (_, new) => facts.file_changes.extend(new),
        }
    }
}

/// Refuses a folder that holds far more than a project, private keys included.
pub(in crate::repo) fn check_trackable(project: &Path, home: Option<&Path>) -> Result<()> {
    let project = project.canonicalize().unwrap_or_else(|_| project.to_owned());
    let what = match home.and_then(|home| home.canonicalize().ok()) {
        _ if project == Path::new("/") => "the root of the file system",
        Some(home) if home == project => "your home folder",
        _ => return Ok(()),
    };
    let cause =
        format!("{} is {what}, and convo will not snapshot all that it holds", project.display());
    Err(Error::invalid(cause).with_hint(
        "use a project's folder, or `convo init --no-files` to record conversations only",
    ))
}

impl View<'_> {
    /// Whether there is a workspace, and commits snapshot it.
    pub fn tracks_files(&self) -> Result<bool> {
        Ok(self.repo().project().is_some() && self.config()?.tracks_files())
    }

    /// The files as convo last recorded or wrote them.
    pub fn baseline(&self) -> Result<Option<Snapshot>> {
        Ok(self.get(&RefName::baseline())?.as_ref().and_then(RefValue::snapshot))
    }

    /// The files as they are now, if they are tracked. This view's store can then read them, though
    /// they are not saved.
    pub fn scan(&mut self) -> Result<Option<Scan>> {
        if !self.tracks_files()? {
            return Ok(None);
        }
        let workspace = self.open_workspace()?;
        self.scan_in(&workspace).map(Some)
    }

    fn scan_in(&mut self, workspace: &Workspace) -> Result<Scan> {
        let stored = self.row(&RefName::baseline())?.value.as_ref().and_then(RefValue::snapshot);
        let mut scan = workspace.scan(&mut self.objects, stored)?;
        if stored.is_some_and(|stored| stored.files == scan.snapshot.files) {
            workspace.remember(&mut scan);
        }
        Ok(scan)
    }

    /// Whether a transfer left any of these trees of files out.
    pub fn lacks_files(&self, trees: impl IntoIterator<Item = TreeId>) -> Result<bool> {
        let ids: Vec<_> = trees.into_iter().map(TreeId::cast).collect();
        for (&id, is_here) in ids.iter().zip(self.store().contains(&ids)?) {
            if !is_here && self.store().was_left_out(id)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Fails unless these trees of files are here. A transfer may have left them out.
    pub fn check_files_stored(&self, trees: impl IntoIterator<Item = TreeId>) -> Result<()> {
        let ids: Vec<_> = trees.into_iter().map(TreeId::cast).collect();
        if self.store().contains(&ids)?.contains(&false) {
            return Err(Error::not_found("the snapshot of the files is not in this store").with_hint(
                "a clone, pull or bundle may leave files out; `convo fsck` tells that from damage",
            ));
        }
        Ok(())
    }
}

impl Repo {
    /// Stores each of the project's files unless a sound copy is there, whatever earlier scans have seen.
    pub(in crate::repo) fn store_files_again(&self) -> Result<()> {
        let mut view = self.writable_view()?;
        if view.tracks_files()? {
            Workspace::forget(self.project_and_folder()?.1)?;
            view.open_workspace()?.scan(&mut view.objects, None)?;
        }
        view.objects.flush()
    }
}

impl RefChange {
    /// How the files moved, if this is a change of the baseline.
    pub fn baseline_step(&self) -> Option<Step> {
        let files = |value: &Option<RefValue>| Some(value.as_ref()?.snapshot()?.files);
        Some(Step { from: files(&self.old)?, to: files(&self.new)? })
    }
}

impl RefValue {
    /// What a value of the baseline holds.
    pub fn snapshot(&self) -> Option<Snapshot> {
        let [files, ignore_rules] = self.ids[..] else { return None };
        Some(Snapshot { files: files.cast(), ignore_rules: ignore_rules.cast() })
    }
}

impl Transaction<'_> {
    /// Turns tracking on, and takes the first snapshot.
    pub(in crate::repo) fn track_files(&mut self) -> Result<Option<Captured>> {
        self.configure(&FILES_TRACK, Some("true"))?;
        self.snapshot(Actor::User)
    }

    /// Captures the disk and moves the baseline there, with the difference put down to `by`.
    /// [`Captured::add_to`] enters it in a turn. `None` if files are not tracked, or are yet to be
    /// written and unknown.
    pub fn snapshot(&mut self, by: Actor) -> Result<Option<Captured>> {
        if !self.tracks_files()? {
            return Ok(None);
        }
        self.prefetch([RefName::baseline(), RefName::unwritten()])?;
        let scan = self.disk()?;
        let (disk, not_captured) = (scan.snapshot, scan.not_captured.clone());
        let before = self.baseline()?.unwrap_or(disk).files;
        self.set_baseline(disk);
        let Some((before, snapshot)) = self.with_unwritten(before, disk)? else { return Ok(None) };
        let after = snapshot.files;
        let change = (before != after).then_some(FileChange { before, after, by });
        Ok(Some(Captured { snapshot, change, not_captured }))
    }

    /// The disk as this transaction first saw it. The baseline does not move.
    pub fn disk(&mut self) -> Result<&Scan> {
        self.lock_workspace()?;
        let FileWork { workspace, scan, .. } = &mut self.file_work;
        Ok(match scan {
            Some(scan) => scan,
            None => {
                scan.insert(self.view.scan_in(workspace.as_ref().expect("it was just locked"))?)
            }
        })
    }

    pub fn set_baseline(&mut self, Snapshot { files, ignore_rules }: Snapshot) {
        let ids = vec![files.cast(), ignore_rules.cast()];
        self.set(RefName::baseline(), Some(RefValue { ids, data: Vec::new() }));
    }

    /// Moves the baseline as the files move, and no further.
    pub(in crate::repo) fn merge_into_baseline(&mut self, steps: &[Step]) -> Result<()> {
        if steps.is_empty() {
            return Ok(());
        }
        let Some(old) = self.baseline()? else { return Ok(()) };
        let merged = workspace::merge(self.objects(), old.files, steps, OnConflict::Overwrite)?;
        self.move_baseline(old, workspace::diff(self.store(), old.files, merged.tree)?)
    }

    /// Sets the baseline to `old` with these changes, except for the files that the plan leaves.
    pub(crate) fn move_baseline(&mut self, old: Snapshot, mut moves: Vec<FileDiff>) -> Result<()> {
        moves.retain(|file| !self.file_work.plan.skips(&file.path));
        let files =
            workspace::edit(self.objects(), old.files, moves.iter().map(FileDiff::to_edit))?;
        self.set_baseline(Snapshot { files, ..old });
        Ok(())
    }
}
