//! The epoch: one row that every write expects to be as it found it.
//!
//! It changes whenever objects are freed, so `gc` cannot free an object that a writer has found and is
//! about to name: that write fails, and starts again.

use std::time::Duration;

use bincode::{Decode, Encode};

use super::Store;
use super::engine::{Applied, Batch, Key, Write};
use super::purged::Purged;
use crate::object::{Time, codec};
use crate::{Error, Result};

const PAUSE_POLL: Duration = Duration::from_millis(5);

#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct Epoch {
    generation: u64,
    /// While `gc` takes its last look at the refs, writers wait. If it dies, they go on at this time.
    paused_until: Option<Time>,
    /// Kept here so that no write can miss a purge, and none needs a second read to learn of one.
    pub purged: Purged,
}

impl Epoch {
    pub fn key() -> Key {
        b"e".to_vec()
    }

    pub fn from_stored(stored: Option<Vec<u8>>) -> Result<Self> {
        let Some(stored) = stored else { return Ok(Self::default()) };
        match stored.split_last_chunk() {
            Some((bytes, &check)) if crc32fast::hash(bytes).to_be_bytes() == check => {
                codec::decode(bytes)
            }
            _ => {
                Err(Error::damaged("the store's epoch is damaged")
                    .with_hint("`convo fsck` mends it"))
            }
        }
    }

    fn to_stored(&self) -> Vec<u8> {
        let mut bytes = codec::encode(self);
        bytes.extend(crc32fast::hash(&bytes).to_be_bytes());
        bytes
    }

    pub fn is_paused(&self) -> bool {
        self.paused_until.is_some()
    }

    /// A batch that applies only in this epoch.
    pub fn batch(&self) -> Batch {
        let stored = (*self != Self::default()).then(|| self.to_stored());
        Batch { expected: vec![(Self::key(), stored)], ..Batch::default() }
    }

    /// A batch that ends this epoch, and begins `next`.
    pub(super) fn handover(&self, next: &Self) -> Batch {
        Batch { writes: vec![(Self::key(), Write::Put(next.to_stored()))], ..self.batch() }
    }

    pub(super) fn successor(&self) -> Self {
        Self { generation: self.generation + 1, paused_until: None, purged: self.purged.clone() }
    }

    /// The same generation, paused for so long from now, or not at all.
    pub(super) fn paused_for(&self, length: Option<Duration>) -> Self {
        let paused_until = length.map(|length| Time(Time::now().0 + length.as_millis() as i64));
        Self { paused_until, ..self.clone() }
    }
}

impl Store {
    pub fn epoch(&self) -> Result<Epoch> {
        Epoch::from_stored(self.engine().get(&Epoch::key())?)
    }

    /// Waits a moment for a paused epoch to end, and ends it if its time is up.
    pub fn wait_out(&self, epoch: &Epoch) -> Result<()> {
        // On an engine that admits one process at a time, a pause that others can see has no owner.
        if epoch.paused_until < Some(Time::now()) || self.engine().is_exclusive() {
            self.change_epoch(epoch, &epoch.paused_for(None))?;
        } else {
            std::thread::sleep(PAUSE_POLL);
        }
        Ok(())
    }

    /// Makes every later write leave out `purged`, which must hold all that was purged `before`.
    pub fn set_purged(&self, before: &Purged, purged: &Purged) -> Result<()> {
        let adopt = |next: &mut Epoch| {
            if std::mem::replace(&mut next.purged, purged.clone()) == *before {
                return Ok(());
            }
            Err(Error::conflict("another purge has run meanwhile").with_hint("run this one again"))
        };
        self.begin_epoch(adopt).map(drop)
    }

    /// For one that is damaged. The time stands in for its generation, which must never come twice.
    pub fn replace_epoch(&self, purged: Purged) -> Result<()> {
        let next = Epoch { generation: Time::now().0.unsigned_abs(), paused_until: None, purged };
        let expected = vec![(Epoch::key(), self.engine().get(&Epoch::key())?)];
        self.repair(Batch { expected, ..Epoch::default().handover(&next) }).map(drop)
    }

    /// Every write that began before this has either landed or will start again.
    pub(super) fn begin_epoch(&self, edit: impl Fn(&mut Epoch) -> Result<()>) -> Result<Epoch> {
        loop {
            let epoch = self.epoch()?;
            let mut next = epoch.successor();
            edit(&mut next)?;
            if self.change_epoch(&epoch, &next)? {
                self.shared.cache.enter(&next);
                return Ok(next);
            }
        }
    }

    /// Returns false if the epoch was no longer `from`.
    pub(super) fn change_epoch(&self, from: &Epoch, to: &Epoch) -> Result<bool> {
        Ok(self.engine().apply(&from.handover(to))? != Applied::Stale)
    }
}
