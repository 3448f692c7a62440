//! A paused run: a turn that ends in calls which have no results yet.
//!
//! Results go into the turn that called for them, so that no rewind or rewrite can part the two.

use crate::message::{self, Call, Message, OpenCalls};
use crate::object::{Record, Role};
use crate::store::{Store, StoredCommit};
use crate::{Error, Result, format};

/// The calls that a turn made and has no results for.
pub fn pending_calls(store: &Store, turn: Option<&StoredCommit>) -> Result<Vec<Call>> {
    let records = turn.map_or(Ok(Vec::new()), |commit| store.records(commit))?;
    Ok(message::unanswered_calls(&records.iter().flat_map(format::view).collect::<Vec<_>>()))
}

pub fn is_result(record: &Record) -> bool {
    record.kind.role() == Some(Role::Tool)
}

/// New records, by where they belong.
#[derive(Default)]
pub struct Sorted {
    /// The results for the last turn's calls.
    pub results: Vec<Record>,
    /// The other queued records.
    pub queued: Vec<Record>,
    /// The other supplied records.
    pub supplied: Vec<Record>,
    /// Even with these results, the last turn has calls left.
    pub is_still_paused: bool,
}

/// Parts the results for `tip`'s calls from the rest. A supplied result that no call waits for is refused.
pub fn sort(
    store: &Store,
    tip: Option<&StoredCommit>,
    queued: Vec<Record>,
    supplied: Vec<Record>,
) -> Result<Sorted> {
    if !queued.iter().chain(&supplied).any(is_result) {
        return Ok(Sorted { queued, supplied, ..Sorted::default() });
    }
    let pending = pending_calls(store, tip)?;
    let views: Vec<Vec<Message>> = queued.iter().chain(&supplied).map(format::view).collect();
    let mut open = OpenCalls::default();
    pending.iter().for_each(|call| open.open(call, 0, (call, true)));

    let (mut sorted, queued_count) = (Sorted::default(), queued.len());
    for (position, (record, messages)) in queued.into_iter().chain(supplied).zip(&views).enumerate()
    {
        let (is_supplied, mut answers_tip) = (position >= queued_count, false);
        for message in messages {
            message.calls().for_each(|call| open.open(call, position + 1, (call, false)));
            for result in message.results() {
                match open.answer(result) {
                    Some((_, is_of_tip)) => answers_tip |= is_of_tip,
                    None if is_supplied => {
                        return Err(no_such_call(
                            &result.id,
                            open.unanswered().map(|(call, _)| call),
                        ));
                    }
                    None => {}
                }
            }
        }
        match (answers_tip, is_supplied) {
            (true, _) => sorted.results.push(record),
            (false, false) => sorted.queued.push(record),
            (false, true) => sorted.supplied.push(record),
        }
    }
    sorted.is_still_paused = open.unanswered().any(|(_, is_of_tip)| is_of_tip);
    Ok(sorted)
}

fn no_such_call<'a>(id: &str, waiting: impl Iterator<Item = &'a Call>) -> Error {
    let error = Error::invalid(format!("no call waits for a result with the id {id:?}"));
    match &waiting.map(|call| call.id.as_str()).collect::<Vec<_>>()[..] {
        [] => error.with_hint(
            "the last turn has no unanswered calls; commit the reply that makes the call first",
        ),
        ids => error.with_hint(format!("these do: {}", ids.join(", "))),
    }
}
