//! Opens or makes a repository from a path or a URL, for whoever lets users choose.

use super::{Repo, Settings};
use crate::store::engine::EngineKind;
use crate::store::{Location, Store, Url};
use crate::{Error, ErrorKind, Result};

impl Repo {
    /// Opens the store at a location, such as `"postgres://db/app".parse()?`, with no workspace.
    pub fn open_at(location: &Location, settings: Settings) -> Result<Self> {
        match location {
            Location::Path(path) => Self::open(path, settings),
            Location::Postgres(url) => Ok(Self::with_store(Store::open_database(url)?, settings)),
            Location::Server(url) => Err(not_a_store(url)),
        }
    }

    /// Makes a store with no workspace. `engine` is for a path.
    pub fn create_at(location: &Location, engine: EngineKind, settings: Settings) -> Result<Self> {
        match location {
            Location::Path(path) => Self::create(path, engine, settings),
            Location::Postgres(url) => {
                let start =
                    |store: &Store| Self::with_store(store.share(), settings.clone()).start();
                Ok(Self::with_store(Store::create_in_database(url, start)?, settings))
            }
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
}

fn not_a_store(url: &Url) -> Error {
    Error::usage(format!("{url} is a server, and a store is a folder or a postgres:// URL"))
        .with_hint("`convo clone URL` copies what it serves")
}
