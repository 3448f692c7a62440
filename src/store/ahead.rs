//! Reads ahead on a distant engine, where a round trip costs more than some frames too many.
//!
//! There the keys of a lane's frames sort by time, so its latest turns, or all the turns before some
//! frame, are a range. This only fills the cache: whatever it misses is found through the index.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use super::engine::{Key, Range};
use super::frame::Frame;
use super::pack::Lane;
use super::{Store, Writer};
use crate::Result;
use crate::object::Id;

/// How many loose frames, and how many packs, come with a branch's refs.
const LATEST: [usize; 2] = [4, 1];
/// How many of each come when a reader is walking back through a lane.
const EARLIER: usize = 256;

/// What one handle on a store has fetched.
#[derive(Default)]
pub struct Trail {
    has_latest: AtomicBool,
    last_lane: Mutex<Option<Lane>>,
}

impl Writer {
    /// The values of `keys`. The first call also fetches the frames that should hold the lane's tip,
    /// unless `tip` is known and at hand.
    pub fn get_with_lane(&self, keys: &[Key], tip: Option<Id>) -> Result<Vec<Option<Vec<u8>>>> {
        if !self.engine().is_distant()
            || tip.is_some_and(|tip| self.shared.cache.place(tip).is_some())
            || self.trail.has_latest.swap(true, Ordering::Relaxed)
        {
            return self.engine().get_many(keys);
        }
        let latest = [self.lane.loose(), self.lane.packed()].into_iter().zip(LATEST);
        let latest = latest.map(|(prefix, count)| Range::prefix(&prefix).descending().limit(count));
        self.get_with_frames(keys, latest)
    }
}

impl Store {
    /// The values of frames. A second one in a row from the same lane brings those before it along.
    pub(super) fn fetch_frames(&self, keys: &[Key]) -> Result<Vec<Option<Vec<u8>>>> {
        let lane =
            keys.first().and_then(|key| Lane::of(key)).filter(|_| self.engine().is_distant());
        let is_again = |&lane: &Lane| {
            self.trail.last_lane.lock().unwrap_or_else(PoisonError::into_inner).replace(lane)
                == Some(lane)
        };
        let Some(lane) = lane.filter(is_again) else { return self.engine().get_many(keys) };
        let earlier = [lane.loose(), lane.packed()].map(|prefix| {
            let Range { start, end, .. } = Range::prefix(&prefix);
            Range::new(start, end.min(keys[0].clone())).descending().limit(EARLIER)
        });
        self.get_with_frames(keys, earlier)
    }

    /// The values of `keys`, in the same call that brings the frames in `ranges` into the cache.
    fn get_with_frames(
        &self,
        keys: &[Key],
        ranges: impl IntoIterator<Item = Range>,
    ) -> Result<Vec<Option<Vec<u8>>>> {
        let points = keys.iter().map(|key| Range::new(key.clone(), [key, &[0][..]].concat()));
        let ranges: Vec<_> = points.map(|point| point.limit(1)).chain(ranges).collect();
        let mut found = self.engine().scan(&ranges)?;
        // Oldest first, so that a full cache keeps what is wanted next.
        for (key, value) in found.split_off(keys.len()).into_iter().flatten().rev() {
            self.keep_at_hand(key, value);
        }
        Ok(found.into_iter().map(|mut rows| rows.pop().map(|(_, value)| value)).collect())
    }

    /// Puts a stored frame in the cache. A damaged one is an error only to whoever needs it.
    pub(super) fn keep_at_hand(&self, key: Key, value: Vec<u8>) {
        let cache = &self.shared.cache;
        if let Some(frame) = cache.frame(&key).or_else(|| Frame::decode(key, value).ok()) {
            cache.remember(frame.places().filter_map(|at| Some((at.written_id(at.ordinal)?, at))));
        }
    }
}
