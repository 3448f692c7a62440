//! Saves checkpoints and writes. LangGraph sends them from several threads, so writes may come before
//! their checkpoint, or after the next.

use std::collections::BTreeMap;

use super::note::{self, Note, Write};
use super::path::{self, FIELDS, ID, METADATA, PENDING};
use super::{Thread, branch, namespaces};
use crate::app::step::{self, FRAMEWORK, Step, Value, Values};
use crate::app::{abandoned_by, line};
use crate::format::burr::speaker;
use crate::format::json::{Json, quote};
use crate::history::list::Item;
use crate::object::Record;
use crate::repo::{Line, Transaction};
use crate::store::{Store, StoredCommit};
use crate::{Repo, Result};

const LANGGRAPH: &str = "langgraph";

pub struct NewCheckpoint<'a> {
    pub id: &'a str,
    pub parent: Option<&'a str>,
    /// An object with its other fields.
    pub fields: &'a str,
    pub metadata: &'a str,
    pub values: &'a Values,
}

impl Thread {
    /// Saves a checkpoint after its parent. If the thread has gone on since, that path is left behind.
    pub fn put(&self, new: &NewCheckpoint) -> Result<()> {
        let (line, fields, given) =
            (line(&self.branch), Json::parse(new.fields)?, Json::parse(new.metadata)?);
        let about = given.object();
        let mut metadata = BTreeMap::from([(ID.to_owned(), quote(new.id))]);
        for (key, json) in [(FIELDS, fields), (METADATA, given), ("step", about.get("step"))] {
            metadata.insert(key.to_owned(), json.on_one_line().into_owned());
        }
        self.repo.transact("langgraph checkpoint", |tx| {
            let (base, pending) = path::split(tx.store(), tx.tip()?)?;
            let (mut notes, early): (Vec<_>, Vec<_>) = pending.into_iter().partition(|note| {
                *note.checkpoint < *new.id || Some(&*note.checkpoint) == new.parent
            });
            let parent = match path::latest(tx.store(), base.clone())? {
                Some((id, replaced)) if id == new.id => {
                    notes.splice(..0, Note::in_turn(tx.store(), &replaced)?);
                    tx.store().parent(&replaced)?
                }
                latest if latest.as_ref().map(|(id, _)| &**id) == new.parent => base,
                _ => {
                    let from = new.parent.map(|id| self.find(tx, id)).transpose()?.flatten();
                    let left = hold(tx, base, &notes)?;
                    left.inspect(|left| tx.abandon(left.id, &line));
                    let parent;
                    (parent, notes) =
                        from.map_or((None, Vec::new()), |from| (Some(from.top), from.notes));
                    parent
                }
            };
            let step = Step {
                framework: LANGGRAPH,
                values: new.values,
                said: said(&notes, new),
                notes: notes.into_iter().map(|note| note.record).collect(),
                metadata: metadata.clone(),
                name: &format!("{} checkpoint", about.str("source")),
            };
            let commit = step.append(tx, parent.as_ref())?;
            let tip = hold(tx, Some(commit), &early)?;
            tx.set_tip(&line, tip.map(|tip| tip.id))?;
            let Some(root) = &self.root else { return Ok(()) };
            let during = about.get("parents").get("").text();
            add(tx, &super::line(root), &Note::of_subgraph(&during, &self.branch, new.id))
        })
    }

    pub fn put_writes(
        &self,
        checkpoint: &str,
        task: &str,
        path: &str,
        writes: &[Write],
    ) -> Result<()> {
        let note = Note::of_writes(checkpoint, task, path, writes)?;
        self.repo.transact("langgraph writes", |tx| add(tx, &line(&self.branch), &note))
    }
}

/// Gives another thread every path of this one. They share their turns.
pub fn copy_thread(repo: &Repo, source: &str, target: &str) -> Result<()> {
    repo.on(&branch(target, "")).transact("langgraph copy", |tx| {
        for (_, namespace) in namespaces(tx, Some(source))? {
            let (from, to) = (branch(source, &namespace), line(&branch(target, &namespace)));
            let Some(tip) = tx.tip_of(&line(&from))?.filter(|_| source != target) else { continue };
            tx.move_line(&to, Some(&tip))?;
            // An abandoned tip belongs to one branch, so the copy needs a tip of its own.
            for mut left in abandoned_by(tx, &from)? {
                left.facts.metadata.insert("copied_to".to_owned(), quote(target));
                let (parent, records) = (tx.store().parent(&left)?, tx.store().records(&left)?);
                let copy = tx.append(parent.as_ref(), &records, left.facts)?;
                tx.abandon(copy.id, &to);
            }
        }
        Ok(())
    })
}

/// A delta channel has no value in a checkpoint, so its messages are known only from the writes.
fn said(notes: &[Note], new: &NewCheckpoint) -> Vec<Item> {
    if step::messages(new.values).is_some() {
        return Vec::new();
    }
    let mut channels = BTreeMap::<_, Vec<_>>::new();
    for (_, Write { channel, json, .. }) in note::writes(notes) {
        let items = Json::stored(json.as_bytes()).one_or_many().into_iter();
        channels
            .entry(channel)
            .or_default()
            .extend(items.filter(|&it| speaker(it).is_some()).map(Item::new));
    }
    let lists = channels.into_iter().map(|(channel, items)| (channel, Value::List(items.into())));
    step::messages(&lists.collect()).unwrap_or_default().to_vec()
}

/// Adds a note as a pending turn, or to the last checkpoint's turn if that has overtaken it.
fn add(tx: &mut Transaction, line: &Line, note: &Note) -> Result<()> {
    let (store, records) = (tx.store(), std::slice::from_ref(&note.record));
    let commit = match tx.tip_of(line)? {
        Some(tip) if has_passed(store, &tip, &note.checkpoint)? => {
            let (parent, held) = (store.parent(&tip)?, store.records(&tip)?);
            tx.append(parent.as_ref(), &[&held[..], records].concat(), tip.facts)?
        }
        tip => pending(tx, tip.as_ref(), records)?,
    };
    tx.set_tip(line, Some(commit.id))
}

/// Whether `tip` is a checkpoint that descends from this one. Ids rise, which ends the search early.
fn has_passed(store: &Store, tip: &StoredCommit, checkpoint: &str) -> Result<bool> {
    if path::checkpoint_id(tip).is_none_or(|id| *id <= *checkpoint) {
        return Ok(false);
    }
    for turn in store.ancestors(store.parent(tip)?) {
        if let Some(id) = path::checkpoint_id(&turn?).filter(|id| **id <= *checkpoint) {
            return Ok(id == checkpoint);
        }
    }
    Ok(false)
}

/// `base`, followed by a pending turn if there are any notes for it to hold.
fn hold(
    tx: &mut Transaction,
    base: Option<StoredCommit>,
    notes: &[Note],
) -> Result<Option<StoredCommit>> {
    let records: Vec<_> = notes.iter().map(|note| note.record.clone()).collect();
    if records.is_empty() { Ok(base) } else { pending(tx, base.as_ref(), &records).map(Some) }
}

/// Stages a pending turn. Its records are stored anew, since a purge may have changed them.
fn pending(
    tx: &mut Transaction,
    parent: Option<&StoredCommit>,
    records: &[Record],
) -> Result<StoredCommit> {
    let mut facts = tx.facts_after(parent)?;
    facts.description = "pending writes".to_owned();
    facts.metadata.insert(PENDING.to_owned(), true.to_string());
    facts.metadata.insert(FRAMEWORK.to_owned(), quote(LANGGRAPH));
    tx.append(parent, records, facts)
}
