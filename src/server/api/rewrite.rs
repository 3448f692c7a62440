//! The route that rewrites a branch.

use schemars::JsonSchema;
use serde::Deserialize;

use super::revision::Revision;
use crate::Result;
use crate::history::rewrite::{RewriteOptions, Rewriting, Which};
use crate::report::RewrittenJson;
use crate::server::route::Call;

/// What to do to the branch. Turns are named by revisions, and `turns` by revisions or ranges such as `4..9`.
#[derive(Deserialize, JsonSchema)]
#[serde(tag = "verb", rename_all = "kebab-case", deny_unknown_fields)]
#[schemars(example = serde_json::json!({"verb": "edit", "turn": "1", "text": "Book me a train"}))]
pub enum Rewrite {
    /// Replace the text of a turn's prompt or reply.
    Edit {
        turn: Revision,
        text: String,
        /// Change this message of the turn instead, counting from 1.
        message: Option<usize>,
        /// Change the system prompt in force instead.
        #[serde(default)]
        system: bool,
        /// Leave the later turns behind, to ask again.
        #[serde(default)]
        truncate: bool,
    },
    /// Take turns out of the conversation.
    Drop { turns: Vec<Revision> },
    /// Make one turn of a range, with their messages or a summary in their place.
    Squash { range: String, summary: Option<String> },
    /// Give a turn a description.
    Describe { turn: Revision, description: String },
    /// Move the turns that `upstream` lacks to the end of `onto`, or else of `upstream`.
    Rebase { upstream: Revision, onto: Option<Revision> },
    /// Append copies of turns.
    CherryPick { turns: Vec<Revision> },
    /// Append what another branch has gained since the fork, or a summary in its place.
    Merge { branch: String, summary: Option<String> },
}

pub fn rewrite(call: &Call, rewrite: Rewrite) -> Result<RewrittenJson> {
    let rewriting = match rewrite {
        Rewrite::Edit { turn, text, message, system, truncate } => {
            let which = Which::new(system, message)?;
            Rewriting::Edit { revision: turn.text(), which, text, truncate }
        }
        Rewrite::Drop { turns } => Rewriting::Drop { ranges: Revision::texts(turns) },
        Rewrite::Squash { range, summary } => Rewriting::Squash { range, summary },
        Rewrite::Describe { turn, description } => {
            Rewriting::Describe { revision: turn.text(), description }
        }
        Rewrite::Rebase { upstream, onto } => Rewriting::Rebase {
            upstream: upstream.text(),
            onto: onto.map(Revision::text),
            todo: None,
        },
        Rewrite::CherryPick { turns } => Rewriting::CherryPick { ranges: Revision::texts(turns) },
        Rewrite::Merge { branch, summary } => Rewriting::Merge { branch, summary },
    };
    RewrittenJson::new(&call.repo, &call.repo.rewrite(&rewriting, RewriteOptions::default())?)
}
