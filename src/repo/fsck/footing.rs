//! Mends what all else is read through: the database, the operation log and the epoch.

use super::Checked;
use crate::repo::purge::PURGES;
use crate::repo::{RefName, Repo, side_files};
use crate::store::engine::Recovery;
use crate::workspace::Workspace;
use crate::{ErrorKind, Result};

impl Repo {
    /// Gets back the operations that it can, and lets the store go on without the others.
    pub(super) fn recover_log(&self, checked: &mut Checked) -> Result<()> {
        let Recovery { regained, is_rebuilt, has_lost_rows, loss } =
            self.store.engine().recover()?;
        checked.note_repairs(regained as usize, "operations, from the damaged store.sqlite-wal");
        checked
            .repairs
            .extend(is_rebuilt.then(|| "the database; the old one is in store.damaged".into()));
        checked
            .damage
            .extend(has_lost_rows.then(|| "some rows of the database could not be read".into()));
        checked.may_lack_refs = has_lost_rows;
        // The stat cache would vouch for files that were stored by what is lost.
        self.folder().filter(|_| loss.is_some()).map(Workspace::forget).transpose()?;
        checked.damage.extend(loss);
        for number in self.store.give_up_damaged_entries(has_lost_rows)? {
            checked.damage.push(format!(
                "operation {number}, and any packed with it, can no longer be listed or undone"
            ));
        }
        Ok(())
    }

    /// Without its epoch a store would let purged text in again.
    pub(super) fn recover_epoch(&self, checked: &mut Checked) -> Result<()> {
        // A purge stores its fingerprints before it counts itself.
        let has_purged = self.store.engine().get(&RefName::upkeep(PURGES).key())?.is_some();
        match self.store.epoch() {
            Ok(epoch) if !(has_purged && epoch.purged.is_empty()) => return Ok(()),
            Err(error) if error.kind() != ErrorKind::Damaged => return Err(error),
            _ => {}
        }
        let purged = self.folder().map(side_files::fingerprints).transpose()?.unwrap_or_default();
        if has_purged && purged.is_empty() {
            checked
                .damage
                .push("what was purged is no longer kept out: run each purge again".into());
        } else {
            checked.repairs.push("the epoch".into());
        }
        self.store.replace_epoch(purged)
    }
}
