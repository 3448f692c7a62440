//! A list: a state value that grows, stored as a change to its previous value.

use bincode::{Decode, Encode};

use super::{BlobId, Kind, ListId, Object, Reference, Strength};

/// The first `kept` items of `previous`, then `appended`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct List {
    pub previous: Option<ListId>,
    pub kept: u64,
    pub appended: Vec<BlobId>,
}

impl Object for List {
    const KIND: Kind = Kind::List;

    fn references(&self) -> Vec<Reference> {
        let previous = self.previous.map(|id| Strength::Strong.to(id));
        previous
            .into_iter()
            .chain(self.appended.iter().map(|&id| Strength::Strong.to(id)))
            .collect()
    }
}
