use std::path::PathBuf;

use convo::Result;
use convo::history::Scope;

use crate::cli::files::{self, FileArgs};
use crate::cli::shell::Shell;

#[derive(clap::Args)]
pub struct Args {
    /// The turn whose files to bring back, or saved@{N} for those that operation N replaced [default with PATH: HEAD]
    #[arg(long, value_name = "REV", visible_alias = "source", required_unless_present = "paths")]
    from: Option<String>,

    /// Only these files or folders
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// Also take back what unrelated conversations have changed since
    #[arg(long)]
    exact: bool,

    #[command(flatten)]
    files: FileArgs,
}

pub fn run(args: Args, shell: &mut Shell) -> Result<()> {
    let repo = shell.repo()?;
    let paths = files::paths(&repo, &args.paths)?;
    let scope = match &paths[..] {
        [] if args.exact => Scope::Exact,
        [] => Scope::Own,
        paths => Scope::Paths(paths),
    };
    let from = args.from.as_deref().unwrap_or("HEAD");
    let ((), plan) =
        repo.transact_files("restore", args.files.options(), |tx| tx.restore(from, scope))?;
    shell.files_result(&plan, args.files.dry_run)
}
