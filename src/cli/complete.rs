//! Shell completion. The scripts only call back into convo, which answers from its clap definitions and
//! from the store, so that branch and tag names complete too.

use std::env;

use clap::{Command, CommandFactory};
use clap_complete::{ArgValueCandidates, CompleteEnv, CompletionCandidate};
use convo::{Repo, Result, Settings};

use super::Cli;

/// A completion script sets this to its shell's name.
pub const VARIABLE: &str = "CONVO_COMPLETE";

/// If a completion script is asking, answers it and exits.
pub fn answer_shell() {
    CompleteEnv::with_factory(|| with_names(Cli::expanded())).var(VARIABLE).complete();
}

impl Cli {
    /// The definitions with every subcommand's arguments, which are otherwise built only when needed.
    pub fn expanded() -> Command {
        let mut command = Self::command();
        command.build();
        command
    }
}

/// Offers names for each argument that takes one, going by what its value is called.
fn with_names(command: Command) -> Command {
    command.mut_subcommands(with_names).mut_args(|arg| {
        let (branches, tags) =
            match arg.get_value_names().and_then(<[_]>::first).map(|name| name.as_str()) {
                Some("BRANCH") => (true, false),
                Some("TAG") => (false, true),
                Some(name) if name.contains("REV") || matches!(name, "RANGE" | "UPSTREAM") => {
                    (true, true)
                }
                _ => return arg,
            };
        arg.add(ArgValueCandidates::new(move || names(branches, tags).unwrap_or_default()))
    })
}

fn names(with_branches: bool, with_tags: bool) -> Result<Vec<CompletionCandidate>> {
    let repo = match env::var("CONVO_STORE").ok().filter(|store| !store.is_empty()) {
        Some(store) => Repo::open_at(&store.parse()?, Settings::default())?,
        None => Repo::discover(&env::current_dir()?, Settings::default())?,
    };
    let view = repo.view()?;
    let branches = view.branches()?.into_iter().filter(|_| with_branches);
    let tags = view.tags()?.into_iter().filter(|_| with_tags);
    Ok(branches.chain(tags).map(|named| CompletionCandidate::new(named.name)).collect())
}
