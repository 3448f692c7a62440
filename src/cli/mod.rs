//! The command line: parses arguments, calls the library's verbs, and prints what they return.

mod agents;
mod commands;
mod complete;
mod confirm;
mod editor;
mod files;
mod habits;
mod input;
mod interrupt;
mod output;
mod picker;
mod render;
mod rewriting;
mod sharing;
mod shell;
mod undoing;

use std::process::ExitCode;

use clap::Parser;
use convo::ErrorKind;

use self::commands::Command;
use self::shell::{GlobalArgs, Shell};

const AFTER_HELP: &str = "\
Naming a turn:
  7, main@7              Turn 7 of the current or the named branch; 0 is before the first
  HEAD, main, v1, 42@    HEAD, a branch or a tag; NAME@ is always a branch
  a1b2c3d4, kxqpmzvy     8 or more characters of a commit id or a change id
  REV~3, REV^            Ancestors
  :/text, REV@{KEY=V}    The latest turn with this text, or this metadata
  REV@{link}             The subagent's conversation as that turn left it
  4..9                   After turn 4, through turn 9

Exit codes:
  0  Done
  1  Failed
  2  Wrong usage
  3  A conflict; nothing was changed";

/// Git for conversations with language models and agents
#[derive(Parser)]
#[command(name = "convo", version, after_help = AFTER_HELP, max_term_width = 100)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,

    #[command(flatten)]
    global: GlobalArgs,
}

pub fn main() -> ExitCode {
    if agents::answer_hook() {
        return ExitCode::SUCCESS;
    }
    complete::answer_shell();
    let Cli { command, global } = Cli::try_parse().unwrap_or_else(|error| habits::exit(error));
    let mut shell = Shell::new(global);
    let outcome = shell.enter_directory().and_then(|()| command.run(&mut shell));
    let printed = shell.out.finish();
    match outcome.and(printed) {
        Ok(()) => shell.exit_code,
        Err(error) if shell.out.is_closed() && error.kind() == ErrorKind::Io => shell.exit_code,
        Err(error) => {
            shell.report(&error);
            ExitCode::from(match error.kind() {
                ErrorKind::Usage => 2,
                ErrorKind::Conflict => 3,
                _ => 1,
            })
        }
    }
}
