//! Several conversations may work in one folder. Which files are whose is in the operation log:
//! every change that convo has seen moved the baseline, in an operation that ran from some branch.

use std::collections::BTreeMap;

use super::files::changes;
use crate::object::{ChangeId, IdSet, LinkKind, Node, Snapshot};
use crate::repo::{Operation, RefName};
use crate::store::StoredCommit;
use crate::workspace::{self, FileDiff, FilePath, Lookup, Step};
use crate::{Result, View};

/// An unrelated conversation has changed a file.
pub struct Claim {
    pub branch: String,
    /// What this conversation did to the file in the same time, newest first.
    pub own_changes: Vec<FileDiff>,
}

/// One move of the baseline.
struct Move {
    step: Step,
    /// The branch that made it, if that is unrelated.
    neighbour: Option<String>,
}

impl View<'_> {
    /// Those of the `wanted` files that an unrelated conversation has changed since they were last as
    /// at `turn`, whose snapshot is `target`.
    pub(super) fn claims(
        &self,
        wanted: &[FileDiff],
        turn: Option<&StoredCommit>,
        target: Snapshot,
    ) -> Result<BTreeMap<FilePath, Claim>> {
        let mut claims = BTreeMap::new();
        if wanted.is_empty() {
            return Ok(claims);
        }
        let (moves, is_whole) = self.moves_since(turn, target)?;
        let earliest =
            moves.last().map(|oldest| oldest.step.from).or(self.baseline()?.map(|now| now.files));
        if let Some(earliest) = earliest.filter(|_| !is_whole) {
            claims = self.unexplained(turn, Step { from: target.files, to: earliest })?;
            let wanted = IdSet::from_iter(wanted.iter().map(|file| &file.path));
            claims.retain(|path, _| wanted.contains(path));
        }
        if moves.iter().all(|step| step.neighbour.is_none()) {
            return Ok(claims);
        }
        let (mut goals, mut own) =
            (BTreeMap::<_, Option<Node>>::new(), BTreeMap::<_, Vec<_>>::new());
        let mut latest = Lookup::new(moves[0].step.to);
        for file in wanted {
            if latest.file(self.store(), &file.path)? != file.after {
                goals.insert(&file.path, file.after);
            }
        }
        for Move { step, neighbour } in moves {
            for file in workspace::diff(self.store(), step.from, step.to)? {
                let Some(&goal) = goals.get(&file.path) else { continue };
                if file.before == goal {
                    goals.remove(&file.path);
                }
                match &neighbour {
                    Some(branch) => {
                        let claim = Claim { branch: branch.clone(), own_changes: Vec::new() };
                        claims.entry(file.path).or_insert(claim);
                    }
                    None => own.entry(file.path.clone()).or_default().push(file),
                }
            }
        }
        for (path, claim) in &mut claims {
            claim.own_changes = own.remove(path).unwrap_or_default();
        }
        Ok(claims)
    }

    /// For a stretch whose operations have expired: the changes that no later turn of this conversation made.
    fn unexplained(
        &self,
        turn: Option<&StoredCommit>,
        stretch: Step,
    ) -> Result<BTreeMap<FilePath, Claim>> {
        let claim = |file: FileDiff| {
            (file.path, Claim { branch: "an unknown branch".to_owned(), own_changes: Vec::new() })
        };
        let mut claims = BTreeMap::from_iter(
            workspace::diff(self.store(), stretch.from, stretch.to)?.into_iter().map(claim),
        );
        let own = self.turns_apart(self.latest_tip()?.as_ref(), turn)?;
        for change in own.iter().flat_map(|turns| changes(turns)) {
            for file in workspace::diff(self.store(), change.before, change.after)? {
                claims.remove(&file.path);
            }
        }
        Ok(claims)
    }

    /// The baseline's moves, newest first, back to when it was `target` or else to the time of `turn`,
    /// and whether the log still reaches that far.
    fn moves_since(
        &self,
        turn: Option<&StoredCommit>,
        target: Snapshot,
    ) -> Result<(Vec<Move>, bool)> {
        let (name, since) = (RefName::baseline(), turn.and_then(|commit| commit.facts.time));
        let (mut moves, mut family) = (Vec::new(), None);
        for operation in self.operations_of(name.clone())? {
            let operation = operation?;
            let change = operation.refs.iter().find(|change| change.name == name);
            let Some(step) = change.and_then(|change| change.baseline_step()) else {
                return Ok((moves, true));
            };
            if step.to == target.files || Some(operation.time) < since {
                return Ok((moves, true));
            }
            let neighbour = match operation.branch.as_deref() == self.line().branch() {
                true => None,
                false => {
                    let family = match &family {
                        Some(family) => family,
                        None => family.insert(self.family(turn)?),
                    };
                    self.neighbour(&operation, family)?
                }
            };
            moves.push(Move { step, neighbour });
        }
        Ok((moves, false))
    }

    /// The first turns of this conversation, of the one that `turn` is in, and of their subagents.
    fn family(&self, turn: Option<&StoredCommit>) -> Result<IdSet<ChangeId>> {
        let (mut firsts, mut seen) = (IdSet::default(), IdSet::default());
        let mut tips = Vec::from_iter(self.latest_tip()?.iter().chain(turn).map(|tip| tip.id));
        while let Some(tip) = tips.pop() {
            for commit in self.store().unseen_ancestors(Some(tip), &mut seen)? {
                let commit = commit?;
                let links =
                    commit.facts.links.iter().filter(|link| link.kind != LinkKind::ForkedFrom);
                tips.extend(links.map(|link| link.commit));
                firsts.extend(commit.parent.is_none().then(|| commit.change()));
            }
        }
        Ok(firsts)
    }

    /// The branch that an operation ran from, unless it dealt with a conversation of the family.
    fn neighbour(&self, operation: &Operation, family: &IdSet<ChangeId>) -> Result<Option<String>> {
        let lines = operation.refs.iter().filter(|change| change.is_line());
        for tip in lines.flat_map(|change| [&change.old, &change.new]).flatten() {
            let first = self.store().turn_number(self.store().tip(tip.id())?.as_ref(), 1)?;
            if first.is_some_and(|first| family.contains(&first.change())) {
                return Ok(None);
            }
        }
        Ok(Some(operation.branch.clone().unwrap_or("a detached HEAD".to_owned())))
    }
}
