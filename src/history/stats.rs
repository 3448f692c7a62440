//! `stats`: how much a store holds, and what the current conversation has cost.

use serde::Serialize;

use crate::message::Usage;
use crate::repo::recorded_usage;
use crate::store::Tokens;
use crate::{Result, View, format};

#[derive(Clone, Debug, Default, Serialize)]
pub struct Stats {
    pub branches: usize,
    pub tags: usize,
    /// The turns that branches and tags hold, each counted once.
    pub turns: usize,
    pub abandoned_turns: usize,
    pub operations: usize,
    /// On disk, unless the store is in a database server.
    pub bytes: Option<u64>,
    pub conversation: ConversationStats,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct ConversationStats {
    pub turns: u64,
    pub messages: usize,
    pub tool_calls: usize,
    /// The context at its last turn.
    pub tokens: Tokens,
    /// The sums of what providers reported, and for how many replies.
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub replies_with_usage: usize,
}

impl View<'_> {
    pub fn stats(&self) -> Result<Stats> {
        let (store, live, abandoned) = (self.store(), self.live()?, self.abandoned()?);
        let mut counts = [0, 0];
        for turn in store.each_turn_once(live.iter().chain(&abandoned).map(|named| named.tip)) {
            counts[usize::from(turn?.0 >= live.len())] += 1;
        }
        let [turns, abandoned_turns] = counts;
        Ok(Stats {
            turns,
            abandoned_turns,
            branches: self.branches()?.len(),
            tags: self.tags()?.len(),
            operations: store.journal().try_fold(0, |n, entry| entry.map(|_| n + 1))?,
            bytes: self.repo().disk_bytes(),
            conversation: self.conversation_stats()?,
        })
    }

    fn conversation_stats(&self) -> Result<ConversationStats> {
        let tip = self.resolve("HEAD")?;
        let (turns, tokens) =
            tip.as_ref().map(|tip| (tip.number(), tip.summary.tokens)).unwrap_or_default();
        let mut stats = ConversationStats { turns, tokens, ..ConversationStats::default() };
        for commit in self.store().ancestors(tip) {
            let commit = commit?;
            let messages: Vec<_> =
                self.store().records(&commit)?.iter().flat_map(format::view).collect();
            stats.messages += messages.len();
            stats.tool_calls +=
                messages.iter().map(|message| message.calls().count()).sum::<usize>();
            // A turn is one reply, however many records repeat its usage.
            if let Some(Usage { input, output }) = messages
                .iter()
                .rev()
                .find_map(|message| message.usage)
                .or_else(|| recorded_usage(&commit.facts))
            {
                stats.input_tokens = stats.input_tokens.saturating_add(input);
                stats.output_tokens = stats.output_tokens.saturating_add(output);
                stats.replies_with_usage += 1;
            }
        }
        Ok(stats)
    }
}
