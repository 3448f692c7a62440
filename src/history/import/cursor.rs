//! A cursor: what earlier imports made of one conversation, and how far they read.

use std::path::Path;

use bincode::{Decode, Encode};
use foldhash::HashSet;

use crate::format::read::{Bookmark, Original, Position};
use crate::object::{BlobId, CommitId, Id, codec};
use crate::repo::{Line, Named, RefName, RefValue, Transaction};
use crate::store::{Store, StoredCommit};
use crate::{Error, Result, View};

/// Named by a branch that the user moved. The data is the branch that took its source's later turns.
const DIVERTED: &str = "diverted";

/// A longer id is hashed.
const LONGEST_ID: usize = 100;

#[derive(Clone, Debug)]
pub struct Cursor {
    /// Where new turns go.
    pub branch: String,
    /// Where they went until the user moved those branches.
    pub earlier_branches: Vec<String>,
    pub tip: CommitId,
    /// The ends of the conversation's other paths.
    pub forks: Vec<CommitId>,
    pub original: Option<Original>,
    pub bookmark: Option<Bookmark>,
    pub adoption: Option<Adoption>,
    /// `tip` is a prompt for the agent to submit. What the agent makes of it takes its place.
    pub is_awaited: bool,
    /// Another session goes on from `tip`, which must therefore not grow by mere notes.
    pub is_handed_on: bool,
}

/// A cursor as a ref's data. The ref holds the tips, then the source, then what an adoption names.
#[derive(Encode, Decode)]
struct Stored {
    branch: String,
    earlier_branches: Vec<String>,
    /// The original's length and checksum, and the bookmark's place and checksum.
    original: Option<(u64, u32)>,
    bookmark: Option<(Position, u32)>,
    adopted_length: Option<u64>,
    is_awaited: bool,
    is_handed_on: bool,
}

/// The start of a transcript that stands for commits which were there before it.
#[derive(Clone, Copy, Debug)]
pub struct Adoption {
    pub length: u64,
    tip: CommitId,
    /// For each of those commits, the offset at which it ends.
    marks: BlobId,
}

impl Adoption {
    pub fn marks(&self, store: &Store) -> Result<Vec<(u64, CommitId)>> {
        codec::decode(&store.blob(self.marks)?)
    }
}

impl Cursor {
    pub fn new(branch: String, tip: CommitId) -> Self {
        Self {
            branch,
            earlier_branches: Vec::new(),
            tip,
            forks: Vec::new(),
            original: None,
            bookmark: None,
            adoption: None,
            is_awaited: false,
            is_handed_on: false,
        }
    }

    pub fn adopting(tx: &mut Transaction, branch: &str, marks: &[(u64, CommitId)]) -> Result<Self> {
        let &(length, tip) = marks.last().expect("the caller checked");
        let marks = tx.objects().put_blob(codec::encode(&marks))?;
        let adoption = Some(Adoption { length, tip, marks });
        Ok(Self { adoption, ..Self::new(branch.to_owned(), tip) })
    }

    pub fn tips(&self) -> impl Iterator<Item = CommitId> {
        [self.tip].into_iter().chain(self.forks.iter().copied())
    }

    pub fn load(view: &View, key: &str) -> Result<Option<Self>> {
        view.get(&RefName::new(RefName::CURSOR, key))?.map(Self::decode).transpose()
    }

    /// Every cursor, with its key.
    pub fn all(view: &View) -> Result<Vec<(String, Self)>> {
        let cursors = view.list(RefName::CURSOR, "")?.into_iter();
        cursors.map(|(name, value)| Ok((name.name().into(), Self::decode(value)?))).collect()
    }

    pub fn save(&self, tx: &mut Transaction, key: &str) {
        let source = self.original.map(|original| original.source.cast());
        let adopted = self.adoption.iter().flat_map(|start| [start.tip.cast(), start.marks.cast()]);
        let mut ids: Vec<_> =
            self.tips().map(CommitId::cast).chain(source).chain(adopted).collect();
        ids.shrink_to_fit(); // An import of a data set holds one for each row.
        let stored = Stored {
            branch: self.branch.clone(),
            earlier_branches: self.earlier_branches.clone(),
            original: self.original.map(|original| (original.length, original.checksum)),
            bookmark: self.bookmark.map(|bookmark| (bookmark.at, bookmark.checksum)),
            adopted_length: self.adoption.map(|adoption| adoption.length),
            is_awaited: self.is_awaited,
            is_handed_on: self.is_handed_on,
        };
        tx.set(
            RefName::new(RefName::CURSOR, key),
            Some(RefValue { ids, data: codec::encode(&stored) }),
        );
    }

    fn decode(RefValue { mut ids, data }: RefValue) -> Result<Self> {
        let Stored {
            branch,
            earlier_branches,
            original,
            bookmark,
            adopted_length,
            is_awaited,
            is_handed_on,
        } = codec::decode(&data)?;
        let adoption = adopted_length.and_then(|length| {
            Some(Adoption { length, marks: ids.pop()?.cast(), tip: ids.pop()?.cast() })
        });
        let original = original.and_then(|(length, checksum)| {
            Some(Original { source: ids.pop()?.cast(), length, checksum })
        });
        let bookmark = bookmark.zip(original).map(|((at, checksum), original)| Bookmark {
            original,
            at,
            checksum,
        });
        let mut tips = ids.into_iter().map(Id::cast);
        let tip = tips
            .next()
            .ok_or_else(|| Error::damaged(format!("the cursor of {branch} has no tip")))?;
        Ok(Self {
            branch,
            earlier_branches,
            tip,
            forks: tips.collect(),
            original,
            bookmark,
            adoption,
            is_awaited,
            is_handed_on,
        })
    }

    pub fn delete(tx: &mut Transaction, key: &str) {
        tx.set(RefName::new(RefName::CURSOR, key), None);
    }

    /// Sends later turns to `side`, and leaves word of it for `status`.
    pub fn divert(&mut self, tx: &mut Transaction, side: String) {
        let note = RefValue::default().with_data(&*side);
        tx.set(RefName::new(DIVERTED, &self.branch), Some(note));
        self.earlier_branches.push(std::mem::replace(&mut self.branch, side));
    }
}

/// The key of a conversation that has an id of its own.
pub fn key_of_id(format: &str, id: &str) -> String {
    if id.len() <= LONGEST_ID && id.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'#') {
        return format!("{format}/{id}");
    }
    format!("{format}/{:.32}", blake3::hash(id.as_bytes()).to_hex())
}

/// What the keys of the conversations in a file start with. A project may move, so a path within it
/// counts from there.
pub fn key_of_file(view: &View, canonical: &Path) -> String {
    let project = view.repo().project().and_then(|project| project.canonicalize().ok());
    let path =
        project.and_then(|project| canonical.strip_prefix(project).ok()).unwrap_or(canonical);
    key_of_hash(blake3::hash(path.as_os_str().as_encoded_bytes()))
}

pub fn key_of_hash(hash: blake3::Hash) -> String {
    format!("file/{:.16}", hash.to_hex())
}

/// `key`, then the keys of other conversations that came with the same id or from the same place.
pub fn slots(key: &str) -> impl Iterator<Item = String> {
    [key.to_owned()].into_iter().chain((2..).map(move |number| format!("{key}#{number}")))
}

/// Tells the sources that have fed a branch so far that another goes on with it.
pub fn hand_on(tx: &mut Transaction, branch: &str) -> Result<()> {
    for (key, cursor) in Cursor::all(tx)?.into_iter().filter(|(_, one)| one.branch == branch) {
        Cursor { is_handed_on: true, ..cursor }.save(tx, &key);
    }
    Ok(())
}

/// Makes the sources that feed a branch follow it to its new name.
pub fn rename_branch(tx: &mut Transaction, old: &Line, new: &str) -> Result<()> {
    let Some(old) = old.branch() else { return Ok(()) };
    for (key, mut cursor) in Cursor::all(tx)? {
        let mut names = cursor.earlier_branches.iter_mut().chain(Some(&mut cursor.branch));
        if let Some(name) = names.find(|name| *name == old) {
            new.clone_into(name);
            cursor.save(tx, &key);
        }
    }
    for (name, side) in tx.list(DIVERTED, "")? {
        if name.name() == old {
            tx.set(name, None);
            tx.set(RefName::new(DIVERTED, new), Some(side));
        } else if side.text() == old {
            tx.set(name, Some(side.with_data(new)));
        }
    }
    Ok(())
}

/// Forgets each source whose branches are gone, once the last path that they left has been `pruned`.
/// Its cursor would otherwise keep the turns and the original for good.
pub fn forget_pruned(tx: &mut Transaction, pruned: &[StoredCommit]) -> Result<()> {
    let is_pruned = |path: &Named| pruned.iter().any(|tip| path.tip == Some(tip.id));
    let (gone, kept): (Vec<_>, Vec<_>) = tx.abandoned()?.into_iter().partition(is_pruned);
    let left_by = |paths: Vec<Named>| HashSet::from_iter(paths.into_iter().map(|path| path.note));
    let (gone, kept, roster) = (left_by(gone), left_by(kept), tx.repo().roster());
    for (key, cursor) in Cursor::all(tx)? {
        let branches = || cursor.earlier_branches.iter().chain([&cursor.branch]);
        let mut is_forgotten = branches().any(|branch| gone.contains(branch))
            || pruned.iter().any(|tip| tip.id == cursor.tip);
        for branch in branches() {
            is_forgotten = is_forgotten && !kept.contains(branch) && !tx.has_branch(branch)?;
        }
        if is_forgotten {
            if let Some(live) = roster.live().iter().find(|session| session.branch == cursor.branch)
            {
                let cause = format!(
                    "{} is still at work on this conversation, and would bring it back",
                    live.agent
                );
                return Err(Error::conflict(cause).with_hint("end that session first"));
            }
            let sidecars = tx.list(RefName::SIDECAR, &format!("{key}#/"))?;
            sidecars.into_iter().for_each(|(name, _)| tx.set(name, None));
            tx.set(RefName::new(RefName::RECORDING, &key), None);
            Cursor::delete(tx, &key);
        }
    }
    Ok(())
}

impl View<'_> {
    /// The branch that took what this one's source gained after the user had moved it, for as long as
    /// it has turns that this one lacks.
    pub fn side_branch(&self, branch: &str) -> Result<Option<String>> {
        let Some(side) = self.get(&RefName::new(DIVERTED, branch))? else { return Ok(None) };
        let tip = |name: String| self.tip_of(&Line::Branch(name));
        Ok(match tip(side.text())? {
            Some(ahead) if !self.store().is_ancestor(&ahead, tip(branch.into())?.as_ref())? => {
                Some(side.text())
            }
            _ => None,
        })
    }
}
