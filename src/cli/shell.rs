//! What every command gets: the global options, the repository, and somewhere to print.

use std::env;
use std::fmt::Display;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use convo::repo::{Operation, Purpose, TurnRange};
use convo::store::StoredCommit;
use convo::{Context, Error, Repo, Result, Settings, View};

use super::output::{Output, Palette};
use super::render::{Safe, style};

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Global options")]
pub struct GlobalArgs {
    /// Run as if in DIR
    #[arg(short = 'C', global = true, value_name = "DIR")]
    directory: Option<PathBuf>,

    /// Use BRANCH as the current branch, and leave HEAD alone
    #[arg(
        long,
        global = true,
        value_name = "BRANCH",
        env = "CONVO_BRANCH",
        hide_env_values = true
    )]
    on: Option<String>,

    /// Use this store, a folder or a postgres:// URL, with no workspace
    #[arg(
        long,
        global = true,
        value_name = "PATH|URL",
        env = "CONVO_STORE",
        hide_env_values = true
    )]
    store: Option<String>,

    /// Print results as JSON, and lists as JSON Lines
    #[arg(long, global = true)]
    json: bool,

    /// Exit 3 unless the branch to be moved is at this commit id
    #[arg(long, global = true, value_name = "ID")]
    expect: Option<String>,
}

pub struct Shell {
    global: GlobalArgs,
    /// Results. All else goes through [`Self::note`].
    pub out: Output,
    /// For a command that did its work but has something to signal.
    pub exit_code: ExitCode,
}

impl Shell {
    pub fn new(global: GlobalArgs) -> Self {
        Self { global, out: Output::new(), exit_code: ExitCode::SUCCESS }
    }

    pub fn enter_directory(&self) -> Result<()> {
        self.global
            .directory
            .as_ref()
            .map_or(Ok(()), |path| env::set_current_dir(path).context(path.display()))
    }

    pub fn wants_json(&self) -> bool {
        self.global.json
    }

    /// The store that the user named, if any.
    pub fn store(&self) -> Option<&str> {
        self.global.store.as_deref().filter(|store| !store.is_empty())
    }

    pub fn settings(&self) -> Result<Settings> {
        let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
        let time = variable("CONVO_TIME")
            .map(|time| time.parse::<jiff::Timestamp>().map_err(Error::usage));
        // An empty variable counts as unset, but an empty --on is a script's mistake.
        let is_unset = |name: &String| {
            name.is_empty() && env::var_os("CONVO_BRANCH").is_some_and(|set| set.is_empty())
        };
        Ok(Settings {
            branch: self.global.on.clone().filter(|name| !is_unset(name)),
            expect: self.global.expect.clone(),
            author: variable("CONVO_AUTHOR"),
            time: time.transpose().context("CONVO_TIME")?.map(Into::into),
            home: env::var_os("HOME").map(PathBuf::from),
            config_home: variable("XDG_CONFIG_HOME").map(PathBuf::from),
            progress: Some(super::files::show_progress),
        })
    }

    /// Opens the repository. Read standard input first: what writes to it may be waiting for the store.
    pub fn repo(&mut self) -> Result<Repo> {
        let repo = match self.store() {
            Some(store) => Repo::open_at(&store.parse()?, self.settings()?)?,
            None => Repo::discover(&env::current_dir()?, self.settings()?)?,
        };
        if repo.store().engine().is_exclusive() {
            self.out.hold();
        }
        repo.catch_up();
        if let Some(Operation { number, command, purpose, .. }) = repo.unfinished_restore()? {
            self.warn(format_args!(
                "operation {number} ({command}) was interrupted while it was writing files"
            ));
            let verb = if let Purpose::Undo(_) = purpose { "redo" } else { "undo" };
            self.hint(format_args!(
                "`convo {verb}` or `convo op revert {number}` brings back the files from before it"
            ));
        }
        Ok(repo)
    }

    /// The one turn or the range that `revision` names, oldest first. It says what a range covered.
    pub fn turns(&self, view: &View, revision: &str) -> Result<Vec<StoredCommit>> {
        match view.resolve_span(revision)? {
            Some(range) => self.covered(&range).turns(view),
            None => Ok(vec![view.resolve_commit(revision)?]),
        }
    }

    /// Says which turns a range covered, since `4..9` is easily misread.
    pub fn covered<'a>(&self, range: &'a TurnRange) -> &'a TurnRange {
        self.note(format_args!("The range covers {range}."));
        range
    }

    /// Prints `json` if it was asked for, and else a line for people.
    pub fn result(&mut self, json: &impl serde::Serialize, text: impl Display) -> Result<()> {
        if self.wants_json() { self.out.json(json) } else { writeln!(self.out, "{text}") }
    }

    /// Tells the user something that is not a result.
    pub fn note(&self, text: impl Display) {
        // With stderr closed there is nobody left to tell.
        let _ = io::stderr().write_all(format!("{}\n", Safe::lines(&text.to_string())).as_bytes());
    }

    pub fn hint(&self, text: impl Display) {
        self.labelled(style::HINT, "hint:", &text.to_string());
    }

    pub fn warn(&self, text: impl Display) {
        self.labelled(style::WARNING, "warning:", &text.to_string());
    }

    pub fn report(&self, error: &Error) {
        self.labelled(style::ERROR, "error:", &error.to_string());
        error.hint().into_iter().for_each(|hint| self.hint(hint));
    }

    fn labelled(&self, style: anstyle::Style, label: &str, text: &str) {
        let line =
            format!("{} {}\n", Palette::of(&io::stderr()).paint(style, label), Safe::lines(text));
        let _ = io::stderr().write_all(line.as_bytes());
    }
}
