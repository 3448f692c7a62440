//! Gets what can be had out of a database that is itself damaged. Each attempt is made on a copy, which
//! takes the database's place in one transaction.

use std::fs;
use std::path::Path;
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

impl Sqlite {
    pub(super) fn recover_all(&self) -> Result<Recovery> {
        let folder = self.path.with_extension("salvage");
        let clear = || if folder.exists() { fs::remove_dir_all(&folder) } else { Ok(()) };
        clear().context(folder.display())?;
        // No connection may be open while the file is copied, since closing a file gives up its locks.
        let loss = || self.loss(&self.connect(OpenFlags::empty())?);
        let behind = unless_damaged(loss())?.flatten().map(|(last, _)| last);
        if let Some(last) = behind {
            let salvaged = self.salvage_wal(last, &folder);
            salvaged.and(clear().map_err(Error::io)).context(folder.display())?;
        }
        let is_rebuilt = !is_sound(&self.connect(OpenFlags::empty())?)?;
        if is_rebuilt {
            self.rebuild(&folder).and(clear().map_err(Error::io))?;
        }
        let (last, loss) = loss()?.unzip();
        last.map(|last| self.mark.write(last)).transpose()?;
        let regained = behind.map_or(0, |before| self.mark.read().saturating_sub(before));
        Ok(Recovery { regained, is_rebuilt, loss })
    }

    /// Takes the WAL with new checksums, if the database is then sound and has entries after `last`.
    fn salvage_wal(&self, last: u64, folder: &Path) -> Result<()> {
        let copy = Self::open(folder);
        let mut frames = fs::read(self.wal_path()).unwrap_or_default();
        wal::reseal(&mut frames);
        fs::create_dir(folder)?;
        fs::copy(&self.path, &copy.path)?;
        fs::write(copy.wal_path(), frames)?;
        let is_better =
            |copy: &Connection| Ok(is_sound(copy)? && last_journal_number(copy)? > last);
        if unless_damaged(copy.with(is_better))? == Some(true) {
            self.connect(OpenFlags::empty())?.restore(MAIN_DB, &copy.path, None::<fn(Progress)>)?;
        }
        Ok(())
    }

    /// Makes the tables anew from the rows that can be read, and keeps the old ones for a last resort.
    fn rebuild(&self, folder: &Path) -> Result<()> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner).clear();
        let mut old = self.connect(OpenFlags::empty())?;
        old.busy_timeout(PATIENCE)?;
        old.execute_batch("PRAGMA locking_mode = EXCLUSIVE; BEGIN IMMEDIATE; COMMIT").map_err(
            |error| {
                Error::from(error).with_hint("end whatever else has the store open, and try again")
            },
        )?;
        fs::create_dir(folder).context(folder.display())?;
        let copy = Self::create(folder)?;
        copy.transaction("BEGIN", |new| {
            let Err(failure) = copy_rows(&old, new, "", None) else { return Ok(()) };
            // A scan ends at the damage, so short ones come at it from both sides.
            for start in
                (b'a'..=b'z').flat_map(|first| (0..=u8::MAX).map(move |next| [first, next]))
            {
                let end = (u16::from_be_bytes(start) + 1).to_be_bytes();
                for order in ["ASC", "DESC"] {
                    let filter = format!("WHERE key >= ? AND key < ? ORDER BY key {order}");
                    unless_damaged(copy_rows(&old, new, &filter, Some([start, end])))?;
                }
            }
            if new.total_changes() == 0 { Err(failure) } else { Ok(()) }
        })?;
        old.backup(MAIN_DB, self.damaged_path(), None::<fn(Progress)>)?;
        Ok(old.restore(MAIN_DB, &copy.path, None::<fn(Progress)>)?)
    }
}

fn is_sound(connection: &Connection) -> Result<bool> {
    let verdict = connection.query_row(IS_SOUND, [], |row| row.get(0));
    Ok(unless_damaged(verdict.map_err(Error::from))? == Some(true))
}

fn copy_rows(
    old: &Connection,
    new: &Connection,
    filter: &str,
    range: Option<[[u8; 2]; 2]>,
) -> Result<()> {
    let mut statement = old.prepare_cached(&format!("SELECT key, value FROM rows {filter}"))?;
    let mut rows = statement.query(rusqlite::params_from_iter(range.iter().flatten()))?;
    while let Some(row) = rows.next()? {
        let is_whole = |key: &Key| {
            key.first().is_some_and(|&first| first != JOURNAL || journal_number(key).is_ok())
        };
        if let Some(key) = row.get(0).ok().filter(is_whole)
            && let Some(value) = unless_damaged(value(old, row.get_ref(1)?))?
        {
            put(new, &key, &value)?;
        }
    }
    Ok(())
}

/// `None` if the failure is owed to damage, and not to a full disk, say.
fn unless_damaged<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::Damaged => Ok(None),
        result => result.map(Some),
    }
}
