//! `commit`: the queue and new messages become a turn, and tool results complete the paused one.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::join::join;
use super::paused::{self, Sorted};
use super::queue::on_channel;
use super::{StateUpdate, keyed};
use crate::format::json::Json;
use crate::object::{Actor, Facts, Link, LinkKind, Node, Record, Rewrite, Role};
use crate::repo::{Captured, Line, Queue, Transaction};
use crate::store::StoredCommit;
use crate::workspace::Skipped;
use crate::{Error, Repo, Result, format};

/// What a commit adds to the queue's content.
#[derive(Clone, Debug, Default)]
pub struct NewTurn {
    pub records: Vec<Record>,
    pub description: Option<String>,
    /// Add to the last turn instead of making a new one.
    pub amend: bool,
    /// Take only this channel from the queue. The new messages are on it too.
    pub channel: Option<String>,
    /// Labels for the new messages.
    pub labels: Vec<String>,
    /// Make the user's messages one message with parts, the last of which names any hand edits.
    pub join: bool,
    pub state: StateUpdate,
    /// New contents by name. `None` removes the artifact.
    pub artifacts: BTreeMap<String, Option<Bytes>>,
    /// Revisions of the subagents that this turn ran.
    pub links: Vec<String>,
    /// The metadata that came with the records, as [`format::Supplied`] has it.
    pub reported: BTreeMap<String, String>,
    /// Keys to raw JSON. These win over all others.
    pub metadata: BTreeMap<String, String>,
    /// Make a turn even if it holds nothing.
    pub allow_empty: bool,
}

#[derive(Clone, Debug)]
pub struct Committed {
    pub commit: StoredCommit,
    pub line: Line,
    /// The branch did not exist before.
    pub is_new_branch: bool,
    /// The files that its snapshot could not take.
    pub not_captured: Vec<Skipped>,
    /// Its snapshot has files that came with a transfer, and are yet to be written in this folder.
    pub has_unwritten_files: bool,
}

impl Repo {
    pub fn commit(&self, new: &NewTurn) -> Result<Committed> {
        self.transact(if new.amend { "commit --amend" } else { "commit" }, |tx| tx.commit(new))
    }
}

impl Transaction<'_> {
    pub fn commit(&mut self, new: &NewTurn) -> Result<Committed> {
        let line = self.line().clone();
        self.prefetch(
            line.shared_state_refs().into_iter().chain([line.tip_ref(), line.queue_ref()]),
        )?;
        let is_new_branch = self.get(&line.tip_ref())?.is_none();
        let tip = self.tip()?;
        let (taken, mut left) = split_queue(self.queue(&line)?, new.channel.as_deref());
        let queued = taken.records(self.store())?;
        let supplied = on_channel(&new.records, new.channel.as_deref(), &new.labels);

        let Sorted { results, queued: mut rest, supplied, is_still_paused } =
            paused::sort(self.store(), tip.as_ref(), queued, supplied)?;
        if !results.is_empty() && is_still_paused && supplied.is_empty() {
            // A new turn would strand the calls that still wait.
            left.entries.splice(..0, rest.drain(..).map(|record| record.entry()));
        }
        rest.extend(supplied);
        let by = actor(tip.as_ref().filter(|_| new.amend), [&results, &rest]);
        let mut captured = self.snapshot(by)?;
        let not_captured =
            captured.as_ref().map(|found| found.not_captured.clone()).unwrap_or_default();
        let has_unwritten_files = captured.is_some() && self.unwritten_files()?.is_some();
        if new.join {
            rest = join(self.store(), rest, captured.as_ref().and_then(|found| found.change))?;
        }

        let says_nothing = results.is_empty() && rest.is_empty();
        // State or files alone join a paused turn too, since a new one would strand its calls.
        let has_grown = new.amend
            || rest.is_empty()
                && (!says_nothing
                    || !paused::pending_calls(self.store(), tip.as_ref())?.is_empty());
        let (parent, records, mut facts) = match tip {
            Some(tip) if has_grown => {
                let records = [self.store().records(&tip)?, results, rest].concat();
                (self.store().parent(&tip)?, records, grown(&tip))
            }
            None if has_grown => {
                return Err(Error::not_found(format!("{line} has no turn to amend")));
            }
            Some(tip) if !results.is_empty() => (
                Some(self.complete(&tip, results, captured.as_mut())?),
                rest,
                self.facts_after(Some(&tip))?,
            ),
            tip => {
                let facts = self.facts_after(tip.as_ref())?;
                (tip, rest, facts)
            }
        };

        let inherited = facts.clone();
        self.add_facts(&mut facts, &taken, new)?;
        let adds_nothing = says_nothing
            && facts == inherited
            && captured.as_ref().is_none_or(|found| found.change.is_none());
        captured.inspect(|found| found.add_to(&mut facts));
        (facts.state, facts.shared_state) =
            self.update_state(facts.state, facts.shared_state, &new.state)?;
        let unsets_nothing = new.state.whole.is_none()
            && new.state.keys.values().all(Option::is_none)
            && (facts.state, facts.shared_state) == (inherited.state, inherited.shared_state);
        if adds_nothing
            && (new.state.is_empty() || unsets_nothing)
            && !new.allow_empty
            && !new.amend
        {
            return Err(nothing_to_commit(new, &left));
        }
        let commit = self.append(parent.as_ref(), &records, facts)?;
        self.set_tip(&line, Some(commit.id))?;
        self.set_queue(&line, left)?;
        Ok(Committed { commit, line, is_new_branch, not_captured, has_unwritten_files })
    }

    /// Stages a paused turn with its results. The tools ran before the next turn began, so it takes the
    /// change that was `captured`.
    fn complete(
        &mut self,
        paused: &StoredCommit,
        results: Vec<Record>,
        captured: Option<&mut Captured>,
    ) -> Result<StoredCommit> {
        let (records, mut facts) =
            ([self.store().records(paused)?, results].concat(), grown(paused));
        if let Some(captured) = captured {
            captured.add_to(&mut facts);
            captured.change = None;
        }
        self.append(self.store().parent(paused)?.as_ref(), &records, facts)
    }

    /// The facts of a turn made now, which changes nothing that `parent` left.
    pub fn facts_after(&self, parent: Option<&StoredCommit>) -> Result<Facts> {
        let inherit =
            |field: fn(&Facts) -> Option<_>| parent.and_then(|parent| field(&parent.facts));
        Ok(Facts {
            state: inherit(|facts| facts.state),
            shared_state: inherit(|facts| facts.shared_state),
            artifacts: inherit(|facts| facts.artifacts),
            author: self.author()?,
            time: Some(self.repo().now()),
            ..Facts::default()
        })
    }

    fn add_facts(&mut self, facts: &mut Facts, queued: &Queue, new: &NewTurn) -> Result<()> {
        facts.state = keyed::apply(self.objects(), facts.state, &queued.state)?;
        let mut artifacts = queued.artifacts.clone();
        for (name, bytes) in &new.artifacts {
            let blob = bytes.clone().map(|bytes| self.objects().put_blob(bytes)).transpose()?;
            artifacts.insert(name.clone().into(), blob.map(Node::File));
        }
        facts.artifacts = keyed::apply(self.objects(), facts.artifacts, &artifacts)?;
        facts.links.extend_from_slice(&queued.links);
        format::join_metadata(&mut facts.metadata, queued.metadata.clone());
        for revision in &new.links {
            let name = self.branch_named(revision)?.map(str::to_owned);
            facts.links.push(Link {
                kind: LinkKind::Subagent,
                name,
                commit: self.resolve_commit(revision)?.id,
            });
        }
        format::join_metadata(&mut facts.metadata, new.reported.clone());
        for (key, json) in &new.metadata {
            facts.metadata.insert(key.clone(), Json::parse(json)?.on_one_line().into_owned());
        }
        if let Some(description) = &new.description {
            facts.description.clone_from(description);
        }
        Ok(())
    }
}

/// Names what was asked for and came to nothing. `left` is what stays in the queue.
fn nothing_to_commit(new: &NewTurn, left: &Queue) -> Error {
    let detached = new.artifacts.iter().find(|(_, bytes)| bytes.is_none());
    let (why, hint) = if let Some((name, _)) = detached {
        (format!(": there is no artifact {name:?}"), "`convo show` lists the artifacts")
    } else if let Some(key) = new.state.keys.keys().next() {
        (format!(": the state has no key {key:?}"), "`convo state` prints it")
    } else if let Some(channel) = new.channel.as_ref().filter(|_| !left.is_empty()) {
        (format!(": nothing is queued on the channel {channel:?}"), "`convo queue` lists what is")
    } else {
        (String::new(), "give a message, as in `convo commit --user TEXT`")
    };
    Error::invalid(format!("there is nothing to commit{why}")).with_hint(hint)
}

/// The facts for a commit that replaces `tip` in place, under the same turn number and change id.
pub fn grown(tip: &StoredCommit) -> Facts {
    let context = tip.facts.rewrite.as_ref().and_then(|rewrite| rewrite.context);
    let rewrite = Rewrite { change: Some(tip.change()), predecessors: vec![tip.id], context };
    Facts { rewrite: Some(rewrite), ..tip.facts.clone() }
}

/// Who changed the files that come with these records: the agent if it spoke or its tools did, and
/// else the user. An amendment that says nothing goes by the turn that it amends.
fn actor(amended: Option<&StoredCommit>, records: [&Vec<Record>; 2]) -> Actor {
    let mut roles: Vec<_> =
        records.into_iter().flatten().filter_map(|record| record.kind.role()).collect();
    if let Some(turn) = amended.filter(|_| roles.is_empty()) {
        roles.clone_from(&turn.summary.roles);
    }
    if roles.iter().any(|role| matches!(role, Role::Assistant | Role::Tool)) {
        Actor::Agent
    } else {
        Actor::User
    }
}

/// What a commit takes of a queue, and what it leaves.
fn split_queue(mut queue: Queue, channel: Option<&str>) -> (Queue, Queue) {
    if channel.is_none() {
        return (queue, Queue::default());
    }
    let entries = queue.entries.extract_if(.., |entry| entry.kind.channel() == channel).collect();
    (Queue { entries, ..Queue::default() }, queue)
}
