//! Rewriting: new commits take the place of old ones on the current branch, in one operation.
//!
//! Each verb only says which turns go where ([`planner`]). One routine makes the commits ([`run`]), so
//! what holds for state, files and signed thinking under one verb holds under all.

mod contexts;
mod edit;
mod evolution;
mod files;
mod plan;
mod planner;
mod rebase;
mod run;
mod standing;
mod todo;
mod window;

use std::fmt;

pub use self::edit::Which;
pub use self::plan::Action;
pub use self::todo::{Todo, TodoLine, Verb};
use super::paused::pending_calls;
use super::{Scope, keyed};
use crate::object::{CommitId, IdSet};
use crate::repo::{FileOptions, Line, Transaction};
use crate::store::StoredCommit;
use crate::workspace::{self, OnConflict};
use crate::{Repo, Result};

/// What to do to the current branch. Turns are named by revisions, and `ranges` may be single turns.
#[derive(Clone, Debug)]
pub enum Rewriting {
    /// Moves the turns that `upstream` lacks to the end of `onto`, or else of `upstream`.
    Rebase {
        upstream: String,
        onto: Option<String>,
        todo: Option<Todo>,
    },
    /// Appends copies of turns.
    CherryPick {
        ranges: Vec<String>,
    },
    /// Appends what another branch has gained since the fork, or a summary in its place.
    Merge {
        branch: String,
        summary: Option<String>,
    },
    /// Replaces a message's text. With `truncate`, what follows it is left behind.
    Edit {
        revision: String,
        which: Which,
        text: String,
        truncate: bool,
    },
    Drop {
        ranges: Vec<String>,
    },
    /// Makes one turn of several, with their messages or a summary in their place.
    Squash {
        range: String,
        summary: Option<String>,
    },
    Describe {
        revision: String,
        description: String,
    },
}

#[derive(Clone, Copy, Debug, Default)]
pub struct RewriteOptions {
    /// Work out the result, and keep nothing.
    pub dry_run: bool,
    /// Make the workspace follow, and give the turns that move snapshots.
    pub files: bool,
    pub on_conflict: OnConflict,
    /// Write files even in the middle of an agent's tool call.
    pub force: bool,
}

/// What a rewrite did.
#[derive(Clone, Debug)]
pub struct Rewritten {
    pub line: Line,
    pub old_tip: Option<StoredCommit>,
    pub tip: Option<StoredCommit>,
    /// The old tip, if an edit cut the conversation short.
    pub abandoned: Option<StoredCommit>,
    /// The turns that did not stay as they were, in the order of the plan.
    pub outcomes: Vec<Outcome>,
    /// By how much dropping, summarizing or editing shrank the context. It is an estimate.
    pub tokens_saved: Option<i64>,
    pub notices: Vec<Notice>,
    pub files: workspace::Plan,
}

/// What became of one turn.
#[derive(Clone, Debug)]
pub struct Outcome {
    pub action: Action,
    pub source: StoredCommit,
    /// The number and the id of the turn that now holds it.
    pub result: Option<(u64, CommitId)>,
}

/// Something that a rewrite did unasked, which its user should hear of.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Notice {
    InstructionsKept,
    CompactionKept,
    InstructionsLeftOut,
    CompactionLeftOut,
    /// This many turns were passed over, since the destination has them.
    AlreadyThere(usize),
    /// The paused run is over, and its calls have no results.
    RunInterrupted,
    /// These state keys lost the values that dropped turns gave them.
    StateTakenBack(Vec<String>),
    /// A rebase left out the turns with these numbers, in order.
    Dropped(Vec<u64>),
    /// The new turns changed this many files, and the workspace has not followed.
    FilesNotBrought(usize),
    /// The files were asked for, but a merge had no turn to bring.
    AlreadyMerged,
}

impl Repo {
    /// Rewrites the current branch. It completes or changes nothing.
    pub fn rewrite(&self, rewriting: &Rewriting, options: RewriteOptions) -> Result<Rewritten> {
        let RewriteOptions { dry_run, files, on_conflict, force } = options;
        let work = |tx: &mut Transaction| tx.rewrite(rewriting, files);
        let (done, files) =
            self.transact_files("rewrite", FileOptions { dry_run, on_conflict, force }, work)?;
        Ok(Rewritten { files, ..done })
    }
}

impl Transaction<'_> {
    pub fn rewrite(&mut self, rewriting: &Rewriting, with_files: bool) -> Result<Rewritten> {
        let (line, old_tip) = (self.line().clone(), self.resolve("HEAD")?);
        let plan = planner::make(self, old_tip.as_ref(), rewriting)?;
        self.set_command(plan.command.clone());
        let (tip, outcomes) = run::run(self, &plan, with_files)?;
        let mut done = Rewritten {
            tokens_saved: plan.tokens_saved(),
            notices: plan.notices,
            abandoned: None,
            files: workspace::Plan::default(),
            line,
            old_tip,
            tip,
            outcomes,
        };
        let id = |turn: &Option<StoredCommit>| turn.as_ref().map(|commit| commit.id);
        if matches!(rewriting, Rewriting::Edit { truncate: true, .. }) {
            if with_files {
                self.restore_files(done.tip.as_ref(), Scope::Own)?;
            }
            done.abandoned = self.move_line(&done.line, done.tip.as_ref())?;
        } else if id(&done.tip) != id(&done.old_tip) {
            if with_files {
                files::follow(self, done.old_tip.as_ref(), done.tip.as_ref())?;
            }
            self.set_tip(&done.line, id(&done.tip))?;
            done.notices.extend(self.side_effects(&done)?);
            done.notices.extend(match rewriting {
                Rewriting::Rebase { .. } => dropped(&done.outcomes),
                Rewriting::Merge { .. } | Rewriting::CherryPick { .. } if !with_files => {
                    files::not_brought(self, done.old_tip.as_ref(), done.tip.as_ref())?
                }
                _ => None,
            });
        } else if with_files && matches!(rewriting, Rewriting::Merge { .. }) {
            done.notices.push(Notice::AlreadyMerged);
        }
        done.files = self.plan().clone();
        Ok(done)
    }

    /// Stages `turn` with this for its prompt and no reply, on whichever path it is. No ref moves.
    pub(super) fn with_prompt(&mut self, turn: &StoredCommit, text: &str) -> Result<StoredCommit> {
        let plan = planner::Planner::new(self, Some(turn)).edit(turn, Which::Main, text, true)?;
        Ok(run::run(self, &plan, false)?.0.expect("the plan picks the turn"))
    }

    fn side_effects(&self, done: &Rewritten) -> Result<Vec<Notice>> {
        let (store, mut notices) = (self.store(), Vec::new());
        let waiting = pending_calls(store, done.tip.as_ref())?;
        let waiting: IdSet<&str> = waiting.iter().map(|call| call.id.as_str()).collect();
        if pending_calls(store, done.old_tip.as_ref())?.iter().any(|c| !waiting.contains(&*c.id)) {
            notices.push(Notice::RunInterrupted);
        }
        if done.outcomes.iter().any(|outcome| outcome.action == Action::Drop) {
            let state = |turn: &Option<StoredCommit>| turn.as_ref()?.facts.state;
            let keys = keyed::changes(store, state(&done.old_tip), state(&done.tip))?.into_keys();
            let keys: Vec<_> = keys.map(|key| String::from_utf8_lossy(&key).into_owned()).collect();
            notices.extend((!keys.is_empty()).then_some(Notice::StateTakenBack(keys)));
        }
        Ok(notices)
    }
}

fn dropped(outcomes: &[Outcome]) -> Option<Notice> {
    let dropped = outcomes.iter().filter(|outcome| outcome.action == Action::Drop);
    let mut numbers = Vec::from_iter(dropped.map(|outcome| outcome.source.number()));
    numbers.sort_unstable();
    (!numbers.is_empty()).then_some(Notice::Dropped(numbers))
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::InstructionsKept => "The system prompt and the tools stay in force.",
            Self::CompactionKept => {
                "A compaction stays, since it stands for earlier turns. Dropping it alone removes it."
            }
            Self::InstructionsLeftOut => {
                "The moved turns' system prompt or tools are left out: the destination has its own."
            }
            Self::CompactionLeftOut => {
                "A compaction is left out: it would hide the destination's turns."
            }
            Self::AlreadyThere(1) => "1 turn is already there.",
            Self::AlreadyThere(count) => return write!(f, "{count} turns are already there."),
            Self::RunInterrupted => "The paused run has ended: its calls no longer take results.",
            Self::Dropped(numbers) => {
                let runs = numbers.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
                    [first, .., last] => format!("{first} to {last}"),
                    one => one[0].to_string(),
                });
                let (runs, is_one) = (Vec::from_iter(runs).join(", "), numbers.len() == 1);
                let (turns, them) = if is_one { ("turn", "it") } else { ("turns", "them") };
                return write!(f, "This drops {turns} {runs}; `convo undo` brings {them} back.");
            }
            Self::FilesNotBrought(count) => {
                let files = if *count == 1 { "file" } else { "files" };
                return write!(
                    f,
                    "What these turns did to {count} {files} is not in the workspace. To have it too, \
                     `convo undo` and run this again with --files."
                );
            }
            Self::AlreadyMerged => {
                "--files brings only the changes of turns that it merges now. If they were merged \
                 without it, `convo undo` that merge first."
            }
            Self::StateTakenBack(keys) => {
                return write!(f, "The state changes with it: {}.", keys.join(", "));
            }
        })
    }
}
