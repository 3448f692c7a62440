//! `diff`: how two conversations differ, message by message and key by key.
//!
//! Messages are compared in the neutral view, so one that was only converted to another format is equal.

use std::time::{Duration, Instant};

use bytes::Bytes;
use similar::{Algorithm, DiffOp};

use super::{State, keyed};
use crate::message::Message;
use crate::object::{Facts, IdMap, Node, Record};
use crate::store::StoredCommit;
use crate::{Result, View, format};

/// Past this, the rest is shown as removed and added, which is correct but not the shortest.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Debug)]
pub struct TurnMessage {
    /// `None` for a message that is only queued.
    pub turn: Option<u64>,
    pub message: Message,
}

#[derive(Clone, Debug)]
pub enum MessageDiff {
    Removed(TurnMessage),
    Added(TurnMessage),
    /// The same role speaks at the same place, but says something else.
    Changed(TurnMessage, TurnMessage),
}

/// A state value or an artifact that differs. `None` is absence.
#[derive(Clone, Debug)]
pub struct KeyDiff<T> {
    pub key: String,
    pub before: Option<T>,
    pub after: Option<T>,
}

type Turn<'a> = Option<&'a StoredCommit>;

impl View<'_> {
    /// What differs between the conversations that end at `a` and at `b`, followed by `queued`.
    pub fn diff_messages(&self, a: Turn, b: Turn, queued: &[Record]) -> Result<Vec<MessageDiff>> {
        let shared = self.store().fork_point(a, b)?.map_or(0, |commit| commit.number());
        let (old, mut new) = (self.messages_after(shared, a)?, self.messages_after(shared, b)?);
        new.extend(
            queued.iter().flat_map(format::view).map(|message| TurnMessage { turn: None, message }),
        );

        let mut numbers = IdMap::default();
        let mut number = |side: &[TurnMessage]| -> Vec<usize> {
            let keys = side
                .iter()
                .map(|TurnMessage { message, .. }| format!("{}{:?}", message.role, message.parts));
            let number = |key| {
                let next = numbers.len();
                *numbers.entry(key).or_insert(next)
            };
            keys.map(number).collect()
        };
        let steps = if old.is_empty() || new.is_empty() {
            vec![DiffOp::Replace {
                old_index: 0,
                old_len: old.len(),
                new_index: 0,
                new_len: new.len(),
            }]
        } else {
            similar::capture_diff_slices_deadline(
                Algorithm::Myers,
                &number(&old),
                &number(&new),
                Some(Instant::now() + PATIENCE),
            )
        };
        let mut diffs = Vec::new();
        for step in steps.iter().filter(|step| !matches!(step, DiffOp::Equal { .. })) {
            let (removed, added) = (&old[step.old_range()], &new[step.new_range()]);
            let pairs = removed
                .iter()
                .zip(added)
                .take_while(|(old, new)| old.message.role == new.message.role);
            let paired = pairs.clone().count();
            diffs.extend(pairs.map(|(old, new)| MessageDiff::Changed(old.clone(), new.clone())));
            diffs.extend(removed[paired..].iter().cloned().map(MessageDiff::Removed));
            diffs.extend(added[paired..].iter().cloned().map(MessageDiff::Added));
        }
        Ok(diffs)
    }

    /// The state keys, shared ones too, whose raw JSON differs.
    pub fn diff_state(&self, a: Turn, b: Turn) -> Result<Vec<KeyDiff<String>>> {
        let trees = |turn: Turn| {
            turn.map_or((None, None), |commit| (commit.facts.state, commit.facts.shared_state))
        };
        if trees(a) == trees(b) {
            return Ok(Vec::new());
        }
        let (before, after): (State, State) = (self.state(a)?, self.state(b)?);
        let keys: std::collections::BTreeSet<_> = before.keys().chain(after.keys()).collect();
        let changed = keys.into_iter().filter(|&key| before.get(key) != after.get(key));
        Ok(changed
            .map(|key| KeyDiff {
                key: key.clone(),
                before: before.get(key).cloned(),
                after: after.get(key).cloned(),
            })
            .collect())
    }

    pub fn diff_artifacts(&self, a: Turn, b: Turn) -> Result<Vec<KeyDiff<Bytes>>> {
        let tree = |turn: Turn| {
            turn.and_then(|StoredCommit { facts: Facts { artifacts, .. }, .. }| *artifacts)
        };
        let contents = |node: Option<Node>| {
            node.and_then(Node::id).map(|id| self.store().blob(id.cast())).transpose()
        };
        let changes = keyed::changes(self.store(), tree(a), tree(b))?;
        let before = keyed::read(self.store(), tree(a).filter(|_| !changes.is_empty()))?.entries;
        let diff = |(key, after): (Vec<u8>, Option<Node>)| {
            let before = contents(before.get(&key).copied())?;
            Ok(KeyDiff {
                key: String::from_utf8_lossy(&key).into_owned(),
                before,
                after: contents(after)?,
            })
        };
        changes.into_iter().map(diff).collect()
    }

    fn messages_after(&self, shared: u64, tip: Turn) -> Result<Vec<TurnMessage>> {
        let mut messages = Vec::new();
        for commit in self.store().turns_after(shared, tip)? {
            let records = self.store().records(&commit)?;
            let turn = Some(commit.number());
            messages.extend(
                records.iter().flat_map(format::view).map(|message| TurnMessage { turn, message }),
            );
        }
        Ok(messages)
    }
}
