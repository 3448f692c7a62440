//! A hook can tell nobody that it failed, so it leaves word for `status`. The log is a plain file, since
//! it may be the store that failed.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use super::{AGENTS, Agent};
use crate::object::Time;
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
        if let Err(error) = outcome
            && let Ok(mut log) = File::options().append(true).create(true).open(path)
        {
            let line = format!("{now} {}\n", error.to_string().replace('\n', " "));
            // There is nowhere left to report a log that cannot be written.
            let _ = log.write_all(line.as_bytes());
        }
    }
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
