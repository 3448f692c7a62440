//! Chooses the objects that leave a store. What this walk does not reach stays behind.

use super::negotiate::{Files, Wanted};
use super::peer::{Item, Object, Sink};
use crate::object::{Commit, Id, IdSet, Kind, Node, Reference, Strength, Tree, codec};
use crate::store::Store;
use crate::{ErrorKind, Result};

pub struct Walk<'a> {
    store: &'a Store,
    follows: &'static [Strength],
    held: IdSet<Id>,
    /// Sent, or known to be at the other end.
    done: IdSet<Id>,
}

/// An object whose references are being sent ahead of it.
struct Visit {
    object: Object,
    /// Last first.
    unvisited: Vec<Reference>,
}

pub fn send(store: &Store, wanted: &Wanted, sink: Sink) -> Result<()> {
    use Strength::Strong;
    let follows: &[_] =
        if wanted.files == Files::None { &[Strong] } else { &[Strong, Strength::Files] };
    let mut walk =
        Walk { held: wanted.held.iter().copied().collect(), ..Walk::new(store, follows) };
    let commits = wanted.commits.iter().map(|id| Reference { id: id.cast(), strength: Strong });
    let trees = wanted.trees.iter().map(|&id| Reference { id, strength: Strength::Files });
    commits.chain(trees).try_for_each(|root| walk.send(root, sink))
}

impl<'a> Walk<'a> {
    pub fn new(store: &'a Store, follows: &'static [Strength]) -> Self {
        Self { store, follows, held: IdSet::default(), done: IdSet::default() }
    }

    /// Sends an object after all that it names, with a stack of its own, since histories are deep.
    pub fn send(&mut self, root: Reference, sink: Sink) -> Result<()> {
        let mut stack = Vec::from_iter(self.visit(root, false)?);
        while let Some(visit) = stack.last_mut() {
            if let Some(reference) = visit.unvisited.pop() {
                let next = self.visit(reference, visit.object.is_file)?;
                stack.extend(next);
            } else if let Some(visit) = stack.pop() {
                sink(Item::Object(visit.object))?;
            }
        }
        Ok(())
    }

    fn visit(
        &mut self,
        Reference { id, strength }: Reference,
        is_file: bool,
    ) -> Result<Option<Visit>> {
        if !self.follows.contains(&strength) || self.done.contains(&id) {
            return Ok(None);
        }
        if self.held.contains(&id) {
            return self.pass_over(id).map(|()| None);
        }
        self.done.insert(id);
        let (kind, bytes) = match self.store.read(id) {
            Err(_) if strength != Strength::Strong && self.store.was_left_out(id)? => {
                return Ok(None);
            }
            read => read?,
        };
        let mut unvisited = kind.references(&bytes)?;
        if kind == Kind::Commit {
            // Its own messages go last, so that whatever stands between two commits is the later one's.
            let earlier = commits_named(&bytes)?;
            unvisited.sort_by_key(|reference| !earlier.contains(&reference.id));
        }
        unvisited.reverse();
        let (is_file, cleaned) =
            (is_file || strength == Strength::Files, self.store.is_cleaned(id)?.then_some(id));
        Ok(Some(Visit {
            object: Object { kind, bytes: bytes.into(), is_file, cleaned },
            unvisited,
        }))
    }

    /// Notes that the receiver has this commit or tree, and with it the state and files that later
    /// turns are likely to share.
    fn pass_over(&mut self, id: Id) -> Result<()> {
        let mut unread = vec![id];
        while let Some(id) = unread.pop() {
            if !self.done.insert(id) {
                continue;
            }
            match self.store.read(id) {
                Ok((Kind::Commit, bytes)) => {
                    let earlier = commits_named(&bytes)?;
                    let named = Kind::Commit.references(&bytes)?.into_iter();
                    let named = named.filter(|named| !earlier.contains(&named.id));
                    let is_there = |named: &Reference| {
                        named.strength == Strength::Strong || self.held.contains(&named.id)
                    };
                    unread.extend(named.filter(is_there).map(|named| named.id));
                }
                Ok((Kind::Tree, bytes)) => {
                    for node in codec::decode::<Tree>(&bytes)?.entries.into_values() {
                        match node {
                            Node::Tree(id) => unread.push(id.cast()),
                            leaf => self.done.extend(leaf.id()),
                        }
                    }
                }
                Ok((kind, bytes)) => {
                    self.done.extend(kind.references(&bytes)?.iter().map(|named| named.id));
                }
                // The receiver may have files that this store never got.
                Err(error) if error.kind() == ErrorKind::Damaged => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

/// The other commits that a commit names.
fn commits_named(bytes: &[u8]) -> Result<IdSet<Id>> {
    let Commit { parent, facts, .. } = codec::decode(bytes)?;
    let predecessors = facts.rewrite.into_iter().flat_map(|rewrite| rewrite.predecessors);
    let links = facts.links.into_iter().map(|link| link.commit);
    Ok(parent.into_iter().chain(links).chain(predecessors).map(Id::cast).collect())
}
