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

use super::{Operation, Purpose, Queue, RefChange, RefName, RefValue, Repo, Transaction, View};
use crate::object::IdSet;
use crate::{Error, Result};

impl Repo {
    /// Takes back the latest operation on the current branch, and returns it. Repeating it walks back.
    pub fn undo(&self) -> Result<Operation> {
        self.transact("undo", |tx| {
            let target = tx.standing(|operation| operation.undoes().is_none())?;
            let target = target.filter(|operation| operation.purpose != Purpose::Init);
            let target = target.ok_or_else(|| nothing_to("undo", tx))?;
            tx.set_purpose(Purpose::Undo(target.number));
            tx.take_back(&target)?;
            Ok(target)
        })
    }

    /// Takes back the latest undo, unless other work has followed it. Returns the operation that is back.
    pub fn redo(&self) -> Result<Operation> {
        self.transact("redo", |tx| {
            let latest = tx.standing(|operation| !matches!(operation.purpose, Purpose::Redo(_)))?;
            let Some(undo @ Operation { purpose: Purpose::Undo(undone), .. }) = &latest else {
                return Err(nothing_to("redo", tx));
            };
            tx.set_purpose(Purpose::Redo(undo.number));
            tx.take_back(undo)?;
            tx.operation(*undone)
        })
    }

    /// Takes back one operation, wherever it stands in the log.
    pub fn revert_operation(&self, number: u64) -> Result<Operation> {
        self.transact(&format!("op revert {number}"), |tx| {
            let target = tx.operation(number)?;
            if target.purpose == Purpose::Init {
                return Err(Error::invalid(
                    "the operation that made the store cannot be taken back",
                ));
            }
            tx.take_back(&target)?;
            Ok(target)
        })
    }

    /// Puts every ref back as an operation left it.
    pub fn restore_operation(&self, number: u64) -> Result<Operation> {
        self.transact(&format!("op restore {number}"), |tx| {
            let target = tx.operation(number)?;
            let mut then = BTreeMap::new();
            for later in tx.operations() {
                let later = later?;
                if later.number <= number {
                    break;
                }
                then.extend(
                    later
                        .refs
                        .into_iter()
                        .filter(RefChange::has_moved)
                        .map(|change| (change.name, change.old)),
                );
            }
            then.into_iter().for_each(|(name, value)| tx.set(name, value));
            Ok(target)
        })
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

impl Transaction<'_> {
    /// Returns every ref that an operation moved to its old value, or fails if one has moved again.
    fn take_back(&mut self, operation: &Operation) -> Result<()> {
        self.prefetch(operation.refs.iter().map(|change| change.name.clone()))?;
        for change in &operation.refs {
            let current = self.get(&change.name)?;
            let restored = match change.name.namespace() {
                _ if !change.has_moved() => current,
                _ if current == change.new => change.old.clone(),
                // Someone has picked the path up, or left it, since. Either way it stays reachable.
                RefName::ABANDONED => current,
                RefName::QUEUE => self.unqueue(change, current.as_ref(), operation)?,
                _ => return Err(has_moved_since(&change.name, operation)),
            };
            self.set(change.name.clone(), restored);
        }
        Ok(())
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
        if !added.without(&current).is_empty() {
            return Err(has_moved_since(&change.name, operation));
        }
        taken.then(current.without(&added)).encode(self.objects())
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
