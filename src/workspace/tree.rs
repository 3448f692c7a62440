//! Reads, compares and changes stored trees of files, by path.

use std::collections::{BTreeMap, BTreeSet, hash_map};

use bstr::ByteSlice;

use super::path::{self, DEEPEST, FilePath};
use crate::object::{IdMap, Kind, Node, Object, Tree, TreeId, codec};
use crate::store::{Store, Writer};
use crate::{Error, Result};

/// A few small trees that name each other can stand for more files than any disk holds.
const MOST_DIFFERENCES: usize = 5_000_000;

/// How one path differs. `None` is absent. A side is a folder only if the other was not captured.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileDiff {
    pub path: FilePath,
    pub before: Option<Node>,
    pub after: Option<Node>,
}

impl FileDiff {
    /// Whether both sides are known.
    pub fn is_captured(&self) -> bool {
        ![self.before, self.after].contains(&Some(Node::NotCaptured))
    }

    /// What happened to the file.
    pub fn verb(&self) -> &'static str {
        match (self.before, self.after) {
            (_, Some(Node::NotCaptured)) => "not captured",
            (None, _) => "added",
            (_, None) => "removed",
            _ => "changed",
        }
    }

    /// This as a change for [`edit`].
    pub fn to_edit(&self) -> (&[u8], Option<Node>) {
        (&self.path, self.after)
    }
}

/// The tree with no files. It can be read here whether or not it is stored.
pub fn empty_tree() -> TreeId {
    Tree::default().id()
}

fn read(store: &Store, id: Option<TreeId>) -> Result<Tree> {
    id.filter(|&id| id != empty_tree()).map_or(Ok(Tree::default()), |id| store.get(id))
}

pub(super) fn folder(node: Option<Node>) -> Option<TreeId> {
    match node {
        Some(Node::Tree(id)) => Some(id),
        _ => None,
    }
}

/// The node, unless it is a folder.
pub(super) fn leaf(node: Option<Node>) -> Option<Node> {
    node.filter(|node| !matches!(node, Node::Tree(_)))
}

/// The files that differ, in order. Folders that are the same on both sides are not read.
///
/// Every path that it returns is safe to write: it fails on a name such as `..` or `.git`.
pub fn diff(store: &Store, before: TreeId, after: TreeId) -> Result<Vec<FileDiff>> {
    let mut comparison = Comparison { store, found: Vec::new(), differences: 0 };
    comparison.folders(b"", [Some(before), Some(after)], 0)?;
    Ok(comparison.found)
}

struct Comparison<'a> {
    store: &'a Store,
    found: Vec<FileDiff>,
    differences: usize,
}

impl Comparison<'_> {
    fn folders(&mut self, at: &[u8], ids: [Option<TreeId>; 2], depth: usize) -> Result<()> {
        if ids[0] == ids[1] {
            return Ok(());
        }
        if depth > DEEPEST || self.differences > MOST_DIFFERENCES {
            return Err(Error::invalid(format!(
                "a snapshot is past the limit of {DEEPEST} nested folders or {MOST_DIFFERENCES} changed files"
            )));
        }
        let (old, new) = (read(self.store, ids[0])?.entries, read(self.store, ids[1])?.entries);
        let changed = old.keys().chain(new.keys()).filter(|&name| old.get(name) != new.get(name));
        for name in changed.collect::<BTreeSet<_>>() {
            path::check_name(at, name)?;
            self.differences += 1;
            let (before, after) = (old.get(name).copied(), new.get(name).copied());
            let path = path::join(at, name);
            if [before, after].iter().any(|node| matches!(node, Some(Node::List(_)))) {
                return Err(Error::invalid(format!("{path:?} in a snapshot is not a file")));
            }
            let whole = FileDiff { path, before, after };
            if !whole.is_captured() {
                self.found.push(whole);
                continue;
            }
            if leaf(before) != leaf(after) {
                let path = whole.path.clone();
                self.found.push(FileDiff { path, before: leaf(before), after: leaf(after) });
            }
            self.folders(&whole.path, [folder(before), folder(after)], depth + 1)?;
        }
        Ok(())
    }
}

/// Whether two trees differ at or under `path`. It goes down both at once, until they are the same.
pub fn differs_at(store: &Store, before: TreeId, after: TreeId, path: &[u8]) -> Result<bool> {
    let (mut before, mut after) = (Some(Node::Tree(before)), Some(Node::Tree(after)));
    for name in path::names(path) {
        if before == after {
            break;
        }
        (before, after) = (child(store, before, name)?, child(store, after, name)?);
    }
    Ok(before != after)
}

/// One entry of a folder, found without copying the names of the others.
fn child(store: &Store, node: Option<Node>, name: &[u8]) -> Result<Option<Node>> {
    let Some(id) = folder(node).filter(|&id| id != empty_tree()) else {
        return Ok(node.filter(|&node| node == Node::NotCaptured));
    };
    let (Kind::Tree, bytes) = store.read(id.cast())? else {
        return Err(Error::damaged(format!("object {} is not a tree", id.short())));
    };
    let (entries, _) = codec::decode_borrowed::<Vec<(&[u8], Node)>>(&bytes)?;
    Ok(entries.into_iter().find(|(entry, _)| *entry == name).map(|(_, node)| node))
}

/// Finds paths in one tree, and reads each folder once.
pub struct Lookup {
    root: TreeId,
    folders: IdMap<TreeId, Tree>,
}

impl Lookup {
    pub fn new(root: TreeId) -> Self {
        Self { root, folders: IdMap::default() }
    }

    /// The file or folder at `path`. Whatever is under a folder that was not captured is not captured.
    pub fn node(&mut self, store: &Store, path: &[u8]) -> Result<Option<Node>> {
        let mut node = Some(Node::Tree(self.root));
        for name in path::names(path) {
            let Some(id) = folder(node) else {
                return Ok(node.filter(|&node| node == Node::NotCaptured));
            };
            let tree = match self.folders.entry(id) {
                hash_map::Entry::Occupied(known) => known.into_mut(),
                hash_map::Entry::Vacant(slot) => slot.insert(read(store, Some(id))?),
            };
            node = tree.entries.get(name).copied();
        }
        Ok(node)
    }

    /// As [`Self::node`], with a folder counting as absent.
    pub fn file(&mut self, store: &Store, path: &[u8]) -> Result<Option<Node>> {
        self.node(store, path).map(leaf)
    }
}

/// `root` with these files set, or with `None` removed. Folders are made and dropped as needed.
pub fn edit<'a>(
    objects: &mut Writer,
    root: TreeId,
    files: impl IntoIterator<Item = (&'a [u8], Option<Node>)>,
) -> Result<TreeId> {
    let files = Vec::from_iter(files);
    if files.is_empty() && root != empty_tree() {
        return Ok(root);
    }
    let tree = edit_folder(objects, Some(root), files)?;
    objects.put(&tree)
}

type Edits<'a> = Vec<(&'a [u8], Option<Node>)>;

fn edit_folder(objects: &mut Writer, id: Option<TreeId>, files: Edits) -> Result<Tree> {
    let (mut tree, mut below) = (read(objects, id)?, BTreeMap::<_, Edits>::new());
    let mut set = Vec::new();
    for (path, node) in files {
        match (path.split_once_str("/"), node) {
            (Some((name, rest)), _) => below.entry(name).or_default().push((rest, node)),
            (None, Some(node)) => set.push((path.to_vec(), node)),
            (None, None) if leaf(tree.entries.get(path).copied()).is_some() => {
                tree.entries.remove(path);
            }
            (None, None) => {}
        }
    }
    for (name, files) in below {
        let old = folder(tree.entries.get(name).copied());
        let new = edit_folder(objects, old, files)?;
        if !new.entries.is_empty() {
            tree.entries.insert(name.to_vec(), Node::Tree(objects.put(&new)?));
        } else if old.is_some() {
            tree.entries.remove(name);
        }
    }
    tree.entries.extend(set);
    Ok(tree)
}
