//! Reads files one after another, and takes in what their readers find.

use std::fs::File;
use std::io::Read;
use std::mem;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use foldhash::{HashMap, HashSet};

use super::cursor::{self, Cursor};
use super::graft::{Graft, Target};
use super::names::{self, FreeNames};
use super::original::{BESIDE, WITHIN};
use super::settle::{Pending, Provenance};
use super::turns::Turns;
use super::walk::{self, Listed};
use super::{Annotate, ImportReport, RecordedTurn};
use crate::format::read::{
    Bookmark, Fork, Header, Input, Item, Original, Outcome, Place, Position, Reader, Sink, Text,
    Tie, each_text,
};
use crate::object::{BlobId, CommitId, Link, List, ListId, Piece, Record, Source, SourceId};
use crate::repo::{RefName, RefValue, Transaction};
use crate::store::{LARGEST_BLOB, StoredCommit};
use crate::{Context, Error, ErrorKind, Result};

/// How many files may be open because each is related to the one before.
const DEEPEST_RELATION: usize = 32;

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
    annotate: &'a mut Annotate<'f>,
    advance: &'a dyn Fn(u64),
    pub report: ImportReport,
    names: FreeNames,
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
    from_start: bool,
    /// The conversations that have begun and not ended, the outermost first.
    open: Vec<(Conversation, Turns)>,
    ended: Vec<(Conversation, Pending)>,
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
        annotate: &'a mut Annotate<'f>,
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
        let canonical = listed.path.canonicalize().context(&listed.shown)?;
        // Beside a named format, a folder's other files would all be errors.
        if self.met.contains_key(&canonical) || (format.is_some() && !listed.should_be_known()) {
            return Ok(());
        }
        self.met.insert(canonical.clone(), None);
        let key = listed
            .hash
            .map_or_else(|| cursor::key_of_file(self.tx, &canonical), cursor::key_of_hash);
        let file = File::open(&canonical).context(&listed.shown)?;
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
                let (outcome, reading) = self.read_text(&canonical, text, format, reading);
                let outcome = match member {
                    Some(member) => outcome.context(member)?,
                    None => outcome?,
                };
                match outcome {
                    Outcome::Read(original) => {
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
            Some(error) => Err(error).context(&listed.shown),
            None if listed.is_found => Ok(()),
            None => Err(Error::invalid("it holds no conversation")).context(&listed.shown),
        }
    }

    fn read_text(
        &mut self,
        path: &Path,
        text: Text,
        format: Option<&'static Reader>,
        reading: Reading,
    ) -> (Result<Outcome>, Reading) {
        self.reading.push(reading);
        let outcome = Input::read(path, text, format, self);
        (outcome, self.reading.pop().expect("it was pushed above"))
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
                self.tx.set(RefName::new(cursor::SIDECAR, &name), Some(RefValue::to(source)));
            }
            let from = Provenance {
                format: header.format.unwrap_or(format),
                file: reading.shown.clone(),
                related: !self.reading.is_empty()
                    || number == WITHIN_ANOTHER
                    || (header.is_subagent && reading.is_found),
                name: names::wanted(&header, stem, number, reading.count),
                bookmark: last_start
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

    fn reading(&mut self) -> &mut Reading {
        self.reading.last_mut().expect("only a reader calls the sink")
    }

    fn innermost(&mut self) -> &mut (Conversation, Turns) {
        self.reading().open.last_mut().expect("a reader begins a conversation first")
    }

    /// Runs `work` on the store and the open conversations of the file being read.
    fn with_target<T>(
        &mut self,
        work: impl FnOnce(&mut Target, &mut Vec<(Conversation, Turns)>) -> Result<T>,
    ) -> Result<T> {
        let is_outermost = self.reading.len() == 1 && self.reading[0].open.len() == 1;
        let Reading { open, taken, .. } =
            self.reading.last_mut().expect("only a reader calls the sink");
        let mut leave_alone = |_: &mut Transaction, _: RecordedTurn| Ok(());
        let annotate: &mut Annotate = if is_outermost { self.annotate } else { &mut leave_alone };
        let result = work(&mut Target { tx: self.tx, annotate, taken }, open);
        self.is_broken |= result.as_ref().is_err_and(|error| error.kind() != ErrorKind::Invalid);
        result
    }

    fn with_turns(
        &mut self,
        work: impl FnOnce(&mut Target, &mut Turns) -> Result<()>,
    ) -> Result<()> {
        self.with_target(|target, open| {
            work(target, &mut open.last_mut().expect("a reader begins first").1)
        })
    }

    /// The first cursor under these keys that has read a start of this file.
    fn cursor_for(
        &self,
        keys: [&str; 2],
        file: &File,
    ) -> Result<Option<(String, Cursor, Bookmark)>> {
        for wanted in keys {
            for key in cursor::slots(wanted) {
                let Some(cursor) = Cursor::load(self.tx, &key)? else { break };
                let Some(bookmark) = cursor.bookmark else { continue };
                let is_live = matches!(self.mode, Mode::Live { .. });
                if bookmark.fits_last_turn(file)? && (is_live || bookmark.fits_all(file)?) {
                    return Ok(Some((key, cursor, bookmark)));
                }
            }
        }
        Ok(None)
    }

    /// The tips of a fork's origin, and the commit that the fork's first turn follows.
    fn origin(&self, format: &str, fork: &Fork) -> Result<(Vec<CommitId>, Option<StoredCommit>)> {
        // A subagent is read while the conversation that it was forked from is still open.
        let mut open = self.reading.iter().flat_map(|reading| &reading.open);
        let tips = match open
            .find(|(conversation, _)| conversation.header.id.as_ref() == Some(&fork.id))
        {
            Some((_, turns)) => turns.head().into_iter().collect(),
            None => {
                let cursor = Cursor::load(self.tx, &cursor::key_of_id(format, &fork.id))?;
                cursor.iter().flat_map(Cursor::tips).collect::<Vec<_>>()
            }
        };
        let Some((key, value)) = &fork.after else { return Ok((tips, None)) };
        let store = self.tx.store();
        for commit in store.ancestors(store.tip(tips.first().copied())?) {
            let commit = commit?;
            if commit.facts.metadata.get(key) == Some(value) {
                return Ok((vec![commit.id], Some(commit)));
            }
        }
        Ok((Vec::new(), None))
    }

    fn import_related(
        &mut self,
        path: &Path,
        reader: &'static Reader,
    ) -> Result<Option<(Tie, Original)>> {
        let Ok(canonical) = path.canonicalize() else { return Ok(None) };
        if canonical.is_file() && self.reading.len() < DEEPEST_RELATION {
            self.import(&Listed { is_found: true, ..Listed::new(path) }, Some(reader))?;
        }
        Ok(self.met.get(&canonical).cloned().flatten())
    }

    /// The source of a file that is kept whole. One that cannot be read is named and passed over.
    fn keep_whole(&mut self, path: &Path) -> Result<Option<SourceId>> {
        let mut bytes = Vec::new();
        let read = File::open(path)
            .and_then(|file| file.take(LARGEST_BLOB as u64 + 1).read_to_end(&mut bytes));
        if let Err(error) = read {
            self.warn(format!("the sidecar {} is not kept: {error}", path.display()));
            return Ok(None);
        }
        self.met.entry(path.canonicalize()?).or_default();
        let pieces = vec![Piece::Record(self.put_blob(bytes.into())?)];
        self.put_source(&Source { pieces, ..Source::default() }).map(Some)
    }
}

impl Sink for Importer<'_, '_, '_> {
    fn put_blob(&mut self, bytes: Bytes) -> Result<BlobId> {
        self.with_target(|target, _| target.tx.objects().put_blob(bytes))
    }

    fn put_list(&mut self, list: &List) -> Result<ListId> {
        self.with_target(|target, _| target.tx.objects().put(list))
    }

    fn put_source(&mut self, source: &Source) -> Result<SourceId> {
        self.with_target(|target, _| target.tx.objects().put(source))
    }

    fn begin(
        &mut self,
        format: &'static str,
        header: Header,
        transcript: Option<&File>,
    ) -> Result<Option<Bookmark>> {
        let is_first = self.reading.len() == 1 && self.reading().count == 0;
        let reading = self.reading();
        reading.count += usize::from(reading.open.is_empty());
        let number = if reading.open.is_empty() { reading.count } else { WITHIN_ANOTHER };
        let (by_place, from_start) = (format!("{}/{number}", reading.key), reading.from_start);
        let key =
            header.id.as_ref().map_or_else(|| by_place.clone(), |id| cursor::key_of_id(format, id));
        let (mut former_key, mut bookmark) = (None, None);

        let resumed = match (&self.mode, transcript) {
            (Mode::Adopting(cursor), _) if is_first => Some((key.clone(), Cursor::clone(cursor))),
            (_, Some(file)) => {
                self.cursor_for([&key, &by_place], file)?.map(|(found, cursor, mark)| {
                    bookmark = Some(if from_start { mark.at_start() } else { mark });
                    if found.starts_with(&key) {
                        return (found, cursor);
                    }
                    former_key = Some(found);
                    (key.clone(), cursor)
                })
            }
            (_, None) => None,
        };
        let fork =
            header.forked_from.as_ref().filter(|fork| resumed.is_none() || fork.after.is_some());
        let (origin, fork_point) =
            fork.map_or(Ok((Vec::new(), None)), |fork| self.origin(format, fork))?;
        let (graft, base) = match resumed {
            Some((key, cursor)) => {
                let from = bookmark.map_or(Position::START, |bookmark| bookmark.at);
                self.with_target(|target, _| Graft::resuming(target, key, cursor, from))?
            }
            None => (Graft::new(key, origin), None),
        };
        let last_start = transcript.map(|_| Position::START);
        let conversation =
            Conversation { header, format, number, last_start, sidecars: Vec::new(), former_key };
        self.reading().open.push((conversation, Turns::new(graft, base.or(fork_point))));
        Ok(bookmark)
    }

    fn push(&mut self, item: Item) -> Result<()> {
        self.with_turns(|target, turns| turns.push(target, item))
    }

    fn here(&self) -> Place {
        let open = self.reading.last().and_then(|reading| reading.open.last());
        open.map_or(Place::START, |(_, turns)| turns.here())
    }

    fn go_back(&mut self, place: Place) -> Result<()> {
        self.with_turns(|target, turns| turns.go_back(target, place))
    }

    fn earlier_messages(&mut self) -> Result<Vec<Record>> {
        let last = self.innermost().1.last_closed();
        let (store, mut messages) = (self.tx.store(), Vec::new());
        for commit in store.turns_after(0, store.tip(last)?.as_ref())? {
            messages.extend(store.records(&commit)?);
        }
        messages.retain(|record| record.kind.role().is_some());
        Ok(messages)
    }

    fn link(&mut self, link: Link) {
        self.innermost().1.link(link);
    }

    fn end(&mut self) -> Result<Tie> {
        let (mut conversation, finished) = self.with_target(|target, open| {
            let (mut conversation, turns) = open.pop().expect("a reader begins first");
            let finished = turns.finish(target, mem::take(&mut conversation.header.metadata))?;
            Ok((conversation, finished))
        })?;
        conversation.last_start = conversation.last_start.and(Some(finished.last_start));
        let tie = Tie { id: conversation.header.id.clone(), tip: finished.tip.id };
        self.reading().ended.push((conversation, Pending::new(finished)));
        Ok(tie)
    }

    fn related(&mut self, path: &Path, reader: &'static Reader) -> Result<Option<Tie>> {
        Ok(self.import_related(path, reader)?.map(|(tie, _)| tie))
    }

    fn wants_sidecars(&self) -> bool {
        matches!(self.mode, Mode::Thorough | Mode::Live { sidecars: true })
    }

    fn keep(&mut self, folder: &Path, name: &Path, reader: Option<&'static Reader>) -> Result<()> {
        let path = folder.join(name);
        if !path.symlink_metadata().is_ok_and(|metadata| metadata.is_file()) {
            return Ok(());
        }
        let source =
            match reader.map(|reader| self.import_related(&path, reader)).transpose()?.flatten() {
                Some((_, original)) => Some(original.source),
                None => self.keep_whole(&path)?,
            };
        let is_beside = self.reading().path.parent() == Some(folder);
        let name = Path::new(if is_beside { BESIDE } else { WITHIN }).join(name);
        self.innermost().0.sidecars.extend(source.map(|source| (name, source)));
        Ok(())
    }

    fn warn(&mut self, warning: String) {
        let reading = self.reading();
        reading.warnings.push(format!("{}: {warning}", reading.shown));
    }
}
