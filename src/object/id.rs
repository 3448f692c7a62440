//! Ids, typed by what they name, and how they are written.

use std::collections::{HashMap, HashSet};
use std::fmt::{self, Debug, Display};
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::str::FromStr;

use bincode::de::Decoder;
use bincode::de::read::Reader;
use bincode::enc::Encoder;
use bincode::enc::write::Writer;
use bincode::error::{DecodeError, EncodeError};
use bincode::{Decode, Encode};

use super::{Blob, Commit, Kind, List, Source, Tree, Turn};
use crate::Error;

const HEX_DIGITS: &[u8; 16] = b"0123456789abcdef";
/// Change ids use letters that hexadecimal does not, so neither is ever taken for the other.
const CHANGE_DIGITS: &[u8; 16] = b"zyxwvutsrqponmlk";
/// How many digits of an id are shown to people, and the fewest that name one.
const SHORT_DIGITS: usize = 8;

/// The BLAKE3 hash that names a `T`. A plain `Id` names an object of any kind.
///
/// It prints as 64 hexadecimal digits, and takes a precision: `{id:.12}`.
pub struct Id<T = ()>([u8; 32], PhantomData<fn() -> T>);

pub type BlobId = Id<Blob>;
pub type TurnId = Id<Turn>;
pub type TreeId = Id<Tree>;
pub type ListId = Id<List>;
pub type CommitId = Id<Commit>;
pub type SourceId = Id<Source>;

/// Marks the hash of what a model could see when it produced a turn.
pub enum ModelContext {}
pub type ContextId = Id<ModelContext>;

pub type IdMap<K, V> = HashMap<K, V, foldhash::fast::RandomState>;
pub type IdSet<K> = HashSet<K, foldhash::fast::RandomState>;

impl<T> Id<T> {
    pub const fn from_bytes(bytes: [u8; 32]) -> Self {
        Self(bytes, PhantomData)
    }

    pub fn as_bytes(&self) -> &[u8; 32] {
        &self.0
    }

    /// The same hash as the id of another kind, or of any kind.
    pub fn cast<U>(self) -> Id<U> {
        Id::from_bytes(self.0)
    }

    /// The first digits, as shown to people.
    pub fn short(self) -> impl Display {
        fmt::from_fn(move |f| spell(&self.0[..SHORT_DIGITS / 2], HEX_DIGITS, f))
    }
}

impl BlobId {
    pub fn of(bytes: &[u8]) -> Self {
        Kind::Blob.id_of(bytes).cast()
    }
}

/// The identity that a turn keeps through rewrites: the id of its first commit, in the letters k to z.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Encode, Decode)]
pub struct ChangeId(pub CommitId);

impl ChangeId {
    /// The first letters, as shown to people.
    pub fn short(self) -> impl Display {
        fmt::from_fn(move |f| spell(&self.0.0[..SHORT_DIGITS / 2], CHANGE_DIGITS, f))
    }
}

/// The first 8 to 64 digits of an id, as a user typed them.
#[derive(Clone, Debug)]
pub struct IdPrefix(Vec<u8>);

impl IdPrefix {
    pub fn of_commit(text: &str) -> Option<Self> {
        Self::parse(text, HEX_DIGITS)
    }

    pub fn of_bytes(start: &[u8]) -> Self {
        Self(nibbles(start).collect())
    }

    pub fn of_change(text: &str) -> Option<Self> {
        Self::parse(text, CHANGE_DIGITS)
    }

    fn parse(text: &str, digits: &[u8; 16]) -> Option<Self> {
        let value = |c: u8| digits.iter().position(|&d| d == c.to_ascii_lowercase());
        let values: Vec<u8> = text.bytes().map(|c| Some(value(c)? as u8)).collect::<Option<_>>()?;
        (SHORT_DIGITS..=64).contains(&values.len()).then_some(Self(values))
    }

    /// The lowest id that starts with these digits.
    pub fn lowest(&self) -> Id {
        let digit = |at: usize| self.0.get(at).copied().unwrap_or(0);
        Id::from_bytes(std::array::from_fn(|at| digit(2 * at) << 4 | digit(2 * at + 1)))
    }

    pub fn matches<T>(&self, id: Id<T>) -> bool {
        self.0.iter().zip(nibbles(&id.0)).all(|(&typed, actual)| typed == actual)
    }
}

fn nibbles(bytes: &[u8]) -> impl Iterator<Item = u8> {
    bytes.iter().flat_map(|byte| [byte >> 4, byte & 15])
}

fn spell(bytes: &[u8], digits: &[u8; 16], f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let mut text = [0; 64];
    for (slot, nibble) in text.iter_mut().zip(nibbles(bytes)) {
        *slot = digits[usize::from(nibble)];
    }
    f.pad(str::from_utf8(&text[..2 * bytes.len()]).expect("the digits are ASCII"))
}

impl<T> Display for Id<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        spell(&self.0, HEX_DIGITS, f)
    }
}

impl Display for ChangeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        spell(&self.0.0, CHANGE_DIGITS, f)
    }
}

impl<T> FromStr for Id<T> {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        IdPrefix::of_commit(text)
            .filter(|_| text.len() == 64)
            .map(|digits| digits.lowest().cast())
            .ok_or_else(|| {
                Error::invalid(format!("{text:?} is not an id of 64 hexadecimal digits"))
            })
    }
}

impl<T> serde::Serialize for Id<T> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl serde::Serialize for ChangeId {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

// Deriving the traits below would demand them of `T`, which is only a marker.

impl<T> Debug for Id<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(&self.short(), f)
    }
}

impl<T> Clone for Id<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Id<T> {}

impl<T> PartialEq for Id<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> Eq for Id<T> {}

impl<T> PartialOrd for Id<T> {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> Ord for Id<T> {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.0.cmp(&other.0)
    }
}

impl<T> Hash for Id<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write(&self.0[..16]);
    }
}

impl<T> Encode for Id<T> {
    fn encode<E: Encoder>(&self, encoder: &mut E) -> Result<(), EncodeError> {
        encoder.writer().write(&self.0)
    }
}

impl<T, C> Decode<C> for Id<T> {
    #[inline]
    fn decode<D: Decoder<Context = C>>(decoder: &mut D) -> Result<Self, DecodeError> {
        let mut bytes = [0; 32];
        decoder.claim_bytes_read(bytes.len())?;
        decoder.reader().read(&mut bytes)?;
        Ok(Self::from_bytes(bytes))
    }
}

impl<'de, T, C> bincode::BorrowDecode<'de, C> for Id<T> {
    fn borrow_decode<D: Decoder<Context = C>>(decoder: &mut D) -> Result<Self, DecodeError> {
        Self::decode(decoder)
    }
}
