//! Cuts the items of a conversation into turns. A turn is handed on as soon as the next one starts, so
//! only one is ever in memory.

use std::collections::BTreeMap;

use super::graft::{Graft, Target};
use crate::Result;
use crate::format::json::Json;
use crate::format::read::{Cut, Item, Place, Position, StateChange};
use crate::history::{keyed, shared_state, state};
use crate::object::{CommitId, EntryKind, Facts, IdSet, Link, Node, Record, Role};
use crate::repo::KeyChanges;
use crate::store::{StoredCommit, Writer};

/// A turn that has no commit yet.
pub struct Draft {
    pub records: Vec<Record>,
    pub facts: Facts,
    /// Where its first and last items stand in the file.
    pub first: Position,
    pub last: Position,
    /// Which record is its prompt or reply.
    subject: Option<usize>,
}

/// A turn that has been handed on.
struct Closed {
    /// One that held only notes has its parent's commit: the original keeps them.
    commit: Option<CommitId>,
    is_own: bool,
    subject: Option<usize>,
}

pub struct Turns {
    pub graft: Graft,
    base: Option<CommitId>,
    closed: Vec<Closed>,
    /// The commits that some turn follows.
    parents: IdSet<CommitId>,
    /// The commit before the open turn.
    head: Option<StoredCommit>,
    open: Option<Draft>,
    here: Place,
    /// Where the current path's last commit starts in the file, if all since has been on that path.
    last_start: Position,
}

/// A conversation whose turns all have commits.
pub struct Finished {
    pub graft: Graft,
    pub tip: StoredCommit,
    /// The ends of its other paths.
    pub forks: Vec<CommitId>,
    pub last_start: Position,
}

impl Turns {
    /// The first turn will follow `base`.
    pub fn new(graft: Graft, base: Option<StoredCommit>) -> Self {
        Self {
            graft,
            base: base.as_ref().map(|commit| commit.id),
            closed: Vec::new(),
            parents: IdSet::default(),
            head: base,
            open: None,
            here: Place::START,
            last_start: Position::START,
        }
    }

    pub fn here(&self) -> Place {
        self.here
    }

    pub fn head(&self) -> Option<CommitId> {
        self.head.as_ref().map(|commit| commit.id)
    }

    /// The commit of the turn that was gone back to.
    pub fn last_closed(&self) -> Option<CommitId> {
        let closed = (self.here.turn as usize).checked_sub(1).and_then(|at| self.closed.get(at));
        closed.map_or(self.base, |closed| closed.commit)
    }

    pub fn push(&mut self, target: &mut Target, mut item: Item) -> Result<()> {
        if self.open.is_none() {
            self.open = Some(self.open_here(target, item.at)?);
        }
        let open = self.open.as_ref().expect("it was just opened");
        let is_past_adoption = !self.graft.is_adopted(item.at) && self.graft.is_adopted(open.last);
        if !open.records.is_empty() && (is_past_adoption || open.ends_before(&item)) {
            self.close(target, None)?;
        }
        let open = self.open.get_or_insert_with(|| Draft::new(self.head.as_ref(), item.at));
        let messages = self.here.messages + u32::from(item.record.kind.role().is_some());
        let links = std::mem::take(&mut item.links);
        open.add(target.tx.objects(), item)?;
        let turn = self.closed.len() as u32 + 1;
        self.here = Place { turn, records: open.records.len() as u32, messages };
        links.into_iter().for_each(|link| self.link(link));
        Ok(())
    }

    pub fn link(&mut self, link: Link) {
        if let Some(open) = self.open.as_mut().filter(|open| !open.facts.links.contains(&link)) {
            open.facts.links.push(link);
        }
    }

    pub fn go_back(&mut self, target: &mut Target, place: Place) -> Result<()> {
        if place.turn != self.here.turn || place.records < self.here.records || self.open.is_none()
        {
            self.close(target, None)?;
            (self.here, self.last_start) = (place, Position::START);
        }
        Ok(())
    }

    /// `metadata` is for the last turn.
    pub fn finish(
        mut self,
        target: &mut Target,
        metadata: BTreeMap<String, String>,
    ) -> Result<Finished> {
        if self.open.is_none() {
            self.open = Some(self.open_here(target, Position::START)?);
        }
        self.close(target, Some(metadata))?;
        let mut tip = self.head.expect("a conversation's only turn is kept whatever it holds");
        self.parents.insert(tip.id);
        let commits = self.closed.iter().filter_map(|closed| closed.commit);
        let mut forks = commits.filter(|&commit| self.parents.insert(commit)).collect();
        if let Some(cursor) = self.graft.disown_if_unchanged() {
            (tip, forks) = (target.tx.store().commit(cursor.tip)?, cursor.forks.clone());
        }
        Ok(Finished { graft: self.graft, tip, forks, last_start: self.last_start })
    }

    /// The draft that goes on from `here`: an empty one, or the start of a turn that forks within.
    fn open_here(&mut self, target: &Target, at: Position) -> Result<Draft> {
        let store = target.tx.store();
        let closed = (self.here.turn as usize).checked_sub(1).map(|number| &self.closed[number]);
        self.head = store.tip(self.last_closed())?;
        let Some((closed, commit)) = closed.filter(|closed| closed.is_own).zip(self.head.clone())
        else {
            return Ok(Draft::new(self.head.as_ref(), at));
        };
        let mut records = store.records(&commit)?;
        let kept = records.len().min(self.here.records as usize);
        if records[kept..].iter().all(|record| record.kind == EntryKind::Note) {
            return Ok(Draft::new(self.head.as_ref(), at));
        }
        records.truncate(kept);
        self.head = store.parent(&commit)?;
        let mut draft = Draft::new(Some(&commit), Position::START);
        draft.subject = closed.subject.filter(|&subject| subject < kept);
        if draft.subject.is_some() {
            (draft.facts.time, draft.facts.author) = (commit.facts.time, commit.facts.author);
        }
        Ok(Draft { records, last: at, ..draft })
    }

    /// `last` is the metadata of the conversation, if this is its last turn.
    fn close(&mut self, target: &mut Target, last: Option<BTreeMap<String, String>>) -> Result<()> {
        let Some(mut draft) = self.open.take() else { return Ok(()) };
        let (subject, is_only) = (draft.subject, last.is_some() && self.head.is_none());
        let is_said = |record: &Record| record.kind != EntryKind::Note;
        let is_kept = is_only || subject.is_some() || draft.records.iter().any(is_said);
        let is_own = is_kept && !self.graft.is_adopted(draft.last);
        if is_kept {
            let is_last = last.is_some();
            draft.facts.metadata.extend(last.into_iter().flatten());
            // A reader may treat the head of its file apart, so a first turn is read again with it.
            self.last_start = if self.head.is_some() { draft.first } else { Position::START };
            let commit = self.graft.commit(target, self.head.as_ref(), draft, is_last)?;
            self.parents.extend(self.head.replace(commit).map(|head| head.id));
        }
        self.closed.push(Closed { commit: self.head(), is_own, subject });
        Ok(())
    }
}

impl Draft {
    fn new(parent: Option<&StoredCommit>, at: Position) -> Self {
        let facts = parent.map_or_else(Facts::default, |StoredCommit { facts, .. }| Facts {
            state: facts.state,
            shared_state: facts.shared_state,
            artifacts: facts.artifacts,
            ..Facts::default()
        });
        Self { records: Vec::new(), facts, first: at, last: at, subject: None }
    }

    fn ends_before(&self, item: &Item) -> bool {
        let is_by = |role: Role, record: &Record| record.kind.role() == Some(role);
        // Context in the user's name leads a prompt, but a reply to it is a turn of its own.
        let answers_context = || {
            is_by(Role::Assistant, &item.record)
                && self.records.iter().any(|record| is_by(Role::User, record))
        };
        item.cut != Cut::Joins && (self.subject.is_some() || answers_context())
    }

    fn add(&mut self, objects: &mut Writer, item: Item) -> Result<()> {
        let is_subject = match item.cut {
            Cut::Starts => true,
            Cut::Joins => item.record.kind.role().is_some(),
            Cut::Leads => false,
        };
        if is_subject && self.subject.is_none() {
            self.subject = Some(self.records.len());
            self.facts.time = item.time.or(self.facts.time);
            self.facts.author = item.author;
        }
        self.facts.time = self.facts.time.or(item.time);
        self.facts.metadata.extend(item.metadata);
        if !item.state.is_empty() {
            change_state(objects, &mut self.facts, &item.state)?;
        }
        (self.first, self.last) = (self.first.min(item.at), self.last.max(item.at));
        let is_result = |record: &Record| record.kind.role() == Some(Role::Tool);
        let results = item.precedes_results.then(|| self.records.iter().position(is_result));
        self.records.insert(results.flatten().unwrap_or(self.records.len()), item.record);
        Ok(())
    }
}

/// Shared keys are recorded as the turn saw them. What other branches see of them does not change.
fn change_state(objects: &mut Writer, facts: &mut Facts, changes: &[StateChange]) -> Result<()> {
    let mut keys: BTreeMap<String, Option<&str>> = BTreeMap::new();
    for change in changes {
        match change {
            StateChange::Set(key, json) => {
                keys.extend([(key.clone(), Some(Json::stored(json).raw()))])
            }
            StateChange::Unset(key) => keys.extend([(key.clone(), None)]),
            StateChange::Replace(json) => {
                let own = keyed::read(objects, facts.state)?.entries.into_keys();
                keys.retain(|key, _| shared_state::is_shared(key));
                keys.extend(own.map(|key| (String::from_utf8_lossy(&key).into_owned(), None)));
                let members = Json::stored(json).object().0.into_iter();
                keys.extend(members.map(|(key, json)| (key.into_owned(), Some(json.raw()))));
            }
        }
    }
    let keys = || keys.iter().map(|(key, json)| (key.as_str(), *json));
    let own = keys().filter(|(key, _)| !shared_state::is_shared(key));
    facts.state = state::update(objects, facts.state, own)?;
    let seen = keyed::read(objects, facts.shared_state)?.entries;
    let mut scopes = KeyChanges::new();
    for scope in shared_state::SCOPES {
        let before = seen.get(scope.as_bytes()).and_then(|node| Some(node.id()?.cast()));
        let after =
            state::update(objects, before, keys().filter(|(key, _)| key.starts_with(scope)))?;
        scopes.insert(scope.into(), after.map(Node::Tree));
    }
    facts.shared_state = keyed::apply(objects, facts.shared_state, &scopes)?;
    Ok(())
}
