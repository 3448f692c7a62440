//! A new session file, as an agent's own module writes it.

use std::collections::BTreeMap;
use std::fs::{DirBuilder, File};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use super::Machine;
use crate::format::json;
use crate::format::write::{Line, Repairs, Transcript};
use crate::object::Time;
use crate::store::{Store, StoredCommit};
use crate::{Context, Result};

pub struct Draft<'a> {
    pub store: &'a Store,
    /// The turns to hand over, and what the model should see of them.
    pub turns: &'a [StoredCommit],
    pub transcript: &'a Transcript,
    /// What to submit once the agent has started.
    pub prompt: Option<&'a str>,
    /// The user's own arguments for the agent.
    pub arguments: &'a [String],
    pub project: &'a Path,
    /// The agent's folder in the user's home.
    pub home: PathBuf,
    pub machine: Machine,
    pub now: Time,
    pub title: &'a str,
    pub repairs: Repairs,
    pub lines: Lines,
    /// The files to make, beside the transcript.
    pub others: Vec<(PathBuf, String)>,
}

/// JSON Lines, and where each turn ends in them.
#[derive(Default)]
pub struct Lines {
    pub text: String,
    ends: BTreeMap<u64, u64>,
}

impl Draft<'_> {
    pub fn time(&self, line: &Line) -> Time {
        line.time.unwrap_or(self.now)
    }

    /// The agent's program with its own arguments, then the user's, then those that carry the prompt.
    pub fn command(&self, start: &[&str], submit: fn(&str) -> Vec<String>) -> Vec<String> {
        let start = start.iter().map(|word| (*word).to_owned()).chain(self.arguments.to_vec());
        start.chain(self.prompt.into_iter().flat_map(submit)).collect()
    }
}

impl Lines {
    /// Adds a record to a turn. What a compaction kept follows its summary, and so counts to that turn.
    pub fn push(&mut self, turn: u64, mut record: String) {
        json::mend_surrogates(&mut record);
        // Some readers take these for the end of a line. They can only stand within a string.
        for separator in ['\u{85}', '\u{2028}', '\u{2029}'] {
            if record.contains(separator) {
                record = record.replace(separator, &format!("\\u{:04x}", u32::from(separator)));
            }
        }
        self.text.extend([&*json::Json::stored(record.as_bytes()).on_one_line(), "\n"]);
        let last = self.ends.last_key_value().map_or(0, |(last, _)| *last);
        self.ends.insert(turn.max(last), self.text.len() as u64);
    }

    pub fn end_of(&self, turn: u64) -> u64 {
        self.ends.range(..=turn).next_back().map_or(0, |(_, end)| *end)
    }
}

/// Makes a file that only its owner can read. It never replaces one.
pub fn create(path: &Path, text: &str) -> Result<()> {
    let folder = path.parent().expect("it is in an agent's folder");
    DirBuilder::new().recursive(true).mode(0o700).create(folder).context(folder.display())?;
    let file = File::options().write(true).create_new(true).mode(0o600).open(path);
    let written = file.and_then(|mut file| file.write_all(text.as_bytes()).and(file.sync_all()));
    written.context(path.display())
}

/// A random UUID.
pub fn uuid() -> String {
    let bits = fastrand::u128(..) & !(0xf << 76 | 0x3 << 62) | 0x4 << 76 | 0x2 << 62;
    let hex = format!("{bits:032x}");
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}
