//! A tree: sorted names to objects. It serves workspace snapshots, state and artifacts.

use std::collections::BTreeMap;

use bincode::{Decode, Encode};

use super::{BlobId, Id, Kind, ListId, Object, Reference, Strength, TreeId};

#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct Tree {
    /// Names are bytes, since file names need not be UTF-8.
    pub entries: BTreeMap<Vec<u8>, Node>,
}

/// What a name in a tree stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Encode, Decode)]
pub enum Node {
    File(BlobId),
    Executable(BlobId),
    /// The blob holds the link's target.
    Symlink(BlobId),
    Tree(TreeId),
    List(ListId),
    /// Something was there but could not be saved, which is never the same as absent.
    NotCaptured,
}

impl Node {
    pub fn id(self) -> Option<Id> {
        match self {
            Self::File(id) | Self::Executable(id) | Self::Symlink(id) => Some(id.cast()),
            Self::Tree(id) => Some(id.cast()),
            Self::List(id) => Some(id.cast()),
            Self::NotCaptured => None,
        }
    }
}

impl Object for Tree {
    const KIND: Kind = Kind::Tree;

    fn references(&self) -> Vec<Reference> {
        self.entries.values().filter_map(|node| Some(Strength::Strong.to(node.id()?))).collect()
    }
}
