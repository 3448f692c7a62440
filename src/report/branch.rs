//! A branch: in a list, in detail, and what was added to it or taken away.

use schemars::JsonSchema;
use serde::Serialize;

use crate::history::{Moved, Status};
use crate::message::Call;
use crate::object::{CommitId, Time};
use crate::repo::Named;
use crate::store::{StoredCommit, Tokens};

/// A branch or a tag, and its last turn.
#[derive(Serialize, JsonSchema)]
pub struct BranchJson {
    name: String,
    id: Option<CommitId>,
    turn: u64,
    time: Option<Time>,
    preview: String,
    current: bool,
    /// A tag's message.
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<String>,
}

impl BranchJson {
    pub fn new(named: &Named, tip: Option<&StoredCommit>, current: bool) -> Self {
        Self {
            name: named.name.clone(),
            id: named.tip,
            turn: tip.map_or(0, StoredCommit::number),
            time: tip.and_then(|tip| tip.facts.time),
            preview: tip.map(|tip| tip.summary.preview.clone()).unwrap_or_default(),
            current,
            message: Some(named.note.clone()).filter(|note| !note.is_empty()),
        }
    }
}

/// Where a branch stands, and what waits on it.
#[derive(Serialize, JsonSchema)]
pub struct StatusJson {
    branch: Option<String>,
    id: Option<CommitId>,
    turn: u64,
    tokens: Tokens,
    queued: usize,
    /// Where the later turns of its source went, because the branch had been moved.
    side_branch: Option<String>,
    /// The tool calls that have no result yet.
    pending_calls: Vec<Call>,
}

impl StatusJson {
    pub fn new(status: &Status) -> Self {
        let tip = status.tip.as_ref();
        Self {
            branch: status.line.branch().map(str::to_owned),
            id: tip.map(|tip| tip.id),
            turn: tip.map_or(0, StoredCommit::number),
            tokens: tip.map(|tip| tip.summary.tokens).unwrap_or_default(),
            queued: status.queue.entries.len(),
            side_branch: status.side_branch.clone(),
            pending_calls: status.pending_calls.clone(),
        }
    }
}

/// How many messages joined a queue, and how many it now has.
#[derive(Serialize, JsonSchema)]
pub struct QueuedJson {
    pub added: usize,
    pub queued: usize,
}

/// A branch that was deleted, and the commit that it was at.
#[derive(Serialize, JsonSchema)]
pub struct DeletedJson {
    branch: String,
    id: Option<CommitId>,
}

impl DeletedJson {
    pub fn new(moved: &Moved) -> Self {
        Self { branch: moved.line.to_string(), id: moved.abandoned.as_ref().map(|tip| tip.id) }
    }
}

/// The tip of a path that was dropped from view.
#[derive(Serialize, JsonSchema)]
pub struct PrunedJson {
    id: CommitId,
    turn: u64,
}

impl PrunedJson {
    pub fn new(tip: &StoredCommit) -> Self {
        Self { id: tip.id, turn: tip.number() }
    }
}
