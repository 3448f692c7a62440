//! The stat cache: what each folder held when it was last scanned.
//!
//! The file is a header and then one record a folder, of which later ones replace earlier ones, so
//! a small change appends little. It is never synced. Each record has a checksum and is true on its
//! own, so whatever a crash leaves costs only time.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use bincode::{BorrowDecode, Decode, Encode};
use rustix::fs::{Stat, Timespec, Timestamps, UTIME_NOW};

use super::rules::{RULE_NAMES, Verdict};
use crate::object::{IdMap, Node, TreeId, codec};
use crate::store::Epoch;

const VERSION: u8 = 1;

/// If this is as it was, so is the file.
#[derive(Clone, Copy, PartialEq, Eq, Encode, Decode)]
pub struct Stamp {
    pub size: u64,
    modified: i64,
    changed: i64,
    inode: u64,
}

impl Stamp {
    #[allow(clippy::unnecessary_cast, reason = "the fields' types differ between systems")]
    pub fn of(stat: &Stat) -> Self {
        let time =
            |seconds: i64, nanos: i64| seconds.saturating_mul(1_000_000_000).saturating_add(nanos);
        Self {
            size: stat.st_size as u64,
            modified: time(stat.st_mtime as i64, stat.st_mtime_nsec as i64),
            changed: time(stat.st_ctime as i64, stat.st_ctime_nsec as i64),
            inode: stat.st_ino as u64,
        }
    }
}

/// When a scan began, by the file system's own clock, however coarse or wrong that is.
#[derive(Clone, Copy)]
pub struct Start(i64);

impl Start {
    pub fn now(cache_file: &File) -> Self {
        let now = Timespec { tv_sec: 0, tv_nsec: UTIME_NOW };
        let times = Timestamps { last_access: now, last_modification: now };
        let stat =
            rustix::fs::futimens(cache_file, &times).and_then(|()| rustix::fs::fstat(cache_file));
        Self(stat.map_or(i64::MIN, |stat| Stamp::of(&stat).modified))
    }

    /// No stamp for what was modified since: it could change again within the same tick, unseen.
    pub fn trusted(self, stat: &Stat) -> Option<Stamp> {
        Some(Stamp::of(stat)).filter(|stamp| stamp.modified.max(stamp.changed) < self.0)
    }
}

/// One folder.
#[derive(Default, Encode, BorrowDecode)]
pub struct Listing<'a> {
    /// While this and `rules` hold, so do the names, and the folder need not be listed.
    pub stamp: Option<Stamp>,
    pub rules: [u8; 32],
    /// Which of [`RULE_NAMES`] it has, ignored or not.
    pub has_rules: [bool; RULE_NAMES.len()],
    /// The stored tree of the entries, unless it would be empty.
    pub tree: Option<TreeId>,
    /// What is not ignored, in order.
    pub entries: Vec<Entry<'a>>,
}

#[derive(Encode, BorrowDecode)]
pub struct Entry<'a> {
    pub name: Cow<'a, [u8]>,
    /// Set for a folder.
    pub folder: Option<Verdict>,
    pub stamp: Option<Stamp>,
    /// It is in the store.
    pub node: Option<Node>,
}

/// The records of a cache file, by folder.
pub struct Cache<'a> {
    header: Vec<u8>,
    records: IdMap<&'a [u8], Record<'a>>,
    /// How long the file is, if it can be appended to.
    length: Option<usize>,
}

struct Record<'a> {
    /// As it stands in the file.
    whole: &'a [u8],
    is_live: AtomicBool,
}

/// What to write once the objects that it names are safely stored.
#[derive(Default)]
pub struct Update {
    replaces_all: bool,
    bytes: Vec<u8>,
}

/// A record's folder, its listing's bytes, and their checksum.
type Fields<'a> = (&'a [u8], &'a [u8], u32);

pub fn read(mut file: &File) -> Vec<u8> {
    let mut bytes = Vec::new();
    // What could not be read is not cached.
    let _ = file.rewind().and_then(|()| file.read_to_end(&mut bytes));
    bytes
}

impl<'a> Cache<'a> {
    /// A cache from another epoch is empty, since objects that it names may have been freed.
    pub fn parse(bytes: &'a [u8], epoch: &Epoch) -> Self {
        let header = codec::encode(&(VERSION, epoch));
        let (mut records, mut rest) = (IdMap::default(), bytes.strip_prefix(&header[..]));
        while let Some(start @ [_, ..]) = rest {
            rest = codec::decode_borrowed::<Fields>(start).ok().map(|((folder, ..), length)| {
                let (whole, rest) = start.split_at(length);
                records.insert(folder, Record { whole, is_live: AtomicBool::new(false) });
                rest
            });
        }
        Self { header, records, length: rest.map(|_| bytes.len()) }
    }

    pub fn listing(&self, folder: &[u8]) -> Option<Listing<'a>> {
        let record = self.records.get(folder)?;
        let ((_, body, found), _) = codec::decode_borrowed::<Fields>(record.whole).ok()?;
        let (listing, _) =
            (found == checksum(folder, body)).then(|| codec::decode_borrowed(body))?.ok()?;
        record.is_live.store(true, Ordering::Relaxed);
        Some(listing)
    }

    /// Adds a folder's listing to `update`, unless the cache has just that.
    pub fn note(&self, update: &mut Update, folder: &[u8], listing: &Listing) {
        let body = codec::encode(listing);
        let whole = codec::encode(&(folder, &body, checksum(folder, &body)));
        match self.records.get(folder) {
            Some(old) if old.whole == whole => return,
            Some(old) => old.is_live.store(false, Ordering::Relaxed),
            None => {}
        }
        update.bytes.extend(whole);
    }

    /// Makes `update` start the file over, if that is torn or a good part of it is out of date.
    pub fn tidy(&self, update: &mut Update) {
        let live = || self.records.values().filter(|record| record.is_live.load(Ordering::Relaxed));
        let live_bytes: usize = live().map(|record| record.whole.len()).sum();
        if self.length.is_none_or(|length| length > live_bytes * 5 / 4 + (64 << 10)) {
            update.replaces_all = true;
            update.bytes.splice(..0, self.header.iter().copied());
            live().for_each(|record| update.bytes.extend(record.whole));
        }
    }
}

impl Update {
    pub fn write(self, mut file: &File) -> io::Result<()> {
        if self.replaces_all {
            file.set_len(0)?;
        }
        file.write_all(&self.bytes)
    }
}

fn checksum(folder: &[u8], body: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(folder);
    hasher.update(body);
    hasher.finalize()
}
