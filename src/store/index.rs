//! Finds objects. An index row holds only the first bytes of an id, so it gives candidates, and each
//! is checked against its frame. An object may be stored more than once.

use std::sync::Arc;

use super::Store;
use super::engine::{Key, Range};
use super::frame::{COMMIT, Frame, Place};
use crate::object::{CommitId, Id, IdMap, IdPrefix, codec};
use crate::{Error, Result};

pub const INDEX: u8 = b'i';
/// As many as the shortest id that a user may type.
const PREFIX_BYTES: usize = 4;
/// More candidates than this are nearly always copies of one short message, of which any will do.
const FIRST_CANDIDATES: usize = 2;
/// How many objects are looked up at once, which bounds the frames held in memory.
const LOOKUPS_AT_ONCE: usize = 256;

/// The index row for the object at `ordinal` in the frame stored under `frame_key`.
pub fn key(id: Id, frame_key: &[u8], ordinal: u32) -> Key {
    let mut key = prefix(id);
    codec::encode_into(&ordinal, &mut key);
    key.extend_from_slice(&frame_key[1..]);
    key
}

fn prefix(id: Id) -> Key {
    [&[INDEX], &id.as_bytes()[..PREFIX_BYTES]].concat()
}

/// The frame's key and the ordinal that an index row names.
pub fn parse(key: &[u8]) -> Result<(Key, u32)> {
    let mut rest = key.get(1 + PREFIX_BYTES..).unwrap_or_default();
    let ordinal = codec::decode_next(&mut rest)?;
    Ok(([&[super::pack::FRAME], rest].concat(), ordinal))
}

/// What the index says of one id prefix.
#[derive(Default)]
struct Candidates {
    rows: Vec<Key>,
    places: Vec<Result<Place>>,
}

impl Store {
    pub(super) fn locate(&self, id: Id) -> Result<Place> {
        match self.shared.cache.place(id) {
            Some(place) => Ok(place),
            None => self.find(&[id])?.pop().expect("one answer for each id"),
        }
    }

    /// Where each object is, or why it cannot be had. The outer error is the engine's.
    pub(super) fn find(&self, ids: &[Id]) -> Result<Vec<Result<Place>>> {
        let mut found = Vec::with_capacity(ids.len());
        for ids in ids.chunks(LOOKUPS_AT_ONCE) {
            let cached: Vec<_> = ids.iter().map(|&id| self.shared.cache.place(id)).collect();
            let unknown = ids.iter().zip(&cached).filter(|(_, place)| place.is_none());
            let unknown: Vec<Id> = unknown.map(|(&id, _)| id).collect();
            let mut candidates = self.candidates(&unknown, FIRST_CANDIDATES)?.into_iter();
            for (&id, cached) in ids.iter().zip(cached) {
                found.push(match cached {
                    Some(place) => Ok(place),
                    None => self.choose(id, candidates.next().expect("one answer for each id"))?,
                });
            }
        }
        Ok(found)
    }

    /// Brings these objects' frames into the cache together, which saves a remote engine round trips.
    pub fn prefetch(&self, ids: &[Id]) -> Result<()> {
        self.find(ids).map(drop)
    }

    /// The commits whose ids start with these digits.
    pub fn commits_with_prefix(&self, digits: &IdPrefix) -> Result<Vec<CommitId>> {
        let places = self.all_candidates(digits.lowest())?.places.into_iter().flatten();
        let ids = places.filter(|place| place.shape() == COMMIT).flat_map(|place| place.id());
        let mut ids: Vec<_> = ids.filter(|&id| digits.matches(id)).map(Id::cast).collect();
        ids.sort();
        ids.dedup();
        Ok(ids)
    }

    fn choose(&self, id: Id, first: Candidates) -> Result<Result<Place>> {
        let pick = |candidates: Candidates| {
            let mut failure = Error::damaged("it is missing from the store");
            // Neither damage nor another store's word for a cleaned object may hide a true copy.
            let mut places = candidates.places;
            places.sort_by_key(|place| {
                place.as_ref().map(|at| (!at.is_sound(), at.is_cleaned())).ok()
            });
            for place in places {
                match place.and_then(|place| Ok((place.id()?, place))) {
                    Ok((found, place)) if found == id => return Ok(place),
                    Ok(_) => {}
                    Err(error) => failure = error,
                }
            }
            Err(failure)
        };
        let has_rows = !first.rows.is_empty();
        let place = match pick(first) {
            Ok(place) if place.is_cleaned() => pick(self.all_candidates(id)?),
            Err(_) if has_rows => pick(self.all_candidates(id)?),
            place => place,
        };
        Ok(place.inspect(|place| self.shared.cache.remember([(id, place.clone())])).map_err(
            |error| {
                Error::damaged(format!("object {} cannot be read: {error}", id.short()))
                    .with_hint("`convo fsck` says what is damaged")
            },
        ))
    }

    /// Asks until the index holds still, since packing may move an object between the two reads.
    fn all_candidates(&self, id: Id) -> Result<Candidates> {
        let mut earlier_rows = Vec::new();
        loop {
            let candidates = self.candidates(&[id], usize::MAX)?.pop().unwrap_or_default();
            if candidates.rows == earlier_rows || candidates.places.iter().all(Result::is_ok) {
                return Ok(candidates);
            }
            earlier_rows = candidates.rows;
        }
    }

    fn candidates(&self, ids: &[Id], limit: usize) -> Result<Vec<Candidates>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let ranges: Vec<_> =
            ids.iter().map(|&id| Range::prefix(&prefix(id)).limit(limit)).collect();
        let rows = self.engine().scan(&ranges)?;
        let frames =
            self.frames(rows.iter().flatten().flat_map(|(key, _)| parse(key)).map(|(key, _)| key))?;
        let place = |row: &Key| {
            let (key, ordinal) = parse(row)?;
            frames[&key]
                .clone()?
                .place(ordinal)
                .ok_or_else(|| Error::damaged("the index is wrong about it"))
        };
        let rows =
            rows.into_iter().map(|rows| rows.into_iter().map(|(key, _)| key).collect::<Vec<_>>());
        Ok(rows.map(|rows| Candidates { places: rows.iter().map(place).collect(), rows }).collect())
    }

    fn frames(&self, keys: impl Iterator<Item = Key>) -> Result<IdMap<Key, Result<Arc<Frame>>>> {
        let gone = || Error::damaged("its frame is missing");
        let (mut frames, mut unread) = (IdMap::default(), Vec::new());
        for key in keys {
            frames.entry(key).or_insert_with_key(|key| {
                self.shared.cache.frame(key).ok_or_else(|| {
                    unread.push(key.clone());
                    gone()
                })
            });
        }
        if !unread.is_empty() {
            for (value, key) in self.fetch_frames(&unread)?.into_iter().zip(unread) {
                frames.extend(value.map(|value| (key.clone(), Frame::decode(key, value))));
            }
        }
        Ok(frames)
    }
}
