use convo::Result;

use crate::cli::files::UndoArgs;
use crate::cli::shell::Shell;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    files: UndoArgs,
}

pub fn run(args: Args, shell: &mut Shell) -> Result<()> {
    shell.take_back("redo", ["Redid", "Would redo"], &args.files, |tx| tx.redo())
}
