//! A commit, its records, and where a branch stands.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::value::RawValue;

use super::{FileStatJson, raw};
use crate::format::json::Json;
use crate::message::Message;
use crate::object::{ChangeId, CommitId, Link, Record, Role, Time};
use crate::repo::{Line, Names};
use crate::store::{StoredCommit, Tokens};
use crate::workspace::FileDiff;
use crate::{Repo, Result, View, format};

/// One turn of a conversation.
#[derive(Serialize, JsonSchema)]
pub struct CommitJson {
    id: CommitId,
    /// Stays the same when the turn is rewritten.
    change: ChangeId,
    /// Counts from 1.
    turn: u64,
    parent: Option<CommitId>,
    time: Option<Time>,
    author: Option<String>,
    description: String,
    roles: Vec<Role>,
    preview: String,
    tokens: Tokens,
    #[serde(flatten)]
    names: Names,
    links: Vec<Link>,
    metadata: BTreeMap<String, Box<RawValue>>,
}

impl CommitJson {
    /// It looks the names up. For many commits, one [`View::names`] and [`Self::new`] are faster.
    pub fn named(view: &View, commit: &StoredCommit) -> Result<Self> {
        Ok(Self::new(commit, &view.names().at(commit.id)?))
    }

    pub fn new(commit: &StoredCommit, names: &Names) -> Self {
        let StoredCommit { id, parent, facts, summary, .. } = commit;
        Self {
            id: *id,
            change: commit.change(),
            turn: summary.turn,
            parent: *parent,
            time: facts.time,
            author: facts.author.clone(),
            description: facts.description.clone(),
            roles: summary.roles.clone(),
            preview: summary.preview.clone(),
            tokens: summary.tokens,
            names: names.clone(),
            links: facts.links.clone(),
            metadata: facts.metadata.iter().map(|(key, json)| (key.clone(), raw(json))).collect(),
        }
    }
}

/// A turn with all that it holds.
#[derive(Serialize, JsonSchema)]
pub struct TurnJson {
    #[serde(flatten)]
    commit: CommitJson,
    messages: Vec<RecordJson>,
    artifacts: Vec<String>,
    /// The files that this turn changed.
    files: Vec<FileStatJson>,
}

impl TurnJson {
    pub fn new(view: &View, commit: &StoredCommit, changed: &[FileDiff]) -> Result<Self> {
        Ok(Self {
            commit: CommitJson::named(view, commit)?,
            messages: view.store().records(commit)?.iter().map(RecordJson::new).collect(),
            artifacts: view.artifact_names(Some(commit))?,
            files: FileStatJson::each(view.store(), changed)?,
        })
    }
}

/// One entry of a turn.
#[derive(Serialize, JsonSchema)]
pub struct RecordJson {
    /// `message`, `setup`, `note` or `compaction`.
    kind: &'static str,
    role: Option<Role>,
    channel: Option<String>,
    labels: Vec<String>,
    text: String,
    format: String,
    /// As its source wrote it.
    record: Box<RawValue>,
}

impl RecordJson {
    pub fn new(record: &Record) -> Self {
        let texts: Vec<_> = format::view(record).iter().map(Message::spelled_out).collect();
        Self {
            kind: record.kind.name(),
            role: record.kind.role(),
            channel: record.kind.channel().map(str::to_owned),
            labels: record.kind.labels().to_vec(),
            text: texts.join("\n"),
            format: record.format.clone(),
            record: raw(&Json::stored(&record.bytes).on_one_line()),
        }
    }
}

/// Where a branch now is.
#[derive(Serialize, JsonSchema)]
pub struct PositionJson {
    branch: Option<String>,
    #[serde(flatten)]
    tip: Tip,
    /// The old tip, if turns were left behind.
    left_behind: Option<CommitId>,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
enum Tip {
    Turn(Box<CommitJson>),
    /// Turn 0, before the first.
    Start {
        id: (),
        turn: u64,
    },
}

impl PositionJson {
    pub fn new(
        repo: &Repo,
        line: &Line,
        tip: Option<&StoredCommit>,
        abandoned: Option<&StoredCommit>,
    ) -> Result<Self> {
        let tip = match tip {
            Some(tip) => Tip::Turn(CommitJson::named(&repo.view()?, tip)?.into()),
            None => Tip::Start { id: (), turn: 0 },
        };
        let (branch, left_behind) =
            (line.branch().map(str::to_owned), abandoned.map(|left| left.id));
        Ok(Self { branch, tip, left_behind })
    }
}
