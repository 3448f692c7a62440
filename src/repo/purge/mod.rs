//! `purge`: takes a leaked secret or file out of everything stored, and keeps it out.
//!
//! The fingerprint goes in first, so that whatever others write from then on is clean. Then a collection
//! copies the store through it, and the engine is compacted, so that no free page keeps the old bytes.

mod fingerprints;

use std::fs;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use walkdir::WalkDir;

use super::refs::RefRow;
use super::{Purpose, RefName, Repo, STORE_FOLDER, Transaction, summarize};
use crate::message::Message;
use crate::object::{CommitId, Record};
use crate::store::engine::{Batch, Write};
use crate::store::purged::{Purged, SHORTEST_DISTINCTIVE, SHORTEST_TEXT};
use crate::workspace::{FilePath, Workspace};
use crate::{Error, Result, format};

/// The running total of purges.
pub(super) const PURGES: &str = "purges";

/// No larger file of the workspace is searched.
const LARGEST_SEARCHED_FILE: u64 = 100_000_000;

/// Words that stores and messages are built from, beside the names of formats and namespaces.
const STRUCTURE: &str = r#"abandoned baseline branch config cursor remote sidecar app-state user-state unwritten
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
    /// An earlier purge was for the same, and may have been cut short.
    pub is_repeat: bool,
    /// The log, a ref or a side file holds it, as a tag's message or a kept draft may.
    pub is_elsewhere: bool,
    /// The project's files that hold it. A purge leaves them as they are.
    pub workspace_files: Vec<PathBuf>,
    /// How many lines of a purged file stay wherever they stand alone: the short ones, those past the limit,
    /// and those that other files have too.
    pub lines_left: usize,
    /// The names of the remotes. A purge does not reach them, so any may hold it.
    pub remotes: Vec<String>,
}

impl PurgePlan {
    /// Fails if the text is nowhere, which is what a mistyped one looks like. To keep out text that has
    /// yet to leak, leave this check out.
    pub fn check_found(&self) -> Result<()> {
        if self.holders > 0
            || self.is_elsewhere
            || self.is_repeat
            || !self.workspace_files.is_empty()
        {
            return Ok(());
        }
        Err(Error::not_found(
            "nothing in the store or the workspace holds this text, so nothing was purged",
        )
        .with_hint("check its spelling; --ahead keeps it out of later writes all the same"))
    }
}

impl Repo {
    pub fn plan_purge(&self, secret: &Secret) -> Result<PurgePlan> {
        let before = self.store.epoch()?.purged;
        let mut purged = before.clone();
        if matches!(secret, Secret::Text(text) if text.len() < SHORTEST_TEXT) {
            let cause = format!(
                "the text to purge needs at least {SHORTEST_TEXT} bytes, or it would match by chance"
            );
            return Err(Error::invalid(cause).with_hint("include some of what stands beside it"));
        }
        let commits = self.store.inventory()?.commits;
        // What earlier purges were for must not count as a find.
        let (mut sought, mut lines_left) = (Purged::default(), 0);
        let is_repeat = match secret {
            Secret::Text(text) => {
                for text in self.spellings(text)? {
                    fingerprints::add_text(&mut purged, &text, &before);
                    fingerprints::add_text(&mut sought, &text, &before);
                }
                purged == before
            }
            Secret::Path(path) => {
                lines_left = self.add_path(&mut purged, path, &commits)?;
                before.has_path(path)
            }
        };
        let sought = if sought.is_empty() { &purged } else { &sought };
        self.check_structure_survives(&purged, &commits)?;
        let refs = self.view()?.all_refs()?;
        let head = self.view()?.head()?.tip_ref();
        let mut chosen =
            refs.iter().map(|(name, _)| name).chain([&head]).filter(|name| name.is_chosen());
        if let Some((name, masked)) =
            chosen.find_map(|name| Some((name, purged.masked(&name.to_string())?)))
        {
            let cause = format!("the name of a {} holds the text: {masked}", name.namespace());
            return Err(Error::invalid(cause).with_hint("rename or delete that first"));
        }
        let mut is_elsewhere = refs.iter().any(|(_, value)| sought.is_in(&value.data));
        for entry in self.store.journal() {
            is_elsewhere |= sought.is_in(&entry?.1);
        }
        is_elsewhere |=
            self.is_in_side_files(sought) || !self.remote_secrets_in(sought)?.is_empty();
        Ok(PurgePlan {
            holders: self.store.count_holders(sought)?,
            is_repeat,
            is_elsewhere,
            lines_left,
            workspace_files: self.files_holding(sought),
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
            tx.mask_refs()?;
            tx.count_in(PURGES, 1)
        })?;
        self.store.engine().remove_copies()?;
        self.forget_deleted_branches(purged)?;
        let writes = self.remote_secrets_in(purged)?.into_iter().map(|key| (key, Write::Delete));
        self.store.repair(Batch { writes: writes.collect(), ..Batch::default() })?;
        let collector = self.store.collector(true)?.rebuilding(summarize);
        collector.rewrite_journal(|(_, mut bytes)| {
            purged.mask(&mut bytes);
            Ok(Some(bytes))
        })?;
        self.folder().map(Workspace::forget).transpose()?;
        self.folder().map(|folder| super::side_files::purge(folder, purged)).transpose()?;
        self.collect(collector).map(drop)
    }

    /// The text, and its lower case too if a branch has had that, as one named after a title may. Short
    /// text in another case is as likely to be an ordinary word.
    fn spellings(&self, text: &str) -> Result<Vec<String>> {
        let lower = text.to_ascii_lowercase();
        let branches = RefRow::read_all(&self.store, &RefName::branch(""))?;
        let is_named = branches.iter().any(|(name, _)| name.name().contains(&lower));
        let lower = (is_named && lower.len() >= SHORTEST_DISTINCTIVE).then_some(lower);
        Ok([text.to_owned()].into_iter().chain(lower).collect())
    }

    /// A deleted branch keeps a row under its name.
    fn forget_deleted_branches(&self, purged: &Purged) -> Result<()> {
        let mut rows = RefRow::read_all(&self.store, &RefName::branch(""))?;
        rows.retain(|(name, row)| row.value.is_none() && purged.is_in(&name.key()));
        let writes = rows.iter().map(|(name, _)| (name.key(), Write::Delete)).collect();
        let expected = rows.into_iter().map(|(name, row)| (name.key(), row.stored)).collect();
        self.store.repair(Batch { expected, writes, entry: None }).map(drop)
    }

    /// Refuses text whose removal would leave the store or a message unreadable, as that of `content` would.
    fn check_structure_survives(&self, purged: &Purged, commits: &[CommitId]) -> Result<()> {
        let shape = |record: &Record| -> Vec<_> {
            let parts = |message: &Message| {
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
            return Err(Error::invalid(cause).with_hint(
                "give --text the secret's own value, without the keys and quotes around it",
            ));
        }
        Ok(())
    }

    fn files_holding(&self, purged: &Purged) -> Vec<PathBuf> {
        let holds = |(path, bytes): &(PathBuf, Vec<u8>)| {
            purged.holds_file(path.as_os_str().as_encoded_bytes(), bytes)
        };
        self.project_files().filter(holds).map(|(path, _)| path).collect()
    }

    fn is_in_side_files(&self, purged: &Purged) -> bool {
        let Ok((_, folder)) = self.project_and_folder() else { return false };
        // To close the database's files would give up this process's locks on them.
        let mut files =
            files_under(folder, |name| name.starts_with(b"store.") || name.starts_with(b"sled"));
        files.any(|(_, bytes)| bytes.lines().any(|line| purged.holds_file(b"", line)))
    }

    /// The project's files and their contents. Ignored files count too, since that is where secrets are usually kept.
    fn project_files(&self) -> impl Iterator<Item = (PathBuf, Vec<u8>)> {
        let is_skipped = |name: &[u8]| name == STORE_FOLDER.as_bytes() || name == b".git";
        self.project().into_iter().flat_map(move |project| files_under(project, is_skipped))
    }
}

impl Transaction<'_> {
    /// Sets anew each ref whose name or data holds purged text, since setting one masks both.
    fn mask_refs(&mut self) -> Result<()> {
        for (name, value) in self.all_refs()? {
            let is_renamed = name.masked(self.purged()).is_some();
            if is_renamed || self.purged().is_in(&value.data) {
                self.set(name.clone(), self.row(&name)?.value);
                self.view.changes.extend(is_renamed.then_some((name, None)));
            }
        }
        Ok(())
    }
}

fn files_under(
    folder: &Path,
    is_skipped: fn(&[u8]) -> bool,
) -> impl Iterator<Item = (PathBuf, Vec<u8>)> {
    let walk = WalkDir::new(folder).sort_by_file_name().into_iter();
    let entries = walk.filter_entry(move |entry| !is_skipped(entry.file_name().as_encoded_bytes()));
    entries.flatten().filter_map(move |entry| {
        let bytes = match entry.metadata().ok()? {
            link if link.is_symlink() => {
                fs::read_link(entry.path()).ok()?.into_os_string().into_encoded_bytes()
            }
            file if file.is_file() && file.len() <= LARGEST_SEARCHED_FILE => {
                fs::read(entry.path()).ok()?
            }
            _ => return None,
        };
        Some((entry.path().strip_prefix(folder).ok()?.to_owned(), bytes))
    })
}
