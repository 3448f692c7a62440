//! Conversations written out: for a provider, for training, or for people to read.
//!
//! An export for a provider goes through three steps. [`piece`] cuts the records into parts that
//! remember how they were written, [`repair`] makes the list valid to send, and the provider's
//! writer joins it up again, copying whatever was left alone.

mod adk;
mod anthropic;
mod gemini;
mod html;
mod markdown;
pub(super) mod openai;
mod openai_responses;
mod piece;
mod repair;
mod reply;
mod report;
mod session;
mod settings;
mod sharegpt;

pub(super) use repair::{arguments_object, tool_name};
pub use reply::reply;
pub use report::{Repair, RepairKind, Repairs};
pub use session::Said;

use std::collections::BTreeMap;

use super::{Provider, json, view};
use crate::message::Message;
use crate::object::{Record, Time};
use crate::{Error, Result};

/// Every format that a conversation can be written in.
pub const TARGETS: &[Target] = &[
    Target { name: "openai", write: openai::export },
    Target { name: "openai-responses", write: openai_responses::export },
    Target { name: "anthropic", write: anthropic::export },
    Target { name: "gemini", write: gemini::export },
    Target { name: "sharegpt", write: sharegpt::export },
    Target { name: "adk", write: adk::export },
    Target { name: "markdown", write: markdown::export },
    Target { name: "html", write: html::export },
];

/// A format to export to.
#[derive(Debug)]
pub struct Target {
    pub name: &'static str,
    write: fn(&Transcript, &mut Repairs) -> String,
}

/// A conversation to write.
#[derive(Clone, Debug, Default)]
pub struct Transcript {
    /// What a page is headed with.
    pub title: String,
    pub lines: Vec<Line>,
    /// The tools and settings in force.
    pub setup: Option<Record>,
    /// Whether a provider gets a whole request, with the setup, or only the messages.
    pub as_request: bool,
    /// The state at the last turn: keys to raw JSON.
    pub state: BTreeMap<String, String>,
}

/// A record, and where it stands in the conversation.
#[derive(Clone, Debug)]
pub struct Line {
    pub record: Record,
    pub turn: u64,
    pub time: Option<Time>,
    /// It no longer follows the context that it was made in, so its signatures are void.
    pub displaced: bool,
}

/// A finished export.
#[derive(Clone, Debug)]
pub struct Written {
    pub text: String,
    pub repairs: Repairs,
}

impl Written {
    pub fn is_json(&self) -> bool {
        self.text.starts_with(['[', '{'])
    }
}

impl Target {
    pub fn named(name: &str) -> Result<&'static Self> {
        TARGETS.iter().find(|target| target.name == name).ok_or_else(|| {
            let names: Vec<&str> = TARGETS.iter().map(|target| target.name).collect();
            Error::usage(format!("cannot export as '{name}'"))
                .with_hint(format!("the formats are {}", names.join(", ")))
        })
    }

    pub fn of(provider: Provider) -> &'static Self {
        Self::named(provider.name()).expect("every provider is a target")
    }

    pub fn write(&self, transcript: &Transcript) -> Written {
        let mut repairs = Repairs::default();
        Written { text: (self.write)(transcript, &mut repairs), repairs }
    }
}

impl Transcript {
    /// Records that all stand where they were made, counted as one turn each.
    pub fn of(records: impl IntoIterator<Item = Record>) -> Self {
        let line = |(record, turn)| Line { record, turn, time: None, displaced: false };
        Self { lines: records.into_iter().zip(1..).map(line).collect(), ..Self::default() }
    }

    /// Every message, with its turn.
    pub fn messages(&self) -> impl Iterator<Item = (u64, Message)> {
        let lines = self.lines.iter();
        lines.flat_map(|line| view(&line.record).into_iter().map(|message| (line.turn, message)))
    }
}

/// An array with an item a line, which line tools and diffs can work on.
fn rows<S: AsRef<str>>(items: &[S]) -> String {
    let size: usize = items.iter().map(|item| item.as_ref().len() + 2).sum();
    let mut out = String::with_capacity(size + 8);
    out.push('[');
    for item in items {
        out.extend([if out.len() > 1 { ",\n" } else { "\n" }, item.as_ref()]);
    }
    out + if items.is_empty() { "]" } else { "\n]" }
}

/// JSON as a file that any parser takes.
fn document(mut json: String) -> String {
    json::mend_surrogates(&mut json);
    json + "\n"
}
