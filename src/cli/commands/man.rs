use std::path::PathBuf;

use clap::CommandFactory;
use convo::{Context, Result};

use crate::cli::Cli;
use crate::cli::shell::Shell;

#[derive(clap::Args)]
pub struct Args {
    /// Where to write them, such as ~/.local/share/man/man1
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

pub fn run(Args { folder }: Args, shell: &mut Shell) -> Result<()> {
    std::fs::create_dir_all(&folder).context(folder.display())?;
    clap_mangen::generate_to(Cli::command(), &folder).context(folder.display())?;
    shell.note(format_args!("Wrote the manual pages to {}", folder.display()));
    Ok(())
}
