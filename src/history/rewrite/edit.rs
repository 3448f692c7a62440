//! Which message of a turn an edit is about, and the turn with that message's new text.

use super::standing::{is_system, latest_with};
use crate::message::{CallResult, Message};
use crate::object::{Record, Role};
use crate::store::{Store, StoredCommit};
use crate::{Error, Result, View, format};

/// One message of a turn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Which {
    /// The prompt, or else the reply.
    #[default]
    Main,
    /// Counting from 1.
    Number(usize),
    /// The system message in force, which an earlier turn may hold. If there is none, the turn gains one.
    System,
}

impl Which {
    pub fn new(system: bool, number: Option<usize>) -> Result<Self> {
        match (system, number) {
            (true, Some(_)) => Err(Error::usage("name the system prompt or a message, not both")),
            (true, None) => Ok(Self::System),
            (false, number) => Ok(number.map_or(Self::Main, Self::Number)),
        }
    }
}

impl View<'_> {
    /// The text that an edit of this message would replace.
    pub fn editable_text(&self, turn: &StoredCommit, which: Which) -> Result<String> {
        let holder = holder(self.store(), turn, which)?;
        let records = self.store().records(&holder)?;
        Ok(position(&holder, &records, which)?.map(|at| text_of(&records[at])).unwrap_or_default())
    }
}

/// The turn that holds the message.
pub fn holder(store: &Store, named: &StoredCommit, which: Which) -> Result<StoredCommit> {
    let earlier = match which {
        Which::System => latest_with(store, Some(named.clone()), is_system)?,
        _ => None,
    };
    Ok(earlier.unwrap_or_else(|| named.clone()))
}

/// The turn's records after the edit, or `None` if it changes nothing. With `is_cut`, a prompt loses
/// the replies that share its turn.
pub fn edited(
    turn: &StoredCommit,
    original: &[Record],
    which: Which,
    text: &str,
    is_cut: bool,
) -> Result<Option<Vec<Record>>> {
    let (mut records, is_blank) = (original.to_vec(), text.trim().is_empty());
    let at = position(turn, original, which)?;
    match at {
        Some(at) if text_of(&records[at]) == text => {}
        Some(at) if is_blank && is_system(&records[at]) => drop(records.remove(at)),
        Some(_) if is_blank => {
            return Err(
                Error::invalid("the new text is empty").with_hint("`convo drop` removes a turn")
            );
        }
        Some(at) => records[at] = format::with_text(&records[at], text)?,
        None if is_blank => {}
        None => drop(records.splice(..0, format::compose(&Message::text(Role::System, text)))),
    }
    if let Some(at) = at.filter(|&at| is_cut && original[at].kind.role() == Some(Role::User)) {
        let is_reply = |record: &Record| record.kind.role() == Some(Role::Assistant);
        records.truncate(records[at..].iter().position(is_reply).map_or(usize::MAX, |n| at + n));
    }
    Ok((records != original).then_some(records))
}

/// `None` only for a system message that is yet to be.
fn position(turn: &StoredCommit, records: &[Record], which: Which) -> Result<Option<usize>> {
    let messages: Vec<usize> =
        (0..records.len()).filter(|&at| records[at].kind.role().is_some()).collect();
    let found = match which {
        Which::System => return Ok(records.iter().position(is_system)),
        Which::Number(number) => number.checked_sub(1).and_then(|index| messages.get(index)),
        // An agent puts what it adds in the user's name before the prompt, so the last one is sought.
        Which::Main => messages.iter().max_by_key(|&&at| {
            let rank = [Role::System, Role::Assistant, Role::User];
            let rank = rank.iter().position(|&role| records[at].kind.role() == Some(role));
            (rank, !text_of(&records[at]).is_empty())
        }),
    };
    let (turn, count) = (turn.number(), messages.len());
    found.map(|&at| Some(at)).ok_or_else(|| {
        let cause = format!("turn {turn} has {count} message{}", if count == 1 { "" } else { "s" });
        Error::not_found(cause).with_hint(format!("`convo show {turn}` shows what it holds"))
    })
}

/// What was said, or for a tool result what the tool returned.
fn text_of(record: &Record) -> String {
    let messages = format::view(record);
    let said = messages.last().filter(|message| message.role != Role::Tool).map(Message::prose);
    let returned = || messages.iter().flat_map(Message::results).next().map(CallResult::plain_text);
    said.or_else(returned).unwrap_or_default()
}
