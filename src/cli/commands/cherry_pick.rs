use convo::Result;
use convo::history::rewrite::Rewriting;

use crate::cli::rewriting::MoveArgs;
use crate::cli::shell::Shell;

#[derive(clap::Args)]
pub struct Args {
    /// The turns to copy, in this order
    #[arg(value_name = "REV|RANGE", required = true)]
    ranges: Vec<String>,

    #[command(flatten)]
    run: MoveArgs,
}

pub fn run(args: Args, shell: &mut Shell) -> Result<()> {
    let repo = shell.repo()?;
    shell.cover(&repo, &args.ranges)?;
    shell.rewrite(&repo, &Rewriting::CherryPick { ranges: args.ranges }, args.run.options())
}
