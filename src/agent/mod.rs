//! Coding agents: recording them as they work, and handing a history back to them.
//!
//! ```text
//! agent ──hook──▶ event ──record──▶ turns, with snapshots ──resume──▶ a new session file ──▶ agent
//! ```
//!
//! What is particular to an agent is in its own file, as one [`Agent`].

mod claude_code;
mod codex;
mod draft;
mod event;
mod failure;
mod gemini_cli;
mod guard;
mod install;
mod ledger;
mod opencode;
mod record;
mod resume;
mod session;
mod settings;
mod status;
mod step;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use self::draft::Draft;
pub use self::event::Event;
use self::event::Kind;
pub use self::failure::Failure;
pub use self::guard::guarded;
use self::install::Wiring;
pub use self::install::{Hooks, Installation};
pub use self::resume::{Handover, Launch};
use crate::format::read::Reader;
use crate::{Error, Result};

/// Every agent that can be recorded and resumed.
pub const AGENTS: &[Agent] =
    &[claude_code::AGENT, codex::AGENT, gemini_cli::AGENT, opencode::AGENT];

/// All that differs from one agent to the next.
#[derive(Debug)]
pub struct Agent {
    /// Also the name of the format of its transcripts.
    pub name: &'static str,
    pub program: &'static str,
    /// The format in which its messages are stored.
    messages: &'static str,
    /// The file of a project that makes it call convo, and how.
    pub settings_file: &'static str,
    wiring: Wiring,
    /// Its hooks. It may ask the user again about any that changes, so these should not.
    events: &'static [(&'static str, Kind)],
    /// A call is in its transcript by the time that a hook hears of it.
    is_punctual: bool,
    /// One process goes from session to session, and does not say that it has left one.
    switches_silently: bool,
    /// The name of a session's branch.
    branch: fn(&str) -> String,
    /// Its folder in the user's home.
    home: fn(Machine) -> Result<PathBuf>,
    /// For an agent that keeps no transcript: brings convo's own up to date, given that folder, the
    /// project's and a session's id. Returns the id of the session that it is a part of, and that one's file.
    mirror: Option<Mirror>,
    /// The transcripts of a project, given that folder and the project's.
    transcripts: fn(&Path, &Path) -> Result<Vec<PathBuf>>,
    /// Writes a new session, and says how to start it.
    write: fn(&mut Draft) -> Result<Launch>,
}

type Mirror = fn(&Path, &Path, &str) -> Result<(String, PathBuf)>;

/// Looks up the environment variables by which agents find their own files.
#[derive(Clone, Copy, Debug)]
pub struct Machine(pub fn(&str) -> Option<OsString>);

impl Agent {
    pub fn named(name: &str) -> Result<&'static Self> {
        AGENTS.iter().find(|agent| agent.name == name).ok_or_else(|| {
            Error::usage(format!("there is no agent named {name:?}")).with_hint(known_agents())
        })
    }

    /// Whether the user seems to have this agent.
    pub fn is_found(&self, project: &Path, machine: Machine) -> bool {
        let own_folder = Path::new(self.settings_file).iter().next().unwrap_or_default();
        machine.has_program(self.program)
            || project.join(own_folder).is_dir()
            || (self.home)(machine).is_ok_and(|home| home.is_dir())
    }

    /// The files of the sessions that it has held in `project`, or in a folder below.
    pub fn transcripts(&self, project: &Path, machine: Machine) -> Result<Vec<PathBuf>> {
        let home = (self.home)(machine)?;
        let mut found = (self.transcripts)(&home, project)?;
        if found.is_empty() {
            let cause = format!("{} has no session of {}", home.display(), project.display());
            return Err(
                Error::not_found(cause).with_hint("`convo import FILE` takes any transcript")
            );
        }
        found.sort();
        Ok(found)
    }

    pub fn reader(&self) -> &'static Reader {
        Reader::named(self.name).expect("every agent's transcripts can be read")
    }
}

impl Machine {
    pub fn has_program(self, program: &str) -> bool {
        let path = self.0("PATH").unwrap_or_default();
        std::env::split_paths(&path).any(|folder| folder.join(program).is_file())
    }

    pub fn path(self, variable: &str) -> Option<PathBuf> {
        self.0(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
    }

    fn is_home(self, folder: &Path) -> bool {
        let home = self.path("HOME").and_then(|home| home.canonicalize().ok());
        home.is_some() && home == folder.canonicalize().ok()
    }

    /// The folder that `variable` names, or else `default` within the user's home.
    fn folder(self, variable: &str, default: &str) -> Result<PathBuf> {
        let folder = self.path(variable).or_else(|| Some(self.path("HOME")?.join(default)));
        folder.ok_or_else(|| Error::not_found(format!("neither {variable} nor HOME is set")))
    }
}

pub fn known_agents() -> String {
    let names: Vec<_> = AGENTS.iter().map(|agent| agent.name).collect();
    format!("the agents are {}", names.join(", "))
}

/// The entries of a folder. One that is not there has none.
fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Whether a folder that an agent names is the project's, or below it.
fn is_within(project: &Path, folder: &str) -> bool {
    let folder = Path::new(folder);
    folder.starts_with(project) || folder.canonicalize().is_ok_and(|real| real.starts_with(project))
}
