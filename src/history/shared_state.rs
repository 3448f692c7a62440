//! State keys that start with `app:` or `user:` belong to all the branches of one app or user.
//!
//! Their values live in refs that no reset moves. A commit keeps the values that it saw, as a tree
//! with one entry for each scope.

use super::{State, keyed, state};
use crate::object::{Id, Node, Tree, TreeId};
pub use crate::repo::SCOPES;
use crate::repo::{KeyChanges, RefValue, Transaction};
use crate::store::Store;
use crate::{Result, View};

pub fn is_shared(key: &str) -> bool {
    SCOPES.iter().any(|scope| key.starts_with(scope))
}

/// Sets or removes shared keys, and returns what a turn now sees.
pub fn update(tx: &mut Transaction, keys: &[(&str, Option<&str>)]) -> Result<Option<TreeId>> {
    let mut scopes = KeyChanges::new();
    for (scope, name) in SCOPES.into_iter().zip(tx.line().shared_state_refs()) {
        let before = tx.get(&name)?.and_then(|value| value.id());
        let after = state::update(
            tx.objects(),
            before,
            keys.iter().copied().filter(|(key, _)| key.starts_with(scope)),
        )?;
        tx.set(name, after.map(RefValue::to));
        scopes.extend(after.map(|tree| (scope.into(), Some(Node::Tree(tree)))));
    }
    keyed::apply(tx.objects(), None, &scopes)
}

/// The keys in a commit's record of what it saw.
pub(super) fn seen(store: &Store, scopes: Option<TreeId>) -> Result<Tree> {
    let scopes = keyed::read(store, scopes)?.entries.into_values();
    joined(store, scopes.map(|scope| Ok(scope.id().map(Id::cast))))
}

/// The keys as the current branch has them now.
pub(super) fn live(view: &View) -> Result<Tree> {
    let scopes = view.line().shared_state_refs().into_iter();
    joined(view.store(), scopes.map(|name| Ok(view.get(&name)?.and_then(|value| value.id()))))
}

/// The values of the [`live`] keys.
pub fn current(view: &View) -> Result<State> {
    state::values(view.store(), live(view)?)
}

fn joined(store: &Store, scopes: impl Iterator<Item = Result<Option<TreeId>>>) -> Result<Tree> {
    let mut all = Tree::default();
    for scope in scopes {
        all.entries.extend(keyed::read(store, scope?)?.entries);
    }
    Ok(all)
}
