//! A hook can tell nobody that it failed, so it leaves word for `status`. The log is a plain file, since
//! it may be the store that failed.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};

use super::{AGENTS, Agent};
use crate::object::Time;
use crate::repo::side_files;
use crate::{Repo, Result};

/// A log that is longer starts over.
const LONGEST_LOG: u64 = 64 << 10;

/// An agent whose last recording failed.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Failure {
    pub agent: &'static str,
    pub time: String,
    pub cause: String,
    pub log: String,
}

impl Agent {
    pub(super) fn log_file(&self, store_folder: &Path) -> PathBuf {
        store_folder.join(format!("{}.log", self.name))
    }

    /// Logs a failure, or after a success forgets those before it.
    pub fn log(&self, store_folder: &Path, now: Time, outcome: &Result<()>) {
        let path = self.log_file(store_folder);
        if outcome.is_ok() || path.metadata().is_ok_and(|log| log.len() > LONGEST_LOG) {
            let _ = fs::remove_file(&path);
        }
        if let Err(error) = outcome {
            let line = format!("{now} {}\n", error.to_string().replace('\n', " "));
            // There is nowhere left to report a log that cannot be written.
            let _ = append(store_folder, &path, &line);
        }
    }
}

/// The folder may be another user's, which is then the failure, so no link in it is followed.
fn append(store_folder: &Path, path: &Path, line: &str) -> Result<()> {
    let flags = OFlags::WRONLY | OFlags::APPEND | OFlags::CREATE | OFlags::NOFOLLOW;
    let log = File::from(rustix::fs::open(path, flags, Mode::RUSR | Mode::WUSR)?);
    log.lock()?;
    side_files::append(store_folder, &log, line)
}

impl Repo {
    pub fn hook_failures(&self) -> Vec<Failure> {
        let failure = |agent: &Agent| {
            let path = agent.log_file(self.folder()?);
            let log = fs::read_to_string(&path).ok()?;
            let (time, cause) = log.lines().last()?.split_once(' ')?;
            let log = path.display().to_string();
            Some(Failure { agent: agent.name, time: time.to_owned(), cause: cause.to_owned(), log })
        };
        AGENTS.iter().filter_map(failure).collect()
    }
}
