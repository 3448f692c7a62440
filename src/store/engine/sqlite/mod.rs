//! The default engine: SQLite in WAL mode, fully synchronous.
//!
//! Most processes write once and exit, so a connection does not checkpoint when it closes, which
//! would take three more fsyncs. The next process must then read the whole WAL to open the store,
//! so the WAL is kept short.

mod mark;
mod recover;
mod wal;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;
use std::{fs, io};

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension, ToSql};
use rustix::fs::Access;

use self::mark::Mark;
use self::recover::Recovering;
use super::group::Writers;
use super::{
    Applied, Batch, Engine, JOURNAL, Key, Range, Recovery, Row, admit, journal_key, journal_number,
};
use crate::{Error, Result};

/// A b-tree without row ids reads a whole row to compare its key, so long values stand in a table
/// of their own, and `rows` holds their id in place of their bytes.
const SCHEMA: &str = "
    PRAGMA journal_mode = WAL;
    CREATE TABLE IF NOT EXISTS rows(key BLOB PRIMARY KEY, value) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS long(id INTEGER PRIMARY KEY, value);";
const LONGEST_INLINE_VALUE: usize = 256;

/// A process checkpoints if the WAL has this many pages. It looks before its first write, and then
/// every so many, so that an application that stays open does not slow the commands beside it.
const WAL_PAGES: i64 = 64;
const WAL_CHECK_EVERY: u64 = 8;
/// A process that leaves a WAL file larger than this checkpoints as it closes. So does the one that
/// makes the database, which can then do without its WAL.
const WAL_FILE_BYTES: u64 = 512 * 1024;

const BUSY_PAUSE: Duration = Duration::from_micros(250);
/// About ten minutes of pauses.
const BUSY_TRIES: i32 = 2_000_000;

pub struct Sqlite {
    path: PathBuf,
    /// This handle made the database.
    is_new: bool,
    mark: Mark,
    idle: Mutex<Vec<Connection>>,
    /// Threads queue here, which is cheaper than polling SQLite's lock.
    writers: Writers,
    writes: AtomicU64,
}

impl Sqlite {
    pub fn create(folder: &Path) -> Result<Self> {
        let mut engine = Self::open(folder);
        engine.is_new = true;
        let connection = engine.connect(OpenFlags::SQLITE_OPEN_CREATE)?;
        connection.execute_batch(SCHEMA)?;
        engine.park(connection);
        Ok(engine)
    }

    pub fn open(folder: &Path) -> Self {
        Self {
            path: folder.join("store.sqlite"),
            is_new: false,
            mark: Mark(folder.join("store.latest")),
            idle: Mutex::default(),
            writers: Writers::default(),
            writes: AtomicU64::new(0),
        }
    }

    fn connect(&self, flags: OpenFlags) -> Result<Connection> {
        let flags = flags | OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        // SQLite would take an empty file for a new database, and delete the WAL beside it.
        let is_lost = match fs::metadata(&self.path) {
            Ok(file) => file.len() == 0,
            Err(error) => error.kind() == io::ErrorKind::NotFound,
        };
        if is_lost && !self.is_new {
            return Err(super::lost_database(&self.path));
        }
        // SQLite cannot make its WAL in a read-only folder. With none there, the database is all there is.
        let is_frozen = rustix::fs::access(self.path.with_file_name("."), Access::WRITE_OK)
            .is_err()
            && !self.wal_path().exists();
        let mut connection = if is_frozen {
            let path = percent_encode(self.path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
            Connection::open_with_flags(
                format!("file:{path}?immutable=1"),
                flags | OpenFlags::SQLITE_OPEN_URI,
            )?
        } else {
            Connection::open_with_flags(&self.path, flags)?
        };
        connection.set_db_config(SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        connection.busy_handler(Some(|tries| {
            std::thread::sleep(BUSY_PAUSE);
            tries < BUSY_TRIES
        }))?;
        // The cache grows only as needed. A large import touches every page of the index in each batch.
        connection.execute_batch(
            "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA cache_size = -24000",
        )?;
        Ok(connection)
    }

    fn connect_unless_behind(&self) -> Result<Connection> {
        let connection = self.connect(OpenFlags::empty())?;
        match self.loss(&connection)? {
            None => Ok(connection),
            Some((_, loss)) => Err(Error::damaged(loss)
                .with_hint("`convo fsck` gets back what it can, and goes on without the rest")),
        }
    }

    /// If the database is behind its mark, its last entry's number, and what is lost in words.
    fn loss(&self, connection: &Connection) -> Result<Option<(u64, String)>> {
        let marked = self.mark.read();
        let last = last_journal_number(connection)?;
        Ok((last < marked).then(|| {
            let cause = "store.sqlite-wal is damaged or missing, or store.sqlite is an older copy";
            (last, format!("the operations after {last}, through {marked}, are missing: {cause}"))
        }))
    }

    fn wal_path(&self) -> PathBuf {
        self.path.with_extension("sqlite-wal")
    }

    fn park(&self, connection: Connection) {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner).push(connection);
    }

    /// Runs `work` on an idle connection. One that failed is closed, which rolls it back.
    fn with<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner).pop();
        let connection = idle.map_or_else(|| self.connect_unless_behind(), Ok)?;
        let result = work(&connection)?;
        self.park(connection);
        Ok(result)
    }

    fn transaction<T>(
        &self,
        begin: &str,
        work: impl FnOnce(&Connection) -> Result<T>,
    ) -> Result<T> {
        self.with(|connection| {
            connection.prepare_cached(begin)?.execute([])?;
            let result = work(connection)?;
            connection.prepare_cached("COMMIT")?.execute([])?;
            Ok(result)
        })
    }

    /// Answers all the questions from one moment. A single one has that without a transaction.
    fn read<Q, A>(
        &self,
        questions: &[Q],
        answer: impl Fn(&Connection, &Q) -> Result<A>,
    ) -> Result<Vec<A>> {
        let all =
            |connection: &Connection| questions.iter().map(|one| answer(connection, one)).collect();
        if questions.len() > 1 { self.transaction("BEGIN", all) } else { self.with(all) }
    }

    /// Checkpoints a long WAL, so that the write that follows starts it over.
    fn shorten_wal(&self) -> Result<()> {
        self.with(|connection| {
            let pages: i64 =
                connection.query_row("PRAGMA wal_checkpoint(NOOP)", [], |row| row.get(1))?;
            if pages >= WAL_PAGES {
                connection.execute_batch("PRAGMA wal_checkpoint(PASSIVE)")?;
            }
            Ok(())
        })
    }
}

impl Engine for Sqlite {
    fn get_many(&self, keys: &[Key]) -> Result<Vec<Option<Vec<u8>>>> {
        self.read(keys, |connection, key| get(connection, key))
    }

    fn scan(&self, ranges: &[Range]) -> Result<Vec<Vec<Row>>> {
        self.read(ranges, scan)
    }

    fn apply(&self, batch: &Batch) -> Result<Applied> {
        self.writers.apply(batch, |batches| {
            if self.writes.fetch_add(1, Ordering::Relaxed).is_multiple_of(WAL_CHECK_EVERY) {
                self.shorten_wal()?;
            }
            let outcomes: Vec<_> = self.transaction("BEGIN IMMEDIATE", |connection| {
                batches.iter().map(|batch| apply(connection, batch)).collect()
            })?;
            if let Some(Applied::Done(number)) =
                outcomes.iter().rfind(|outcome| matches!(outcome, Applied::Done(1..)))
            {
                // The write is durable, whatever becomes of its mark.
                let _ = self.mark.write(*number);
            }
            Ok(outcomes)
        })
    }

    fn recover(&self) -> Result<Recovery> {
        Recovering::begin(self)?.run()
    }

    fn remove_copies(&self) -> Result<()> {
        Recovering::begin(self)?.remove_damaged()
    }

    fn compact(&self) -> Result<()> {
        self.with(|connection| {
            Ok(connection.execute_batch("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")?)
        })
    }
}

impl Drop for Sqlite {
    fn drop(&mut self) {
        let wal = fs::metadata(self.wal_path()).map_or(0, |file| file.len());
        let idle = self.idle.get_mut().unwrap_or_else(PoisonError::into_inner);
        if let Some(last) = idle.last()
            && (wal == 0 || wal > WAL_FILE_BYTES || self.is_new)
        {
            // An ordinary close also removes SQLite's side files. If this fails, they merely stay.
            let _ = last.set_db_config(SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false);
        }
    }
}

fn apply(connection: &Connection, batch: &Batch) -> Result<Applied> {
    let applied = admit(batch, |key| get(connection, key), || last_journal_key(connection))?;
    if let Applied::Done(number) = applied {
        for (key, write) in &batch.writes {
            match write.value(number) {
                Some(value) => put(connection, key, &value)?,
                None => delete(connection, key)?,
            }
        }
        if let Some(entry) = &batch.entry {
            put(connection, &journal_key(number), entry)?;
        }
    }
    Ok(applied)
}

fn get(connection: &Connection, key: &[u8]) -> Result<Option<Vec<u8>>> {
    let mut statement = connection.prepare_cached("SELECT value FROM rows WHERE key = ?")?;
    let mut rows = statement.query([key])?;
    rows.next()?.map(|row| value(connection, row.get_ref(0)?)).transpose()
}

fn scan(connection: &Connection, range: &Range) -> Result<Vec<Row>> {
    let mut statement = connection.prepare_cached(if range.descending {
        "SELECT key, value FROM rows WHERE key >= ? AND key < ? ORDER BY key DESC"
    } else {
        "SELECT key, value FROM rows WHERE key >= ? AND key < ? ORDER BY key"
    })?;
    let mut rows = statement.query([&range.start, &range.end])?;
    let mut found = Vec::new();
    while found.len() < range.limit
        && let Some(row) = rows.next()?
    {
        found.push((row.get(0)?, value(connection, row.get_ref(1)?)?));
    }
    Ok(found)
}

fn value(connection: &Connection, stored: ValueRef) -> Result<Vec<u8>> {
    match stored {
        ValueRef::Blob(bytes) => Ok(bytes.to_vec()),
        ValueRef::Integer(id) => {
            let mut statement = connection.prepare_cached("SELECT value FROM long WHERE id = ?")?;
            Ok(statement.query_row([id], |row| row.get(0))?)
        }
        _ => Err(Error::damaged("SQLite holds a value of the wrong type")),
    }
}

fn last_journal_key(connection: &Connection) -> Result<Option<Key>> {
    let mut statement = connection.prepare_cached("SELECT max(key) FROM rows WHERE key < ?")?;
    let last: Option<Key> = statement.query_row([[JOURNAL + 1]], |row| row.get(0))?;
    Ok(last.filter(|key| key.first() == Some(&JOURNAL)))
}

fn last_journal_number(connection: &Connection) -> Result<u64> {
    last_journal_key(connection)?.map_or(Ok(0), |key| journal_number(&key))
}

fn put(connection: &Connection, key: &[u8], value: &[u8]) -> Result<()> {
    let stored: &dyn ToSql = if value.len() <= LONGEST_INLINE_VALUE {
        &value
    } else {
        &connection.prepare_cached("INSERT INTO long(value) VALUES (?)")?.insert([value])?
    };
    let mut insert = connection.prepare_cached("INSERT OR IGNORE INTO rows VALUES (?, ?)")?;
    if insert.execute((key, stored))? == 0 {
        delete_long_value(connection, key)?;
        connection.prepare_cached("REPLACE INTO rows VALUES (?, ?)")?.execute((key, stored))?;
    }
    Ok(())
}

fn delete(connection: &Connection, key: &[u8]) -> Result<()> {
    delete_long_value(connection, key)?;
    connection.prepare_cached("DELETE FROM rows WHERE key = ?")?.execute([key])?;
    Ok(())
}

fn delete_long_value(connection: &Connection, key: &[u8]) -> Result<()> {
    let mut statement = connection.prepare_cached("SELECT value FROM rows WHERE key = ?")?;
    let id = statement.query_row([key], |row| Ok(row.get_ref(0)?.as_i64().ok())).optional()?;
    if let Some(id) = id.flatten() {
        connection.prepare_cached("DELETE FROM long WHERE id = ?")?.execute([id])?;
    }
    Ok(())
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) | None => {
                Self::damaged(format!("the store's database is damaged: {error}"))
                    .with_hint("`convo fsck` saves what it can; failing that, go on from a backup")
            }
            Some(code) => {
                let failure = Self::io(format!("the store's database failed: {error}"));
                match code {
                    ErrorCode::ReadOnly | ErrorCode::CannotOpen => failure.with_hint(
                        "if the store's folder is read-only, copy it to where you can write",
                    ),
                    ErrorCode::SystemIoFailure => failure.with_hint("the disk may be full"),
                    _ => failure,
                }
            }
        }
    }
}
