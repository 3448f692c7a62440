//! Inside a frame, an object names an earlier one by its distance instead of its 32-byte id.
//!
//! A spliced object is a list of [`Cut`]s, then its canonical bytes with those ids cut out. This works
//! on bytes alone, so it serves every kind of object and always gives back what it was given.

use bincode::{Decode, Encode};

use crate::object::{Id, codec};
use crate::{Error, Result};

#[derive(Encode, Decode)]
struct Cut {
    /// How many bytes stand between the previous cut and this one.
    gap: u32,
    /// How many objects back the named one is.
    distance: u32,
}

/// Appends `bytes` to `out`, less each of `nearby`: ids in their order in `bytes`, with their distances.
pub fn cut(bytes: &[u8], nearby: impl Iterator<Item = (Id, u32)>, out: &mut Vec<u8>) {
    let (mut cuts, mut kept, mut rest) = (Vec::new(), Vec::new(), bytes);
    for (id, distance) in nearby {
        let id = id.as_bytes();
        if let Some(gap) = memchr::memchr_iter(id[0], rest).find(|&at| rest[at..].starts_with(id)) {
            cuts.push(Cut { gap: gap as u32, distance });
            kept.push(&rest[..gap]);
            rest = &rest[gap + id.len()..];
        }
    }
    codec::encode_into(&cuts, out);
    kept.into_iter().chain([rest]).for_each(|piece| out.extend_from_slice(piece));
}

/// Puts the ids back. `id_at` is given each cut's offset in the result, and its distance.
pub fn mend(
    mut spliced: &[u8],
    mut id_at: impl FnMut(usize, u32) -> Result<Id>,
) -> Result<Vec<u8>> {
    let cuts: Vec<Cut> = codec::decode_next(&mut spliced)?;
    let mut bytes = Vec::with_capacity(spliced.len() + cuts.len() * size_of::<Id>());
    for Cut { gap, distance } in cuts {
        let before = spliced.split_off(..gap as usize);
        bytes.extend_from_slice(
            before.ok_or_else(|| Error::damaged("a stored object is cut short"))?,
        );
        let id = id_at(bytes.len(), distance)?;
        bytes.extend_from_slice(id.as_bytes());
    }
    bytes.extend_from_slice(spliced);
    Ok(bytes)
}
