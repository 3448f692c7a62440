//! A branch's queue: what its next commit will take.

use std::collections::BTreeMap;

use super::{Line, RefValue, Transaction, View};
use crate::Result;
use crate::object::{Entry, Node, Record, Turn, codec};
use crate::store::{Store, Writer};

/// New values for keys of the state or the artifacts. `None` removes the key.
pub type KeyChanges = BTreeMap<Vec<u8>, Option<Node>>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Queue {
    pub entries: Vec<Entry>,
    pub state: KeyChanges,
    pub artifacts: KeyChanges,
}

impl Queue {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn records(&self, store: &Store) -> Result<Vec<Record>> {
        self.entries.iter().map(|entry| store.record(entry.clone())).collect()
    }

    /// This queue, then `later`, whose changes win.
    #[must_use]
    pub fn then(mut self, later: Self) -> Self {
        self.entries.extend(later.entries);
        self.state.extend(later.state);
        self.artifacts.extend(later.artifacts);
        self
    }

    /// What this queue has that `other` has not. Equal entries count one by one.
    #[must_use]
    pub fn without(&self, other: &Self) -> Self {
        let mut rest = self.clone();
        for entry in &other.entries {
            if let Some(position) = rest.entries.iter().position(|own| own == entry) {
                rest.entries.remove(position);
            }
        }
        rest.state.retain(|key, value| other.state.get(key) != Some(value));
        rest.artifacts.retain(|key, value| other.artifacts.get(key) != Some(value));
        rest
    }

    /// The ref holds a turn with the entries, then the changes' objects. Its data is the changes.
    pub fn decode(store: &Store, value: Option<&RefValue>) -> Result<Self> {
        let Some((turn, value)) = value.and_then(|value| Some((value.id::<Turn>()?, value))) else {
            return Ok(Self::default());
        };
        let (state, artifacts) = codec::decode(&value.data)?;
        Ok(Self { entries: store.get(turn)?.entries, state, artifacts })
    }

    pub(super) fn encode(self, objects: &mut Writer) -> Result<Option<RefValue>> {
        if self.is_empty() {
            return Ok(None);
        }
        let mut value = RefValue::to(objects.put(&Turn { entries: self.entries })?);
        value.ids.extend(
            self.state.values().chain(self.artifacts.values()).filter_map(|node| (*node)?.id()),
        );
        Ok(Some(value.with_data(codec::encode(&(self.state, self.artifacts)))))
    }
}

impl View<'_> {
    pub fn queue(&self, line: &Line) -> Result<Queue> {
        Queue::decode(self.store(), self.get(&line.queue_ref())?.as_ref())
    }
}

impl Transaction<'_> {
    pub fn set_queue(&mut self, line: &Line, queue: Queue) -> Result<()> {
        let value = queue.encode(self.objects())?;
        self.set(line.queue_ref(), value);
        Ok(())
    }
}
