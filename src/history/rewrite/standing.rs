//! Records that bear on every later turn: the system prompt, the setup and compactions.
//!
//! They only happen to share a turn with a prompt, so they stay where they are when that turn is
//! dropped, summarized or moved back, and they do not displace their like in another conversation.

use super::Notice;
use super::plan::{Action, Plan, Step};
use crate::Result;
use crate::object::{EntryKind, IdSet, Record, Role};
use crate::store::{Store, StoredCommit};

pub fn is_compaction(record: &Record) -> bool {
    matches!(record.kind, EntryKind::Compaction { .. })
}

pub fn is_system(record: &Record) -> bool {
    record.kind.role() == Some(Role::System)
}

pub fn is_setup(record: &Record) -> bool {
    record.kind == EntryKind::Setup
}

fn is_standing(record: &Record) -> bool {
    is_system(record) || is_setup(record) || is_compaction(record)
}

/// Keeps the standing records of dropped and overtaken turns in their places.
pub fn keep(plan: &mut Plan) {
    let is_dropped = |step: &Step| step.action == Action::Drop;
    let (mut leads, mut highest) = (Vec::new(), 0);
    for run in plan.steps.chunk_by_mut(|a, b| is_dropped(a) && is_dropped(b)) {
        let mut records = run.iter().flat_map(|step| &step.original);
        let is_lifted = match run[0].action {
            // To drop turns that hold nothing else is to ask for these to go.
            Action::Drop => records.any(|one| !is_standing(one) && one.kind != EntryKind::Note),
            Action::Copy => continue,
            _ => run[0].source.number() < highest,
        };
        if is_lifted {
            leads.extend(lift(run, &mut plan.notices));
        }
        highest = run.iter().map(|step| step.source.number()).fold(highest, u64::max);
    }
    if leads.is_empty() {
        return;
    }
    leads.sort_by_key(|lead| lead.source.number());
    let mut leads = leads.into_iter().peekable();
    for step in std::mem::take(&mut plan.steps) {
        let is_due = |lead: &Step| lead.source.number() <= step.source.number();
        plan.steps.extend(std::iter::from_fn(|| leads.next_if(is_due)));
        plan.steps.push(step);
    }
}

/// Takes the standing records out of these steps, as steps of their own.
pub fn lift(steps: &mut [Step], notices: &mut Vec<Notice>) -> Vec<Step> {
    let mut leads = Vec::new();
    for step in steps {
        let records = step.take(is_standing);
        for record in &records {
            let is_compaction = is_compaction(record);
            tell(
                notices,
                if is_compaction { Notice::CompactionKept } else { Notice::InstructionsKept },
            );
        }
        if !records.is_empty() {
            let (source, original) = (step.source.clone(), step.original.clone());
            let edited = Some(records);
            leads.push(Step { action: Action::Lead, source, original, edited, description: None });
        }
    }
    leads
}

/// Starts a plan with the system prompt and the setup that turns which stay `behind` had put in force.
/// The destination's own, in the turns that only it has, win.
pub fn bring_along(
    store: &Store,
    plan: &mut Plan,
    mut behind: Vec<Step>,
    theirs: &[StoredCommit],
) -> Result<()> {
    let moving = plan.steps.iter().filter(|step| step.action != Action::Drop);
    let moving: IdSet<_> = moving.map(|step| step.source.id).collect();
    behind
        .retain(|step| !moving.contains(&step.source.id) && step.original.iter().any(is_standing));
    if moving.is_empty() || behind.is_empty() {
        return Ok(());
    }
    for is_of_kind in [is_system, is_setup] {
        let latest = latest_with(store, plan.base.clone(), is_of_kind)?;
        if latest.zip(theirs.first()).is_some_and(|(own, first)| own.number() >= first.number()) {
            for _ in behind.iter_mut().flat_map(|step| step.take(is_of_kind)) {
                tell(&mut plan.notices, Notice::InstructionsLeftOut);
            }
        }
    }
    behind.iter_mut().for_each(|step| drop(step.take(is_compaction)));
    let leads = lift(&mut behind, &mut plan.notices);
    plan.steps.splice(..0, leads);
    Ok(())
}

/// Fits the steps to a base that they were not made after.
pub fn transplant(store: &Store, plan: &mut Plan) -> Result<()> {
    let mut follows = plan.base.as_ref().map(|base| base.id);
    for step in &mut plan.steps {
        if step.source.parent == follows {
            follows = Some(step.source.id);
        } else {
            transplant_step(store, step, &plan.base, &mut plan.notices)?;
        }
    }
    Ok(())
}

pub fn transplant_step(
    store: &Store,
    step: &mut Step,
    base: &Option<StoredCommit>,
    notices: &mut Vec<Notice>,
) -> Result<()> {
    if !step.take(is_compaction).is_empty() {
        tell(notices, Notice::CompactionLeftOut);
    }
    if step.source.parent.is_some() {
        return Ok(());
    }
    for is_of_kind in [is_system, is_setup] {
        if step.records().iter().any(is_of_kind)
            && latest_with(store, base.clone(), is_of_kind)?.is_some()
        {
            step.take(is_of_kind);
            tell(notices, Notice::InstructionsLeftOut);
        }
    }
    Ok(())
}

/// The latest turn up to `tip` that holds such a record.
pub fn latest_with(
    store: &Store,
    tip: Option<StoredCommit>,
    is_sought: fn(&Record) -> bool,
) -> Result<Option<StoredCommit>> {
    for commit in store.ancestors(tip) {
        let commit = commit?;
        if store.records(&commit)?.iter().any(is_sought) {
            return Ok(Some(commit));
        }
    }
    Ok(None)
}

fn tell(notices: &mut Vec<Notice>, notice: Notice) {
    if !notices.contains(&notice) {
        notices.push(notice);
    }
}
