use convo::Result;
use convo::history::rewrite::Rewriting;

use crate::cli::rewriting::DryRun;
use crate::cli::shell::Shell;

#[derive(clap::Args)]
pub struct Args {
    /// The turns to take out of the conversation
    #[arg(value_name = "REV|RANGE", required = true)]
    ranges: Vec<String>,

    #[command(flatten)]
    run: DryRun,
}

pub fn run(args: Args, shell: &mut Shell) -> Result<()> {
    let repo = shell.repo()?;
    shell.cover(&repo, &args.ranges)?;
    shell.rewrite(&repo, &Rewriting::Drop { ranges: args.ranges }, args.run.options())
}
