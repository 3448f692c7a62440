//! A plan: any rewrite as a base, and the steps to take after it.

use super::{Notice, standing};
use crate::message;
use crate::object::{Link, Record};
use crate::store::{Store, StoredCommit};
use crate::{Result, format};

pub struct Plan {
    /// For the operation log.
    pub command: String,
    pub base: Option<StoredCommit>,
    pub steps: Vec<Step>,
    /// Goes on the last turn made.
    pub link: Option<Link>,
    pub notices: Vec<Notice>,
    /// The steps cover just the turns that they replace, so the two can be compared.
    pub is_in_place: bool,
}

pub struct Step {
    pub action: Action,
    pub source: StoredCommit,
    /// What the source holds.
    pub original: Vec<Record>,
    /// What it is to hold instead.
    pub edited: Option<Vec<Record>>,
    pub description: Option<String>,
}

/// What a plan does with one turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    /// Makes a turn of it, under its change id.
    Pick,
    /// Makes a turn of it, as a new change.
    Copy,
    /// Adds it to the turn before.
    Squash,
    /// Leaves out its messages, state and artifacts. The next turn takes over its file changes.
    Drop,
    /// Hands some of its records to the next turn. Another step deals with the rest of it.
    Lead,
}

impl Step {
    pub fn new(store: &Store, action: Action, source: StoredCommit) -> Result<Self> {
        let original = store.records(&source)?;
        Ok(Self { action, source, original, edited: None, description: None })
    }

    pub fn records(&self) -> &[Record] {
        match self.action {
            Action::Drop => &[],
            _ => self.edited.as_deref().unwrap_or(&self.original),
        }
    }

    /// Takes out the records that `is_taken` picks.
    pub fn take(&mut self, is_taken: impl Fn(&Record) -> bool) -> Vec<Record> {
        let records = self.edited.as_deref().unwrap_or(&self.original);
        if !records.iter().any(&is_taken) {
            return Vec::new();
        }
        let (taken, left) = records.iter().cloned().partition(is_taken);
        self.edited = Some(left);
        taken
    }
}

impl Plan {
    pub fn new(command: String, base: Option<StoredCommit>, steps: Vec<Step>) -> Self {
        Self { command, base, steps, link: None, notices: Vec::new(), is_in_place: false }
    }

    /// Both sides are estimated. The tips' own counts would not do, since a provider's count of the
    /// old one also covers what no message holds.
    pub fn tokens_saved(&self) -> Option<i64> {
        let estimate = |records: &[Record]| -> i64 {
            records.iter().flat_map(format::view).map(|m| message::estimate_tokens(&m) as i64).sum()
        };
        let mut saved = self.is_in_place.then_some(0)?;
        for step in &self.steps {
            if step.original.iter().any(standing::is_compaction) {
                // What lies behind a compaction costs nothing, and is back in view without it.
                return None;
            } else if step.action == Action::Lead {
                saved -= estimate(step.records());
            } else if step.action == Action::Drop || step.edited.is_some() {
                saved += estimate(&step.original) - estimate(step.records());
            }
        }
        Some(saved)
    }
}
