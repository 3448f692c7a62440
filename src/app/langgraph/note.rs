//! What happened after a checkpoint, as records that no model sees.

use std::collections::BTreeMap;

use crate::Result;
use crate::format::json::{self, Json, quote};
use crate::object::{EntryKind, Record};
use crate::store::{Store, StoredCommit};

const FORMAT: &str = "langgraph";

/// A value that a task sent to a channel.
#[derive(Clone, Debug)]
pub struct Write {
    /// Its place among the task's writes. Errors and interrupts have fixed places below 0.
    pub index: i64,
    pub channel: String,
    pub json: String,
}

#[derive(Clone)]
pub struct Note {
    /// The id of the checkpoint that it followed.
    pub checkpoint: String,
    pub record: Record,
}

impl Note {
    pub fn of_writes(checkpoint: &str, task: &str, path: &str, writes: &[Write]) -> Result<Self> {
        let row = |Write { index, channel, json }: &Write| {
            Ok(json::array([
                &*index.to_string(),
                &quote(channel),
                &*Json::parse(json)?.on_one_line(),
            ]))
        };
        let writes = json::array(writes.iter().map(row).collect::<Result<Vec<_>>>()?);
        Ok(Self::new(
            checkpoint,
            [("task", quote(task)), ("path", quote(path)), ("writes", writes)],
        ))
    }

    /// Says that the subgraph of this branch has reached the checkpoint `at`.
    pub fn of_subgraph(checkpoint: &str, branch: &str, at: &str) -> Self {
        let namespace = branch.split_once('/').map_or(branch, |(_, namespace)| namespace);
        Self::new(checkpoint, [("subgraph", quote(namespace)), ("at", quote(at))])
    }

    fn new<const N: usize>(checkpoint: &str, members: [(&str, String); N]) -> Self {
        let json = json::object([("checkpoint", quote(checkpoint))].into_iter().chain(members));
        Self {
            checkpoint: checkpoint.to_owned(),
            record: Record::new(FORMAT, EntryKind::Note, json),
        }
    }

    pub fn read(record: &Record) -> Option<Self> {
        let json = (record.format == FORMAT).then(|| Json::stored(&record.bytes))?;
        Some(Self { checkpoint: json.get("checkpoint").string()?, record: record.clone() })
    }

    pub fn in_turn(store: &Store, turn: &StoredCommit) -> Result<Vec<Self>> {
        Ok(store.records(turn)?.iter().filter_map(Self::read).collect())
    }

    /// The namespace of a subgraph, as its branch spells it, and the checkpoint that it has reached.
    pub fn subgraph(&self) -> Option<(String, String)> {
        let note = Json::stored(&self.record.bytes).object();
        note.get("subgraph").string().zip(note.get("at").string())
    }
}

/// The writes in one checkpoint's notes, each with its task's id, in the order in which they apply.
/// Of two in one place the first stands, but a later error or interrupt replaces an earlier.
pub fn writes(notes: &[Note]) -> Vec<(String, Write)> {
    let mut places = BTreeMap::new();
    for note in notes {
        let note = Json::stored(&note.record.bytes).object();
        let (task, path) = (note.str("task"), note.str("path"));
        for row in note.get("writes").items() {
            let Some((index, channel, value)) = row.read::<(i64, String, Json)>() else { continue };
            let place = (task.clone(), index);
            if index < 0 || !places.contains_key(&place) {
                let write = Write { index, channel, json: value.raw().to_owned() };
                places.insert(place, (path.clone(), write));
            }
        }
    }
    let mut writes = Vec::from_iter(places);
    writes.sort_by(|(_, (a, _)), (_, (b, _))| a.cmp(b));
    writes.into_iter().map(|((task, _), (_, write))| (task.into_owned(), write)).collect()
}
