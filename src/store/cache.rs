//! The frames that were read lately, and where objects were found in them.
//!
//! Frames never change, so nothing here goes stale until objects are freed, which changes the epoch.

use std::mem;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::Epoch;
use super::engine::Key;
use super::frame::{Frame, Place};
use crate::object::{Id, IdMap};

/// The cache holds two generations of at most this many bytes.
const GENERATION_BYTES: usize = 24 << 20;

#[derive(Default)]
pub struct Cache(Mutex<State>);

#[derive(Default)]
struct State {
    epoch: Option<Epoch>,
    young: Generation,
    old: Generation,
}

#[derive(Default)]
struct Generation {
    frames: IdMap<Key, Arc<Frame>>,
    places: IdMap<Id, Place>,
    bytes: usize,
}

impl Cache {
    pub fn place(&self, id: Id) -> Option<Place> {
        let state = self.lock();
        let place = state.young.places.get(&id).or_else(|| state.old.places.get(&id));
        // A sound copy may have been stored since.
        place.filter(|place| !place.frame.has_failed()).cloned()
    }

    pub fn frame(&self, key: &[u8]) -> Option<Arc<Frame>> {
        let state = self.lock();
        state.young.frames.get(key).or_else(|| state.old.frames.get(key)).cloned()
    }

    /// Keeps these places and their frames.
    pub fn remember(&self, places: impl IntoIterator<Item = (Id, Place)>) {
        let mut state = self.lock();
        // A cleaned object is sought afresh each time, in case the real one has come since.
        for (id, place) in places.into_iter().filter(|(_, place)| !place.is_cleaned()) {
            if !state
                .young
                .frames
                .get(&place.frame.key)
                .is_some_and(|known| Arc::ptr_eq(known, &place.frame))
            {
                if state.young.bytes > GENERATION_BYTES {
                    state.old = mem::take(&mut state.young);
                }
                state.young.bytes += place.frame.weight();
                state.young.frames.insert(place.frame.key.clone(), Arc::clone(&place.frame));
            }
            state.young.places.insert(id, place);
        }
    }

    /// Forgets everything unless it was read in this epoch.
    pub fn enter(&self, epoch: &Epoch) {
        let mut state = self.lock();
        if state.epoch.as_ref() != Some(epoch) {
            *state = State { epoch: Some(epoch.clone()), ..State::default() };
        }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
