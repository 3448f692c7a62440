//! The bytes of a frame: three zstd frames, one after the other.
//!
//! | Section | Holds |
//! | --- | --- |
//! | ids | The ids that are written down, 32 bytes each |
//! | head | A table of every object's shape and length; then the commits, each after its summary |
//! | body | All other objects |
//!
//! `log` never opens the body. Ids outweigh short messages, so those of turns and their messages are
//! not written down: the rare reader that needs one hashes the object.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;

use super::compress::{self, Effort};
use super::engine::Key;
use super::{Summary, splice};
use crate::object::{Id, IdMap, Kind, Reference, Strength, codec};
use crate::{Error, Result};

/// How an object is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Whole(Kind),
    /// A large blob, as the list of its chunks.
    Chunked,
}

/// A shape's position here is its code in a frame's table.
const SHAPES: [Shape; 7] = [
    Shape::Whole(Kind::Blob),
    Shape::Whole(Kind::Turn),
    Shape::Whole(Kind::Tree),
    Shape::Whole(Kind::List),
    Shape::Whole(Kind::Commit),
    Shape::Whole(Kind::Source),
    Shape::Chunked,
];
/// Added to the code of an object whose id is not written down.
const UNWRITTEN_ID: u8 = 0x80;
/// Added to the code of an object that a purge has changed. Its id is always written down.
const CLEANED: u8 = 0x40;

pub const BLOB: Shape = Shape::Whole(Kind::Blob);
pub const TURN: Shape = Shape::Whole(Kind::Turn);
pub const COMMIT: Shape = Shape::Whole(Kind::Commit);

/// An object outside a frame.
#[derive(Clone)]
pub struct Item {
    pub id: Id,
    pub shape: Shape,
    pub bytes: Bytes,
    /// The ids inside `bytes`, in order.
    pub references: Vec<Id>,
    /// For a commit.
    pub summary: Option<Summary>,
    /// A purge has changed the bytes, so they no longer match the id.
    pub is_cleaned: bool,
}

impl Item {
    /// Its references, with how firmly it holds each.
    pub fn strengths(&self) -> Result<Vec<Reference>> {
        match self.shape {
            COMMIT => Kind::Commit.references(&self.bytes),
            _ => Ok(self
                .references
                .iter()
                .map(|&id| Reference { id, strength: Strength::Strong })
                .collect()),
        }
    }
}

/// The value of the row that holds `items`.
pub fn encode(items: &[Item], effort: Effort) -> Result<Vec<u8>> {
    let mut ordinals = IdMap::with_capacity_and_hasher(items.len(), Default::default());
    let (mut codes, mut lengths) = (Vec::<u8>::new(), Vec::<u32>::new());
    let (mut commits, mut body) =
        (Vec::new(), Vec::with_capacity(items.iter().map(|i| i.bytes.len()).sum()));
    for (ordinal, item) in (0u32..).zip(items) {
        let section = if item.shape == COMMIT { &mut commits } else { &mut body };
        let start = section.len();
        if let Some(summary) = &item.summary {
            // With its length, so that a walk can pass over it.
            codec::encode_into(&codec::encode(summary), section);
        }
        let nearby = item.references.iter().filter_map(|id| Some((*id, *ordinals.get(id)?)));
        if item.shape == BLOB {
            section.extend_from_slice(&item.bytes);
        } else {
            splice::cut(&item.bytes, nearby.clone().map(|(id, at)| (id, ordinal - at)), section);
        }
        lengths.push((section.len() - start) as u32);
        let code =
            SHAPES.iter().position(|&shape| shape == item.shape).expect("all are listed") as u8;
        codes.push(if item.is_cleaned { code | CLEANED } else { code });
        if item.shape == TURN {
            let messages = nearby.map(|(_, at)| at).filter(|&at| items[at as usize].shape == BLOB);
            messages
                .chain([ordinal])
                .filter(|&at| !items[at as usize].is_cleaned)
                .for_each(|at| codes[at as usize] |= UNWRITTEN_ID);
        }
        ordinals.insert(item.id, ordinal);
    }
    let written = items.iter().zip(&codes).filter(|&(_, code)| code & UNWRITTEN_ID == 0);
    let ids: Vec<u8> = written.flat_map(|(item, _)| *item.id.as_bytes()).collect();
    let mut head = codec::encode(&(codes, lengths));
    head.append(&mut commits);
    let sections = [(ids, Effort::Least), (head, effort), (body, effort)];
    let sections = sections.iter().map(|(bytes, effort)| compress::compress(bytes, *effort));
    Ok(sections.collect::<Result<Vec<_>>>()?.concat())
}

/// A frame with its head open.
pub struct Frame {
    pub key: Key,
    slots: Vec<Slot>,
    ids: Vec<u8>,
    commits: Bytes,
    compressed_body: Bytes,
    body: OnceLock<Result<Bytes>>,
}

struct Slot {
    shape: Shape,
    is_cleaned: bool,
    /// Which of the written ids is this object's.
    id: Option<u32>,
    /// Where it is in its section.
    span: Range<u32>,
}

impl Frame {
    pub fn decode(key: Key, value: Vec<u8>) -> Result<Arc<Self>> {
        let mut rest = Bytes::from(value);
        let ids = compress::decompress(&rest.split_to(compress::first_length(&rest)?))?;
        let head =
            Bytes::from(compress::decompress(&rest.split_to(compress::first_length(&rest)?))?);
        let mut commits = &head[..];
        let (codes, lengths): (Vec<u8>, Vec<u32>) = codec::decode_next(&mut commits)?;
        let (mut written_ids, mut commits_end, mut body_end) = (0.., 0u32, 0u32);
        let mut slots = Vec::with_capacity(codes.len());
        for (code, length) in codes.into_iter().zip(lengths) {
            let shape =
                *SHAPES.get(usize::from(code & !(UNWRITTEN_ID | CLEANED))).ok_or_else(bad_table)?;
            let end = if shape == COMMIT { &mut commits_end } else { &mut body_end };
            let span = *end..end.checked_add(length).ok_or_else(bad_table)?;
            *end = span.end;
            let id = match (code & UNWRITTEN_ID, shape) {
                (0, _) => written_ids.next(),
                (_, BLOB | TURN) => None,
                _ => return Err(bad_table()),
            };
            slots.push(Slot { shape, is_cleaned: code & CLEANED != 0, id, span });
        }
        if written_ids.start as usize * size_of::<Id>() != ids.len() {
            return Err(bad_table());
        }
        let commits = head.slice_ref(commits);
        Ok(Arc::new(Self {
            key,
            slots,
            ids,
            commits,
            compressed_body: rest,
            body: OnceLock::new(),
        }))
    }

    /// The memory that this takes once its body is open.
    pub fn weight(&self) -> usize {
        let body = compress::decompressed_size(&self.compressed_body).unwrap_or(0) as usize;
        // Each slot may also earn an entry in the cache's map of places.
        body + self.compressed_body.len()
            + self.commits.len()
            + self.ids.len()
            + self.slots.len() * 128
    }

    pub fn place(self: &Arc<Self>, ordinal: u32) -> Option<Place> {
        ((ordinal as usize) < self.slots.len()).then(|| Place { frame: Arc::clone(self), ordinal })
    }

    pub fn places(self: &Arc<Self>) -> impl Iterator<Item = Place> {
        (0..).map_while(|ordinal| self.place(ordinal))
    }

    /// Whether a read of its body has failed.
    pub fn has_failed(&self) -> bool {
        self.body.get().is_some_and(Result::is_err)
    }

    /// The section that holds an object, and its bytes there.
    fn stored(&self, ordinal: u32) -> Result<(&Bytes, &[u8])> {
        let Slot { shape, span, .. } = &self.slots[ordinal as usize];
        let section = if *shape == COMMIT { &self.commits } else { self.body()? };
        Ok((section, section.get(span.start as usize..span.end as usize).ok_or_else(bad_table)?))
    }

    fn body(&self) -> Result<&Bytes> {
        let body =
            self.body.get_or_init(|| compress::decompress(&self.compressed_body).map(Bytes::from));
        body.as_ref().map_err(Error::clone)
    }
}

/// An object inside a frame.
#[derive(Clone)]
pub struct Place {
    pub frame: Arc<Frame>,
    pub ordinal: u32,
}

impl Place {
    pub fn shape(&self) -> Shape {
        self.frame.slots[self.ordinal as usize].shape
    }

    pub fn is_cleaned(&self) -> bool {
        self.frame.slots[self.ordinal as usize].is_cleaned
    }

    /// Whether all of its frame can be read.
    pub fn is_sound(&self) -> bool {
        self.frame.body().is_ok()
    }

    /// The place of an ordinal that [`Self::mend`] gave.
    pub fn sibling(&self, ordinal: u32) -> Self {
        Self { frame: Arc::clone(&self.frame), ordinal }
    }

    pub fn id(&self) -> Result<Id> {
        self.id_of(self.ordinal)
    }

    /// The id of an object of this frame, unless it would take hashing.
    pub fn written_id(&self, ordinal: u32) -> Option<Id> {
        let position = self.frame.slots[ordinal as usize].id?;
        Some(Id::from_bytes(self.frame.ids.as_chunks().0[position as usize]))
    }

    /// The object's canonical bytes. `names` hears of each object of this frame that they name.
    pub fn bytes(&self, mut names: impl FnMut(Id, u32)) -> Result<Bytes> {
        if self.shape() == BLOB {
            let (section, stored) = self.frame.stored(self.ordinal)?;
            return Ok(section.slice_ref(stored));
        }
        let id_at = |_, ordinal| self.id_of(ordinal).inspect(|&id| names(id, ordinal));
        Ok(self.mend(id_at)?.into())
    }

    /// The object's bytes with whatever `id_at(offset, ordinal)` puts in each cut.
    pub fn mend(&self, mut id_at: impl FnMut(usize, u32) -> Result<Id>) -> Result<Vec<u8>> {
        splice::mend(self.summary_and_rest()?.1, |offset, distance| {
            let ordinal = self
                .ordinal
                .checked_sub(distance)
                .filter(|_| distance > 0)
                .ok_or_else(bad_table)?;
            // A turn names only blobs. Holding it to that bounds the recursion in `id_of`.
            if self.shape() == TURN && self.frame.slots[ordinal as usize].shape == TURN {
                return Err(bad_table());
            }
            id_at(offset, ordinal)
        })
    }

    /// For a commit.
    pub fn summary(&self) -> Result<Option<Summary>> {
        self.summary_and_rest()?.0.map(codec::decode).transpose()
    }

    /// The bytes of a blob of this frame, unless it is in chunks.
    pub fn plain_blob(&self, ordinal: u32) -> Result<Option<&[u8]>> {
        let is_plain = self.frame.slots[ordinal as usize].shape == BLOB;
        is_plain.then(|| Ok(self.frame.stored(ordinal)?.1)).transpose()
    }

    /// The object, ready for another frame.
    pub fn item(&self, names: impl FnMut(Id, u32)) -> Result<Item> {
        let (shape, bytes) = (self.shape(), self.bytes(names)?);
        let summary = self.summary()?;
        let (kind, references) = match shape {
            Shape::Whole(kind) => (kind, kind.references(&bytes)?.iter().map(|r| r.id).collect()),
            Shape::Chunked => (Kind::Blob, codec::decode(&bytes)?),
        };
        let id = self.written_id(self.ordinal).unwrap_or_else(|| kind.id_of(&bytes));
        Ok(Item { id, shape, bytes, references, summary, is_cleaned: self.is_cleaned() })
    }

    fn id_of(&self, ordinal: u32) -> Result<Id> {
        if let Some(id) = self.written_id(ordinal) {
            return Ok(id);
        }
        let place = self.sibling(ordinal);
        let kind = if place.shape() == TURN { Kind::Turn } else { Kind::Blob };
        Ok(kind.id_of(&place.bytes(|_, _| ())?))
    }

    fn summary_and_rest(&self) -> Result<(Option<&[u8]>, &[u8])> {
        let (_, stored) = self.frame.stored(self.ordinal)?;
        if self.shape() != COMMIT {
            return Ok((None, stored));
        }
        let (summary, length) = codec::decode_borrowed(stored)?;
        Ok((Some(summary), &stored[length..]))
    }
}

fn bad_table() -> Error {
    Error::damaged("a stored frame does not match its table")
}
