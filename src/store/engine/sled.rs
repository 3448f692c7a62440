//! A pure-Rust engine. sled admits one process at a time, so the others wait on a file lock.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};

use super::{Applied, Batch, Engine, JOURNAL, Key, Range, Row, admit, journal_key};
use crate::{Context, Error, ErrorKind, Result};

/// Where a compaction builds its copy.
const SPARE: &str = "sled-spare";

pub struct Sled {
    folder: PathBuf,
    /// Locked for each call, which makes the call atomic. `None` while released.
    session: Mutex<Option<Session>>,
    failure: OnceLock<Error>,
}

/// The fields drop in this order, so the database closes before the next process is let in.
struct Session {
    db: sled::Db,
    _turn: File,
}

impl Sled {
    pub fn create(folder: &Path) -> Result<Self> {
        let engine =
            Self { folder: folder.to_owned(), session: Mutex::default(), failure: OnceLock::new() };
        engine.with(|db| Ok(db.flush()?))?;
        Ok(engine)
    }

    pub fn open(folder: &Path) -> Result<Self> {
        // sled would put an empty database in the place of a lost one.
        let path = folder.join("sled");
        if !path.try_exists().context(path.display())? {
            return Err(super::lost_database(&path));
        }
        Ok(Self { folder: folder.to_owned(), session: Mutex::default(), failure: OnceLock::new() })
    }

    fn with<T>(&self, work: impl FnOnce(&sled::Db) -> Result<T>) -> Result<T> {
        let mut slot = self.session.lock().unwrap_or_else(PoisonError::into_inner);
        let session = slot.take().map_or_else(|| self.wait_for_turn(), Ok)?;
        let outcome = work(&session.db);
        match &outcome {
            // Once a write has failed, closing the database would wait for it forever.
            Err(error) if error.kind() == ErrorKind::Io => {
                self.failure.get_or_init(|| {
                    error.clone().with_hint("sled needs a new process after a failed write")
                });
                std::mem::forget(session);
            }
            _ => *slot = Some(session),
        }
        outcome
    }

    fn wait_for_turn(&self) -> Result<Session> {
        self.failure.get().cloned().map_or(Ok(()), Err)?;
        let turn = File::create(self.folder.join("sled.lock")).context(self.folder.display())?;
        turn.lock()?;
        // There is none, unless a compaction was killed.
        let _ = std::fs::remove_dir_all(self.folder.join(SPARE));
        // sled's threads keep its own lock for a moment after a close, and it would not wait for that.
        let path = self.folder.join("sled");
        if let Ok(data) = File::open(path.join("db")) {
            data.lock()?;
            // Closing would not be enough while another thread's new child process shares the file.
            data.unlock()?;
            // sled takes the half-written snapshot of a killed process for its latest, and calls the store damaged.
            for entry in std::fs::read_dir(&path)? {
                let file = entry?.path();
                if file.extension().is_some_and(|extension| extension == "generating") {
                    std::fs::remove_file(file)?;
                }
            }
        }
        let config = sled::Config::new().path(path).cache_capacity(64 << 20).flush_every_ms(None);
        Ok(Session { db: config.open()?, _turn: turn })
    }
}

impl Engine for Sled {
    fn get_many(&self, keys: &[Key]) -> Result<Vec<Option<Vec<u8>>>> {
        self.with(|db| keys.iter().map(|key| get(db, key)).collect())
    }

    fn scan(&self, ranges: &[Range]) -> Result<Vec<Vec<Row>>> {
        self.with(|db| ranges.iter().map(|range| scan(db, range)).collect())
    }

    fn apply(&self, batch: &Batch) -> Result<Applied> {
        self.with(|db| {
            let last_key = || {
                Ok(db.scan_prefix([JOURNAL]).keys().next_back().transpose()?.map(|k| k.to_vec()))
            };
            let applied = admit(batch, |key| get(db, key), last_key)?;
            if let Applied::Done(number) = applied {
                let mut writes = sled::Batch::default();
                for (key, write) in &batch.writes {
                    match write.value(number) {
                        Some(value) => writes.insert(&key[..], &*value),
                        None => writes.remove(&key[..]),
                    }
                }
                if let Some(entry) = &batch.entry {
                    writes.insert(journal_key(number), &entry[..]);
                }
                db.apply_batch(writes)?;
                db.flush()?;
            }
            Ok(applied)
        })
    }

    /// sled cannot shrink in place, so this copies the rows to a new database and swaps the two.
    fn compact(&self) -> Result<()> {
        let mut slot = self.session.lock().unwrap_or_else(PoisonError::into_inner);
        let session = slot.take().map_or_else(|| self.wait_for_turn(), Ok)?;
        let spare = self.folder.join(SPARE);
        let copy = sled::Config::new().path(&spare).flush_every_ms(None).open()?;
        for row in session.db.iter() {
            let (key, value) = row?;
            copy.insert(key, value)?;
        }
        copy.flush()?;
        drop((copy, session.db));
        let (here, exchange) = (rustix::fs::CWD, rustix::fs::RenameFlags::EXCHANGE);
        rustix::fs::renameat_with(here, &spare, here, self.folder.join("sled"), exchange)?;
        File::open(&self.folder)?.sync_all()?;
        Ok(std::fs::remove_dir_all(&spare)?)
    }

    fn is_exclusive(&self) -> bool {
        true
    }

    fn release(&self) {
        self.session.lock().unwrap_or_else(PoisonError::into_inner).take();
    }
}

fn get(db: &sled::Db, key: &[u8]) -> Result<Option<Vec<u8>>> {
    Ok(db.get(key)?.map(|value| value.to_vec()))
}

fn scan(db: &sled::Db, range: &Range) -> Result<Vec<Row>> {
    if range.start >= range.end {
        return Ok(Vec::new());
    }
    let mut rows = db.range(&range.start[..]..&range.end[..]);
    std::iter::from_fn(|| if range.descending { rows.next_back() } else { rows.next() })
        .take(range.limit)
        .map(|row| Ok(row.map(|(key, value)| (key.to_vec(), value.to_vec()))?))
        .collect()
}

impl From<sled::Error> for Error {
    fn from(error: sled::Error) -> Self {
        match error {
            sled::Error::Corruption { .. } => {
                Self::damaged(format!("the store's database is damaged: {error}"))
            }
            _ => Self::io(format!("the store's database failed: {error}")),
        }
    }
}
