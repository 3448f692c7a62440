//! Lists a session's events. Unlike an export, it has them all, also those that no model saw.

use crate::Result;
use crate::format::adk;
use crate::format::json::Json;
use crate::format::write;
use crate::object::{EntryKind, Record};
use crate::store::{Store, StoredCommit};

/// The last events of the session that ends at `tip`.
pub fn events(store: &Store, tip: Option<StoredCommit>, most: usize) -> Result<Vec<write::Line>> {
    let mut lines = Vec::new();
    for turn in store.ancestors(tip) {
        if lines.len() >= most {
            break;
        }
        let turn = turn?;
        let events = store.records(&turn)?.into_iter().rev().filter_map(as_event);
        let (turn, time) = (turn.number(), turn.facts.time);
        lines.extend(events.map(|record| write::Line { record, turn, time, displaced: false }));
    }
    lines.truncate(most);
    lines.reverse();
    Ok(lines)
}

/// The id of the last of ADK's own events, or nothing.
pub fn last_id(store: &Store, tip: Option<StoredCommit>) -> Result<String> {
    for turn in store.ancestors(tip) {
        let own =
            store.records(&turn?)?.into_iter().filter(|record| record.format == adk::FORMAT.name);
        if let Some(last) = own.filter_map(as_event).next_back() {
            return Ok(Json::stored(&last.bytes).get("id").text());
        }
    }
    Ok(String::new())
}

/// The record, if a session lists it: one of ADK's events, or what a model saw in another format.
pub fn as_event(record: Record) -> Option<Record> {
    match record.kind {
        EntryKind::Note | EntryKind::Setup if record.format != adk::FORMAT.name => None,
        EntryKind::Note if Json::stored(&record.bytes).get("author").is_null() => None,
        // A compaction repeats the earlier summaries before its own.
        EntryKind::Compaction { .. } if record.format == adk::FORMAT.name => {
            let event = adk::event(&record).raw().to_owned();
            Some(Record::new(adk::FORMAT.name, EntryKind::Note, event))
        }
        _ => Some(record),
    }
}
