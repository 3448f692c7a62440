//! Objects on an [`engine`].
//!
//! Objects are stored in *frames*: runs of objects, compressed together, one row each. A small write
//! makes one *loose* frame; loose frames are merged into *packs* as they pile up. The engine's keys:
//!
//! | Key | Value |
//! | --- | --- |
//! | `e` | The epoch, which changes whenever objects are freed |
//! | `f` frame | A frame |
//! | `i` id prefix, ordinal, frame | Nothing: the key says where an object is |
//! | `n` id prefix, name | Nothing: the key says which ref is at a commit, for [`crate::repo`] |
//! | `o` number | The journal's entries up to that number |
//! | `r` name | A ref, which belongs to [`crate::repo`] |
//! | `s` hash | A remote's password or token, which belongs to [`crate::repo`] |
//! | `v` | The format's version, in a store that has no folder |
//! | `x` id prefix | Nothing: the object was left out on purpose |
//!
//! docs/storage.md gives the bytes.

mod ahead;
mod cache;
mod check;
mod chunk;
mod collect;
mod commit;
#[doc(hidden)] // For the fuzz targets.
pub mod compress;
mod database;
pub mod engine;
mod epoch;
mod folder;
mod frame;
mod index;
pub mod journal;
mod left_out;
mod location;
mod pack;
pub mod purged;
mod received;
mod scrub;
mod splice;
pub(crate) mod threads;
mod walk;
mod writer;

use std::sync::Arc;

use bytes::Bytes;

use self::cache::Cache;
pub use self::check::Inventory;
pub use self::collect::Collector;
pub use self::commit::{Glance, StoredCommit, Summary, Tokens};
pub use self::compress::Effort;
use self::engine::Engine;
pub use self::epoch::Epoch;
pub use self::folder::{FORMAT_VERSION, check_version};
use self::frame::{Item, Place, Shape};
pub use self::location::{Location, Url};
pub use self::walk::Ancestors;
pub use self::writer::{LARGEST_BLOB, Writer};
use crate::object::{BlobId, Entry, Id, IdMap, Kind, Object, Record, TurnId, codec};
use crate::{Error, Result};

/// Reads objects. A [`Writer`] is also a `Store`, which sees what it has staged.
pub struct Store {
    shared: Arc<Shared>,
    staged: Staged,
    trail: ahead::Trail,
}

struct Shared {
    engine: Box<dyn Engine>,
    cache: Cache,
}

/// Objects that a writer has not yet sent to the engine, in the order they were made.
#[derive(Default)]
struct Staged {
    items: Vec<Item>,
    positions: IdMap<Id, usize>,
    bytes: usize,
    /// The objects before these, which may not have reached the engine yet.
    spilled: Option<Box<Staged>>,
}

impl Staged {
    fn get(&self, id: Id) -> Option<&Item> {
        let own = self.positions.get(&id).map(|&position| &self.items[position]);
        own.or_else(|| self.spilled.as_ref()?.get(id))
    }
}

impl Store {
    pub fn new(engine: Box<dyn Engine>) -> Self {
        Self {
            shared: Arc::new(Shared { engine, cache: Cache::default() }),
            staged: Staged::default(),
            trail: Default::default(),
        }
    }

    pub fn engine(&self) -> &(dyn Engine + 'static) {
        &*self.shared.engine
    }

    /// Another handle on the same engine and cache, without anything staged.
    #[must_use]
    pub fn share(&self) -> Self {
        Self {
            shared: Arc::clone(&self.shared),
            staged: Staged::default(),
            trail: Default::default(),
        }
    }

    pub fn get<T: Object>(&self, id: Id<T>) -> Result<T> {
        codec::decode(&self.read_kind(id.cast(), T::KIND)?)
    }

    pub fn blob(&self, id: BlobId) -> Result<Bytes> {
        self.read_kind(id.cast(), Kind::Blob)
    }

    /// A turn's entries with their bytes.
    pub fn turn(&self, id: TurnId) -> Result<Vec<Record>> {
        self.get(id)?.entries.into_iter().map(|entry| self.record(entry)).collect()
    }

    pub fn record(&self, Entry { blob, format, kind }: Entry) -> Result<Record> {
        Ok(Record { bytes: self.blob(blob)?, format, kind })
    }

    /// The kind and canonical bytes of any object.
    pub fn read(&self, id: Id) -> Result<(Kind, Bytes)> {
        match self.staged.get(id) {
            Some(item) => self.assemble(item.shape, item.bytes.clone()),
            None => self.read_at(&self.locate(id)?),
        }
    }

    /// Whether each object is here and can be found.
    pub fn contains(&self, ids: &[Id]) -> Result<Vec<bool>> {
        let places = self.find(ids)?;
        let found = ids.iter().zip(places);
        Ok(found.map(|(&id, place)| place.is_ok() || self.staged.get(id).is_some()).collect())
    }

    /// Whether a purge has changed the object, so that its bytes no longer match its id.
    pub fn is_cleaned(&self, id: Id) -> Result<bool> {
        self.staged
            .get(id)
            .map_or_else(|| Ok(self.locate(id)?.is_cleaned()), |item| Ok(item.is_cleaned))
    }

    /// Whether reading an object would take no call to the engine.
    pub fn is_at_hand(&self, id: Id) -> bool {
        self.staged.get(id).is_some() || self.shared.cache.place(id).is_some()
    }

    fn read_kind(&self, id: Id, expected: Kind) -> Result<Bytes> {
        match self.read(id)? {
            (kind, bytes) if kind == expected => Ok(bytes),
            (kind, _) => Err(wrong_kind(id, kind, expected)),
        }
    }

    fn read_at(&self, place: &Place) -> Result<(Kind, Bytes)> {
        self.assemble(place.shape(), self.noting_neighbours(place, |names| place.bytes(names))?)
    }

    fn item_at(&self, place: &Place) -> Result<Item> {
        self.noting_neighbours(place, |names| place.item(names))
    }

    /// What an object names is usually read next, so the cache learns where in its frame that is.
    fn noting_neighbours<T>(
        &self,
        place: &Place,
        read: impl FnOnce(&mut dyn FnMut(Id, u32)) -> Result<T>,
    ) -> Result<T> {
        let mut neighbours = Vec::new();
        let object = read(&mut |id, ordinal| neighbours.push((id, place.sibling(ordinal))))?;
        if !neighbours.is_empty() {
            self.shared.cache.remember(neighbours);
        }
        Ok(object)
    }

    fn assemble(&self, shape: Shape, bytes: Bytes) -> Result<(Kind, Bytes)> {
        match shape {
            Shape::Whole(kind) => Ok((kind, bytes)),
            Shape::Chunked => Ok((Kind::Blob, self.join_chunks(&bytes)?)),
        }
    }
}

fn wrong_kind(id: Id, kind: Kind, expected: Kind) -> Error {
    Error::invalid(
        format!("object {} is a {kind:?}, not a {expected:?}", id.short()).to_lowercase(),
    )
}
