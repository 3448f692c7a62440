//! Cuts objects into frames, names them, and merges loose frames into packs.

use std::cmp::Reverse;

use rayon::prelude::*;

use super::engine::{Applied, Batch, Key, Range, Row, Write};
use super::frame::{self, COMMIT, Frame, Item};
use super::{Effort, Epoch, Store, index};
use crate::Result;
use crate::object::{Id, IdSet};

pub const FRAME: u8 = b'f';
/// The keys of loose frames start so, then have their lane and the time. A pack's has four random bytes.
const LOOSE: [u8; 2] = [FRAME, u8::MAX];
/// On a distant engine, the keys of one lane's packs start so, and go on like those of loose frames.
const LANE_PACK: [u8; 2] = [FRAME, u8::MAX - 1];

/// A write up to this size is left loose.
const LOOSE_BYTES: usize = 64 << 10;
const LOOSE_OBJECTS: usize = 32;

/// A lane's loose frames are packed once it has this many, or once all lanes together have a `PILE`.
const LANE_PILE: usize = 16;
const PILE: usize = 256;
/// One step of packing takes no more than this, which bounds the wait of the commit that pays for it.
const STEP_FRAMES: usize = 64;
const STEP_BYTES: usize = 512 << 10;

/// Frames that are likely to be read together.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Lane([u8; 4]);

impl Lane {
    pub fn named(name: &str) -> Self {
        Self(blake3::hash(name.as_bytes()).as_bytes().as_chunks().0[0])
    }

    /// The lane that a frame's key names, if any.
    pub fn of(key: &[u8]) -> Option<Self> {
        Some(Self(*key.get(LOOSE.len()..)?.first_chunk()?))
    }

    /// What the keys of its loose frames start with.
    pub fn loose(self) -> Key {
        [&LOOSE[..], &self.0].concat()
    }

    /// What the keys of its packs start with, on a distant engine.
    pub fn packed(self) -> Key {
        [&LANE_PACK[..], &self.0].concat()
    }
}

/// A frame on its way to the engine.
pub struct NewFrame {
    /// Drawn when it is written.
    pub key: Key,
    value: Vec<u8>,
    ids: Vec<Id>,
}

pub fn is_small(items: &[Item]) -> bool {
    items.len() <= LOOSE_OBJECTS
        && items.iter().map(|item| item.bytes.len()).sum::<usize>() <= LOOSE_BYTES
}

/// Compresses `items`, in their order, into as many frames as they need.
pub fn frames(items: &[Item], effort: Effort) -> Result<Vec<NewFrame>> {
    let encode = |items: &&[Item]| {
        Ok(NewFrame {
            key: Key::new(),
            value: frame::encode(items, effort)?,
            ids: items.iter().map(|item| item.id).collect(),
        })
    };
    match &runs(items, effort)[..] {
        // Starting threads would take longer than a commit does.
        runs @ ([] | [_]) => runs.iter().map(encode).collect(),
        runs => runs.par_iter().map(encode).collect(),
    }
}

/// Larger frames compress better, but reading one object opens all of its section.
fn runs(mut items: &[Item], effort: Effort) -> Vec<&[Item]> {
    let (most_bytes, most_objects) = match effort {
        // A project's files are read one here, one there.
        Effort::Least => (128 << 10, 1024),
        Effort::Normal => (512 << 10, 1024),
        Effort::Most => (2 << 20, 4096),
    };
    let mut runs = Vec::new();
    while !items.is_empty() {
        let (mut bytes, mut count) = (0, 0);
        let full = items.iter().position(|item| {
            (bytes, count) = (bytes + item.bytes.len(), count + 1);
            // A frame ends after a commit if it can, so that the commit's turn is in it.
            let slack = if item.shape == COMMIT { 1 } else { 2 };
            bytes >= most_bytes * slack || count >= most_objects * slack
        });
        let (run, rest) = items.split_at(full.map_or(items.len(), |last| last + 1));
        runs.push(run);
        items = rest;
    }
    runs
}

fn fresh_key(prefix: Option<&Key>) -> Key {
    match prefix {
        Some(prefix) => {
            let time = jiff::Timestamp::now().as_microsecond().to_be_bytes();
            [prefix, &time[1..]].concat()
        }
        None => [&[FRAME][..], &fastrand::u32(..0xff00_0000).to_be_bytes()].concat(),
    }
}

impl Store {
    /// Applies `batch` along with the frames and their index rows. With the `prefix` of a lane, their
    /// keys go by the time.
    pub(super) fn apply_with_frames(
        &self,
        mut batch: Batch,
        frames: &mut [NewFrame],
        prefix: Option<Key>,
    ) -> Result<Applied> {
        let (own_writes, own_expected) = (batch.writes.len(), batch.expected.len());
        loop {
            let mut keys = IdSet::default();
            let mut index_rows = Vec::new();
            for NewFrame { key, value, ids } in frames.iter_mut() {
                let unused = std::iter::repeat_with(|| fresh_key(prefix.as_ref()))
                    .find(|key| keys.insert(key.clone()));
                *key = unused.expect("the names never run out");
                index_rows
                    .extend((0..).zip(&*ids).map(|(ordinal, &id)| index::key(id, key, ordinal)));
                batch.expected.push((key.clone(), None));
                batch.writes.push((key.clone(), Write::Put(std::mem::take(value))));
            }
            index_rows.sort_unstable();
            batch.writes.extend(index_rows.into_iter().map(|key| (key, Write::Put(Vec::new()))));
            let applied = self.engine().apply(&batch)?;
            if applied != Applied::Stale && prefix.is_some() && self.engine().is_distant() {
                // A lane's next write starts by reading this one.
                for (key, write) in batch.writes.drain(own_writes..).take(frames.len()) {
                    self.keep_at_hand(key, write.value(0).unwrap_or_default().into_owned());
                }
            }
            let keys = Vec::from_iter(keys);
            if applied != Applied::Stale
                || self.engine().get_many(&keys)?.iter().all(Option::is_none)
            {
                return Ok(applied);
            }
            // A name was taken: draw again.
            batch.expected.truncate(own_expected);
            for (frame, (_, write)) in frames.iter_mut().zip(batch.writes.drain(own_writes..)) {
                frame.value = write.value(0).unwrap_or_default().into_owned();
            }
        }
    }

    /// Takes one bounded step of merging loose frames into packs, if enough have piled up.
    pub fn pack_loose(&self) -> Result<()> {
        let epoch = self.epoch()?;
        let pile = self.engine().rows(Range::prefix(&LOOSE).limit(2 * PILE))?;
        let mut lanes: Vec<&[Row]> =
            pile.chunk_by(|a, b| Lane::of(&a.0) == Lane::of(&b.0)).collect();
        lanes.retain(|rows| rows.len() >= LANE_PILE || pile.len() >= PILE);
        lanes.sort_by_key(|rows| Reverse(rows.len()));

        // From afar a lane is read by its keys, so its packs hold no other's turns.
        if self.engine().is_distant() {
            return lanes.into_iter().take(STEP_FRAMES).try_for_each(|rows| {
                self.pack_rows(&epoch, rows.iter(), Lane::of(&rows[0].0).map(Lane::packed))
            });
        }
        self.pack_rows(&epoch, lanes.into_iter().flatten(), None)
    }

    fn pack_rows<'a>(
        &self,
        epoch: &Epoch,
        rows: impl Iterator<Item = &'a Row>,
        prefix: Option<Key>,
    ) -> Result<()> {
        let mut batch = epoch.batch();
        let (mut items, mut seen, mut bytes) = (Vec::new(), IdSet::default(), 0);
        for (key, value) in rows.take(STEP_FRAMES) {
            // A damaged frame stays where it is, for `fsck` to name.
            let Ok(loose) = unpack(key.clone(), value.clone()) else { continue };
            // Two writers that tidy at once would otherwise both store its objects.
            batch.expected.push((key.clone(), Some(value.clone())));
            batch.writes.extend(deletions(key, &loose));
            bytes += loose.iter().map(|item| item.bytes.len()).sum::<usize>();
            let is_new = |item: &Item| {
                !seen.contains(&(item.id, false)) && seen.insert((item.id, item.is_cleaned))
            };
            items.extend(loose.into_iter().filter(is_new));
            if bytes >= STEP_BYTES {
                break;
            }
        }
        if !items.is_empty() && !epoch.is_paused() {
            self.apply_with_frames(batch, &mut frames(&items, Effort::Normal)?, prefix)?;
        }
        Ok(())
    }
}

/// Every object of a stored frame.
pub fn unpack(key: Key, value: Vec<u8>) -> Result<Vec<Item>> {
    Frame::decode(key, value)?.places().map(|place| place.item(|_, _| ())).collect()
}

/// The writes that remove a frame with these objects, and its index rows.
pub fn deletions(key: &Key, items: &[Item]) -> impl Iterator<Item = (Key, Write)> {
    let index_rows = (0..).zip(items).map(|(ordinal, item)| index::key(item.id, key, ordinal));
    index_rows.chain([key.clone()]).map(|key| (key, Write::Delete))
}
