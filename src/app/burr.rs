//! Burr: an application is the branch `app_id`, or `partition_key/app_id`, and each step is a turn.

use super::step::{self, Step, Values};
use super::{branches_under, line, name, on_any_path};
use crate::format::json::{self, Json};
use crate::history::Moved;
use crate::object::{CommitId, Time};
use crate::store::{Store, StoredCommit};
use crate::{Error, Repo, Result, View};

/// Metadata keys. An imported tracker log has the first two, so an application can go on from it.
const SEQUENCE: &str = "sequence_id";
const ACTION: &str = "action";
const STATUS: &str = "status";

const COMPLETED: &str = "completed";

pub struct Application {
    repo: Repo,
    branch: String,
}

/// Where an application stands after a step.
#[derive(Clone, Debug)]
pub struct Position {
    pub sequence_id: i64,
    pub action: String,
    pub status: String,
}

#[derive(Clone, Debug)]
pub struct Saved {
    pub commit: CommitId,
    pub position: Position,
    pub time: Option<Time>,
    /// An object.
    pub state: String,
}

/// An empty partition key is none.
pub fn branch(partition_key: &str, app_id: &str) -> String {
    if partition_key.is_empty() { name::of(&[app_id]) } else { name::of(&[partition_key, app_id]) }
}

/// The applications of a partition, the one that ran last first.
pub fn app_ids(view: &View, partition_key: &str) -> Result<Vec<String>> {
    let partition = if partition_key.is_empty() { &[][..] } else { &[partition_key] };
    let mut apps = Vec::new();
    for (branch, ids) in branches_under(view, partition)? {
        if let [app_id] = &ids[partition.len()..]
            && let Some(last) = latest(view.store(), view.tip_of(&line(&branch))?, |_| true)?
        {
            apps.push((last.facts.time, app_id.clone()));
        }
    }
    apps.sort();
    Ok(apps.into_iter().rev().map(|(_, app_id)| app_id).collect())
}

impl Application {
    pub fn new(repo: &Repo, branch: &str) -> Self {
        Self { repo: repo.on(branch), branch: branch.to_owned() }
    }

    /// Records a step after the branch's tip, or after `origin` for the first step of a fork. A step
    /// that the path already has is taken again from there, and the old path is left behind.
    pub fn save(
        &self,
        position: &Position,
        values: &Values,
        origin: Option<CommitId>,
    ) -> Result<()> {
        let Position { sequence_id, action, status } = position;
        self.repo.transact("burr step", |tx| {
            let mut parent = origin.map_or_else(|| tx.tip(), |id| tx.store().tip(Some(id)))?;
            if latest(tx.store(), parent.clone(), |_| true)?.as_ref().and_then(sequence)
                >= Some(*sequence_id)
            {
                parent = latest(tx.store(), parent, |number| number < *sequence_id)?;
            }
            let metadata = [
                (SEQUENCE, sequence_id.to_string()),
                (ACTION, json::quote(action)),
                (STATUS, json::quote(status)),
            ];
            let step = Step {
                framework: "burr",
                values,
                said: Vec::new(),
                notes: Vec::new(),
                metadata: metadata.map(|(key, json)| (key.to_owned(), json)).into(),
                name: &if status == COMPLETED {
                    action.clone()
                } else {
                    format!("{action} {status}")
                },
            };
            let commit = step.append(tx, parent.as_ref())?;
            tx.move_line(&line(&self.branch), Some(&commit)).map(drop)
        })
    }

    /// The latest step, or the one with this number. `revision` ends the path to look on; without it,
    /// a number that the branch lacks is sought on the paths that it has left behind.
    pub fn load(&self, sequence_id: Option<i64>, revision: Option<&str>) -> Result<Option<Saved>> {
        let view = self.repo.view()?;
        let turn = match (sequence_id, revision) {
            (Some(number), None) => self.find(&view, number)?,
            (Some(number), Some(revision)) => {
                numbered(view.store(), view.resolve(revision)?, number)?
            }
            (None, Some(revision)) => view.resolve(revision)?,
            (None, None) => view.tip()?,
        };
        // Turns that were committed by hand since the step count towards its state.
        let (Some(step), Some(turn)) = (latest(view.store(), turn.clone(), |_| true)?, turn) else {
            return Ok(None);
        };
        let text = |key| Json::stored(step.facts.metadata.get(key)?.as_bytes()).string();
        let position = Position {
            sequence_id: sequence(&step).expect("only a step is picked"),
            action: text(ACTION).unwrap_or_default(),
            status: text(STATUS).unwrap_or(COMPLETED.to_owned()),
        };
        let state = step::load(view.store(), &turn)?.json;
        Ok(Some(Saved { commit: turn.id, position, time: step.facts.time, state }))
    }

    /// Moves the branch to the step with this number, which may be on a path that it has left behind.
    pub fn reset(&self, sequence_id: i64) -> Result<Moved> {
        self.repo.transact(&format!("reset to step {sequence_id}"), |tx| {
            let missing = || Error::not_found(format!("{} has no step {sequence_id}", self.branch));
            let (line, tip) =
                (line(&self.branch), self.find(tx, sequence_id)?.ok_or_else(missing)?);
            Ok(Moved { abandoned: tx.move_line(&line, Some(&tip))?, line, tip: Some(tip) })
        })
    }

    fn find(&self, view: &View, number: i64) -> Result<Option<StoredCommit>> {
        on_any_path(view, &self.branch, |tip| numbered(view.store(), Some(tip), number))
    }
}

fn sequence(turn: &StoredCommit) -> Option<i64> {
    turn.facts.metadata.get(SEQUENCE)?.parse().ok()
}

fn numbered(store: &Store, tip: Option<StoredCommit>, number: i64) -> Result<Option<StoredCommit>> {
    latest(store, tip, |found| found == number)
}

/// The latest step whose number is `wanted`.
fn latest(
    store: &Store,
    tip: Option<StoredCommit>,
    wanted: impl Fn(i64) -> bool,
) -> Result<Option<StoredCommit>> {
    let is_wanted = |turn: &StoredCommit| sequence(turn).is_some_and(&wanted);
    store.ancestors(tip).find(|turn| turn.as_ref().map_or(true, is_wanted)).transpose()
}
