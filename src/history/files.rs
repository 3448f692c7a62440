//! The files at a turn, and what a turn did to them.

use std::collections::BTreeMap;

use bytes::Bytes;

use crate::object::{FileChange, Node, Snapshot, TreeId};
use crate::repo::SavedName;
use crate::store::StoredCommit;
use crate::workspace::{self, FileDiff, FilePath, Lookup, Step, hooks, path};
use crate::{Context, Error, Result, View};

impl View<'_> {
    /// The files at the end of a turn, or for turn 0 before the current conversation's first.
    /// `None` if the turn has no snapshot, or a transfer left it out.
    pub fn files_at(&self, turn: Option<&StoredCommit>) -> Result<Option<Snapshot>> {
        let snapshot = match turn {
            Some(commit) => commit.facts.snapshot,
            None => self.files_at_start()?,
        };
        let trees = snapshot.iter().flat_map(|s| [s.files, s.ignore_rules]);
        if self.lacks_files(trees.clone())? {
            return Ok(None);
        }
        self.check_files_stored(trees).context(name(turn))?;
        Ok(snapshot)
    }

    /// Like [`Self::files_at`], for what cannot be done without a snapshot.
    pub fn needed_files_at(&self, turn: Option<&StoredCommit>) -> Result<Snapshot> {
        self.files_at(turn)?.ok_or_else(|| Error::not_found(no_snapshot(turn)))
    }

    /// The files at a revision, or those that `saved@{N}` names, and what to call them.
    pub(super) fn files_named(&self, revision: &str) -> Result<(TreeId, String)> {
        if let Some(saved) = SavedName::parse(revision) {
            return Ok((self.saved_files(saved)?, saved.to_string()));
        }
        let (turn, files) = self.files_of(revision)?;
        let files = files.ok_or_else(|| Error::not_found(no_snapshot(turn.as_ref())))?;
        Ok((files.files, name(turn.as_ref())))
    }

    /// The turn that a revision names, and its files. Those of `NAME@0` are that branch's first.
    pub(super) fn files_of(
        &self,
        revision: &str,
    ) -> Result<(Option<StoredCommit>, Option<Snapshot>)> {
        let turn = self.resolve(revision)?;
        let files = match turn {
            Some(_) => self.files_at(turn.as_ref())?,
            None => self.repo().seen_from(revision)?.view()?.files_at(None)?,
        };
        Ok((turn, files))
    }

    /// A file's contents, or a link's target, at the end of a turn or as an operation saved it.
    pub fn file(&self, revision: &str, path: &FilePath) -> Result<Bytes> {
        let (files, turn) = self.files_named(revision)?;
        match Lookup::new(files).node(self.store(), path)? {
            Some(Node::File(id) | Node::Executable(id) | Node::Symlink(id)) => {
                self.store().blob(id)
            }
            Some(Node::Tree(_)) => Err(Error::invalid(format!("{path:?} is a folder at {turn}"))),
            Some(_) => Err(Error::not_found(format!(
                "{path} was not captured at {turn}: it was too large, could not be read, or was purged"
            ))),
            None => {
                let error = Error::not_found(format!("{turn} has no file {path:?}"));
                Err(match self.repo().file_path(path::to_os(path)) {
                    Ok(here) if Lookup::new(files).file(self.store(), &here)?.is_some() => {
                        error.with_hint(format!(
                            "the path starts at the project's folder; the one here is `{revision}:./{path}`"
                        ))
                    }
                    _ => error,
                })
            }
        }
    }

    /// What a turn's own changes come to, file by file. It fails if they are not in this store.
    pub fn changed_files(&self, commit: &StoredCommit) -> Result<Vec<FileDiff>> {
        let steps =
            Step::joined(&Vec::from_iter(commit.facts.file_changes.iter().map(Step::forwards)));
        self.check_files_stored(steps.iter().flat_map(|step| [step.from, step.to]))
            .context(name(Some(commit)))?;
        let mut files = BTreeMap::<_, FileDiff>::new();
        for Step { from, to } in steps {
            for file in workspace::diff(self.store(), from, to)? {
                let after = file.after;
                files.entry(file.path.clone()).or_insert(file).after = after;
            }
        }
        Ok(files.into_values().filter(|file| file.before != file.after).collect())
    }

    /// Whether a turn changed any of these files, or anything under these folders.
    pub fn changes_any(&self, commit: &StoredCommit, paths: &[FilePath]) -> Result<bool> {
        for &FileChange { before, after, .. } in &commit.facts.file_changes {
            // Asking first whether the trees are here would cost as much as reading them.
            let explain = |error| {
                self.check_files_stored([before, after]).context(name(Some(commit))).and(Err(error))
            };
            for path in paths {
                if workspace::differs_at(self.store(), before, after, path).or_else(explain)? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// How the files at or under `paths` differ between two snapshots. No paths means all.
    pub fn diff_files(
        &self,
        from: Snapshot,
        to: Snapshot,
        paths: &[FilePath],
    ) -> Result<Vec<FileDiff>> {
        let mut files = workspace::diff(self.store(), from.files, to.files)?;
        files.retain(|file| path::is_picked(&file.path, paths));
        Ok(files)
    }

    /// Whether a turn has a snapshot, and the files as convo last saw them are not those. The
    /// files that hold hooks do not count, since a restore may leave them.
    pub fn files_differ_from(&self, turn: Option<&StoredCommit>) -> Result<bool> {
        match turn.and_then(|commit| commit.facts.snapshot) {
            Some(then) if self.tracks_files()? => {
                let Some(now) = self.baseline()?.filter(|now| now.files != then.files) else {
                    return Ok(false);
                };
                let is_hooks = |file: &FileDiff| hooks::FILES.iter().any(|name| file.path == *name);
                Ok(!self.lacks_files([then.files, then.ignore_rules])?
                    && !workspace::diff(self.store(), now.files, then.files)
                        .is_ok_and(|files| files.iter().all(is_hooks)))
            }
            _ => Ok(false),
        }
    }

    fn files_at_start(&self) -> Result<Option<Snapshot>> {
        let Some(first) = self.store().turn_number(self.latest_tip()?.as_ref(), 1)? else {
            return self.baseline();
        };
        Ok(snapshot_before(&first))
    }

    /// The current branch's tip or, if it has been reset to turn 0, the last that it had.
    pub(super) fn latest_tip(&self) -> Result<Option<StoredCommit>> {
        let mut tip = self.tip_id(self.line())?;
        let (name, mut operations) = (self.line().tip_ref(), self.operations_on(self.line())?);
        while tip.is_none()
            && let Some(operation) = operations.next()
        {
            let change = operation?.refs.into_iter().find(|change| change.name == name);
            tip = change.and_then(|change| change.old?.id());
        }
        self.store().tip(tip)
    }
}

/// The files that a turn began with.
pub(super) fn files_before(turn: &StoredCommit) -> Option<TreeId> {
    let changed = turn.facts.file_changes.first().map(|change| change.before);
    changed.or(turn.facts.snapshot.map(|snapshot| snapshot.files))
}

/// As [`files_before`], under the turn's own ignore rules.
pub(super) fn snapshot_before(turn: &StoredCommit) -> Option<Snapshot> {
    Some(Snapshot { files: files_before(turn)?, ..turn.facts.snapshot? })
}

pub(super) fn no_snapshot(turn: Option<&StoredCommit>) -> String {
    match turn.and_then(|commit| commit.facts.snapshot) {
        Some(_) => {
            format!("the snapshot of {} is not in this store: a transfer left it out", name(turn))
        }
        None => format!("{} has no snapshot of the files", name(turn)),
    }
}

fn name(turn: Option<&StoredCommit>) -> String {
    format!("turn {}", turn.map_or(0, StoredCommit::number))
}

/// What these turns did to the files, in order.
pub(super) fn changes(turns: &[StoredCommit]) -> impl DoubleEndedIterator<Item = &FileChange> {
    turns.iter().flat_map(|turn| &turn.facts.file_changes)
}
