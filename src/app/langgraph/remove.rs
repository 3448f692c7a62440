//! Takes checkpoints out of threads. `undo` brings them back, until `gc --expire`.

use std::collections::BTreeSet;

use super::note::Note;
use super::path::{self, Path};
use super::{branch, namespaces};
use crate::app::{abandoned_by, erase, forget_abandoned, line};
use crate::object::IdSet;
use crate::repo::{RefName, Transaction};
use crate::store::StoredCommit;
use crate::{Repo, Result, View};

/// Names the delta channels that a checkpoint has no value for.
const DELTA_COUNTERS: &str = "counters_since_delta_snapshot";

pub fn delete_thread(repo: &Repo, thread_id: &str) -> Result<()> {
    repo.on(&branch(thread_id, "")).transact("langgraph delete", |tx| {
        let namespaces = namespaces(tx, Some(thread_id))?;
        namespaces.iter().try_for_each(|(_, namespace)| erase(tx, &branch(thread_id, namespace)))
    })
}

/// Keeps each namespace's latest checkpoint, and those that its delta channels are rebuilt from.
pub fn keep_latest(repo: &Repo, thread_id: &str) -> Result<()> {
    repo.on(&branch(thread_id, "")).transact("langgraph prune", |tx| {
        for (_, namespace) in namespaces(tx, Some(thread_id))? {
            let name = branch(thread_id, &namespace);
            let Some(tip) = tx.tip_of(&line(&name))? else { continue };
            let (mut needed, mut unseeded) = (IdSet::default(), None::<Vec<String>>);
            for found in Path::new(tx.store(), Some(tip.clone())) {
                let found = found?;
                let counters = path::metadata(&found.commit, DELTA_COUNTERS).object();
                let channels = unseeded.get_or_insert_with(|| {
                    counters.0.iter().map(|(name, _)| name.to_string()).collect()
                });
                channels.retain(|channel| counters.has(channel));
                needed.insert(found.commit.id);
                if channels.is_empty() {
                    break;
                }
            }
            let tip = without(tx, &tip, |turn| !needed.contains(&turn.id))?;
            tx.set_tip(&line(&name), tip.map(|tip| tip.id))?;
            forget_abandoned(tx, &name)?;
        }
        Ok(())
    })
}

/// Removes the checkpoints of these runs from every path of every thread.
pub fn delete_runs(repo: &Repo, run_ids: &[String]) -> Result<()> {
    let is_removed = |turn: &StoredCommit| {
        path::metadata(turn, "run_id").string().is_some_and(|run| run_ids.contains(&run))
    };
    for name in branches_holding(&repo.view()?, is_removed)? {
        repo.on(&name).transact("langgraph delete runs", |tx| {
            let Some(old_tip) = tx.tip()? else { return Ok(()) };
            let mut tip = without(tx, &old_tip, is_removed)?.map(|tip| tip.id);
            for left in abandoned_by(tx, &name)? {
                tx.set(RefName::abandoned(left.id), None);
                match without(tx, &left, is_removed)? {
                    Some(left) if tip.is_some() => tx.abandon(left.id, &line(&name)),
                    // A thread whose own path is gone stands at the latest that it still has.
                    left => tip = tip.or(left.map(|left| left.id)),
                }
            }
            tx.set_tip(&line(&name), tip)
        })?;
    }
    Ok(())
}

/// The branches that have such a turn, also on a path that they have left behind.
fn branches_holding(
    view: &View,
    is_sought: impl Fn(&StoredCommit) -> bool,
) -> Result<BTreeSet<String>> {
    let current = view.branches()?.into_iter().map(|named| (named.name, named.tip));
    let left = view.abandoned()?.into_iter().map(|named| (named.note, named.tip));
    let (store, mut names) = (view.store(), BTreeSet::new());
    for (name, tip) in current.chain(left) {
        let mut turns = store.ancestors(store.tip(tip)?);
        let found = turns.find(|turn| turn.as_ref().map_or(true, &is_sought)).transpose()?;
        if found.is_some() && view.has_branch(&name)? {
            names.insert(name);
        }
    }
    Ok(names)
}

/// The path to `tip` without some checkpoints and the writes to them. Their messages are still in the
/// state of the next that stays, so its turn takes them over.
fn without(
    tx: &mut Transaction,
    tip: &StoredCommit,
    is_removed: impl Fn(&StoredCommit) -> bool,
) -> Result<Option<StoredCommit>> {
    let (mut new_tip, mut removed, mut records) = (None, IdSet::default(), Vec::new());
    let mut is_after_removed = false;
    for turn in tx.store().turns_after(0, Some(tip))? {
        if let Some(id) = path::checkpoint_id(&turn) {
            is_after_removed = is_removed(&turn);
            removed.extend(is_after_removed.then_some(id));
        }
        if removed.is_empty() {
            new_tip = Some(turn);
            continue;
        }
        let is_void = |note: Note| removed.contains(&note.checkpoint) && note.subgraph().is_none();
        let held = tx.store().records(&turn)?.into_iter();
        records.extend(held.filter(|record| !Note::read(record).is_some_and(is_void)));
        if !is_after_removed {
            new_tip =
                Some(tx.append(new_tip.as_ref(), &std::mem::take(&mut records), turn.facts)?);
        }
    }
    Ok(new_tip)
}
