//! Finds what the receiver lacks, by showing it ever longer stretches of the sender's history.

use std::mem;

use bincode::{Decode, Encode};

use super::peer::Peer;
use crate::Result;
use crate::object::{Commit, CommitId, Id, IdMap, IdSet, LinkKind, Object, Strength};
use crate::store::StoredCommit;

/// Each round looks this many times further back than the last.
const GROWTH: usize = 16;

/// Which snapshots of the workspace travel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub enum Files {
    #[default]
    None,
    /// Those of the turns that travel.
    New,
    /// Also those of turns that went without them before.
    All,
}

#[derive(Encode, Decode)]
pub enum Request {
    Some(Wanted),
    /// Every object, ref and operation.
    Mirror,
}

#[derive(Default, Encode, Decode)]
pub struct Wanted {
    pub commits: Vec<CommitId>,
    /// Trees of files that belong to commits which the receiver has.
    pub trees: Vec<Id>,
    /// The receiver has these, and so all that they name strongly.
    pub held: Vec<Id>,
    pub files: Files,
}

/// A commit's place in the history, without its content.
#[derive(Encode, Decode)]
pub struct Outline {
    id: CommitId,
    /// Its parent, and the conversations that it links to.
    earlier: Vec<CommitId>,
    trees: Vec<Id>,
}

impl Outline {
    pub fn of(StoredCommit { id, parent, facts, .. }: StoredCommit) -> Self {
        let links = facts.links.iter().filter(|link| link.kind != LinkKind::ForkedFrom);
        let earlier = parent.into_iter().chain(links.map(|link| link.commit)).collect();
        let references = Commit { turn: id.cast(), parent, facts }.references().into_iter();
        let trees = references.filter(|reference| reference.strength == Strength::Files);
        Self { id, earlier, trees: trees.map(|reference| reference.id).collect() }
    }
}

impl Wanted {
    pub fn is_empty(&self) -> bool {
        self.commits.is_empty() && self.trees.is_empty()
    }
}

pub fn negotiate(
    sender: &dyn Peer,
    receiver: &dyn Peer,
    tips: Vec<CommitId>,
    files: Files,
) -> Result<Wanted> {
    let (mut known, mut visited) = (IdMap::default(), IdSet::default());
    let (mut held, mut trees) = (IdSet::<Id>::default(), Vec::new());
    let (mut frontier, mut depth) = (tips.clone(), 2);
    while !frontier.is_empty() {
        let mut outlines = sender.outline(&frontier, depth)?;
        if files == Files::None {
            outlines.iter_mut().for_each(|outline| outline.trees.clear());
        }
        let ids = outlines.iter().flat_map(|one| one.trees.iter().copied().chain([one.id.cast()]));
        let ids = Vec::from_iter(IdSet::from_iter(ids));
        held.extend(ids.iter().zip(receiver.holds(&ids)?).filter(|(_, is)| *is).map(|(id, _)| id));
        known.extend(outlines.into_iter().map(|outline| (outline.id, outline)));

        // What the sender would not outline, it is simply asked for.
        let mut stack = mem::take(&mut frontier);
        stack.retain(|id| known.contains_key(id));
        while let Some(id) = stack.pop() {
            match known.get(&id) {
                None => frontier.push(id),
                Some(_) if !visited.insert(id) => {}
                Some(outline) if !held.contains(&id.cast()) => stack.extend(&outline.earlier),
                Some(outline) if files == Files::All => {
                    trees.extend(outline.trees.iter().filter(|tree| !held.contains(tree)));
                    stack.extend(&outline.earlier);
                }
                Some(_) => {}
            }
        }
        depth = depth.saturating_mul(GROWTH);
    }
    trees.reverse();
    let commits = tips.into_iter().filter(|tip| !held.contains(&tip.cast())).collect();
    Ok(Wanted { commits, trees, held: held.into_iter().collect(), files })
}
