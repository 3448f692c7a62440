//! A repository: a store, and the refs that name things in it.
//!
//! Read through a [`View`]. Write through [`Repo::transact`], the only way that refs move.

mod append;
pub mod config;
mod create;
mod files;
mod fold;
mod fsck;
mod gc;

mod names;
mod operation;
mod purge;
mod queue;
mod refs;
mod revision;
mod roster;
pub(crate) mod side_files;
mod transaction;
pub mod transfer;
mod undo;
mod view;

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

pub(crate) use self::append::recorded_usage;
pub use self::append::summarize;
pub use self::create::NewFolders;
pub use self::files::{Captured, FileOptions, file_conflict};
pub use self::fsck::{Affected, Checked};
pub use self::gc::Collected;
pub use self::names::{NameIndex, Names};
pub use self::operation::{FileWrites, Operation, Purpose, RefChange};
pub use self::purge::{PurgePlan, Secret};
pub use self::queue::{KeyChanges, Queue};
pub use self::refs::{Line, RefName, RefValue, SCOPES, check_name};
pub use self::revision::{SavedName, TurnRange, colon_after_revision, is_turn_number};
pub use self::roster::{Process, Roster, RosterLock, Session};
pub use self::transaction::Transaction;
pub use self::view::{Named, View};
use crate::object::Time;
use crate::store::{Location, Store, Url};

use crate::workspace::{FilePath, Progress, path};
use crate::{Error, Result};

/// The name of the store's folder inside a project.
pub const STORE_FOLDER: &str = ".convo";
/// The branch that a new repository starts on.
pub const FIRST_BRANCH: &str = "main";

/// A handle on a repository. It is cheap to clone, and safe to share between threads.
pub struct Repo {
    store: Store,
    folder: Option<PathBuf>,
    project: Option<PathBuf>,
    /// Where in the project the repository was looked for.
    current_folder: FilePath,
    pub settings: Settings,
}

/// What the caller decides. The library never looks at the environment for any of it.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// Use this as the current branch, and leave HEAD alone.
    pub branch: Option<String>,
    /// Refuse to move a branch unless it is at this commit id. `0` is a branch with no turns.
    pub expect: Option<String>,
    /// Overrides the `user.name` setting.
    pub author: Option<String>,
    /// Stops the clock, for output that can be reproduced.
    pub time: Option<Time>,
    /// The user's home folder. Its files are never tracked, and git's global excludes are found from it.
    pub home: Option<PathBuf>,
    /// Where the user's configuration is, if not in `.config` under `home`.
    pub config_home: Option<PathBuf>,
    /// Hears of each file that a snapshot reads, from any thread, and of when files are being written.
    pub progress: Option<fn(Progress)>,
}

impl Repo {
    /// Opens the nearest `.convo` folder at or above `start`, which must be an absolute path.
    pub fn discover(start: &Path, settings: Settings) -> Result<Self> {
        for project in start.ancestors() {
            let folder = project.join(STORE_FOLDER);
            let Ok(found) = folder.metadata() else { continue };
            // Otherwise anyone could plant a store in /tmp and collect what others record below it.
            let user = rustix::process::geteuid();
            if found.uid() != user.as_raw() && !user.is_root() {
                let cause = format!("{} belongs to another user", folder.display());
                return Err(Error::invalid(cause).with_hint("name it with --store if you trust it"));
            }
            return Ok(Self {
                project: Some(project.to_owned()),
                current_folder: start.strip_prefix(project).map(path::from_os).unwrap_or_default(),
                ..Self::open(&folder, settings)?
            });
        }
        let cause = format!("there is no convo store in {} or above it", start.display());
        Err(Error::not_found(cause).with_hint("`convo init` makes one"))
    }

    /// Opens a store, or a project's store, with no workspace.
    pub fn open(path: &Path, settings: Settings) -> Result<Self> {
        let inside = path.join(STORE_FOLDER);
        let folder = if Store::exists_in(&inside) { inside } else { path.to_owned() };
        let store = Store::open(&folder)?;
        Ok(Self { folder: Some(folder), ..Self::with_store(store, settings) })
    }

    /// Opens the store at a location, such as `"postgres://db/app".parse()?`, with no workspace.
    pub fn open_at(location: &Location, settings: Settings) -> Result<Self> {
        match location {
            Location::Path(path) => Self::open(path, settings),
            Location::Postgres(url) => Ok(Self::with_store(Store::open_database(url)?, settings)),
            Location::Server(url) => Err(not_a_store(url)),
        }
    }

    /// A repository on any engine. A new one needs [`Self::start`].
    pub fn with_store(store: Store, settings: Settings) -> Self {
        Self { store, folder: None, project: None, current_folder: FilePath::default(), settings }
    }

    /// The same repository, with `branch` as the current one.
    #[must_use]
    pub fn on(&self, branch: &str) -> Self {
        let mut repo = self.clone();
        repo.settings.branch = Some(branch.to_owned());
        repo
    }

    /// The same store, through a handle that reads and writes none of the project's files.
    #[must_use]
    pub fn without_workspace(&self) -> Self {
        Self { project: None, ..self.clone() }
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// The store's folder, unless it is in a database server.
    pub fn folder(&self) -> Option<&Path> {
        self.folder.as_deref()
    }

    /// The folder that holds `.convo`, unless the store was opened by its own path.
    pub fn project(&self) -> Option<&Path> {
        self.project.as_deref()
    }

    /// The nearest project above this one, whose store this one hides from commands run inside it.
    pub fn outer_project(&self) -> Option<&Path> {
        let mut above = self.project()?.ancestors().skip(1);
        above.find(|folder| Store::exists_in(&folder.join(STORE_FOLDER)))
    }

    /// The project's folder and the store's, for what cannot be done without a workspace.
    pub fn project_and_folder(&self) -> Result<(&Path, &Path)> {
        self.project().zip(self.folder()).ok_or_else(|| {
            Error::invalid("this needs the project's files, and the store was opened without them")
                .with_hint("run the command in the project's folder, without --store")
        })
    }

    /// Lets other processes at a store that admits one at a time. Call it before waiting on anything.
    pub fn release(&self) {
        self.store.engine().release();
    }

    pub fn now(&self) -> Time {
        self.settings.time.unwrap_or_else(Time::now)
    }
}

impl Clone for Repo {
    fn clone(&self) -> Self {
        let Self { store, folder, project, current_folder, settings } = self;
        Self {
            store: store.share(),
            folder: folder.clone(),
            project: project.clone(),
            current_folder: current_folder.clone(),
            settings: settings.clone(),
        }
    }
}

fn not_a_store(url: &Url) -> Error {
    Error::usage(format!("{url} is a server, and a store is a folder or a postgres:// URL"))
        .with_hint("`convo clone URL` copies what it serves")
}
