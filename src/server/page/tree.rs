//! A conversation and all its forks, as rows of a graph.

use schemars::JsonSchema;
use serde::Serialize;

use crate::Result;
use crate::object::Role;
use crate::repo::Named;
use crate::server::route::{Call, Nothing};

/// There may be tens of thousands, so a row leaves out what it can.
#[derive(Serialize, JsonSchema)]
pub struct Row {
    /// The first digits.
    id: String,
    turn: u64,
    column: usize,
    role: Option<Role>,
    text: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    branches: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tags: Vec<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    abandoned: bool,
}

/// Oldest first, so a row's parent is the nearest above it with the turn number before its own and a
/// column no further right.
pub fn tree(call: &Call, _: Nothing) -> Result<Vec<Row>> {
    let ((view, tip), mut rows) = (call.turn()?, Vec::new());
    let first_turn = |tip| call.tips.first_turn(view.store(), tip);
    let first = tip.map(|tip| first_turn(tip.id)).transpose()?.flatten();
    // An edit of the first turn leaves a path that shares nothing with the branch.
    let branch = view.branch_named(call.part("rev"))?;
    let is_related = |named: &Named| {
        let is_fork = |tip| Ok(first.is_some() && first_turn(tip)? == first);
        if branch == Some(&named.note) { Ok(true) } else { named.tip.map_or(Ok(false), is_fork) }
    };
    view.log_among(is_related, |row| {
        rows.push(Row {
            id: format!("{:.16}", row.commit.id),
            turn: row.commit.number(),
            column: row.column,
            role: row.commit.speaker(),
            text: row.commit.gist().to_owned(),
            branches: row.names.branches.clone(),
            tags: row.names.tags.clone(),
            abandoned: row.is_abandoned,
        });
        Ok(())
    })?;
    rows.reverse();
    Ok(rows)
}
