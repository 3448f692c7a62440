//! Reads a chain of turns as checkpoints.

use std::collections::BTreeMap;
use std::ops::Bound::Excluded;

use super::Checkpoint;
use super::note::{self, Note};
use crate::Result;
use crate::format::json::Json;
use crate::store::{Ancestors, Store, StoredCommit};

/// The keys of a turn's metadata.
pub const ID: &str = "checkpoint_id";
pub const FIELDS: &str = "checkpoint";
pub const METADATA: &str = "metadata";
pub const PENDING: &str = "pending";

/// The checkpoints from a tip back.
pub struct Path<'a> {
    store: &'a Store,
    turns: Ancestors<'a>,
    /// The notes seen so far, by their checkpoints, the latest first.
    notes: BTreeMap<String, Vec<Note>>,
}

pub struct Found {
    pub id: String,
    pub commit: StoredCommit,
    /// The same, or the last of the turns that were committed by hand after it.
    pub top: StoredCommit,
    pub notes: Vec<Note>,
}

impl<'a> Path<'a> {
    pub fn new(store: &'a Store, tip: Option<StoredCommit>) -> Self {
        Self { store, turns: store.ancestors(tip), notes: BTreeMap::new() }
    }

    pub fn seek(mut self, id: &str) -> Result<Option<Found>> {
        self.find(|found| found.as_ref().map_or(true, |found| found.id == id)).transpose()
    }

    /// The notes seen so far for each checkpoint between these two.
    pub fn take_notes(&mut self, after: &str, before: &str) -> Vec<Vec<Note>> {
        let between = (Excluded(after.to_owned()), Excluded(before.to_owned()));
        let taken = self.notes.extract_if(between, |_, _| true);
        taken.map(|(_, notes)| notes.into_iter().rev().collect()).collect()
    }

    fn advance(&mut self) -> Result<Option<Found>> {
        let mut top = None;
        while let Some(commit) = self.turns.next().transpose()? {
            for note in Note::in_turn(self.store, &commit)?.into_iter().rev() {
                self.notes.entry(note.checkpoint.clone()).or_default().push(note);
            }
            if let Some(id) = checkpoint_id(&commit) {
                let notes = self.notes.remove(&id).into_iter().flatten().rev().collect();
                return Ok(Some(Found {
                    id,
                    top: top.unwrap_or_else(|| commit.clone()),
                    commit,
                    notes,
                }));
            }
            top = top.or((!is_pending(&commit)).then_some(commit));
        }
        Ok(None)
    }
}

impl Iterator for Path<'_> {
    type Item = Result<Found>;

    fn next(&mut self) -> Option<Self::Item> {
        self.advance().transpose()
    }
}

impl Found {
    pub fn checkpoint(self, store: &Store) -> Result<Checkpoint> {
        let parent = latest(store, store.parent(&self.commit)?)?.map(|(id, _)| id);
        let mut metadata = self.commit.facts.metadata;
        let mut object = |key| metadata.remove(key).unwrap_or("{}".to_owned());
        Ok(Checkpoint {
            id: self.id,
            parent,
            commit: self.top.id,
            fields: object(FIELDS),
            metadata: object(METADATA),
            writes: note::writes(&self.notes),
        })
    }
}

pub fn checkpoint_id(turn: &StoredCommit) -> Option<String> {
    Json::stored(turn.facts.metadata.get(ID)?.as_bytes()).string()
}

/// A member of the metadata that LangGraph gave a checkpoint.
pub fn metadata<'a>(turn: &'a StoredCommit, key: &str) -> Json<'a> {
    turn.facts
        .metadata
        .get(METADATA)
        .map_or(Json::NULL, |all| Json::stored(all.as_bytes()).get(key))
}

/// A pending turn that a rewrite has given more to hold is one no longer.
pub fn is_pending(turn: &StoredCommit) -> bool {
    let metadata = &turn.facts.metadata;
    metadata.contains_key(PENDING) && !metadata.contains_key(ID) && turn.summary.roles.is_empty()
}

/// The latest checkpoint's id and turn, found without reading any notes.
pub fn latest(store: &Store, tip: Option<StoredCommit>) -> Result<Option<(String, StoredCommit)>> {
    let with_id = |turn: StoredCommit| Some((checkpoint_id(&turn)?, turn));
    store.ancestors(tip).find_map(|turn| turn.map(with_id).transpose()).transpose()
}

/// The last turn that is not pending, and the notes of those after it.
pub fn split(
    store: &Store,
    mut tip: Option<StoredCommit>,
) -> Result<(Option<StoredCommit>, Vec<Note>)> {
    let mut notes = Vec::new();
    while let Some(turn) = tip.take_if(|turn| is_pending(turn)) {
        notes.extend(Note::in_turn(store, &turn)?.into_iter().rev());
        tip = store.parent(&turn)?;
    }
    notes.reverse();
    Ok((tip, notes))
}

/// The checkpoint that the subgraph of `branch` had reached when its thread was at `tip`.
pub fn subgraph_position(
    store: &Store,
    tip: Option<StoredCommit>,
    branch: &str,
) -> Result<Option<String>> {
    let namespace = branch.split_once('/').map(|(_, namespace)| namespace);
    for turn in store.ancestors(tip) {
        let mut positions =
            Note::in_turn(store, &turn?)?.into_iter().filter_map(|note| note.subgraph());
        if let Some((_, at)) = positions.rfind(|(name, _)| Some(&**name) == namespace) {
            return Ok(Some(at));
        }
    }
    Ok(None)
}
