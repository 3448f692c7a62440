//! `grep`: the lines of messages that match a pattern.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::Filter;
use crate::message::Pattern;
use crate::object::{CommitId, Role};
use crate::store::{Store, StoredCommit, threads};
use crate::{Result, View, format};

#[derive(Clone, Debug, serde::Serialize, schemars::JsonSchema)]
pub struct Hit {
    /// A branch or tag that holds the turn. `None` on an abandoned path or a detached HEAD.
    pub branch: Option<String>,
    pub id: CommitId,
    pub turn: u64,
    pub role: Role,
    pub line: String,
}

impl View<'_> {
    /// Searches these conversations, and with `all` every other too. A turn that several share is
    /// reported once, under the first. Each conversation's hits are in order. Once it has `enough`,
    /// it begins no further conversation.
    pub fn grep(
        &self,
        pattern: &Pattern,
        revisions: &[String],
        all: bool,
        filter: &Filter,
        enough: usize,
    ) -> Result<Vec<Hit>> {
        let mut tips = Vec::new();
        for revision in revisions {
            let name = if revision == "HEAD" {
                self.line().branch()
            } else {
                self.branch_named(revision)?
            };
            tips.push((name.map(str::to_owned), self.resolve(revision)?.map(|tip| tip.id)));
        }
        if all {
            tips.extend(self.live()?.into_iter().map(|named| (Some(named.name), named.tip)));
            tips.extend(self.abandoned()?.into_iter().map(|named| (None, named.tip)));
        }
        let (store, count) = (self.store(), AtomicUsize::new(0));
        let wanted = tips.iter().take_while(|_| count.load(Relaxed) < enough);
        let turns = store.each_turn_once(wanted.map(|(_, tip)| *tip));
        let found = threads::survey(turns, |(position, turn), hits| {
            if !turn.may_hold(|json| pattern.may_match(json))? {
                return Ok(());
            }
            let commit = turn.commit(store)?;
            let found = search(store, &commit, tips[position].0.as_deref(), pattern, filter)?;
            count.fetch_add(found.len(), Relaxed);
            hits.extend(found.into_iter().map(|hit| (position, hit)));
            Ok(())
        });
        let mut hits = Vec::from_iter(found?);
        hits.sort_by_key(|(conversation, hit)| (*conversation, hit.turn));
        Ok(hits.into_iter().map(|(_, hit)| hit).collect())
    }
}

pub(super) fn search(
    store: &Store,
    commit: &StoredCommit,
    branch: Option<&str>,
    pattern: &Pattern,
    filter: &Filter,
) -> Result<Vec<Hit>> {
    let mut hits = Vec::new();
    for record in store.records(commit)? {
        if !filter.picks(&record.kind) || !pattern.may_match(&record.bytes) {
            continue;
        }
        for message in format::view(&record) {
            let text = message.plain_text();
            hits.extend(text.lines().filter(|line| pattern.regex().is_match(line)).map(|line| {
                Hit {
                    branch: branch.map(str::to_owned),
                    id: commit.id,
                    turn: commit.number(),
                    role: message.role,
                    line: line.to_owned(),
                }
            }));
        }
    }
    Ok(hits)
}
