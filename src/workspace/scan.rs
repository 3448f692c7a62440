//! Captures the disk: walks it, reads the files that may have changed, and makes their folders' trees.
//! Nothing is written to the project.

use std::os::fd::AsFd;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use super::cache::{self, Cache, Entry, Start, Update};
use super::path::{self, FilePath};
use super::rules::{RuleTexts, Rules};
use super::walk::{Findings, Folder, Found, Walk};
use super::{Progress, Reason, Skipped, Workspace, disk, tree};
use crate::object::{BlobId, Node, Object, Snapshot, Tree, TreeId};
use crate::store::{Effort, Writer, threads};
use crate::{Context, Result};

/// With a smaller cache than this, starting threads takes longer than the walk.
const PARALLEL_CACHE_BYTES: usize = 48 << 10;
/// A thread takes this many files at a time, so that neighbours are compressed together.
const FILES_AT_ONCE: usize = 64;
/// Each holds a batch of files in memory.
const MOST_THREADS: usize = 6;

/// The files as they are on disk.
pub struct Scan {
    pub snapshot: Snapshot,
    /// The files that are too large or cannot be read.
    pub not_captured: Vec<Skipped>,
    update: Update,
}

impl Workspace {
    /// Stages everything that is not ignored. `stored` is any earlier snapshot that is whole in the store.
    pub fn scan(&self, objects: &mut Writer, stored: Option<Snapshot>) -> Result<Scan> {
        let start = Start::now(&self.cache_file);
        let bytes = cache::read(&self.cache_file);
        let (cache, store) = (Cache::parse(&bytes, objects.began_in()), objects.share());
        let outer = self.outer_rules();
        let rules = Rules::outer(&outer);
        let walk = Walk {
            disk: &self.disk,
            store: &store,
            cache: &cache,
            start,
            max_file_size: self.options.max_file_size,
            is_parallel: bytes.is_empty() || bytes.len() > PARALLEL_CACHE_BYTES,
            findings: Mutex::new(Findings { rules: outer, ..Findings::default() }),
        };
        let found = walk.folder(FilePath::default(), rules, stored.map(|stored| stored.files));
        let mut update = Update::default();
        let root = match found.context(self.disk.path.display())? {
            Found::Settled(node) => tree::folder(node),
            Found::Changed(mut root) => {
                self.read_files(objects, &walk, &mut root)?;
                put_folder(objects, *root, &cache, &mut update)?
            }
        };
        cache.tidy(&mut update);
        let Findings { rules, mut not_captured } =
            walk.findings.into_inner().unwrap_or_else(PoisonError::into_inner);
        not_captured.sort();
        let snapshot = Snapshot {
            files: root.map_or_else(|| objects.put(&Tree::default()), Ok)?,
            ignore_rules: put_rules(objects, rules, stored.map(|stored| stored.ignore_rules))?,
        };
        Ok(Scan { snapshot, not_captured, update })
    }

    /// Spares the next scan this one's work. Every object of `scan` must be durably stored by now.
    pub fn remember(&self, scan: &mut Scan) {
        // A cache that is behind, or torn, costs only time.
        let _ = std::mem::take(&mut scan.update).write(&self.cache_file);
    }

    fn read_files(&self, objects: &mut Writer, walk: &Walk, root: &mut Folder) -> Result<()> {
        let mut files = Vec::new();
        unread(root, &mut files);
        let (done, total) = (AtomicUsize::new(0), files.len());
        let threads = match total.div_ceil(FILES_AT_ONCE) {
            0 | 1 => 1,
            // One more than there are cores, as one is usually waiting for the disk.
            runs => runs.min(rayon::current_num_threads() + 1).min(MOST_THREADS),
        };
        let forks = threads::share(
            threads,
            files.chunks_mut(FILES_AT_ONCE),
            || objects.fork(Effort::Least),
            |fork, run| {
                for (folder, entry) in run {
                    read_file(fork, walk, path::join(folder, &entry.name), entry)?;
                    let done = done.fetch_add(1, Ordering::Relaxed) + 1;
                    self.options.progress.inspect(|report| report(Progress::Read { done, total }));
                }
                Ok(())
            },
        );
        forks?.into_iter().try_for_each(|fork| objects.absorb(fork))
    }
}

fn unread<'f, 'a>(folder: &'f mut Folder<'a>, files: &mut Vec<(&'f FilePath, &'f mut Entry<'a>)>) {
    let Folder { path, listing, changed } = folder;
    let own =
        listing.entries.iter_mut().filter(|entry| entry.folder.is_none() && entry.stamp.is_none());
    files.extend(own.map(|entry| (&*path, entry)));
    changed.iter_mut().for_each(|(_, folder)| unread(folder, files));
}

fn read_file(objects: &mut Writer, walk: &Walk, path: FilePath, entry: &mut Entry) -> Result<()> {
    entry.node = match disk::read(walk.disk.root.as_fd(), &path, walk.max_file_size) {
        Ok(None) => None,
        Ok(Some(file)) if objects.purged().holds_file(&path, &file.bytes) => {
            walk.report(path, Reason::Purged)
        }
        Ok(Some(file)) => {
            entry.stamp = walk.start.trusted(&file.stat);
            match entry.node.filter(|&known| known == file.node()) {
                Some(known) => Some(known),
                None => Some((file.kind)(objects.put_blob(file.bytes)?)),
            }
        }
        Err(reason) => walk.report(path, reason),
    };
    Ok(())
}

fn put_folder(
    objects: &mut Writer,
    Folder { path, mut listing, changed }: Folder,
    cache: &Cache,
    update: &mut Update,
) -> Result<Option<TreeId>> {
    for (position, folder) in changed {
        listing.entries[position].node =
            put_folder(objects, *folder, cache, update)?.map(Node::Tree);
    }
    let entries =
        listing.entries.iter().filter_map(|entry| Some((entry.name.to_vec(), entry.node?)));
    let tree = Tree { entries: entries.collect() };
    listing.tree = match listing.tree {
        _ if tree.entries.is_empty() => None,
        Some(known) if known == tree.id() => Some(known),
        _ => Some(objects.put(&tree)?),
    };
    let names = listing.entries.iter().map(|entry| &entry.name[..]);
    if !names.chain([&path[..]]).any(|name| objects.purged().is_in(name)) {
        cache.note(update, &path, &listing);
    }
    Ok(listing.tree)
}

fn put_rules(objects: &mut Writer, texts: RuleTexts, stored: Option<TreeId>) -> Result<TreeId> {
    let entries = texts.iter().map(|(key, text)| (key.to_vec(), Node::File(BlobId::of(text))));
    let tree = Tree { entries: entries.collect() };
    if let Some(stored) = stored.filter(|&stored| stored == tree.id()) {
        return Ok(stored);
    }
    texts.into_values().try_for_each(|text| objects.put_blob(text).map(drop))?;
    objects.put(&tree)
}
