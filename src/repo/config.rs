//! A repository's settings. They live in a ref, so they follow the store to any engine and can be undone.

use std::collections::BTreeMap;

use super::{RefName, RefValue, Repo, Transaction};
use crate::object::codec;
use crate::{Error, Result};

/// A setting that convo knows.
pub struct Key {
    pub name: &'static str,
    pub default: Option<&'static str>,
    pub about: &'static str,
    accepts: fn(&str) -> bool,
}

const USER_NAME: Key = Key {
    name: "user.name",
    default: None,
    about: "the author of new commits",
    accepts: |name| !name.is_empty() && !name.contains(char::is_control),
};

pub(super) const FILES_TRACK: Key = Key {
    name: "files.track",
    default: Some("false"),
    about: "whether commits snapshot the project's files: true or false",
    accepts: |text| text.parse::<bool>().is_ok(),
};

pub const FILES_MAX_SIZE: Key = Key {
    name: "files.max-size",
    default: Some("100MB"),
    about: "the largest file that a snapshot captures, such as 500KB, up to the limit of 1 GiB",
    accepts: |text| parse_size(text).is_some_and(|size| size <= crate::store::LARGEST_BLOB as u64),
};

pub const KEYS: [Key; 3] = [USER_NAME, FILES_TRACK, FILES_MAX_SIZE];

#[derive(Clone, Debug, Default)]
pub struct Config(BTreeMap<String, String>);

impl Key {
    pub fn named(name: &str) -> Result<Self> {
        KEYS.into_iter().find(|key| key.name == name).ok_or_else(|| {
            let known = KEYS.map(|key| key.name).join(", ");
            Error::not_found(format!("there is no setting {name:?}"))
                .with_hint(format!("the settings are {known}"))
        })
    }
}

impl Config {
    pub(super) fn decode(value: Option<&RefValue>) -> Result<Self> {
        value.map_or(Ok(Self::default()), |value| codec::decode(&value.data).map(Self))
    }

    pub(super) fn encode(&self) -> RefValue {
        RefValue::default().with_data(codec::encode(&self.0))
    }

    /// The value that was set, or else the default.
    pub fn get(&self, key: &Key) -> Option<&str> {
        self.0.get(key.name).map(String::as_str).or(key.default)
    }

    pub fn user_name(&self) -> Option<String> {
        self.get(&USER_NAME).map(str::to_owned)
    }

    pub fn tracks_files(&self) -> bool {
        self.get(&FILES_TRACK) == Some("true")
    }

    pub fn max_file_size(&self) -> u64 {
        self.get(&FILES_MAX_SIZE)
            .and_then(parse_size)
            .expect("values are checked when they are set")
    }
}

impl Repo {
    /// Sets a setting, or with `None` returns it to its default.
    pub fn configure(&self, key: &Key, value: Option<&str>) -> Result<()> {
        self.transact(&format!("config {}", key.name), |tx| tx.configure(key, value))
    }
}

impl Transaction<'_> {
    pub fn configure(&mut self, key: &Key, value: Option<&str>) -> Result<()> {
        if let Some(project) = self.repo().project()
            && (key.name, value) == (FILES_TRACK.name, Some("true"))
        {
            super::files::check_trackable(project, self.repo().settings.home.as_deref())?;
        }
        let Config(mut values) = self.config()?;
        match value {
            Some(value) if (key.accepts)(value) => {
                values.insert(key.name.to_owned(), value.to_owned())
            }
            Some(value) => {
                let cause = format!("{} cannot be {value:?}", key.name);
                return Err(Error::invalid(cause).with_hint(format!("it is {}", key.about)));
            }
            None => values.remove(key.name),
        };
        self.set(RefName::config(), Some(Config(values).encode()));
        Ok(())
    }
}

fn parse_size(text: &str) -> Option<u64> {
    let digits = text.trim_end_matches(|c: char| !c.is_ascii_digit());
    let unit = match text[digits.len()..].trim().to_ascii_uppercase().as_str() {
        "" | "B" => 1,
        "K" | "KB" => 1_000,
        "M" | "MB" => 1_000_000,
        "G" | "GB" => 1_000_000_000,
        _ => return None,
    };
    digits.parse::<u64>().ok()?.checked_mul(unit)
}
