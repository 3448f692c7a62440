//! `saved@{6}`: the files that operation 6 replaced or removed, as they were until then. They are no
//! turn's, and say nothing of any other file.

use std::collections::BTreeSet;

use crate::object::TreeId;
use crate::repo::{SavedName, Transaction};
use crate::workspace::{self, FileDiff, FilePath, Guard, Lookup, path};
use crate::{Error, Result, View};

impl View<'_> {
    /// The tree of the files that an operation saved.
    pub fn saved_files(&self, name: SavedName) -> Result<TreeId> {
        let saved = self.operation(name.0)?.files.map(|files| files.before);
        saved.filter(|&files| files != workspace::empty_tree()).ok_or_else(|| {
            Error::not_found(format!("operation {} replaced or removed no file", name.0))
                .with_hint("`convo op log` lists the operations")
        })
    }

    /// From the saved files at or under `paths` to the same files at `revision`, or with `None` on disk.
    pub fn diff_saved(
        &mut self,
        name: SavedName,
        revision: Option<&str>,
        paths: &[FilePath],
    ) -> Result<Vec<FileDiff>> {
        let disk = if revision.is_none() { self.scan()? } else { None };
        let mut other = Lookup::new(match disk {
            Some(scan) => scan.snapshot.files,
            None => self.files_named(revision.unwrap_or("HEAD"))?.0,
        });
        let mut files = Vec::new();
        for FileDiff { path, after: before, .. } in self.picked_saved(name, paths)? {
            let after = other.file(self.store(), &path)?;
            files.extend((before != after).then_some(FileDiff { path, before, after }));
        }
        Ok(files)
    }

    fn picked_saved(&self, name: SavedName, paths: &[FilePath]) -> Result<Vec<FileDiff>> {
        let mut files = self.all_files(self.saved_files(name)?)?;
        files.retain(|file| path::is_picked(&file.path, paths));
        let is_saved =
            |picked: &FilePath| files.iter().any(|file| path::is_within(&file.path, picked));
        match paths.iter().find(|picked| !is_saved(picked)) {
            Some(missing) => Err(Error::not_found(format!("{name} has no file {missing:?}"))
                .with_hint(format!("`convo op show {}` lists them", name.0))),
            None => Ok(files),
        }
    }
}

impl Transaction<'_> {
    /// Plans to write the saved files at or under `paths`. It removes none, and the baseline stays, so
    /// they are hand edits again.
    pub(super) fn restore_saved(&mut self, name: SavedName, paths: &[FilePath]) -> Result<()> {
        self.set_command(format!("restore from {name}"));
        let mut wanted = self.picked_saved(name, paths)?;
        if !self.needs_files()? {
            return Ok(());
        }
        let paths = BTreeSet::from_iter(wanted.iter().map(|file| file.path.clone()));
        let mut disk = Lookup::new(self.look_at(&paths, Guard::Rules(None))?);
        for file in &mut wanted {
            file.before = disk.file(self.store(), &file.path)?;
        }
        wanted.retain(|file| file.before != file.after);
        self.write_files(wanted, Guard::Rules(None))?;
        self.list_hand_edits(self.baseline()?.map_or_else(workspace::empty_tree, |now| now.files))
    }
}
