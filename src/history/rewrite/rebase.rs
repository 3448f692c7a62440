//! The plan of a rebase, and what a todo list makes of it.

use super::plan::{Action, Plan, Step};
use super::planner::Planner;
use super::todo::{Todo, Verb};
use super::{Which, edit, evolution, standing};
use crate::object::{IdMap, IdSet};
use crate::store::StoredCommit;
use crate::{Error, Result};

impl Planner<'_> {
    pub fn rebase(&self, upstream: &str, onto: Option<&str>, todo: Option<&Todo>) -> Result<Plan> {
        let upstream = self.view.resolve(upstream)?;
        let base = onto.map_or(Ok(upstream.clone()), |onto| self.view.resolve(onto))?;
        let kept = self.view.shared_turns(self.tip, upstream.as_ref())?;
        let shared = self.view.shared_turns(self.tip, base.as_ref())?;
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
}
