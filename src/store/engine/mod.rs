//! The seam under the store: ordered byte keys, and one atomic, durable way to write them.

mod group;
mod postgres;
mod sled;
mod sqlite;

use std::fmt;
use std::path::Path;

pub use self::postgres::Postgres;
pub use self::sled::Sled;
pub use self::sqlite::Sqlite;
use crate::{Error, Result};

pub type Key = Vec<u8>;

/// A key and its value.
pub type Row = (Key, Vec<u8>);

/// The first byte of the keys under which an engine numbers journal entries.
pub const JOURNAL: u8 = b'o';

/// A database. Each call sees one moment of it.
pub trait Engine: Send + Sync {
    /// The value of each key.
    fn get_many(&self, keys: &[Key]) -> Result<Vec<Option<Vec<u8>>>>;

    /// The rows of each range.
    fn scan(&self, ranges: &[Range]) -> Result<Vec<Vec<Row>>>;

    /// Makes all of the batch's writes durable, or none of them.
    fn apply(&self, batch: &Batch) -> Result<Applied>;

    /// Returns the space of deleted rows to the file system, and their bytes with it.
    fn compact(&self) -> Result<()>;

    /// Checks the database itself, gets back what it can of any damage, and goes on without the rest.
    /// If acknowledged writes have gone missing, every other call fails until this one.
    fn recover(&self) -> Result<Recovery> {
        Ok(Recovery::default())
    }

    /// Removes any copy of the database that [`Self::recover`] has left.
    fn remove_copies(&self) -> Result<()> {
        Ok(())
    }

    /// Whether other processes wait while this one has the engine open.
    fn is_exclusive(&self) -> bool {
        false
    }

    /// Whether each call crosses a network, so that reading too much beats reading twice.
    fn is_distant(&self) -> bool {
        false
    }

    /// Lets waiting processes in, until the next call.
    fn release(&self) {}
}

/// The keys from `start` up to, but not including, `end`.
#[derive(Clone, Debug)]
pub struct Range {
    pub start: Key,
    pub end: Key,
    pub limit: usize,
    pub descending: bool,
}

/// Writes that happen together, provided that nothing they rely on has changed.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    /// The values that these keys must still have. `None` is absence.
    pub expected: Vec<(Key, Option<Vec<u8>>)>,
    /// Applied in order.
    pub writes: Vec<(Key, Write)>,
    /// A journal entry, for the engine to store under [`journal_key`] of the next number.
    ///
    /// The engine picks the number so that writers need not agree on a counter.
    pub entry: Option<Vec<u8>>,
}

#[derive(Clone, Debug)]
pub enum Write {
    Put(Vec<u8>),
    /// Puts the value, followed by the number of the batch's entry as 8 big-endian bytes.
    PutNumbered(Vec<u8>),
    Delete,
}

/// What became of a [`Batch`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Applied {
    /// Written, with the number that its entry got, or 0 if it had none.
    Done(u64),
    /// An expectation failed, so nothing was written.
    Stale,
}

/// What came of [`Engine::recover`].
#[derive(Debug, Default)]
pub struct Recovery {
    /// How many journal entries are back.
    pub regained: u64,
    /// The database's own structure was damaged, and is new.
    pub is_rebuilt: bool,
    /// Not all of the old one could be read.
    pub has_lost_rows: bool,
    /// What is still missing, in words.
    pub loss: Option<String>,
}

/// The engines that keep a store in a folder.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum EngineKind {
    /// The fastest, and open to many processes at once
    #[default]
    Sqlite,
    /// Pure Rust; processes take turns
    Sled,
}

impl EngineKind {
    pub fn create(self, folder: &Path) -> Result<Box<dyn Engine>> {
        match self {
            Self::Sqlite => Ok(Box::new(Sqlite::create(folder)?)),
            Self::Sled => Ok(Box::new(Sled::create(folder)?)),
        }
    }

    pub fn open(self, folder: &Path) -> Result<Box<dyn Engine>> {
        match self {
            Self::Sqlite => Ok(Box::new(Sqlite::open(folder))),
            Self::Sled => Ok(Box::new(Sled::open(folder)?)),
        }
    }
}

fn lost_database(path: &Path) -> crate::Error {
    crate::Error::damaged(format!("the store's database, {}, is missing or empty", path.display())).with_hint(
        "put it back; or move the store's folder aside, and then `convo clone --mirror BACKUP .` or `convo init`",
    )
}

impl fmt::Display for EngineKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Sqlite => "sqlite",
            Self::Sled => "sled",
        })
    }
}

impl dyn Engine {
    pub fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        Ok(self.get_many(&[key.to_vec()])?.pop().flatten())
    }

    pub fn rows(&self, range: Range) -> Result<Vec<Row>> {
        Ok(self.scan(&[range])?.pop().unwrap_or_default())
    }

    /// The rows of an ascending range, read so many at a time.
    pub fn pages(&self, range: Range, size: usize) -> impl Iterator<Item = Result<Row>> {
        let (mut rest, mut page) = (Some(range.limit(size)), Vec::new().into_iter());
        std::iter::from_fn(move || {
            if page.len() == 0 {
                let range = rest.take()?;
                let rows = match self.rows(range.clone()) {
                    Ok(rows) => rows,
                    Err(error) => return Some(Err(error)),
                };
                rest = rows
                    .get(size - 1)
                    .map(|(last, _)| Range { start: [last, &[0][..]].concat(), ..range });
                page = rows.into_iter();
            }
            page.next().map(Ok)
        })
    }
}

impl Range {
    pub fn new(start: Key, end: Key) -> Self {
        Self { start, end, limit: usize::MAX, descending: false }
    }

    /// The keys that start with `prefix`, which must have a byte below 255.
    pub fn prefix(prefix: &[u8]) -> Self {
        let last =
            prefix.iter().rposition(|&byte| byte < u8::MAX).expect("keys start with a letter");
        let mut end = prefix[..=last].to_vec();
        end[last] += 1;
        Self::new(prefix.to_vec(), end)
    }

    #[must_use]
    pub fn limit(self, limit: usize) -> Self {
        Self { limit, ..self }
    }

    #[must_use]
    pub fn descending(self) -> Self {
        Self { descending: true, ..self }
    }
}

impl Write {
    /// The value to store, given the number of the batch's entry.
    pub fn value(&self, number: u64) -> Option<std::borrow::Cow<'_, [u8]>> {
        match self {
            Self::Put(value) => Some(value.into()),
            Self::PutNumbered(value) => Some([value, &number.to_be_bytes()[..]].concat().into()),
            Self::Delete => None,
        }
    }
}

pub fn journal_key(number: u64) -> Key {
    [&[JOURNAL], &number.to_be_bytes()[..]].concat()
}

pub fn journal_number(key: &[u8]) -> Result<u64> {
    let number = key.get(1..).and_then(|digits| digits.try_into().ok());
    number.map(u64::from_be_bytes).ok_or_else(|| Error::damaged("an operation's number is damaged"))
}

/// Decides a batch for an engine that holds its only write lock: the number for its entry, if it may go ahead.
fn admit(
    batch: &Batch,
    get: impl Fn(&[u8]) -> Result<Option<Vec<u8>>>,
    last_journal_key: impl FnOnce() -> Result<Option<Key>>,
) -> Result<Applied> {
    for (key, expected) in &batch.expected {
        if get(key)? != *expected {
            return Ok(Applied::Stale);
        }
    }
    if batch.entry.is_none() {
        return Ok(Applied::Done(0));
    }
    Ok(Applied::Done(last_journal_key()?.map_or(Ok(0), |key| journal_number(&key))? + 1))
}
