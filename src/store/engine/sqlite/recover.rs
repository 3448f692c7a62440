//! Gets what can be had out of a database that is itself damaged. Each attempt is made on a copy, which
//! takes the database's place in one transaction.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::PoisonError;
use std::time::Duration;

use rusqlite::backup::Progress;
use rusqlite::{Connection, MAIN_DB, OpenFlags};

use super::{Sqlite, last_journal_number, put, value, wal};
use crate::store::engine::{JOURNAL, Key, Recovery, journal_number};
use crate::{Context, Error, ErrorKind, Result};

/// SQLite's own check does not look at the types of values, nor know what the long ones' ids mean.
const IS_SOUND: &str = "
    SELECT (SELECT * FROM pragma_integrity_check(1)) = 'ok' AND NOT EXISTS (
        SELECT 1 FROM rows WHERE typeof(key) != 'blob' OR typeof(value) != 'blob' AND NOT EXISTS (
            SELECT 1 FROM long WHERE id = rows.value AND typeof(long.value) = 'blob'))";

/// How long a rebuild waits for other processes to close the store.
const PATIENCE: Duration = Duration::from_secs(5);

const NO_PROGRESS: Option<fn(Progress)> = None;

/// The right to mend a database, which one process has at a time.
pub struct Recovering<'a> {
    live: &'a Sqlite,
    /// The folder for the copy that is being tried.
    scratch: PathBuf,
    /// The folder for what is given up, as a last resort.
    damaged: PathBuf,
    _lock: File,
}

impl<'a> Recovering<'a> {
    pub fn begin(live: &'a Sqlite) -> Result<Self> {
        let lock = File::open(live.path.with_file_name("."))?;
        lock.lock()?;
        let [scratch, damaged] = ["salvage", "damaged"].map(|end| live.path.with_extension(end));
        remove_folder(&scratch)?;
        Ok(Self { live, scratch, damaged, _lock: lock })
    }

    pub fn remove_damaged(&self) -> Result<()> {
        remove_folder(&self.damaged)
    }

    pub fn run(&self) -> Result<Recovery> {
        // No connection may be open while the file is copied, since closing a file gives up its locks.
        let loss = || self.live.loss(&self.connect()?);
        let behind = unless_damaged(loss())?.flatten().map(|(last, _)| last);
        if let Some(last) = behind {
            self.salvage_wal(last).and(remove_folder(&self.scratch))?;
        }
        let mut recovery =
            Recovery { is_rebuilt: !is_sound(&self.connect()?)?, ..Recovery::default() };
        if recovery.is_rebuilt {
            let rebuilt = self.rebuild();
            remove_folder(&self.scratch)?;
            recovery.has_lost_rows = rebuilt?;
        }
        let (last, loss) = loss()?.unzip();
        last.map(|last| self.live.mark.write(last)).transpose()?;
        let regained = behind.map_or(0, |before| self.live.mark.read().saturating_sub(before));
        Ok(Recovery { regained, loss, ..recovery })
    }

    fn connect(&self) -> Result<Connection> {
        self.live.connect(OpenFlags::empty())
    }

    /// Takes the WAL with new checksums, if the database is then sound and has entries after `last`.
    fn salvage_wal(&self, last: u64) -> Result<()> {
        let Ok(mut frames) = fs::read(self.live.wal_path()) else { return Ok(()) };
        let copy = Sqlite::open(&self.scratch);
        fs::create_dir(&self.scratch).context(self.scratch.display())?;
        fs::copy(&self.live.path, &copy.path).context(self.scratch.display())?;
        wal::reseal(&mut frames);
        fs::write(copy.wal_path(), frames).context(self.scratch.display())?;
        let is_better =
            |copy: &Connection| Ok(is_sound(copy)? && last_journal_number(copy)? > last);
        if unless_damaged(copy.with(is_better))? == Some(true) {
            return Ok(self.connect()?.restore(MAIN_DB, &copy.path, NO_PROGRESS)?);
        }
        self.keep_damaged(|old| Ok(fs::copy(self.live.wal_path(), old.wal_path()).map(drop)?))
    }

    /// Makes the tables anew from the rows that can be read, and says whether any could not.
    fn rebuild(&self) -> Result<bool> {
        self.live.idle.lock().unwrap_or_else(PoisonError::into_inner).clear();
        let mut old = self.connect()?;
        old.busy_timeout(PATIENCE)?;
        old.execute_batch("PRAGMA locking_mode = EXCLUSIVE; BEGIN IMMEDIATE; COMMIT").map_err(
            |error| {
                Error::from(error).with_hint("end whatever else has the store open, and try again")
            },
        )?;
        fs::create_dir(&self.scratch).context(self.scratch.display())?;
        let copy = Sqlite::create(&self.scratch)?;
        let has_lost_rows = copy.transaction("BEGIN", |new| copy_all(&old, new))?;
        self.keep_damaged(|kept| Ok(old.backup(MAIN_DB, &kept.path, NO_PROGRESS)?))?;
        old.restore(MAIN_DB, &copy.path, NO_PROGRESS)?;
        Ok(has_lost_rows)
    }

    fn keep_damaged(&self, write: impl FnOnce(&Sqlite) -> Result<()>) -> Result<()> {
        self.remove_damaged()?;
        fs::create_dir(&self.damaged)?;
        write(&Sqlite::open(&self.damaged)).context(self.damaged.display())
    }
}

fn remove_folder(folder: &Path) -> Result<()> {
    if folder.exists() { fs::remove_dir_all(folder).context(folder.display()) } else { Ok(()) }
}

fn is_sound(connection: &Connection) -> Result<bool> {
    let verdict = connection.query_row(IS_SOUND, [], |row| row.get(0));
    Ok(unless_damaged(verdict.map_err(Error::from))? == Some(true))
}

/// Says whether some rows may be missing. It fails if none can be read.
fn copy_all(old: &Connection, new: &Connection) -> Result<bool> {
    let failure = match copy_rows(old, new, "", None) {
        Err(error) if error.kind() == ErrorKind::Damaged => error,
        // A damaged pointer may lead to one row twice, and to another not at all.
        met => {
            return Ok(met?
                != new.query_row("SELECT count(*) FROM rows", [], |row| row.get::<_, i64>(0))?);
        }
    };
    // A scan ends at the damage, so short ones come at it from both sides.
    for start in (b'a'..=b'z').flat_map(|first| (0..=u8::MAX).map(move |next| [first, next])) {
        let end = (u16::from_be_bytes(start) + 1).to_be_bytes();
        for order in ["ASC", "DESC"] {
            let filter = format!("WHERE key >= ? AND key < ? ORDER BY key {order}");
            unless_damaged(copy_rows(old, new, &filter, Some([start, end])))?;
        }
    }
    if new.total_changes() == 0 { Err(failure) } else { Ok(true) }
}

/// Returns how many rows it met, with those that it could not copy.
fn copy_rows(
    old: &Connection,
    new: &Connection,
    filter: &str,
    range: Option<[[u8; 2]; 2]>,
) -> Result<i64> {
    let mut statement = old.prepare_cached(&format!("SELECT key, value FROM rows {filter}"))?;
    let mut rows = statement.query(rusqlite::params_from_iter(range.iter().flatten()))?;
    let mut met = 0;
    while let Some(row) = rows.next()? {
        met += 1;
        let is_whole = |key: &Key| {
            key.first().is_some_and(|&first| {
                first.is_ascii_lowercase() && (first != JOURNAL || journal_number(key).is_ok())
            })
        };
        if let Some(key) = row.get(0).ok().filter(is_whole)
            && let Some(value) = unless_damaged(value(old, row.get_ref(1)?))?
        {
            put(new, &key, &value)?;
        }
    }
    Ok(met)
}

/// `None` if the failure is owed to damage, and not to a full disk, say.
fn unless_damaged<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::Damaged => Ok(None),
        result => result.map(Some),
    }
}
