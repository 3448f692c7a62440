//! A store in PostgreSQL. Its version row is written last, so a table that has one holds a whole store.

use super::engine::{Batch, Postgres, Write};
use super::{FORMAT_VERSION, Store, Url, check_version};
use crate::{Error, ErrorKind, Result};

const VERSION_KEY: &[u8] = b"v";

impl Store {
    /// Makes the table and lets `prepare` fill it. Hosts that race to do so each run `prepare`.
    pub fn create_in_database(
        url: &Url,
        prepare: impl FnOnce(&Self) -> Result<()>,
    ) -> Result<Self> {
        let store = Self::new(Box::new(Postgres::create(url)?));
        if store.engine().get(VERSION_KEY)?.is_some() {
            return Err(Error::invalid(format!("{url} is already a convo store")));
        }
        prepare(&store)?;
        let version = Write::Put(FORMAT_VERSION.to_string().into());
        store.engine().apply(&Batch {
            expected: vec![(VERSION_KEY.into(), None)],
            writes: vec![(VERSION_KEY.into(), version)],
            entry: None,
        })?;
        Ok(store)
    }

    pub fn open_database(url: &Url) -> Result<Self> {
        let store = Self::new(Box::new(Postgres::open(url)?));
        let version = match store.engine().get(VERSION_KEY) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            version => version?,
        };
        let version = version.ok_or_else(|| {
            Error::not_found(format!("{url} is not a convo store"))
                .with_hint("`convo init --store URL` makes one")
        })?;
        let version = String::from_utf8_lossy(&version).parse();
        check_version(version.map_err(|_| Error::damaged("the store's version is damaged"))?)?;
        Ok(store)
    }
}
