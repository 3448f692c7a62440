//! Stages new objects and sends them to the engine: in packs as they pile up, and the rest with the
//! batch that moves the refs.

use std::mem;
use std::ops::Deref;
use std::thread::JoinHandle;

use bytes::Bytes;

use super::engine::{Applied, Batch};
use super::frame::{BLOB, COMMIT, Item, Shape, TURN};
use super::pack::{self, Lane};
use super::purged::Purged;
use super::{Effort, Epoch, Staged, Store, StoredCommit, Summary, chunk};
use crate::object::{BlobId, Commit, Entry, Id, IdSet, Kind, Object, Record, Turn, TurnId, codec};
use crate::{Error, Result};

/// The most bytes that one message, state value, artifact or file may have.
pub const LARGEST_BLOB: usize = 1 << 30;

/// Staged objects go to the engine once there are this many bytes or objects.
const SPILL_BYTES: usize = 12 << 20;
/// For the writers of a snapshot, of which there are several at once.
const QUICK_SPILL_BYTES: usize = 8 << 20;
const SPILL_OBJECTS: usize = 32 << 10;

/// A blob or turn below this size is stored without looking for an earlier copy. The copy costs less
/// than the look, and keeps a conversation in its own frames.
const WORTH_SHARING: usize = 1024;

/// Adds objects to a store, and reads them back like any others.
pub struct Writer {
    store: Store,
    epoch: Epoch,
    pub(super) lane: Lane,
    effort: Effort,
    pub(super) left_out: IdSet<Id>,
    sending: Sending,
}

/// A spill that is on its way to the engine, while the writer goes on with the next.
#[derive(Default)]
struct Sending(Option<JoinHandle<Result<()>>>);

impl Sending {
    fn wait(&mut self) -> Result<()> {
        let Some(thread) = self.0.take() else { return Ok(()) };
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

impl Drop for Sending {
    /// Nothing may write once the writer is gone. What it wrote is garbage, so its outcome is no matter.
    fn drop(&mut self) {
        self.0.take().map(JoinHandle::join);
    }
}

impl Store {
    /// Objects written under one `lane`, such as a branch's name, are packed together.
    pub fn writer(&self, epoch: Epoch, lane: &str) -> Writer {
        self.shared.cache.enter(&epoch);
        let (lane, left_out) = (Lane::named(lane), IdSet::default());
        Writer {
            store: self.share(),
            epoch,
            lane,
            effort: Effort::Normal,
            left_out,
            sending: Sending::default(),
        }
    }
}

impl Writer {
    /// A writer for another thread. It must [`Self::flush`] before this one's objects name its own.
    #[must_use]
    pub fn fork(&self, effort: Effort) -> Self {
        let (store, epoch) = (self.store.share(), self.epoch.clone());
        Self {
            store,
            epoch,
            lane: self.lane,
            effort,
            left_out: IdSet::default(),
            sending: Sending::default(),
        }
    }

    /// Takes over what a fork has not flushed, so that a small write still takes one fsync.
    pub fn absorb(&mut self, mut fork: Self) -> Result<()> {
        fork.sending.wait()?;
        fork.store.staged.items.into_iter().try_for_each(|item| self.stage(item))
    }

    pub fn began_in(&self) -> &Epoch {
        &self.epoch
    }

    pub fn put_blob(&mut self, bytes: impl Into<Bytes>) -> Result<BlobId> {
        let bytes = bytes.into();
        if bytes.len() > LARGEST_BLOB {
            return Err(Error::invalid(format!(
                "{} bytes is past the limit of 1 GiB for one item",
                bytes.len()
            )));
        }
        let id = BlobId::of(&bytes);
        let cleaned = self.epoch.purged.clean(id, &bytes);
        let is_cleaned = cleaned.is_some();
        chunk::items(id, cleaned.map_or(bytes, Bytes::from), is_cleaned)
            .into_iter()
            .try_for_each(|item| self.stage(item))?;
        Ok(id)
    }

    /// What this store keeps out of everything that is written.
    pub fn purged(&self) -> &Purged {
        &self.epoch.purged
    }

    /// Stores a turn and its messages.
    pub fn put_turn(&mut self, records: &[Record]) -> Result<TurnId> {
        let entries = records.iter().map(|record| {
            let blob = self.put_blob(record.bytes.clone())?;
            Ok(Entry { blob, format: record.format.clone(), kind: record.kind.clone() })
        });
        let turn = Turn { entries: entries.collect::<Result<_>>()? };
        self.put(&turn)
    }

    /// Stores anything but a commit, which needs [`Self::put_commit`].
    pub fn put<T: Object>(&mut self, object: &T) -> Result<Id<T>> {
        const { assert!(!matches!(T::KIND, Kind::Commit)) };
        self.stage_object(object, None)
    }

    pub fn put_commit(&mut self, commit: Commit, summary: Summary) -> Result<StoredCommit> {
        let id = self.stage_object(&commit, Some(summary.clone()))?;
        Ok(StoredCommit::new(id, commit, summary))
    }

    /// Sends the staged objects to the engine. Until a ref names them they are garbage.
    pub fn flush(&mut self) -> Result<()> {
        if self.store.staged.items.is_empty() {
            return self.sending.wait();
        }
        match self.apply(Batch::default())? {
            Applied::Done(_) => Ok(()),
            Applied::Stale => Err(Error::conflict("objects were freed during this write")),
        }
    }

    /// Applies `batch` together with the staged objects.
    pub fn apply(&mut self, mut batch: Batch) -> Result<Applied> {
        self.sending.wait()?;
        batch.writes.extend(self.take_left_out()?);
        let items = self.take_new_items()?;
        let mut frames = pack::frames(&items, self.effort)?;
        let prefix = match pack::is_small(&items) {
            true => Some(self.lane.loose()),
            false => (frames.len() == 1 && self.engine().is_distant()).then(|| self.lane.packed()),
        };
        batch.expected.extend(self.epoch.batch().expected);
        self.store.apply_with_frames(batch, &mut frames, prefix)
    }

    fn stage_object<T: Object>(&mut self, object: &T, summary: Option<Summary>) -> Result<Id<T>> {
        let mut bytes = codec::encode(object);
        let (id, shape) = (T::KIND.id_of(&bytes), Shape::Whole(T::KIND));
        let is_cleaned = self.epoch.purged.mask(&mut bytes);
        let references = object.references().iter().map(|reference| reference.id).collect();
        self.stage(Item { id, shape, bytes: bytes.into(), references, summary, is_cleaned })?;
        Ok(id.cast())
    }

    pub(super) fn stage(&mut self, mut item: Item) -> Result<()> {
        let staged = &mut self.store.staged;
        if !staged.positions.contains_key(&item.id) {
            // A slice would hold on to its whole buffer, which the limit does not count.
            if !item.bytes.is_unique() {
                item.bytes = Bytes::copy_from_slice(&item.bytes);
            }
            staged.positions.insert(item.id, staged.items.len());
            staged.bytes += item.bytes.len();
            staged.items.push(item);
        }
        let most_bytes = if self.effort == Effort::Least { QUICK_SPILL_BYTES } else { SPILL_BYTES };
        if staged.bytes >= most_bytes || staged.items.len() >= SPILL_OBJECTS {
            // A snapshot's writers already keep every core busy.
            if self.effort == Effort::Least { self.flush()? } else { self.spill()? }
        }
        Ok(())
    }

    /// Flushes on another thread. Spills reach the engine in order, and stay readable here until they have.
    fn spill(&mut self) -> Result<()> {
        self.sending.wait()?;
        let spilled = Staged { spilled: None, ..mem::take(&mut self.store.staged) };
        let mut sender = self.fork(self.effort);
        sender.store.staged.items.clone_from(&spilled.items);
        sender.store.staged.positions.clone_from(&spilled.positions);
        sender.left_out = mem::take(&mut self.left_out);
        self.store.staged.spilled = Some(Box::new(spilled));
        self.sending.0 = Some(std::thread::Builder::new().spawn(move || sender.flush())?);
        Ok(())
    }

    /// The staged objects that the store lacks, or that are too small to look for.
    fn take_new_items(&mut self) -> Result<Vec<Item>> {
        let mut items = mem::take(&mut self.store.staged).items;
        if self.engine().is_distant() && pack::is_small(&items) {
            return Ok(items);
        }
        let is_cheap =
            |item: &Item| matches!(item.shape, BLOB | TURN) && item.bytes.len() < WORTH_SHARING;
        let sought: Vec<&Item> = items.iter().filter(|item| !is_cheap(item)).collect();
        let places = self.store.find(&Vec::from_iter(sought.iter().map(|item| item.id)))?;
        // A cleaned copy may have come from another store, and is no substitute for real content.
        // Nor is one in a damaged frame.
        let found = sought.iter().zip(places).filter(|(item, place)| {
            place.as_ref().is_ok_and(|at| {
                (!at.is_cleaned() || item.is_cleaned || item.shape == COMMIT) && at.is_sound()
            })
        });
        let mut stored: IdSet<Id> = found.map(|(item, _)| item.id).collect();
        // A stored commit proves its turn, and the turn its small messages, without a look.
        let mut proven = IdSet::<Id>::default();
        for item in items.iter().rev() {
            if is_cheap(item) && proven.contains(&item.id) {
                stored.insert(item.id);
            }
            if matches!(item.shape, COMMIT | TURN) && stored.contains(&item.id) {
                proven.extend(&item.references);
            }
        }
        items.retain(|item| !stored.contains(&item.id));
        Ok(items)
    }
}

impl Deref for Writer {
    type Target = Store;

    fn deref(&self) -> &Store {
        &self.store
    }
}
