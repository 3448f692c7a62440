//! Numbered entries: the operation log, as bytes.
//!
//! A row holds a compressed run of entries, under the number of its last. A new entry is a run of one,
//! and runs are merged as they age. Numbers rise, but may have gaps.

use rayon::prelude::*;

use super::compress::{self, Effort};
use super::engine::{Applied, Batch, JOURNAL, Key, Range, Row, Write, journal_key, journal_number};
use super::{Epoch, Store};
use crate::object::codec;
use crate::{Error, Result};

/// How many entries are merged into one row, once as many newer ones exist.
pub const RUN: u64 = 128;
/// A row larger than this, such as a big import's, is left alone.
const LARGEST_MERGED_ROW: usize = 16 << 10;
/// `gc` makes runs of this size.
const GC_RUN_BYTES: usize = 64 << 10;

/// A number and what was written under it. No bytes stand for a run of entries that damage has taken.
pub type Entry = (u64, Vec<u8>);

/// A new entry, as [`super::engine::Batch::entry`] takes it.
pub fn entry(bytes: Vec<u8>) -> Result<Vec<u8>> {
    encode(vec![(0, bytes)], Effort::Least)
}

/// The writes that store these entries, oldest first, under the numbers that they have.
pub fn rows(entries: &[Entry]) -> Result<Vec<(Key, Write)>> {
    let row = |run: &[Entry]| {
        let value = encode(run.to_vec(), Effort::Normal)?;
        Ok((journal_key(run[run.len() - 1].0), Write::Put(value)))
    };
    entries.chunks(RUN as usize).map(row).collect()
}

/// The value of a row. It holds the steps between the numbers, since the last is known from the key.
fn encode(mut entries: Vec<Entry>, effort: Effort) -> Result<Vec<u8>> {
    let mut later = entries.last().map_or(0, |(number, _)| *number);
    for (number, _) in entries.iter_mut().rev() {
        (*number, later) = (later - *number, *number);
    }
    compress::compress(&codec::encode(&entries), effort)
}

fn unreadable(error: Error) -> Error {
    Error::damaged(format!("the operation log: {error}")).with_hint("`convo fsck` lets it go on")
}

fn decode((key, value): &Row) -> Result<Vec<Entry>> {
    let mut entries: Vec<Entry> = codec::decode(&compress::decompress(value).map_err(unreadable)?)?;
    let mut number = journal_number(key)?;
    for (step, _) in entries.iter_mut().rev() {
        number = number
            .checked_sub(*step)
            .ok_or_else(|| Error::damaged("an operation's number is damaged"))?;
        *step = number;
    }
    Ok(entries)
}

/// Expects the numbers that a run skips to be unused, since a writer may have drawn one and not yet
/// committed. Runs never overlap, so it must then draw again.
fn gaps(run: &[Entry]) -> impl Iterator<Item = (Key, Option<Vec<u8>>)> {
    let skipped = run.array_windows().flat_map(|[(before, _), (after, _)]| before + 1..*after);
    skipped.map(|number| (journal_key(number), None))
}

impl Store {
    pub fn journal_entry(&self, number: u64) -> Result<Option<Vec<u8>>> {
        let rows =
            self.engine().rows(Range::new(journal_key(number), vec![JOURNAL + 1]).limit(1))?;
        let entries = rows.first().map(decode).transpose()?.unwrap_or_default();
        Ok(entries.into_iter().find(|(found, _)| *found == number).map(|(_, bytes)| bytes))
    }

    /// Every entry, newest first.
    pub fn journal(&self) -> impl Iterator<Item = Result<Entry>> {
        let (mut page, mut below) = (Vec::new(), Some(vec![JOURNAL + 1]));
        let mut oldest = u64::MAX;
        std::iter::from_fn(move || {
            while page.is_empty() {
                match self.journal_page(below.take()?) {
                    Ok((entries, next)) => (page, below) = (entries, next),
                    Err(error) => return Some(Err(error)),
                }
                page.retain(|(number, _)| *number < oldest);
            }
            page.pop().inspect(|(number, _)| oldest = *number).map(Ok)
        })
    }

    /// Some entries below a key, oldest first, and the key to go on from.
    fn journal_page(&self, below: Vec<u8>) -> Result<(Vec<Entry>, Option<Vec<u8>>)> {
        // The row at `below` is read again, in case older entries were merged into it meanwhile.
        let again = Range::new(below.clone(), vec![JOURNAL + 1]).limit(1);
        let older = Range::new(vec![JOURNAL], below).descending().limit(16);
        let pages = self.engine().scan(&[again, older])?;
        let entries = pages.iter().flatten().rev().map(decode).collect::<Result<Vec<_>>>()?;
        Ok((entries.concat(), pages[1].last().map(|(key, _)| key.clone())))
    }

    /// Puts an empty entry in the place of each row that cannot be read, and if the engine `has_lost_rows`,
    /// at the end of each gap. Returns their numbers.
    pub fn give_up_damaged_entries(&self, has_lost_rows: bool) -> Result<Vec<u64>> {
        let (mut numbers, mut next) = (Vec::new(), None);
        for row in self.engine().pages(Range::prefix(&[JOURNAL]), 256) {
            let row = row?;
            let last = journal_number(&row.0)?;
            let lost = match decode(&row).as_deref() {
                Ok([(first, _), ..]) if has_lost_rows && next.is_some_and(|next| next < *first) => {
                    Some((first - 1, None))
                }
                Ok(_) => None,
                Err(_) => Some((last, Some(row.1))),
            };
            if let Some((number, stored)) = lost {
                let (expected, writes) =
                    (vec![(journal_key(number), stored)], rows(&[(number, Vec::new())])?);
                self.repair(Batch { expected, writes, entry: None })?;
                numbers.push(number);
            }
            next = Some(last + 1);
        }
        Ok(numbers)
    }

    /// Merges the [`RUN`] entries through number `last`.
    pub fn pack_journal(&self, last: u64) -> Result<()> {
        let range = Range::new(journal_key(last.saturating_sub(RUN) + 1), journal_key(last + 1));
        let epoch = self.epoch()?;
        if epoch.is_paused() {
            return Ok(());
        }
        let mut batch = epoch.batch();
        let rows = self.engine().rows(range)?;
        for run in rows.split(|(_, value)| value.len() > LARGEST_MERGED_ROW) {
            if let [earlier @ .., (last_key, _)] = run
                && !earlier.is_empty()
            {
                let entries = run.iter().map(decode).collect::<Result<Vec<_>>>()?.concat();
                batch
                    .expected
                    .extend(run.iter().map(|(key, value)| (key.clone(), Some(value.clone()))));
                batch.expected.extend(gaps(&entries));
                batch.writes.extend(earlier.iter().map(|(key, _)| (key.clone(), Write::Delete)));
                batch.writes.push((last_key.clone(), Write::Put(encode(entries, Effort::Normal)?)));
            }
        }
        self.engine().apply(&batch).map(drop)
    }

    /// Passes every entry, oldest first, through `edit`, which may drop it, and stores them in long runs.
    pub(super) fn rewrite_journal(
        &self,
        epoch: &Epoch,
        edit: &impl Fn(Entry) -> Result<Option<Vec<u8>>>,
    ) -> Result<Applied> {
        let mut batch = epoch.batch();
        let mut runs: Vec<(Vec<Entry>, usize)> = Vec::new();
        for row in self.engine().rows(Range::prefix(&[JOURNAL]))? {
            for (number, bytes) in decode(&row)? {
                let Some(bytes) = edit((number, bytes))? else { continue };
                match runs.last_mut() {
                    Some((run, size)) if *size + bytes.len() <= GC_RUN_BYTES => {
                        *size += bytes.len();
                        run.push((number, bytes));
                    }
                    _ => runs.push((vec![(number, bytes.clone())], bytes.len())),
                }
            }
            batch.writes.push((row.0.clone(), Write::Delete));
            batch.expected.push((row.0, Some(row.1)));
        }
        batch.expected.extend(runs.iter().flat_map(|(run, _)| gaps(run)));
        let rows = runs.into_par_iter().map(|(run, _)| {
            let key = journal_key(run.last().map_or(0, |(number, _)| *number));
            Ok((key, Write::Put(encode(run, Effort::Most)?)))
        });
        batch.writes.extend(rows.collect::<Result<Vec<_>>>()?);
        self.engine().apply(&batch)
    }
}
