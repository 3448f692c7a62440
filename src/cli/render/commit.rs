//! A commit on one line and as a heading.

use std::fmt::{self, Display};

use convo::object::CommitId;
use convo::repo::{Line, Names};
use convo::report::PositionJson;
use convo::store::StoredCommit;
use convo::workspace::Plan;
use convo::{Repo, Result, View};

use super::{Both, Safe, files, local_time, style};
use crate::cli::output::Palette;
use crate::cli::shell::Shell;

/// Where the current branch is, for marking it among a commit's names.
pub struct Current {
    pub line: Line,
    pub tip: Option<CommitId>,
}

impl Current {
    pub fn of(view: &View) -> Result<Self> {
        Ok(Self { line: view.line().clone(), tip: view.tip_id(view.line())? })
    }

    /// ` (HEAD -> main, retry, tag: v1)`, or nothing.
    pub fn decoration(&self, palette: Palette, commit: CommitId, names: &Names) -> impl Display {
        let mut labels = Vec::new();
        if self.tip == Some(commit) {
            labels.push(
                self.line.branch().map_or("HEAD".to_owned(), |name| format!("HEAD -> {name}")),
            );
        }
        labels.extend(
            names.branches.iter().filter(|name| Some(name.as_str()) != self.line.branch()).cloned(),
        );
        labels.extend(names.tags.iter().map(|name| format!("tag: {name}")));
        fmt::from_fn(move |f| match &labels[..] {
            [] => Ok(()),
            _ => write!(f, " ({})", palette.paint(style::NAME, Safe::line(&labels.join(", ")))),
        })
    }
}

/// `user: Book me a flight`: who speaks, and the first words. A description, which nobody said, stands alone.
pub fn gist(palette: Palette, commit: &StoredCommit) -> impl Display {
    fmt::from_fn(move |f| match commit.facts.description.is_empty() {
        true => said(palette, commit).fmt(f),
        false => Safe::line(commit.gist()).fmt(f),
    })
}

pub fn said(palette: Palette, commit: &StoredCommit) -> impl Display {
    let text = &commit.summary.preview;
    fmt::from_fn(move |f| match commit.speaker() {
        Some(role) => {
            write!(f, "{}: {}", palette.paint(style::role(role), role), Safe::line(text))
        }
        None if text.is_empty() => palette.paint(style::QUIET, "(no messages)").fmt(f),
        None => Safe::line(text).fmt(f),
    })
}

/// `turn 3 (a1b2c3d4) user: Book me a flight`
pub fn brief(palette: Palette, turn: Option<&StoredCommit>) -> impl Display {
    fmt::from_fn(move |f| match turn {
        Some(commit) => {
            let id = palette.paint(style::ID, commit.id.short());
            write!(f, "turn {} ({id}) {}", commit.number(), gist(palette, commit))
        }
        None => f.write_str("turn 0, before the first"),
    })
}

/// `turn 3 a1b2c3d4 kxqpmzvy (main) 2027-01-02 09:30:00 ana`
pub fn heading(palette: Palette, commit: &StoredCommit, decoration: impl Display) -> impl Display {
    fmt::from_fn(move |f| {
        let turn =
            palette.paint(style::HEADING, fmt::from_fn(|f| write!(f, "turn {}", commit.number())));
        let (id, change) = (commit.id.short(), commit.change().short());
        write!(
            f,
            "{turn} {} {}{decoration}",
            palette.paint(style::ID, id),
            palette.paint(style::CHANGE, change)
        )?;
        if let Some(time) = commit.facts.time {
            write!(f, " {}", palette.paint(style::QUIET, local_time(time)))?;
        }
        commit.facts.author.iter().try_for_each(|author| {
            write!(f, " {}", palette.paint(style::QUIET, Safe::line(author)))
        })
    })
}

impl Shell {
    /// The result of a command that moved a branch: where it now is, and what it left behind.
    pub fn position(
        &mut self,
        repo: &Repo,
        line: &Line,
        tip: Option<&StoredCommit>,
        left: Option<&StoredCommit>,
    ) -> Result<()> {
        self.write_position(repo, line, tip, left, None)
    }

    /// As [`Self::position`], for a command that may write files, or be a dry run.
    pub fn position_and_files(
        &mut self,
        repo: &Repo,
        line: &Line,
        tip: Option<&StoredCommit>,
        left: Option<&StoredCommit>,
        plan: &Plan,
        dry_run: bool,
    ) -> Result<()> {
        self.write_position(repo, line, tip, left, Some((plan, dry_run)))?;
        self.report_files(plan, dry_run)
    }

    fn write_position(
        &mut self,
        repo: &Repo,
        line: &Line,
        tip: Option<&StoredCommit>,
        left: Option<&StoredCommit>,
        plan: Option<(&Plan, bool)>,
    ) -> Result<()> {
        let dry_run = plan.is_some_and(|(_, dry_run)| dry_run);
        if self.wants_json() {
            let files = plan.map(|(plan, _)| files::plan_json(plan, dry_run));
            self.out.json(&Both(PositionJson::new(repo, line, tip, left)?, files))?;
        } else {
            let (palette, verb) = (self.out.palette, if dry_run { "would be" } else { "is" });
            let name = palette.paint(style::NAME, line);
            writeln!(self.out, "{name} {verb} at {}", brief(palette, tip))?;
        }
        if dry_run {
            return Ok(());
        }
        left.into_iter().for_each(|left| self.note_left_behind(left));
        self.hint_at_resume(repo, line)
    }

    pub fn note_left_behind(&self, left: &StoredCommit) {
        let (turn, id) = (left.number(), left.id.short());
        self.note(format_args!("Left behind: turn {turn} ({id}). `convo undo` returns to it, and `convo log --all` shows it."));
    }
}
