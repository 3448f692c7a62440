use convo::Result;
use convo::history::{Moved, ResetMode};
use convo::workspace::Reason;

use crate::cli::files::FileArgs;
use crate::cli::shell::Shell;

#[derive(clap::Args)]
pub struct Args {
    /// The turn to go to
    #[arg(value_name = "REV", default_value = "HEAD")]
    revision: String,

    /// Put the later messages, state and artifact changes, links and metadata at the front of the queue
    #[arg(long, group = "mode")]
    soft: bool,

    /// Take the files back too; hand edits are saved first
    #[arg(long, group = "mode")]
    hard: bool,

    /// With --hard, also take back what unrelated conversations have changed since
    #[arg(long, conflicts_with_all = ["soft", "keep"], requires = "hard")]
    exact: bool,

    /// Take back the agent's changes to the files, and keep hand edits
    #[arg(long, group = "mode")]
    keep: bool,

    #[command(flatten)]
    files: FileArgs,
}

pub fn run(args: Args, shell: &mut Shell) -> Result<()> {
    let mode = match args {
        Args { soft: true, .. } => ResetMode::Soft,
        Args { exact: true, .. } => ResetMode::Exact,
        Args { keep: true, .. } => ResetMode::Keep,
        Args { hard: true, .. } => ResetMode::Hard,
        _ => ResetMode::Chat,
    };
    let repo = shell.repo()?;
    let (moved, plan) =
        repo.transact_files("reset", args.files.options(), |tx| tx.reset(&args.revision, mode))?;
    let Moved { line, tip, abandoned } = &moved;
    shell.position_and_files(
        &repo,
        line,
        tip.as_ref(),
        abandoned.as_ref(),
        &plan,
        args.files.dry_run,
    )?;
    if !args.files.dry_run && plan.skipped.iter().any(|file| file.reason == Reason::OutsideTurns) {
        shell.hint(
            "the files differ from this turn's; `convo restore --from HEAD PATH...` brings those",
        );
    }
    Ok(())
}
