//! A step of a framework that hands over its whole state each time, with the messages in a list in it.
//!
//! The step's turn holds the messages that the list has gained. If the list has changed in another way,
//! a compaction comes first, so the conversation always reads as the list does. The reverse holds too:
//! after a rewrite, or a commit from elsewhere, the list is loaded as the conversation reads.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::format::burr::{self, history_key, speaker};
use crate::format::json::{self, Json};
use crate::format::langchain;
use crate::history::list::{self, Item};
use crate::history::{keyed, shared_state, state};
use crate::object::{BlobId, EntryKind, IdSet, Node, Record, Role, Tree, TreeId};
use crate::repo::Transaction;
use crate::store::{Store, StoredCommit, Writer};
use crate::{Context, Result};

/// The metadata key that names the framework which made a turn.
pub(super) const FRAMEWORK: &str = "framework";

/// Goes before a key that would otherwise be shared between branches, or never stored.
const ESCAPE: char = '%';

/// A framework's whole state.
pub type Values = BTreeMap<String, Value>;

#[derive(Clone, Debug)]
pub enum Value {
    Json(String),
    List(Arc<[Item]>),
}

pub(super) struct Step<'a> {
    pub framework: &'static str,
    pub values: &'a Values,
    /// The step's messages, if the state has no list of them.
    pub said: Vec<Item>,
    pub notes: Vec<Record>,
    pub metadata: BTreeMap<String, String>,
    /// Describes a turn that has no messages.
    pub name: &'a str,
}

/// A state as it is loaded.
#[derive(Clone, Debug)]
pub struct Loaded {
    /// An object.
    pub json: String,
    /// The key of a list of LangChain's messages that may have gained some in other formats.
    pub mixed: Option<String>,
}

impl Step<'_> {
    /// Stages the step after `parent`. No ref moves.
    pub fn append(
        self,
        tx: &mut Transaction,
        parent: Option<&StoredCommit>,
    ) -> Result<StoredCommit> {
        let mut facts = tx.facts_after(parent)?;
        let before = keyed::read(tx.store(), facts.state)?;
        let mut records = self.notes;
        match (listed(tx.store(), parent, &before)?, messages(self.values)) {
            (None, None) => records.extend(self.said.iter().map(record)),
            (old, new) => {
                let (old, new) = (old.unwrap_or_default(), new.unwrap_or_default());
                records.extend(changes(tx.store(), parent, &old, new)?);
            }
        }
        facts.state = put(tx.objects(), &before, self.values)?;
        facts.metadata = self.metadata;
        facts.metadata.insert(FRAMEWORK.to_owned(), json::quote(self.framework));
        if records.iter().all(|record| record.kind.role().is_none()) {
            self.name.clone_into(&mut facts.description);
        }
        tx.append(parent, &records, facts)
    }
}

pub fn load(store: &Store, turn: &StoredCommit) -> Result<Loaded> {
    let tree = keyed::read(store, turn.facts.state)?;
    let followed = if has_strayed(turn) { stored_list(store, &tree)? } else { None };
    let (mut members, mut mixed) = (Vec::new(), None);
    for (key, &node) in &tree.entries {
        let key = String::from_utf8_lossy(key);
        let key = key.strip_prefix(ESCAPE).unwrap_or(&key).to_owned();
        let value = match &followed {
            Some((list, ids)) if *list == node => {
                let format = speaker(Json::stored(&store.blob(ids[0])?)).map(|(format, _)| format);
                mixed = (format == Some(langchain::FORMAT.name)).then(|| key.clone());
                json::array(conversation(store, turn)?.iter().map(|item| item.json().raw()))
            }
            _ => state::value(store, node)?,
        };
        members.push((key, value));
    }
    Ok(Loaded { json: json::object(members), mixed })
}

/// The name that a framework's key has in the stored state.
pub(super) fn stored_key(key: &str) -> Vec<u8> {
    let is_special = shared_state::is_shared(key)
        || key.starts_with(state::TEMPORARY)
        || key.starts_with(ESCAPE);
    if is_special { format!("{ESCAPE}{key}").into() } else { key.into() }
}

fn put(objects: &mut Writer, before: &Tree, values: &Values) -> Result<Option<TreeId>> {
    let mut tree = Tree::default();
    for (key, value) in values {
        let name = stored_key(key);
        let old = before.entries.get(&name).copied();
        let node = match value {
            Value::Json(json) => state::put_value(objects, old, json),
            Value::List(items) => list::put(objects, old, items),
        };
        tree.entries.insert(name, node.context(format_args!("state key {key:?}"))?);
    }
    (!tree.entries.is_empty()).then(|| objects.put(&tree)).transpose()
}

/// Whether the conversation may differ from the list in this turn's state.
fn has_strayed(turn: &StoredCommit) -> bool {
    turn.facts.rewrite.is_some() || !turn.facts.metadata.contains_key(FRAMEWORK)
}

/// LangGraph keeps a run's input under this key until the run begins.
fn may_hold_messages(key: &str) -> bool {
    key != "__start__"
}

pub(super) fn messages(values: &Values) -> Option<&[Item]> {
    let items = |key: &str| match &values[key] {
        Value::List(items) if may_hold_messages(key) => &items[..],
        _ => &[],
    };
    history_key(values.keys().filter_map(|key| Some((&**key, items(key).first()?.json()))))
        .map(items)
}

/// The list of messages in a stored state.
fn stored_list(store: &Store, state: &Tree) -> Result<Option<(Node, Arc<[BlobId]>)>> {
    let mut lists = BTreeMap::new();
    for (key, &node) in &state.entries {
        if let (Ok(key), Node::List(list)) = (str::from_utf8(key), node)
            && may_hold_messages(key)
        {
            let ids = list::ids(store, list)?;
            if let Some(&first) = ids.first() {
                lists.insert(key, (store.blob(first)?, node, ids));
            }
        }
    }
    let key = history_key(lists.iter().map(|(&key, (first, ..))| (key, Json::stored(first))));
    Ok(key.and_then(|key| lists.remove(key)).map(|(_, node, ids)| (node, ids)))
}

/// The ids of the messages that [`load`] gives for a turn with this state.
fn listed(
    store: &Store,
    turn: Option<&StoredCommit>,
    state: &Tree,
) -> Result<Option<Arc<[BlobId]>>> {
    Ok(match (stored_list(store, state)?, turn) {
        (Some(_), Some(turn)) if has_strayed(turn) => {
            Some(conversation(store, turn)?.iter().map(Item::id).collect())
        }
        (list, _) => list.map(|(_, ids)| ids),
    })
}

/// The messages as the turns have them.
fn conversation(store: &Store, tip: &StoredCommit) -> Result<Vec<Item>> {
    let (mut entries, mut replacement, mut first_kept) = (Vec::new(), Vec::new(), 0);
    for turn in store.turns_after(0, Some(tip))? {
        for record in store.records(&turn)? {
            let json = Json::stored(&record.bytes);
            match record.kind {
                EntryKind::Message { .. } => entries.push(Item::new(json)),
                EntryKind::Compaction { kept } => {
                    replacement = json.one_or_many().into_iter().map(Item::new).collect();
                    first_kept = entries.len().saturating_sub(kept as usize);
                }
                EntryKind::Setup | EntryKind::Note => {}
            }
        }
    }
    replacement.extend(entries.drain(first_kept..));
    Ok(replacement)
}

/// The records that take the conversation at `parent` from the messages `old` to `new`.
fn changes(
    store: &Store,
    parent: Option<&StoredCommit>,
    old: &[BlobId],
    new: &[Item],
) -> Result<Vec<Record>> {
    if list::shared_start(old, new) == old.len() {
        return Ok(new[old.len()..].iter().map(record).collect());
    }
    let known: IdSet<_> = old.iter().collect();
    let last_known = new.iter().rposition(|item| known.contains(&item.id()));
    let (mut replacement, gained) = new.split_at(last_known.map_or(0, |at| at + 1));
    let mut kept = 0;
    'turns: for turn in store.ancestors(parent.cloned()) {
        for said in store.records(&turn?)?.iter().rev().filter(|said| said.kind.role().is_some()) {
            match replacement {
                [rest @ .., last] if *last.bytes() == said.bytes => {
                    (replacement, kept) = (rest, kept + 1);
                }
                _ => break 'turns,
            }
        }
    }
    let replacement = json::array(replacement.iter().map(|item| item.json().raw()));
    let compaction = Record::new(burr::FORMAT.name, EntryKind::Compaction { kept }, replacement);
    Ok([compaction].into_iter().chain(gained.iter().map(record)).collect())
}

fn record(item: &Item) -> Record {
    let unknown = (langchain::FORMAT.name, Role::User);
    let (format, role) = speaker(item.json()).unwrap_or(unknown);
    Record::message(format, role, item.bytes().clone())
}
