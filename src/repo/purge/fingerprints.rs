//! All that goes with a secret: a file's versions, and the lines by which an agent may have quoted it.

use std::collections::BTreeSet;

use bstr::ByteSlice;

use crate::format::json::{Json, minify};
use crate::object::{BlobId, CommitId, IdSet, Kind, Node, Reference, Strength, TreeId};
use crate::store::purged::{PLACEHOLDER, Purged, SHORTEST_DISTINCTIVE, SHORTEST_TEXT};
use crate::workspace::{self, FilePath, Lookup, path};
use crate::{Error, Repo, Result};

/// A purged file's text is also taken out of messages, up to this size and this many lines, since every
/// fingerprint adds to the cost of later writes.
const LONGEST_QUOTED_FILE: usize = 64 << 10;
const MOST_LINES: usize = 200;
/// The lines around a PEM key start so, and are the same for every key.
const ARMOUR: &str = "-----";

/// `earlier` is what was purged before. It may have taken out a part of the text, and left the rest.
pub fn add_text(purged: &mut Purged, text: &str, earlier: &Purged) {
    purged.add_text(text);
    let cleaned = earlier.clean(BlobId::of(text.as_bytes()), text.as_bytes());
    let remains = cleaned.and_then(|cleaned| String::from_utf8(cleaned).ok());
    if let Some(remains) =
        remains.filter(|remains| remains.replace(PLACEHOLDER, "").len() >= SHORTEST_TEXT)
    {
        purged.add_text(&remains);
        earlier.masked(text).inspect(|masked| purged.add_text(masked));
    }
    distinctive_lines(text).take(MOST_LINES).for_each(|line| purged.add_text(line));
}

/// Agents show a file with a number before each line, or only some lines, so the lines go too.
fn distinctive_lines(text: &str) -> impl Iterator<Item = &str> {
    let lines = text.lines().map(str::trim);
    let lines =
        lines.filter(|line| line.len() >= SHORTEST_DISTINCTIVE && !line.starts_with(ARMOUR));
    BTreeSet::from_iter(lines).into_iter()
}

impl Repo {
    /// `commits` are all that the store has. Returns how many of the file's lines are not sought.
    pub(super) fn add_path(
        &self,
        purged: &mut Purged,
        path: &FilePath,
        commits: &[CommitId],
    ) -> Result<usize> {
        let not_found = |cause: &str| {
            Error::not_found(cause)
                .with_hint("`convo purge --text -` takes out text, wherever it is")
        };
        if path.is_empty() {
            return Err(not_found("that is the whole project"));
        }
        let versions = self.versions(path, commits)?;
        if versions.is_empty() && !purged.has_path(path) {
            return Err(not_found(&format!("no snapshot holds {path}")));
        }
        purged.add_path(path);
        let (mut texts, mut all_lines) = (Vec::new(), IdSet::default());
        for (name, version) in versions {
            let bytes = self.store.blob(version)?;
            purged.add_version(&name, &bytes);
            let lines = bytes.to_str().unwrap_or_default().lines().map(str::trim);
            let lines =
                lines.filter(|line| line.len() >= SHORTEST_TEXT && !line.starts_with(ARMOUR));
            all_lines.extend(lines.map(|line| BlobId::of(line.as_bytes())));
            let is_quotable =
                |text: &&str| (SHORTEST_DISTINCTIVE..=LONGEST_QUOTED_FILE).contains(&text.len());
            texts.extend(bytes.trim().to_str().ok().filter(is_quotable).map(str::to_owned));
        }
        texts.iter().for_each(|text| purged.add_text(text));
        // JSON that goes into the state loses its white space.
        let values = texts.iter().filter_map(|text| Some(minify(Json::parse(text).ok()?.raw())));
        values
            .filter(|json| json.len() >= SHORTEST_DISTINCTIVE)
            .for_each(|json| purged.add_text(&json));

        // A line that another file has as well is no secret, and would cost that file its history.
        let mut lines = BTreeSet::from_iter(texts.iter().flat_map(|text| distinctive_lines(text)));
        for (path, bytes) in self.project_files() {
            // A whole copy goes in any case, and so may its lines.
            if !purged.holds_file(&path::from_os(&path), &bytes) {
                for line in bytes.lines().filter_map(|line| line.trim().to_str().ok()) {
                    lines.remove(line);
                }
            }
        }
        lines.iter().take(MOST_LINES).for_each(|line| purged.add_text(line));
        Ok(all_lines.len() - lines.len().min(MOST_LINES))
    }

    /// The name and the content of each file that was ever at or under `path`.
    fn versions(
        &self,
        path: &FilePath,
        commits: &[CommitId],
    ) -> Result<BTreeSet<(Vec<u8>, BlobId)>> {
        let mut nodes = IdSet::default();
        for tree in self.file_trees(commits)? {
            nodes.extend(Lookup::new(tree).node(&self.store, path)?);
        }
        let version = |path: &[u8], node: Option<Node>| {
            Some((path::split(path).1.to_vec(), node?.id()?.cast()))
        };
        let mut versions = BTreeSet::new();
        for node in nodes {
            match node {
                Node::Tree(folder) => {
                    let files = workspace::diff(&self.store, workspace::empty_tree(), folder)?;
                    versions
                        .extend(files.iter().filter_map(|file| version(&file.path, file.after)));
                }
                file => versions.extend(version(path, Some(file))),
            }
        }
        Ok(versions)
    }

    /// Every stored tree of workspace files.
    fn file_trees(&self, commits: &[CommitId]) -> Result<Vec<TreeId>> {
        let view = self.view()?;
        let mut named = IdSet::default();
        let mut note = |references: Vec<Reference>| {
            named.extend(
                references.iter().filter(|one| one.strength == Strength::Files).map(|one| one.id),
            );
        };
        view.all_refs()?.iter().for_each(|(name, value)| note(value.objects(name)));
        for operation in view.operations() {
            note(operation?.objects().collect());
        }
        for commit in commits {
            note(Kind::Commit.references(&self.store.read(commit.cast())?.1)?);
        }
        let named = Vec::from_iter(named);
        let stored = named.iter().zip(self.store.contains(&named)?).filter(|(_, is_here)| *is_here);
        Ok(stored.map(|(id, _)| id.cast()).collect())
    }
}
