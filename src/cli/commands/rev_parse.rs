use convo::Result;
use serde_json::json;

use crate::cli::shell::Shell;

#[derive(clap::Args)]
pub struct Args {
    /// Turns to look up; a range gives each of its turns, oldest first
    #[arg(value_name = "REV|RANGE", required = true)]
    revisions: Vec<String>,
}

pub fn run(args: Args, shell: &mut Shell) -> Result<()> {
    let repo = shell.repo()?;
    let view = repo.view()?;
    let mut commits = Vec::new();
    for revision in &args.revisions {
        commits.extend(shell.turns(&view, revision)?);
    }
    commits.iter().try_for_each(|commit| {
        shell.result(
            &json!({"id": commit.id, "change": commit.change(), "turn": commit.number()}),
            commit.id,
        )
    })
}
