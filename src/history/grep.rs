//! `grep`: the lines of messages that match a pattern.

use std::sync::mpsc;

use rayon::prelude::*;

use super::Filter;
use crate::message::Pattern;
use crate::object::{CommitId, IdSet, Role};
use crate::store::{Store, StoredCommit};
use crate::{Result, View, format};

/// How many turns one thread takes at a time.
const BATCH: usize = 256;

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
    /// reported once, under the first. Each conversation's hits are in order.
    pub fn grep(
        &self,
        pattern: &Pattern,
        revisions: &[String],
        all: bool,
        filter: &Filter,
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
            tips.extend(
                self.branches()?
                    .into_iter()
                    .chain(self.tags()?)
                    .map(|named| (Some(named.name), named.tip)),
            );
            tips.extend(self.abandoned()?.into_iter().map(|named| (None, named.tip)));
        }
        let (store, tips) = (self.store(), &tips);
        let search = |(conversation, commit): (usize, StoredCommit)| {
            let hits = search(store, &commit, tips[conversation].0.as_deref(), pattern, filter)?;
            Ok(hits.into_iter().map(move |hit| (conversation, hit)))
        };
        let mut hits = std::thread::scope(|scope| {
            let (sender, batches) = mpsc::sync_channel(16);
            let walker = scope.spawn(move || {
                walk(store, tips.iter().map(|(_, tip)| *tip), |batch| sender.send(batch).is_ok())
            });
            let found = batches.into_iter().par_bridge().map(|batch| {
                batch.into_iter().try_fold(Vec::new(), |mut hits, turn| {
                    search(turn).map(|new| hits.extend(new)).map(|()| hits)
                })
            });
            let found: Result<Vec<_>> = found.collect();
            walker.join().expect("the walk does not panic").and(found)
        })?
        .concat();
        hits.sort_by_key(|(conversation, hit)| (*conversation, hit.turn));
        Ok(hits.into_iter().map(|(_, hit)| hit).collect())
    }
}

/// Hands over each turn once, with the position of its tip, for as long as `take` wants more.
fn walk(
    store: &Store,
    tips: impl Iterator<Item = Option<CommitId>>,
    take: impl Fn(Vec<(usize, StoredCommit)>) -> bool,
) -> Result<()> {
    let (mut seen, mut batch) = (IdSet::default(), Vec::new());
    for (conversation, tip) in tips.enumerate() {
        for commit in store.unseen_ancestors(tip, &mut seen)? {
            batch.push((conversation, commit?));
            if batch.len() == BATCH
                && !take(std::mem::replace(&mut batch, Vec::with_capacity(BATCH)))
            {
                return Ok(());
            }
        }
    }
    take(batch);
    Ok(())
}

fn search(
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
