//! Ways through history: back from a tip, across many tips, and by skips to any turn.

use super::commit::{Glance, Link, SKIP_STRIDES};
use super::{Store, StoredCommit, threads};
use crate::object::{CommitId, IdSet};
use crate::{Error, Result};

impl Store {
    /// `tip` and each turn before it, newest first.
    pub fn ancestors(&self, tip: Option<StoredCommit>) -> Ancestors<'_> {
        Ancestors { store: self, first: tip.map(Box::new), next: None }
    }

    /// `tip` and the turns before it, back to one that is in `seen`, to which it adds them.
    pub fn unseen_ancestors(
        &self,
        tip: Option<CommitId>,
        seen: &mut IdSet<CommitId>,
    ) -> Result<impl Iterator<Item = Result<StoredCommit>>> {
        let turns = self.ancestors(self.tip(tip.filter(|tip| !seen.contains(tip)))?);
        Ok(turns.take_while(|commit| commit.as_ref().map_or(true, |commit| seen.insert(commit.id))))
    }

    /// The turns of all these conversations, each newest first, with the position of the first tip
    /// that leads to it.
    pub fn each_turn_once(
        &self,
        tips: impl Iterator<Item = Option<CommitId>>,
    ) -> impl Iterator<Item = Result<(usize, Glance)>> {
        let (mut tips, mut seen) = (tips.enumerate(), IdSet::default());
        let (mut position, mut next) = (0, None::<Link>);
        std::iter::from_fn(move || {
            loop {
                match next.take().filter(|link| seen.insert(link.id)) {
                    Some(link) => {
                        return Some(self.glance(link).map(|(glance, parent)| {
                            next = parent;
                            (position, glance)
                        }));
                    }
                    None => {
                        let (at, tip) = tips.next()?;
                        (position, next) = (at, tip.map(Link::to));
                    }
                }
            }
        })
    }

    /// What `read` makes of each turn through `tip`, oldest first. The skips cut a long conversation
    /// into spans, which threads read side by side.
    pub fn each_turn_of<T: Send>(
        &self,
        tip: Option<&StoredCommit>,
        read: impl Fn(&StoredCommit) -> Result<T> + Sync,
    ) -> Result<impl Iterator<Item = T>> {
        let wrong_skip =
            || Error::damaged("a turn's summary is wrong").with_hint("`convo fsck` mends it");
        let (mut ends, mut next) = (Vec::new(), tip.cloned());
        while let Some(end) = next {
            next = self.tip(end.summary.skips[1])?;
            let length = end.number().saturating_sub(next.as_ref().map_or(0, StoredCommit::number));
            ends.push(Some((end, length)).filter(|_| length > 0).ok_or_else(wrong_skip)?);
        }
        let read_span = |(end, length): (StoredCommit, u64)| {
            let (start, mut reached) = (end.summary.skips[1], Some(end.id));
            let mut span = Vec::new();
            for commit in self.ancestors(Some(end)).take(length as usize) {
                let commit = commit?;
                span.push(read(&commit)?);
                reached = commit.parent;
            }
            // Skips are derived, and only parents say what the conversation is.
            (reached == start).then_some(span).ok_or_else(wrong_skip)
        };
        let spans = threads::map(threads::for_jobs(ends.len()), ends.into_iter(), read_span)?;
        Ok(spans.into_iter().flatten().rev())
    }

    /// The turns after number `after`, through `tip`, oldest first.
    pub fn turns_after(&self, after: u64, tip: Option<&StoredCommit>) -> Result<Vec<StoredCommit>> {
        let count = tip.map_or(0, StoredCommit::number).saturating_sub(after) as usize;
        let mut turns = Vec::with_capacity(count);
        for commit in self.ancestors(tip.cloned()).take(count) {
            turns.push(commit?);
        }
        turns.reverse();
        Ok(turns)
    }

    /// At most `count` turns of `tip`'s conversation from number `first` on, oldest first.
    pub fn turns_from(
        &self,
        first: u64,
        count: usize,
        tip: Option<&StoredCommit>,
    ) -> Result<Vec<StoredCommit>> {
        let after = first.saturating_sub(1);
        self.turns_after(after, self.turn_number(tip, after.saturating_add(count as u64))?.as_ref())
    }

    /// Turn `number` of the conversation that ends at `tip`; the tip itself if it has fewer turns.
    pub fn turn_number(
        &self,
        tip: Option<&StoredCommit>,
        number: u64,
    ) -> Result<Option<StoredCommit>> {
        let mut at = tip.filter(|_| number > 0).cloned();
        while let Some(commit) = at.as_ref().filter(|commit| commit.number() > number) {
            let lands_on = |stride: u64| (commit.number() - 1) / stride * stride;
            let level = SKIP_STRIDES.iter().rposition(|&stride| lands_on(stride) >= number);
            at = match level.and_then(|level| commit.summary.skips[level]) {
                Some(skip) => Some(self.commit(skip)?),
                None => self.parent(commit)?,
            };
        }
        Ok(at)
    }

    /// Whether `commit` is `tip` or one of the turns before it.
    pub fn is_ancestor(&self, commit: &StoredCommit, tip: Option<&StoredCommit>) -> Result<bool> {
        Ok(self.turn_number(tip, commit.number())?.is_some_and(|found| found.id == commit.id))
    }

    /// The last turn that two conversations share.
    pub fn fork_point(
        &self,
        a: Option<&StoredCommit>,
        b: Option<&StoredCommit>,
    ) -> Result<Option<StoredCommit>> {
        let number = a.map_or(0, StoredCommit::number).min(b.map_or(0, StoredCommit::number));
        let (mut a, mut b) = (self.turn_number(a, number)?, self.turn_number(b, number)?);
        while let (Some(left), Some(right)) = (&a, &b)
            && left.id != right.id
        {
            let mut skips = left.summary.skips.iter().zip(&right.summary.skips).rev();
            (a, b) = match skips.find(|(left, right)| left != right) {
                Some((&left, &right)) => (self.tip(left)?, self.tip(right)?),
                None => (self.parent(left)?, self.parent(right)?),
            };
        }
        Ok(a)
    }
}

/// See [`Store::ancestors`].
pub struct Ancestors<'a> {
    store: &'a Store,
    first: Option<Box<StoredCommit>>,
    next: Option<Link>,
}

impl Iterator for Ancestors<'_> {
    type Item = Result<StoredCommit>;

    fn next(&mut self) -> Option<Self::Item> {
        let current = match self.first.take() {
            Some(first) => Ok(*first),
            None => self.store.follow(&self.next.take()?),
        };
        self.next = current.as_ref().ok().and_then(StoredCommit::parent_link);
        Some(current)
    }
}
