//! A branch as a live session of Google's Agent Development Kit: events go in one at a time.

use super::paused::{is_result, pending_calls};
use super::{NewTurn, StateUpdate};
use crate::format::adk::{self, Event};
use crate::format::json::Json;
use crate::format::write::{self, Target, Transcript};
use crate::object::{EntryKind, Record};
use crate::repo::Line;
use crate::store::{Store, StoredCommit};
use crate::{Repo, Result, View};

impl Repo {
    /// Appends an event to the current branch, and returns that with its tip.
    pub fn append_adk_event(&self, event: &Event) -> Result<(Line, Option<StoredCommit>)> {
        let keys = event.delta.iter().map(|(key, json)| (key.clone(), Some(json.clone())));
        let state = StateUpdate { whole: None, keys: keys.collect() };
        self.transact("commit", |tx| {
            let (line, tip) = (tx.line().clone(), tx.tip()?);
            if event.is_partial {
                return Ok((line, tip));
            }
            let is_paused = !pending_calls(tx.store(), tip.as_ref())?.is_empty();
            let mut new = NewTurn {
                // A turn of its own would part the calls from their results.
                amend: is_paused && event.record.kind == EntryKind::Note,
                state: state.clone(),
                metadata: event.metadata.clone(),
                ..NewTurn::default()
            };
            if is_result(&event.record) {
                // A long-running tool answers again later, when no call waits. A queue takes that.
                let mut queue = tx.queue(&line)?;
                tx.objects().put_blob(event.record.bytes.clone())?;
                queue.entries.push(event.record.entry());
                tx.set_queue(&line, queue)?;
            } else {
                new.records.push(event.record.clone());
            }
            Ok((line, Some(tx.commit(&new)?.commit)))
        })
    }
}

impl View<'_> {
    /// The current branch as a session, now or as it was at a turn. Unlike an export, it has every
    /// event, also those that no model saw.
    pub fn adk_session(&self, at: Option<&str>) -> Result<String> {
        let tip = self.resolve(at.unwrap_or("HEAD"))?;
        let lines = events(self.store(), tip.clone(), usize::MAX)?;
        let state =
            if at.is_some() { self.state(tip.as_ref()) } else { self.live_state(tip.as_ref()) }?;
        let session =
            Transcript { title: self.line().to_string(), lines, state, ..Transcript::default() };
        Ok(Target::named(adk::FORMAT.name)?.write(&session).text)
    }
}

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
