//! Which agents are at work in the project's folder, and the rules that keep commands out of their way.
//!
//! This is a fact about running processes and no part of history, so it is a plain file beside the
//! store. Losing it loses no turn. A session counts only while its process runs, so an agent that is
//! killed leaves no rule in force.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use bincode::{Decode, Encode};
use rustix::process::{Pid, test_kill_process};

use super::{Purpose, Repo, Transaction, View};
use crate::object::{CommitId, codec};
use crate::{Context, Error, Result};

const ROSTER_FILE: &str = "agents";
const LOCK_FILE: &str = "agents.lock";
/// How many sessions that have ended are remembered.
const MOST_ENDED: usize = 32;

/// The latest sessions, in the order in which they were last prompted.
#[derive(Clone, Debug, Default, Encode, Decode)]
pub struct Roster {
    pub sessions: Vec<Session>,
}

/// One conversation of one agent.
#[derive(Clone, Debug, Default, Encode, Decode)]
pub struct Session {
    pub agent: String,
    pub id: String,
    pub branch: String,
    /// The last turn that the agent knows of.
    pub tip: Option<CommitId>,
    pub transcript: Option<PathBuf>,
    /// How long the transcript was when it was last recorded.
    pub length: u64,
    pub process: Option<Process>,
    /// It is answering a prompt.
    pub is_busy: bool,
    /// The tool calls that have begun and not ended.
    pub calls: Vec<String>,
    /// A call ended unseen, so what has changed on disk since may be its doing.
    pub has_lost_call: bool,
}

/// A process, told from a later one with its id where the system allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Process {
    id: i32,
    started: Option<u64>,
}

impl Process {
    /// The process with this id, if it is running.
    pub fn find(id: i32) -> Option<Self> {
        let Ok(stat) = fs::read_to_string(format!("/proc/{id}/stat")) else {
            let pid = Pid::from_raw(id.max(0))?;
            return test_kill_process(pid).is_ok().then_some(Self { id, started: None });
        };
        // After the name come the state, 18 other fields and the start time.
        let mut fields = stat.rsplit_once(") ")?.1.split(' ');
        fields.next().filter(|state| *state != "Z")?;
        Some(Self { id, started: fields.nth(18)?.parse().ok() })
    }
}

impl Session {
    pub fn is_live(&self) -> bool {
        self.process.is_some_and(|process| Process::find(process.id) == Some(process))
    }

    pub fn is_calling(&self) -> bool {
        !self.calls.is_empty() && self.is_live()
    }
}

impl Roster {
    /// The live sessions, the last prompted first, and one for each branch.
    pub fn live(&self) -> Vec<&Session> {
        let mut live = Vec::<&Session>::new();
        for session in self.sessions.iter().rev() {
            if live.iter().all(|later| later.branch != session.branch) && session.is_live() {
                live.push(session);
            }
        }
        live
    }
}

/// The right to change the roster. It ends with its process.
pub struct RosterLock {
    path: PathBuf,
    _lock: File,
}

impl RosterLock {
    pub fn save(&self, roster: &Roster) -> Result<()> {
        let mut surplus = roster.sessions.len().saturating_sub(MOST_ENDED);
        let mut kept = roster.clone();
        kept.sessions.retain(|session| {
            let is_forgotten = surplus > 0 && !session.is_live();
            surplus -= usize::from(is_forgotten);
            !is_forgotten
        });
        let file = lock(&self.path)?;
        let bytes = codec::encode(&(
            self.path.as_os_str().as_encoded_bytes(),
            file.metadata()?.ino(),
            kept,
        ));
        file.write_all_at(&bytes, 0).context(self.path.display())?;
        file.set_len(bytes.len() as u64).context(self.path.display())
    }
}

fn lock(path: &Path) -> Result<File> {
    let file = File::options().write(true).create(true).truncate(false).open(path);
    file.and_then(|file| file.lock().map(|()| file)).context(path.display())
}

impl Repo {
    /// Where no agent was ever recorded, this costs one failed `open`.
    pub fn roster(&self) -> Roster {
        let read = || {
            let path = self.project().and(self.folder())?.join(ROSTER_FILE);
            let (mut file, mut bytes) = (File::open(&path).ok()?, Vec::new());
            file.lock_shared().and_then(|()| file.read_to_end(&mut bytes)).ok()?;
            let (written_at, inode, roster): (Vec<u8>, u64, Roster) = codec::decode(&bytes).ok()?;
            // A project that was moved keeps its agents. Those in a copy's roster work elsewhere.
            (written_at == path.as_os_str().as_encoded_bytes()
                || inode == file.metadata().ok()?.ino())
            .then_some(roster)
        };
        read().unwrap_or_default()
    }

    /// Waits for any other recording in this project to end.
    pub fn lock_roster(&self) -> Result<RosterLock> {
        let (_, folder) = self.project_and_folder()?;
        self.release();
        Ok(RosterLock { path: folder.join(ROSTER_FILE), _lock: lock(&folder.join(LOCK_FILE))? })
    }
}

impl View<'_> {
    /// Fails if the current branch may be so only because, of several live agents, its own was prompted last.
    pub fn check_branch_is_meant(&self) -> Result<()> {
        if self.repo().settings.branch.is_some() || self.line().branch().is_none() {
            return Ok(());
        }
        let roster = self.repo().roster();
        let live @ [_, _, ..] = &roster.live()[..] else { return Ok(()) };
        let names = live.iter().map(|one| format!("\n    {} ({})", one.branch, one.agent));
        let cause = format!(
            "nothing was changed, because {} agents are live here and HEAD follows whichever \
             was prompted last:{}",
            live.len(),
            names.collect::<String>()
        );
        Err(Error::conflict(cause).with_hint("say which is meant with --on BRANCH"))
    }
}

impl Transaction<'_> {
    /// Refuses to move what may be the wrong agent's branch, or to write files under a running tool.
    pub(super) fn check_agents(&self) -> Result<()> {
        if matches!(self.purpose, Purpose::Recording | Purpose::Init) {
            return Ok(());
        }
        let tip = self.line().tip_ref();
        if self.get(&tip)? != self.row(&tip)?.value {
            self.check_branch_is_meant()?;
        }
        if !self.file_work.is_forced
            && !self.planned_writes().is_empty()
            && let Some(Session { agent, branch, .. }) =
                self.repo().roster().sessions.into_iter().find(Session::is_calling)
        {
            let cause = format!(
                "nothing was changed, because {agent} is in the middle of a tool call on {branch}"
            );
            return Err(Error::conflict(cause)
                .with_hint("let it finish or stop it; --force writes the files anyway"));
        }
        Ok(())
    }
}
