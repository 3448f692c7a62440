//! Git for conversations with language models and agents.
//!
//! ```
//! use convo::history::{NewTurn, ResetMode};
//! use convo::message::Message;
//! use convo::object::Role;
//! use convo::{Repo, Settings, format};
//!
//! # let folder = tempfile::tempdir()?;
//! let repo = Repo::create(folder.path(), Default::default(), Settings::default())?.on("chat-42");
//! for (role, text) in [(Role::User, "Book me a flight"), (Role::Assistant, "Where to?")] {
//!     let records = format::compose(&Message::text(role, text));
//!     repo.commit(&NewTurn { records, ..NewTurn::default() })?;
//! }
//! repo.reset("1", ResetMode::Chat)?; // the back button
//! assert_eq!(repo.view()?.resolve_commit("HEAD")?.summary.preview, "Book me a flight");
//! repo.undo()?;
//! assert_eq!(repo.view()?.resolve_commit("HEAD")?.number(), 2);
//! # Ok::<(), convo::Error>(())
//! ```
//!
//! The modules are layers: each uses only those declared before it. None prints, prompts or reads the
//! environment.

mod error;

pub mod object;

pub mod store;

pub mod message;

pub mod format;

pub mod workspace;

pub mod repo;

pub mod history;

pub mod agent;

pub mod report;

pub mod app;

pub mod server;

pub use error::{Context, Error, ErrorKind, Result};
pub use repo::{Repo, Settings, View};
