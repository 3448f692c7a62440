//! Commits as they are read, with what is derived from their history.

use bincode::{Decode, Encode};

use super::frame::{COMMIT, Place, Shape};
use super::{Store, wrong_kind};
use crate::object::{
    ChangeId, Commit, CommitId, Facts, Id, Kind, Record, Role, Turn, TurnId, codec,
};
use crate::{Error, Result};

/// A commit remembers its latest ancestor whose turn number is a multiple of each of these, so any
/// turn is a few dozen steps away, and a commit can work out its own skips from its parent's.
pub(super) const SKIP_STRIDES: [u64; 3] = [32, 32 * 32, 32 * 32 * 32];

/// Where the turn's and the parent's ids stand in a commit's bytes.
const TURN_OFFSET: usize = 0;
const PARENT_OFFSET: usize = size_of::<Id>() + 1;

/// What is kept beside a commit to spare readers its history. It is derived, and no part of the id.
#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct Summary {
    /// Counts from 1.
    pub turn: u64,
    pub tokens: Tokens,
    pub(crate) skips: [Option<CommitId>; SKIP_STRIDES.len()],
    /// Each role that speaks in the turn, in order.
    pub roles: Vec<Role>,
    /// Whether the user speaks, and not just an agent in the user's name.
    pub is_prompt: bool,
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
    /// The summary of a turn after `parent` in which nothing is said.
    pub fn after(parent: Option<&StoredCommit>) -> Self {
        let skips = std::array::from_fn(|level| match parent? {
            parent if parent.number().is_multiple_of(SKIP_STRIDES[level]) => Some(parent.id),
            parent => parent.summary.skips[level],
        });
        Self { turn: parent.map_or(0, StoredCommit::number) + 1, skips, ..Self::default() }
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
pub(super) struct Link {
    pub id: CommitId,
    place: Option<Place>,
}

impl Link {
    pub fn to(id: CommitId) -> Self {
        Self { id, place: None }
    }
}

impl StoredCommit {
    pub(super) fn new(id: CommitId, commit: Commit, summary: Summary) -> Self {
        let Commit { turn, parent, facts } = commit;
        Self { id, parent, facts, summary, turn: TurnAt::Id(turn), parent_place: None }
    }

    fn at(place: &Place) -> Result<Self> {
        let (bytes, [turn_place, parent_place]) = mend_commit(place)?;
        let summary = place.summary()?.ok_or_else(not_a_commit)?;
        let Commit { turn, parent, facts } = codec::decode(&bytes)?;
        let turn = turn_place.map_or(TurnAt::Id(turn), TurnAt::Place);
        Ok(Self { id: place.id()?.cast(), parent, facts, summary, turn, parent_place })
    }

    pub(super) fn parent_link(&self) -> Option<Link> {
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

/// A commit that a walk has passed, having read only where its turn and its parent are.
pub struct Glance {
    link: Link,
    /// Known when the turn shares the commit's frame.
    turn: Option<Place>,
}

/// A commit's bytes, and the places of its turn and its parent if they share its frame.
fn mend_commit(place: &Place) -> Result<(Vec<u8>, [Option<Place>; 2])> {
    let mut nearby = [None, None];
    let bytes = place.mend(|offset, ordinal| {
        if let Some(which) = [TURN_OFFSET, PARENT_OFFSET].iter().position(|&at| at == offset) {
            nearby[which] = Some(place.sibling(ordinal));
        }
        Ok(place.written_id(ordinal).unwrap_or(UNKNOWN_ID))
    })?;
    Ok((bytes, nearby))
}

/// A turn's bytes, and the ordinals of those of its messages that share its frame.
fn mend_turn(place: &Place) -> Result<(Vec<u8>, Vec<u32>)> {
    let mut nearby = Vec::new();
    let bytes = place.mend(|_, ordinal| {
        nearby.push(ordinal);
        Ok(UNKNOWN_ID)
    })?;
    Ok((bytes, nearby))
}

fn not_a_commit() -> Error {
    Error::damaged("a commit's parent is not a commit")
}

impl Glance {
    pub fn commit(&self, store: &Store) -> Result<StoredCommit> {
        store.follow(&self.link)
    }

    /// False only if none of the turn's records passes `test`. It decodes nothing.
    pub fn may_hold(&self, test: impl Fn(&[u8]) -> bool) -> Result<bool> {
        let Some(turn) = &self.turn else { return Ok(true) };
        let (bytes, nearby) = mend_turn(turn)?;
        for &ordinal in &nearby {
            if turn.plain_blob(ordinal)?.is_none_or(&test) {
                return Ok(true);
            }
        }
        let entries: usize = codec::decode_next(&mut &bytes[..])?;
        Ok(entries != nearby.len())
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

    pub(super) fn follow(&self, link: &Link) -> Result<StoredCommit> {
        link.place.as_ref().map_or_else(|| self.commit(link.id), StoredCommit::at)
    }

    /// Passes a commit, and gives the link to its parent.
    pub(super) fn glance(&self, link: Link) -> Result<(Glance, Option<Link>)> {
        let Some(place) = &link.place else {
            let parent = self.commit(link.id)?.parent_link();
            return Ok((Glance { link, turn: None }, parent));
        };
        if place.shape() != COMMIT {
            return Err(not_a_commit());
        }
        let (bytes, [turn, place]) = mend_commit(place)?;
        let (_, parent): (TurnId, Option<CommitId>) = codec::decode_next(&mut &bytes[..])?;
        Ok((Glance { link, turn }, parent.map(|id| Link { id, place })))
    }

    /// The entries of a commit's turn, with their bytes.
    pub fn records(&self, commit: &StoredCommit) -> Result<Vec<Record>> {
        let place = match &commit.turn {
            TurnAt::Place(place) => place,
            TurnAt::Id(id) => return self.turn(*id),
        };
        let (bytes, nearby) = mend_turn(place)?;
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
}
