//! What a reader works with: the values of a file on one side, and the store on the other.

mod detect;

use std::borrow::Cow;
use std::collections::VecDeque;
use std::fmt::Display;
use std::fs::File;
use std::ops::Range;
use std::path::Path;

use bytes::Bytes;
use foldhash::HashMap;

use super::container::Tracked;
use super::original::Keeper;
use super::repeated::Repeated;
use super::split::{Kind, Splitter, Token};
use super::{
    Cut, Header, Item, Original, Place, Position, READERS, Reader, Sink, Text, Tie, Value,
};
use crate::format::json::Json;
use crate::object::{Encoding, Piece, Record};
use crate::{Error, Result};

/// Looking ahead gives up after this many damaged lines.
const MOST_DAMAGE_AHEAD: usize = 256;

/// How reading a text ended.
pub enum Outcome {
    /// With whether a later import may go on from its last turn.
    Read(Original, bool),
    /// It holds no JSON value at all.
    Empty,
    /// It is in no known format.
    Unknown(Error),
    /// The end of a transcript cannot be understood without what came before.
    NeedsStart,
}

/// One text being read.
pub struct Input<'a> {
    path: &'a Path,
    file: Option<&'a File>,
    reader: &'static Reader,
    is_detected: bool,
    splitter: Splitter<'a>,
    /// The values that were looked at but not taken, each with the tokens up to and including its own.
    ahead: VecDeque<(Vec<Token>, Option<Value>)>,
    /// The value last taken, as the file has it and as the reader does, and the records cut from it.
    current: Option<(Bytes, Value)>,
    records: Vec<(Range<usize>, Piece)>,
    repeated: HashMap<String, Repeated>,
    keeper: Keeper,
    is_transcript: bool,
    /// Where reading went on, and how long the transcript was when last read.
    resumed: Position,
    known: u64,
    has_pushed: bool,
    has_known_turn: bool,
    needs_start: bool,
    is_resumable: bool,
    sink: &'a mut dyn Sink,
}

impl<'a> Input<'a> {
    /// Reads a text into `sink`, with `reader` or else the one that its content calls for.
    pub fn read(
        path: &'a Path,
        text: Text<'a>,
        reader: Option<&'static Reader>,
        sink: &'a mut dyn Sink,
    ) -> Result<Outcome> {
        let mut input = Self {
            path,
            file: text.file,
            reader: &READERS[0],
            is_detected: reader.is_none(),
            splitter: Splitter::new(text.stream, Position::START),
            ahead: VecDeque::new(),
            current: None,
            records: Vec::new(),
            repeated: HashMap::default(),
            keeper: Keeper::new(text.encoding, None),
            is_transcript: false,
            resumed: Position::START,
            known: 0,
            has_pushed: false,
            has_known_turn: false,
            needs_start: false,
            is_resumable: true,
            sink,
        };
        if let Some(outcome) = input.choose_reader(reader, text.member.is_some())? {
            return Ok(outcome);
        }
        match (input.reader.read)(&mut input) {
            Err(_) if input.needs_start => return Ok(Outcome::NeedsStart),
            result => result?,
        }
        while input.next_value()?.is_some() {}
        Ok(Outcome::Read(input.keeper.finish(input.sink)?, input.is_resumable))
    }

    pub fn path(&self) -> &'a Path {
        self.path
    }

    /// The format that the user named, if they did.
    pub fn named_format(&self) -> Option<&'static str> {
        (!self.is_detected).then_some(self.reader.name)
    }

    /// The value that `next_value` will give after `skip` others.
    pub fn peek(&mut self, skip: usize) -> Result<Option<Value>> {
        while self.ahead.len() <= skip && self.ahead.back().is_none_or(|last| last.1.is_some()) {
            self.look_ahead()?;
        }
        Ok(self.ahead.get(skip).and_then(|(_, value)| value.clone()))
    }

    fn look_ahead(&mut self) -> Result<()> {
        let (mut tokens, mut value) = (Vec::with_capacity(2), None);
        while value.is_none() && tokens.len() < 2 * MOST_DAMAGE_AHEAD {
            let Some(token) = self.splitter.next()? else { break };
            let is_record = |json: Json| match self.is_transcript {
                true => (self.reader.detect)(&json.object()),
                false => READERS.iter().any(|reader| (reader.detect)(&json.object())),
            };
            let opens_array = match token.kind {
                Kind::Value { opens_array } => Some(opens_array),
                Kind::Salvaged if is_record(Json::stored(&token.raw)) => Some(false),
                _ => None,
            };
            value = opens_array.map(|opens_array| {
                let bytes = match Json::stored(&token.raw).on_one_line() {
                    Cow::Borrowed(_) => token.raw.clone(),
                    Cow::Owned(minified) => minified.into(),
                };
                Value { bytes, at: token.at, opens_array }
            });
            tokens.push(token);
        }
        self.ahead.push_back((tokens, value));
        Ok(())
    }

    /// Takes the next value. Malformed JSON is an error, unless the file is a transcript.
    pub fn next_value(&mut self) -> Result<Option<Value>> {
        if let Some((raw, value)) = self.current.take() {
            // A journal's reader pushes its records later, and will then find them stored.
            if self.is_transcript && self.records.is_empty() && value.at.offset >= self.known {
                self.note_record(0, &value.bytes)?;
            }
            self.keeper.keep(self.sink, value.at, &raw, &value.bytes, &mut self.records)?;
            self.records.clear();
        }
        loop {
            self.peek(0)?;
            let (mut tokens, value) = self.ahead.pop_front().expect("peeking leaves an entry");
            if tokens.is_empty() {
                return Ok(None);
            }
            self.current = value.clone().and_then(|value| Some((tokens.pop()?.raw, value)));
            for Token { at, raw, kind } in tokens {
                match kind {
                    Kind::Damage { found_at, cause } if !self.is_transcript || raw.is_empty() => {
                        return Err(malformed(found_at, &cause));
                    }
                    Kind::Damage { cause, .. } if at.offset + raw.len() as u64 > self.known => {
                        self.sink.warn(format!("{at}: skipped a damaged record: {cause}"));
                    }
                    _ => {}
                }
                self.keeper.keep(self.sink, at, &raw, &raw, &mut [])?;
            }
            if value.is_some() {
                return Ok(value);
            }
        }
    }

    /// Starts a conversation. One that starts before another has ended is within it: a subagent's.
    pub fn begin(&mut self, header: Header) -> Result<()> {
        self.sink.begin(self.reader.name, header, None).map(drop)
    }

    /// Starts the one conversation of a file that a program appends to. Call it before taking a value.
    ///
    /// From here on damage is named and passed over. And if the file has only grown since it was last
    /// imported, the next value is the one that began its last turn. The reader goes on as if the file
    /// began there, and calls [`Self::require_start`] on meeting something that points further back.
    pub fn begin_transcript(&mut self, header: Header) -> Result<()> {
        self.is_transcript = true;
        // What was salvaged from damaged lines is judged again, now that the format is known.
        self.splitter.put_back(self.ahead.drain(..).flat_map(|(tokens, _)| tokens));
        let is_array = self.peek(0)?.is_some_and(|value| value.opens_array);
        let file = self.file.filter(|_| !is_array);
        if let Some((bookmark, file)) = self.sink.begin(self.reader.name, header, file)?.zip(file) {
            self.keeper = Keeper::new(Encoding::Utf8, Some(bookmark.original));
            (self.resumed, self.known) = (bookmark.at, bookmark.original.length);
            if self.is_partial() {
                let stream = Tracked { file, offset: bookmark.at.offset, advance: &|_| {} };
                self.splitter = Splitter::new(Box::new(stream), bookmark.at);
                self.ahead.clear();
            }
        }
        Ok(())
    }

    /// Whether the start of the transcript was passed over.
    pub fn is_partial(&self) -> bool {
        self.resumed != Position::START
    }

    /// Fails if the start was passed over. The reader is then run again, on the whole file.
    pub fn require_start(&mut self) -> Result<()> {
        self.needs_start = self.is_partial();
        if self.needs_start { Err(Error::invalid("the start is needed")) } else { Ok(()) }
    }

    /// As [`Self::require_start`], and for each later import too: the end alone would be misread.
    pub fn always_require_start(&mut self) -> Result<()> {
        self.is_resumable = false;
        self.require_start()
    }

    /// Adds an item to the current path, and returns the place after it.
    pub fn push(&mut self, item: Item) -> Result<Place> {
        if !std::mem::replace(&mut self.has_pushed, true) && item.at != self.resumed {
            self.require_start()?;
        }
        // What was read before made one turn. If it makes two now, it refers to something further back.
        if item.cut == Cut::Starts
            && item.at.offset < self.known
            && std::mem::replace(&mut self.has_known_turn, true)
        {
            self.require_start()?;
        }
        let bytes = &item.record.bytes;
        let start = |(_, value): &(Bytes, Value)| value.bytes.element_offset(bytes.first()?);
        if let Some(start) = self.current.as_ref().and_then(start) {
            self.note_record(start, bytes)?;
        }
        self.sink.push(item)?;
        Ok(self.here())
    }

    /// Lets the original name a record that stands at `start` in the current value, not hold it again.
    fn note_record(&mut self, start: usize, record: &Bytes) -> Result<()> {
        let piece = Piece::Record(self.sink.put_blob(record.clone())?);
        self.records.push((start..start + record.len(), piece));
        Ok(())
    }

    /// Tells of an array in the current value that is likely to repeat the last one of this name.
    pub fn repeats(&mut self, name: &str, array: Json) -> Result<()> {
        if let Some((_, value)) =
            self.current.as_ref().filter(|(_, value)| value.at.offset >= self.known)
        {
            let repeated = self.repeated.entry(name.to_owned()).or_default();
            self.records.extend(repeated.piece(self.sink, &value.bytes, array)?);
        }
        Ok(())
    }

    /// The end of the current path.
    pub fn here(&self) -> Place {
        self.sink.here()
    }

    /// Makes the path that ends at `place` the current one.
    pub fn go_back(&mut self, place: Place) -> Result<()> {
        if place == self.here() {
            return Ok(());
        }
        self.require_start()?;
        self.sink.go_back(place)
    }

    /// The messages that the next turn will follow, such as those a fork inherits. Call it just after
    /// beginning, or going back to the end of a turn.
    pub fn earlier_messages(&mut self) -> Result<Vec<Record>> {
        self.sink.earlier_messages()
    }

    /// Links the turn so far to a subagent's conversation. `name` must come from the file's content.
    pub fn link_subagent(&mut self, name: Option<String>, subagent: &Tie) {
        self.sink.link(subagent.link(name));
    }

    /// Ends the conversation last begun. Its current path becomes its branch.
    pub fn end(&mut self) -> Result<Tie> {
        if !self.has_pushed {
            self.require_start()?;
        }
        self.sink.end()
    }

    /// Imports another file of the same format, unless that has been done. `None` if it is not there
    /// or cannot be read. Check any name from a file with [`is_file_name`](super::is_file_name) first.
    pub fn related(&mut self, path: &Path) -> Result<Option<Tie>> {
        self.sink.related(path, self.reader)
    }

    /// Whether it is worth listing a folder for sidecars. While an agent works, it mostly is not.
    pub fn wants_sidecars(&self) -> bool {
        self.sink.wants_sidecars()
    }

    /// Keeps the file `folder/name` as a sidecar of the current conversation, if it is there. It is
    /// written back with the original, and not imported on its own.
    pub fn keep(&mut self, folder: &Path, name: &Path) -> Result<()> {
        self.sink.keep(folder, name, None)
    }

    /// Keeps a sidecar that is itself a conversation of this format, and imports it.
    pub fn keep_related(&mut self, folder: &Path, name: &Path) -> Result<()> {
        self.sink.keep(folder, name, Some(self.reader))
    }

    /// Names a flaw that does not stop the import, unless an earlier import did.
    pub fn warn(&mut self, at: Position, flaw: impl Display) {
        if at.offset >= self.known {
            self.sink.warn(format!("{at}: {flaw}"));
        }
    }
}

fn malformed(at: Position, cause: &str) -> Error {
    Error::invalid(format!("{at}: malformed JSON: {cause}"))
}
