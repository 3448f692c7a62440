//! A source: how to put an imported file back together. A ref holds it, never a commit.

use bincode::{Decode, Encode};

use super::{BlobId, Kind, ListId, Object, Reference, SourceId, Strength};

/// The text of `previous`, then that of `pieces`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct Source {
    pub previous: Option<SourceId>,
    pub pieces: Vec<Piece>,
    /// How the file spelled the text. The pieces themselves are UTF-8.
    pub encoding: Encoding,
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub enum Piece {
    /// A record, shared with the turn that holds it, or a long stretch that no turn holds.
    Record(BlobId),
    /// The bytes between two records.
    Between(Vec<u8>),
    /// The items of an array that the file repeats as it grows.
    List { list: ListId, separator: Vec<u8> },
}

/// UTF-16 is always written with a byte order mark.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub enum Encoding {
    #[default]
    Utf8,
    Utf16Le,
    Utf16Be,
}

impl Object for Source {
    const KIND: Kind = Kind::Source;

    fn references(&self) -> Vec<Reference> {
        let records = self.pieces.iter().filter_map(|piece| match piece {
            Piece::Record(id) => Some(Strength::Strong.to(*id)),
            Piece::List { list, .. } => Some(Strength::Strong.to(*list)),
            Piece::Between(_) => None,
        });
        self.previous.map(|id| Strength::Strong.to(id)).into_iter().chain(records).collect()
    }
}
