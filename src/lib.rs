//! Git for conversations with language models and agents.
//!
//! Each module uses only those before it: [`object`], [`message`], [`format`].

mod error;

pub mod object;

pub mod message;

pub mod format;

pub use error::{Context, Error, ErrorKind, Result};
