//! A few small objects that name one large value over and over can stand for more than any machine holds.
//! What a bundle stands for must therefore be in proportion to what it holds.

use crate::object::{Facts, Id, IdMap, Record};
use crate::repo::fold::fold;
use crate::store::Store;
use crate::{Error, Result};

/// The messages of all its turns together, and the state or the artifacts of any one, may come to this
/// many bytes, and this many times what it holds.
const BASE_BYTES: usize = 256 << 20;
const BYTES_PER_BYTE: usize = 32;

#[derive(Default)]
pub struct Allowance {
    received_bytes: usize,
    message_bytes: usize,
    /// What each object comes to with all that it names, as often as it names it.
    sizes: IdMap<Id, usize>,
}

impl Allowance {
    pub fn receive(&mut self, bytes: usize) {
        self.received_bytes += bytes;
    }

    pub fn admit_turn(&mut self, store: &Store, records: &[Record], facts: &Facts) -> Result<()> {
        self.message_bytes += records.iter().map(|record| record.bytes.len()).sum::<usize>();
        let mut largest = self.message_bytes;
        for tree in [facts.state, facts.shared_state, facts.artifacts].into_iter().flatten() {
            let size = fold(store, &mut self.sizes, tree.cast(), |_, read| {
                read.map(|(own, named)| named.into_iter().fold(own, usize::saturating_add))
            });
            largest = largest.max(size?);
        }
        if largest > BASE_BYTES + BYTES_PER_BYTE * self.received_bytes {
            return Err(Error::invalid("it repeats its content far more often than a bundle may")
                .with_hint("a push or a pull between two stores has no such limit"));
        }
        Ok(())
    }
}
