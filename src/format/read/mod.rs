//! From a file to conversations.
//!
//! ```text
//! file ─▶ container ─▶ split ─▶ a reader ─▶ Input ─▶ Sink
//!         unpacks and  JSON     one for     keeps    cuts turns and
//!         decodes      values   a format    original writes commits
//! ```
//!
//! # Writing a reader
//!
//! A reader is one line in [`READERS`]. It takes [`Value`]s from an [`Input`] and gives [`Item`]s
//! back to it, in the order in which they were said:
//!
//! ```
//! # use convo::format::read::{Header, Input, time};
//! # use convo::object::Role;
//! fn read(input: &mut Input) -> convo::Result<()> {
//!     while let Some(value) = input.next_value()? {
//!         let chat = value.json().object();
//!         input.begin(Header { id: chat.get("id").string(), ..Header::default() })?;
//!         for message in chat.get("messages").items() {
//!             let item = value.message("openai", Role::User, message);
//!             input.push(item.at_time(time(message.get("created"))))?;
//!         }
//!         input.end()?;
//!     }
//!     Ok(())
//! }
//! ```
//!
//! Turns, branches, repeated imports and the original file are not its concern. It decides:
//!
//! - **What a record is.** Cut out the part that will read the same when the file has grown: the
//!   message, not a node that lists its children or a header with a time of last update. Whatever is
//!   not pushed is still kept in the original.
//! - **Where turns start**, if the role does not say: [`Cut`].
//! - **Forks.** [`Input::go_back`] to a [`Place`] that [`Input::push`] returned leaves the path since
//!   as an abandoned tip. The path that is current at the end becomes the branch. For a format with
//!   parent ids, [`Input::push_tree`] does all of it.
//! - **Whether the file is a transcript**, one conversation that a program appends to:
//!   [`Input::begin_transcript`]. A journal that rewrites earlier messages is replayed in memory and
//!   pushed at the end, each item [`at`](Item::at) the place where it first appeared.
//! - **Other files.** [`Input::related`] imports a subagent or a fork's origin, and [`Input::keep`]
//!   keeps a file that is no conversation.

mod container;
mod input;
mod item;
mod original;
mod repeated;
mod responses;
mod sink;
mod split;
mod tree;
mod wrappers;

pub use container::{Text, each_text, is_companion, is_named_as_json};
pub use input::{Input, Outcome};
pub use item::{
    Cut, Fork, Header, Item, Place, StateChange, Tie, Value, file_name, is_file_name, time,
};
pub use original::{Bookmark, Original};
pub(super) use responses::Replies;
pub use sink::Sink;
pub use split::Position;
pub use tree::Node;

use super::json::Object;
use crate::{Error, Result};

/// Every format that can be imported, in the order of detection: the loosest shapes come last.
pub const READERS: &[Reader] = &[
    // Agents and apps.
    super::claude_code::READER,
    super::codex::READER,
    super::gemini_cli::READER,
    super::opencode::READER,
    super::pi::READER,
    super::chatgpt::READER,
    super::claude_ai::READER,
    super::adk::READER,
    super::burr::READER,
    // Providers and data sets.
    wrappers::SHAREGPT,
    wrappers::GEMINI,
    wrappers::ANTHROPIC,
    wrappers::OPENAI_RESPONSES,
    wrappers::OPENAI,
];

/// How to import the files of one format.
#[derive(Debug)]
pub struct Reader {
    pub name: &'static str,
    /// Whether this value shows a file to be in the format. It is asked about the first few values
    /// of a file, and about each value found at the end of a damaged line: so for a transcript it
    /// should know every record that holds a message, and nothing nested in one.
    pub detect: fn(&Object) -> bool,
    pub read: fn(&mut Input) -> Result<()>,
}

impl Reader {
    pub fn named(name: &str) -> Result<&'static Self> {
        READERS.iter().find(|reader| reader.name == name).ok_or_else(|| {
            Error::usage(format!("there is no format named {name:?}")).with_hint(known_formats())
        })
    }
}

fn not_as_named(named: &str, found: &str) -> Error {
    Error::invalid(format!("it is not {named}: it reads as {found}"))
        .with_hint("leave out --format")
}

fn known_formats() -> String {
    let mut names: Vec<&str> = READERS.iter().map(|reader| reader.name).collect();
    names.sort_unstable();
    format!("the formats are {}", names.join(", "))
}
