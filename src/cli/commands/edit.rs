use convo::Result;
use convo::history::rewrite::{RewriteOptions, Rewriting, Which};

use crate::cli::editor::Editor;
use crate::cli::input;
use crate::cli::rewriting::{DryRun, held, pinned};
use crate::cli::shell::Shell;

#[derive(clap::Args)]
pub struct Args {
    /// The turn whose prompt or reply to change
    #[arg(value_name = "REV")]
    revision: String,

    /// The new text, instead of opening an editor; `-` reads standard input
    #[arg(long, allow_hyphen_values = true)]
    text: Option<String>,

    /// Change the turn's Nth message, counting from 1
    #[arg(long, value_name = "N")]
    message: Option<usize>,

    /// Change the system prompt in force; an empty text removes it
    #[arg(long, conflicts_with = "message")]
    system: bool,

    /// Leave the later turns behind, to ask again
    #[arg(long)]
    truncate: bool,

    /// With --truncate, also take the files back to that turn; hand edits are saved first
    #[arg(long, requires = "truncate")]
    files: bool,

    /// Write files even in the middle of an agent's tool call
    #[arg(long, requires = "files")]
    force: bool,

    #[command(flatten)]
    run: DryRun,
}

pub fn run(args: Args, shell: &mut Shell) -> Result<()> {
    let given = args.text.as_deref().map(input::text_or_stdin).transpose()?;
    let which = Which::new(args.system, args.message)?;
    let (repo, options) = (
        shell.repo()?,
        RewriteOptions { files: args.files, force: args.force, ..args.run.options() },
    );
    let Args { revision, truncate, .. } = args;
    if let Some(text) = given {
        return shell.rewrite(&repo, &Rewriting::Edit { revision, which, text, truncate }, options);
    }
    let view = repo.view()?;
    let (repo, turn) = (held(&view)?, view.own_turn(&revision)?);
    let text = view.editable_text(&turn, which)?;
    Editor::session(|editor| {
        let (revision, text) = (pinned(Some(&turn)), editor.edit(&repo, ".md", &text)?);
        shell.rewrite(&repo, &Rewriting::Edit { revision, which, text, truncate }, options)
    })
}
