//! Ties the workspace to transactions.
//!
//! The **baseline** is a ref that holds the files as convo last recorded or wrote them, so whatever
//! differs on disk belongs to the next turn. [`Transaction::snapshot`] reads the disk and moves it.
//! [`Transaction::write_files`] and [`Transaction::merge_files`] only plan: the files are written once
//! the operation that saves the old ones is durable, and never in a rehearsal.
//!
//! A transaction that touches the workspace locks it until it ends, so its work must not wait on the
//! user, nor start another that does.

use std::collections::BTreeSet;
use std::path::{Component, Path};

use super::config::FILES_TRACK;
use super::{
    FileWrites, Operation, Purpose, RefChange, RefName, RefValue, Repo, Transaction, View,
};
use crate::object::{Actor, Facts, FileChange, Snapshot, Tree, TreeId};
use crate::store::Writer;
use crate::store::engine::Applied;
use crate::workspace::{
    self, FileDiff, FilePath, Guard, OnConflict, Options, Plan, Progress, Reason, Scan, Skipped,
    Step, Workspace, path,
};
use crate::{Error, Result};

/// A conflict names this many of its files.
const NAMED_CONFLICTS: usize = 50;

/// How to run a command that may write files.
#[derive(Clone, Copy, Debug, Default)]
pub struct FileOptions {
    /// Only work out what would happen.
    pub dry_run: bool,
    pub on_conflict: OnConflict,
    /// Write even in the middle of an agent's tool call.
    pub force: bool,
}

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

/// A transaction's dealings with the disk.
#[derive(Default)]
pub(super) struct FileWork {
    workspace: Option<Workspace>,
    scan: Option<Scan>,
    plan: Plan,
    on_conflict: OnConflict,
    pub is_forced: bool,
}

impl Repo {
    /// As [`Self::transact`], or for a dry run [`Self::rehearse`]. It also returns what became of the files.
    pub fn transact_files<T>(
        &self,
        command: &str,
        options: FileOptions,
        mut work: impl FnMut(&mut Transaction) -> Result<T>,
    ) -> Result<(T, Plan)> {
        let work = |tx: &mut Transaction| {
            tx.file_work.on_conflict = options.on_conflict;
            tx.file_work.is_forced = options.force;
            Ok((work(tx)?, tx.file_work.plan.clone()))
        };
        self.transact_unless(options.dry_run, command, work)
    }

    /// The workspace path of `path`, which is absolute or starts where the repository was looked for.
    pub fn file_path(&self, path: &Path) -> Result<FilePath> {
        let outside = || Error::invalid(format!("{} is outside the project", path.display()));
        let project = self.project().unwrap_or(Path::new("/"));
        let mut whole = project.join(path::to_os(&self.current_folder));
        for component in path.components() {
            match component {
                Component::ParentDir => drop(whole.pop()),
                Component::CurDir => {}
                other => whole.push(other),
            }
        }
        whole.strip_prefix(project).map(path::from_os).map_err(|_| outside())
    }

    /// The operation whose files were being written when its process died, if that was the last to
    /// happen to them. It costs one look at a folder when there is none.
    pub fn unfinished_restore(&self) -> Result<Option<Operation>> {
        if self.project().is_none() || !self.folder().is_some_and(Workspace::may_be_restoring) {
            return Ok(None);
        }
        let view = self.view()?;
        let workspace = view.open_workspace()?;
        let Some(earlier) = workspace.unfinished_after() else { return Ok(None) };
        for operation in view.operations() {
            match operation? {
                operation if operation.number <= earlier => break,
                operation if operation.files.is_some() => return Ok(Some(operation)),
                _ => {}
            }
        }
        workspace.settle();
        Ok(None)
    }
}

/// Refuses a folder that holds far more than a project, private keys included.
pub(super) fn check_trackable(project: &Path, home: Option<&Path>) -> Result<()> {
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

    fn open_workspace(&self) -> Result<Workspace> {
        let repo = self.repo();
        let (project, folder) = repo.project_and_folder()?;
        let options = Options {
            max_file_size: self.config()?.max_file_size(),
            home: repo.settings.home.clone(),
            config_home: repo.settings.config_home.clone(),
            current_folder: repo.current_folder.clone(),
            progress: repo.settings.progress,
        };
        Workspace::open(project, folder, options)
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
    pub fn track_files(&mut self) -> Result<Option<Captured>> {
        self.configure(&FILES_TRACK, Some("true"))?;
        self.snapshot(Actor::User)
    }

    /// Captures the disk and moves the baseline there, with the difference put down to `by`.
    /// [`Captured::add_to`] enters it in a turn. `None` if files are not tracked.
    pub fn snapshot(&mut self, by: Actor) -> Result<Option<Captured>> {
        if !self.tracks_files()? {
            return Ok(None);
        }
        let scan = self.disk()?;
        let (snapshot, not_captured) = (scan.snapshot, scan.not_captured.clone());
        let before = self.baseline()?.map(|old| old.files).filter(|&old| old != snapshot.files);
        self.set_baseline(snapshot);
        let change = before.map(|before| FileChange { before, after: snapshot.files, by });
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

    /// What this transaction will do to the files.
    pub fn plan(&mut self) -> &mut Plan {
        &mut self.file_work.plan
    }

    pub fn on_conflict(&self) -> OnConflict {
        self.file_work.on_conflict
    }

    /// Plans those of the `wanted` changes that are safe, as writes that `undo` takes back. Their old
    /// sides must be what is on disk. A transaction can do this once, and moves the baseline itself.
    pub fn write_files(&mut self, wanted: Vec<FileDiff>, guard: Guard) -> Result<()> {
        assert!(self.files.is_none(), "a transaction writes files once");
        let (workspace, objects) = self.workspace()?;
        let Plan { writes, skipped, .. } = workspace.plan(objects, wanted, guard)?;
        if !writes.is_empty() {
            let mut side = |node: fn(&FileDiff) -> _| {
                let files = writes.iter().map(|file| (&file.path[..], node(file)));
                workspace::edit(self.objects(), workspace::empty_tree(), files)
            };
            let (before, after) = (side(|file| file.before)?, side(|file| file.after)?);
            self.files = Some(FileWrites { before, after });
        }
        self.plan().writes = writes;
        self.plan().skip(skipped);
        Ok(())
    }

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

    /// Whether files are tracked. If not, the plan says that they were left alone.
    pub fn needs_files(&mut self) -> Result<bool> {
        let is_tracking = self.tracks_files()?;
        if !is_tracking {
            self.plan().left_alone = Some("no files are tracked here".to_owned());
        }
        Ok(is_tracking)
    }

    /// Plans to take back what these operations wrote. They come newest first.
    pub(super) fn unwrite_files(&mut self, written: &[FileWrites]) -> Result<()> {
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

    /// Moves the baseline as the files move, and no further.
    pub(super) fn merge_into_baseline(&mut self, steps: &[Step]) -> Result<()> {
        if steps.is_empty() {
            return Ok(());
        }
        let Some(old) = self.baseline()? else { return Ok(()) };
        let merged = workspace::merge(self.objects(), old.files, steps, OnConflict::Overwrite)?;
        let mut moves = workspace::diff(self.store(), old.files, merged.tree)?;
        moves.retain(|file| !self.file_work.plan.skips(&file.path));
        let files =
            workspace::edit(self.objects(), old.files, moves.iter().map(FileDiff::to_edit))?;
        self.set_baseline(Snapshot { files, ..old });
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
        let (workspace, objects) = self.workspace()?;
        let (disk, unread) = workspace.look(objects, &paths, guard)?;
        let merged = workspace::merge(objects, disk, steps, on_conflict)?;
        let wanted = workspace::diff(objects, disk, merged.tree)?;
        self.plan().skip(unread);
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

    fn lock_workspace(&mut self) -> Result<()> {
        if self.file_work.workspace.is_none() {
            self.file_work.workspace = Some(self.open_workspace()?);
        }
        Ok(())
    }

    fn workspace(&mut self) -> Result<(&Workspace, &mut Writer)> {
        self.lock_workspace()?;
        Ok((self.file_work.workspace.as_ref().expect("it was just locked"), &mut self.view.objects))
    }

    /// Makes the operation durable, in its place among the steps of a restore.
    pub(super) fn finish_with_files(&mut self) -> Result<Applied> {
        let FileWork { workspace, scan, plan, .. } = std::mem::take(&mut self.file_work);
        let Some(workspace) = workspace else { return self.finish() };
        let progress = self.repo().settings.progress.filter(|_| !plan.writes.is_empty());
        progress.inspect(|report| report(Progress::Writing));
        let applied = self.finish_in(&workspace, scan, &plan.writes);
        progress.inspect(|report| report(Progress::Written));
        applied
    }

    fn finish_in(
        &mut self,
        workspace: &Workspace,
        scan: Option<Scan>,
        writes: &[FileDiff],
    ) -> Result<Applied> {
        let mut drafts = None;
        if !writes.is_empty() {
            let last = self.operations().next().transpose()?.map_or(0, |last| last.number);
            drafts = Some(workspace.draft(self.store(), writes, last)?);
        }
        let applied = self.finish()?;
        let Applied::Done(number @ 1..) = applied else { return Ok(applied) };
        scan.into_iter().for_each(|mut scan| workspace.remember(&mut scan));
        if let Some(drafts) = drafts {
            let hint = format!("`convo op revert {number}` takes back the rest of this command");
            workspace.apply(writes, drafts).map_err(|error| error.with_hint(hint))?;
        }
        // A hook tells the user nothing, so it leaves the warning for a command that does.
        if self.purpose != Purpose::Recording {
            workspace.settle();
        }
        Ok(applied)
    }
}

impl View<'_> {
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
