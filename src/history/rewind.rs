//! `rewind`: the places that a conversation can go back to, what each would cost, and going there.

use super::{Moved, Scope};
use crate::message::Pattern;
use crate::object::Role;
use crate::repo::{FileOptions, Transaction};
use crate::store::{Store, StoredCommit};
use crate::workspace::{LineCounts, Patch, Plan};
use crate::{Repo, Result, View, format};

/// A preview counts the lines of this many files.
const COUNTED_FILES: usize = 100;

/// One path through a conversation: the current one, or one that was left behind.
pub struct Timeline {
    pub turns: Vec<StoredCommit>,
    /// How many of them the current branch has too.
    pub shared: u64,
    current: Option<StoredCommit>,
    /// Each turn's text, once a search has needed it.
    texts: Vec<Option<String>>,
}

/// A place between two turns.
#[derive(Clone, Debug)]
pub struct Point {
    /// The last turn that stays.
    pub kept: Option<StoredCommit>,
    /// The first turn that goes.
    pub next: Option<StoredCommit>,
}

/// What going to a point does to the conversation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cost {
    pub dropped: u64,
    /// Turns that come back from a path that was left behind.
    pub regained: u64,
    /// Negative if the context grows.
    pub tokens_freed: i64,
    pub is_estimate: bool,
    pub drops_system_prompt: bool,
}

/// A path that a reset or an edit left behind.
#[derive(Clone, Debug)]
pub struct LeftPath {
    /// Its first turn that the current branch lacks.
    pub first: StoredCommit,
    pub tip: StoredCommit,
}

/// What going to a point would do to the files.
#[derive(Clone, Debug)]
pub struct FilePreview {
    pub plan: Plan,
    /// For the first of the plan's writes. A binary file has none.
    pub lines: Vec<Option<LineCounts>>,
}

#[derive(Clone, Debug, Default)]
pub struct Rewind {
    pub chat: bool,
    pub files: bool,
    /// Keep the prompt after the point too, with this text.
    pub prompt: Option<String>,
    /// Leave the current branch as it is, and go on on this new one.
    pub new_branch: Option<String>,
}

pub fn is_prompt(turn: &StoredCommit) -> bool {
    turn.summary.is_prompt
}

impl Timeline {
    /// The place after the first `kept` turns.
    pub fn point(&self, kept: usize) -> Point {
        let before = kept.checked_sub(1).map(|last| self.turns[last].clone());
        Point { kept: before, next: self.turns.get(kept).cloned() }
    }

    pub fn cost(&self, kept: usize) -> Cost {
        let tokens =
            |turn: Option<&StoredCommit>| turn.map(|turn| turn.summary.tokens).unwrap_or_default();
        let (now, then) = (tokens(self.current.as_ref()), tokens(self.turns[..kept].last()));
        let staying = self.shared.min(kept as u64);
        let has_system = |turn: &StoredCommit| turn.summary.roles.contains(&Role::System);
        Cost {
            dropped: self.current.as_ref().map_or(0, StoredCommit::number) - staying,
            regained: kept as u64 - staying,
            tokens_freed: (now.count as i64).saturating_sub(then.count as i64),
            is_estimate: now.estimated || then.estimated,
            drops_system_prompt: kept == 0 && self.shared > 0 && has_system(&self.turns[0]),
        }
    }

    /// The index of the first of these turns that holds `text`, in either case.
    pub fn find(
        &mut self,
        store: &Store,
        text: &str,
        among: impl IntoIterator<Item = usize>,
    ) -> Result<Option<usize>> {
        let pattern = Pattern::literal(text, true)?;
        for index in among {
            let (turn, text) = (&self.turns[index], &mut self.texts[index]);
            if text.is_none() {
                let messages = store.records(turn)?.into_iter().flat_map(|one| format::view(&one));
                let texts = messages.map(|message| message.plain_text() + "\n");
                *text = Some(texts.collect::<String>() + &turn.facts.description);
            }
            if text.as_ref().is_some_and(|text| pattern.regex().is_match(text)) {
                return Ok(Some(index));
            }
        }
        Ok(None)
    }
}

impl Point {
    /// Whether anything is known of the files here.
    pub fn has_files(&self) -> bool {
        self.files_turn().or(self.next.as_ref()).is_some_and(|turn| turn.facts.snapshot.is_some())
    }

    /// The turn whose snapshot holds the files at this point. A prompt's own has what the user changed
    /// by hand before sending it, which is not the agent's work to take back.
    fn files_turn(&self) -> Option<&StoredCommit> {
        let is_unanswered = |turn: &&StoredCommit| !turn.summary.roles.contains(&Role::Assistant);
        let prompt = self.next.as_ref().filter(|turn| is_prompt(turn)).filter(is_unanswered);
        prompt.filter(|turn| turn.facts.snapshot.is_some()).or(self.kept.as_ref())
    }
}

impl View<'_> {
    /// The path that ends at `tip`.
    pub fn timeline(&self, tip: Option<&StoredCommit>) -> Result<Timeline> {
        let (current, turns) = (self.tip()?, self.store().turns_after(0, tip)?);
        let shared = self.shared_turns(current.as_ref(), tip)?;
        Ok(Timeline { texts: vec![None; turns.len()], turns, shared, current })
    }

    /// The paths that the current branch left, or that fork from it, those that fork last first.
    pub fn left_paths(&self) -> Result<Vec<LeftPath>> {
        let (store, current, mut paths) = (self.store(), self.tip()?, Vec::new());
        for left in self.abandoned()? {
            let Some(tip) = store.tip(left.tip)? else { continue };
            let shared = self.shared_turns(current.as_ref(), Some(&tip))?;
            let is_related = shared > 0 || left.note == self.line().branch().unwrap_or_default();
            if is_related && shared < tip.number() {
                let first = store.turn_number(Some(&tip), shared + 1)?;
                paths.extend(first.map(|first| LeftPath { first, tip }));
            }
        }
        paths.sort_by_key(|path| std::cmp::Reverse((path.first.number(), path.tip.facts.time)));
        Ok(paths)
    }
}

impl Repo {
    pub fn preview_rewind(&self, point: &Point) -> Result<FilePreview> {
        self.rehearse(|tx| {
            tx.restore_files(point.files_turn(), Scope::Own)?;
            let plan = tx.plan().clone();
            let count =
                |file| Ok(Patch::of(tx.store(), file)?.and_then(|patch| patch.line_counts()));
            let lines = plan.writes.iter().take(COUNTED_FILES).map(count).collect::<Result<_>>()?;
            Ok(FilePreview { plan, lines })
        })
    }

    /// Goes to a point, in one operation.
    pub fn rewind(
        &self,
        point: &Point,
        how: &Rewind,
        options: FileOptions,
    ) -> Result<(Moved, Plan)> {
        self.transact_files("rewind", options, |tx| tx.rewind(point, how))
    }
}

impl Transaction<'_> {
    fn rewind(&mut self, point: &Point, how: &Rewind) -> Result<Moved> {
        let (line, tip) = (self.line().clone(), self.tip()?);
        let target = match point.next.as_ref().zip(how.prompt.as_ref()) {
            Some((prompt, text)) => Some(self.with_prompt(prompt, text)?),
            None => point.kept.clone(),
        };
        let what = match (how.chat, how.files) {
            (true, true) => "",
            (true, false) => " the chat",
            (false, _) => " the files",
        };
        let number = target.as_ref().map_or(0, StoredCommit::number);
        self.set_command(format!("rewind{what} to turn {number}"));
        if how.files {
            self.restore_files(point.files_turn(), Scope::Own)?;
        }
        if !how.chat {
            self.fail_if_left_alone()?;
            return Ok(Moved { line, tip, abandoned: None });
        }
        let Some(name) = &how.new_branch else {
            let abandoned = self.move_line(&line, target.as_ref())?;
            return Ok(Moved { line, tip: target, abandoned });
        };
        self.check_expectation(&line)?;
        let line = self.create_branch(name, "0", false)?.line;
        self.move_line(&line, target.as_ref())?;
        let abandoned = match self.repo().settings.branch {
            Some(_) => None,
            None => self.switch(line.clone(), target.clone())?.abandoned,
        };
        Ok(Moved { line, tip: target, abandoned })
    }
}
