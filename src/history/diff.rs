//! `diff`: how two conversations differ, message by message, key by key and file by file.
//!
//! Messages are compared in the neutral view, so one that was only converted to another format is equal.

use bytes::Bytes;
use similar::DiffOp;

use super::{keyed, state};
use crate::message::Message;
use crate::object::{Node, Record, Tree};
use crate::store::StoredCommit;
use crate::workspace::compare::compare;
use crate::workspace::{FileDiff, FilePath};
use crate::{Result, View, format};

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
        let shared = self.shared_turns(a, b)?;
        let (old, mut new) = (self.messages_after(shared, a)?, self.messages_after(shared, b)?);
        new.extend(
            queued.iter().flat_map(format::view).map(|message| TurnMessage { turn: None, message }),
        );

        if old.is_empty() || new.is_empty() {
            let removed = old.into_iter().map(MessageDiff::Removed);
            return Ok(removed.chain(new.into_iter().map(MessageDiff::Added)).collect());
        }
        let gist = |TurnMessage { message, .. }: &TurnMessage| {
            *blake3::hash(format!("{}{:?}", message.role, message.parts).as_bytes()).as_bytes()
        };
        let steps =
            compare(&Vec::from_iter(old.iter().map(gist)), &Vec::from_iter(new.iter().map(gist)));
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
        let (before, after) = (self.state_tree(a, false)?, self.state_tree(b, false)?);
        diff_keys(&before, &after, |node| state::value(self.store(), node).map(Some))
    }

    /// The keys that [`Self::diff_state`] would read.
    pub fn changed_state_keys(&self, a: Turn, b: Turn) -> Result<Vec<String>> {
        let (before, after) = (self.state_tree(a, false)?, self.state_tree(b, false)?);
        let keys = keyed::differences(&before, &after).into_iter();
        Ok(keys.map(|(key, _)| String::from_utf8_lossy(&key).into_owned()).collect())
    }

    pub fn diff_artifacts(&self, a: Turn, b: Turn) -> Result<Vec<KeyDiff<Bytes>>> {
        let contents = |node: Node| node.id().map(|id| self.store().blob(id.cast())).transpose();
        diff_keys(&self.artifacts(a)?, &self.artifacts(b)?, contents)
    }

    /// How the files at or under `paths` differ between two turns. No paths means all.
    pub fn diff_snapshots(&self, a: Turn, b: Turn, paths: &[FilePath]) -> Result<Vec<FileDiff>> {
        self.diff_files(self.needed_files_at(a)?, self.needed_files_at(b)?, paths)
    }

    /// As [`Self::diff_snapshots`], to the disk or, if files are not tracked, to the last turn.
    pub fn diff_disk(&mut self, from: Turn, paths: &[FilePath]) -> Result<Vec<FileDiff>> {
        let (disk, tip) = (self.scan()?.map(|scan| scan.snapshot), self.tip()?);
        let is_tip = from.map(|turn| turn.id) == tip.as_ref().map(|turn| turn.id);
        let old = match self.baseline()? {
            // After an import, what is new on disk is what differs from the last that convo saw.
            Some(baseline) if is_tip => self.files_at(from)?.unwrap_or(baseline),
            _ => self.needed_files_at(from)?,
        };
        self.diff_files(old, disk.map_or_else(|| self.needed_files_at(tip.as_ref()), Ok)?, paths)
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

/// Only the keys whose nodes differ are read. A list may still be equal, having grown in other steps.
fn diff_keys<T: PartialEq>(
    before: &Tree,
    after: &Tree,
    read: impl Fn(Node) -> Result<Option<T>>,
) -> Result<Vec<KeyDiff<T>>> {
    let mut diffs = Vec::new();
    for (key, new) in keyed::differences(before, after) {
        let (before, after) = (
            before.entries.get(&key).copied().map_or(Ok(None), &read)?,
            new.map_or(Ok(None), &read)?,
        );
        if before != after {
            diffs.push(KeyDiff { key: String::from_utf8_lossy(&key).into_owned(), before, after });
        }
    }
    Ok(diffs)
}
