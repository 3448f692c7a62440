//! An operation, and the refs that it moved.

use schemars::JsonSchema;
use serde::Serialize;

use crate::object::Time;
use crate::repo::{Operation, RefChange, RefName, RefValue};

/// One write to the store.
#[derive(Serialize, JsonSchema)]
pub struct OperationJson {
    id: u64,
    time: Time,
    command: String,
    author: Option<String>,
    /// The branch that it ran from.
    branch: Option<String>,
    /// The operation that this one took back.
    undoes: Option<u64>,
    pub refs: Vec<RefMove>,
}

#[derive(Serialize, JsonSchema)]
pub struct RefMove {
    pub name: String,
    pub old: Option<String>,
    pub new: Option<String>,
}

impl OperationJson {
    pub fn new(operation: &Operation) -> Self {
        Self::with_digits(operation, 64)
    }

    /// With each id cut to this length.
    pub fn with_digits(operation: &Operation, digits: usize) -> Self {
        let moved = operation.refs.iter().filter(|change| change.has_moved());
        let refs = moved.map(|RefChange { name, old, new, .. }| {
            let target = |value: &RefValue| match value.id::<()>() {
                Some(id) => format!("{id:.digits$}"),
                None if value.data.is_empty() => "0".to_owned(),
                None if *name == RefName::head() => value.text(),
                None => "(set)".to_owned(),
            };
            let (old, new) = (old.as_ref().map(target), new.as_ref().map(target));
            RefMove { name: name.to_string(), old, new }
        });
        Self {
            id: operation.number,
            time: operation.time,
            command: operation.command.clone(),
            author: operation.author.clone(),
            branch: operation.branch.clone(),
            undoes: operation.undoes(),
            refs: refs.collect(),
        }
    }
}
