//! The one error type: a kind for programs, a cause and a hint for people.

use std::fmt::{self, Display};

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, as far as a caller can act on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The request makes no sense as asked, whatever the store holds.
    Usage,
    /// A branch, turn, file or operation that was named does not exist.
    NotFound,
    /// Input is malformed or past a limit, or a rule refuses it.
    Invalid,
    /// Something has moved or overlaps. Nothing was changed.
    Conflict,
    /// Stored data is missing or fails its check.
    Damaged,
    /// The operating system or the database failed.
    Io,
}

/// A failure, with its cause in words and often the next command to try.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    cause: String,
    hint: Option<String>,
}

impl Error {
    pub fn new(kind: ErrorKind, cause: impl Display) -> Self {
        Self { kind, cause: cause.to_string(), hint: None }
    }

    pub fn usage(cause: impl Display) -> Self {
        Self::new(ErrorKind::Usage, cause)
    }

    pub fn not_found(cause: impl Display) -> Self {
        Self::new(ErrorKind::NotFound, cause)
    }

    pub fn invalid(cause: impl Display) -> Self {
        Self::new(ErrorKind::Invalid, cause)
    }

    pub fn conflict(cause: impl Display) -> Self {
        Self::new(ErrorKind::Conflict, cause)
    }

    pub fn damaged(cause: impl Display) -> Self {
        Self::new(ErrorKind::Damaged, cause)
    }

    pub fn io(cause: impl Display) -> Self {
        Self::new(ErrorKind::Io, cause)
    }

    /// Adds what the user can do next.
    #[must_use]
    pub fn with_hint(mut self, hint: impl Display) -> Self {
        self.hint = Some(hint.to_string());
        self
    }

    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub fn hint(&self) -> Option<&str> {
        self.hint.as_deref()
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.cause)
    }
}

impl std::error::Error for Error {}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::io(error)
    }
}

impl From<rustix::io::Errno> for Error {
    fn from(error: rustix::io::Errno) -> Self {
        Self::io(error)
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::new(if error.is_io() { ErrorKind::Io } else { ErrorKind::Invalid }, error)
    }
}

/// Says where a failure happened: `notes.json: No such file or directory`.
pub trait Context<T> {
    fn context(self, place: impl Display) -> Result<T>;
}

impl<T, E: Into<Error>> Context<T> for Result<T, E> {
    fn context(self, place: impl Display) -> Result<T> {
        self.map_err(|error| {
            let error = error.into();
            Error { cause: format!("{place}: {}", error.cause), ..error }
        })
    }
}
