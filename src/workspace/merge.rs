//! Three-way merges of stored trees: by path, and within a text file by line.

use std::collections::BTreeSet;

use similar::TextMerge;

use super::compare::is_binary;
use super::path::{self, FilePath};
use super::tree::{FileDiff, Lookup, diff, edit};
use super::{Reason, Skipped};
use crate::Result;
use crate::object::{BlobId, FileChange, Node, TreeId};
use crate::store::Writer;

/// A change to carry over to other files: whatever differs between two trees.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    pub from: TreeId,
    pub to: TreeId,
}

impl Step {
    /// Makes a change again.
    pub fn forwards(change: &FileChange) -> Self {
        Self { from: change.before, to: change.after }
    }

    /// Takes a change back.
    pub fn backwards(change: &FileChange) -> Self {
        Self { from: change.after, to: change.before }
    }

    /// Joins the steps that follow on from each other, so that what they do in passing cannot conflict.
    pub fn joined(steps: &[Self]) -> Vec<Self> {
        let runs = steps.chunk_by(|earlier, later| earlier.to == later.from);
        runs.map(|run| Self { from: run[0].from, to: run[run.len() - 1].to }).collect()
    }
}

/// What becomes of a file whose two changes overlap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OnConflict {
    /// It stays as it is, and a command fails with nothing changed.
    #[default]
    Refuse,
    /// It gets both versions between conflict markers. If it is not text on both sides, it stays.
    Markers,
    /// The incoming version replaces it.
    Overwrite,
}

#[derive(Clone, Debug)]
pub struct Merged {
    pub tree: TreeId,
    /// The paths at which changes overlapped, whatever became of them.
    pub conflicts: BTreeSet<FilePath>,
    /// The paths that stayed as they were.
    pub skipped: Vec<Skipped>,
}

/// Applies each step in turn to `ours`. One step from `base` to `theirs` is the usual three-way merge.
pub fn merge(
    objects: &mut Writer,
    ours: TreeId,
    steps: &[Step],
    on_conflict: OnConflict,
) -> Result<Merged> {
    let mut merged = Merged { tree: ours, conflicts: BTreeSet::new(), skipped: Vec::new() };
    for step in Step::joined(steps) {
        merged.apply(objects, step, on_conflict)?;
    }
    merged.skipped.sort();
    merged.skipped.dedup_by(|a, b| a.path == b.path);
    Ok(merged)
}

impl Merged {
    fn apply(&mut self, objects: &mut Writer, step: Step, on_conflict: OnConflict) -> Result<()> {
        let (mut current, mut changed) = (Lookup::new(self.tree), Vec::new());
        for change in diff(objects, step.from, step.to)? {
            let before = current.file(objects, &change.path)?;
            if before == change.after {
                continue;
            }
            if !change.is_captured() || before == Some(Node::NotCaptured) {
                self.skipped.push(Skipped { path: change.path, reason: Reason::NotCaptured });
                continue;
            }
            let (after, is_clean) = merge_file(objects, before, &change, on_conflict)?;
            if !is_clean {
                self.conflict(&change.path, after == before);
            }
            changed.push(FileDiff { path: change.path, before, after });
        }
        // A new file needs its place free, which the removals may see to.
        let (added, others): (Vec<_>, Vec<_>) = changed
            .iter()
            .filter(|file| file.before != file.after)
            .partition(|file| file.before.is_none());
        let tree = edit(objects, self.tree, others.into_iter().map(FileDiff::to_edit))?;
        let (mut current, mut placed) = (Lookup::new(tree), Vec::new());
        for file in added {
            let mut is_taken = current.node(objects, &file.path)?.is_some();
            for folder in path::folders_above(&file.path) {
                is_taken |= current.file(objects, folder)?.is_some();
            }
            if is_taken { self.conflict(&file.path, true) } else { placed.push(file.to_edit()) }
        }
        self.tree = edit(objects, tree, placed)?;
        Ok(())
    }

    fn conflict(&mut self, path: &FilePath, has_stayed: bool) {
        self.conflicts.insert(path.clone());
        self.skipped
            .extend(has_stayed.then(|| Skipped { path: path.clone(), reason: Reason::Conflict }));
    }
}

/// `ours` with `change` made to it, and whether that went without a conflict.
pub fn merge_file(
    objects: &mut Writer,
    ours: Option<Node>,
    change: &FileDiff,
    on_conflict: OnConflict,
) -> Result<(Option<Node>, bool)> {
    let sides = [change.before, ours, change.after];
    if let Some(node) = pick(sides) {
        return Ok((node, true));
    }
    let unmerged = (if on_conflict == OnConflict::Overwrite { change.after } else { ours }, false);
    let [base, Some(ours), Some(theirs)] = sides.map(regular) else { return Ok(unmerged) };
    let (modes, blobs) = (
        [base.is_some_and(|base| base.1), ours.1, theirs.1],
        [base.map(|base| base.0), Some(ours.0), Some(theirs.0)],
    );
    let file = if pick(modes) == Some(true) { Node::Executable } else { Node::File };
    if let Some(blob) = pick(blobs) {
        return Ok((blob.map(file), true));
    }
    let [base, ours, theirs] =
        blobs.map(|id| id.map_or(Ok(Default::default()), |id| objects.blob(id)));
    let (base, ours, theirs) = (base?, ours?, theirs?);
    if [&base, &ours, &theirs].into_iter().any(|bytes| is_binary(bytes)) {
        return Ok(unmerged);
    }
    let mut lines = TextMerge::from_lines(&base[..], &ours[..], &theirs[..]);
    if lines.is_conflicted() && on_conflict != OnConflict::Markers {
        return Ok(unmerged);
    }
    let mut text = Vec::new();
    lines.labels("base", "on disk", "incoming").to_writer(&mut text)?;
    Ok((Some(file(objects.put_blob(text)?)), !lines.is_conflicted()))
}

/// The side that changed, unless both did and differ.
fn pick<T: PartialEq>([base, ours, theirs]: [T; 3]) -> Option<T> {
    if ours == base { Some(theirs) } else { (theirs == base || theirs == ours).then_some(ours) }
}

/// A plain file's contents, and whether it is executable.
fn regular(node: Option<Node>) -> Option<(BlobId, bool)> {
    match node? {
        Node::File(id) => Some((id, false)),
        Node::Executable(id) => Some((id, true)),
        _ => None,
    }
}
