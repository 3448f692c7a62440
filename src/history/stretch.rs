//! A conversation as its model saw it over time: one context that grows, until a compaction starts another.

use super::{Export, ExportOptions};
use crate::format::write::Transcript;
use crate::object::EntryKind;
use crate::store::StoredCommit;
use crate::{Result, View};

/// The turns from one compaction to the next.
#[derive(Clone, Debug)]
pub struct Stretch {
    /// The context at its last turn.
    pub transcript: Transcript,
    /// How many of those lines it took over from the stretch before, the compaction included.
    pub inherited: usize,
}

impl View<'_> {
    /// The stretches of the conversation that ends at `tip`, oldest first.
    pub fn stretches(&self, tip: &StoredCommit) -> Result<Vec<Stretch>> {
        let (all, mut stretches) = (self.lines(Some(tip), Vec::new())?, Vec::new());
        let mut end = Some(tip.number());
        while let Some(last) = end.take() {
            let through_last = all[..all.partition_point(|line| line.turn <= last)].to_vec();
            let transcript = Export::of(through_last, &ExportOptions::default())?.transcript;
            let (lines, mut inherited) = (&transcript.lines, 0);
            let compaction = lines
                .iter()
                .position(|line| matches!(line.record.kind, EntryKind::Compaction { .. }));
            if let Some(at) = compaction {
                let turn = lines[at].turn;
                let kept = lines[at + 1..].iter().take_while(|line| line.turn < turn).count();
                inherited = at + 1 + kept;
                end = Some(turn - 1).filter(|&before| before > 0);
            }
            stretches.push(Stretch { transcript, inherited });
        }
        stretches.reverse();
        Ok(stretches)
    }
}
