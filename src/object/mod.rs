//! The immutable objects that a history is made of. Plain data: nothing here reads or writes a store.
//!
//! ```text
//! commit ──parent──▶ commit
//!   ├─ turn ──▶ blobs                  what was said
//!   ├─ tree ──▶ trees, blobs           the files
//!   └─ tree ──▶ blobs, lists ──▶ blobs the state and the artifacts
//! ```
//!
//! An object's id is the hash of its kind, its encoding version and its canonical bytes, so the
//! order of the fields and variants in this module is part of the stored format.

pub mod codec;
mod commit;
mod id;
mod list;
mod source;
mod tree;
mod turn;

use bincode::{Decode, Encode};

pub use commit::{Actor, Commit, Facts, FileChange, Link, LinkKind, Rewrite, Snapshot, Time};
pub use id::{
    BlobId, ChangeId, CommitId, ContextId, Id, IdMap, IdPrefix, IdSet, ListId, SourceId, TreeId,
    TurnId,
};
pub use list::List;
pub use source::{Encoding, Piece, Source};
pub use tree::{Node, Tree};
pub use turn::{Entry, EntryKind, Record, Role, Turn};

use crate::Result;

/// The kinds of object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub enum Kind {
    Blob,
    Turn,
    Tree,
    List,
    Commit,
    Source,
}

impl Kind {
    /// The id of the object of this kind that has these canonical bytes.
    pub fn id_of(self, bytes: &[u8]) -> Id {
        // The header is the hash's key: as a prefix it would misalign BLAKE3's SIMD chunks.
        let mut header = [0; 32];
        header[..7].copy_from_slice(&[b'c', b'o', b'n', b'v', b'o', self as u8, codec::VERSION]);
        Id::from_bytes(*blake3::keyed_hash(&header, bytes).as_bytes())
    }

    /// What the object of this kind with these canonical bytes refers to.
    pub fn references(self, bytes: &[u8]) -> Result<Vec<Reference>> {
        Ok(match self {
            Self::Blob => Vec::new(),
            Self::Turn => codec::decode::<Turn>(bytes)?.references(),
            Self::Tree => codec::decode::<Tree>(bytes)?.references(),
            Self::List => codec::decode::<List>(bytes)?.references(),
            Self::Commit => codec::decode::<Commit>(bytes)?.references(),
            Self::Source => codec::decode::<Source>(bytes)?.references(),
        })
    }
}

/// Marks the id of plain bytes: a message as its source wrote it, a state value, a file.
pub enum Blob {}

/// An object with fields, as opposed to a blob.
pub trait Object: Encode + Decode<()> + Sized {
    const KIND: Kind;

    /// The objects that this one names, in the order of its encoding.
    fn references(&self) -> Vec<Reference>;

    fn id(&self) -> Id<Self> {
        Self::KIND.id_of(&codec::encode(self)).cast()
    }
}

/// One object's mention of another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reference {
    pub id: Id,
    pub strength: Strength,
}

/// Whether a store that holds an object must also hold what it refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strength {
    /// Always there.
    Strong,
    /// Workspace files: kept by `gc`, but a transfer may leave them out.
    Files,
    /// A predecessor or fork origin: neither `gc --expire` nor a transfer follows it.
    Weak,
}

impl Strength {
    pub fn to<T>(self, id: Id<T>) -> Reference {
        Reference { id: id.cast(), strength: self }
    }
}
