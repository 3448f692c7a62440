//! What a rewrite did.

use schemars::JsonSchema;
use serde::Serialize;

use super::PositionJson;
use crate::history::rewrite::{Action, Outcome, Rewritten};
use crate::object::CommitId;
use crate::{Repo, Result};

/// Where a rewritten branch now is, and what became of its turns.
#[derive(Serialize, JsonSchema)]
pub struct RewrittenJson {
    #[serde(flatten)]
    position: PositionJson,
    /// The tip before the rewrite.
    previous: Option<CommitId>,
    /// An estimate of how much the context shrank.
    tokens_saved: Option<i64>,
    steps: Vec<Step>,
    /// What the rewrite did unasked.
    notices: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
struct Step {
    action: Action,
    turn: u64,
    id: CommitId,
    new_turn: Option<u64>,
    new_id: Option<CommitId>,
}

impl RewrittenJson {
    pub fn new(repo: &Repo, done: &Rewritten) -> Result<Self> {
        let step = |Outcome { action, source, result }: &Outcome| {
            let (new_turn, new_id) = result.unzip();
            Step { action: *action, turn: source.number(), id: source.id, new_turn, new_id }
        };
        let (tip, abandoned) = (done.tip.as_ref(), done.abandoned.as_ref());
        Ok(Self {
            position: PositionJson::new(repo, &done.line, tip, abandoned)?,
            previous: done.old_tip.as_ref().map(|commit| commit.id),
            tokens_saved: done.tokens_saved,
            steps: done.outcomes.iter().map(step).collect(),
            notices: done.notices.iter().map(ToString::to_string).collect(),
        })
    }
}
