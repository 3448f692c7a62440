//! Refs: names in open namespaces, and what they hold.

use std::fmt;

use bincode::{Decode, Encode};

use crate::object::{CommitId, Id, codec};
use crate::store::Store;
use crate::store::engine::{Key, Range, Row};
use crate::store::purged::Purged;
use crate::{Error, Result};

const REF: u8 = b'r';
const LONGEST_NAME: usize = 512;
/// How the state keys start that all the branches of one app, or of one user, share.
pub const SCOPES: [&str; 2] = ["app:", "user:"];

/// `namespace/name`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode, serde::Serialize)]
pub struct RefName(String);

impl RefName {
    pub const BRANCH: &str = "branch";
    pub const TAG: &str = "tag";
    /// Named by the tip's id. The data is the name of the branch that left it.
    pub const ABANDONED: &str = "abandoned";
    pub const QUEUE: &str = "queue";
    pub const REMOTE: &str = "remote";
    pub const CURSOR: &str = "cursor";
    /// Named by a cursor's key and a file's name. It holds that file's source.
    pub const SIDECAR: &str = "sidecar";
    /// Snapshots that wait for a live session's turns.
    pub const RECORDING: &str = "recording";
    pub const BASELINE: &str = "baseline";
    pub const UNWRITTEN: &str = "unwritten";

    pub fn new(namespace: &str, name: &str) -> Self {
        Self([namespace, "/", name].concat())
    }

    /// Its data is a branch's name, or nothing when it is detached and holds a commit itself.
    pub fn head() -> Self {
        Self("HEAD".to_owned())
    }

    pub fn config() -> Self {
        Self("config".to_owned())
    }

    /// It holds a snapshot: the tree of files, then the tree of ignore rules.
    pub fn baseline() -> Self {
        Self(Self::BASELINE.to_owned())
    }

    /// Its data is a snapshot that a transfer brought, and whose files this folder has yet to get.
    pub fn unwritten() -> Self {
        Self(Self::UNWRITTEN.to_owned())
    }

    /// Its data is a running total.
    pub(super) fn upkeep(total: &str) -> Self {
        Self::new("upkeep", total)
    }

    pub fn branch(name: &str) -> Self {
        Self::new(Self::BRANCH, name)
    }

    /// Its data is the tag's message.
    pub fn tag(name: &str) -> Self {
        Self::new(Self::TAG, name)
    }

    pub fn abandoned(tip: CommitId) -> Self {
        Self::new(Self::ABANDONED, &tip.to_string())
    }

    pub fn namespace(&self) -> &str {
        self.0.split_once('/').map_or(&self.0, |(namespace, _)| namespace)
    }

    /// The part after the namespace.
    pub fn name(&self) -> &str {
        self.0.split_once('/').map_or("", |(_, name)| name)
    }

    pub(super) fn damaged(&self) -> Error {
        Error::damaged(format!("the ref {self} is damaged")).with_hint("`convo fsck` mends it")
    }

    /// The name that it is stored under. Those that users choose are refused if they hold purged text.
    pub(super) fn masked(&self, purged: &Purged) -> Option<Self> {
        purged.masked(&self.0).filter(|_| !self.is_chosen()).map(Self)
    }

    pub(super) fn is_chosen(&self) -> bool {
        matches!(self.namespace(), Self::BRANCH | Self::TAG | Self::QUEUE | Self::REMOTE)
    }

    pub(super) fn key(&self) -> Key {
        [&[REF], self.0.as_bytes()].concat()
    }

    /// The prefix of every ref's key.
    pub(super) fn all() -> Self {
        Self(String::new())
    }

    pub(super) fn from_key(key: &[u8]) -> Self {
        Self(String::from_utf8_lossy(&key[1..]).into_owned())
    }
}

impl fmt::Display for RefName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// What a ref holds: objects, which it keeps alive, and bytes that only its namespace understands.
#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct RefValue {
    pub ids: Vec<Id>,
    pub data: Vec<u8>,
}

impl RefValue {
    /// A value that holds one object, or none.
    pub fn to<T>(id: impl Into<Option<Id<T>>>) -> Self {
        Self { ids: id.into().map(Id::cast).into_iter().collect(), data: Vec::new() }
    }

    #[must_use]
    pub fn with_data(self, data: impl Into<Vec<u8>>) -> Self {
        Self { data: data.into(), ..self }
    }

    /// The first object.
    pub fn id<T>(&self) -> Option<Id<T>> {
        self.ids.first().map(|id| id.cast())
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.data).into_owned()
    }
}

/// A ref as the engine has it: its value, a check, and the number of the last operation to touch it.
#[derive(Clone, Default)]
pub(super) struct RefRow {
    /// A deleted branch keeps its row, with no value, so that its operations can still be found.
    pub value: Option<RefValue>,
    pub operation: u64,
    pub stored: Option<Vec<u8>>,
}

impl RefRow {
    /// All but the operation's number, which the engine adds.
    pub fn encode(name: &RefName, value: Option<&RefValue>) -> Vec<u8> {
        let mut bytes = codec::encode(&value);
        bytes.extend(check(name, &bytes));
        bytes
    }

    /// A whole row, for one that is put back or copied outside any operation.
    pub fn encode_numbered(name: &RefName, value: Option<&RefValue>, operation: u64) -> Vec<u8> {
        [Self::encode(name, value), operation.to_be_bytes().into()].concat()
    }

    /// The rows whose names start with `prefix`, in order, and as they all were at one moment.
    pub fn read_all(store: &Store, prefix: &RefName) -> Result<Vec<(RefName, Self)>> {
        let decode = |(key, stored): Row| {
            let name = RefName::from_key(&key);
            Self::decode(&name, Some(stored)).map(|row| (name, row))
        };
        store.engine().rows(Range::prefix(&prefix.key()))?.into_iter().map(decode).collect()
    }

    pub fn decode(name: &RefName, stored: Option<Vec<u8>>) -> Result<Self> {
        let Some(bytes) = &stored else { return Ok(Self::default()) };
        let parts = bytes
            .split_last_chunk()
            .and_then(|(rest, number)| Some((rest.split_last_chunk()?, number)));
        match parts {
            Some(((value, found), number)) if *found == check(name, value) => Ok(Self {
                value: codec::decode(value)?,
                operation: u64::from_be_bytes(*number),
                stored,
            }),
            _ => Err(name.damaged()),
        }
    }
}

fn check(name: &RefName, value: &[u8]) -> [u8; 4] {
    blake3::Hasher::new()
        .update(name.0.as_bytes())
        .update(value)
        .finalize()
        .as_bytes()
        .as_chunks()
        .0[0]
}

/// A conversation that commands can move: a branch, or a detached HEAD, which is a branch without a name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Line {
    Branch(String),
    Detached,
}

impl Line {
    pub fn branch(&self) -> Option<&str> {
        match self {
            Self::Branch(name) => Some(name),
            Self::Detached => None,
        }
    }

    /// The ref that holds its tip.
    pub fn tip_ref(&self) -> RefName {
        self.branch().map_or_else(RefName::head, RefName::branch)
    }

    pub fn queue_ref(&self) -> RefName {
        RefName::new(RefName::QUEUE, self.branch().unwrap_or_default())
    }

    /// The ref of each of the [`SCOPES`]. The branch `app/user/id` names both; branches named otherwise
    /// share one of each.
    pub fn shared_state_refs(&self) -> [RefName; 2] {
        let (app, user) = match Vec::from_iter(self.branch().unwrap_or_default().splitn(3, '/'))[..]
        {
            [app, user, _] => (app, user),
            _ => ("", ""),
        };
        [RefName::new("app-state", app), RefName::new("user-state", &format!("{app}/{user}"))]
    }
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.branch().unwrap_or("detached HEAD"))
    }
}

/// Refuses a branch or tag name that could not be told from a revision, an option or two names.
pub fn check_name(name: &str) -> Result<()> {
    let is_odd = |c: char| c.is_control() || c.is_whitespace() || "~^:".contains(c);
    let problem = if name.len() > LONGEST_NAME {
        return Err(Error::invalid(format!(
            "a name of {} bytes is past the limit of {LONGEST_NAME}",
            name.len()
        )));
    } else if name.is_empty() {
        "it is empty"
    } else if name == "HEAD" {
        "it is reserved"
    } else if name.starts_with('-') {
        "it starts with a dash"
    } else if name.contains(is_odd) {
        "it has a space, a control character, `~`, `^` or `:`"
    } else if name.contains("..") || name.contains("@{") {
        "it has `..` or `@{`"
    } else if name.trim_end_matches(|c: char| c.is_ascii_digit()).ends_with('@') {
        "its ending would read as a turn number"
    } else {
        return Ok(());
    };
    Err(Error::invalid(format!("{name:?} cannot name a branch or tag: {problem}")))
}
