//! Reads every frame, checks every object against its id, and puts the index right.

use rayon::prelude::*;

use super::engine::{Applied, Batch, Key, Range, Row, Write};
use super::frame::{BLOB, COMMIT, Item, Shape};
use super::{Store, index, left_out, pack};
use crate::object::{BlobId, CommitId, Id, IdSet, Strength};
use crate::{Error, Result};

const FRAMES_AT_ONCE: usize = 32;

/// What is in a store's frames.
#[derive(Default)]
pub struct Inventory {
    /// The objects that match their ids.
    pub sound: IdSet<Id>,
    pub commits: Vec<CommitId>,
    /// What the sound objects name, and a store should therefore hold.
    pub wanted: IdSet<Id>,
    /// What they name weakly.
    weakly_named: IdSet<Id>,
    damaged_frames: Vec<(Key, Error)>,
    /// In words, beside the damaged frames.
    mismatches: Vec<String>,
    /// How many index rows were added or removed.
    pub index_repairs: usize,
}

impl Store {
    /// Others may write meanwhile, so an object that moved can be missed: look for it before calling it lost.
    pub fn inventory(&self) -> Result<Inventory> {
        let mut inventory = Inventory::default();
        let (mut index_rows, mut sound_frames) = (IdSet::<Key>::default(), IdSet::<Key>::default());
        let mut frames =
            self.engine().pages(Range::prefix(&[pack::FRAME]), FRAMES_AT_ONCE).peekable();
        while frames.peek().is_some() {
            let rows: Vec<Row> = frames.by_ref().take(FRAMES_AT_ONCE).collect::<Result<_>>()?;
            let unpacked: Vec<_> = rows
                .par_iter()
                .map(|(key, value)| pack::unpack(key.clone(), value.clone()))
                .collect();
            let mut items = Vec::new();
            for (row, frame) in rows.into_iter().zip(unpacked) {
                let frame = match frame {
                    Ok(frame) => frame,
                    Err(error) => {
                        inventory.damaged_frames.push((row.0, error));
                        continue;
                    }
                };
                let keys: Vec<_> = (0..)
                    .zip(&frame)
                    .map(|(ordinal, item)| index::key(item.id, &row.0, ordinal))
                    .collect();
                sound_frames.insert(row.0.clone());
                inventory.index_repairs += self.add_index_rows(row, &keys)?;
                index_rows.extend(keys);
                items.extend(frame);
            }
            let verdicts: Vec<_> = items.par_iter().map(|item| self.matches_its_id(item)).collect();
            items
                .iter()
                .zip(verdicts)
                .try_for_each(|(item, verdict)| inventory.add(item, verdict))?;
        }
        inventory.index_repairs += self.remove_wrong_index_rows(&index_rows, &sound_frames)?;
        Ok(inventory)
    }

    /// `None` if it cannot be told, since a chunk is lost.
    fn matches_its_id(&self, item: &Item) -> Option<bool> {
        Some(match item.shape {
            _ if item.is_cleaned => true,
            Shape::Whole(kind) => kind.id_of(&item.bytes) == item.id,
            Shape::Chunked => BlobId::of(&self.join_chunks(&item.bytes).ok()?).cast() == item.id,
        })
    }

    fn add_index_rows(&self, (frame, value): Row, keys: &[Key]) -> Result<usize> {
        let lacking =
            keys.iter().zip(self.engine().get_many(keys)?).filter(|(_, found)| found.is_none());
        let writes = lacking.map(|(key, _)| (key.clone(), Write::Put(Vec::new()))).collect();
        self.repair(Batch { expected: vec![(frame, Some(value))], writes, entry: None })
    }

    /// Removes the rows that a sound frame disowns, or whose frame does not exist.
    fn remove_wrong_index_rows(
        &self,
        right_rows: &IdSet<Key>,
        sound_frames: &IdSet<Key>,
    ) -> Result<usize> {
        let mut removed = 0;
        for row in self.engine().pages(Range::prefix(&[index::INDEX]), 16 << 10) {
            let (key, value) = row?;
            if !right_rows.contains(&key) {
                let unread = index::parse(&key)
                    .ok()
                    .map(|(frame, _)| frame)
                    .filter(|frame| !sound_frames.contains(frame));
                let expected = unread
                    .map(|frame| (frame, None))
                    .into_iter()
                    .chain([(key.clone(), Some(value))])
                    .collect();
                removed += self.repair(Batch {
                    expected,
                    writes: vec![(key, Write::Delete)],
                    entry: None,
                })?;
            }
        }
        Ok(removed)
    }

    /// Deletes the damaged frames, for when nothing in them is wanted. Returns how many went.
    pub fn drop_damaged_frames(&self, inventory: &mut Inventory) -> Result<usize> {
        let frames = std::mem::take(&mut inventory.damaged_frames);
        if frames.is_empty() {
            return Ok(0);
        }
        let mut batch = self.begin_epoch(|_| Ok(()))?.batch();
        let absent = inventory.weakly_named.difference(&inventory.sound);
        batch.writes.extend(absent.map(|&id| left_out::record(id)));
        let keys = IdSet::from_iter(frames.iter().map(|(key, _)| key.clone()));
        for row in self.engine().pages(Range::prefix(&[index::INDEX]), 16 << 10) {
            let (key, _) = row?;
            if index::parse(&key).is_ok_and(|(frame, _)| keys.contains(&frame)) {
                batch.writes.push((key, Write::Delete));
            }
        }
        batch.writes.extend(keys.into_iter().map(|key| (key, Write::Delete)));
        if self.repair(batch)? == 0 {
            inventory.damaged_frames = frames;
            return Ok(0);
        }
        Ok(frames.len())
    }

    /// Applies a batch outside any operation, and returns how many rows it wrote: none if it was stale.
    pub fn repair(&self, batch: Batch) -> Result<usize> {
        if batch.writes.is_empty() {
            return Ok(0);
        }
        // A look spares a read-only store the attempt.
        let (keys, expected): (Vec<_>, Vec<_>) = batch.expected.iter().cloned().unzip();
        let is_applied = self.engine().get_many(&keys)? == expected
            && self.engine().apply(&batch)? != Applied::Stale;
        Ok(if is_applied { batch.writes.len() } else { 0 })
    }
}

impl Inventory {
    /// The commits that are not wanted, nor the earlier version of another.
    pub fn unnamed_commits(&self) -> impl Iterator<Item = CommitId> {
        let is_named = |id: Id| self.wanted.contains(&id) || self.weakly_named.contains(&id);
        self.commits.iter().copied().filter(move |id| !is_named(id.cast()))
    }

    /// In words.
    pub fn damage(&self) -> impl Iterator<Item = String> {
        let frames = self.damaged_frames.iter();
        let frames = frames.map(|(key, error)| format!("frame {}: {error}", hex(key)));
        frames.chain(self.mismatches.iter().cloned())
    }

    fn add(&mut self, item: &Item, matches_its_id: Option<bool>) -> Result<()> {
        match matches_its_id {
            Some(false) => {
                self.mismatches.push(format!("object {} does not match its id", item.id.short()))
            }
            Some(true) if self.sound.insert(item.id) && item.shape == COMMIT => {
                self.commits.push(item.id.cast())
            }
            _ => {}
        }
        if item.shape != BLOB {
            for named in item.strengths()? {
                let is_weak = named.strength == Strength::Weak;
                if is_weak { &mut self.weakly_named } else { &mut self.wanted }.insert(named.id);
            }
        }
        Ok(())
    }
}

fn hex(key: &[u8]) -> String {
    key[1..].iter().map(|byte| format!("{byte:02x}")).collect()
}
