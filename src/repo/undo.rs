//! Takes operations back. Doing so is itself an operation, so nothing is ever lost by it.
//!
//! ```text
//! 5  undo 2     `redo` finds this one: the latest undo that nothing has cancelled
//! 4  undo 3
//! 3  commit
//! 2  reset
//! 1  commit     `undo` finds this one: it skips the undos and what they cancel
//! ```

use std::collections::BTreeMap;

use super::{
    Line, Operation, Purpose, Queue, RefChange, RefName, RefValue, Repo, Transaction, View,
};
use crate::object::IdSet;
use crate::workspace::Step;
use crate::{Error, Result};

/// Each of these refuses to touch a file whose later edits overlap. [`Repo::transact_files`] has the
/// other choices, and dry runs, for the transaction's methods of the same names.
impl Repo {
    pub fn undo(&self) -> Result<Operation> {
        self.transact("undo", |tx| tx.undo())
    }

    pub fn redo(&self) -> Result<Operation> {
        self.transact("redo", |tx| tx.redo())
    }

    pub fn revert_operation(&self, number: u64) -> Result<Operation> {
        self.transact("op revert", |tx| tx.revert_operation(number))
    }

    pub fn restore_operation(&self, number: u64) -> Result<Operation> {
        self.transact("op restore", |tx| tx.restore_operation(number))
    }
}

impl Transaction<'_> {
    /// Takes back the latest operation on the current branch, and returns it. Repeating it walks back.
    pub fn undo(&mut self) -> Result<Operation> {
        let target = self.standing(|operation| operation.undoes().is_none())?;
        let target = target.filter(|operation| operation.purpose != Purpose::Init);
        let target = target.ok_or_else(|| nothing_to("undo", self))?;
        self.set_purpose(Purpose::Undo(target.number));
        self.take_back(&target)?;
        Ok(target)
    }

    /// Takes back the latest undo, unless other work has followed it. Returns the operation that is back.
    pub fn redo(&mut self) -> Result<Operation> {
        let latest = self.standing(|operation| !matches!(operation.purpose, Purpose::Redo(_)))?;
        let Some(undo @ Operation { purpose: Purpose::Undo(undone), .. }) = &latest else {
            return Err(nothing_to("redo", self));
        };
        self.set_purpose(Purpose::Redo(undo.number));
        self.take_back(undo)?;
        self.operation(*undone)
    }

    /// Takes back one operation, wherever it stands in the log.
    pub fn revert_operation(&mut self, number: u64) -> Result<Operation> {
        self.set_command(format!("op revert {number}"));
        let target = self.operation(number)?;
        if target.purpose == Purpose::Init {
            return Err(Error::invalid("the operation that made the store cannot be taken back"));
        }
        self.take_back(&target)?;
        Ok(target)
    }

    /// Puts every ref back as an operation left it, and takes back the files that later ones wrote.
    pub fn restore_operation(&mut self, number: u64) -> Result<Operation> {
        self.set_command(format!("op restore {number}"));
        let target = self.operation(number)?;
        let (mut then, mut written, mut recorded) = (BTreeMap::new(), Vec::new(), IdSet::default());
        for entry in self.store().journal() {
            let entry @ (later, _) = entry?;
            if later <= number {
                break;
            }
            let later = Operation::from_entry(entry)?.ok_or_else(|| {
                Error::invalid(format!(
                    "operation {later} was lost to damage, so nothing goes back past it"
                ))
            })?;
            written.extend(later.files);
            for change in later.refs.into_iter().filter(RefChange::has_moved) {
                if later.purpose == Purpose::Recording {
                    recorded.insert(change.name.clone());
                }
                // A hook wrote no files, so none go back.
                if later.purpose != Purpose::Recording || change.name != RefName::baseline() {
                    then.insert(change.name, change.old);
                }
            }
        }
        self.unwrite_files(&written)?;
        let (recorded, own): (Vec<_>, Vec<_>) =
            then.into_iter().partition(|(name, _)| recorded.contains(name));
        own.into_iter().for_each(|(name, value)| self.set(name, value));
        // In the order of their names, abandoned paths go back before branches leave new ones.
        recorded.into_iter().try_for_each(|(name, value)| self.unrecord(name, value))?;
        Ok(target)
    }

    /// Puts back a ref that a hook has moved. What the hook read stays read, and its turns stay in view.
    /// Otherwise the next hook would record them again, after whatever was gone back to and with no files.
    fn unrecord(&mut self, name: RefName, old: Option<RefValue>) -> Result<()> {
        match name.namespace() {
            RefName::CURSOR | RefName::SIDECAR | RefName::RECORDING => return Ok(()),
            RefName::BRANCH => {
                let line = Line::Branch(name.name().to_owned());
                let target = self.store().tip(old.as_ref().and_then(RefValue::id))?;
                self.leave_behind(&line, target.as_ref())?;
            }
            _ => {}
        }
        self.set(name, old);
        Ok(())
    }

    /// Returns every ref that an operation moved to its old value, or fails if one has moved again.
    /// The files that it wrote go back too, with later edits merged in.
    fn take_back(&mut self, operation: &Operation) -> Result<()> {
        self.prefetch(operation.refs.iter().map(|change| change.name.clone()))?;
        let (mut baseline_steps, is_recording) =
            (Vec::new(), operation.purpose == Purpose::Recording);
        for change in &operation.refs {
            let current = self.get(&change.name)?;
            let restored = match change.name.namespace() {
                _ if !change.has_moved() => current,
                RefName::BASELINE if is_recording => current,
                _ if current == change.new => change.old.clone(),
                // Someone has picked the path up, or left it, since. Either way it stays reachable.
                RefName::ABANDONED => current,
                // It tells of the folder, which any branch may have filled since.
                RefName::UNWRITTEN => current,
                // Every branch moves the baseline. It goes back only as far as the files do.
                RefName::BASELINE => {
                    let step = change.baseline_step().filter(|_| operation.files.is_some());
                    baseline_steps.extend(step.map(|step| Step { from: step.to, to: step.from }));
                    current
                }
                RefName::QUEUE => self.unqueue(change, current.as_ref(), operation)?,
                _ => return Err(has_moved_since(&change.name, operation)),
            };
            match is_recording {
                true => self.unrecord(change.name.clone(), restored)?,
                false => self.set(change.name.clone(), restored),
            }
        }
        self.unwrite_files(operation.files.as_slice())?;
        self.merge_into_baseline(&baseline_steps)
    }

    /// A queue without what an operation added, with what it took, and with all that came later.
    fn unqueue(
        &mut self,
        change: &RefChange,
        current: Option<&RefValue>,
        operation: &Operation,
    ) -> Result<Option<RefValue>> {
        let decode = |value| Queue::decode(self.store(), value);
        let (old, new, current) =
            (decode(change.old.as_ref())?, decode(change.new.as_ref())?, decode(current)?);
        let (added, taken) = (new.without(&old), old.without(&new));
        // A later response replaces the name of an earlier one's model, which is no conflict.
        if !(Queue { metadata: BTreeMap::new(), ..added.without(&current) }).is_empty() {
            return Err(has_moved_since(&change.name, operation));
        }
        taken.then(current.without(&added)).encode(self.objects())
    }
}

impl View<'_> {
    /// The latest operation on the current branch that is `wanted`, is the user's own, and has not
    /// been taken back.
    fn standing(&self, wanted: impl Fn(&Operation) -> bool) -> Result<Option<Operation>> {
        let (author, mut cancelled) = (self.author()?, IdSet::default());
        for operation in self.operations_on(self.line())? {
            let operation = operation?;
            let is_from_others = match operation.purpose {
                Purpose::Recording => true,
                Purpose::Queueing { on_channel } => on_channel || operation.author != author,
                _ => false,
            };
            if is_from_others || cancelled.contains(&operation.number) {
                continue;
            }
            if wanted(&operation) {
                return Ok(Some(operation));
            }
            cancelled.extend(operation.undoes());
        }
        Ok(None)
    }
}

fn has_moved_since(name: &RefName, Operation { number, command, .. }: &Operation) -> Error {
    let name = format!("{} {}", name.namespace(), name.name());
    Error::conflict(format!("{} has moved since operation {number} ({command})", name.trim_end()))
        .with_hint("`convo op log` shows what followed; `convo op restore OP` goes back past it")
}

fn nothing_to(verb: &str, view: &View) -> Error {
    Error::not_found(format!("there is nothing to {verb} on {}", view.line()))
        .with_hint("`convo op log` lists the operations on every branch")
}
