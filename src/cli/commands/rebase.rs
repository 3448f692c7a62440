use std::path::PathBuf;

use convo::history::rewrite::{Rewriting, Todo, Verb};
use convo::object::Role;
use convo::store::StoredCommit;
use convo::{Context, Result};

use crate::cli::editor::Editor;
use crate::cli::input;
use crate::cli::render::Safe;
use crate::cli::rewriting::{MoveArgs, held, pinned};
use crate::cli::shell::Shell;

const INSTRUCTIONS: &str = "
# The turns are replayed from the top. Lines may be reordered.
#
#   p, pick     keep the turn
#   d, drop     take it out, as removing its line does
#   e, edit     change its prompt or reply
#   s, squash   add it to the turn above
#   r, reword   change its description
#
# An empty list changes nothing.";

#[derive(clap::Args)]
pub struct Args {
    /// The turns that this conversation lacks are the ones to move
    #[arg(value_name = "UPSTREAM")]
    upstream: String,

    /// Put them after this turn [default: UPSTREAM]
    #[arg(long, value_name = "REV")]
    onto: Option<String>,

    /// Edit the list of turns first: pick, drop, edit, squash, reword or reorder them
    #[arg(short, long)]
    interactive: bool,

    /// Take that list from a file; `-` reads standard input
    #[arg(long, value_name = "FILE", conflicts_with = "interactive")]
    todo: Option<PathBuf>,

    #[command(flatten)]
    run: MoveArgs,
}

pub fn run(args: Args, shell: &mut Shell) -> Result<()> {
    let given = args.todo.as_deref().map(input::text).transpose()?;
    let (repo, options) = (shell.repo()?, args.run.options());
    let view = repo.view()?;
    let wants_list = args.interactive || given.is_some();
    let turns = if args.interactive {
        view.turns_to_rebase(&args.upstream, args.onto.as_deref())?
    } else {
        Vec::new()
    };
    if !wants_list || args.interactive && turns.is_empty() {
        let Args { upstream, onto, .. } = args;
        return shell.rewrite(&repo, &Rewriting::Rebase { upstream, onto, todo: None }, options);
    }
    let pin = |revision: &str| view.resolve(revision).map(|turn| pinned(turn.as_ref()));
    let (upstream, onto) = (pin(&args.upstream)?, args.onto.as_deref().map(pin).transpose()?);
    let (repo, written_at) = (held(&view)?, view.tip_id(view.line())?);
    Editor::session(|editor| {
        let mut edit = |suffix: &str, text: &str| editor.edit(&repo, suffix, text);
        let text = given.map_or_else(|| edit("-todo", &list(&turns)), Ok)?;
        let name = args.todo.as_deref().map_or("the list".to_owned(), input::name);
        // The view is older than the editor, so turn numbers mean what they did in the list.
        let mut todo = Todo { written_at, ..view.read_todo(&text).context(name)? };
        for line in &mut todo.lines {
            if let Verb::Edit(text) | Verb::Reword(text) = &mut line.verb {
                *text = edit(&format!("-turn-{}.md", line.turn.number()), text)?;
            }
        }
        shell.rewrite(&repo, &Rewriting::Rebase { upstream, onto, todo: Some(todo) }, options)
    })
}

fn list(turns: &[StoredCommit]) -> String {
    let line = |turn: &StoredCommit| {
        let speaker = turn.speaker().map_or("", Role::name);
        format!("pick {:<4} # {speaker:<9} {}\n", turn.number(), Safe::line(&turn.summary.preview))
    };
    turns.iter().map(line).collect::<String>() + INSTRUCTIONS
}
