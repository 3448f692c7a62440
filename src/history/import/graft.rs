//! Gives each turn of a conversation its commit: the one that an earlier import made of it, that one
//! grown, or a new one.
//!
//! Commit ids cannot tell, since a recorded turn has a snapshot that its file knows nothing of, and an
//! app may write the same message with other bytes. So a turn is compared with those that followed the
//! same commit before: by its records, and failing that by what they say.

use foldhash::HashSet;

use super::cursor::{self, Cursor};
use super::said::{is_start_of, said};
use super::turns::Draft;
use super::{Annotate, RecordedTurn};
use crate::format::read::Position;
use crate::history::grown;
use crate::object::{
    Commit, CommitId, Facts, IdMap, IdSet, Link, LinkKind, Object, Record, Turn, TurnId,
};
use crate::repo::{Line, Transaction};
use crate::store::{Store, StoredCommit};
use crate::{Result, View};

/// Where commits go.
pub struct Target<'a, 'repo, 'f> {
    pub tx: &'a mut Transaction<'repo>,
    pub annotate: Option<&'a mut Annotate<'f>>,
    /// The keys of the conversations met in this file. Two of them never share a cursor.
    pub taken: &'a mut HashSet<String>,
}

impl Target<'_, '_, '_> {
    fn annotate(&mut self, records: &[Record], facts: &mut Facts, is_last: bool) -> Result<()> {
        let turn = RecordedTurn { records, facts, is_last };
        self.annotate.as_mut().map_or(Ok(()), |annotate| annotate(self.tx, turn))
    }
}

#[derive(Default)]
pub struct Graft {
    pub key: String,
    pub cursor: Option<Cursor>,
    /// Until the first turn is seen, it is open which of the cursors under `key` is this one's.
    is_identified: bool,
    known: Known,
    /// The tips of the conversation that this one was forked from, until it parts from them.
    origin: Vec<CommitId>,
    marks: Vec<(u64, CommitId)>,
    /// Nothing shows that the file has grown since the cursor read it.
    may_be_older: bool,
    /// The file is just as the cursor read it.
    pub is_unchanged: bool,
    /// The user has moved the cursor's branch.
    has_moved: bool,
    /// The parent of the cursor's tip, and the tip's messages that no new turn has taken over.
    unclaimed: Option<(Option<CommitId>, Vec<Record>)>,
    /// The commits from before that have come again.
    met: IdSet<CommitId>,
    /// The commits that were written, and how many of them replace one.
    pub written: IdSet<CommitId>,
    pub replaced: usize,
}

/// Commits that are there already, by their parent.
#[derive(Default)]
struct Known(IdMap<Option<CommitId>, Vec<Candidate>>);

#[derive(Clone, Copy)]
struct Candidate {
    id: CommitId,
    turn: TurnId,
    /// The turn of the file that has taken it. Only an exact twin of that may take it again.
    taken_by: Option<TurnId>,
}

/// How a turn compares with a commit, the closest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Likeness {
    Identical,
    SaysTheSame,
    SaysMore,
    SaysLess,
}

impl Graft {
    /// For a conversation that may have been imported under `key` before.
    pub fn new(key: String, origin: Vec<CommitId>) -> Self {
        Self { key, origin, may_be_older: true, ..Self::default() }
    }

    /// For turns that follow a branch, or grow its `tip`.
    pub fn onto(tip: Option<&StoredCommit>) -> Result<Self> {
        let mut graft = Self { is_identified: true, ..Self::default() };
        tip.map(|tip| graft.known.add(tip)).transpose()?;
        Ok(graft)
    }

    /// For a transcript that is known to start with what `cursor` has read. If reading goes on `from`
    /// its last turn, the commit before that is returned too.
    pub fn resuming(
        target: &mut Target,
        key: String,
        cursor: Cursor,
        from: Position,
    ) -> Result<(Self, Option<StoredCommit>)> {
        let store = target.tx.store();
        let tip = store.commit(cursor.tip)?;
        let (mut graft, mut base) = (Self::onto(Some(&tip))?, store.parent(&tip)?);
        if from == Position::START {
            (graft.known, base) = (Known::of(store, cursor.tips())?, None);
            let mut messages = store.records(&tip)?;
            messages.retain(|record| record.kind.role().is_some());
            graft.unclaimed = Some((tip.parent, messages));
        }
        graft.identify(target, key, Some(cursor))?;
        Ok((graft, base))
    }

    fn identify(&mut self, target: &mut Target, key: String, cursor: Option<Cursor>) -> Result<()> {
        if let Some(cursor) = &cursor {
            let tip = target.tx.tip_id(&Line::Branch(cursor.branch.clone()))?;
            self.has_moved = tip != Some(cursor.tip) || cursor.is_handed_on;
        }
        target.taken.insert(key.clone());
        (self.key, self.cursor, self.is_identified) = (key, cursor, true);
        Ok(())
    }

    /// Takes the first cursor whose conversation starts with this turn, or else a key that has none.
    fn find_cursor(
        &mut self,
        target: &mut Target,
        parent: Option<CommitId>,
        first: &Draft,
    ) -> Result<()> {
        let wanted = self.key.clone();
        for key in cursor::slots(&wanted) {
            if target.taken.contains(&key) {
                continue;
            }
            let store = target.tx.store();
            let Some(cursor) = Cursor::load(target.tx, &key)? else {
                self.known = Known::of(store, self.origin.iter().copied())?;
                return self.identify(target, key, None);
            };
            self.known = Known::of(store, cursor.tips())?;
            let is_expected = cursor.adoption.is_some() || cursor.is_awaited;
            if is_expected || self.known.closest(target.tx, parent, first)?.is_some() {
                self.origin.clear();
                return self.identify(target, key, Some(cursor));
            }
        }
        unreachable!("the slots have no end")
    }

    /// Whether this place in the file stands for a commit that was there before the file.
    pub fn is_adopted(&self, at: Position) -> bool {
        let adoption = self.cursor.as_ref().and_then(|cursor| cursor.adoption);
        adoption.is_some_and(|adoption| at.offset < adoption.length)
    }

    /// Whether the file is only an older copy of one that was imported.
    pub fn is_outdated(&self) -> bool {
        self.written.is_empty()
            && self.cursor.as_ref().is_some_and(|cursor| !self.has_met(cursor.tip))
    }

    /// How many turns were written that were not there before.
    pub fn added(&self) -> u64 {
        self.written.len().saturating_sub(self.replaced) as u64
    }

    /// Sibling turns that say the same can be matched in several ways, so a garbled file may seem to hold
    /// new turns when it is read again. This drops those, and gives the cursor that stands instead.
    pub fn disown_if_unchanged(&mut self) -> Option<&Cursor> {
        let has_strayed = self.is_unchanged && self.added() > 0;
        let cursor = self.cursor.as_ref().filter(|_| has_strayed)?;
        (self.met, self.written, self.replaced) = (cursor.tips().collect(), IdSet::default(), 0);
        Some(cursor)
    }

    pub fn has_met(&self, commit: CommitId) -> bool {
        self.met.contains(&commit)
    }

    /// Whether the cursor's tip stood at the end of a transcript before records that belong ahead of it,
    /// and its messages are now in other commits. The turns before it must have come again, or they
    /// would go out of view with it.
    pub fn is_superseded(&self, commit: CommitId) -> bool {
        let is_tip = self.cursor.as_ref().is_some_and(|cursor| cursor.tip == commit);
        let is_awaited = self.cursor.as_ref().is_some_and(|cursor| cursor.is_awaited);
        let is_claimed = self.unclaimed.as_ref().is_some_and(|(parent, messages)| {
            messages.is_empty() && parent.is_none_or(|parent| self.has_met(parent))
        });
        is_tip && (is_awaited || is_claimed)
    }

    pub fn commit(
        &mut self,
        target: &mut Target,
        parent: Option<&StoredCommit>,
        mut draft: Draft,
        is_last: bool,
    ) -> Result<StoredCommit> {
        let parent_id = parent.map(|parent| parent.id);
        if !self.is_identified {
            self.find_cursor(target, parent_id, &draft)?;
        }
        if self.is_adopted(draft.last) {
            let commit = self.adopted(target.tx.store(), draft.last)?;
            self.met.insert(commit);
            return target.tx.store().commit(commit);
        }
        let is_own = self.origin.is_empty();
        let (likeness, old) = match self.known.closest(target.tx, parent_id, &draft)? {
            Some((Likeness::SaysLess, old)) if is_last && is_own => return Ok(old),
            // An older copy lacks the last notes.
            Some((Likeness::SaysTheSame, old))
                if is_last
                    && is_own
                    && self.may_be_older
                    && draft.records.len() < target.tx.store().records(&old)?.len() =>
            {
                return Ok(old);
            }
            // Where the notes of a garbled file fall may depend on how much of it is read at once.
            Some((Likeness::SaysTheSame, old)) if self.is_unchanged => {
                draft.records = target.tx.store().records(&old)?;
                draft.facts = Facts { links: draft.facts.links, ..old.facts.clone() };
                (Likeness::Identical, old)
            }
            Some((likeness, old)) if likeness <= Likeness::SaysTheSame => (likeness, old),
            Some((Likeness::SaysMore, old)) if is_own => (Likeness::SaysMore, old),
            _ => return self.write(target, parent, draft, is_last),
        };
        let turn = Turn::of(&draft.records).id();
        self.known.take(&old, turn);
        self.met.insert(old.id);

        // New notes alone are no reason to open a side branch.
        let is_settled = self.has_moved && likeness <= Likeness::SaysTheSame;
        if is_own && !is_settled && self.known.is_leaf(old.id) {
            let mut facts = merge(old.facts.clone(), draft.facts);
            if self.cursor.as_ref().is_none_or(|cursor| cursor.tip == old.id) {
                target.annotate(&draft.records, &mut facts, is_last)?;
            }
            if likeness != Likeness::Identical || facts != old.facts {
                facts.rewrite = grown(&old).rewrite;
                let commit = target.tx.append(parent, &draft.records, facts)?;
                // A twin of this turn would otherwise get a commit of its own, which has not grown.
                self.known.add(&commit)?;
                self.known.take(&commit, turn);
                self.replaced += 1;
                self.written.insert(commit.id);
                return Ok(commit);
            }
        }
        if likeness == Likeness::Identical {
            // The records are staged already. Their commit tells the store that it has them.
            let turn = target.tx.objects().put_turn(&draft.records)?;
            let commit = Commit { turn, parent: parent_id, facts: old.facts.clone() };
            target.tx.objects().put_commit(commit, old.summary.clone())?;
        }
        Ok(old)
    }

    fn write(
        &mut self,
        target: &mut Target,
        parent: Option<&StoredCommit>,
        Draft { records, mut facts, .. }: Draft,
        is_last: bool,
    ) -> Result<StoredCommit> {
        if let Some(parent) = parent.filter(|_| !self.origin.is_empty()) {
            facts.links.push(Link { kind: LinkKind::ForkedFrom, name: None, commit: parent.id });
        }
        self.origin.clear();
        if let Some((_, unclaimed)) = &mut self.unclaimed {
            let stored = target.tx.purged().clean_records(&records);
            unclaimed.retain(|record| !stored.contains(record));
        }
        target.annotate(&records, &mut facts, is_last)?;
        let commit = target.tx.append(parent, &records, facts)?;
        self.written.insert(commit.id);
        Ok(commit)
    }

    fn adopted(&mut self, store: &Store, at: Position) -> Result<CommitId> {
        if self.marks.is_empty() {
            let adoption = self.cursor.as_ref().and_then(|cursor| cursor.adoption);
            self.marks = adoption.expect("the place is adopted").marks(store)?;
        }
        // Commits that wrote nothing end where the one before them does.
        let (end, _) = self.marks[self.marks.partition_point(|(end, _)| *end <= at.offset)];
        Ok(self.marks[self.marks.partition_point(|mark| mark.0 <= end) - 1].1)
    }
}

/// What was recorded with a turn, and what its file now says of it.
fn merge(mut old: Facts, new: Facts) -> Facts {
    for link in &new.links {
        let is_outdated = |old: &&mut Link| {
            (old.kind, &old.name) == (link.kind, &link.name) && !new.links.contains(old)
        };
        if !old.links.contains(link) {
            match old.links.iter_mut().find(is_outdated) {
                Some(old) => old.clone_from(link),
                None => old.links.push(link.clone()),
            }
        }
    }
    old.metadata.extend(new.metadata);
    let (time, author) = (new.time.or(old.time), new.author.or(old.author));
    Facts { state: new.state, shared_state: new.shared_state, time, author, ..old }
}

impl Known {
    fn of(store: &Store, tips: impl Iterator<Item = CommitId>) -> Result<Self> {
        let (mut known, mut seen) = (Self::default(), IdSet::default());
        for tip in tips {
            for commit in store.unseen_ancestors(Some(tip), &mut seen)? {
                known.add(&commit?)?;
            }
        }
        Ok(known)
    }

    fn add(&mut self, commit: &StoredCommit) -> Result<()> {
        let candidate = Candidate { id: commit.id, turn: commit.turn_id()?, taken_by: None };
        self.0.entry(commit.parent).or_default().push(candidate);
        Ok(())
    }

    fn take(&mut self, commit: &StoredCommit, by: TurnId) {
        let siblings = self.0.get_mut(&commit.parent).into_iter().flatten();
        siblings.filter(|one| one.id == commit.id).for_each(|one| one.taken_by = Some(by));
    }

    fn is_leaf(&self, commit: CommitId) -> bool {
        !self.0.contains_key(&Some(commit))
    }

    /// The commit after `parent` that is most like `draft`. Only a leaf can have grown.
    fn closest(
        &self,
        view: &View,
        parent: Option<CommitId>,
        draft: &Draft,
    ) -> Result<Option<(Likeness, StoredCommit)>> {
        let store = view.store();
        let Some(candidates) = self.0.get(&parent) else { return Ok(None) };
        let (turn, time) = (Turn::of(&draft.records).id(), draft.facts.time);
        let mut identical = Vec::new();
        for candidate in candidates.iter().filter(|one| one.turn == turn) {
            let commit = store.commit(candidate.id)?;
            let differs = merge(commit.facts.clone(), draft.facts.clone()) != commit.facts;
            if !(differs && candidate.taken_by.is_some()) {
                identical.push((
                    (differs, commit.facts.time != time, candidate.taken_by.is_some()),
                    commit,
                ));
            }
        }
        if let Some((_, commit)) = identical.into_iter().min_by_key(|(rank, _)| *rank) {
            return Ok(Some((Likeness::Identical, commit)));
        }
        let (new, mut found) = (said(&view.purged().clean_records(&draft.records)), Vec::new());
        for candidate in candidates.iter().filter(|one| one.taken_by.is_none_or(|by| by == turn)) {
            let commit = store.commit(candidate.id)?;
            let (old, is_leaf) = (said(&store.records(&commit)?), self.is_leaf(commit.id));
            let likeness = if old == new && commit.facts.state == draft.facts.state {
                Likeness::SaysTheSame
            } else if is_leaf && is_start_of(&old, &new) {
                Likeness::SaysMore
            } else if is_start_of(&new, &old) {
                Likeness::SaysLess
            } else {
                continue;
            };
            found.push((likeness, commit));
        }
        Ok(found
            .into_iter()
            .min_by_key(|(likeness, commit)| (*likeness, commit.facts.time != time)))
    }
}
