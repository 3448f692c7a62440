//! Remotes: names for other stores. A ref holds the location without its password or token, which has a
//! row of its own, so that it reaches neither the operation log nor a mirror.

use std::fmt;

use crate::repo::{RefName, RefValue, Repo, Transaction, View, check_name};
use crate::store::Location;
use crate::store::engine::{Batch, Key, Range, Write};
use crate::store::purged::Purged;
use crate::{Error, Result};

/// The remote that a clone came from, and the one that is meant when none is named.
pub const ORIGIN: &str = "origin";
const SECRET: u8 = b's';

#[derive(Clone, Debug)]
pub struct Remote {
    /// `None` for a location that was given directly.
    pub name: Option<String>,
    pub location: Location,
}

impl Remote {
    pub(super) fn new(name: &str, location: &Location) -> Result<Self> {
        let location = match location {
            Location::Path(path) => {
                Location::Path(path.canonicalize().or_else(|_| std::path::absolute(path))?)
            }
            url => url.clone(),
        };
        Ok(Self { name: Some(name.to_owned()), location })
    }
}

impl fmt::Display for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            Some(name) => f.write_str(name),
            None => self.location.fmt(f),
        }
    }
}

impl View<'_> {
    /// Every remote, without its secret.
    pub fn remotes(&self) -> Result<Vec<Remote>> {
        let remote = |(name, value): (RefName, RefValue)| {
            Ok(Remote { name: Some(name.name().to_owned()), location: value.text().parse()? })
        };
        self.list(RefName::REMOTE, "")?.into_iter().map(remote).collect()
    }

    /// The remote of this name, or else this location. With `None`, the only remote, or `origin`.
    pub fn remote(&self, text: Option<&str>) -> Result<Remote> {
        let mut all = self.remotes()?;
        if text.is_some() || all.len() > 1 {
            all.retain(|remote| remote.name.as_deref() == Some(text.unwrap_or(ORIGIN)));
        }
        let hint = "name a path or a URL, or add one with `convo remote add NAME LOCATION`";
        let mut remote = match (all.pop(), text.map(str::parse).transpose()?) {
            (Some(remote), _) => remote,
            (None, Some(Location::Path(path))) if !path.exists() => {
                let cause =
                    format!("{} is neither a remote nor a path that exists", path.display());
                return Err(Error::not_found(cause).with_hint("`convo remote` lists the remotes"));
            }
            (None, Some(location)) => return Ok(Remote { name: None, location }),
            (None, None) => {
                return Err(
                    Error::not_found(format!("there is no remote {ORIGIN}")).with_hint(hint)
                );
            }
        };
        let key = secret_key(&remote.location);
        if let Location::Postgres(url) | Location::Server(url) = &mut remote.location {
            let secret = self.store().engine().get(&key)?;
            url.secret = secret.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        }
        Ok(remote)
    }
}

impl Repo {
    /// Adds a remote. With `replace`, changes one that exists instead.
    pub fn set_remote(&self, name: &str, location: &Location, replace: bool) -> Result<Remote> {
        check_name(name)?;
        let remote = Remote::new(name, location)?;
        self.transact(
            &format!("remote {} {name}", if replace { "set-url" } else { "add" }),
            |tx| {
                match (tx.get(&RefName::new(RefName::REMOTE, name))?, replace) {
                    (None, true) => return Err(unknown(name)),
                    (Some(_), false) => {
                        return Err(Error::invalid(format!("the remote {name} already exists"))
                            .with_hint("`convo remote set-url` changes it"));
                    }
                    _ => tx.set_remote(name, Some(&remote.location)),
                }
                Ok(())
            },
        )?;
        self.keep_secret(&remote.location)?;
        Ok(remote)
    }

    /// Removes a remote, and forgets its secret for good.
    pub fn remove_remote(&self, name: &str) -> Result<Remote> {
        let location: Location = self.transact(&format!("remote remove {name}"), |tx| {
            let value =
                tx.get(&RefName::new(RefName::REMOTE, name))?.ok_or_else(|| unknown(name))?;
            tx.set_remote(name, None);
            value.text().parse()
        })?;
        if self.view()?.remotes()?.iter().all(|other| other.location != location) {
            self.write_secret(&location, Write::Delete)?;
        }
        Ok(Remote { name: Some(name.to_owned()), location })
    }

    pub(super) fn keep_secret(&self, location: &Location) -> Result<()> {
        let (Location::Postgres(url) | Location::Server(url)) = location else { return Ok(()) };
        url.secret
            .clone()
            .map_or(Ok(()), |secret| self.write_secret(location, Write::Put(secret.into())))
    }

    /// The rows of the passwords and tokens that hold purged text.
    pub(in crate::repo) fn remote_secrets_in(&self, purged: &Purged) -> Result<Vec<Key>> {
        let rows = self.store().engine().rows(Range::prefix(&[SECRET]))?.into_iter();
        Ok(rows.filter(|(_, secret)| purged.is_in(secret)).map(|(key, _)| key).collect())
    }

    fn write_secret(&self, location: &Location, write: Write) -> Result<()> {
        let batch = Batch { writes: vec![(secret_key(location), write)], ..Batch::default() };
        self.store().engine().apply(&batch).map(drop)
    }
}

impl Transaction<'_> {
    pub(super) fn set_remote(&mut self, name: &str, location: Option<&Location>) {
        let value = location.map(|location| RefValue::default().with_data(location.to_string()));
        self.set(RefName::new(RefName::REMOTE, name), value);
    }
}

/// It goes by the location, so a secret is never sent anywhere but where it was given for.
fn secret_key(location: &Location) -> Key {
    [&[SECRET][..], blake3::hash(location.to_string().as_bytes()).as_bytes()].concat()
}

fn unknown(name: &str) -> Error {
    Error::not_found(format!("there is no remote {name}")).with_hint("`convo remote` lists them")
}
