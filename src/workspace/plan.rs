//! Decides which of the wanted changes may be made on disk. Nothing is written yet.

use std::collections::{BTreeMap, BTreeSet};
use std::{fmt, io};

use bstr::ByteSlice;
use bytes::Bytes;
use rustix::fs::{Access, AtFlags};

use super::Workspace;
use super::path::{self, FilePath};
use super::room::Room;
use super::rules::{self, Judge, RULE_NAMES, RuleTexts};
use super::tree::{FileDiff, edit, empty_tree};
use crate::object::{Node, TreeId};
use crate::store::{Store, Writer};
use crate::{Context, Result};

/// What a command does to the files, or would do.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// Each from what is on disk to what will be.
    pub writes: Vec<FileDiff>,
    /// What differs and is left as it is, in order.
    pub skipped: Vec<Skipped>,
    /// Written files that held changes which no turn has. The operation saves them.
    pub hand_edits: Vec<FilePath>,
    /// The operation that holds the files which were replaced or removed, once it is stored.
    pub saved_by: Option<u64>,
    /// Written files that got conflict markers.
    pub marked: Vec<FilePath>,
    /// Why all the files were left alone, if they were.
    pub left_alone: Option<String>,
}

impl Plan {
    /// Lists more files as left. The first reason given for a path stands.
    pub fn skip(&mut self, files: impl IntoIterator<Item = Skipped>) {
        self.skipped.extend(files);
        self.skipped.sort_by(|a, b| a.path.cmp(&b.path));
        self.skipped.dedup_by(|a, b| a.path == b.path);
    }

    pub fn skips(&self, path: &FilePath) -> bool {
        self.skipped.binary_search_by(|skipped| skipped.path.cmp(path)).is_ok()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Skipped {
    pub path: FilePath,
    pub reason: Reason,
}

/// Why a file was not captured, or not written.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    TooLarge,
    Purged,
    Unreadable(String),
    /// One of its versions is unknown.
    NotCaptured,
    Ignored,
    /// It makes an agent call convo, and its other version does not.
    Hooks,
    /// Something that was not saved stands in its place.
    InTheWay,
    Conflict,
    /// The conversation on this branch changed it.
    ChangedBy(String),
    /// It changed while several agents were at work.
    UnknownAuthor,
    /// None of the turns in question holds its change.
    OutsideTurns,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TooLarge => f.write_str("larger than files.max-size"),
            Self::Unreadable(cause) => write!(f, "cannot be read: {cause}"),
            Self::Purged => f.write_str("holds something that was purged"),
            Self::NotCaptured => f.write_str("not captured"),
            Self::Ignored => f.write_str("ignored"),
            Self::Hooks => f.write_str("holds convo's hooks"),
            Self::InTheWay => f.write_str("something that was not saved is in its way"),
            Self::Conflict => f.write_str("a conflict that markers cannot show"),
            Self::ChangedBy(branch) => write!(f, "changed by the conversation on {branch}"),
            Self::UnknownAuthor => f.write_str("changed while several agents were at work"),
            Self::OutsideTurns => f.write_str("changed, but not by the turns that were taken back"),
        }
    }
}

impl From<io::Error> for Reason {
    fn from(error: io::Error) -> Self {
        Self::Unreadable(error.to_string())
    }
}

/// Which ignore rules keep a file from being touched.
#[derive(Clone, Copy, Debug)]
pub enum Guard {
    /// None do. This is for taking back what convo itself wrote.
    Off,
    /// Those on disk, those that the writes put there, and any that a snapshot recorded.
    Rules(Option<TreeId>),
}

impl Workspace {
    /// Stages what the disk has at these paths, as a tree that holds nothing else. A file that is
    /// guarded or cannot be read is in it as not captured, and is listed.
    pub fn look<'a>(
        &self,
        objects: &mut Writer,
        paths: impl IntoIterator<Item = &'a FilePath>,
        guard: Guard,
    ) -> Result<(TreeId, Vec<Skipped>)> {
        let mut judge =
            Judge::new(&self.outer_rules(), |key: &FilePath| Ok(self.disk.rule_text(key)));
        let (mut files, mut skipped) = (Vec::new(), Vec::new());
        for path in paths {
            let read = match self.disk.read(path, self.options.max_file_size) {
                Ok(None) => continue,
                _ if matches!(guard, Guard::Rules(_)) && judge.ignores(path)? => {
                    Err(Reason::Ignored)
                }
                Ok(Some(file)) if objects.purged().holds_file(path, &file.bytes) => {
                    Err(Reason::Purged)
                }
                Ok(Some(file)) => Ok((file.kind)(objects.put_blob(file.bytes)?)),
                Err(reason) => Err(reason),
            };
            let node = read.unwrap_or_else(|reason| {
                skipped.push(Skipped { path: path.clone(), reason });
                Node::NotCaptured
            });
            files.push((&path[..], Some(node)));
        }
        Ok((edit(objects, empty_tree(), files)?, skipped))
    }

    /// Sorts the `wanted` changes, whose old sides are what a scan or a look found on disk.
    pub fn plan(&self, store: &Store, wanted: Vec<FileDiff>, guard: Guard) -> Result<Plan> {
        let mut skipped = BTreeMap::new();
        let unknown = wanted.iter().filter(|file| !file.is_captured());
        skipped.extend(unknown.map(|file| (&file.path, Reason::NotCaptured)));
        let known = || wanted.iter().filter(|file| file.is_captured());
        let mut removed: BTreeSet<_> =
            known().filter(|file| file.after.is_none()).map(|file| &file.path).collect();
        if let Guard::Rules(_) = guard {
            for path in self.unhooked(store, &wanted)? {
                removed.remove(path);
                skipped.insert(path, Reason::Hooks);
            }
        }
        if let Guard::Rules(recorded) = guard
            && !removed.is_empty()
        {
            for path in self.ignored(store, &removed, &wanted, recorded)? {
                removed.remove(path);
                skipped.insert(path, Reason::Ignored);
            }
        }
        let (mut needless, room) = (BTreeSet::new(), Room::new(&self.disk, removed));
        for FileDiff { path, after, .. } in known().filter(|file| file.before.is_none()) {
            if !room.is_free(path).context(path)? {
                match self.disk.read(path, self.options.max_file_size) {
                    Ok(Some(file)) if Some(file.node()) == *after => drop(needless.insert(path)),
                    _ => drop(skipped.insert(path, Reason::InTheWay)),
                }
            }
        }
        let is_written = |path| !skipped.contains_key(path) && !needless.contains(path);
        let writes: Vec<_> = wanted.iter().filter(|file| is_written(&file.path)).cloned().collect();
        self.check_writable(&writes)?;
        let skipped =
            skipped.into_iter().map(|(path, reason)| Skipped { path: path.clone(), reason });
        Ok(Plan { writes, skipped: skipped.collect(), ..Plan::default() })
    }

    /// Those of `paths` that the recorded rules ignore, or the rules on disk will once `wanted` is
    /// written. What the rules on disk ignore now was never captured.
    fn ignored<'a>(
        &self,
        store: &Store,
        paths: &BTreeSet<&'a FilePath>,
        wanted: &[FileDiff],
        recorded: Option<TreeId>,
    ) -> Result<Vec<&'a FilePath>> {
        let is_rules = |file: &&FileDiff| RULE_NAMES.contains(&path::split(&file.path).1);
        let written: BTreeMap<_, _> =
            wanted.iter().filter(is_rules).map(FileDiff::to_edit).collect();
        let mut coming =
            Judge::new(&self.outer_rules(), |key: &FilePath| -> Result<Option<Bytes>> {
                match written.get(&key[..]) {
                    Some(Some(Node::File(id) | Node::Executable(id))) => store.blob(*id).map(Some),
                    Some(None | Some(Node::Symlink(_))) => Ok(None),
                    _ => Ok(self.disk.rule_text(key)),
                }
            });
        let texts = recorded.map_or(Ok(RuleTexts::new()), |id| rules::recorded(store, id))?;
        let mut past = Judge::new(&texts, |key: &FilePath| Ok(texts.get(key).cloned()));
        let mut ignored = Vec::new();
        for &path in paths {
            if past.ignores(path)? || !written.is_empty() && coming.ignores(path)? {
                ignored.push(path);
            }
        }
        Ok(ignored)
    }

    /// Fails now if a folder would refuse a write halfway through.
    fn check_writable(&self, writes: &[FileDiff]) -> Result<()> {
        for mut path in BTreeSet::from_iter(writes.iter().map(|file| path::split(&file.path).0)) {
            let nearest = loop {
                match self.disk.folder(path).context(path.as_bstr())? {
                    Some(folder) => break folder,
                    None => path = path::split(path).0,
                }
            };
            let place = self.disk.path.join(path::to_os(path));
            rustix::fs::accessat(nearest, ".", Access::WRITE_OK, AtFlags::EACCESS)
                .context(format_args!("cannot write in {}", place.display()))?;
        }
        Ok(())
    }
}
