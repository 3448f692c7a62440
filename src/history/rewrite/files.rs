//! `--files`: the workspace follows a rewrite.

use std::collections::BTreeMap;

use super::Notice;
use crate::history::files::changes;
use crate::object::{FileChange, Snapshot};
use crate::repo::Transaction;
use crate::store::StoredCommit;
use crate::workspace::{self, Lookup, OnConflict, Step};
use crate::{Result, View};

/// The snapshot of a moved turn: its `own` changes, made to the files `before` it. `None` if they overlap.
pub fn snapshot_after(
    tx: &mut Transaction,
    before: Option<Snapshot>,
    own: &[FileChange],
) -> Result<Option<Snapshot>> {
    let Some(before) = before else { return Ok(None) };
    let steps: Vec<Step> = own.iter().map(Step::forwards).collect();
    tx.check_files_stored(steps.iter().flat_map(|step| [step.from, step.to, before.files]))?;
    let merged = workspace::merge(tx.objects(), before.files, &steps, OnConflict::Refuse)?;
    Ok(merged.conflicts.is_empty().then_some(Snapshot { files: merged.tree, ..before }))
}

/// Plans to merge into the files what the turns up to `new` did to them, in place of those up to `old`.
pub fn follow(
    tx: &mut Transaction,
    old: Option<&StoredCommit>,
    new: Option<&StoredCommit>,
) -> Result<()> {
    let files = |turn: Option<&StoredCommit>| Some(turn?.facts.snapshot?.files);
    let recorded = tx.baseline()?.map(|baseline| baseline.files);
    let steps = match files(old).zip(files(new)) {
        // What both sides did is not touched, so a hand edit of those lines is no conflict.
        Some((from, to)) if recorded == Some(from) => vec![Step { from, to }],
        _ => {
            let [left, entered] = tx.turns_apart(old, new)?;
            let back = changes(&left).rev().map(Step::backwards);
            back.chain(changes(&entered).map(Step::forwards)).collect()
        }
    };
    tx.merge_files(&steps).map(drop)
}

/// Tells of the files that the turns appended after `old` changed, and that the workspace has otherwise.
pub fn not_brought(
    view: &View,
    old: Option<&StoredCommit>,
    new: Option<&StoredCommit>,
) -> Result<Option<Notice>> {
    if !view.tracks_files()? {
        return Ok(None);
    }
    let [_, appended] = view.turns_apart(old, new)?;
    let steps = Step::joined(&Vec::from_iter(changes(&appended).map(Step::forwards)));
    let lacks_changes = view.lacks_files(steps.iter().flat_map(|step| [step.from, step.to]))?;
    let Some(baseline) = view.baseline()?.filter(|_| !lacks_changes) else { return Ok(None) };
    let mut latest = BTreeMap::new();
    for Step { from, to } in steps {
        let files = workspace::diff(view.store(), from, to)?;
        latest.extend(files.into_iter().map(|file| (file.path, file.after)));
    }
    let (mut recorded, mut count) = (Lookup::new(baseline.files), 0);
    for (path, node) in latest {
        count += usize::from(recorded.file(view.store(), &path)? != node);
    }
    Ok((count > 0).then_some(Notice::FilesNotBrought(count)))
}
