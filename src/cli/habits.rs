//! What to tell someone who has typed a git command that convo lacks. Clap's own tips go by spelling,
//! and would send `reflog` to `redo`.

use std::{env, process};

use clap::CommandFactory;
use clap::error::{ContextKind, ErrorKind};

use super::Cli;
use super::shell::{GlobalArgs, Shell};

/// Stands for any word that is no option.
const VALUE: &str = "VALUE";

/// A command, the arguments that it refuses, and what to do instead. With none, there is no such command.
#[rustfmt::skip]
const HINTS: &[(&str, &[&str], &str)] = &[
    ("reflog", &[], "`convo op log` lists every operation"),
    ("fetch", &[], "`convo pull` brings new turns, and never merges"),
    ("stash", &[], "there is no need: commands that write files save hand edits first"),
    ("add", &[VALUE, "-A", "--all", "-u", "-p"], "files need no staging, since each commit snapshots them all; `convo add --user TEXT` queues a message"),
    ("commit", &["-a", "--all"], "files need no staging, since each commit snapshots them all"),
    ("commit", &[VALUE], "a message needs its speaker, as in `convo commit --user TEXT`"),
    ("diff", &["--cached", "--staged"], "files are not staged; `convo queue` lists the queued messages"),
    ("diff", &["--name-status"], "`convo diff --name-only` names the changed files"),
    ("tag", &["-a", "--annotate"], "`convo tag NAME -m TEXT` makes a tag with a note"),
    ("restore", &["--from <REV>"], "`convo restore PATH` takes back changes that no turn has yet"),
    ("push", &["-u", "--set-upstream"], "a branch needs no upstream: `convo push` sends it under its own name"),
    ("rebase", UNFINISHED, ALL_OR_NOTHING),
    ("merge", UNFINISHED, ALL_OR_NOTHING),
    ("cherry-pick", UNFINISHED, ALL_OR_NOTHING),
];
const UNFINISHED: &[&str] = &["--abort", "--continue", "--skip"];
const ALL_OR_NOTHING: &str = "a rewrite completes or changes nothing; `convo undo` takes one back";

/// Ends the process as clap would, with a hint in place of any tip that would mislead.
pub fn exit(mut error: clap::Error) -> ! {
    if error.kind() == ErrorKind::UnknownArgument {
        // It says how to pass an unknown option as a value.
        error.remove(ContextKind::Suggested);
    }
    let Some(hint) = hint(&error) else { error.exit() };
    for tip in [ContextKind::SuggestedArg, ContextKind::SuggestedSubcommand, ContextKind::Suggested]
    {
        error.remove(tip);
    }
    let _ = error.print();
    Shell::new(GlobalArgs::default()).hint(hint);
    process::exit(error.exit_code())
}

fn hint(error: &clap::Error) -> Option<&'static str> {
    let (command, refused) = match error.get(ContextKind::InvalidSubcommand) {
        Some(command) => (command.to_string(), None),
        None => {
            let refused = error.get(ContextKind::InvalidArg)?.to_string();
            let parsed = Cli::command().ignore_errors(true).try_get_matches_from(env::args_os());
            let refused = if refused.starts_with('-') { refused } else { VALUE.to_owned() };
            (parsed.ok()?.subcommand_name()?.to_owned(), Some(refused))
        }
    };
    let is_meant = |arguments: &[&str]| {
        refused.as_deref().map_or(arguments.is_empty(), |refused| arguments.contains(&refused))
    };
    let found = HINTS.iter().find(|(name, arguments, _)| *name == command && is_meant(arguments));
    found.map(|(.., hint)| *hint)
}
