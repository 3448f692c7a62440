//! Keeps what it takes to write a file back, and to go on reading it when it has grown.

use std::fs::File;
use std::io::Read;
use std::mem;
use std::ops::Range;

use bytes::Bytes;

use super::container::Tracked;
use super::{Position, Sink};
use crate::Result;
use crate::object::{BlobId, Encoding, Piece, Source, SourceId};

/// A source object is written once it has about this many bytes, so that it lands in the same pack
/// as the records it names.
const SOURCE_BYTES: usize = 4 << 10;

/// A longer stretch between records is a blob, since the store shares those.
const LONGEST_BETWEEN: usize = 1 << 10;

/// A text that has been read to its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Original {
    pub source: SourceId,
    pub length: u64,
    /// CRC-32, which unlike a hash can be carried on from its value when the text grows.
    pub checksum: u32,
}

/// Where to go on with a transcript: at the start of its last turn, which may yet grow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bookmark {
    pub original: Original,
    pub at: Position,
    /// Of the bytes from `at` to the end of `original`.
    pub checksum: u32,
}

impl Bookmark {
    pub fn new(file: &File, original: Original, at: Position) -> Result<Option<Self>> {
        let checksum = checksum(file, at.offset..original.length)?;
        Ok(checksum.map(|checksum| Self { original, at, checksum }))
    }

    /// For reading the whole transcript again, without keeping its original a second time.
    #[must_use]
    pub fn at_start(self) -> Self {
        Self { at: Position::START, ..self }
    }

    /// Whether the file still has the marked turn where it was.
    pub fn fits_last_turn(&self, file: &File) -> Result<bool> {
        Ok(checksum(file, self.at.offset..self.original.length)? == Some(self.checksum))
    }

    /// Whether the file still starts with all that was read of it.
    pub fn fits_all(&self, file: &File) -> Result<bool> {
        Ok(checksum(file, 0..self.original.length)? == Some(self.original.checksum))
    }
}

/// `None` if the file is too short.
fn checksum(file: &File, range: Range<u64>) -> Result<Option<u32>> {
    let mut left = range.end - range.start;
    let mut stream = Tracked { file, offset: range.start, advance: &|_| {} }.take(left);
    let mut buffer = vec![0; left.min(256 << 10) as usize];
    let mut hasher = crc32fast::Hasher::new();
    while let read @ 1.. = stream.read(&mut buffer)? {
        hasher.update(&buffer[..read]);
        left -= read as u64;
    }
    Ok((left == 0).then(|| hasher.finalize()))
}

/// Turns the tokens of a text into a chain of source objects.
pub(super) struct Keeper {
    source: Source,
    /// About how long `source` is when encoded.
    size: usize,
    /// How much of the text is kept already.
    length: u64,
    checksum: crc32fast::Hasher,
}

impl Keeper {
    pub fn new(encoding: Encoding, kept: Option<Original>) -> Self {
        Self {
            source: Source { previous: kept.map(|kept| kept.source), pieces: Vec::new(), encoding },
            size: 0,
            length: kept.map_or(0, |kept| kept.length),
            checksum: crc32fast::Hasher::new_with_initial(kept.map_or(0, |kept| kept.checksum)),
        }
    }

    /// Keeps the token `raw`, as `text`: the same but for white space, with `records` within it.
    pub fn keep(
        &mut self,
        sink: &mut dyn Sink,
        at: Position,
        raw: &Bytes,
        text: &Bytes,
        records: &mut [(Range<usize>, Piece)],
    ) -> Result<()> {
        let known = (self.length - at.offset).min(raw.len() as u64) as usize;
        self.checksum.update(&raw[known..]);
        self.length += (raw.len() - known) as u64;
        if known > 0 {
            return self.between(sink, raw.slice(known..));
        }
        records.sort_by_key(|(range, _)| (range.start, usize::MAX - range.end));
        let mut done = 0;
        for (range, piece) in records {
            if range.start >= done {
                self.between(sink, text.slice(done..range.start))?;
                self.record(sink, piece.clone())?;
                done = range.end;
            }
        }
        self.between(sink, text.slice(done..))
    }

    fn between(&mut self, sink: &mut dyn Sink, bytes: Bytes) -> Result<()> {
        if bytes.len() > LONGEST_BETWEEN {
            let id = sink.put_blob(bytes)?;
            return self.record(sink, Piece::Record(id));
        }
        match self.source.pieces.last_mut() {
            _ if bytes.is_empty() => return Ok(()),
            Some(Piece::Between(earlier)) => earlier.extend_from_slice(&bytes),
            _ => self.source.pieces.push(Piece::Between(bytes.to_vec())),
        }
        self.grow(sink, bytes.len())
    }

    fn record(&mut self, sink: &mut dyn Sink, piece: Piece) -> Result<()> {
        self.source.pieces.push(piece);
        self.grow(sink, size_of::<BlobId>())
    }

    fn grow(&mut self, sink: &mut dyn Sink, by: usize) -> Result<()> {
        self.size += by;
        if self.size >= SOURCE_BYTES {
            self.write(sink)?;
        }
        Ok(())
    }

    fn write(&mut self, sink: &mut dyn Sink) -> Result<SourceId> {
        let id = match (mem::take(&mut self.size), self.source.previous) {
            (0, Some(id)) => id,
            _ => sink.put_source(&self.source)?,
        };
        self.source.previous = Some(id);
        self.source.pieces.clear();
        Ok(id)
    }

    pub fn finish(&mut self, sink: &mut dyn Sink) -> Result<Original> {
        let checksum = self.checksum.clone().finalize();
        Ok(Original { source: self.write(sink)?, length: self.length, checksum })
    }
}
