//! Moves the refs for a conversation whose file has been read to its end.

use super::cursor::Cursor;
use super::names::FreeNames;
use super::turns::Finished;
use super::{Change, Imported};
use crate::Result;
use crate::format::read::{Bookmark, Original};
use crate::object::{CommitId, IdSet};
use crate::repo::{Line, RefName, Transaction};

/// What is left to do for a conversation. A file may hold many, so it is small.
pub struct Pending {
    pub key: String,
    cursor: Option<Box<Cursor>>,
    tip: CommitId,
    turn: u64,
    forks: Vec<CommitId>,
    /// The forks that were not known to be forks before.
    new_forks: Vec<CommitId>,
    /// Earlier tips that have been replaced or continued.
    outgrown: Vec<CommitId>,
    added: u64,
    is_outdated: bool,
}

/// Where a conversation came from.
pub struct Provenance {
    pub format: &'static str,
    pub file: String,
    pub related: bool,
    /// It is what its file is about, and the only one there.
    pub is_alone: bool,
    /// The name for its branch, if it has none yet.
    pub name: String,
    pub original: Original,
    pub bookmark: Option<Bookmark>,
}

impl Pending {
    pub fn new(Finished { graft, tip, forks, .. }: Finished) -> Self {
        // An earlier tip that came again is a fork only if it still ends a path.
        let (mut outgrown, mut unmet): (Vec<_>, Vec<_>) =
            (graft.cursor.iter().flat_map(Cursor::tips))
                .partition(|&old| graft.has_met(old) || graft.is_superseded(old));
        let ends: IdSet<_> = forks.iter().copied().collect();
        outgrown.retain(|old| !ends.contains(old) && *old != tip.id);
        unmet.retain(|old| !ends.contains(old) && *old != tip.id);
        Self {
            new_forks: forks.iter().copied().filter(|id| graft.written.contains(id)).collect(),
            forks: [unmet, forks].concat(),
            added: graft.added(),
            is_outdated: graft.is_outdated(),
            turn: tip.number(),
            tip: tip.id,
            key: graft.key,
            cursor: graft.cursor.map(Box::new),
            outgrown,
        }
    }

    pub fn settle(
        self,
        tx: &mut Transaction,
        names: &mut FreeNames,
        from: Provenance,
    ) -> Result<Imported> {
        let is_new = self.cursor.is_none();
        let mut cursor = match self.cursor {
            Some(cursor) => *cursor,
            None => {
                let vacant = names.vacant.take_if(|_| from.is_alone);
                Cursor::new(vacant.map_or_else(|| names.find(tx, &from.name), Ok)?, self.tip)
            }
        };
        let mut imported = Imported {
            branch: String::new(),
            change: Change::Unchanged,
            format: from.format,
            file: from.file,
            id: self.tip,
            turn: self.turn,
            added: self.added,
            abandoned_paths: self.new_forks.len(),
            older: self.is_outdated,
            diverted_from: None,
            related: from.related,
        };
        let mut line = Line::Branch(cursor.branch.clone());
        let (is_there, branch_tip) = (tx.has_branch(&cursor.branch)?, tx.tip_id(&line)?);
        if is_new {
            tx.set_tip(&line, Some(self.tip))?;
            imported.change = Change::New;
        } else if self.tip != cursor.tip && !self.is_outdated {
            if is_there && branch_tip != Some(cursor.tip) && branch_tip != Some(self.tip) {
                let side = names.find(tx, &format!("{}-continued", cursor.branch))?;
                line = Line::Branch(side.clone());
                imported.diverted_from = Some(cursor.branch.clone());
                cursor.divert(tx, side);
            }
            tx.set_tip(&line, Some(self.tip))?;
            tx.set(RefName::abandoned(self.tip), None);
            if self.forks.contains(&cursor.tip) {
                tx.abandon(cursor.tip, &line);
                imported.abandoned_paths += 1;
            }
            (cursor.is_awaited, cursor.is_handed_on) = (false, false);
            imported.change = Change::Updated;
        } else if !self.new_forks.is_empty() {
            imported.change = Change::Updated;
        } else if !is_there {
            imported.change = Change::Deleted;
        }
        for &tip in &self.outgrown {
            tx.set(RefName::abandoned(tip), None);
        }
        for &fork in &self.new_forks {
            tx.abandon(fork, &line);
        }

        // A shorter text with nothing new is the same file saved another way, or an older copy of it.
        let is_shorter = cursor.original.is_some_and(|kept| from.original.length < kept.length);
        if !self.is_outdated && (imported.change == Change::Updated || !is_shorter) {
            // Reading the same file again must not make an operation.
            let is_same = cursor.tip == self.tip && cursor.original == Some(from.original);
            cursor.bookmark = cursor.bookmark.filter(|_| is_same).or(from.bookmark);
            (cursor.tip, cursor.forks, cursor.original) =
                (self.tip, self.forks, Some(from.original));
            cursor.save(tx, &self.key);
        }
        Ok(Imported { branch: cursor.branch, ..imported })
    }
}
