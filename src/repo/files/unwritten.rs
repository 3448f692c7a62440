//! Turns can arrive in a folder that has never held their files, since a transfer writes none. That the
//! files are absent there does not mean that anyone removed them, so until they are written a snapshot is
//! the conversation's own, with what the folder does hold laid over it.

use crate::object::{Snapshot, TreeId, codec};
use crate::repo::{RefName, RefValue, Transaction, View};
use crate::store::StoredCommit;
use crate::workspace::{self, FileDiff, Lookup, empty_tree};
use crate::{ErrorKind, Result};

impl View<'_> {
    /// The snapshot whose files came with a transfer, and are yet to be written in this folder.
    pub fn unwritten_files(&self) -> Result<Option<Snapshot>> {
        self.get(&RefName::unwritten())?.map(|value| codec::decode(&value.data)).transpose()
    }

    /// Whether `disk` has most of a snapshot's files, in any version, as when git has checked them out.
    /// If their names were left out of this store, any file will do.
    pub(crate) fn has_most_of(&self, snapshot: Snapshot, disk: TreeId) -> Result<bool> {
        if disk == empty_tree() || self.lacks_files([snapshot.files])? {
            return Ok(disk != empty_tree());
        }
        let files = match self.all_files(snapshot.files) {
            // A snapshot that no folder could hold is refused when it is to be written.
            Err(error) if error.kind() == ErrorKind::Invalid => return Ok(false),
            files => files?,
        };
        let (mut disk, mut present) = (Lookup::new(disk), 0);
        for file in &files {
            present += usize::from(disk.node(self.store(), &file.path)?.is_some());
        }
        Ok(2 * present > files.len())
    }

    /// The changes since `before`, but for the absence of files that are `unwritten`. Only a mirror's
    /// `before` has those: any other is what this folder really held.
    pub(crate) fn without_unwritten(
        &self,
        changed: Vec<FileDiff>,
        before: TreeId,
        unwritten: Snapshot,
    ) -> Result<Vec<FileDiff>> {
        if !self.has_most_of(unwritten, before)? {
            return Ok(changed);
        }
        let (mut unwritten, mut kept) = (Lookup::new(unwritten.files), Vec::new());
        for file in changed {
            if file.after.is_some() || unwritten.node(self.store(), &file.path)?.is_none() {
                kept.push(file);
            }
        }
        Ok(kept)
    }

    pub(crate) fn all_files(&self, tree: TreeId) -> Result<Vec<FileDiff>> {
        workspace::diff(self.store(), empty_tree(), tree)
    }
}

impl Transaction<'_> {
    /// Notes the files of a turn that has arrived, if convo knows of none in this folder.
    pub(in crate::repo) fn await_files(
        &mut self,
        turn: &StoredCommit,
        is_current: bool,
    ) -> Result<()> {
        let Some(snapshot) = turn.facts.snapshot.filter(|then| then.files != empty_tree()) else {
            return Ok(());
        };
        let has_folder = self.repo().project().is_some();
        let is_bare = self.baseline()?.map_or(has_folder, |now| now.files == empty_tree());
        if is_bare && (is_current || self.unwritten_files()?.is_none()) {
            self.set_unwritten(Some(snapshot));
        }
        Ok(())
    }

    /// A mirror's baseline tells of the original's folder, which may not be this one.
    pub(in crate::repo) fn await_mirrored_files(&mut self) -> Result<()> {
        if let Some(theirs) = self.baseline()?.filter(|theirs| theirs.files != empty_tree())
            && let Some(scan) = self.view.scan()?
            && !self.has_most_of(theirs, scan.snapshot.files)?
        {
            self.set_unwritten(Some(theirs));
        }
        Ok(())
    }

    /// The ref names no object, since the snapshot may have been left out.
    pub(crate) fn set_unwritten(&mut self, snapshot: Option<Snapshot>) {
        let value = snapshot.map(|files| RefValue::default().with_data(codec::encode(&files)));
        self.set(RefName::unwritten(), value);
    }

    /// What a turn records for a folder that went from `before` to `disk`: just those, unless files are
    /// yet to be written. `None` if nothing is known of such files.
    pub(super) fn with_unwritten(
        &mut self,
        before: TreeId,
        disk: Snapshot,
    ) -> Result<Option<(TreeId, Snapshot)>> {
        let Some(unwritten) = self.unwritten_files()? else { return Ok(Some((before, disk))) };
        if self.has_most_of(unwritten, disk.files)? {
            self.set_unwritten(None);
            // Their coming is no turn's work, so taking that turn back must not remove them.
            let were_there = self.has_most_of(unwritten, before)?;
            return Ok(Some((if were_there { before } else { disk.files }, disk)));
        }
        let base = self.tip()?.and_then(|tip| tip.facts.snapshot).unwrap_or(unwritten);
        if self.lacks_files([unwritten.files, base.files, base.ignore_rules])? {
            return Ok(None);
        }
        let (earlier, mut edits) = (self.all_files(before)?, self.all_files(disk.files)?);
        let changed = workspace::diff(self.store(), before, disk.files)?;
        let changed = self.without_unwritten(changed, before, unwritten)?;
        edits.extend(changed.into_iter().filter(|file| file.after.is_none()));
        let mut over_base = |files: &[FileDiff]| {
            workspace::edit(self.objects(), base.files, files.iter().map(FileDiff::to_edit))
        };
        Ok(Some((over_base(&earlier)?, Snapshot { files: over_base(&edits)?, ..base })))
    }
}
