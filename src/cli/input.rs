//! What users hand to a command: files, standard input, and the run of MESSAGES options.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use clap::{Arg, ArgAction, ArgMatches, Command};
use convo::format::{self, Supplied};
use convo::message::{CallResult, Message};
use convo::object::Role;
use convo::{Context, Error, Result};

/// A file's bytes, or for `-` those of standard input.
pub fn bytes(path: &Path) -> Result<Vec<u8>> {
    static HAS_READ_STDIN: AtomicBool = AtomicBool::new(false);
    let file = if path != "-" {
        File::open(path)
    } else if HAS_READ_STDIN.swap(true, Ordering::Relaxed) {
        return Err(Error::usage("`-` is given twice, but standard input can be read only once"));
    } else {
        io::stdin().as_fd().try_clone_to_owned().map(File::from)
    };
    format::read_whole(file.context(name(path))?).context(name(path))
}

/// The text of a file, or for `-` of standard input.
pub fn text(path: &Path) -> Result<String> {
    format::decode(&bytes(path)?).context(name(path))
}

/// An option's own text, or for `-` that of standard input.
pub fn text_or_stdin(value: &str) -> Result<String> {
    if value == "-" { text(Path::new(value)) } else { Ok(value.to_owned()) }
}

/// What to call an input in an error.
pub fn name(path: &Path) -> String {
    if path == "-" { "standard input".to_owned() } else { path.display().to_string() }
}

/// Parses `KEY=VALUE` for clap.
pub fn pair(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((key, value)) if !key.is_empty() => Ok((key.to_owned(), value.to_owned())),
        _ => Err("it needs a name, then `=`"),
    }
}

/// The MESSAGES options in the order given, which clap's derive cannot keep.
pub struct Messages(Vec<(&'static str, String)>);

const OPTIONS: [(&str, &str, &str); 5] = [
    ("system", "TEXT", "A system message; `-` as any TEXT reads standard input"),
    ("user", "TEXT", "A user message"),
    ("assistant", "TEXT", "An assistant message"),
    ("tool-result", "ID=TEXT", "The result of the tool call with this id"),
    ("file", "FILE", "JSON: a message, an array, JSON Lines or a provider's whole response"),
];

impl Messages {
    pub fn read(&self) -> Result<Supplied> {
        let mut all = Supplied::default();
        for (option, value) in &self.0 {
            let message = match *option {
                "system" => Message::text(Role::System, text_or_stdin(value)?),
                "user" => Message::text(Role::User, text_or_stdin(value)?),
                "assistant" => Message::text(Role::Assistant, text_or_stdin(value)?),
                "tool-result" => {
                    let (id, text) = value
                        .split_once('=')
                        .ok_or_else(|| Error::usage("--tool-result takes ID=TEXT"))?;
                    Message::result(CallResult::text(id, text_or_stdin(text)?))
                }
                _ => {
                    let path = Path::new(value);
                    let supplied = format::read_messages(&bytes(path)?).context(name(path))?;
                    all.records.extend(supplied.records);
                    format::join_metadata(&mut all.metadata, supplied.metadata);
                    continue;
                }
            };
            all.records.extend(format::compose(&message));
        }
        Ok(all)
    }
}

impl clap::Args for Messages {
    fn augment_args(command: Command) -> Command {
        command.args(OPTIONS.map(|(option, value, help)| {
            let arg = Arg::new(option)
                .long(option)
                .value_name(value)
                .help(help)
                .action(ArgAction::Append);
            let arg =
                arg.allow_hyphen_values(true).help_heading("Messages, kept in the order given");
            if option == "file" {
                arg.short('F').value_hint(clap::ValueHint::FilePath)
            } else {
                arg
            }
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for Messages {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut given = Vec::new();
        for (option, ..) in OPTIONS {
            let values = matches.get_many::<String>(option).into_iter().flatten();
            let positions = matches.indices_of(option).into_iter().flatten();
            given.extend(
                positions.zip(values).map(|(position, value)| (position, (option, value.clone()))),
            );
        }
        given.sort();
        Ok(Self(given.into_iter().map(|(_, message)| message).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|messages| *self = messages)
    }
}
