//! An array in the state. It is stored as a [`List`] that names only what it has gained, so a value that
//! grows by one item a turn takes space in proportion to its length.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use bytes::Bytes;

use crate::Result;
use crate::format::json::Json;
use crate::object::{BlobId, IdSet, List, ListId, Node};
use crate::store::{Store, Writer};

/// The lists that this process used last, so that each step need not walk all the earlier ones. An id
/// fixes a list's items, so an entry is true of any store, for ever. Nobody waits for the lock.
static RECENT: Mutex<VecDeque<(ListId, Arc<[BlobId]>)>> = Mutex::new(VecDeque::new());
const RECENT_LISTS: usize = 256;

/// An item with its id, which a caller that keeps it need not hash again.
#[derive(Clone, Debug)]
pub struct Item {
    id: BlobId,
    json: Bytes,
}

impl Item {
    pub fn new(json: Json) -> Self {
        let json = Bytes::from(json.on_one_line().into_owned());
        Self { id: BlobId::of(&json), json }
    }

    pub fn id(&self) -> BlobId {
        self.id
    }

    pub fn bytes(&self) -> &Bytes {
        &self.json
    }

    pub fn json(&self) -> Json<'_> {
        Json::stored(&self.json)
    }
}

/// The ids of a list's items.
pub fn ids(store: &Store, list: ListId) -> Result<Arc<[BlobId]>> {
    recall(list).map_or_else(|| walk(store, list), Ok)
}

/// A list's items.
pub fn items(store: &Store, list: ListId) -> Result<Vec<Bytes>> {
    // The walk also finds the items, which is several times cheaper than looking up each.
    let are_found = |ids: &Arc<[BlobId]>| {
        ids.iter().filter(|id| !store.is_at_hand(id.cast())).count() <= ids.len() / 8
    };
    let ids = recall(list).filter(are_found).map_or_else(|| walk(store, list), Ok)?;
    ids.iter().map(|&item| store.blob(item)).collect()
}

fn walk(store: &Store, list: ListId) -> Result<Arc<[BlobId]>> {
    let (mut next, mut wanted, mut backwards) = (Some(list), u64::MAX, Vec::new());
    while let Some(list) = next.filter(|_| wanted > 0) {
        let List { previous, kept, appended } = store.get(list)?;
        let survivors = usize::try_from(wanted.saturating_sub(kept)).unwrap_or(usize::MAX);
        backwards.extend(appended.into_iter().take(survivors).rev());
        (next, wanted) = (previous, wanted.min(kept));
    }
    let ids = backwards.into_iter().rev().collect();
    remember(list, Arc::clone(&ids), None);
    Ok(ids)
}

/// Stores `items` as a change to the value `old`.
pub fn put(objects: &mut Writer, old: Option<Node>, items: &[Item]) -> Result<Node> {
    let previous = if let Some(Node::List(list)) = old { Some(list) } else { None };
    let old_ids = previous.map_or(Ok(Arc::default()), |list| ids(objects, list))?;
    let kept = shared_start(&old_ids, items);
    if let Some(list) = previous.filter(|_| kept == items.len() && kept == old_ids.len()) {
        return Ok(Node::List(list));
    }
    let (base, kept) = whole_prefix(objects, previous.filter(|_| kept > 0), kept)?;
    let stored: IdSet<_> = old_ids[kept..].iter().collect();
    for item in items[kept..].iter().filter(|item| !stored.contains(&item.id)) {
        objects.put_blob(item.json.clone())?;
    }
    let list = objects.put(&List {
        previous: base,
        kept: kept as u64,
        appended: items[kept..].iter().map(Item::id).collect(),
    })?;
    remember(list, items.iter().map(Item::id).collect(), previous);
    Ok(Node::List(list))
}

/// How many items at the start are the ones that `ids` names.
pub fn shared_start(ids: &[BlobId], items: &[Item]) -> usize {
    ids.iter().zip(items).take_while(|(id, item)| **id == item.id).count()
}

/// The latest of a list and those that it grew from which has at most `length` items, and how many.
/// Building on a longer one would send the items that were taken out wherever the new list goes.
fn whole_prefix(
    store: &Store,
    mut list: Option<ListId>,
    length: usize,
) -> Result<(Option<ListId>, usize)> {
    while let Some(id) = list {
        let List { previous, kept, appended } = store.get(id)?;
        match (kept as usize).saturating_add(appended.len()) {
            items if items <= length => return Ok((list, items)),
            _ => list = previous,
        }
    }
    Ok((None, 0))
}

fn recall(list: ListId) -> Option<Arc<[BlobId]>> {
    let recent = RECENT.try_lock().ok()?;
    recent.iter().find(|(id, _)| *id == list).map(|(_, ids)| Arc::clone(ids))
}

fn remember(list: ListId, ids: Arc<[BlobId]>, superseded: Option<ListId>) {
    if let Ok(mut recent) = RECENT.try_lock() {
        recent.retain(|(id, _)| *id != list && Some(*id) != superseded);
        recent.truncate(RECENT_LISTS - 1);
        recent.push_front((list, ids));
    }
}
