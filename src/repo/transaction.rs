//! The one way to write: read what is needed, stage objects, set refs, and append one operation.
//!
//! No lock is taken. The write expects every ref that was read to be as it was; if one is not, another
//! writer won, and the work runs again from the start.

use std::ops::Deref;
use std::time::Duration;

use super::files::FileWork;
use super::refs::RefRow;
use super::{
    FileWrites, Line, Operation, Purpose, RefChange, RefName, RefValue, Repo, View, check_name,
    names,
};
use crate::object::{CommitId, IdPrefix, codec};
use crate::store::engine::{Applied, Batch, Write};
use crate::store::{StoredCommit, Writer, journal};
use crate::{Error, ErrorKind, Result};

/// Every so many operations, one tidies up after the others.
const PACK_EVERY: u64 = 32;
const LONGEST_BACKOFF_MICROS: u64 = 4000;

/// A [`View`] that can be changed. It sees its own changes.
pub struct Transaction<'repo> {
    pub(super) view: View<'repo>,
    command: String,
    pub(super) purpose: Purpose,
    pub(super) files: Option<FileWrites>,
    pub(super) file_work: FileWork,
    has_checked_expectation: bool,
}

impl Repo {
    /// Runs `work`, which may happen more than once, and makes its changes one durable operation.
    /// If it fails, or changes nothing, there is no operation.
    ///
    /// `command` describes the work in the operation log, so it must hold no message text.
    pub fn transact<T>(
        &self,
        command: &str,
        work: impl FnMut(&mut Transaction) -> Result<T>,
    ) -> Result<T> {
        Ok(self.transact_numbered(command, work)?.0)
    }

    /// As [`Self::transact`], with the operation's number, or 0 if there is none.
    pub(super) fn transact_numbered<T>(
        &self,
        command: &str,
        mut work: impl FnMut(&mut Transaction) -> Result<T>,
    ) -> Result<(T, u64)> {
        for attempt in 1.. {
            let mut tx = Transaction::new(self.writable_view()?, command);
            match work(&mut tx).and_then(|outcome| {
                tx.check_agents()?;
                Ok((outcome, tx.finish_with_files()?))
            }) {
                Ok((outcome, Applied::Done(number))) => {
                    self.tidy(number);
                    return Ok((outcome, number));
                }
                Ok((_, Applied::Stale)) => {}
                Err(error) if tx.is_overtaken(&error) => {}
                Err(error) => return Err(error),
            }
            drop(tx);
            std::thread::sleep(Duration::from_micros(fastrand::u64(
                ..LONGEST_BACKOFF_MICROS.min(attempt * 200),
            )));
        }
        unreachable!("the attempts have no end")
    }

    /// Runs `work` as [`Self::transact`] would, and keeps nothing.
    pub fn rehearse<T>(&self, work: impl FnOnce(&mut Transaction) -> Result<T>) -> Result<T> {
        let mut tx = Transaction::new(self.view()?, "");
        let outcome = work(&mut tx)?;
        tx.check_expectation(&tx.line().clone())?;
        Ok(outcome)
    }

    /// [`Self::rehearse`] for a dry run, and else [`Self::transact`].
    pub fn transact_unless<T>(
        &self,
        dry_run: bool,
        command: &str,
        work: impl FnMut(&mut Transaction) -> Result<T>,
    ) -> Result<T> {
        if dry_run { self.rehearse(work) } else { self.transact(command, work) }
    }

    /// The operation is already durable, so a failure here is not its failure. A later one tries again.
    fn tidy(&self, number: u64) {
        if number > 0 && number.is_multiple_of(PACK_EVERY) {
            let _ = self.store.pack_loose();
        }
        if number > journal::RUN && number % journal::RUN == 1 {
            let _ = self.store.pack_journal(number - journal::RUN);
        }
    }
}

impl<'repo> Transaction<'repo> {
    fn new(view: View<'repo>, command: &str) -> Self {
        Self {
            view,
            command: command.to_owned(),
            purpose: Purpose::Command,
            files: None,
            file_work: FileWork::default(),
            has_checked_expectation: false,
        }
    }

    pub fn objects(&mut self) -> &mut Writer {
        &mut self.view.objects
    }

    /// Sets a ref, or with `None` deletes it.
    pub fn set(&mut self, name: RefName, mut value: Option<RefValue>) {
        if let Some(value) = &mut value {
            self.view.objects.purged().mask(&mut value.data);
        }
        self.view.changes.insert(name.masked(self.purged()).unwrap_or(name), value);
    }

    /// Points a branch at `tip`, and makes the branch if need be. The old tip is replaced, not
    /// abandoned: this is for commits and rewrites. [`Self::move_line`] is for going elsewhere.
    pub fn set_tip(&mut self, line: &Line, tip: Option<CommitId>) -> Result<()> {
        self.check_expectation(line)?;
        if let Some(name) = line.branch()
            && !self.has_branch(name)?
        {
            check_name(name)?;
        }
        self.set(line.tip_ref(), Some(RefValue::to(tip)));
        Ok(())
    }

    /// Moves a branch to `target`. Returns the tip that this abandons, if any turns are left behind.
    pub fn move_line(
        &mut self,
        line: &Line,
        target: Option<&StoredCommit>,
    ) -> Result<Option<StoredCommit>> {
        let left = self.leave(line, target)?;
        self.set_tip(line, target.map(|commit| commit.id))?;
        if let Some(target) = target
            && !self.is_left_by_another(target.id, line)?
        {
            self.set(RefName::abandoned(target.id), None);
        }
        Ok(left)
    }

    /// Abandons a line's tip unless `successor` holds it, and returns it if so.
    pub fn leave(
        &mut self,
        line: &Line,
        successor: Option<&StoredCommit>,
    ) -> Result<Option<StoredCommit>> {
        self.check_expectation(line)?;
        self.leave_behind(line, successor)
    }

    pub(super) fn leave_behind(
        &mut self,
        line: &Line,
        successor: Option<&StoredCommit>,
    ) -> Result<Option<StoredCommit>> {
        match self.tip_of(line)? {
            Some(tip) if !self.store().is_ancestor(&tip, successor)? => {
                if !self.is_left_by_another(tip.id, line)? {
                    self.abandon(tip.id, line);
                }
                Ok(Some(tip))
            }
            _ => Ok(None),
        }
    }

    /// A path stays with the branch that left it while that exists, since its application may go back to it.
    fn is_left_by_another(&self, tip: CommitId, line: &Line) -> Result<bool> {
        let owner = self.get(&RefName::abandoned(tip))?.map(|left| left.text());
        owner
            .filter(|owner| line.branch() != Some(owner))
            .map_or(Ok(false), |owner| self.has_branch(&owner))
    }

    /// Keeps a path that no branch may hold in view of `log --all`.
    pub fn abandon(&mut self, tip: CommitId, left_by: &Line) {
        self.set(
            RefName::abandoned(tip),
            Some(RefValue::to(tip).with_data(left_by.branch().unwrap_or_default())),
        );
    }

    pub fn set_head(&mut self, branch: &str) -> Result<()> {
        self.set(RefName::head(), Some(RefValue::default().with_data(branch)));
        self.touch(RefName::branch(branch))
    }

    pub fn detach_head(&mut self, at: Option<CommitId>) {
        self.set(RefName::head(), Some(RefValue::to(at)));
    }

    /// Makes `line` the current one, and so the one that the operation ran from.
    pub fn run_from(&mut self, line: Line) {
        self.view.line = line;
    }

    pub fn set_purpose(&mut self, purpose: Purpose) {
        self.purpose = purpose;
    }

    pub fn set_command(&mut self, command: String) {
        self.command = command;
    }

    /// Enters the operation in a ref's history without changing it, which is how `undo` finds it there.
    fn touch(&mut self, name: RefName) -> Result<()> {
        let value = self.get(&name)?;
        self.set(name, value);
        Ok(())
    }

    /// Holds the first branch that moves to [`super::Settings::expect`].
    pub fn check_expectation(&mut self, line: &Line) -> Result<()> {
        let is_first = !std::mem::replace(&mut self.has_checked_expectation, true);
        let Some(expected) = self.repo().settings.expect.as_deref().filter(|_| is_first) else {
            return Ok(());
        };
        let actual: Option<CommitId> =
            self.row(&line.tip_ref())?.value.and_then(|value| value.id());
        let holds = match IdPrefix::of_commit(expected) {
            _ if !expected.is_empty() && expected.bytes().all(|digit| digit == b'0') => {
                actual.is_none()
            }
            Some(digits) => actual.is_some_and(|id| digits.matches(id)),
            None => {
                return Err(Error::usage(format!(
                    "--expect takes a commit id, or 0 for no turns, not {expected:?}"
                )));
            }
        };
        if holds {
            return Ok(());
        }
        let actual = actual.map_or("has no turns".to_owned(), |id| format!("is at {}", id.short()));
        let cause = format!("{line} {actual}, but {expected:.8} was expected");
        Err(Error::conflict(cause).with_hint("`convo log` shows what it has gained"))
    }

    /// Whether a failure may be owed to `gc` freeing objects meanwhile, so that a second try may work.
    fn is_overtaken(&self, error: &Error) -> bool {
        matches!(error.kind(), ErrorKind::Conflict | ErrorKind::Damaged)
            && self.store().epoch().is_ok_and(|epoch| epoch != *self.view.objects.began_in())
    }

    pub(super) fn finish(&mut self) -> Result<Applied> {
        let line = self.line().clone();
        self.check_expectation(&line)?;
        self.prefetch(self.view.changes.keys().cloned().chain([line.tip_ref()]))?;
        let is_changed = |(name, value): (&RefName, &Option<RefValue>)| {
            self.view.rows.borrow()[name].value != *value
        };
        if self.files.is_none() && !self.view.changes.iter().any(is_changed) {
            return Ok(Applied::Done(0));
        }
        self.touch(line.tip_ref())?;
        let operation = Operation {
            number: 0,
            command: self.command.clone(),
            time: self.repo().now(),
            author: self.author()?,
            branch: line.branch().map(str::to_owned),
            purpose: self.purpose,
            files: self.files,
            refs: self.ref_changes(),
        };
        let rows = self.view.rows.take().into_iter();
        let expected = rows.map(|(name, row)| (name.key(), row.stored)).collect();
        let (purged, mut entry) = (self.view.objects.purged(), codec::encode(&operation));
        let mut names = operation.refs.iter().filter(|change| change.new.is_some());
        if let Some(name) = names.find_map(|change| purged.masked(&change.name.to_string())) {
            return Err(Error::invalid(format!("the name {name} holds text that was purged"))
                .with_hint("choose another name, or leave this one out"));
        }
        purged.mask(&mut entry);
        let mut batch = Batch { expected, writes: Vec::new(), entry: Some(journal::entry(entry)?) };
        for change in operation.refs {
            let write = match &change.new {
                None if change.name.namespace() != RefName::BRANCH => Write::Delete,
                value => Write::PutNumbered(RefRow::encode(&change.name, value.as_ref())),
            };
            batch.writes.push((change.name.key(), write));
            batch.writes.extend(names::index_writes(&change));
        }
        self.view.objects.apply(batch)
    }

    /// The refs that move, and the lines that are only touched, in order.
    fn ref_changes(&mut self) -> Vec<RefChange> {
        let rows = self.view.rows.borrow();
        let changes = std::mem::take(&mut self.view.changes).into_iter().map(|(name, new)| {
            let RefRow { value, operation, .. } = &rows[&name];
            RefChange { name, old: value.clone(), new, previous_operation: *operation }
        });
        let mut changes: Vec<_> = changes.collect();
        changes.retain(|change| change.has_moved() || change.is_line());
        changes.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        changes
    }
}

impl<'repo> Deref for Transaction<'repo> {
    type Target = View<'repo>;

    fn deref(&self) -> &Self::Target {
        &self.view
    }
}
