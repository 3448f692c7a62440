//! One difference between two conversations.

use bstr::ByteSlice;
use bytes::Bytes;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::value::RawValue;

use super::{FileJson, raw};
use crate::history::{KeyDiff, MessageDiff, TurnMessage};
use crate::object::Role;
use crate::store::{Store, StoredCommit};
use crate::workspace::{FileDiff, Patch};
use crate::{Result, View};

/// A message, state key, artifact or file that differs.
#[derive(Serialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum DiffJson {
    Message {
        change: Change,
        before: Option<Said>,
        after: Option<Said>,
    },
    State {
        change: Change,
        key: String,
        before: Option<Box<RawValue>>,
        after: Option<Box<RawValue>>,
    },
    Artifact {
        change: Change,
        key: String,
        before: Option<Size>,
        after: Option<Size>,
    },
    File {
        #[serde(flatten)]
        file: FileJson,
        /// As `git apply` takes it. Null if a side was not captured.
        patch: Option<String>,
    },
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Change {
    Added,
    Removed,
    Changed,
}

#[derive(Serialize, JsonSchema)]
pub struct Said {
    /// Null for a message that is only queued.
    turn: Option<u64>,
    role: Role,
    text: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Size {
    bytes: usize,
}

type Turn<'a> = Option<&'a StoredCommit>;

impl DiffJson {
    pub fn of_messages(view: &View, old: Turn, new: Turn) -> Result<Vec<Self>> {
        Ok(view.diff_messages(old, new, &[])?.iter().map(Self::message).collect())
    }

    /// Artifacts go with the state.
    pub fn of_state(view: &View, old: Turn, new: Turn) -> Result<Vec<Self>> {
        let (keys, artifacts) = (view.diff_state(old, new)?, view.diff_artifacts(old, new)?);
        Ok(keys.iter().map(Self::state).chain(artifacts.iter().map(Self::artifact)).collect())
    }

    pub fn message(diff: &MessageDiff) -> Self {
        let said = |TurnMessage { turn, message }: &TurnMessage| {
            Some(Said { turn: *turn, role: message.role, text: message.spelled_out() })
        };
        let (before, after) = match diff {
            MessageDiff::Removed(old) => (said(old), None),
            MessageDiff::Added(new) => (None, said(new)),
            MessageDiff::Changed(old, new) => (said(old), said(new)),
        };
        Self::Message { change: Change::between(&before, &after), before, after }
    }

    pub fn state(KeyDiff { key, before, after }: &KeyDiff<String>) -> Self {
        let (before, after) = (before.as_deref().map(raw), after.as_deref().map(raw));
        Self::State { change: Change::between(&before, &after), key: key.clone(), before, after }
    }

    pub fn artifact(KeyDiff { key, before, after }: &KeyDiff<Bytes>) -> Self {
        let size = |side: &Option<Bytes>| side.as_ref().map(|bytes| Size { bytes: bytes.len() });
        let change = Change::between(before, after);
        Self::Artifact { change, key: key.clone(), before: size(before), after: size(after) }
    }

    /// Without `with_binary`, the patch only says of a binary file that it differs.
    pub fn file(store: &Store, file: &FileDiff, with_binary: bool) -> Result<Self> {
        let patch = Patch::of(store, file)?.map(|patch| patch.text(with_binary)).transpose()?;
        let patch = patch.map(|text| text.to_str_lossy().into_owned());
        Ok(Self::File { file: FileJson::new(file), patch })
    }
}

impl Change {
    fn between<T>(before: &Option<T>, after: &Option<T>) -> Self {
        match (before, after) {
            (None, _) => Self::Added,
            (_, None) => Self::Removed,
            _ => Self::Changed,
        }
    }
}
