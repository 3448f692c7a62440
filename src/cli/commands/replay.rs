use std::env;
use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};

use convo::server::Listener;
use convo::server::replay::{Departure, Outcome, Replay, ReplayOptions, Staged};
use convo::{Context, Error, Result};
use serde::Serialize;
use serde_json::json;

use crate::cli::{files, interrupt};

use crate::cli::render::{Safe, count};
use crate::cli::shell::Shell;

/// The variables that point clients at a server, each with the path that its client expects there.
const BASE_URLS: [(&str, &str); 5] = [
    ("OPENAI_BASE_URL", "/v1"),
    ("OPENAI_API_BASE", "/v1"),
    ("ANTHROPIC_BASE_URL", ""),
    ("GOOGLE_GEMINI_BASE_URL", ""),
    ("CONVO_REPLAY_URL", ""),
];
/// Clients want a key, and one that passes the endpoint by must not have a real one.
const KEYS: [&str; 4] = ["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY", "GOOGLE_API_KEY"];
/// These would lead a command to the real store, or to a real model.
const DETOURS: [&str; 6] = [
    "CONVO_STORE",
    "CONVO_BRANCH",
    "ANTHROPIC_AUTH_TOKEN",
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_VERTEX",
    "GOOGLE_GENAI_USE_VERTEXAI",
];
const DEPARTED: u8 = 3;

#[derive(clap::Args)]
#[command(
    after_help = "The address ends in a secret that is new for each run. CONVO_TOKEN sets one that lasts."
)]
pub struct Args {
    /// The last turn of the conversation to answer from
    #[arg(value_name = "REV", default_value = "HEAD")]
    revision: String,

    /// A port, or HOST:PORT on loopback [default: any free port]
    #[arg(long, value_name = "ADDR", default_value = "0", hide_default_value = true)]
    listen: String,

    /// Give the replies in order, whatever is asked
    #[arg(long)]
    loose: bool,

    /// Bring this file or folder, such as node_modules, into the scratch copy as it is now
    #[arg(long, value_name = "PATH", requires = "command")]
    copy: Vec<PathBuf>,

    /// Run this against the endpoint in a scratch copy of the files, and compare it with the record
    #[arg(value_name = "CMD", last = true)]
    command: Vec<OsString>,
}

#[derive(Serialize)]
struct OutcomeJson<'a> {
    same: bool,
    #[serde(flatten)]
    outcome: &'a Outcome,
    exit_code: Option<i32>,
}

pub fn run(args: Args, shell: &mut Shell) -> Result<()> {
    if args.command.is_empty() {
        return replay(&args, None, shell);
    }
    interrupt::in_temporary_folder(|temporary| replay(&args, Some(temporary), shell))
}

/// With a `temporary` folder for its scratch copy, it runs the command.
fn replay(args: &Args, temporary: Option<&Path>, shell: &mut Shell) -> Result<()> {
    let repo = shell.repo()?;
    let tip = repo.view()?.resolve_commit(&args.revision)?;
    let options = ReplayOptions { loose: args.loose, on_departure: Some(tell) };
    let replay = Replay::new(&repo, &tip, options)?;
    let listener = Listener::bind(&args.listen)?.under(Some(super::serve::token()?));
    if !listener.address().ip().is_loopback() {
        let cause = "a replay is not encrypted, so it listens only on loopback";
        return Err(Error::usage(cause).with_hint("give --listen just a port"));
    }
    let url = listener.url();

    let status = if let Some(temporary) = temporary {
        let staged = replay.stage(&repo, &files::paths(&repo, &args.copy)?, temporary)?;
        repo.release();
        let _serving = listener.spawn(replay.routes());
        Some(play(args, &staged, &url, shell)?)
    } else {
        repo.release();
        listener.serve(replay.routes(), || announce(&replay, &url, shell))?;
        None
    };

    let outcome = replay.finish()?;
    if !outcome.keeps_to_record(status.is_some()) {
        shell.exit_code = ExitCode::from(DEPARTED);
    } else if status.is_some_and(|status| !status.success()) {
        shell.exit_code = ExitCode::FAILURE;
    }
    if let Some(failed) = status.filter(|status| !status.success()) {
        shell.warn(format_args!("the command failed ({failed})"));
    }
    if shell.wants_json() {
        let same = outcome.is_same();
        let exit_code = status.and_then(|status| status.code());
        return shell.out.json(&OutcomeJson { same, outcome: &outcome, exit_code });
    }
    report(&outcome, status.is_some(), shell)
}

/// Prints the address as the variables that a client needs.
fn announce(replay: &Replay, url: &str, shell: &mut Shell) -> Result<()> {
    if shell.wants_json() {
        shell.out.json(&json!({"url": url, "replies": replay.replies()}))?;
    } else {
        shell.note(format_args!("Replaying at {url} until Ctrl-C. Point a client at it with:"));
        for (variable, path) in BASE_URLS {
            writeln!(shell.out, "export {variable}={url}{path}")?;
        }
    }
    shell.out.flush()
}

fn tell(departure: &Departure) {
    // With stderr closed there is nobody left to tell.
    let _ = writeln!(io::stderr(), "refused: {}", Safe::lines(&departure.to_string()));
}

fn play(args: &Args, staged: &Staged, url: &str, shell: &Shell) -> Result<ExitStatus> {
    files::warn_of_missing(shell, &staged.missing);
    if !staged.has_files && args.copy.is_empty() {
        shell.note("No files were recorded, so the command starts in an empty folder.");
        shell.hint("`--copy .` brings this folder's files along");
    }
    let mut command = Command::new(&args.command[0]);
    command.args(&args.command[1..]).current_dir(&staged.folder).env("PWD", &staged.folder);
    command.envs(BASE_URLS.map(|(variable, path)| (variable, format!("{url}{path}"))));
    command.envs(KEYS.map(|variable| (variable, "convo-replay")));
    for variable in DETOURS {
        command.env_remove(variable);
    }
    let unproxied = env::var("no_proxy").or_else(|_| env::var("NO_PROXY")).unwrap_or_default();
    if unproxied != "*" {
        let hosts = format!("{unproxied},127.0.0.1");
        command.envs(["no_proxy", "NO_PROXY"].map(|name| (name, hosts.trim_start_matches(','))));
    }
    if shell.wants_json() {
        command.stdout(io::stderr());
    }
    interrupt::status(&mut command)
        .context(format_args!("cannot run {}", Path::new(&args.command[0]).display()))
}

fn report(outcome: &Outcome, ran_command: bool, shell: &mut Shell) -> Result<()> {
    let Outcome { replies, unasked, departures, tolerated, files } = outcome;
    let mut facts = vec![format!("{} of {replies} replies given", replies - unasked.len())];
    if !departures.is_empty() {
        facts.push(format!("{} refused", count(departures.len(), "request")));
    }
    if *tolerated > 0 {
        facts.push(format!("{} unlike the record", count(*tolerated, "request")));
    }
    facts.extend(unasked.first().map(|turn| format!("turn {turn} never asked for")));
    let verdict = if outcome.has_same_messages() { "as recorded" } else { "not as recorded" };
    writeln!(shell.out, "Messages: {verdict} ({})", facts.join(", "))?;
    match files.as_deref() {
        None if ran_command => writeln!(shell.out, "Files: no snapshot to compare with"),
        None => Ok(()),
        Some([]) => writeln!(shell.out, "Files: as recorded"),
        Some(files) => {
            writeln!(shell.out, "Files: not as recorded")?;
            for file in files {
                writeln!(shell.out, "    {:9}  {}", file.change, Safe::line(&file.path))?;
            }
            files.iter().try_for_each(|file| write!(shell.out, "{}", Safe::lines(&file.patch)))
        }
    }
}
