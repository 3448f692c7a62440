//! Cleans objects of what was purged as a collection copies them, and derives summaries afresh.

use super::engine::Range;
use super::frame::{BLOB, COMMIT, Item, Shape};
use super::purged::Purged;
use super::{Store, StoredCommit, Summary, chunk, pack};
use crate::Result;
use crate::object::{BlobId, CommitId, Facts, IdMap, IdSet, Kind, Record, Tree, codec};

/// Derives the summary of a commit from its parent, its records and its facts.
pub type Summarize = fn(&Store, Option<&StoredCommit>, &[Record], &Facts) -> Result<Summary>;

pub struct Scrubber<'a> {
    store: &'a Store,
    purged: Purged,
    summarize: Summarize,
    /// Whether each file that was looked at holds anything purged.
    files: IdMap<BlobId, bool>,
    /// The summaries that came out differently, which later turns must build on.
    summaries: IdMap<CommitId, Summary>,
}

impl<'a> Scrubber<'a> {
    pub fn new(store: &'a Store, purged: Purged, summarize: Summarize) -> Self {
        Self { store, purged, summarize, files: IdMap::default(), summaries: IdMap::default() }
    }

    /// Cleans an object in place. Returns the new chunks that it now names.
    pub fn clean(&mut self, item: &mut Item, is_file: bool) -> Result<Vec<Item>> {
        if matches!(item.shape, BLOB | Shape::Chunked) {
            let (id, (_, bytes)) =
                (item.id.cast(), self.store.assemble(item.shape, item.bytes.clone())?);
            let Some(cleaned) = self.purged.clean(id, &bytes) else { return Ok(Vec::new()) };
            let mut items = chunk::items(id, cleaned.into(), true);
            *item = items.pop().expect("the blob comes last");
            return Ok(items);
        }
        let mut bytes = item.bytes.to_vec();
        if is_file && item.shape == Shape::Whole(Kind::Tree) {
            let mut tree: Tree = codec::decode(&bytes)?;
            self.purged.uncapture(&mut tree, |id| {
                if let Some(&is_purged) = self.files.get(&id) {
                    return Ok(is_purged);
                }
                let is_purged = self.store.is_cleaned(id.cast())?
                    || self.purged.clean(id, &self.store.blob(id)?).is_some();
                self.files.insert(id, is_purged);
                Ok(is_purged)
            })?;
            item.references = tree.entries.values().filter_map(|node| node.id()).collect();
            bytes = codec::encode(&tree);
        }
        self.purged.mask(&mut bytes);
        item.is_cleaned |= bytes != item.bytes;
        item.bytes = bytes.into();
        Ok(Vec::new())
    }

    /// Gives a commit a fresh summary. Its parent must have had one.
    pub fn summarize(&mut self, item: &mut Item) -> Result<()> {
        if item.shape != COMMIT {
            return Ok(());
        }
        let commit = self.store.commit(item.id.cast())?;
        let mut parent = self.store.parent(&commit)?;
        if let Some(parent) = &mut parent
            && let Some(summary) = self.summaries.get(&parent.id)
        {
            parent.summary.clone_from(summary);
        }
        let records = self.store.records(&commit)?;
        let summary = (self.summarize)(
            self.store,
            parent.as_ref(),
            &self.purged.clean_records(&records),
            &commit.facts,
        )?;
        if summary != commit.summary {
            self.summaries.insert(commit.id, summary.clone());
        }
        item.summary = Some(summary);
        Ok(())
    }
}

impl Store {
    /// How many objects hold anything that `purged` names.
    pub fn count_holders(&self, purged: &Purged) -> Result<usize> {
        let (mut holders, mut chunks) = (IdSet::default(), IdSet::default());
        for row in self.engine().pages(Range::prefix(&[pack::FRAME]), 32) {
            let (key, value) = row?;
            for item in pack::unpack(key, value)? {
                let holds = match self.assemble(item.shape, item.bytes.clone())? {
                    (Kind::Blob, bytes) => {
                        purged.clean(item.id.cast(), &bytes).is_some_and(|cleaned| cleaned != bytes)
                    }
                    (_, bytes) => purged.is_in(&bytes),
                };
                holders.extend(holds.then_some(item.id));
                chunks.extend(item.references.into_iter().filter(|_| item.shape == Shape::Chunked));
            }
        }
        Ok(holders.difference(&chunks).count())
    }
}
