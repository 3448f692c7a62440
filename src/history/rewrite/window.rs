//! A compaction keeps a count of the messages before it. When some of those go or grow in number,
//! the same count would reach other messages, so it is counted afresh.

use super::plan::Step;
use crate::Result;
use crate::object::{CommitId, EntryKind, IdMap, Record};
use crate::store::Store;

/// How many messages each step has put after the base.
pub struct Trail {
    base: Option<CommitId>,
    steps: Vec<(CommitId, u32)>,
}

/// The part of one turn that a compaction kept.
struct Kept {
    /// `u32::MAX` for all of its messages, however many it has now.
    own: u32,
    /// In this turn and those before it.
    through: u32,
}

impl Trail {
    pub fn after(base: Option<CommitId>) -> Self {
        Self { base, steps: Vec::new() }
    }

    /// Notes the records that a step adds, and corrects any compaction among them.
    pub fn add(&mut self, store: &Store, step: &Step, records: &mut [Record]) -> Result<()> {
        self.steps.push((step.source.id, 0));
        for record in records {
            match record.kind {
                EntryKind::Message { .. } => self.steps.last_mut().expect("one was pushed").1 += 1,
                EntryKind::Compaction { kept: kept @ 1.. } => {
                    let kept = self.count(&window(store, step, record, kept)?);
                    record.kind = EntryKind::Compaction { kept };
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn count(&self, window: &IdMap<CommitId, Kept>) -> u32 {
        let mut count = 0;
        for (source, messages) in self.steps.iter().rev().filter(|(_, messages)| *messages > 0) {
            let Some(kept) = window.get(source) else { return count };
            count += kept.own.min(*messages);
        }
        count + self.base.and_then(|base| window.get(&base)).map_or(0, |kept| kept.through)
    }
}

/// The turns that a compaction kept messages of, where it was made.
fn window(
    store: &Store,
    step: &Step,
    compaction: &Record,
    mut left: u32,
) -> Result<IdMap<CommitId, Kept>> {
    let mut records: Vec<Record> =
        step.original.iter().take_while(|one| *one != compaction).cloned().collect();
    let (mut window, mut turns) = (IdMap::default(), store.ancestors(Some(step.source.clone())));
    while let Some(turn) = turns.next().transpose()?.filter(|_| left > 0) {
        if !window.is_empty() {
            records = store.records(&turn)?;
        }
        let messages = records.iter().filter(|one| one.kind.role().is_some()).count() as u32;
        let own = if messages > left { left } else { u32::MAX };
        window.insert(turn.id, Kept { own, through: left });
        left = left.saturating_sub(messages);
    }
    Ok(window)
}
