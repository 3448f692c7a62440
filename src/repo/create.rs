//! Makes repositories. Nobody can open one until it is whole.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::files::check_trackable;
use super::{
    Captured, FIRST_BRANCH, Purpose, RefName, Repo, STORE_FOLDER, Settings, Transaction,
    check_name, not_a_store,
};
use crate::store::engine::EngineKind;
use crate::store::{Location, Store, Url};
use crate::{Context, ErrorKind, Result};

/// The folders that making a store would add, for taking them away again if it does not come to an end.
pub struct NewFolders {
    store: Option<PathBuf>,
    project: Option<PathBuf>,
}

impl NewFolders {
    /// For a store in the project at `path`, or if it is `bare`, at `path` itself.
    pub fn at(path: &Path, bare: bool) -> Self {
        let (store, project) = if bare {
            (path.to_owned(), None)
        } else {
            (path.join(STORE_FOLDER), Some(path.to_owned()))
        };
        Self {
            store: Some(store).filter(|new| !new.exists()),
            project: project.filter(|new| !new.exists()),
        }
    }

    /// A whole store stays, since another process may have made it, and so does a project with anything else.
    pub fn remove(&self) -> io::Result<()> {
        let mut unfinished =
            self.store.iter().filter(|made| made.exists() && !Store::exists_in(made));
        unfinished.try_for_each(fs::remove_dir_all)?;
        self.project.iter().filter(|made| made.exists()).try_for_each(fs::remove_dir)
    }
}

impl Repo {
    /// Makes a repository with no workspace, in a folder of its own.
    pub fn create(folder: &Path, engine: EngineKind, settings: Settings) -> Result<Self> {
        Ok(Self::create_filled(folder, true, engine, settings, Self::start)?.0)
    }

    /// Makes a repository in `project`'s `.convo` folder. It tracks no files until it is told to.
    pub fn create_in(project: &Path, engine: EngineKind, settings: Settings) -> Result<Self> {
        Ok(Self::create_filled(project, false, engine, settings, Self::start)?.0)
    }

    /// As [`Self::create_in`], with a first snapshot of the files.
    pub fn create_tracking(
        project: &Path,
        engine: EngineKind,
        settings: Settings,
    ) -> Result<(Self, Captured)> {
        check_trackable(project, settings.home.as_deref())?;
        let start = |repo: &Self| repo.start_with(|tx| tx.track_files());
        let (repo, captured) = Self::create_filled(project, false, engine, settings, start)?;
        Ok((repo, captured.expect("a project whose files are tracked has a snapshot")))
    }

    /// Makes a store with no workspace. `engine` is for a path.
    pub fn create_at(location: &Location, engine: EngineKind, settings: Settings) -> Result<Self> {
        match location {
            Location::Path(path) => Self::create(path, engine, settings),
            Location::Postgres(url) => Self::create_in_database(url, settings, Self::start),
            Location::Server(url) => Err(not_a_store(url)),
        }
    }

    /// Opens the store, and first makes it if there is none. Any number of processes may race to.
    pub fn open_or_create(location: &Location, settings: Settings) -> Result<Self> {
        let open = || Self::open_at(location, settings.clone());
        match open() {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                Self::create_at(location, EngineKind::default(), settings.clone())
                    .or_else(|error| open().map_err(|_| error))
            }
            opened => opened,
        }
    }

    /// Writes the first operation, which points HEAD at the first branch.
    pub fn start(&self) -> Result<()> {
        self.start_with(|_| Ok(()))
    }

    pub(super) fn start_with<T>(&self, work: impl Fn(&mut Transaction) -> Result<T>) -> Result<T> {
        let branch = self.settings.branch.as_deref().unwrap_or(FIRST_BRANCH);
        check_name(branch)?;
        self.on(branch).transact("init", |tx| {
            tx.set_purpose(Purpose::Init);
            tx.set_head(branch)?;
            tx.set(RefName::config(), Some(tx.config()?.encode()));
            work(tx)
        })
    }

    /// Makes a store where [`NewFolders::at`] says. If `fill` fails, those folders are removed.
    pub(super) fn create_filled<T>(
        path: &Path,
        bare: bool,
        engine: EngineKind,
        settings: Settings,
        fill: impl FnOnce(&Self) -> Result<T>,
    ) -> Result<(Self, T)> {
        let new_folders = NewFolders::at(path, bare);
        let real_folder = || fs::create_dir_all(path).and_then(|()| path.canonicalize());
        let project = (!bare).then(real_folder).transpose().context(path.display())?;
        let folder =
            project.as_ref().map_or_else(|| path.to_owned(), |project| project.join(STORE_FOLDER));
        let (mut repo, mut filled) = (None, None);
        let created = Store::create(&folder, engine, |store| {
            let folder = Some(folder.clone());
            let repo =
                repo.insert(Self { folder, project, ..Self::with_store(store.share(), settings) });
            fill(repo).map(|outcome| filled = Some(outcome))
        });
        // With a repository in hand, the failure was not that another process got here first.
        if created.is_err() && repo.take().is_some() {
            let _ = new_folders.remove();
        }
        created.map(|_| repo.zip(filled).expect("the store was filled"))
    }

    pub(super) fn create_in_database(
        url: &Url,
        settings: Settings,
        fill: impl FnOnce(&Self) -> Result<()>,
    ) -> Result<Self> {
        let fill = |store: &Store| fill(&Self::with_store(store.share(), settings.clone()));
        Ok(Self::with_store(Store::create_in_database(url, fill)?, settings))
    }
}
