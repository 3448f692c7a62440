use convo::Result;

use crate::cli::shell::Shell;

#[derive(clap::Args)]
pub struct Args {}

pub fn run(Args {}: Args, shell: &mut Shell) -> Result<()> {
    let repo = shell.repo()?;
    shell.operation_result(&repo, "Undid", &repo.undo()?)
}
