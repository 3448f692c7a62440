//! Appends events to a session.

use std::borrow::Cow;

use super::listing::{as_event, last_id};
use super::{Session, artifact, records};
use crate::app::line;
use crate::format::adk::{self, FORMAT};
use crate::format::json::{Json, Object};
use crate::history::paused::pending_calls;
use crate::history::{StateUpdate, grown};
use crate::object::{EntryKind, Facts, Record, Role, Time};
use crate::repo::Transaction;
use crate::store::{Store, StoredCommit};
use crate::{Error, Result};

const INVOCATION: &str = "invocation_id";

impl Session {
    /// Appends all of the events or none, and returns the time. It is a conflict unless the session's
    /// last event has the id `after`.
    pub fn append(&self, events: &[String], after: Option<&str>) -> Result<Time> {
        let events = events.iter().map(|event| checked(event)).collect::<Result<Vec<_>>>()?;
        self.repo.transact("adk event", |tx| {
            self.check_exists(tx)?;
            if let Some(after) = after
                && last_id(tx.store(), tx.tip()?)? != after
            {
                let cause = format!("the session {} has moved since it was loaded", self.branch);
                return Err(Error::conflict(cause).with_hint("load it again"));
            }
            events.iter().try_for_each(|event| self.add(tx, event))?;
            Ok(tx.tip()?.and_then(|tip| tip.facts.time).unwrap_or(self.repo.now()))
        })
    }

    /// Appends an event, and starts the session if there is none. Returns its tip.
    pub fn append_or_start(&self, event: &str) -> Result<Option<StoredCommit>> {
        let event = checked(event)?;
        self.repo.transact("adk event", |tx| self.add(tx, &event).and_then(|()| tx.tip()))
    }

    /// Applies a change to the state, and notes what the session's turn sees of all that is shared.
    pub(super) fn finish(
        &self,
        tx: &mut Transaction,
        facts: &mut Facts,
        update: &StateUpdate,
    ) -> Result<()> {
        (facts.state, facts.shared_state) =
            tx.update_state(facts.state, facts.shared_state, update)?;
        if self.user_branch != self.branch
            && let Some(seen) = tx.tip_id(&line(&self.user_branch))?
        {
            facts.metadata.insert(artifact::USER_ARTIFACTS.to_owned(), format!("\"{seen}\""));
        }
        Ok(())
    }

    fn add(&self, tx: &mut Transaction, text: &str) -> Result<()> {
        let json = Json::stored(text.as_bytes());
        let (line, tip, event) = (line(&self.branch), tx.tip()?, json.object());
        if event.get("partial").is_true() {
            return Ok(());
        }
        let (store, actions) = (tx.store(), event.get("actions").object());
        let turns = || store.turns_after(0, tip.as_ref());
        let record = match adk::view(json).unwrap_or_default().first() {
            Some(first) => Record::message(FORMAT.name, first.role, text.to_owned()),
            None => adk::compaction_after(json, || records(store, &turns()?))?
                .unwrap_or_else(|| Record::new(FORMAT.name, EntryKind::Note, text.to_owned())),
        };
        let before = actions.either("rewind_before_invocation_id", "rewindBeforeInvocationId");
        let rewound = match before.str().filter(|id| !id.is_empty()) {
            Some(id) => rewind(store, &turns()?, &id)?,
            None => None,
        };
        let may_join = record.kind == EntryKind::Note || record.kind.role() == Some(Role::Tool);
        let (parent, mut held, mut facts) = match (rewound, tip) {
            (Some((parent, held)), Some(tip)) => {
                tx.abandon(tip.id, &line);
                (parent, held, fresh(tx, Some(&tip), &event, "rewind")?)
            }
            (_, Some(tip)) if may_join && is_paused(store, &tip)? => {
                let facts = Facts { time: Some(self.repo.now()), ..grown(&tip) };
                (store.parent(&tip)?, store.records(&tip)?, facts)
            }
            (_, tip) => {
                let name = if record.kind == EntryKind::Note { "event" } else { "" };
                (tip.clone(), Vec::new(), fresh(tx, tip.as_ref(), &event, name)?)
            }
        };
        held.push(record);
        let saved = actions.either("artifact_delta", "artifactDelta").object().0.into_iter();
        facts
            .metadata
            .extend(saved.map(|(name, at)| (format!("artifact:{name}"), at.raw().into())));
        let delta = actions.either("state_delta", "stateDelta").object().0.into_iter();
        let keys = delta.map(|(key, json)| (key.into_owned(), Some(json.raw().to_owned())));
        self.finish(tx, &mut facts, &StateUpdate { whole: None, keys: keys.collect() })?;
        let commit = tx.append(parent.as_ref(), &held, facts)?;
        tx.set_tip(&line, Some(commit.id))
    }
}

/// An event as it is stored.
fn checked(text: &str) -> Result<Cow<'_, str>> {
    let event = Json::parse(text)?;
    if !event.get("author").is_string() {
        return Err(Error::invalid(
            "an ADK event is an object with an `author`, and this is not one",
        ));
    }
    Ok(event.on_one_line())
}

fn invocation<'a>(event: &Object<'a>) -> Json<'a> {
    event.either(INVOCATION, "invocationId")
}

/// Whether the turn waits for the results of its calls, so that no other may come between.
pub fn is_paused(store: &Store, turn: &StoredCommit) -> Result<bool> {
    Ok(!pending_calls(store, Some(turn))?.is_empty())
}

/// Which of these turns holds an invocation's first event, and where in its records.
pub fn start_of(
    store: &Store,
    turns: &[StoredCommit],
    invocation: &str,
) -> Result<Option<(usize, usize)>> {
    for (number, turn) in turns.iter().enumerate() {
        let is_of_it =
            |record: &Record| self::invocation(&adk::event(record).object()).text() == invocation;
        if let Some(position) = store.records(turn)?.iter().position(is_of_it) {
            return Ok(Some((number, position)));
        }
    }
    Ok(None)
}

/// ADK's own rewind hides events from the model, and keeps them in the session. So its turn forks from
/// before them, and holds them as notes. Returns that turn's parent and its records.
fn rewind(
    store: &Store,
    turns: &[StoredCommit],
    invocation: &str,
) -> Result<Option<(Option<StoredCommit>, Vec<Record>)>> {
    let Some((turn, position)) = start_of(store, turns, invocation)? else { return Ok(None) };
    let mut held = records(store, &turns[turn..])?;
    let hidden = held.split_off(position).into_iter().filter_map(as_event);
    held.extend(hidden.map(|record| Record { kind: EntryKind::Note, ..record }));
    Ok(Some((store.parent(&turns[turn])?, held)))
}

fn fresh(
    tx: &Transaction,
    tip: Option<&StoredCommit>,
    event: &Object,
    description: &str,
) -> Result<Facts> {
    Ok(Facts {
        author: event.get("author").string(),
        description: description.to_owned(),
        metadata: [(INVOCATION.to_owned(), invocation(event).raw().to_owned())].into(),
        ..tx.facts_after(tip)?
    })
}
