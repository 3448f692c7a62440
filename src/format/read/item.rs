//! What a reader is given, and what it gives back.

use std::collections::BTreeMap;
use std::path::Path;

use bytes::Bytes;

use super::Position;
use crate::Error;
use crate::format::json::Json;
use crate::object::{CommitId, EntryKind, Link, LinkKind, Record, Role, Time};

/// One top-level JSON value of a file, or one element of its top-level array. It is well formed, and
/// if it was spread over several lines the white space between its tokens is gone.
#[derive(Clone, Debug)]
pub struct Value {
    pub bytes: Bytes,
    pub at: Position,
    /// Whether it is the first element of a top-level array.
    pub opens_array: bool,
}

impl Value {
    pub fn json(&self) -> Json<'_> {
        Json::stored(&self.bytes)
    }

    /// The bytes of `part`: shared with this value if it was read from it, else a copy.
    pub fn cut(&self, part: Json) -> Bytes {
        let part = part.raw().as_bytes();
        if self.bytes.as_ptr_range().contains(&part.as_ptr()) {
            self.bytes.slice_ref(part)
        } else {
            Bytes::copy_from_slice(part)
        }
    }

    /// An item whose record is `part`: this whole value, something within it, or new JSON.
    pub fn item(&self, format: &str, kind: EntryKind, part: Json) -> Item {
        Item::new(Record::new(format, kind, self.cut(part)), self.at)
    }

    pub fn message(&self, format: &str, role: Role, part: Json) -> Item {
        Item::new(Record::message(format, role, self.cut(part)), self.at)
    }

    pub fn note(&self, format: &str, part: Json) -> Item {
        self.item(format, EntryKind::Note, part)
    }

    /// The error for a value that is not `what` its reader wanted.
    pub fn unexpected(&self, what: &str) -> Error {
        self.unexpected_part(what, self.json())
    }

    pub fn unexpected_part(&self, what: &str, found: Json) -> Error {
        Error::invalid(format!("{}: expected {what}, found {:.60}", self.at, found.raw()))
    }
}

/// A record, and what it adds to the commit of its turn.
#[derive(Clone, Debug)]
pub struct Item {
    pub record: Record,
    /// Where the value that first told of it begins.
    pub at: Position,
    pub cut: Cut,
    /// It is part of a reply whose first tools were run before it was written, so it goes before their results.
    pub precedes_results: bool,
    /// A turn has the time and the author of its prompt or reply.
    pub time: Option<Time>,
    pub author: Option<String>,
    /// Keys to raw JSON. Within a turn the later value wins.
    pub metadata: BTreeMap<String, String>,
    pub state: Vec<StateChange>,
    pub links: Vec<Link>,
}

impl Item {
    pub fn new(record: Record, at: Position) -> Self {
        let cut = match record.kind {
            EntryKind::Setup | EntryKind::Message { role: Role::System, .. } => Cut::Leads,
            EntryKind::Note | EntryKind::Message { role: Role::Tool, .. } => Cut::Joins,
            EntryKind::Message { .. } | EntryKind::Compaction { .. } => Cut::Starts,
        };
        let (metadata, state, links) = Default::default();
        Self {
            record,
            at,
            cut,
            precedes_results: false,
            time: None,
            author: None,
            metadata,
            state,
            links,
        }
    }

    #[must_use]
    pub fn at_time(self, time: Option<Time>) -> Self {
        Self { time, ..self }
    }

    /// Labels a message as one that an agent wrote in the user's name.
    #[must_use]
    pub fn injected(mut self) -> Self {
        if let EntryKind::Message { labels, .. } = &mut self.record.kind {
            labels.push(EntryKind::INJECTED.to_owned());
        }
        self
    }

    #[must_use]
    pub fn with_cut(self, cut: Cut) -> Self {
        Self { cut, ..self }
    }
}

/// Which turn an item belongs to. It must not depend on later records, or a file that grew would fork.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cut {
    /// It is what a turn is about. The default for a prompt, a reply and a compaction. A note that
    /// starts a turn makes one without messages, such as a step that only changed the state.
    Starts,
    /// The turn so far. The default for a tool result and a note; also for the rest of a split reply.
    Joins,
    /// The turn of the prompt after it. The default for a system message and a setup; also for
    /// context that an agent adds in the user's name.
    Leads,
}

/// A change to the state. Values are JSON.
#[derive(Clone, Debug)]
pub enum StateChange {
    Set(String, Bytes),
    Unset(String),
    /// An object that becomes the whole state.
    Replace(Bytes),
}

/// What is known of a conversation as a whole. None of it but `metadata` changes a commit id.
#[derive(Clone, Debug, Default)]
pub struct Header {
    /// The format's name, if it is not the reader's.
    pub format: Option<&'static str>,
    /// An id that no other conversation of the format has, by which it is known when it comes again
    /// from any file. Without one it is known by its file and its number there.
    pub id: Option<String>,
    /// A name for the branch. Without one it is named after the file, its number there and `title`.
    pub branch: Option<String>,
    pub title: Option<String>,
    pub forked_from: Option<Fork>,
    /// Keys to raw JSON, for the last turn: a score, say.
    pub metadata: BTreeMap<String, String>,
    /// Found in a folder, a subagent's conversation does not become the current branch.
    pub is_subagent: bool,
}

/// The conversation that another was forked from. It counts only if it has been imported, which
/// [`Input::related`](super::Input::related) sees to.
#[derive(Clone, Debug)]
pub struct Fork {
    /// Its [`Header::id`].
    pub id: String,
    /// If the fork's file holds only what came later: the metadata key and raw JSON value of the last
    /// turn that they share. Otherwise the file repeats the shared turns, and they are recognised.
    pub after: Option<(String, String)>,
}

/// A conversation that has been imported.
#[derive(Clone, Debug)]
pub struct Tie {
    /// Its [`Header::id`].
    pub id: Option<String>,
    pub tip: CommitId,
}

impl Tie {
    /// A link to it as a subagent. `name` must come from the content of the parent's file.
    pub fn link(&self, name: Option<String>) -> Link {
        Link { kind: LinkKind::Subagent, name, commit: self.tip }
    }
}

/// A point in a conversation, just after some item.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    /// Which turn, counting in the order they were cut. 0 is before the first.
    pub turn: u32,
    /// How many of that turn's records stand before the place.
    pub records: u32,
    /// How many messages stand before it on its path. The difference between two places on one path
    /// is what a compaction keeps.
    pub messages: u32,
}

impl Place {
    pub const START: Self = Self { turn: 0, records: 0, messages: 0 };

    /// The end of this place's turn, however much is added to it.
    #[must_use]
    pub fn turn_end(self) -> Self {
        Self { records: u32::MAX, ..self }
    }
}

/// Reads RFC 3339, a date and time with no zone as UTC, or seconds or milliseconds since 1970.
pub fn time(json: Json) -> Option<Time> {
    /// As seconds this is the year 5138, and as milliseconds 1973.
    const LEAST_MILLISECONDS: f64 = 1e11;
    let Some(text) = json.str() else {
        let number: f64 = json.raw().parse().ok()?;
        let scale = if number < LEAST_MILLISECONDS { 1000.0 } else { 1.0 };
        return Some(Time((number * scale).round() as i64));
    };
    let as_utc = |_| jiff::tz::Offset::UTC.to_timestamp(text.parse()?);
    text.parse::<jiff::Timestamp>().or_else(as_utc).ok().map(Time::from)
}

/// The last part of a path, as text.
pub fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// Whether a name read from a file can be joined to a folder without leaving it.
pub fn is_file_name(name: &str) -> bool {
    !matches!(name, "" | "." | "..") && !name.contains(['/', '\\', '\0'])
}
