//! The first half of a scan: finds what may have changed, with one `stat` a file and no reading.

use std::io;
use std::os::fd::OwnedFd;
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;
use rustix::fs::FileType;
use rustix::io::Errno;

use super::cache::{Cache, Entry, Listing, Stamp, Start};
use super::disk::{self, Disk};
use super::path::{self, DEEPEST, FilePath};
use super::rules::{RULE_NAMES, RuleTexts, Rules, Verdict};
use super::{Reason, Skipped, tree};
use crate::object::{Node, TreeId};
use crate::store::Store;

pub struct Walk<'a> {
    pub disk: &'a Disk,
    pub store: &'a Store,
    pub cache: &'a Cache<'a>,
    pub start: Start,
    pub max_file_size: u64,
    pub is_parallel: bool,
    pub findings: Mutex<Findings>,
}

#[derive(Default)]
pub struct Findings {
    pub rules: RuleTexts,
    pub not_captured: Vec<Skipped>,
}

pub enum Found<'a> {
    /// All that is under the folder is known already.
    Settled(Option<Node>),
    Changed(Box<Folder<'a>>),
}

/// A folder whose tree must be made again. Its files that have no stamp must be read.
pub struct Folder<'a> {
    pub path: FilePath,
    pub listing: Listing<'a>,
    /// The subfolders that have changed, each with its position among the entries.
    pub changed: Vec<(usize, Box<Self>)>,
}

impl<'a> Walk<'a> {
    /// `stored` is a tree that the folder once had, which spares storing its files again.
    pub fn folder(
        &self,
        path: FilePath,
        mut rules: Rules,
        stored: Option<TreeId>,
    ) -> io::Result<Found<'a>> {
        let handle = match disk::open_folder(&self.disk.root, &path) {
            Err(Errno::NOENT) => return Ok(Found::Settled(None)),
            _ if path::names(&path).count() > DEEPEST => return Err(Errno::NAMETOOLONG.into()),
            handle => handle?,
        };
        let mut listing = self.cache.listing(&path).unwrap_or_else(|| self.stored_listing(stored));
        let mut has_changed = self.list(&handle, &path, &mut listing, &mut rules)?;
        for file in listing.entries.iter_mut().filter(|entry| entry.folder.is_none()) {
            file.stamp.take_if(|stamp| {
                let now = disk::stat(&handle, &file.name).ok().flatten();
                now.as_ref().map(Stamp::of) != Some(*stamp) || stamp.size > self.max_file_size
            });
            has_changed |= file.stamp.is_none();
        }
        drop(handle);

        let mut changed = Vec::new();
        for (position, found) in self.subfolders(&path, &listing, &rules) {
            match found {
                Found::Changed(folder) => changed.push((position, folder)),
                Found::Settled(node) => {
                    has_changed |=
                        std::mem::replace(&mut listing.entries[position].node, node) != node;
                }
            }
        }
        Ok(if has_changed || !changed.is_empty() {
            Found::Changed(Box::new(Folder { path, listing, changed }))
        } else {
            Found::Settled(listing.tree.map(Node::Tree))
        })
    }

    pub fn report(&self, path: FilePath, reason: Reason) -> Option<Node> {
        self.findings().not_captured.push(Skipped { path, reason });
        Some(Node::NotCaptured)
    }

    fn findings(&self) -> std::sync::MutexGuard<'_, Findings> {
        self.findings.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn subfolders(&self, at: &[u8], listing: &Listing, rules: &Rules) -> Vec<(usize, Found<'a>)> {
        let entries = listing.entries.iter().enumerate();
        let folders: Vec<_> = entries
            .filter_map(|(position, entry)| Some((position, entry, entry.folder?)))
            .collect();
        let visit = |&(position, entry, verdict): &(usize, &Entry, Verdict)| {
            let path = || path::join(at, &entry.name);
            let found = self.folder(path(), rules.enter(verdict), tree::folder(entry.node));
            (
                position,
                found.unwrap_or_else(|error| Found::Settled(self.report(path(), error.into()))),
            )
        };
        if self.is_parallel && folders.len() > 1 {
            folders.par_iter().map(visit).collect()
        } else {
            folders.iter().map(visit).collect()
        }
    }

    /// Brings the names in `listing` up to date, and adds the folder's own rules. Says if it had to look.
    fn list(
        &self,
        handle: &OwnedFd,
        at: &[u8],
        listing: &mut Listing,
        rules: &mut Rules,
    ) -> io::Result<bool> {
        let stat = rustix::fs::fstat(handle)?;
        let mut names = None;
        if listing.stamp != Some(Stamp::of(&stat)) {
            let found = names.insert(disk::list(handle)?);
            listing.has_rules = RULE_NAMES.map(|rule| found.iter().any(|(name, _)| name == rule));
        }
        for (name, _) in RULE_NAMES.iter().zip(listing.has_rules).filter(|(_, has)| *has) {
            let key = path::join(at, name);
            if let Some(text) = self.disk.rule_text(&key) {
                self.findings().rules.insert(key.clone(), text.clone());
                rules.add(key, text);
            }
        }
        let has_same_rules = std::mem::replace(&mut listing.rules, rules.digest) == rules.digest;
        let names = match names {
            None if has_same_rules => return Ok(false),
            None => disk::list(handle)?,
            Some(names) => names,
        };
        listing.stamp = self.start.trusted(&stat);
        let mut old = std::mem::take(&mut listing.entries).into_iter().peekable();
        for (name, kind) in names {
            let is_folder = kind == FileType::Directory;
            if !(is_folder || kind.is_file() || kind.is_symlink()) || path::is_reserved(&name) {
                continue;
            }
            while old.next_if(|entry| *entry.name < *name).is_some() {}
            let known =
                old.next_if(|entry| *entry.name == *name && entry.folder.is_some() == is_folder);
            let verdict = match &known {
                Some(entry) if has_same_rules => entry.folder.unwrap_or(Verdict::Kept),
                _ => rules.judge(&path::join(at, &name), is_folder),
            };
            if verdict != Verdict::Ignored {
                let (stamp, node) = known.map_or((None, None), |entry| (entry.stamp, entry.node));
                let folder = is_folder.then_some(verdict);
                listing.entries.push(Entry { name: name.into(), folder, stamp, node });
            }
        }
        Ok(true)
    }

    /// What a stored tree says of a folder that the cache has lost. Nothing in it is trusted to be current.
    fn stored_listing(&self, id: Option<TreeId>) -> Listing<'a> {
        let Some(tree) = id.and_then(|id| self.store.get(id).ok()) else {
            return Listing::default();
        };
        let entries = tree.entries.into_iter().map(|(name, node)| Entry {
            name: name.into(),
            folder: tree::folder(Some(node)).map(|_| Verdict::Kept),
            stamp: None,
            node: Some(node),
        });
        Listing { tree: id, rules: [u8::MAX; 32], entries: entries.collect(), ..Listing::default() }
    }
}
