//! The routes that read a conversation at one of its turns.

use std::collections::BTreeMap;

use bytes::Bytes;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::paging::{Limit, Page};
use crate::format::json::quote;
use crate::format::write::{Repair, TARGETS, Target};
use crate::history::ExportOptions;
use crate::report::{CommitJson, DiffJson, PrunedJson, TurnJson, raw};
use crate::server::route::{Call, Nothing};
use crate::store::StoredCommit;
use crate::workspace::FileDiff;
use crate::{ErrorKind, Result, View};

pub fn show(call: &Call, _: Nothing) -> Result<TurnJson> {
    let view = call.repo.view()?;
    in_full(&view, &view.resolve_commit(call.part("rev"))?)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Paging {
    /// The number of the turn to start at.
    cursor: Option<u64>,
    #[serde(default)]
    limit: Limit,
}

pub fn log(call: &Call, Paging { cursor, limit }: Paging) -> Result<Page<CommitJson>> {
    let (view, tip) = call.turn()?;
    let (store, mut names) = (view.store(), view.names());
    let turns = store.ancestors(store.turn_number(tip.as_ref(), cursor.unwrap_or(u64::MAX))?);
    limit.page(turns.map(|turn| turn.map(|turn| (turn.number(), turn))), |turn: StoredCommit| {
        Ok(CommitJson::new(&turn, &names.at(turn.id)?))
    })
}

pub fn messages(call: &Call, Paging { cursor, limit }: Paging) -> Result<Page<TurnJson>> {
    let (view, tip) = call.turn()?;
    let turns = view.store().turns_from(cursor.unwrap_or(1), limit.0 + 1, tip.as_ref())?;
    limit.page(turns.iter().map(|turn| Ok((turn.number(), turn))), |turn| in_full(&view, turn))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Exporting {
    /// By default, the provider format of the source.
    #[schemars(extend("enum" = Vec::from_iter(TARGETS.iter().map(|target| target.name))))]
    format: Option<String>,
    /// Every turn, also those that a compaction replaced.
    #[serde(default)]
    full: bool,
    /// A whole request, with the tools and settings in force.
    #[serde(default)]
    request: bool,
    /// Add the branch's queued messages.
    #[serde(default)]
    queued: bool,
    /// Only the messages on this channel.
    channel: Option<String>,
    /// Leave out the oldest turns until about this many tokens remain. The system prompt stays.
    max_tokens: Option<u64>,
}

/// A conversation, written for a provider or for people.
#[derive(Serialize, JsonSchema)]
pub struct Exported {
    format: &'static str,
    /// What `convo export` writes. For Markdown and HTML it is a string.
    conversation: Box<RawValue>,
    /// What had to differ from the record to be valid.
    repairs: Vec<Repair>,
    /// How many turns `max_tokens` left out.
    turns_cut: usize,
}

pub fn export(call: &Call, exporting: Exporting) -> Result<Exported> {
    let Exporting { format, full, request, queued, channel, max_tokens } = exporting;
    let options = ExportOptions { full, request, channel, max_tokens, ..ExportOptions::default() };
    let export = call.repo.view()?.export_named(call.part("rev"), queued, options)?;
    let target = format.as_deref().map_or(Ok(export.default_target), Target::named)?;
    let written = target.write(&export.transcript);
    Ok(Exported {
        format: target.name,
        conversation: raw(&if written.is_json() { written.text } else { quote(&written.text) }),
        repairs: written.repairs.iter().cloned().collect(),
        turns_cut: export.turns_cut,
    })
}

pub fn state(call: &Call, _: Nothing) -> Result<BTreeMap<String, Box<RawValue>>> {
    let (view, turn) = call.turn()?;
    Ok(view.state(turn.as_ref())?.into_iter().map(|(key, json)| (key, raw(&json))).collect())
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Comparing {
    /// The old side. By default, the turn before.
    from: Option<String>,
    #[serde(default)]
    only: Aspect,
    cursor: Option<usize>,
    #[serde(default)]
    limit: Limit,
}

/// What to compare. Artifacts go with the state.
#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum Aspect {
    #[default]
    All,
    Messages,
    State,
    Files,
}

/// A patch is made only for a file that is on the page.
enum Difference {
    Ready(DiffJson),
    File(FileDiff),
}

pub fn diff(
    call: &Call,
    Comparing { from, only, cursor, limit }: Comparing,
) -> Result<Page<DiffJson>> {
    let (view, new) = call.turn()?;
    let old = match &from {
        Some(revision) => view.resolve(revision)?,
        None => view.store().tip(new.as_ref().and_then(|turn| turn.parent))?,
    };
    let (old, new) = (old.as_ref(), new.as_ref());
    let (wants, mut ready) = (|aspect| only == aspect || only == Aspect::All, Vec::new());
    if wants(Aspect::Messages) {
        ready.extend(DiffJson::of_messages(&view, old, new)?);
    }
    if wants(Aspect::State) {
        ready.extend(DiffJson::of_state(&view, old, new)?);
    }
    let files = || match new {
        Some(turn) if from.is_none() => view.changed_files(turn),
        _ => view.diff_snapshots(old, new, &[]),
    };
    let files = match only {
        Aspect::All => if_stored(files())?,
        Aspect::Files => files()?,
        Aspect::Messages | Aspect::State => Vec::new(),
    };
    let all =
        ready.into_iter().map(Difference::Ready).chain(files.into_iter().map(Difference::File));
    limit.page_at(cursor, all, |difference| match difference {
        Difference::Ready(json) => Ok(json),
        Difference::File(file) => DiffJson::file(view.store(), &file, false),
    })
}

pub fn artifact(call: &Call) -> Result<Bytes> {
    let (view, turn) = call.turn()?;
    view.artifact(turn.as_ref(), call.part("name"))
}

pub fn prune(call: &Call, _: Nothing) -> Result<Vec<PrunedJson>> {
    Ok(call.repo.prune(call.part("rev"), false)?.iter().map(PrunedJson::new).collect())
}

fn in_full(view: &View, turn: &StoredCommit) -> Result<TurnJson> {
    TurnJson::new(view, turn, &if_stored(view.changed_files(turn))?)
}

/// A turn may have no snapshot, or a transfer may have left it out. For files that are only a part
/// of a reply, that is no failure.
pub fn if_stored(files: Result<Vec<FileDiff>>) -> Result<Vec<FileDiff>> {
    files.or_else(
        |error| if error.kind() == ErrorKind::NotFound { Ok(Vec::new()) } else { Err(error) },
    )
}
