//! The routes that list, make and move branches.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::paging::{Limit, Page};
use super::revision::Revision;
use crate::format::{self, Supplied};
use crate::history::{Moved, NewTurn, ResetMode, State, StateUpdate};
use crate::repo::{Named, Operation, Transaction};
use crate::report::{BranchJson, DeletedJson, OperationJson, PositionJson, QueuedJson, StatusJson};
use crate::server::route::{Call, Nothing};
use crate::{Context, Error, Result};

/// An object whose values are kept as they were written.
type Members = BTreeMap<String, Box<RawValue>>;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Listing {
    /// Only the names that start so.
    #[serde(default)]
    prefix: String,
    /// Only the names that have this in them, in any case.
    #[serde(default)]
    contains: String,
    /// Order them by their last turn's time, latest first, instead of by name.
    #[serde(default)]
    recent: bool,
    #[serde(default)]
    cursor: String,
    #[serde(default)]
    limit: Limit,
}

pub fn list(call: &Call, listing: Listing) -> Result<Page<BranchJson>> {
    let (view, sought) = (call.repo.view()?, listing.contains.to_lowercase());
    let mut branches = Vec::new();
    for named in view.branches_under(&listing.prefix)? {
        if !named.name.to_lowercase().contains(&sought) {
            continue;
        }
        let key = if listing.recent {
            let time = named.tip.map(|tip| call.tips.time(view.store(), tip)).transpose()?;
            let age = i64::MAX.abs_diff(time.flatten().map_or(0, |time| time.0));
            format!("{age:020}{}", named.name)
        } else {
            named.name.clone()
        };
        branches.extend((key >= listing.cursor).then_some((key, named)));
    }
    branches.sort_by(|(a, _), (b, _)| a.cmp(b));
    listing.limit.page(branches.into_iter().map(Ok), |named: Named| {
        let is_current = view.line().branch() == Some(&named.name);
        Ok(BranchJson::new(&named, view.store().tip(named.tip)?.as_ref(), is_current))
    })
}

pub fn status(call: &Call, _: Nothing) -> Result<StatusJson> {
    Ok(StatusJson::new(&call.repo.view()?.status()?))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(example = serde_json::json!({"from": "main@2"}))]
pub struct Fork {
    /// The turn to start at, such as `main@3`.
    from: Revision,
    /// Move the branch if it exists.
    #[serde(default)]
    force: bool,
}

pub fn fork(call: &Call, Fork { from, force }: Fork) -> Result<PositionJson> {
    position(call, &call.repo.create_branch(call.part("branch"), &from.text(), force)?)
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(example = serde_json::json!({"force": false}))]
pub struct Delete {
    /// Delete its queued messages with it.
    force: bool,
}

pub fn delete(call: &Call, Delete { force }: Delete) -> Result<DeletedJson> {
    Ok(DeletedJson::new(&call.repo.delete_branch(call.part("branch"), force)?))
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(example = serde_json::json!({"messages": [{"role": "user", "content": "Hello"}], "set": {"step": 1}}))]
pub struct Append {
    /// A message, an array of them or a whole response, as OpenAI, Anthropic or Gemini writes it.
    /// Tool results complete the turn that called for them.
    messages: Option<Box<RawValue>>,
    /// An array of tools or an object of request settings, in force from this turn on.
    tools: Option<Box<RawValue>>,
    /// The whole new state.
    state: Option<Members>,
    /// State keys to set.
    set: Members,
    /// State keys to remove.
    unset: Vec<String>,
    /// Artifacts by name, in base64. Null removes one.
    artifacts: BTreeMap<String, Option<String>>,
    metadata: Members,
    /// For people; no model sees it.
    description: Option<String>,
    /// Take only this channel from the queue, and put the new messages on it.
    channel: Option<String>,
    labels: Vec<String>,
    /// Revisions of the subagents that this turn ran.
    links: Vec<String>,
    /// Add to the last turn instead of making a new one.
    amend: bool,
    /// Join the user's messages into one with parts.
    join: bool,
    /// Make a turn even if it holds nothing.
    allow_empty: bool,
}

pub fn append(call: &Call, turn: Append) -> Result<PositionJson> {
    let Supplied { mut records, metadata: reported } =
        turn.messages.as_deref().map(read_messages).transpose()?.unwrap_or_default();
    if let Some(tools) = turn.tools {
        records.insert(0, format::read_tools(tools.get().as_bytes()).context("tools")?);
    }
    let set = as_written(turn.set).into_iter().map(|(key, json)| (key, Some(json)));
    let keys = turn.unset.into_iter().map(|key| (key, None)).chain(set).collect();
    let artifacts = turn.artifacts.into_iter().map(|(name, base64)| {
        let bytes = base64.map(|base64| BASE64_STANDARD.decode(base64)).transpose();
        let bytes =
            bytes.map_err(Error::invalid).context(format_args!("{name:?} is not base64"))?;
        Ok((name, bytes.map(Bytes::from)))
    });
    let Append { description, channel, labels, links, amend, join, allow_empty, .. } = turn;
    let done = call.repo.commit(&NewTurn {
        records,
        description,
        amend,
        channel,
        labels,
        join,
        state: StateUpdate { whole: turn.state.map(as_written), keys },
        artifacts: artifacts.collect::<Result<_>>()?,
        links,
        reported,
        metadata: as_written(turn.metadata),
        allow_empty,
    })?;
    PositionJson::new(&call.repo, &done.line, Some(&done.commit), None)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(example = serde_json::json!({"messages": {"role": "user", "content": "One more thing"}}))]
pub struct Enqueue {
    /// A message or an array of them.
    messages: Box<RawValue>,
    channel: Option<String>,
    #[serde(default)]
    labels: Vec<String>,
}

pub fn queue(call: &Call, Enqueue { messages, channel, labels }: Enqueue) -> Result<QueuedJson> {
    let supplied = read_messages(&messages)?;
    let queued = call.repo.add(&supplied, channel.as_deref(), &labels)?;
    Ok(QueuedJson { added: supplied.records.len(), queued })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(example = serde_json::json!({"to": 2}))]
pub struct Reset {
    /// The turn to go to: `3`, `"HEAD~2"`, a commit id or any other revision.
    to: Revision,
    /// Put the later messages, state and artifact changes at the front of the queue.
    #[serde(default)]
    soft: bool,
}

pub fn reset(call: &Call, Reset { to, soft }: Reset) -> Result<PositionJson> {
    position(
        call,
        &call.repo.reset(&to.text(), if soft { ResetMode::Soft } else { ResetMode::Chat })?,
    )
}

/// Where a branch is after an undo or a redo.
#[derive(Serialize, JsonSchema)]
pub struct Undone {
    #[serde(flatten)]
    position: PositionJson,
    /// The operation that was taken back, or is back.
    operation: OperationJson,
}

pub fn undo(call: &Call, _: Nothing) -> Result<Undone> {
    take_back(call, "undo", |tx| tx.undo())
}

pub fn redo(call: &Call, _: Nothing) -> Result<Undone> {
    take_back(call, "redo", |tx| tx.redo())
}

fn take_back(
    call: &Call,
    command: &str,
    work: fn(&mut Transaction) -> Result<Operation>,
) -> Result<Undone> {
    let (operation, line, tip) = call.repo.transact(command, |tx| {
        // Once the tip has moved, there is nothing left to hold to the expectation.
        let line = tx.line().clone();
        tx.check_expectation(&line)?;
        Ok((work(tx)?, line, tx.tip()?))
    })?;
    let position = PositionJson::new(&call.repo, &line, tip.as_ref(), None)?;
    Ok(Undone { position, operation: OperationJson::new(&operation) })
}

fn position(call: &Call, Moved { line, tip, abandoned }: &Moved) -> Result<PositionJson> {
    PositionJson::new(&call.repo, line, tip.as_ref(), abandoned.as_ref())
}

fn read_messages(json: &RawValue) -> Result<Supplied> {
    format::read_messages(json.get().as_bytes()).context("messages")
}

fn as_written(members: Members) -> State {
    members.into_iter().map(|(key, json)| (key, json.get().to_owned())).collect()
}
