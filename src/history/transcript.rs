//! Some turns as they were recorded. An export differs: it has what the model saw at one of them.

use crate::format::write::{Line, Transcript};
use crate::store::StoredCommit;
use crate::{Result, View};

impl View<'_> {
    pub fn transcript(&self, title: String, turns: &[StoredCommit]) -> Result<Transcript> {
        let mut lines = Vec::new();
        for commit in turns {
            let (turn, time) = (commit.number(), commit.facts.time);
            let records = self.store().records(commit)?.into_iter();
            lines.extend(records.map(|record| Line { record, turn, time, displaced: false }));
        }
        Ok(Transcript { title, lines, ..Transcript::default() })
    }
}
