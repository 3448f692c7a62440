use std::io::{self, IsTerminal};

use convo::history::Moved;
use convo::history::rewrite::Which;
use convo::repo::FileOptions;
use convo::{Error, Result};

use crate::cli::editor::Editor;
use crate::cli::picker::{self, Choice};
use crate::cli::rewriting::{DryRun, pinned};
use crate::cli::shell::Shell;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    run: DryRun,

    /// Write files even in the middle of an agent's tool call
    #[arg(long)]
    force: bool,
}

pub fn run(args: Args, shell: &mut Shell) -> Result<()> {
    let mut repo = shell.repo()?;
    if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
        return Err(Error::usage("the picker needs a terminal").with_hint(
            "in a script, use `convo reset`, `convo restore` or `convo edit --truncate`",
        ));
    }
    if repo.view()?.check_branch_is_meant().is_err() {
        repo = repo.on(&shell.ask_which_agent(&repo)?);
    }
    // The choice is made on what the picker showed, so it does not hold for turns that come meanwhile.
    let seen = pinned(repo.view()?.resolve("HEAD")?.as_ref());
    let Some(Choice { point, mut how, edits_prompt }) = picker::pick(&repo)? else {
        shell.note("Nothing was changed.");
        return Ok(());
    };
    repo.settings.expect.get_or_insert(seen);
    let dry_run = args.run.dry_run;
    Editor::session(|editor| {
        if let Some(prompt) = point.next.as_ref().filter(|_| edits_prompt) {
            let text = repo.view()?.editable_text(prompt, Which::Main)?;
            how.prompt = Some(editor.edit(&repo, ".md", &text)?);
        }
        let (moved, plan) = repo.rewind(
            &point,
            &how,
            FileOptions { dry_run, force: args.force, ..FileOptions::default() },
        )?;
        let Moved { line, tip, abandoned } = &moved;
        if !how.chat {
            return shell.files_result(&plan, dry_run);
        }
        shell.position_and_files(&repo, line, tip.as_ref(), abandoned.as_ref(), &plan, dry_run)
    })
}
