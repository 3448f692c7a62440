//! The todo list of a rebase: a line a turn, as a verb and a revision. The rest of a line is a comment.

use super::Which;
use super::plan::Action;
use super::planner::Planner;
use crate::object::{CommitId, IdSet};
use crate::store::StoredCommit;
use crate::{Context, Error, Result, View};

#[derive(Clone, Debug, Default)]
pub struct Todo {
    /// A turn that no line names is dropped.
    pub lines: Vec<TodoLine>,
    /// The tip when the list was written. Turns that have come since are kept, though no line names them.
    pub written_at: Option<CommitId>,
}

#[derive(Clone, Debug)]
pub struct TodoLine {
    pub verb: Verb,
    pub turn: StoredCommit,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verb {
    Pick,
    Drop,
    /// Gives the prompt or reply this text.
    Edit(String),
    /// Adds the turn to the one before it.
    Squash,
    /// Gives the turn this description.
    Reword(String),
}

impl View<'_> {
    /// The turns that a rebase would move, oldest first.
    pub fn turns_to_rebase(&self, upstream: &str, onto: Option<&str>) -> Result<Vec<StoredCommit>> {
        let tip = self.resolve("HEAD")?;
        let steps =
            Planner::new(self, tip.as_ref()).rebase(upstream, onto, None)?.steps.into_iter();
        let moving = steps.filter(|step| matches!(step.action, Action::Pick | Action::Copy));
        Ok(moving.map(|step| step.source).collect())
    }

    /// Reads a list. `edit` and `reword` come with the text as it is, for the caller to change.
    pub fn read_todo(&self, text: &str) -> Result<Todo> {
        let (mut lines, mut named) = (Vec::new(), IdSet::default());
        for (number, line) in (1..).zip(text.lines().flat_map(|line| line.split('\r'))) {
            let mut words = line.split_whitespace();
            let Some(verb) = words.next().filter(|word| !word.starts_with('#')) else { continue };
            let read = self.read_line(verb, words.next()).and_then(|line| {
                match named.insert(line.turn.id) {
                    true => Ok(line),
                    false => {
                        Err(Error::invalid(format!("turn {} is listed twice", line.turn.number())))
                    }
                }
            });
            lines.push(read.context(format_args!("line {number}"))?);
        }
        if lines.is_empty() {
            return Err(Error::invalid("the list is empty, so nothing is changed"));
        }
        Ok(Todo { lines, written_at: None })
    }

    fn read_line(&self, verb: &str, revision: Option<&str>) -> Result<TodoLine> {
        let turn = revision.ok_or_else(|| Error::invalid(format!("no turn follows {verb:?}")));
        let turn = turn.and_then(|revision| self.resolve_commit(revision));
        let verb = match verb {
            "pick" | "p" => Verb::Pick,
            "drop" | "d" => Verb::Drop,
            "squash" | "s" => Verb::Squash,
            "edit" | "e" => Verb::Edit(self.editable_text(&turn.clone()?, Which::Main)?),
            "reword" | "r" => Verb::Reword(turn.clone()?.facts.description),
            _ => {
                return Err(Error::invalid(format!("{verb:?} is not a verb"))
                    .with_hint("the verbs are pick, drop, edit, squash and reword"));
            }
        };
        Ok(TodoLine { verb, turn: turn? })
    }
}
