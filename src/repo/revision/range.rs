//! Runs of turns: `4..9`, and what one conversation has that another lacks.

use std::fmt;

use super::Turn;
use super::syntax::split_range;
use crate::store::StoredCommit;
use crate::{Error, Result, View};

/// The turns after `base`, through `tip`.
#[derive(Clone, Debug)]
pub struct TurnRange {
    pub base: Turn,
    pub tip: Turn,
}

impl View<'_> {
    /// The range that `text` names, if it has the form `A..B`. A side left out is HEAD.
    pub fn resolve_span(&self, text: &str) -> Result<Option<TurnRange>> {
        let Some((from, to)) = split_range(text) else { return Ok(None) };
        if let Some(sought) = text.strip_prefix(":/")
            && self.search(sought)?.is_some()
        {
            return Ok(None);
        }
        let side = |text: &str| self.resolve(if text.is_empty() { "HEAD" } else { text });
        let tip = side(to).map_err(|error| match to.starts_with('.') {
            true => error.with_hint("a range has two dots; only `convo diff` also takes three"),
            false => error,
        });
        let (from, tip) = (side(from)?, tip?);
        Ok(Some(TurnRange { base: self.store().fork_point(from.as_ref(), tip.as_ref())?, tip }))
    }

    /// The range that `text` names, or else the one turn.
    pub fn resolve_range(&self, text: &str) -> Result<TurnRange> {
        if let Some(range) = self.resolve_span(text)? {
            return Ok(range);
        }
        let commit = self.resolve_commit(text)?;
        Ok(TurnRange { base: self.store().parent(&commit)?, tip: Some(commit) })
    }

    /// How many turns two conversations begin with in common.
    pub fn shared_turns(&self, a: Option<&StoredCommit>, b: Option<&StoredCommit>) -> Result<u64> {
        Ok(self.store().fork_point(a, b)?.map_or(0, |fork| fork.number()))
    }

    /// The turns that only the one and only the other conversation has, oldest first.
    pub fn turns_apart(
        &self,
        a: Option<&StoredCommit>,
        b: Option<&StoredCommit>,
    ) -> Result<[Vec<StoredCommit>; 2]> {
        let shared = self.shared_turns(a, b)?;
        Ok([self.store().turns_after(shared, a)?, self.store().turns_after(shared, b)?])
    }
}

impl TurnRange {
    /// The numbers of the turns.
    pub fn numbers(&self) -> std::ops::RangeInclusive<u64> {
        self.base.as_ref().map_or(0, StoredCommit::number) + 1
            ..=self.tip.as_ref().map_or(0, StoredCommit::number)
    }

    pub fn is_empty(&self) -> bool {
        self.numbers().is_empty()
    }

    /// The turns, oldest first.
    pub fn turns(&self, view: &View) -> Result<Vec<StoredCommit>> {
        view.store().turns_after(self.numbers().start() - 1, self.tip.as_ref())
    }

    /// Fails if the range has no turns, as `9..4` has none.
    pub fn non_empty(self, text: &str) -> Result<Self> {
        if self.is_empty() {
            let error = Error::invalid(format!("{text} covers no turns"));
            return Err(error.with_hint("`4..9` means after turn 4, through turn 9"));
        }
        Ok(self)
    }
}

/// `turns 5 to 9`
impl fmt::Display for TurnRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.numbers().into_inner() {
            (first, last) if first > last => f.write_str("no turns"),
            (first, last) if first == last => write!(f, "turn {first}"),
            (first, last) => write!(f, "turns {first} to {last}"),
        }
    }
}
