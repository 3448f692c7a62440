//! The hash of what a model could see. Providers sign thinking against its context, so a rewrite notes
//! the hash that a turn was produced under, and an export compares it with what the turn now follows.

use crate::Result;
use crate::object::{ContextId, EntryKind, Record};
use crate::store::{Store, StoredCommit};

/// The context before the first turn.
pub const EMPTY: ContextId = ContextId::from_bytes([0; 32]);

/// The context once these records have followed `before`. Notes, labels and where turns end do not count.
pub fn after(before: ContextId, records: &[Record]) -> ContextId {
    records.iter().filter(|record| record.kind != EntryKind::Note).fold(
        before,
        |context, record| {
            ContextId::from_bytes(*blake3::keyed_hash(context.as_bytes(), &record.bytes).as_bytes())
        },
    )
}

/// The context at the end of `tip`.
pub fn at(store: &Store, tip: Option<&StoredCommit>) -> Result<ContextId> {
    let turns = store.turns_after(0, tip)?;
    turns.iter().try_fold(EMPTY, |context, commit| Ok(after(context, &store.records(commit)?)))
}
