//! `replay`: a model endpoint that answers from a recorded conversation.
//!
//! ```text
//! request ──view──▶ outline ──script──▶ recorded reply ──export writer──▶ wire ──▶ response
//! ```
//!
//! The [`script`] is the record, cut into replies and the contexts that they were given in. A
//! [`Replay`] keeps track of one run against it, and the [`stage`] holds the files of that run.

mod departure;
mod routes;
mod run;
mod script;
mod stage;
mod wire;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::Router;
use serde::Serialize;

pub use self::departure::Departure;
use self::run::Run;
use self::script::Script;
pub use self::stage::DifferingFile;
use self::stage::Stage;
use crate::store::StoredCommit;
use crate::workspace::FilePath;
use crate::{Error, Repo, Result};

/// One run against a recorded conversation. Its clones share the run.
#[derive(Clone)]
pub struct Replay(Arc<Mutex<Run>>);

#[derive(Clone, Copy, Debug, Default)]
pub struct ReplayOptions {
    /// Give the replies in order, whatever is asked.
    pub loose: bool,
    /// Hears of each request that is refused, as it happens and on any thread.
    pub on_departure: Option<fn(&Departure)>,
}

/// Where to run a command that is being replayed.
#[derive(Clone, Debug)]
pub struct Staged {
    pub folder: PathBuf,
    /// If not, the conversation has no snapshot, and the copy began empty.
    pub has_files: bool,
    /// What the snapshot did not capture.
    pub missing: Vec<FilePath>,
}

/// How a run compares with the record.
#[derive(Clone, Debug, Serialize)]
pub struct Outcome {
    /// How many replies the record has.
    pub replies: usize,
    /// The turns of those that were never asked for.
    pub unasked: Vec<u64>,
    /// The requests that were refused.
    pub departures: Vec<Departure>,
    /// How many requests were answered in order although they differ from the record.
    pub tolerated: usize,
    /// The files that did not end up as recorded. `None` if there is nothing to compare.
    pub files: Option<Vec<DifferingFile>>,
}

impl Outcome {
    /// Whether every reply was asked for, in the recorded words.
    pub fn has_same_messages(&self) -> bool {
        self.unasked.is_empty() && self.departures.is_empty() && self.tolerated == 0
    }

    pub fn is_same(&self) -> bool {
        self.has_same_messages() && self.has_same_files()
    }

    /// Whether no request was refused and, if the run `has_ended` by itself, it came as far as the record.
    pub fn keeps_to_record(&self, has_ended: bool) -> bool {
        self.departures.is_empty()
            && (!has_ended || self.unasked.is_empty() && self.has_same_files())
    }

    fn has_same_files(&self) -> bool {
        self.files.iter().all(Vec::is_empty)
    }
}

impl Replay {
    /// Reads the conversation that ends at `tip`.
    pub fn new(repo: &Repo, tip: &StoredCommit, options: ReplayOptions) -> Result<Self> {
        let script = Script::read(&repo.view()?, tip)?;
        if script.replies.is_empty() {
            let cause = format!("there is no reply to replay through turn {}", tip.number());
            return Err(Error::invalid(cause));
        }
        Ok(Self(Arc::new(Mutex::new(Run::new(script, options)))))
    }

    /// How many replies the record has.
    pub fn replies(&self) -> usize {
        self.run().script.replies.len()
    }

    /// Makes a scratch copy, inside `temporary`, of the files as the first reply found them, with
    /// these `extras` of the project. Later hand edits are made in it as the run goes on.
    pub fn stage(&self, repo: &Repo, extras: &[FilePath], temporary: &Path) -> Result<Staged> {
        let mut run = self.run();
        let stage = Stage::new(repo, &run.script, extras, temporary)?;
        Ok(run.stage.insert(stage).staged())
    }

    /// The endpoints, for a [`Listener`](super::Listener).
    pub fn routes(&self) -> Router {
        routes::router(self.clone())
    }

    /// Compares the run with the record, and removes the scratch copy.
    pub fn finish(&self) -> Result<Outcome> {
        self.run().finish()
    }

    fn run(&self) -> MutexGuard<'_, Run> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
