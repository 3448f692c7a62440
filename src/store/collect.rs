//! Frees space by copying: what is still wanted goes into new, large frames in conversation order, and
//! then one batch deletes every other frame. A crash before that batch leaves only spare copies.

use std::mem;
use std::time::Duration;

use super::engine::{Applied, Key, Range, Write};
use super::frame::{COMMIT, Item};
use super::scrub::{Scrubber, Summarize};
use super::{Effort, Epoch, Store, index, journal, left_out, pack};
use crate::object::{Id, IdSet, Reference, Strength};
use crate::{Error, Result};

/// Copies go to the engine once a stream has this many bytes or objects.
const SPILL_BYTES: usize = 32 << 20;
const SPILL_OBJECTS: usize = 128 << 10;

const SHORTEST_PAUSE: Duration = Duration::from_millis(500);
const PAUSE_PER_OBJECT: Duration = Duration::from_micros(10);

pub struct Collector<'a> {
    store: &'a Store,
    epoch: Epoch,
    /// No journal entry up to this number is still to come. Later ones may land out of order.
    pub settled: u64,
    follows_weak: bool,
    scrubber: Option<Scrubber<'a>>,
    kept: IdSet<Id>,
    /// Named weakly by what is kept. Those that are not kept too are recorded as left out.
    weakly_named: IdSet<Id>,
    /// Conversations, then workspace files, which would thin the conversations' frames out.
    streams: [Stream; 2],
    own_frames: IdSet<Key>,
}

#[derive(Default)]
struct Stream {
    items: Vec<Item>,
    bytes: usize,
}

/// An object whose references are being copied ahead of it.
struct Visit {
    item: Item,
    is_file: bool,
    /// Last first.
    unvisited: Vec<Reference>,
}

impl Store {
    /// Starts a collection. Every write that began before this has either landed or will start again.
    pub fn collector(&self, follows_weak: bool) -> Result<Collector<'_>> {
        let settled = self.journal().next().transpose()?.map_or(0, |(number, _)| number);
        Ok(Collector {
            store: self,
            epoch: self.begin_epoch(|_| Ok(()))?,
            settled,
            scrubber: None,
            follows_weak,
            kept: IdSet::default(),
            weakly_named: IdSet::default(),
            streams: Default::default(),
            own_frames: IdSet::default(),
        })
    }
}

impl Collector<'_> {
    /// Also takes out what was purged, and derives every summary afresh.
    #[must_use]
    pub fn rebuilding(self, summarize: Summarize) -> Self {
        Self {
            scrubber: Some(Scrubber::new(self.store, self.epoch.purged.clone(), summarize)),
            ..self
        }
    }

    /// Keeps these objects and all that they lead to. Commits go first, so that their messages stand
    /// in their order rather than in that of a source or a queue.
    pub fn keep(&mut self, roots: impl IntoIterator<Item = Reference>) -> Result<()> {
        let mut others = Vec::new();
        for root in roots {
            if self.kept.contains(&root.id)
                || self.store.locate(root.id).is_ok_and(|place| place.shape() == COMMIT)
            {
                self.copy(root)?;
            } else {
                others.push(root);
            }
        }
        others.into_iter().try_for_each(|root| self.copy(root))
    }

    /// Passes every journal entry through `edit`, which may drop it, and packs them tightly.
    pub fn rewrite_journal(
        &self,
        edit: impl Fn(journal::Entry) -> Result<Option<Vec<u8>>>,
    ) -> Result<()> {
        // A writer may merge some rows meanwhile.
        while self.store.rewrite_journal(&self.epoch, &edit)? == Applied::Stale {
            if self.store.epoch()? != self.epoch {
                return Err(overtaken());
            }
        }
        Ok(())
    }

    /// Pauses writers, lets `catch_up` keep what they wrote meanwhile, and frees all else.
    /// Returns how many objects are left.
    pub fn finish(mut self, mut catch_up: impl FnMut(&mut Self) -> Result<()>) -> Result<usize> {
        let mut pause = SHORTEST_PAUSE + PAUSE_PER_OBJECT * self.kept.len() as u32;
        loop {
            catch_up(&mut self)?;
            self.spill()?;
            let open = self.epoch.clone();
            self.epoch = open.paused_for(Some(pause));
            if !self.store.change_epoch(&open, &self.epoch)? {
                return Err(overtaken());
            }
            let outcome =
                catch_up(&mut self).and_then(|()| self.spill()).and_then(|()| self.free_the_rest());
            if outcome.is_ok() {
                return Ok(self.kept.len());
            }
            // If the pause is still ours, this was a real failure. Otherwise writers tired of waiting.
            if self.store.change_epoch(&self.epoch, &open)? || self.store.epoch()? != open {
                return outcome.map(|()| 0);
            }
            (self.epoch, pause) = (open, pause * 2);
        }
    }

    /// Copies an object after everything that it names, with a stack of its own, since histories are deep.
    fn copy(&mut self, root: Reference) -> Result<()> {
        let mut stack = Vec::from_iter(self.visit(root, false)?);
        while let Some(visit) = stack.last_mut() {
            if let Some(reference) = visit.unvisited.pop() {
                let next = self.visit(reference, visit.is_file)?;
                stack.extend(next);
            } else if let Some(Visit { mut item, is_file, .. }) = stack.pop() {
                if let Some(scrubber) = &mut self.scrubber {
                    scrubber.summarize(&mut item)?;
                }
                let stream = &mut self.streams[usize::from(is_file)];
                stream.bytes += item.bytes.len();
                stream.items.push(item);
                if stream.bytes >= SPILL_BYTES || stream.items.len() >= SPILL_OBJECTS {
                    self.spill()?;
                }
            }
        }
        Ok(())
    }

    fn visit(
        &mut self,
        Reference { id, strength }: Reference,
        is_file: bool,
    ) -> Result<Option<Visit>> {
        if self.kept.contains(&id) {
            return Ok(None);
        }
        let is_wanted = strength != Strength::Weak || self.follows_weak;
        let place = match is_wanted.then(|| self.store.locate(id)) {
            Some(Ok(place)) => place,
            Some(Err(error)) if strength == Strength::Strong || !self.store.was_left_out(id)? => {
                return Err(error);
            }
            _ => {
                self.weakly_named.insert(id);
                return Ok(None);
            }
        };
        self.kept.insert(id);
        let (mut item, is_file) =
            (self.store.item_at(&place)?, is_file || strength == Strength::Files);
        if let Some(scrubber) = &mut self.scrubber {
            let mut new_chunks = scrubber.clean(&mut item, is_file)?;
            new_chunks.retain(|chunk| self.kept.insert(chunk.id));
            self.streams[usize::from(is_file)].items.append(&mut new_chunks);
        }
        let mut unvisited = item.strengths()?;
        if item.shape == COMMIT {
            // Earlier turns and versions go ahead of this one's messages.
            unvisited.rotate_left(1);
        }
        unvisited.reverse();
        Ok(Some(Visit { item, is_file, unvisited }))
    }

    fn spill(&mut self) -> Result<()> {
        for stream in &mut self.streams {
            let mut frames = pack::frames(&stream.items, Effort::Most)?;
            if !frames.is_empty()
                && self.store.apply_with_frames(self.epoch.batch(), &mut frames, None)?
                    == Applied::Stale
            {
                return Err(overtaken());
            }
            self.own_frames.extend(frames.into_iter().map(|frame| frame.key));
            mem::take(stream);
        }
        Ok(())
    }

    fn free_the_rest(&self) -> Result<()> {
        let mut batch = self.epoch.handover(&self.epoch.successor());
        let mut other_frames = IdSet::default();
        for row in self.store.engine().pages(Range::prefix(&[index::INDEX]), 16 << 10) {
            let (key, _) = row?;
            let (frame, _) = index::parse(&key)?;
            if !self.own_frames.contains(&frame) {
                batch.writes.push((key, Write::Delete));
                other_frames.insert(frame);
            }
        }
        batch.writes.extend(other_frames.into_iter().map(|key| (key, Write::Delete)));
        let old_records = self.store.engine().rows(Range::prefix(&[left_out::LEFT_OUT]))?;
        batch.writes.extend(old_records.into_iter().map(|(key, _)| (key, Write::Delete)));
        batch
            .writes
            .extend(self.weakly_named.difference(&self.kept).map(|&id| left_out::record(id)));
        match self.store.engine().apply(&batch)? {
            Applied::Done(_) => Ok(()),
            Applied::Stale => Err(overtaken()),
        }
    }
}

fn overtaken() -> Error {
    Error::conflict("another gc or purge has started on this store").with_hint("let it finish")
}
