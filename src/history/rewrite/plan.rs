//! The planner: every rewrite as a base, and the steps to take after it. It only reads.

use std::ops::RangeInclusive;

use super::todo::{Todo, Verb};
use super::{Notice, Rewriting, Which, edit, evolution, standing};
use crate::message::{self, Message};
use crate::object::{EntryKind, IdMap, IdSet, Link, LinkKind, Record, Role};
use crate::repo::TurnRange;
use crate::store::{Store, StoredCommit};
use crate::{Error, Result, View, format};

/// The label on a message that stands for turns that were squashed or merged.
const SUMMARY_LABEL: &str = "summary";

pub struct Plan {
    /// For the operation log.
    pub command: String,
    pub base: Option<StoredCommit>,
    pub steps: Vec<Step>,
    /// Goes on the last turn made.
    pub link: Option<Link>,
    pub notices: Vec<Notice>,
    /// The steps cover just the turns that they replace, so the two can be compared.
    is_in_place: bool,
}

pub struct Step {
    pub action: Action,
    pub source: StoredCommit,
    /// What the source holds.
    pub original: Vec<Record>,
    /// What it is to hold instead.
    pub edited: Option<Vec<Record>>,
    pub description: Option<String>,
}

/// What a plan does with one turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    /// Makes a turn of it, under its change id.
    Pick,
    /// Makes a turn of it, as a new change.
    Copy,
    /// Adds it to the turn before.
    Squash,
    /// Leaves out its messages, state and artifacts. The next turn takes over its file changes.
    Drop,
    /// Hands some of its records to the next turn. Another step deals with the rest of it.
    Lead,
}

impl Step {
    pub fn new(store: &Store, action: Action, source: StoredCommit) -> Result<Self> {
        let original = store.records(&source)?;
        Ok(Self { action, source, original, edited: None, description: None })
    }

    pub fn records(&self) -> &[Record] {
        match self.action {
            Action::Drop => &[],
            _ => self.edited.as_deref().unwrap_or(&self.original),
        }
    }

    /// Takes out the records that `is_taken` picks.
    pub fn take(&mut self, is_taken: impl Fn(&Record) -> bool) -> Vec<Record> {
        let records = self.edited.as_deref().unwrap_or(&self.original);
        if !records.iter().any(&is_taken) {
            return Vec::new();
        }
        let (taken, left) = records.iter().cloned().partition(is_taken);
        self.edited = Some(left);
        taken
    }
}

impl Plan {
    fn new(command: String, base: Option<StoredCommit>, steps: Vec<Step>) -> Self {
        Self { command, base, steps, link: None, notices: Vec::new(), is_in_place: false }
    }

    /// Both sides are estimated. The tips' own counts would not do, since a provider's count of the
    /// old one also covers what no message holds.
    pub fn tokens_saved(&self) -> Option<i64> {
        let estimate = |records: &[Record]| -> i64 {
            records.iter().flat_map(format::view).map(|m| message::estimate_tokens(&m) as i64).sum()
        };
        let mut saved = self.is_in_place.then_some(0)?;
        for step in &self.steps {
            if step.original.iter().any(standing::is_compaction) {
                // What lies behind a compaction costs nothing, and is back in view without it.
                return None;
            } else if step.action == Action::Lead {
                saved -= estimate(step.records());
            } else if step.action == Action::Drop || step.edited.is_some() {
                saved += estimate(&step.original) - estimate(step.records());
            }
        }
        Some(saved)
    }
}

pub fn make(view: &View, tip: Option<&StoredCommit>, rewriting: &Rewriting) -> Result<Plan> {
    let planner = Planner { view, store: view.store(), tip };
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
    pub tip: Option<&'a StoredCommit>,
}

impl Planner<'_> {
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
        let fork = number(self.store.fork_point(self.tip, theirs.as_ref())?.as_ref());
        let (ours, mut merged) = (self.store.turns_after(fork, self.tip)?, fork);
        let links = ours.iter().flat_map(|commit| &commit.facts.links);
        for link in links.filter(|link| link.kind == LinkKind::Merged) {
            let then = self.store.commit(link.commit)?;
            merged =
                merged.max(number(self.store.fork_point(Some(&then), theirs.as_ref())?.as_ref()));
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

    pub fn rebase(&self, upstream: &str, onto: Option<&str>, todo: Option<&Todo>) -> Result<Plan> {
        let upstream = self.view.resolve(upstream)?;
        let base = onto.map_or(Ok(upstream.clone()), |onto| self.view.resolve(onto))?;
        let kept = number(self.store.fork_point(self.tip, upstream.as_ref())?.as_ref());
        let shared = number(self.store.fork_point(self.tip, base.as_ref())?.as_ref());
        let mut plan = Plan::new("rebase".to_owned(), base, Vec::new());
        let theirs = self.store.turns_after(shared, plan.base.as_ref())?;
        let mut moving = self.store.turns_after(shared, self.tip)?;
        let staying = moving.drain(..kept.saturating_sub(shared) as usize).collect();
        let mut staying = self.steps(Action::Drop, staying)?;
        if theirs.is_empty() {
            // The base is an earlier turn of this branch, so the turns in between are simply dropped.
            plan.steps.append(&mut staying);
            plan.steps.extend(self.steps(Action::Pick, moving)?);
        } else {
            let moving = evolution::not_among(self.store, moving, &theirs, &mut plan.notices)?;
            plan.steps = self.steps(Action::Pick, moving)?;
            // A turn that both sides have edited is two turns now, and one id cannot name both.
            let taken: IdSet<_> = theirs.iter().map(StoredCommit::change).collect();
            let twins = plan.steps.iter_mut().filter(|step| taken.contains(&step.source.change()));
            twins.for_each(|step| step.action = Action::Copy);
            standing::transplant(self.store, &mut plan)?;
        }
        if let Some(todo) = todo {
            plan = self.follow(todo, plan)?;
        }
        standing::keep(&mut plan);
        standing::bring_along(self.store, &mut plan, staying, &theirs)?;
        Ok(plan)
    }

    /// Rearranges a rebase as a todo list says.
    fn follow(&self, todo: &Todo, mut plan: Plan) -> Result<Plan> {
        let listed_through = match &todo.written_at {
            Some(then) => self.view.own_turn(&then.to_string())?.number(),
            None => u64::MAX,
        };
        let mut unlisted: IdMap<_, _> =
            plan.steps.drain(..).map(|step| (step.source.id, step)).collect();
        let mut listed = Vec::new();
        for line in &todo.lines {
            let (mut step, is_own) = match unlisted.remove(&line.turn.id) {
                Some(step) => (step, true),
                None => (Step::new(self.store, Action::Copy, line.turn.clone())?, false),
            };
            if step.action == Action::Drop {
                step.action = Action::Pick;
            }
            match &line.verb {
                Verb::Pick => {}
                Verb::Drop if !is_own => continue,
                Verb::Drop => step.action = Action::Drop,
                Verb::Squash => step.action = Action::Squash,
                Verb::Reword(description) => step.description = Some(description.clone()),
                Verb::Edit(text) => {
                    let edited =
                        edit::edited(&step.source, step.records(), Which::Main, text, false);
                    step.edited = edited?.or(step.edited);
                }
            }
            if !is_own {
                standing::transplant_step(self.store, &mut step, &plan.base, &mut plan.notices)?;
            }
            listed.push(step);
        }
        let mut unlisted: Vec<Step> = unlisted.into_values().collect();
        unlisted.sort_by_key(|step| step.source.number());
        let mut unlisted = unlisted.into_iter().peekable();
        let is_left_out = |step: &Step, before: u64| {
            step.source.number() < before.min(listed_through.saturating_add(1))
        };
        for step in listed.into_iter().map(Some).chain([None]) {
            let before = step.as_ref().map_or(u64::MAX, |step| step.source.number());
            while let Some(left_out) = unlisted.next_if(|step| is_left_out(step, before)) {
                plan.steps.push(Step { action: Action::Drop, ..left_out });
            }
            plan.steps.extend(step);
        }
        // These came while the list was being edited.
        plan.steps.extend(unlisted);
        match plan.steps.iter().find(|step| step.action != Action::Drop) {
            Some(Step { action: Action::Squash, source, .. }) => Err(Error::invalid(format!(
                "turn {} cannot be squashed: no turn is picked before it",
                source.number()
            ))),
            _ => Ok(plan),
        }
    }

    /// A plan that picks every turn from number `first` on, for a verb to alter.
    fn in_place(&self, command: String, first: u64) -> Result<Plan> {
        let steps = self.steps(Action::Pick, self.store.turns_after(first - 1, self.tip)?)?;
        let base = self.store.parent(&steps[0].source)?;
        Ok(Plan { is_in_place: true, ..Plan::new(command, base, steps) })
    }

    fn steps(&self, action: Action, turns: Vec<StoredCommit>) -> Result<Vec<Step>> {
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

fn number(turn: Option<&StoredCommit>) -> u64 {
    turn.map_or(0, StoredCommit::number)
}
