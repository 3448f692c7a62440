//! A commit: one turn, and everything else that was true when it ended.

use std::collections::BTreeMap;
use std::fmt;

use bincode::{Decode, Encode};

use super::{ChangeId, CommitId, ContextId, Kind, Object, Reference, Strength, TreeId, TurnId};

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Commit {
    pub turn: TurnId,
    /// The conversation at a commit is its chain of parents.
    pub parent: Option<CommitId>,
    pub facts: Facts,
}

/// What a commit records beside its place and its messages.
#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct Facts {
    pub snapshot: Option<Snapshot>,
    /// This turn's own changes to the files, in order.
    pub file_changes: Vec<FileChange>,
    /// The branch's own state, one entry a key.
    pub state: Option<TreeId>,
    /// The `app:` and `user:` keys as this turn saw them.
    pub shared_state: Option<TreeId>,
    pub artifacts: Option<TreeId>,
    pub links: Vec<Link>,
    pub author: Option<String>,
    pub time: Option<Time>,
    pub description: String,
    /// Keys to raw JSON.
    pub metadata: BTreeMap<String, String>,
    pub rewrite: Option<Rewrite>,
}

/// The workspace at the end of a turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Snapshot {
    pub files: TreeId,
    /// The ignore rules then in force, which tell an absent file from an ignored one.
    pub ignore_rules: TreeId,
}

/// The difference between two trees of workspace files, and who made it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub struct FileChange {
    pub before: TreeId,
    pub after: TreeId,
    pub by: Actor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Actor {
    User,
    Agent,
    Unknown,
}

/// A tie to a commit of another conversation.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, serde::Serialize, schemars::JsonSchema)]
pub struct Link {
    pub kind: LinkKind,
    /// The other conversation's branch, as it was called then.
    pub name: Option<String>,
    pub commit: CommitId,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Encode, Decode, serde::Serialize, schemars::JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum LinkKind {
    Subagent,
    Merged,
    ForkedFrom,
}

/// Where a rewritten commit came from.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Rewrite {
    /// `None` for a copy, such as a cherry-pick, which starts a change of its own.
    pub change: Option<ChangeId>,
    pub predecessors: Vec<CommitId>,
    /// What the model saw when it first produced this turn. `None` if the turn has never moved.
    pub context: Option<ContextId>,
}

/// Milliseconds since 1970, UTC. It prints as RFC 3339.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Encode, Decode)]
pub struct Time(pub i64);

impl Object for Commit {
    const KIND: Kind = Kind::Commit;

    fn references(&self) -> Vec<Reference> {
        use Strength::{Files, Strong, Weak};
        let facts = &self.facts;
        let mut all = vec![Strong.to(self.turn)];
        all.extend(self.parent.map(|id| Strong.to(id)));
        all.extend(
            facts.snapshot.iter().flat_map(|s| [Files.to(s.files), Files.to(s.ignore_rules)]),
        );
        all.extend(facts.file_changes.iter().flat_map(|c| [Files.to(c.before), Files.to(c.after)]));
        let trees = [facts.state, facts.shared_state, facts.artifacts];
        all.extend(trees.into_iter().flatten().map(|id| Strong.to(id)));
        all.extend(facts.links.iter().map(|link| match link.kind {
            LinkKind::Subagent | LinkKind::Merged => Strong.to(link.commit),
            LinkKind::ForkedFrom => Weak.to(link.commit),
        }));
        all.extend(facts.rewrite.iter().flat_map(|r| &r.predecessors).map(|&id| Weak.to(id)));
        all
    }
}

impl Time {
    pub fn now() -> Self {
        jiff::Timestamp::now().into()
    }

    /// The same instant, or the nearest that a calendar can show.
    pub fn timestamp(self) -> jiff::Timestamp {
        let nearest = if self.0 < 0 { jiff::Timestamp::MIN } else { jiff::Timestamp::MAX };
        jiff::Timestamp::from_millisecond(self.0).unwrap_or(nearest)
    }
}

impl From<jiff::Timestamp> for Time {
    fn from(timestamp: jiff::Timestamp) -> Self {
        Self(timestamp.as_millisecond())
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.3}", self.timestamp())
    }
}

impl serde::Serialize for Time {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
