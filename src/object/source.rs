//! A source: how to put an imported file back together. A ref holds it, never a commit.

use bincode::{Decode, Encode};

use super::{BlobId, Kind, Object, Reference, SourceId, Strength};

/// The bytes of `previous`, then those of `pieces`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct Source {
    pub previous: Option<SourceId>,
    pub pieces: Vec<Piece>,
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub enum Piece {
    /// A record, shared with the turn that holds it.
    Record(BlobId),
    /// The bytes between two records.
    Between(Vec<u8>),
}

impl Object for Source {
    const KIND: Kind = Kind::Source;

    fn references(&self) -> Vec<Reference> {
        let records = self.pieces.iter().filter_map(|piece| match piece {
            Piece::Record(id) => Some(Strength::Strong.to(*id)),
            Piece::Between(_) => None,
        });
        self.previous.map(|id| Strength::Strong.to(id)).into_iter().chain(records).collect()
    }
}
