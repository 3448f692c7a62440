//! Flat trees with one entry a key: the shape that state and artifacts share. An empty one is `None`.

use crate::Result;
use crate::object::{Tree, TreeId};
use crate::repo::KeyChanges;
use crate::store::{Store, Writer};

pub fn read(store: &Store, tree: Option<TreeId>) -> Result<Tree> {
    tree.map_or(Ok(Tree::default()), |id| store.get(id))
}

/// What turns `before` into `after`.
pub fn changes(store: &Store, before: Option<TreeId>, after: Option<TreeId>) -> Result<KeyChanges> {
    if before == after {
        return Ok(KeyChanges::new());
    }
    Ok(differences(&read(store, before)?, &read(store, after)?))
}

pub(super) fn differences(
    Tree { entries: before }: &Tree,
    Tree { entries: after }: &Tree,
) -> KeyChanges {
    let changed =
        before.keys().chain(after.keys()).filter(|&key| before.get(key) != after.get(key));
    changed.map(|key| (key.clone(), after.get(key).copied())).collect()
}

pub fn apply(
    objects: &mut Writer,
    base: Option<TreeId>,
    changes: &KeyChanges,
) -> Result<Option<TreeId>> {
    if changes.is_empty() {
        return Ok(base);
    }
    let mut tree = read(objects, base)?;
    for (key, node) in changes {
        match node {
            Some(node) => tree.entries.insert(key.clone(), *node),
            None => tree.entries.remove(key),
        };
    }
    (!tree.entries.is_empty()).then(|| objects.put(&tree)).transpose()
}

/// `onto`, with the keys that differ between `before` and `after` as they are in `after`.
pub(super) fn replay(
    objects: &mut Writer,
    onto: Option<TreeId>,
    before: Option<TreeId>,
    after: Option<TreeId>,
) -> Result<Option<TreeId>> {
    if onto == before {
        return Ok(after);
    }
    apply(objects, onto, &changes(objects, before, after)?)
}
