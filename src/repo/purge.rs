//! `purge`: takes a leaked secret or file out of everything stored, and keeps it out.
//!
//! The fingerprint goes in first, so that whatever others write from then on is clean. Then a collection
//! copies the store through it, and the engine is compacted, so that no free page keeps the old bytes.

use std::collections::BTreeSet;
use std::path::PathBuf;

use bstr::ByteSlice;
use walkdir::WalkDir;

use super::{Purpose, RefName, RefValue, Repo, STORE_FOLDER, summarize};
use crate::object::{BlobId, CommitId, IdSet, Node, Strength, TreeId, codec};
use crate::store::engine::{Batch, Range, Write};
use crate::store::purged::{Purged, SHORTEST_TEXT};
use crate::workspace::{self, FilePath, Lookup, Workspace};
use crate::{Error, Result};

/// A purged file's text is also taken out of messages, if its length is within this. A shorter one
/// would match by chance, and every fingerprint adds to the cost of later writes.
const QUOTED_FILE_BYTES: std::ops::RangeInclusive<usize> = 16..=64 << 10;

/// What has leaked.
#[derive(Clone)]
pub enum Secret {
    Text(String),
    /// A file or a folder of the workspace, in all its versions.
    Path(FilePath),
}

/// What a purge would take out.
pub struct PurgePlan {
    before: Purged,
    purged: Purged,
    /// How many stored messages, values and files hold it.
    pub holders: usize,
    /// The project's files that hold it. A purge leaves them as they are.
    pub workspace_files: Vec<PathBuf>,
    /// The names of the remotes. A purge does not reach them, so any may hold it.
    pub remotes: Vec<String>,
}

impl Repo {
    pub fn plan_purge(&self, secret: &Secret) -> Result<PurgePlan> {
        let before = self.store.epoch()?.purged;
        let mut purged = before.clone();
        match secret {
            Secret::Text(text) if text.len() < SHORTEST_TEXT => {
                let cause = format!(
                    "the text to purge needs at least {SHORTEST_TEXT} bytes, or it would match by chance"
                );
                return Err(
                    Error::invalid(cause).with_hint("include some of what stands beside it")
                );
            }
            Secret::Text(text) => purged.add_text(text),
            Secret::Path(path) => self.add_versions(path, &mut purged)?,
        }
        let refs = self.view()?.all_refs()?;
        if let Some((name, _)) = refs.iter().find(|(name, _)| purged.is_in(name.name().as_bytes()))
        {
            let cause = format!("the name of a {} holds the text", name.namespace());
            return Err(Error::invalid(cause).with_hint("rename or delete that first"));
        }
        Ok(PurgePlan {
            holders: self.store.count_holders(&purged)?,
            workspace_files: self.files_holding(&purged),
            remotes: self.view()?.remotes()?.iter().map(ToString::to_string).collect(),
            before,
            purged,
        })
    }

    /// Nothing can undo this. If it is cut short, run it again.
    pub fn purge(&self, PurgePlan { before, purged, .. }: &PurgePlan) -> Result<()> {
        self.store.set_purged(before, purged)?;
        self.transact("purge", |tx| {
            tx.set_purpose(Purpose::Recording);
            // A transaction masks the refs that it sets.
            for (name, _) in
                tx.all_refs()?.into_iter().filter(|(_, value)| purged.is_in(&value.data))
            {
                tx.set(name.clone(), tx.get(&name)?);
            }
            tx.count_in("purges", 1)
        })?;
        self.forget_deleted_branches(purged)?;
        let collector = self.store.collector(true)?.rebuilding(summarize);
        collector.rewrite_journal(|(_, mut bytes)| {
            purged.mask(&mut bytes);
            Ok(Some(bytes))
        })?;
        self.folder().map(Workspace::forget).transpose()?;
        self.collect(collector).map(drop)
    }

    /// A deleted branch keeps a row under its name.
    fn forget_deleted_branches(&self, purged: &Purged) -> Result<()> {
        let mut rows = self.store.engine().rows(Range::prefix(&RefName::branch("").key()))?;
        rows.retain(|(key, _)| purged.is_in(key));
        let writes = rows.iter().map(|(key, _)| (key.clone(), Write::Delete)).collect();
        let expected = rows.into_iter().map(|(key, row)| (key, Some(row))).collect();
        self.store.repair(Batch { expected, writes, entry: None }).map(drop)
    }

    fn add_versions(&self, path: &FilePath, purged: &mut Purged) -> Result<()> {
        let mut nodes = IdSet::default();
        for tree in self.file_trees()? {
            nodes.extend(Lookup::new(tree).node(&self.store, path)?);
        }
        let mut versions = BTreeSet::<BlobId>::new();
        for node in nodes {
            let files = match node {
                Node::Tree(folder) => {
                    workspace::diff(&self.store, workspace::empty_tree(), folder)?
                        .iter()
                        .flat_map(|file| file.after)
                        .collect()
                }
                file => vec![file],
            };
            versions.extend(files.into_iter().filter_map(|file| Some(file.id()?.cast())));
        }
        versions.remove(&BlobId::of(b""));
        if path.is_empty() || versions.is_empty() && !purged.has_path(path) {
            let cause = if path.is_empty() {
                "that is the whole project".to_owned()
            } else {
                format!("no snapshot holds {path}")
            };
            return Err(Error::not_found(cause)
                .with_hint("`convo purge --text -` takes out text, wherever it is"));
        }
        for &version in &versions {
            let bytes = self.store.blob(version)?;
            let text =
                bytes.trim().to_str().ok().filter(|text| QUOTED_FILE_BYTES.contains(&text.len()));
            text.into_iter().for_each(|text| purged.add_text(text));
        }
        purged.add_file(path, versions);
        Ok(())
    }

    /// Every stored tree of workspace files.
    fn file_trees(&self) -> Result<IdSet<TreeId>> {
        let view = self.view()?;
        let mut named: Vec<_> =
            view.all_refs()?.iter().flat_map(|(name, value)| value.objects(name)).collect();
        view.operations().try_for_each(|operation| {
            operation.map(|operation| named.extend(operation.objects()))
        })?;
        for commit in self.store.inventory()?.commits {
            named.extend(self.references_of(commit)?);
        }
        let trees = named
            .into_iter()
            .filter(|reference| reference.strength == Strength::Files)
            .map(|reference| reference.id);
        let trees = Vec::from_iter(trees.collect::<IdSet<_>>());
        let present =
            trees.iter().zip(self.store.contains(&trees)?).filter(|(_, is_present)| *is_present);
        Ok(present.map(|(id, _)| id.cast()).collect())
    }

    fn references_of(&self, commit: CommitId) -> Result<Vec<crate::object::Reference>> {
        let (kind, bytes) = self.store.read(commit.cast())?;
        kind.references(&bytes)
    }

    /// Ignored files count too, since that is where secrets are usually kept.
    fn files_holding(&self, purged: &Purged) -> Vec<PathBuf> {
        let Some(project) = self.project() else { return Vec::new() };
        let walk = WalkDir::new(project).sort_by_file_name().into_iter();
        let entries = walk
            .filter_entry(|entry| entry.file_name() != STORE_FOLDER && entry.file_name() != ".git")
            .flatten();
        let files = entries.filter(|entry| {
            entry.metadata().is_ok_and(|file| file.is_file() && file.len() <= 100_000_000)
        });
        let holds = |path: &PathBuf| {
            let bytes = std::fs::read(project.join(path)).unwrap_or_default();
            purged.holds_file(path.as_os_str().as_encoded_bytes(), &bytes)
        };
        files
            .filter_map(|entry| Some(entry.path().strip_prefix(project).ok()?.to_owned()))
            .filter(holds)
            .collect()
    }
}

impl super::Transaction<'_> {
    /// Adds to one of upkeep's running totals, which gives it an operation that names no object.
    pub(super) fn count_in(&mut self, total: &str, amount: usize) -> Result<()> {
        let name = RefName::new("upkeep", total);
        let before: usize = self.get(&name)?.map_or(Ok(0), |value| codec::decode(&value.data))?;
        self.set(name, Some(RefValue::default().with_data(codec::encode(&(before + amount)))));
        Ok(())
    }
}
