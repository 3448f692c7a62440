//! Weakly named objects that a transfer or `gc --expire` left out on purpose. The store notes each, so
//! that their absence can be told from damage.

use super::Store;
use super::engine::{Key, Write};
use crate::Result;
use crate::object::Id;

pub(super) const LEFT_OUT: u8 = b'x';
const ID_BYTES: usize = 12;

fn key(id: Id) -> Key {
    [&[LEFT_OUT], &id.as_bytes()[..ID_BYTES]].concat()
}

/// The write that notes an object as left out.
pub(super) fn record(id: Id) -> (Key, Write) {
    (key(id), Write::Put(Vec::new()))
}

impl Store {
    pub fn was_left_out(&self, id: Id) -> Result<bool> {
        Ok(self.engine().get(&key(id))?.is_some())
    }
}
