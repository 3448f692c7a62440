//! The number of the latest journal entry that was acknowledged, kept outside the database.
//!
//! SQLite takes a damaged WAL for a torn one, and silently drops every transaction from the damage on.
//! A database that is behind its mark has lost writes. The mark is written only once they are durable,
//! and is never synced: it may lag, but it cannot lead.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

pub struct Mark(pub PathBuf);

impl Mark {
    /// 0 if it is missing or not whole.
    pub fn read(&self) -> u64 {
        let bytes = fs::read(&self.0).unwrap_or_default();
        match bytes.as_chunks().0 {
            &[number, inverse] if u64::from_be_bytes(number) == !u64::from_be_bytes(inverse) => {
                u64::from_be_bytes(number)
            }
            _ => 0,
        }
    }

    pub fn write(&self, number: u64) -> std::io::Result<()> {
        let file = File::options().write(true).create(true).truncate(false).open(&self.0)?;
        file.write_all_at([number, !number].map(u64::to_be_bytes).as_flattened(), 0)
    }
}
