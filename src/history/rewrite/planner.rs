//! Makes the plan of each verb. It only reads.

use std::ops::RangeInclusive;

use super::plan::{Action, Plan, Step};
use super::{Rewriting, Which, edit, evolution, standing};
use crate::message::Message;
use crate::object::{EntryKind, Link, LinkKind, Record, Role};
use crate::repo::TurnRange;
use crate::store::{Store, StoredCommit};
use crate::{Error, Result, View, format};

/// The label on a message that stands for turns that were squashed or merged.
const SUMMARY_LABEL: &str = "summary";

pub fn make(view: &View, tip: Option<&StoredCommit>, rewriting: &Rewriting) -> Result<Plan> {
    let planner = Planner::new(view, tip);
    match rewriting {
        Rewriting::Rebase { upstream, onto, todo } => {
            planner.rebase(upstream, onto.as_deref(), todo.as_ref())
        }
        Rewriting::CherryPick { ranges } => planner.cherry_pick(ranges),
        Rewriting::Merge { branch, summary } => planner.merge(branch, summary.as_deref()),
        Rewriting::Edit { revision, which, text, truncate } => {
            planner.edit(&view.own_turn(revision)?, *which, text, *truncate)
        }
        Rewriting::Drop { ranges } => planner.drop(ranges),
        Rewriting::Squash { range, summary } => planner.squash(range, summary.as_deref()),
        Rewriting::Describe { revision, description } => planner.describe(revision, description),
    }
}

pub struct Planner<'a> {
    pub view: &'a View<'a>,
    pub store: &'a Store,
    /// The end of the conversation to rewrite.
    pub tip: Option<&'a StoredCommit>,
}

impl<'a> Planner<'a> {
    pub fn new(view: &'a View<'a>, tip: Option<&'a StoredCommit>) -> Self {
        Self { view, store: view.store(), tip }
    }

    fn describe(&self, revision: &str, description: &str) -> Result<Plan> {
        let turn = self.view.own_turn(revision)?.number();
        let mut plan = self.in_place(format!("describe turn {turn}"), turn)?;
        plan.steps[0].description = Some(description.to_owned());
        Ok(Plan { is_in_place: false, ..plan })
    }

    pub fn edit(
        &self,
        named: &StoredCommit,
        which: Which,
        text: &str,
        truncate: bool,
    ) -> Result<Plan> {
        let holder = edit::holder(self.store, named, which)?;
        let flag = if truncate { " --truncate" } else { "" };
        let command = format!("edit{flag} turn {}", holder.number());
        let is_cut_within = truncate && holder.id == named.id;
        let planner = Planner { tip: if truncate { Some(named) } else { self.tip }, ..*self };
        let mut plan = planner.in_place(command, holder.number())?;
        let step = &mut plan.steps[0];
        step.edited = edit::edited(&holder, &step.original, which, text, is_cut_within)?;
        Ok(Plan { is_in_place: !truncate, ..plan })
    }

    fn drop(&self, ranges: &[String]) -> Result<Plan> {
        let ranges = ranges.iter().map(|text| self.own_range(text)).collect::<Result<Vec<_>>>()?;
        let names: Vec<String> = ranges.iter().map(TurnRange::to_string).collect();
        let numbers: Vec<RangeInclusive<u64>> = ranges.iter().map(TurnRange::numbers).collect();
        let first = numbers.iter().map(|range| *range.start()).min();
        let first = first.ok_or_else(|| Error::usage("no turn is named to drop"))?;
        let mut plan = self.in_place(format!("drop {}", names.join(", ")), first)?;
        for number in numbers.into_iter().flatten() {
            plan.steps[(number - first) as usize].action = Action::Drop;
        }
        standing::keep(&mut plan);
        Ok(plan)
    }

    fn squash(&self, text: &str, summary: Option<&str>) -> Result<Plan> {
        let range = self.own_range(text)?;
        let (first, length) = (*range.numbers().start(), range.numbers().count());
        if length == 1 && summary.is_none() {
            let hint = format!("`{}..{first}` takes the turn before it too", first.max(2) - 2);
            return Err(Error::invalid(format!("{range} is one turn already")).with_hint(hint));
        }
        let mut plan = self.in_place(format!("squash {range}"), first)?;
        plan.steps[1..length].iter_mut().for_each(|step| step.action = Action::Squash);
        if let Some(summary) = summary {
            let leads = standing::lift(&mut plan.steps[..length], &mut plan.notices);
            summarize(&mut plan.steps[..length], summary)?;
            plan.steps.splice(..0, leads);
        }
        Ok(Plan { is_in_place: summary.is_some(), ..plan })
    }

    fn cherry_pick(&self, ranges: &[String]) -> Result<Plan> {
        let mut turns = Vec::new();
        for text in ranges {
            turns.extend(self.view.resolve_range(text)?.non_empty(text)?.turns(self.view)?);
        }
        let steps = self.steps(Action::Copy, turns)?;
        let mut plan = Plan::new("cherry-pick".to_owned(), self.tip.cloned(), steps);
        standing::transplant(self.store, &mut plan)?;
        Ok(plan)
    }

    fn merge(&self, revision: &str, summary: Option<&str>) -> Result<Plan> {
        let (theirs, name) = (self.view.resolve(revision)?, self.view.branch_named(revision)?);
        let command = format!("merge {}", name.unwrap_or("a turn"));
        let mut plan = Plan::new(command, self.tip.cloned(), Vec::new());
        let fork = self.view.shared_turns(self.tip, theirs.as_ref())?;
        let (ours, mut merged) = (self.store.turns_after(fork, self.tip)?, fork);
        let links = ours.iter().flat_map(|commit| &commit.facts.links);
        for link in links.filter(|link| link.kind == LinkKind::Merged) {
            let then = self.store.commit(link.commit)?;
            merged = merged.max(self.view.shared_turns(Some(&then), theirs.as_ref())?);
        }
        let turns = self.store.turns_after(merged, theirs.as_ref())?;
        let turns = evolution::not_among(self.store, turns, &ours, &mut plan.notices)?;
        if ours.is_empty() && summary.is_none() {
            return Ok(Plan { steps: self.steps(Action::Pick, turns)?, ..plan });
        }
        plan.steps = self.steps(Action::Copy, turns)?;
        let name = name.map(str::to_owned);
        plan.link = theirs.map(|tip| Link { kind: LinkKind::Merged, name, commit: tip.id });
        match summary.filter(|_| !plan.steps.is_empty()) {
            Some(summary) => {
                plan.steps[1..].iter_mut().for_each(|step| step.action = Action::Squash);
                summarize(&mut plan.steps, summary)?;
            }
            None => standing::transplant(self.store, &mut plan)?,
        }
        Ok(plan)
    }

    /// A plan that picks every turn from number `first` on, for a verb to alter.
    fn in_place(&self, command: String, first: u64) -> Result<Plan> {
        let steps = self.steps(Action::Pick, self.store.turns_after(first - 1, self.tip)?)?;
        let base = self.store.parent(&steps[0].source)?;
        Ok(Plan { is_in_place: true, ..Plan::new(command, base, steps) })
    }

    pub fn steps(&self, action: Action, turns: Vec<StoredCommit>) -> Result<Vec<Step>> {
        turns.into_iter().map(|turn| Step::new(self.store, action, turn)).collect()
    }

    fn own_range(&self, text: &str) -> Result<TurnRange> {
        let range = self.view.resolve_range(text)?.non_empty(text)?;
        Ok(TurnRange { tip: range.tip.map(|tip| self.view.own(tip, text)).transpose()?, ..range })
    }
}

impl View<'_> {
    /// The turn that `revision` names, which must be on the current branch: a rewrite moves no other.
    pub fn own_turn(&self, revision: &str) -> Result<StoredCommit> {
        self.own(self.resolve_commit(revision)?, revision)
    }

    fn own(&self, turn: StoredCommit, named: &str) -> Result<StoredCommit> {
        if self.store().is_ancestor(&turn, self.tip()?.as_ref())? {
            return Ok(turn);
        }
        let (line, number, id) = (self.line(), turn.number(), turn.id.short());
        // Whoever names a full id has read it earlier, and the branch has moved since.
        Err(if named.contains(&turn.id.to_string()) {
            Error::conflict(format!("turn {number} ({id}) is no longer on {line}"))
                .with_hint("`convo op log` shows what moved it")
        } else {
            Error::invalid(format!("{named} is not on {line}"))
                .with_hint("a rewrite moves the current branch only; --on BRANCH picks another")
        })
    }
}

/// Puts one message in the place of all that these steps hold.
fn summarize(steps: &mut [Step], summary: &str) -> Result<()> {
    if summary.trim().is_empty() {
        return Err(Error::invalid("the summary is empty").with_hint("`convo drop` leaves none"));
    }
    let labels = vec![SUMMARY_LABEL.to_owned()];
    let kind = EntryKind::Message { role: Role::User, channel: None, labels };
    let records = format::compose(&Message::text(Role::User, summary)).into_iter();
    let mut records = Some(records.map(|record| Record { kind: kind.clone(), ..record }).collect());
    for step in steps.iter_mut().rev() {
        step.edited = Some(records.take().unwrap_or_default());
    }
    Ok(())
}
