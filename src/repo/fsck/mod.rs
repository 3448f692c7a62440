//! `fsck`: names what is damaged and the turns that it touches, rebuilds what is derived, and
//! stores again what it can find a sound copy of.

mod affected;
mod footing;
mod refs;

use rayon::prelude::*;
use serde::Serialize;

pub use self::affected::Affected;
use super::{Line, Purpose, Repo, summarize};
use crate::Result;
use crate::object::{CommitId, Id, IdSet};
use crate::store::Inventory;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Checked {
    pub objects: usize,
    /// What is damaged or missing, in words.
    pub damage: Vec<String>,
    pub affected: Vec<Affected>,
    /// What was rebuilt, in words.
    pub repairs: Vec<String>,
    /// Damage may have taken the only name of some turns.
    #[serde(skip)]
    may_lack_refs: bool,
}

/// What the store has, and what it should have.
struct Survey {
    inventory: Inventory,
    refs: refs::Refs,
    /// What is wanted and cannot be read.
    lost: IdSet<Id>,
    /// All that is wanted is in sound frames.
    is_whole: bool,
}

impl Repo {
    pub fn fsck(&self) -> Result<Checked> {
        self.fsck_from(None)
    }

    /// As [`Self::fsck`], and takes the objects that this store cannot read from `backup`: a remote's
    /// name, or a location.
    pub fn fsck_from(&self, backup: Option<&str>) -> Result<Checked> {
        let mut checked = Checked::default();
        self.recover_log(&mut checked)?;
        self.recover_epoch(&mut checked)?;
        let mut survey = self.survey(&mut checked)?;
        let lost = survey.lost.len();
        if lost > 0 {
            let fetch = |backup| {
                self.fetch_all_but(&self.view()?.remote(Some(backup))?, &survey.inventory.sound)
            };
            // What was found so far is told only once, so no failure may hide it.
            let failures =
                [self.store_files_again().err(), backup.and_then(|from| fetch(from).err())];
            checked.damage.extend(
                failures.iter().flatten().map(|error| format!("no copy could be taken: {error}")),
            );
            survey = self.survey(&mut checked)?;
            checked
                .note_repairs(lost.saturating_sub(survey.lost.len()), "objects, from sound copies");
        }
        let Survey { mut inventory, refs, lost, is_whole } = survey;
        if checked.may_lack_refs {
            self.keep_unreached(&inventory, &mut checked)?;
        }
        if is_whole {
            let dropped = self.store.drop_damaged_frames(&mut inventory)?;
            checked.note_repairs(dropped, "frames, without the damaged ones");
        }
        checked.objects = inventory.sound.len();
        checked.damage.extend(inventory.damage());
        if let Some(example) = lost.iter().min().map(|id| id.short()) {
            let count = lost.len();
            checked.damage.push(format!(
                "objects that are needed but cannot be read: {count}, such as {example}"
            ));
            checked.affected = affected::trace(&self.store, lost, &refs);
        } else if inventory.damage().next().is_none() {
            let is_stale =
                |&&id: &&CommitId| self.has_right_summary(id).is_ok_and(|is_right| !is_right);
            let stale = inventory.commits.par_iter().filter(is_stale).count();
            if stale > 0 {
                self.collect(self.store.collector(true)?.rebuilding(summarize))?;
            }
            checked.note_repairs(stale, "summaries of turns");
        }
        Ok(checked)
    }

    /// Makes abandoned paths of the turns that nothing leads to, or the next `gc` would free them.
    fn keep_unreached(&self, inventory: &Inventory, checked: &mut Checked) -> Result<()> {
        let tips = Vec::from_iter(inventory.unnamed_commits());
        checked.note_repairs(tips.len(), "abandoned paths, for turns that had lost their name");
        self.transact("fsck", |tx| {
            tx.set_purpose(Purpose::Recording);
            tips.iter().for_each(|&tip| tx.abandon(tip, &Line::Detached));
            Ok(())
        })
    }

    fn survey(&self, checked: &mut Checked) -> Result<Survey> {
        loop {
            // What a `gc` frees meanwhile would look like damage.
            let epoch = self.store.epoch()?;
            let mut inventory = self.store.inventory()?;
            checked.note_repairs(inventory.index_repairs, "rows of the object index");
            let refs = self.check_refs(&mut inventory.wanted, checked)?;
            let (mut lost, mut is_whole) = (IdSet::default(), true);
            for &id in inventory.wanted.difference(&inventory.sound) {
                if !self.store.was_left_out(id)? {
                    is_whole = false;
                    lost.extend((!self.is_readable(id)).then_some(id));
                }
            }
            if lost.is_empty() || self.store.epoch()? == epoch {
                return Ok(Survey { inventory, refs, lost, is_whole });
            }
        }
    }

    fn is_readable(&self, id: Id) -> bool {
        let read = self.store.read(id);
        read.is_ok_and(|(kind, bytes)| {
            kind.id_of(&bytes) == id || self.store.is_cleaned(id).unwrap_or(false)
        })
    }

    fn has_right_summary(&self, id: CommitId) -> Result<bool> {
        let (store, commit) = (&self.store, self.store.commit(id)?);
        Ok(summarize(
            store,
            store.parent(&commit)?.as_ref(),
            &store.records(&commit)?,
            &commit.facts,
        )? == commit.summary)
    }
}

impl Checked {
    fn note_repairs(&mut self, count: usize, what: &str) {
        self.repairs.extend((count > 0).then(|| format!("{what}: {count}")));
    }
}
