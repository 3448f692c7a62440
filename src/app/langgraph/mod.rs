//! LangGraph: a thread is a branch, a subgraph's namespace is the branch `thread_id/checkpoint_ns`, and
//! each checkpoint is a turn.
//!
//! What tasks write after a checkpoint belongs to the turn that they lead to, so a reset to a checkpoint
//! takes it back, and the tasks run again. Until that turn exists, each write is a *pending* turn:
//!
//! ```text
//! 1 ── 2 ── writes to 2 ── writes to 2      becomes      1 ── 2 ── 3, with the writes to 2 as notes
//! ```
//!
//! A subgraph notes each of its checkpoints on the thread's branch in the same way, so it goes back too.

mod note;
mod path;
mod remove;
mod write;

use std::collections::BTreeMap;

pub use self::note::Write;
use self::path::{Found, Path};
pub use self::remove::{delete_runs, delete_thread, keep_latest};
pub use self::write::{NewCheckpoint, copy_thread};
use super::{abandoned_by, branches_under, line, name, on_any_path, step};
use crate::history::{keyed, state};
use crate::object::{CommitId, IdSet};
use crate::{Repo, Result, View};

/// One namespace of one thread.
pub struct Thread {
    repo: Repo,
    branch: String,
    /// For a subgraph, the branch of its thread.
    root: Option<String>,
}

/// A checkpoint without its values, which [`step::load`] gives for its commit.
#[derive(Clone, Debug)]
pub struct Checkpoint {
    pub id: String,
    pub parent: Option<String>,
    pub commit: CommitId,
    /// An object with its other fields.
    pub fields: String,
    pub metadata: String,
    /// Each with its task's id, in the order in which they apply.
    pub writes: Vec<(String, Write)>,
}

/// What a delta channel is rebuilt from.
#[derive(Clone, Debug, Default)]
pub struct Deltas {
    /// Its last stored value.
    pub seed: Option<String>,
    /// The writes since, oldest first.
    pub writes: Vec<(String, Write)>,
}

pub fn branch(thread_id: &str, namespace: &str) -> String {
    if namespace.is_empty() { name::of(&[thread_id]) } else { name::of(&[thread_id, namespace]) }
}

/// The thread id and the namespace of each branch that could be one of this thread, or of any.
pub fn namespaces(view: &View, thread_id: Option<&str>) -> Result<Vec<(String, String)>> {
    let mut all = Vec::from_iter(thread_id.map(|id| (id.to_owned(), String::new())));
    for (_, ids) in branches_under(view, thread_id.as_slice())? {
        match &ids[..] {
            [thread] => all.push((thread.clone(), String::new())),
            [thread, namespace] if !namespace.is_empty() => {
                all.push((thread.clone(), namespace.clone()))
            }
            _ => {}
        }
    }
    Ok(all)
}

impl Thread {
    pub fn new(repo: &Repo, thread_id: &str, namespace: &str) -> Self {
        let root = (!namespace.is_empty()).then(|| branch(thread_id, ""));
        let branch = branch(thread_id, namespace);
        Self { repo: repo.on(&branch), branch, root }
    }

    /// The checkpoint with this id, on any path, or else the one that the thread stands at.
    pub fn get(&self, id: Option<&str>) -> Result<Option<Checkpoint>> {
        let view = self.repo.view()?;
        let found = id.map_or_else(|| self.current(&view), |id| self.find(&view, id))?;
        found.map(|found| found.checkpoint(view.store())).transpose()
    }

    /// The checkpoints of every path, the latest first, from the one that the thread stands at. It has
    /// the `most` latest of those whose ids are `before` one.
    pub fn list(&self, before: Option<&str>, most: usize) -> Result<Vec<Checkpoint>> {
        let view = self.repo.view()?;
        let (store, tip) = (view.store(), view.tip()?);
        let Some(latest) = Path::new(store, tip.clone()).next().transpose()? else {
            return Ok(Vec::new());
        };
        let (mut all, mut seen) = (Vec::new(), IdSet::default());
        for (number, tip) in tip.into_iter().chain(abandoned_by(&view, &self.branch)?).enumerate() {
            let (mut path, earlier) = (Path::new(store, Some(tip)), all.len());
            while all.len() - earlier < most
                && let Some(found) = path.next().transpose()?
                && seen.insert(found.id.clone())
            {
                if (number == 0 || found.id < latest.id) && before.is_none_or(|id| *found.id < *id)
                {
                    all.push(found.checkpoint(store)?);
                }
            }
        }
        all.sort_by(|a, b| b.id.cmp(&a.id));
        all.truncate(most);
        Ok(all)
    }

    /// What each channel was written on the way to a checkpoint.
    pub fn deltas(
        &self,
        id: Option<&str>,
        channels: &[String],
    ) -> Result<BTreeMap<String, Deltas>> {
        let view = self.repo.view()?;
        let (store, mut all) = (view.store(), BTreeMap::<String, Deltas>::new());
        all.extend(channels.iter().map(|channel| (channel.clone(), Deltas::default())));
        let target = id.map_or_else(|| self.current(&view), |id| self.find(&view, id))?;
        let mut path = Path::new(store, target.map(|found| found.commit));
        let Some(mut child) = path.next().transpose()? else { return Ok(all) };
        let mut searched = None;
        while all.values().any(|deltas| deltas.seed.is_none())
            && let Some(found) = path.next().transpose()?
        {
            // A turn that was dropped or squashed leaves writes to checkpoints that are gone.
            let between = path.take_notes(&found.id, &child.id);
            let writes =
                [&found.notes].into_iter().chain(&between).flat_map(|notes| note::writes(notes));
            for (task, write) in writes.collect::<Vec<_>>().into_iter().rev() {
                if let Some(deltas) = all.get_mut(&write.channel).filter(|it| it.seed.is_none()) {
                    deltas.writes.push((task, write));
                }
            }
            // Most steps of a graph whose channels are all deltas leave the same state.
            let state = found.top.facts.state;
            if searched.replace(state) != Some(state) {
                let values = keyed::read(store, state)?.entries;
                for (channel, deltas) in all.iter_mut().filter(|(_, it)| it.seed.is_none()) {
                    let node = values.get(&step::stored_key(channel));
                    deltas.seed = node.map(|&node| state::value(store, node)).transpose()?;
                }
            }
            child = found;
        }
        all.values_mut().for_each(|deltas| deltas.writes.reverse());
        Ok(all)
    }

    fn current(&self, view: &View) -> Result<Option<Found>> {
        let latest = Path::new(view.store(), view.tip()?).next().transpose()?;
        let (Some(root), Some(own)) = (&self.root, &latest) else { return Ok(latest) };
        match path::subgraph_position(view.store(), view.tip_of(&line(root))?, &self.branch)? {
            Some(id) if id < own.id => self.find(view, &id),
            Some(_) => Ok(latest),
            None => Ok(None),
        }
    }

    fn find(&self, view: &View, id: &str) -> Result<Option<Found>> {
        let store = view.store();
        let found = on_any_path(view, &self.branch, |tip| Path::new(store, Some(tip)).seek(id))?;
        let Some(mut found) = found else { return Ok(None) };
        // Writes to a checkpoint that was left behind wait on the current path.
        let (_, pending) = path::split(store, view.tip()?)?;
        found.notes.extend(pending.into_iter().filter(|note| note.checkpoint == id));
        Ok(Some(found))
    }
}
