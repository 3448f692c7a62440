//! Reads files one after another, and moves the refs of each that was read to its end.

mod sink;

use std::collections::LinkedList;
use std::fs::File;
use std::mem;
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};

use super::cursor::{self, Cursor};
use super::names::{self, FreeNames};
use super::settle::{Pending, Provenance};
use super::turns::Turns;
use super::walk::{self, Listed};
use super::{Annotate, ImportReport};
use crate::format::read::{
    Bookmark, Header, Input, Original, Outcome, Position, Reader, Tie, each_text,
};
use crate::object::{CommitId, IdSet, SourceId};
use crate::repo::{RefName, RefValue, Transaction};
use crate::{Context, Error, Result};

/// Stands for the number of a conversation that began before another had ended.
const WITHIN_ANOTHER: usize = 0;

pub enum Mode {
    /// Checks that a transcript starts with all that was read of it before.
    Thorough,
    /// Checks only its last turn.
    Live { sidecars: bool },
    /// The transcript starts this cursor.
    Adopting(Box<Cursor>),
}

pub struct Importer<'a, 'repo, 'f> {
    tx: &'a mut Transaction<'repo>,
    mode: Mode,
    annotate: Option<&'a mut Annotate<'f>>,
    advance: &'a dyn Fn(u64),
    pub report: ImportReport,
    pub names: FreeNames,
    /// The files that have been met, each with its last conversation and its source.
    met: HashMap<PathBuf, Option<(Tie, Original)>>,
    /// The file being read, after those that led to it.
    reading: Vec<Reading>,
    /// The store has failed, which unlike a bad file ends the import.
    is_broken: bool,
}

/// One attempt at one text.
#[derive(Default)]
struct Reading {
    path: PathBuf,
    shown: String,
    key: String,
    is_found: bool,
    /// While it is read: no bookmark is used. Once it has been: the next import is to use none.
    from_start: bool,
    /// The conversations that have begun and not ended, the outermost first.
    open: Vec<(Conversation, Turns)>,
    /// A data set has very many. Settling frees each as it goes, which a `Vec` would not.
    ended: LinkedList<(Conversation, Pending)>,
    /// The tips of those that ended within an unchanged transcript, and so were dealt with before.
    settled: IdSet<CommitId>,
    /// How many have begun outside any other.
    count: usize,
    taken: HashSet<String>,
    warnings: Vec<String>,
}

struct Conversation {
    header: Header,
    format: &'static str,
    number: usize,
    /// For a transcript that can be read on: where its last turn starts.
    last_start: Option<Position>,
    sidecars: Vec<(PathBuf, SourceId)>,
    /// The key that it had before its id was known.
    former_key: Option<String>,
}

impl<'a, 'repo, 'f> Importer<'a, 'repo, 'f> {
    pub fn new(
        tx: &'a mut Transaction<'repo>,
        mode: Mode,
        annotate: Option<&'a mut Annotate<'f>>,
        advance: &'a dyn Fn(u64),
    ) -> Self {
        let (report, names, met, reading) = Default::default();
        Self { tx, mode, annotate, advance, report, names, met, reading, is_broken: false }
    }

    /// Imports one transcript, and fails if that does.
    pub fn import_one(mut self, path: &Path, format: &'static Reader) -> Result<ImportReport> {
        self.read_file(&Listed::new(path), Some(format))?;
        Ok(self.report)
    }

    /// Imports a file unless it has been met. A fault of the file's goes in the report.
    pub fn import(&mut self, file: &Listed, format: Option<&'static Reader>) -> Result<()> {
        match self.read_file(file, format) {
            Err(error) if !self.is_broken => self.report.failures.push(error),
            result => result?,
        }
        Ok(())
    }

    fn read_file(&mut self, listed: &Listed, format: Option<&'static Reader>) -> Result<()> {
        let canonical = listed.canonical().context(&listed.shown)?;
        // Beside a named format, a folder's other files would all be errors.
        if self.met.contains_key(&canonical) || (format.is_some() && !listed.should_be_known()) {
            return Ok(());
        }
        self.met.insert(canonical.clone(), None);
        let key = listed
            .hash
            .map_or_else(|| cursor::key_of_file(self.tx, &canonical), cursor::key_of_hash);
        let file = listed.open().context(&listed.shown)?;
        let (mut unknown, mut has_conversation, mut needs_start) = (None, false, false);
        for from_start in [false, true] {
            let read = each_text(&file, self.advance, |text| {
                let member = text.member.clone();
                let mut reading = Reading {
                    path: canonical.clone(),
                    shown: listed.shown.clone(),
                    key: key.clone(),
                    is_found: listed.is_found,
                    from_start,
                    ..Reading::default()
                };
                let mut stem = listed.stem.clone();
                if let Some(member) = &member {
                    reading.shown = format!("{}: {member}", listed.shown);
                    reading.key = format!("{key}/{member}");
                    stem = walk::stem(Path::new(member).file_name().unwrap_or_default().as_ref());
                }
                self.reading.push(reading);
                let outcome = Input::read(&canonical, text, format, self);
                let mut reading = self.reading.pop().expect("it was pushed above");
                let outcome = match member {
                    Some(member) => outcome.context(member)?,
                    None => outcome?,
                };
                match outcome {
                    Outcome::Read(original, is_resumable) => {
                        reading.from_start = !is_resumable;
                        has_conversation |= !reading.ended.is_empty();
                        let tie = self.settle(&file, reading, &stem, original);
                        self.is_broken |= tie.is_err();
                        self.met.insert(canonical.clone(), tie?.map(|tie| (tie, original)));
                    }
                    Outcome::Unknown(error) => unknown = Some(error),
                    Outcome::NeedsStart => needs_start = true,
                    Outcome::Empty => {}
                }
                Ok(())
            });
            read.context(&listed.shown)?;
            if !mem::take(&mut needs_start) {
                break;
            }
        }
        match unknown {
            _ if has_conversation || !listed.should_be_known() => Ok(()),
            // An agent may not have written its first line yet.
            _ if matches!(self.mode, Mode::Live { .. }) => Ok(()),
            Some(error) => Err(listed.explain(error)).context(&listed.shown),
            None if listed.is_found => Ok(()),
            None => Err(Error::invalid("it holds no conversation")).context(&listed.shown),
        }
    }

    /// Moves the refs of a text that was read to its end. Until now nothing has named its objects.
    fn settle(
        &mut self,
        file: &File,
        reading: Reading,
        stem: &str,
        original: Original,
    ) -> Result<Option<Tie>> {
        self.report.warnings.extend(reading.warnings);
        let mut last = None;
        for (conversation, pending) in reading.ended {
            let Conversation { header, format, number, last_start, sidecars, former_key } =
                conversation;
            if let Some(key) = former_key {
                Cursor::delete(self.tx, &key);
            }
            for (name, source) in sidecars {
                let name = format!("{}#/{}", pending.key, name.display());
                self.tx.set(RefName::new(RefName::SIDECAR, &name), Some(RefValue::to(source)));
            }
            let related = !self.reading.is_empty()
                || number == WITHIN_ANOTHER
                || (header.is_subagent && reading.is_found);
            let from = Provenance {
                format: header.format.unwrap_or(format),
                file: reading.shown.clone(),
                related,
                is_alone: !related && reading.count == 1,
                name: names::wanted(&header, stem, number, reading.count),
                bookmark: last_start
                    .map(|at| if reading.from_start { Position::START } else { at })
                    .map(|at| Bookmark::new(file, original, at))
                    .transpose()?
                    .flatten(),
                original,
            };
            let imported = pending.settle(self.tx, &mut self.names, from)?;
            last = Some(Tie { id: header.id, tip: imported.id });
            self.report.conversations.push(imported);
        }
        Ok(last)
    }
}
