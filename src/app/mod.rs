//! What application frameworks ask of their storage, done with branches and turns. The Python package
//! turns the frameworks' objects into JSON and calls these.
//!
//! Nothing is kept outside the branches, so whatever moves one decides what its framework loads next.

pub mod adk;
pub mod burr;
pub mod langgraph;
pub mod name;
pub mod step;

use crate::object::CommitId;
use crate::repo::{Line, RefName, Transaction};
use crate::store::StoredCommit;
use crate::{Result, View};

fn line(branch: &str) -> Line {
    Line::Branch(branch.to_owned())
}

/// The branches whose names are these ids followed by more, each with all its ids.
fn branches_under(view: &View, ids: &[&str]) -> Result<Vec<(String, Vec<String>)>> {
    let prefix = if ids.is_empty() { String::new() } else { name::of(ids) + "/" };
    let branches = view.list(RefName::BRANCH, &prefix)?.into_iter();
    let named = branches.filter_map(|(at, _)| Some((at.name().to_owned(), name::ids(at.name())?)));
    Ok(named.collect())
}

/// The tips that a branch has left behind, the latest first.
fn abandoned_by(view: &View, branch: &str) -> Result<Vec<StoredCommit>> {
    let own = view.abandoned()?.into_iter().filter(|left| left.note == branch);
    let tips = own.filter_map(|left| left.tip).map(|tip| view.store().commit(tip));
    let mut tips = tips.collect::<Result<Vec<_>>>()?;
    tips.sort_by_key(|tip| std::cmp::Reverse(tip.facts.time));
    Ok(tips)
}

/// What `pick` finds from the branch's tip, or else from a tip that the branch has left behind.
fn on_any_path<T>(
    view: &View,
    branch: &str,
    pick: impl Fn(StoredCommit) -> Result<Option<T>>,
) -> Result<Option<T>> {
    if let Some(found) = view.tip_of(&line(branch))?.map_or(Ok(None), &pick)? {
        return Ok(Some(found));
    }
    abandoned_by(view, branch)?.into_iter().find_map(|tip| pick(tip).transpose()).transpose()
}

/// Drops from view the paths that a branch has left behind, and returns their tips.
fn forget_abandoned(tx: &mut Transaction, branch: &str) -> Result<Vec<CommitId>> {
    let tips: Vec<_> = abandoned_by(tx, branch)?.iter().map(|tip| tip.id).collect();
    tips.iter().for_each(|&tip| tx.set(RefName::abandoned(tip), None));
    Ok(tips)
}

/// Deletes a branch and leaves no path behind. `undo` still brings it back, until `gc --expire`.
fn erase(tx: &mut Transaction, branch: &str) -> Result<()> {
    tx.set(line(branch).tip_ref(), None);
    tx.set(line(branch).queue_ref(), None);
    forget_abandoned(tx, branch).map(drop)
}
