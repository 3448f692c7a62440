use convo::Result;
use convo::report::PrunedJson;

use crate::cli::render::commit::brief;
use crate::cli::shell::Shell;

#[derive(clap::Args)]
pub struct Args {
    /// Any turn of the abandoned path
    #[arg(value_name = "REV")]
    revision: String,

    /// Print what would be dropped, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub fn run(args: Args, shell: &mut Shell) -> Result<()> {
    let verb = if args.dry_run { "Would drop" } else { "Dropped" };
    shell.repo()?.prune(&args.revision, args.dry_run)?.iter().try_for_each(|tip| {
        let text = format!("{verb} the path that ends at {}", brief(shell.out.palette, Some(tip)));
        shell.result(&PrunedJson::new(tip), text)
    })
}
