use convo::Result;
use convo::history::ResetMode;

use crate::cli::shell::Shell;

#[derive(clap::Args)]
pub struct Args {
    /// The turn to go to
    #[arg(value_name = "REV")]
    revision: String,

    /// Put the later messages, state and artifact changes at the front of the queue
    #[arg(long, group = "mode")]
    soft: bool,

    /// Take the files back too; hand edits are saved first
    #[arg(long, group = "mode")]
    hard: bool,
}

pub fn run(args: Args, shell: &mut Shell) -> Result<()> {
    let mode = match args {
        Args { soft: true, .. } => ResetMode::Soft,
        Args { hard: true, .. } => ResetMode::Hard,
        _ => ResetMode::Chat,
    };
    let repo = shell.repo()?;
    let moved = repo.reset(&args.revision, mode)?;
    shell.position(&repo, &moved.line, moved.tip.as_ref(), moved.abandoned.as_ref())
}
