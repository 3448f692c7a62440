use convo::Result;
use convo::history::rewrite::Rewriting;

use crate::cli::input;
use crate::cli::rewriting::MoveArgs;
use crate::cli::shell::Shell;

#[derive(clap::Args)]
pub struct Args {
    /// The conversation to take turns from; it stays as it is
    #[arg(value_name = "BRANCH")]
    branch: String,

    /// Append this text instead of the turns; `-` reads standard input
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    summary: Option<String>,

    #[command(flatten)]
    run: MoveArgs,
}

pub fn run(args: Args, shell: &mut Shell) -> Result<()> {
    let summary = args.summary.as_deref().map(input::text_or_stdin).transpose()?;
    let repo = shell.repo()?;
    shell.rewrite(&repo, &Rewriting::Merge { branch: args.branch, summary }, args.run.options())
}
