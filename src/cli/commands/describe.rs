use convo::Result;
use convo::history::rewrite::Rewriting;

use crate::cli::editor::Editor;
use crate::cli::input;
use crate::cli::rewriting::{DryRun, held, pinned};
use crate::cli::shell::Shell;

#[derive(clap::Args)]
pub struct Args {
    /// The turn to describe
    #[arg(value_name = "REV", default_value = "HEAD")]
    revision: String,

    /// The description, instead of opening an editor; `-` reads standard input
    #[arg(short = 'm', long, value_name = "TEXT", allow_hyphen_values = true)]
    description: Option<String>,

    #[command(flatten)]
    run: DryRun,
}

pub fn run(args: Args, shell: &mut Shell) -> Result<()> {
    let given = args.description.as_deref().map(input::text_or_stdin).transpose()?;
    let (repo, options) = (shell.repo()?, args.run.options());
    if let Some(description) = given {
        return shell.rewrite(
            &repo,
            &Rewriting::Describe { revision: args.revision, description },
            options,
        );
    }
    let view = repo.view()?;
    let (repo, turn) = (held(&view)?, view.own_turn(&args.revision)?);
    Editor::session(|editor| {
        let description = editor.edit(&repo, ".txt", &turn.facts.description)?;
        shell.rewrite(
            &repo,
            &Rewriting::Describe { revision: pinned(Some(&turn)), description },
            options,
        )
    })
}
