//! A turn: what was said, as an ordered list of entries.

use std::fmt;

use bincode::{Decode, Encode};
use bytes::Bytes;

use super::{BlobId, Kind, Object, Reference, Strength};

#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct Turn {
    pub entries: Vec<Entry>,
}

/// One record of a conversation, by id.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Entry {
    pub blob: BlobId,
    /// The name of the format that can read the blob, such as `openai`.
    pub format: String,
    pub kind: EntryKind,
}

/// What an entry means to the model.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub enum EntryKind {
    Message {
        role: Role,
        channel: Option<String>,
        labels: Vec<String>,
    },
    /// Tools and request settings, in force until the next setup.
    Setup,
    /// A source record that the model never sees.
    Note,
    /// Replaces the earlier context, except for its last `kept` message entries.
    Compaction {
        kept: u32,
    },
}

/// Who a message is from. A tool result is `Tool`, whatever its format calls it.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Encode,
    Decode,
    serde::Serialize,
    clap::ValueEnum,
    schemars::JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    System,
    User,
    Assistant,
    Tool,
}

/// An [`Entry`] with its bytes in hand: the form in which turns are read and written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// The source's own JSON for this record.
    pub bytes: Bytes,
    pub format: String,
    pub kind: EntryKind,
}

impl Object for Turn {
    const KIND: Kind = Kind::Turn;

    fn references(&self) -> Vec<Reference> {
        self.entries.iter().map(|entry| Strength::Strong.to(entry.blob)).collect()
    }
}

impl Turn {
    /// The turn that holds these records.
    pub fn of(records: &[Record]) -> Self {
        Self { entries: records.iter().map(Record::entry).collect() }
    }
}

impl Record {
    /// A message with no channel and no labels.
    pub fn message(format: &str, role: Role, bytes: impl Into<Bytes>) -> Self {
        Self::new(format, EntryKind::Message { role, channel: None, labels: Vec::new() }, bytes)
    }

    pub fn new(format: &str, kind: EntryKind, bytes: impl Into<Bytes>) -> Self {
        Self { bytes: bytes.into(), format: format.to_owned(), kind }
    }

    pub fn entry(&self) -> Entry {
        Entry {
            blob: BlobId::of(&self.bytes),
            format: self.format.clone(),
            kind: self.kind.clone(),
        }
    }
}

impl EntryKind {
    /// The label of a message that an agent wrote in the user's name, such as a project's instructions.
    pub const INJECTED: &str = "injected";

    pub fn name(&self) -> &'static str {
        match self {
            Self::Message { .. } => "message",
            Self::Setup => "setup",
            Self::Note => "note",
            Self::Compaction { .. } => "compaction",
        }
    }

    pub fn is_injected(&self) -> bool {
        self.labels().iter().any(|label| label == Self::INJECTED)
    }

    /// The role, if this is a message.
    pub fn role(&self) -> Option<Role> {
        match self {
            Self::Message { role, .. } => Some(*role),
            _ => None,
        }
    }

    pub fn channel(&self) -> Option<&str> {
        match self {
            Self::Message { channel, .. } => channel.as_deref(),
            _ => None,
        }
    }

    pub fn labels(&self) -> &[String] {
        match self {
            Self::Message { labels, .. } => labels,
            _ => &[],
        }
    }
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Self::System => "system",
            Self::User => "user",
            Self::Assistant => "assistant",
            Self::Tool => "tool",
        }
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
