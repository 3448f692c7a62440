//! Takes in what a reader finds: its conversations, their items, and the files that they name.

use std::fs::File;
use std::mem;
use std::path::Path;

use bytes::Bytes;

use super::{Conversation, Importer, Mode, Reading, WITHIN_ANOTHER};
use crate::format::read::{
    Bookmark, Fork, Header, Item, Original, Place, Position, Reader, Sink, Tie,
};
use crate::format::read_whole;
use crate::history::import::cursor::{self, Cursor};
use crate::history::import::graft::{Graft, Target};
use crate::history::import::original::{BESIDE, WITHIN};
use crate::history::import::settle::Pending;
use crate::history::import::turns::Turns;
use crate::history::import::walk::Listed;
use crate::object::{BlobId, CommitId, Link, List, ListId, Piece, Record, Source, SourceId};
use crate::store::StoredCommit;
use crate::{Error, ErrorKind, Result};

/// How many files may be open because each is related to the one before.
const DEEPEST_RELATION: usize = 32;

impl Importer<'_, '_, '_> {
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
        let annotate = self.annotate.as_deref_mut().filter(|_| is_outermost);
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
        let bytes = match File::open(path).map_err(Error::io).and_then(read_whole) {
            Ok(bytes) => bytes,
            Err(error) => {
                self.warn(format!("the sidecar {} is not kept: {error}", path.display()));
                return Ok(None);
            }
        };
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
        let (mut graft, base) = match resumed {
            Some((key, cursor)) => {
                let from = bookmark.map_or(Position::START, |bookmark| bookmark.at);
                self.with_target(|target, _| Graft::resuming(target, key, cursor, from))?
            }
            None => (Graft::new(key, origin), None),
        };
        // A fork reads differently once its origin has come.
        if let Some((bookmark, file)) = bookmark.zip(transcript).filter(|_| fork_point.is_none()) {
            graft.is_unchanged = bookmark.original.length == file.metadata()?.len();
        }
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
        if !self.reading().settled.contains(&link.commit) {
            self.innermost().1.link(link);
        }
    }

    fn end(&mut self) -> Result<Tie> {
        let (mut conversation, finished) = self.with_target(|target, open| {
            let (mut conversation, turns) = open.pop().expect("a reader begins first");
            let finished = turns.finish(target, mem::take(&mut conversation.header.metadata))?;
            Ok((conversation, finished))
        })?;
        conversation.last_start = conversation.last_start.and(Some(finished.last_start));
        let tie = Tie { id: conversation.header.id.clone(), tip: finished.tip.id };
        let Reading { open, ended, settled, .. } = self.reading();
        if open.last().is_some_and(|(_, outer)| outer.graft.is_unchanged) {
            settled.insert(tie.tip);
        } else {
            ended.push_back((conversation, Pending::new(finished)));
        }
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
