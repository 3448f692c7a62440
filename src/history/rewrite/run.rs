//! Runs a plan: stages a commit for each turn that it makes. No ref moves.

use super::contexts::Contexts;
use super::plan::{Action, Plan, Step};
use super::standing::{is_setup, is_system};
use super::window::Trail;
use super::{Outcome, files};
use crate::Result;
use crate::format::{USAGE, join_metadata};
use crate::history::keyed;
use crate::object::{
    Commit, CommitId, Facts, FileChange, IdMap, Link, Record, Rewrite, Role, TreeId,
};
use crate::repo::{Transaction, summarize};
use crate::store::StoredCommit;

/// Returns the new tip, and what became of each turn that did not stay as it was.
pub fn run(
    tx: &mut Transaction,
    plan: &Plan,
    with_files: bool,
) -> Result<(Option<StoredCommit>, Vec<Outcome>)> {
    let base = plan.base.as_ref().map(|base| base.id);
    let mut run = Run {
        tx,
        with_files,
        tip: plan.base.clone(),
        draft: None,
        leading: Vec::new(),
        orphaned_changes: Vec::new(),
        order: Order { settled: base, ahead: IdMap::default() },
        trail: Trail::after(base),
        contexts: Contexts::after(base),
        outcomes: Vec::new(),
    };
    for step in &plan.steps {
        run.step(step)?;
    }
    run.close(plan.link.clone())?;
    if !run.leading.is_empty() {
        let facts = run.tx.facts_after(run.tip.as_ref())?;
        run.tip = Some(run.tx.append(run.tip.as_ref(), &run.leading, facts)?);
    }
    Ok((run.tip, run.outcomes))
}

struct Run<'a, 'repo> {
    tx: &'a mut Transaction<'repo>,
    /// The workspace will follow, so a dropped turn's changes go with it.
    with_files: bool,
    tip: Option<StoredCommit>,
    /// The turn being made, which a later step may still be squashed into.
    draft: Option<Draft<'a>>,
    /// Records that wait for the next turn.
    leading: Vec<Record>,
    /// The file changes of dropped turns, which are still in every later snapshot.
    orphaned_changes: Vec<FileChange>,
    order: Order,
    trail: Trail,
    contexts: Contexts,
    outcomes: Vec<Outcome>,
}

struct Draft<'a> {
    parts: Vec<&'a Step>,
    records: Vec<Record>,
    facts: Facts,
    /// The turns dropped since it was begun, which are reported after it.
    dropped: Vec<Outcome>,
}

/// Tells whether a turn still comes after just the turns that it came after, so that its snapshot holds.
struct Order {
    /// Every turn through this one has been dealt with.
    settled: Option<CommitId>,
    /// Turns that came too early, by their parents.
    ahead: IdMap<Option<CommitId>, CommitId>,
}

impl Order {
    fn admit(&mut self, turn: &StoredCommit) -> bool {
        let is_in_order = turn.parent == self.settled && self.ahead.is_empty();
        self.ahead.insert(turn.parent, turn.id);
        while let Some(next) = self.ahead.remove(&self.settled) {
            self.settled = Some(next);
        }
        is_in_order
    }
}

impl<'a> Run<'a, '_> {
    fn step(&mut self, step: &'a Step) -> Result<()> {
        let mut records = step.records().to_vec();
        if step.action == Action::Lead {
            records.retain(|record| !(is_system(record) && self.leading.contains(record)));
            if records.iter().any(is_setup) {
                self.leading.retain(|record| !is_setup(record));
            }
        }
        self.trail.add(self.tx.store(), step, &mut records)?;
        self.leading.append(&mut records);
        match step.action {
            Action::Lead => Ok(()),
            Action::Drop => {
                if !self.with_files {
                    self.order.admit(&step.source);
                    self.orphaned_changes.extend(&step.source.facts.file_changes);
                }
                let outcome =
                    Outcome { action: step.action, source: step.source.clone(), result: None };
                self.draft
                    .as_mut()
                    .map_or(&mut self.outcomes, |draft| &mut draft.dropped)
                    .push(outcome);
                Ok(())
            }
            Action::Squash => self.add(step),
            Action::Pick | Action::Copy => self.close(None).and_then(|()| self.add(step)),
        }
    }

    /// Adds a step's turn to the draft, or begins one with it.
    fn add(&mut self, step: &'a Step) -> Result<()> {
        let own = &step.source.facts;
        let mut draft = self.draft.take().unwrap_or_else(|| {
            let inherit = |field: fn(&Facts) -> Option<TreeId>| field(&self.tip.as_ref()?.facts);
            let facts = Facts {
                state: inherit(|facts| facts.state),
                artifacts: inherit(|facts| facts.artifacts),
                snapshot: self.tip.as_ref().and_then(|tip| tip.facts.snapshot),
                author: own.author.clone(),
                time: own.time,
                ..Facts::default()
            };
            Draft { parts: Vec::new(), records: Vec::new(), facts, dropped: Vec::new() }
        });
        let facts = &mut draft.facts;
        let before = self
            .tx
            .store()
            .parent(&step.source)?
            .map_or_else(Facts::default, |parent| parent.facts);
        facts.state = keyed::replay(self.tx.objects(), facts.state, before.state, own.state)?;
        facts.artifacts =
            keyed::replay(self.tx.objects(), facts.artifacts, before.artifacts, own.artifacts)?;
        facts.shared_state = own.shared_state;

        facts.snapshot = if self.order.admit(&step.source) {
            facts.file_changes.append(&mut self.orphaned_changes);
            own.snapshot
        } else {
            let before = facts.snapshot.filter(|_| self.with_files);
            files::snapshot_after(self.tx, before, &own.file_changes)?
        };
        facts.file_changes.extend(&own.file_changes);

        facts.links.extend(own.links.iter().cloned());
        join_metadata(&mut facts.metadata, own.metadata.clone());
        let description = step.description.as_ref().unwrap_or(&own.description);
        if !facts.description.is_empty() && !description.is_empty() {
            facts.description += "\n\n";
        }
        facts.description += description;

        draft.records.append(&mut self.leading);
        draft.parts.push(step);
        self.draft = Some(draft);
        Ok(())
    }

    /// Makes a commit of the draft, unless it is just the commit that it came from.
    fn close(&mut self, link: Option<Link>) -> Result<()> {
        let Some(Draft { parts, records, mut facts, dropped }) = self.draft.take() else {
            return Ok(());
        };
        let (first, parent) = (parts[0], self.tip.as_ref().map(|tip| tip.id));
        let is_verbatim = parts.len() == 1 && records == first.original;
        if !is_verbatim && records.iter().all(|record| record.kind.role() != Some(Role::Assistant))
        {
            facts.metadata.remove(USAGE);
        }
        facts.links.extend(link);
        facts.rewrite.clone_from(&first.source.facts.rewrite);
        let context = self.contexts.of(self.tx.store(), parent, &parts, &records)?;
        let is_same = is_verbatim && first.source.parent == parent && facts == first.source.facts;
        let commit = if is_same && first.action == Action::Pick {
            first.source.clone()
        } else {
            facts.rewrite = Some(Rewrite {
                change: (first.action == Action::Pick).then(|| first.source.change()),
                predecessors: parts.iter().map(|part| part.source.id).collect(),
                context,
            });
            let commit = self.put(is_verbatim.then_some(&first.source), &records, facts)?;
            self.outcomes.extend(parts.iter().map(|part| Outcome {
                action: part.action,
                source: part.source.clone(),
                result: Some((commit.number(), commit.id)),
            }));
            commit
        };
        self.outcomes.extend(dropped);
        parts.iter().for_each(|part| self.contexts.note(&part.source, &part.original));
        self.contexts.note(&commit, &records);
        self.tip = Some(commit);
        Ok(())
    }

    /// Stages a commit. One that says the `same_as` another shares its turn, so no message is stored again.
    fn put(
        &mut self,
        same_as: Option<&StoredCommit>,
        records: &[Record],
        facts: Facts,
    ) -> Result<StoredCommit> {
        let parent = self.tip.as_ref();
        let Some(source) = same_as else { return self.tx.append(parent, records, facts) };
        let summary = summarize(self.tx.store(), parent, records, &facts)?;
        let commit = Commit { turn: source.turn_id()?, parent: parent.map(|tip| tip.id), facts };
        self.tx.objects().put_commit(commit, summary)
    }
}
