//! Commits as they are read: with what is derived from their history, and cheap ways to walk it.

use bincode::{Decode, Encode};

use super::frame::{COMMIT, Place, Shape};
use super::{Store, threads, wrong_kind};
use crate::object::{
    ChangeId, Commit, CommitId, Facts, Id, IdSet, Kind, Record, Role, Turn, TurnId, codec,
};
use crate::{Error, Result};

/// A commit remembers its latest ancestor whose turn number is a multiple of each of these, so any
/// turn is a few dozen steps away, and a commit can work out its own skips from its parent's.
const SKIP_STRIDES: [u64; 3] = [32, 32 * 32, 32 * 32 * 32];

/// Where the turn's and the parent's ids stand in a commit's bytes.
const TURN_OFFSET: usize = 0;
const PARENT_OFFSET: usize = size_of::<Id>() + 1;

/// What is kept beside a commit to spare readers its history. It is derived, and no part of the id.
#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct Summary {
    /// Counts from 1.
    pub turn: u64,
    pub tokens: Tokens,
    skips: [Option<CommitId>; SKIP_STRIDES.len()],
    /// Each role that speaks in the turn, in order.
    pub roles: Vec<Role>,
    pub preview: String,
}

/// The size of the context at the end of a turn.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Encode,
    Decode,
    serde::Serialize,
    schemars::JsonSchema,
)]
pub struct Tokens {
    pub count: u64,
    /// False if a provider reported this count.
    pub estimated: bool,
}

impl Summary {
    pub fn new(
        parent: Option<&StoredCommit>,
        roles: Vec<Role>,
        preview: String,
        tokens: Tokens,
    ) -> Self {
        let skips = std::array::from_fn(|level| match parent? {
            parent if parent.number().is_multiple_of(SKIP_STRIDES[level]) => Some(parent.id),
            parent => parent.summary.skips[level],
        });
        Self { turn: parent.map_or(0, StoredCommit::number) + 1, tokens, skips, roles, preview }
    }
}

/// A commit in a store. [`Store::records`] gives its messages.
#[derive(Clone)]
pub struct StoredCommit {
    pub id: CommitId,
    pub parent: Option<CommitId>,
    pub facts: Facts,
    pub summary: Summary,
    turn: TurnAt,
    /// Known when the parent shares this commit's frame.
    parent_place: Option<Place>,
}

/// A turn in its commit's frame is reached without its id, which would take hashing to learn.
#[derive(Clone)]
enum TurnAt {
    Place(Place),
    Id(TurnId),
}

/// The way to a commit that has not been read yet.
struct Link {
    id: CommitId,
    place: Option<Place>,
}

impl StoredCommit {
    pub(super) fn new(id: CommitId, commit: Commit, summary: Summary) -> Self {
        let Commit { turn, parent, facts } = commit;
        Self { id, parent, facts, summary, turn: TurnAt::Id(turn), parent_place: None }
    }

    fn at(place: &Place) -> Result<Self> {
        let (mut turn_place, mut parent_place) = (None, None);
        let (summary, bytes) = place.mend(|offset, ordinal| {
            match offset {
                TURN_OFFSET => turn_place = Some(place.sibling(ordinal)),
                PARENT_OFFSET => parent_place = Some(place.sibling(ordinal)),
                _ => {}
            }
            Ok(place.written_id(ordinal).unwrap_or(UNKNOWN_ID))
        })?;
        let summary = summary.ok_or_else(|| Error::damaged("a commit's parent is not a commit"))?;
        let Commit { turn, parent, facts } = codec::decode(&bytes)?;
        let turn = turn_place.map_or(TurnAt::Id(turn), TurnAt::Place);
        Ok(Self { id: place.id()?.cast(), parent, facts, summary, turn, parent_place })
    }

    fn parent_link(&self) -> Option<Link> {
        Some(Link { id: self.parent?, place: self.parent_place.clone() })
    }

    /// Which turn of its conversation this is, from 1.
    pub fn number(&self) -> u64 {
        self.summary.turn
    }

    /// Whose turn it is: a system message counts only if it stands alone.
    pub fn speaker(&self) -> Option<Role> {
        let roles = &self.summary.roles;
        roles.iter().find(|&&role| role != Role::System).or(roles.first()).copied()
    }

    /// The first line of its description, or else its first words.
    pub fn gist(&self) -> &str {
        self.facts.description.lines().next().unwrap_or(&self.summary.preview)
    }

    pub fn change(&self) -> ChangeId {
        self.facts.rewrite.as_ref().and_then(|rewrite| rewrite.change).unwrap_or(ChangeId(self.id))
    }

    pub fn turn_id(&self) -> Result<TurnId> {
        match &self.turn {
            TurnAt::Place(place) => Ok(place.id()?.cast()),
            TurnAt::Id(id) => Ok(*id),
        }
    }
}

impl std::fmt::Debug for StoredCommit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "turn {} ({})", self.number(), self.id.short())
    }
}

/// Stands in for an id that is not written down, in objects that never leave this module.
const UNKNOWN_ID: Id = Id::from_bytes([0; 32]);

impl Store {
    pub fn commit(&self, id: CommitId) -> Result<StoredCommit> {
        if let Some(item) = self.staged.get(id.cast())
            && let Some(summary) = &item.summary
        {
            return Ok(StoredCommit::new(id, codec::decode(&item.bytes)?, summary.clone()));
        }
        let place = self.locate(id.cast())?;
        match place.shape() {
            COMMIT => StoredCommit::at(&place),
            Shape::Whole(kind) => Err(wrong_kind(id.cast(), kind, Kind::Commit)),
            Shape::Chunked => Err(wrong_kind(id.cast(), Kind::Blob, Kind::Commit)),
        }
    }

    /// The commit that `id` names. `None` is turn 0, before the first.
    pub fn tip(&self, id: Option<CommitId>) -> Result<Option<StoredCommit>> {
        id.map(|id| self.commit(id)).transpose()
    }

    pub fn parent(&self, commit: &StoredCommit) -> Result<Option<StoredCommit>> {
        commit.parent_link().map(|link| self.follow(&link)).transpose()
    }

    fn follow(&self, link: &Link) -> Result<StoredCommit> {
        link.place.as_ref().map_or_else(|| self.commit(link.id), StoredCommit::at)
    }

    /// The entries of a commit's turn, with their bytes.
    pub fn records(&self, commit: &StoredCommit) -> Result<Vec<Record>> {
        let place = match &commit.turn {
            TurnAt::Place(place) => place,
            TurnAt::Id(id) => return self.turn(*id),
        };
        let mut nearby = Vec::new();
        let (_, bytes) = place.mend(|_, ordinal| {
            nearby.push(ordinal);
            Ok(UNKNOWN_ID)
        })?;
        let mut nearby = nearby.into_iter();
        let entries = codec::decode::<Turn>(&bytes)?.entries.into_iter();
        let records = entries.map(|entry| {
            let bytes = match (entry.blob.cast() == UNKNOWN_ID).then(|| nearby.next()).flatten() {
                Some(ordinal) => self.read_at(&place.sibling(ordinal))?.1,
                None => self.blob(entry.blob)?,
            };
            Ok(Record { bytes, format: entry.format, kind: entry.kind })
        });
        records.collect()
    }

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
    ) -> impl Iterator<Item = Result<(usize, StoredCommit)>> {
        let (mut tips, mut seen) = (tips.enumerate(), IdSet::default());
        let (mut position, mut next) = (0, None::<Link>);
        std::iter::from_fn(move || {
            loop {
                match next.take().filter(|link| seen.insert(link.id)) {
                    Some(link) => {
                        let commit =
                            self.follow(&link).inspect(|commit| next = commit.parent_link());
                        return Some(commit.map(|commit| (position, commit)));
                    }
                    None => {
                        let (at, tip) = tips.next()?;
                        (position, next) = (at, tip.map(|id| Link { id, place: None }));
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
        let read_span = |spans: &mut Vec<_>, (end, length): (StoredCommit, u64)| {
            let (number, start, mut reached) = (end.number(), end.summary.skips[1], Some(end.id));
            let mut span = Vec::new();
            for commit in self.ancestors(Some(end)).take(length as usize) {
                let commit = commit?;
                span.push(read(&commit)?);
                reached = commit.parent;
            }
            spans.push((number, span));
            // Skips are derived, and only parents say what the conversation is.
            (reached == start).then_some(()).ok_or_else(wrong_skip)
        };
        let spans =
            threads::share(threads::for_jobs(ends.len()), ends.into_iter(), Vec::new, read_span)?;
        let mut spans = Vec::from_iter(spans.into_iter().flatten());
        spans.sort_unstable_by_key(|(number, _)| *number);
        Ok(spans.into_iter().flat_map(|(_, span)| span.into_iter().rev()))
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
