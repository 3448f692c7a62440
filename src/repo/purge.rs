//! `purge`: takes a leaked secret or file out of everything stored, and keeps it out.
//!
//! The fingerprint goes in first, so that whatever others write from then on is clean. Then a collection
//! copies the store through it, and the engine is compacted, so that no free page keeps the old bytes.

use std::collections::BTreeSet;
use std::path::PathBuf;

use bstr::ByteSlice;
use walkdir::WalkDir;

use super::refs::RefRow;
use super::{Purpose, RefName, RefValue, Repo, STORE_FOLDER, summarize};
use crate::object::{CommitId, IdSet, Node, Record, Strength, TreeId, codec};
use crate::store::engine::{Batch, Range, Write};
use crate::store::purged::{Purged, SHORTEST_DISTINCTIVE, SHORTEST_TEXT};
use crate::workspace::{self, FilePath, Lookup, Workspace};
use crate::{Error, Result, format};

/// A purged file's text is also taken out of messages, up to this size and this many lines, since every
/// fingerprint adds to the cost of later writes.
const LONGEST_QUOTED_FILE: usize = 64 << 10;
const MOST_LINES: usize = 200;
/// No larger file of the workspace is searched.
const LARGEST_SEARCHED_FILE: u64 = 100_000_000;

/// Words that stores and messages are built from, beside the names of formats and namespaces.
const STRUCTURE: &str = r#"abandoned baseline branch config cursor remote sidecar app-state user-state
    {"role":"system"} {"role":"assistant","content":"","tool_calls":[{"type":"function","function":{"arguments":
    "tool_call_id" "tool_use_id" "tool_result" "thinking" "signature" "message" "payload" "function_call_output""#;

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
        let commits = || self.store.inventory().map(|inventory| inventory.commits);
        let commits = match secret {
            Secret::Text(text) if text.len() < SHORTEST_TEXT => {
                let cause = format!(
                    "the text to purge needs at least {SHORTEST_TEXT} bytes, or it would match by chance"
                );
                return Err(
                    Error::invalid(cause).with_hint("include some of what stands beside it")
                );
            }
            Secret::Text(text) => {
                purged.add_text(text);
                self.add_lines(&[text], None, &mut purged);
                commits()?
            }
            Secret::Path(path) => {
                let commits = commits()?;
                self.add_versions(path, &commits, &mut purged)?;
                commits
            }
        };
        self.check_structure_survives(&purged, &commits)?;
        let refs = self.view()?.all_refs()?;
        if let Some((name, _)) =
            refs.iter().find(|(name, _)| purged.is_in(name.to_string().as_bytes()))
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
        self.folder().map(|folder| super::side_files::purge(folder, purged)).transpose()?;
        self.collect(collector).map(drop)
    }

    /// A deleted branch keeps a row under its name.
    fn forget_deleted_branches(&self, purged: &Purged) -> Result<()> {
        let mut rows = self.store.engine().rows(Range::prefix(&RefName::branch("").key()))?;
        rows.retain(|(key, row)| {
            let name = RefName::from_key(key);
            purged.is_in(key)
                && RefRow::decode(&name, Some(row.clone())).is_ok_and(|row| row.value.is_none())
        });
        let writes = rows.iter().map(|(key, _)| (key.clone(), Write::Delete)).collect();
        let expected = rows.into_iter().map(|(key, row)| (key, Some(row))).collect();
        self.store.repair(Batch { expected, writes, entry: None }).map(drop)
    }

    fn add_versions(
        &self,
        path: &FilePath,
        commits: &[CommitId],
        purged: &mut Purged,
    ) -> Result<()> {
        let mut nodes = IdSet::default();
        for tree in self.file_trees(commits)? {
            nodes.extend(Lookup::new(tree).node(&self.store, path)?);
        }
        let mut versions = BTreeSet::new();
        let name_of = |path: &[u8]| workspace::path::split(path).1.to_vec();
        for node in nodes {
            match node {
                Node::Tree(folder) => {
                    let files = workspace::diff(&self.store, workspace::empty_tree(), folder)?;
                    versions.extend(
                        files
                            .iter()
                            .filter_map(|file| Some((name_of(&file.path), file.after?.id()?))),
                    );
                }
                file => versions.extend(file.id().map(|id| (name_of(path), id))),
            }
        }
        if path.is_empty() || versions.is_empty() && !purged.has_path(path) {
            let cause = if path.is_empty() {
                "that is the whole project".to_owned()
            } else {
                format!("no snapshot holds {path}")
            };
            return Err(Error::not_found(cause)
                .with_hint("`convo purge --text -` takes out text, wherever it is"));
        }
        purged.add_path(path);
        let mut texts = Vec::new();
        for (name, version) in versions {
            let bytes = self.store.blob(version.cast())?;
            purged.add_version(&name, &bytes);
            let text = bytes.trim().to_str().ok();
            texts.extend(
                text.filter(|text| {
                    (SHORTEST_DISTINCTIVE..=LONGEST_QUOTED_FILE).contains(&text.len())
                })
                .map(str::to_owned),
            );
        }
        texts.iter().for_each(|text| purged.add_text(text));
        self.add_lines(&texts, Some(path), purged);
        Ok(())
    }

    /// Agents show a file with a number before each line, or only some lines, so the lines go too. One that
    /// a file outside `own_path` has as well is no secret of this one's, and would cost that file its history.
    fn add_lines(
        &self,
        texts: &[impl AsRef<str>],
        own_path: Option<&FilePath>,
        purged: &mut Purged,
    ) {
        let lines = texts.iter().flat_map(|text| text.as_ref().lines()).map(str::trim);
        let is_distinctive =
            |line: &&str| line.len() >= SHORTEST_DISTINCTIVE && !line.starts_with("-----");
        let mut lines: BTreeSet<&str> = lines.filter(is_distinctive).collect();
        if own_path.is_some() {
            for (path, bytes) in self.project_files() {
                // A whole copy goes in any case, and so may its lines.
                if !purged.holds_file(path.as_os_str().as_encoded_bytes(), &bytes) {
                    for line in bytes.lines().filter_map(|line| line.trim().to_str().ok()) {
                        lines.remove(line);
                    }
                }
            }
        }
        lines.into_iter().take(MOST_LINES).for_each(|line| purged.add_text(line));
    }

    /// Refuses text whose removal would leave the store or a message unreadable, as that of `content` would.
    fn check_structure_survives(&self, purged: &Purged, commits: &[CommitId]) -> Result<()> {
        let shape = |record: &Record| -> Vec<_> {
            let parts = |message: &crate::message::Message| {
                message.parts.iter().map(std::mem::discriminant).collect::<Vec<_>>()
            };
            format::view(record).iter().map(|message| (message.role, parts(message))).collect()
        };
        let mut names = format::FORMATS.iter().map(|format| format.name).chain([STRUCTURE]);
        let mut breaks = names.any(|name| purged.is_in(name.as_bytes()));
        for &commit in commits {
            let records = self.store.records(&self.store.commit(commit)?)?;
            let cleaned = purged.clean_records(&records);
            breaks |= records
                .iter()
                .zip(&*cleaned)
                .any(|(old, new)| old != new && shape(old) != shape(new));
        }
        if breaks {
            let cause = "the text is part of how messages or the store are built, so taking it out would destroy them";
            return Err(Error::invalid(cause)
                .with_hint("give the secret's own value, without the keys and quotes around it"));
        }
        Ok(())
    }

    /// Every stored tree of workspace files.
    fn file_trees(&self, commits: &[CommitId]) -> Result<IdSet<TreeId>> {
        let view = self.view()?;
        let mut named: Vec<_> =
            view.all_refs()?.iter().flat_map(|(name, value)| value.objects(name)).collect();
        view.operations().try_for_each(|operation| {
            operation.map(|operation| named.extend(operation.objects()))
        })?;
        for &commit in commits {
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

    fn files_holding(&self, purged: &Purged) -> Vec<PathBuf> {
        let holds = |(path, bytes): &(PathBuf, Vec<u8>)| {
            purged.holds_file(path.as_os_str().as_encoded_bytes(), bytes)
        };
        self.project_files().filter(holds).map(|(path, _)| path).collect()
    }

    /// Ignored files count too, since that is where secrets are usually kept.
    fn project_files(&self) -> impl Iterator<Item = (PathBuf, Vec<u8>)> {
        self.project().into_iter().flat_map(|project| {
            let walk = WalkDir::new(project).sort_by_file_name().into_iter();
            let entries = walk.filter_entry(|entry| {
                entry.file_name() != STORE_FOLDER && entry.file_name() != ".git"
            });
            entries.flatten().filter_map(move |entry| {
                entry
                    .metadata()
                    .ok()
                    .filter(|file| file.is_file() && file.len() <= LARGEST_SEARCHED_FILE)?;
                Some((
                    entry.path().strip_prefix(project).ok()?.to_owned(),
                    std::fs::read(entry.path()).ok()?,
                ))
            })
        })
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
