use convo::Result;

use crate::cli::files::FileArgs;
use crate::cli::shell::Shell;

#[derive(clap::Args)]
pub struct Args {
    /// The turns whose changes to take back
    #[arg(value_name = "REV|RANGE")]
    revision: String,

    #[command(flatten)]
    files: FileArgs,
}

pub fn run(args: Args, shell: &mut Shell) -> Result<()> {
    let repo = shell.repo()?;
    let is_range = repo.view()?.resolve_span(&args.revision)?.is_some();
    let (range, plan) =
        repo.transact_files("revert", args.files.options(), |tx| tx.revert(&args.revision))?;
    if is_range {
        shell.covered(&range);
    }
    shell.files_result(&plan, args.files.dry_run)
}
