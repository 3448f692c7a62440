use convo::Result;
use convo::repo::{FileOptions, Line};

use crate::cli::shell::Shell;

#[derive(clap::Args)]
pub struct Args {
    /// A branch to switch to, `-` for the one before, or any other turn to detach HEAD at
    #[arg(value_name = "REV", required_unless_present = "new_branch")]
    revision: Option<String>,

    /// Make this branch at REV, and switch to it
    #[arg(short = 'b', short_alias = 'c', value_name = "NAME")]
    new_branch: Option<String>,

    /// Bring that turn's files too; hand edits are saved first
    #[arg(long)]
    files: bool,

    /// Print what would happen, and change nothing
    #[arg(long)]
    dry_run: bool,

    /// Write files even in the middle of an agent's tool call
    #[arg(long, requires = "files")]
    force: bool,
}

pub fn run(args: Args, shell: &mut Shell) -> Result<()> {
    let repo = shell.repo()?;
    let revision = args.revision.as_deref().unwrap_or("HEAD");
    let options =
        FileOptions { dry_run: args.dry_run, force: args.force, ..FileOptions::default() };
    let (done, plan) = repo.transact_files("checkout", options, |tx| {
        let done = match &args.new_branch {
            Some(name) => tx.checkout_new(name, revision)?,
            None => tx.checkout(revision)?,
        };
        if args.files {
            tx.bring_files(&done)?;
        }
        Ok(done)
    })?;
    let (tip, left) = (done.tip.as_ref(), done.abandoned.as_ref());
    shell.position_and_files(&repo, &done.line, tip, left, &plan, args.dry_run)?;
    if args.dry_run {
        return Ok(());
    }
    if !args.files && repo.view()?.files_differ_from(tip)? {
        shell.hint("the files differ from this turn's; `convo checkout HEAD --files` brings those");
    }
    match &repo.settings.branch {
        Some(on) if done.line.branch() != Some(on) => {
            shell.warn(format_args!("HEAD moved, but --on or CONVO_BRANCH still selects {on}"))
        }
        _ if done.line == Line::Detached => {
            shell.hint("you can commit here; `convo checkout -b NAME` gives this path a name")
        }
        _ => {}
    }
    Ok(())
}
