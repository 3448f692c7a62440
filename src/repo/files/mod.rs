//! Ties the workspace to transactions.
//!
//! [`Transaction::snapshot`] reads the disk. [`Transaction::write_files`] and
//! [`Transaction::merge_files`] only plan: the files are written once the operation that saves the old
//! ones is durable, and never in a rehearsal.
//!
//! A transaction that touches the workspace locks it until it ends, so its work must not wait on the
//! user, nor start another that does.

mod baseline;
mod merge;
mod unwritten;

use std::collections::BTreeSet;
use std::path::{Component, Path};

pub use self::baseline::Captured;
pub(super) use self::baseline::check_trackable;
pub use self::merge::file_conflict;
use super::{FileWrites, Operation, Purpose, Repo, Transaction, View};
use crate::object::TreeId;
use crate::store::Writer;
use crate::store::engine::Applied;
use crate::workspace::{
    self, FileDiff, FilePath, Guard, OnConflict, Options, Plan, Progress, Scan, Workspace, path,
};
use crate::{Error, Result};

/// How to run a command that may write files.
#[derive(Clone, Copy, Debug, Default)]
pub struct FileOptions {
    /// Only work out what would happen.
    pub dry_run: bool,
    pub on_conflict: OnConflict,
    /// Write even in the middle of an agent's tool call.
    pub force: bool,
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
        if options.dry_run {
            return self.rehearse(work);
        }
        let ((outcome, mut plan), number) = self.transact_numbered(command, work)?;
        plan.saved_by = plan.writes.iter().any(|file| file.before.is_some()).then_some(number);
        Ok((outcome, plan))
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
        // A link may lead to the project, as in a shell's `$PWD`. Those inside it are files like any other.
        let is_project = |above: &&Path| {
            *above == project || above.canonicalize().is_ok_and(|real| real == project)
        };
        let top = whole.ancestors().filter(is_project).last().ok_or_else(outside)?;
        Ok(path::from_os(whole.strip_prefix(top).expect("it is above")))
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

impl View<'_> {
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

impl Transaction<'_> {
    /// What this transaction will do to the files.
    pub fn plan(&mut self) -> &mut Plan {
        &mut self.file_work.plan
    }

    pub(crate) fn planned_writes(&self) -> &[FileDiff] {
        &self.file_work.plan.writes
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

    /// A tree of what the disk has at just these paths. The plan lists those that cannot be read.
    pub(crate) fn look_at(&mut self, paths: &BTreeSet<FilePath>, guard: Guard) -> Result<TreeId> {
        let (workspace, objects) = self.workspace()?;
        let (disk, unread) = workspace.look(objects, paths, guard)?;
        self.plan().skip(unread);
        Ok(disk)
    }

    /// Whether files are tracked. If not, the plan says that they were left alone.
    pub fn needs_files(&mut self) -> Result<bool> {
        let is_tracking = self.tracks_files()?;
        if !is_tracking {
            let cause = match self.config()?.tracks_files() {
                true => "a store that is named with --store has no workspace",
                false => "no files are tracked here",
            };
            self.plan().left_alone = Some(cause.to_owned());
        }
        Ok(is_tracking)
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
