//! Makes a commit, and derives the summary that is stored beside it.

use super::Transaction;
use crate::message::{self, Message, Usage};
use crate::object::{Commit, EntryKind, Facts, Record, Role};
use crate::store::{Store, StoredCommit, Summary, Tokens};
use crate::{Result, format};

/// The usage that a turn's metadata records.
pub fn recorded_usage(facts: &Facts) -> Option<Usage> {
    format::usage(facts.metadata.get(format::USAGE)?)
}

impl Transaction<'_> {
    /// Stages a turn after `parent`. No ref moves.
    pub fn append(
        &mut self,
        parent: Option<&StoredCommit>,
        records: &[Record],
        facts: Facts,
    ) -> Result<StoredCommit> {
        let summary =
            summarize(self.store(), parent, &self.objects.purged().clean_records(records), &facts)?;
        let turn = self.objects().put_turn(records)?;
        self.objects()
            .put_commit(Commit { turn, parent: parent.map(|parent| parent.id), facts }, summary)
    }
}

/// The summary of a commit with this parent, these records and these facts.
pub fn summarize(
    store: &Store,
    parent: Option<&StoredCommit>,
    records: &[Record],
    facts: &Facts,
) -> Result<Summary> {
    // What a provider counted is no longer true of a turn whose context a rewrite has changed.
    let has_moved = facts.rewrite.as_ref().is_some_and(|rewrite| rewrite.context.is_some());
    let mut reported = recorded_usage(facts);
    let mut tokens = parent.map_or(Tokens::default(), |parent| parent.summary.tokens);
    let (mut messages, mut roles) = (Vec::<Message>::new(), Vec::new());
    let (mut injected, mut is_prompt) = (Vec::new(), false);
    for (position, record) in records.iter().enumerate() {
        if let EntryKind::Compaction { kept } = record.kind {
            tokens = Tokens {
                count: kept_tokens(store, parent, &records[..position], kept)?,
                estimated: true,
            };
        }
        for message in format::view(record) {
            let usage =
                message.usage.or_else(|| reported.take_if(|_| message.role == Role::Assistant));
            tokens = match usage.filter(|usage| !has_moved && usage.input > 0) {
                Some(usage) => {
                    Tokens { count: usage.input.saturating_add(usage.output), estimated: false }
                }
                None => Tokens {
                    count: tokens.count.saturating_add(message::estimate_tokens(&message)),
                    estimated: true,
                },
            };
            if !roles.contains(&message.role) {
                roles.push(message.role);
            }
            let is_typed = record.kind.role().is_some() && !record.kind.is_injected();
            is_prompt |= is_typed && message.role == Role::User;
            if record.kind.is_injected() { &mut injected } else { &mut messages }.push(message);
        }
    }
    // What an agent wrote in the user's name stands for a turn only if nothing else does.
    if messages.iter().all(|message| message.role == Role::System) {
        messages.append(&mut injected);
    }
    let preview = message::preview(&messages);
    Ok(Summary { tokens, roles, is_prompt, preview, ..Summary::after(parent) })
}

/// An estimate for the last `kept` messages before a compaction.
fn kept_tokens(
    store: &Store,
    parent: Option<&StoredCommit>,
    before: &[Record],
    kept: u32,
) -> Result<u64> {
    let (mut left, mut tokens) = (kept as usize, 0);
    let (mut records, mut earlier) = (before.to_vec(), store.ancestors(parent.cloned()));
    loop {
        for record in records.iter().rev().filter(|record| record.kind.role().is_some()).take(left)
        {
            tokens += format::view(record).iter().map(message::estimate_tokens).sum::<u64>();
            left -= 1;
        }
        match earlier.next().filter(|_| left > 0) {
            Some(commit) => records = store.records(&commit?)?,
            None => return Ok(tokens),
        }
    }
}
