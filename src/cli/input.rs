//! What users hand to a command: files, standard input, and the run of MESSAGES options.

use std::fs;
use std::io::{self, Read};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use clap::{Arg, ArgAction, ArgMatches, Command};
use convo::format::{self, Supplied};
use convo::message::{CallResult, Message};
use convo::object::Role;
use convo::store::LARGEST_BLOB;
use convo::{Context, Error, Result};

/// A file's bytes, or for `-` those of standard input.
pub fn bytes(path: &Path) -> Result<Vec<u8>> {
    static HAS_READ_STDIN: AtomicBool = AtomicBool::new(false);
    let too_large = || Error::invalid(format!("{} is past the limit of 1 GiB", name(path)));
    let source: Box<dyn Read> = if path != "-" {
        let file = fs::File::open(path).context(name(path))?;
        if file.metadata()?.len() > LARGEST_BLOB as u64 {
            return Err(too_large());
        }
        Box::new(file)
    } else if HAS_READ_STDIN.swap(true, Ordering::Relaxed) {
        return Err(Error::usage("`-` is given twice, but standard input can be read only once"));
    } else {
        Box::new(io::stdin())
    };
    let mut bytes = Vec::new();
    source.take(LARGEST_BLOB as u64 + 1).read_to_end(&mut bytes).context(name(path))?;
    if bytes.len() > LARGEST_BLOB { Err(too_large()) } else { Ok(bytes) }
}

/// The text of a file, or for `-` of standard input.
pub fn text(path: &Path) -> Result<String> {
    let (bytes, mut text) = (bytes(path)?, String::new());
    let mut decoder = encoding_rs_io::DecodeReaderBytesBuilder::new();
    decoder
        .utf8_passthru(true)
        .strip_bom(true)
        .build(&bytes[..])
        .read_to_string(&mut text)
        .context(name(path))?;
    Ok(text)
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
                    all.metadata.extend(supplied.metadata);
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
