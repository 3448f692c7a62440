//! The operation log: one numbered row for each transaction.
//!
//! Each changed ref names its previous operation, so a branch's own history is a chain through the
//! log, and reading it costs nothing for the other branches.

use bincode::{Decode, Encode};

use super::{Line, RefName, RefValue, View};
use crate::object::{Time, TreeId, codec};
use crate::store::journal::Entry;
use crate::{Error, Result};

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Operation {
    /// The engine picks it, so it is stored as 0 and filled in on reading.
    pub number: u64,
    pub command: String,
    pub time: Time,
    pub author: Option<String>,
    /// The branch that it ran from.
    pub branch: Option<String>,
    pub purpose: Purpose,
    pub files: Option<FileWrites>,
    pub refs: Vec<RefChange>,
}

/// What an operation is to `undo` and `redo`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub enum Purpose {
    Command,
    /// Made the repository. Nothing takes it back.
    Init,
    /// A hook recorded what an agent did.
    Recording,
    /// Added to a queue.
    Queueing {
        on_channel: bool,
    },
    /// Took back the operation with this number.
    Undo(u64),
    /// Took back the undo with this number.
    Redo(u64),
}

/// The workspace files that an operation wrote: two trees that hold just those paths.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub struct FileWrites {
    pub before: TreeId,
    pub after: TreeId,
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct RefChange {
    pub name: RefName,
    pub old: Option<RefValue>,
    pub new: Option<RefValue>,
    /// 0 if there was none.
    pub previous_operation: u64,
}

impl RefChange {
    /// False for a branch that the operation only ran from or switched to.
    pub fn has_moved(&self) -> bool {
        self.old != self.new
    }

    /// Whether the ref is a branch or HEAD.
    pub fn is_line(&self) -> bool {
        self.name.namespace() == RefName::BRANCH || self.name == RefName::head()
    }
}

impl Operation {
    /// The number of the operation that this one took back.
    pub fn undoes(&self) -> Option<u64> {
        match self.purpose {
            Purpose::Undo(number) | Purpose::Redo(number) => Some(number),
            _ => None,
        }
    }

    /// `None` for one that damage has taken.
    pub(super) fn from_entry((number, bytes): Entry) -> Result<Option<Self>> {
        Ok(if bytes.is_empty() { None } else { Some(Self { number, ..codec::decode(&bytes)? }) })
    }
}

impl View<'_> {
    pub fn operation(&self, number: u64) -> Result<Operation> {
        self.find_operation(number)?.ok_or_else(|| {
            Error::not_found(format!("there is no operation {number}"))
                .with_hint("`convo op log` lists them")
        })
    }

    /// Every operation, newest first.
    pub fn operations(&self) -> impl Iterator<Item = Result<Operation>> {
        self.store().journal().filter_map(|entry| entry.and_then(Operation::from_entry).transpose())
    }

    /// The operations that ran from, moved or switched to a branch, newest first, back to any that expired.
    pub fn operations_on(&self, line: &Line) -> Result<impl Iterator<Item = Result<Operation>>> {
        self.operations_of(line.tip_ref())
    }

    /// The operations that changed a ref, newest first, back to any that expired or deleted it.
    pub fn operations_of(&self, name: RefName) -> Result<impl Iterator<Item = Result<Operation>>> {
        let mut next = self.row(&name)?.operation;
        Ok(std::iter::from_fn(move || {
            let operation = self.find_operation(std::mem::take(&mut next)).transpose()?;
            Some(operation.and_then(|operation| {
                let change = operation.refs.iter().find(|change| change.name == name);
                next = change.ok_or_else(|| name.damaged())?.previous_operation;
                Ok(operation)
            }))
        }))
    }

    fn find_operation(&self, number: u64) -> Result<Option<Operation>> {
        let bytes = if number == 0 { None } else { self.store().journal_entry(number)? };
        bytes.map_or(Ok(None), |bytes| Operation::from_entry((number, bytes)))
    }
}
