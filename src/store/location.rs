//! Where a store is, as a user writes it: a path or a URL.

use std::fmt::{self, Debug, Display};
use std::path::PathBuf;
use std::str::FromStr;

use percent_encoding::percent_decode_str;

use crate::{Error, Result};

/// It prints without its password or token.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    Path(PathBuf),
    Postgres(Url),
    /// A `convo serve`, which history can be pushed to and pulled from.
    Server(Url),
}

/// A URL that keeps its secret apart, so that printing it is safe.
#[derive(Clone, PartialEq, Eq)]
pub struct Url {
    /// The scheme, user, host and path.
    pub base: String,
    /// Still percent-encoded.
    pub options: Vec<(String, String)>,
    /// The password or the token.
    pub secret: Option<String>,
}

impl FromStr for Location {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let is_scheme = |word: &str| word.chars().all(|c| c.is_ascii_alphanumeric() || c == '+');
        let Some((scheme, rest)) = text.split_once("://").filter(|(word, _)| is_scheme(word))
        else {
            return Ok(Self::Path(text.into()));
        };
        // SQLAlchemy's URLs name a driver too, as in `postgresql+psycopg`.
        match scheme.split('+').next().unwrap_or(scheme) {
            "postgres" | "postgresql" => Ok(Self::Postgres(Url::parse("postgres", rest))),
            scheme @ ("http" | "https") => Ok(Self::Server(Url::parse(scheme, rest))),
            "file" => Ok(Self::Path(decode(rest).into())),
            _ => Err(Error::usage(format!("convo knows no URL that starts with {scheme}://"))
                .with_hint("give a path, a postgres:// URL or the URL of a `convo serve`")),
        }
    }
}

impl Url {
    fn parse(scheme: &str, rest: &str) -> Self {
        // People leave `@`, `/` and `?` unescaped in passwords, so the last `@` outside an option counts.
        let is_option = |before: &str| {
            let path = before.split_once('?').filter(|(_, query)| query.contains('='));
            path.is_some_and(|(path, _)| path.contains('/'))
        };
        let at = rest.rmatch_indices('@').map(|(at, _)| at).find(|&at| !is_option(&rest[..at]));
        let (login, rest) = at.map_or(("", rest), |at| (&rest[..at], &rest[at + 1..]));
        let (user, mut secret) = match login.split_once(':') {
            Some((user, password)) => (user, Some(decode(password))),
            None if scheme != "postgres" && !login.is_empty() => ("", Some(decode(login))),
            None => (login, None),
        };
        let (place, query) = rest.split_once(['?', '#']).unwrap_or((rest, ""));
        let mut options = Vec::new();
        for option in query.split('&').filter(|option| !option.is_empty()) {
            match option.split_once('=').unwrap_or((option, "")) {
                ("password" | "token", value) => secret = Some(decode(value)),
                (name, value) => options.push((name.to_owned(), value.to_owned())),
            }
        }
        let user = if user.is_empty() { String::new() } else { user.replace('@', "%40") + "@" };
        Self { base: format!("{scheme}://{user}{place}"), options, secret }
    }

    /// Removes an option, and gives its value.
    pub fn take(&mut self, name: &str) -> Option<String> {
        let found = self.options.extract_if(.., |(found, _)| found == name).last();
        found.map(|(_, value)| decode(&value))
    }
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

impl Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path(path) => Display::fmt(&path.display(), f),
            Self::Postgres(url) | Self::Server(url) => Display::fmt(url, f),
        }
    }
}

impl Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.base)?;
        self.options.iter().enumerate().try_for_each(|(position, (name, value))| {
            write!(f, "{}{name}={value}", if position == 0 { '?' } else { '&' })
        })
    }
}

impl Debug for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}
