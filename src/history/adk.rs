//! A branch as a live session of Google's Agent Development Kit: events go in one at a time.

use super::paused::{is_result, pending_calls};
use super::{NewTurn, StateUpdate};
use crate::format::adk::{self, Event};
use crate::format::json::Json;
use crate::format::write::{self, Target, Transcript};
use crate::object::EntryKind;
use crate::repo::Line;
use crate::store::StoredCommit;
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
        let mut lines = Vec::new();
        for commit in self.store().turns_after(0, tip.as_ref())? {
            for mut record in self.store().records(&commit)? {
                if record.format == adk::FORMAT.name {
                    // A compaction repeats the earlier summaries before its own.
                    let event = Json::stored(&record.bytes).one_or_many().pop().unwrap_or_default();
                    if event.get("author").is_null() && record.kind == EntryKind::Note {
                        continue;
                    }
                    record.bytes = record.bytes.slice_ref(event.raw().as_bytes());
                }
                let (turn, time) = (commit.number(), commit.facts.time);
                lines.push(write::Line { record, turn, time, displaced: false });
            }
        }
        let state =
            if at.is_some() { self.state(tip.as_ref()) } else { self.live_state(tip.as_ref()) }?;
        let session =
            Transcript { title: self.line().to_string(), lines, state, ..Transcript::default() };
        Ok(Target::named(adk::FORMAT.name)?.write(&session).text)
    }
}
