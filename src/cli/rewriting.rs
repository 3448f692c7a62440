//! What the commands that rewrite have in common: their options, and how they report.

use convo::history::rewrite::{Action, Outcome, RewriteOptions, Rewriting};
use convo::repo::FileOptions;
use convo::report::RewrittenJson;
use convo::store::StoredCommit;
use convo::{Repo, Result, View};

use super::files::FileArgs;
use super::render::commit::gist;
use super::render::{Both, count, files, style};
use super::shell::Shell;

#[derive(clap::Args, Clone, Copy)]
pub struct DryRun {
    /// Print the plan, and change nothing
    #[arg(long)]
    pub dry_run: bool,
}

impl DryRun {
    pub fn options(self) -> RewriteOptions {
        RewriteOptions { dry_run: self.dry_run, ..RewriteOptions::default() }
    }
}

// For the commands that move turns.
#[derive(clap::Args)]
#[command(mut_arg("markers", |arg| arg.requires("files")))]
pub struct MoveArgs {
    /// Merge the moved turns' file changes into the workspace
    #[arg(long)]
    files: bool,

    #[command(flatten)]
    writing: FileArgs,
}

impl MoveArgs {
    pub fn options(&self) -> RewriteOptions {
        let FileOptions { dry_run, on_conflict, force } = self.writing.options();
        RewriteOptions { dry_run, files: self.files, on_conflict, force }
    }
}

/// A name for a turn that will mean the same turn after an editor or another program has run.
pub fn pinned(turn: Option<&StoredCommit>) -> String {
    turn.map_or("0".to_owned(), |commit| commit.id.to_string())
}

/// The repository, held to the branch that is current now, wherever HEAD goes meanwhile.
pub fn held(view: &View) -> Result<Repo> {
    view.check_branch_is_meant()?;
    Ok(view.line().branch().map_or_else(|| view.repo().clone(), |branch| view.repo().on(branch)))
}

impl Shell {
    /// Says which turns each range among these revisions covers.
    pub fn cover(&self, repo: &Repo, revisions: &[String]) -> Result<()> {
        let view = repo.view()?;
        for revision in revisions {
            view.resolve_span(revision)?.filter(|range| !range.is_empty()).inspect(|range| {
                self.covered(range);
            });
        }
        Ok(())
    }

    /// Rewrites the current branch, and prints the result.
    pub fn rewrite(
        &mut self,
        repo: &Repo,
        rewriting: &Rewriting,
        options: RewriteOptions,
    ) -> Result<()> {
        let done = repo.rewrite(rewriting, options)?;
        let tip = done.tip.as_ref();
        done.notices.iter().for_each(|notice| self.note(notice));
        if pinned(tip) == pinned(done.old_tip.as_ref()) && done.files.writes.is_empty() {
            self.note("There is nothing to change.");
        }
        if self.wants_json() {
            let files = files::plan_json(&done.files, options.dry_run);
            self.out.json(&Both(RewrittenJson::new(repo, &done)?, files))?;
            return self.report_files(&done.files, options.dry_run);
        }
        if options.dry_run {
            self.plan(&done.outcomes)?;
        }
        if let Some(saved @ 1..) = done.tokens_saved {
            let verb = if options.dry_run { "Would save" } else { "Saved" };
            writeln!(self.out, "{verb} about {}.", count(saved, "token"))?;
        }
        let left = done.abandoned.as_ref();
        self.position_and_files(repo, &done.line, tip, left, &done.files, options.dry_run)
    }

    /// `squash  6 → 5  a1b2c3d4 user: Book me a flight`
    fn plan(&mut self, outcomes: &[Outcome]) -> Result<()> {
        let palette = self.out.palette;
        outcomes.iter().try_for_each(|Outcome { action, source, result }| {
            let (verb, colour) = match action {
                Action::Drop => ("drop", style::REMOVED),
                Action::Squash => ("squash", style::CHANGE),
                Action::Copy => ("copy", style::ADDED),
                Action::Pick | Action::Lead => ("pick", style::QUIET),
            };
            let target = result.map(|(turn, _)| format!("→ {turn}")).unwrap_or_default();
            writeln!(
                self.out,
                "{} {:>3} {target:<6} {} {}",
                palette.paint(colour, format_args!("{verb:<6}")),
                source.number(),
                palette.paint(style::ID, source.id.short()),
                gist(palette, source)
            )
        })
    }
}
