//! Works something out for an object from all that it leads to, however deep that goes.

use crate::Result;
use crate::object::{Id, IdMap, Strength};
use crate::store::Store;

/// Gives `root` the `value` of its size and of the values of the objects that it names strongly, or of
/// the failure to read it. `known` holds the values so far, and gains the new ones.
pub fn fold<T: Copy>(
    store: &Store,
    known: &mut IdMap<Id, T>,
    root: Id,
    value: impl Fn(Id, Result<(usize, Vec<T>)>) -> Result<T>,
) -> Result<T> {
    let read = |id| {
        let (kind, bytes) = store.read(id)?;
        let named = kind.references(&bytes)?.into_iter();
        let strong = named.filter(|named| named.strength == Strength::Strong);
        Ok((bytes.len(), Vec::from_iter(strong.map(|named| named.id))))
    };
    let mut stack = vec![root];
    while let Some(id) = stack.pop() {
        if known.contains_key(&id) {
            continue;
        }
        let parts = match read(id) {
            Ok((_, named)) if !named.iter().all(|id| known.contains_key(id)) => {
                stack.push(id);
                stack.extend(named);
                continue;
            }
            read => read.map(|(size, named)| (size, named.iter().map(|id| known[id]).collect())),
        };
        known.insert(id, value(id, parts)?);
    }
    Ok(known[&root])
}
