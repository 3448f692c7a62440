//! State: JSON values by key, kept with each turn. An array is stored as a [`list`].

use std::collections::BTreeMap;

use super::list::{self, Item};
use super::{keyed, shared_state};
use crate::format::json::Json;
use crate::object::{BlobId, Node, Tree, TreeId};
use crate::repo::{KeyChanges, Transaction};
use crate::store::{Store, StoredCommit, Writer};
use crate::{Context, Error, Result, View};

/// Keys to raw JSON.
pub type State = BTreeMap<String, String>;

/// Keys that start so are never stored.
pub const TEMPORARY: &str = "temp:";

/// A change to the state.
#[derive(Clone, Debug, Default)]
pub struct StateUpdate {
    /// The whole new state. Shared keys that it lacks, or has as the last turn saw them, are left alone.
    pub whole: Option<State>,
    /// Then these keys get new raw JSON, or with `None` are removed.
    pub keys: BTreeMap<String, Option<String>>,
}

impl StateUpdate {
    pub fn is_empty(&self) -> bool {
        self.whole.is_none() && self.keys.is_empty()
    }
}

/// The members of a JSON object, each as it was written.
pub fn parse(json: &str) -> Result<State> {
    let json = Json::parse(json)?;
    if !json.is_object() {
        return Err(Error::invalid("a state is a JSON object, and this is not one"));
    }
    Ok(json
        .object()
        .0
        .into_iter()
        .map(|(key, value)| (key.into_owned(), value.raw().to_owned()))
        .collect())
}

pub fn read(store: &Store, tree: Option<TreeId>) -> Result<State> {
    values(store, keyed::read(store, tree)?)
}

pub(super) fn values(store: &Store, tree: Tree) -> Result<State> {
    let read =
        |(key, node)| Ok((String::from_utf8(key).map_err(Error::damaged)?, value(store, node)?));
    tree.entries.into_iter().map(read).collect()
}

/// The JSON that a state entry stands for.
pub fn value(store: &Store, node: Node) -> Result<String> {
    let bytes = match node {
        Node::File(blob) => store.blob(blob)?.into(),
        Node::List(list) => [b"[", &list::items(store, list)?.join(&b',')[..], b"]"].concat(),
        _ => return Err(Error::damaged("a state value is neither a blob nor a list")),
    };
    String::from_utf8(bytes).map_err(Error::damaged)
}

/// Gives keys of the state `base` new raw JSON, or with `None` removes them.
pub fn update<'a>(
    objects: &mut Writer,
    base: Option<TreeId>,
    keys: impl IntoIterator<Item = (&'a str, Option<&'a str>)>,
) -> Result<Option<TreeId>> {
    let mut keys = keys.into_iter().filter(|(key, _)| !key.starts_with(TEMPORARY)).peekable();
    let before = keyed::read(objects, base.filter(|_| keys.peek().is_some()))?;
    let mut changes = KeyChanges::new();
    for (key, json) in keys {
        let old = before.entries.get(key.as_bytes()).copied();
        let new = json
            .map(|json| put_value(objects, old, json))
            .transpose()
            .context(format_args!("state key {key:?}"))?;
        if new != old {
            changes.insert(key.into(), new);
        }
    }
    keyed::apply(objects, base, &changes)
}

/// Stores a value in place of `old`.
pub fn put_value(objects: &mut Writer, old: Option<Node>, json: &str) -> Result<Node> {
    let json = Json::parse(json)?.on_one_line();
    if !json.starts_with('[') {
        let node = Node::File(BlobId::of(json.as_bytes()));
        if old != Some(node) {
            objects.put_blob(json.into_owned())?;
        }
        return Ok(node);
    }
    let items = Json::stored(json.as_bytes()).items().into_iter();
    list::put(objects, old, &items.map(Item::new).collect::<Vec<_>>())
}

impl View<'_> {
    /// The state at the end of a turn, with the shared keys as that turn saw them.
    pub fn state(&self, turn: Option<&StoredCommit>) -> Result<State> {
        values(self.store(), self.state_tree(turn, false)?)
    }

    /// The state at the end of a turn, with the shared keys as the current branch would see them now.
    pub fn live_state(&self, turn: Option<&StoredCommit>) -> Result<State> {
        values(self.store(), self.state_tree(turn, true)?)
    }

    /// One key of [`Self::state`] or, if it `is_live`, of [`Self::live_state`]. No other value is read.
    pub fn state_value(
        &self,
        turn: Option<&StoredCommit>,
        key: &str,
        is_live: bool,
    ) -> Result<Option<String>> {
        let node = self.state_tree(turn, is_live)?.entries.remove(key.as_bytes());
        node.map(|node| value(self.store(), node)).transpose()
    }

    /// A turn's own keys and the shared ones, in one tree.
    pub(super) fn state_tree(&self, turn: Option<&StoredCommit>, is_live: bool) -> Result<Tree> {
        let (own, seen) =
            turn.map(|turn| (turn.facts.state, turn.facts.shared_state)).unwrap_or_default();
        let shared = if is_live {
            shared_state::live(self)?
        } else {
            shared_state::seen(self.store(), seen)?
        };
        let mut tree = keyed::read(self.store(), own)?;
        tree.entries.extend(shared.entries);
        Ok(tree)
    }
}

impl Transaction<'_> {
    /// Applies an update to the state `own` and to the shared keys, of which the last turn saw `seen`.
    /// Returns the new turn's own state and the shared state that it sees.
    pub fn update_state(
        &mut self,
        own: Option<TreeId>,
        seen: Option<TreeId>,
        change: &StateUpdate,
    ) -> Result<(Option<TreeId>, Option<TreeId>)> {
        let old_keys =
            keyed::read(self.store(), own.filter(|_| change.whole.is_some()))?.entries.into_keys();
        let old_keys: Vec<_> =
            old_keys.map(|key| String::from_utf8_lossy(&key).into_owned()).collect();
        let mut keys: BTreeMap<&str, Option<&str>> =
            old_keys.iter().map(|key| (key.as_str(), None)).collect();
        if let Some(whole) = &change.whole {
            // Writing back a shared value that was only read would undo what others have set since.
            let seen = values(self.store(), shared_state::seen(self.store(), seen)?)?;
            let is_news = |key: &str, json: &str| {
                seen.get(key).is_none_or(|old| *old != Json::stored(json.as_bytes()).on_one_line())
            };
            keys.extend(
                whole
                    .iter()
                    .filter(|(key, json)| is_news(key, json))
                    .map(|(key, json)| (&**key, Some(&**json))),
            );
        }
        keys.extend(change.keys.iter().map(|(key, json)| (key.as_str(), json.as_deref())));
        let (shared, private): (Vec<_>, Vec<_>) =
            keys.into_iter().partition(|(key, _)| shared_state::is_shared(key));
        Ok((update(self.objects(), own, private)?, shared_state::update(self, &shared)?))
    }
}
