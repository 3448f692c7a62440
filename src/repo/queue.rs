//! A branch's queue: what its next commit will take.

use std::collections::BTreeMap;

use super::{Line, RefValue, Transaction, View};
use crate::object::{Entry, IdMap, Link, Node, Record, Turn, codec};
use crate::store::{Store, Writer};
use crate::{Result, format};

/// New values for keys of the state or the artifacts. `None` removes the key.
pub type KeyChanges = BTreeMap<Vec<u8>, Option<Node>>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Queue {
    pub entries: Vec<Entry>,
    pub state: KeyChanges,
    pub artifacts: KeyChanges,
    /// The conversations that they lead to are kept alive, so none is a fork's origin.
    pub links: Vec<Link>,
    /// Keys to raw JSON.
    pub metadata: BTreeMap<String, String>,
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
        self.links.extend(later.links);
        format::join_metadata(&mut self.metadata, later.metadata);
        self
    }

    /// What this queue has that `other` has not. Equal entries count one by one.
    #[must_use]
    pub fn without(&self, other: &Self) -> Self {
        let (mut rest, mut unmatched) = (self.clone(), IdMap::<_, Vec<&Entry>>::default());
        other.entries.iter().for_each(|entry| unmatched.entry(entry.blob).or_default().push(entry));
        rest.entries.retain(|entry| {
            let Some(alike) = unmatched.get_mut(&entry.blob) else { return true };
            alike.iter().position(|&one| one == entry).map(|at| alike.swap_remove(at)).is_none()
        });
        rest.links.retain(|link| !other.links.contains(link));
        rest.metadata.retain(|key, value| other.metadata.get(key) != Some(value));
        rest.state.retain(|key, value| other.state.get(key) != Some(value));
        rest.artifacts.retain(|key, value| other.artifacts.get(key) != Some(value));
        rest
    }

    /// The ref holds a turn with the entries, then the other objects named. Its data is the rest.
    pub fn decode(store: &Store, value: Option<&RefValue>) -> Result<Self> {
        let Some((turn, value)) = value.and_then(|value| Some((value.id::<Turn>()?, value))) else {
            return Ok(Self::default());
        };
        let (state, artifacts, links, metadata) = codec::decode(&value.data)?;
        Ok(Self { entries: store.get(turn)?.entries, state, artifacts, links, metadata })
    }

    pub(super) fn encode(self, objects: &mut Writer) -> Result<Option<RefValue>> {
        if self.is_empty() {
            return Ok(None);
        }
        let Self { entries, state, artifacts, links, metadata } = self;
        let mut value = RefValue::to(objects.put(&Turn { entries })?);
        value.ids.extend(state.values().chain(artifacts.values()).filter_map(|node| (*node)?.id()));
        value.ids.extend(links.iter().map(|link| link.commit.cast()));
        Ok(Some(value.with_data(codec::encode(&(state, artifacts, links, metadata)))))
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
