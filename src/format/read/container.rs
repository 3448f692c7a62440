//! The texts in a file: it may be compressed, an archive of several, or in UTF-16.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use super::file_name;
use crate::object::Encoding;
use crate::{Error, Result};

const ZIP: &[u8] = b"PK\x03\x04";
const ZSTD: &[u8] = b"\x28\xB5\x2F\xFD";
const GZIP: &[u8] = b"\x1F\x8B";

/// A file may unpack to this many bytes, and this many times its size. That leaves room for a log
/// that repeats its whole state at each step.
const BASE_ALLOWANCE: u64 = 64 << 20;
const MOST_GROWTH: u64 = 2_000;

/// One text, as UTF-8.
pub struct Text<'a> {
    /// Its name in the archive, if it is in one.
    pub member: Option<String>,
    pub(super) stream: Box<dyn Read + 'a>,
    pub(super) encoding: Encoding,
    /// The file, if the text is exactly its bytes, so that it can be read from any offset.
    pub(super) file: Option<&'a File>,
}

/// Calls `visit` with each text in a file. `advance` is told the length of each read.
pub fn each_text(
    file: &File,
    advance: &dyn Fn(u64),
    mut visit: impl FnMut(Text) -> Result<()>,
) -> Result<()> {
    let mut stream = BufReader::with_capacity(ZIP.len(), Tracked { file, offset: 0, advance });
    let head = stream.fill_buf()?;
    if ![ZIP, ZSTD, GZIP].iter().any(|start| head.starts_with(start)) {
        return visit(Text::new(stream, None, Some(file))?);
    }
    let left = &Cell::new(BASE_ALLOWANCE + file.metadata()?.len().saturating_mul(MOST_GROWTH));
    let mut unpack =
        |stream: &mut dyn Read, member| visit(Text::new(Unpacked { stream, left }, member, None)?);
    match head {
        ZIP => {}
        ZSTD => return unpack(&mut zstd::Decoder::new(stream)?, None),
        _ => return unpack(&mut MultiGzDecoder::new(stream), None),
    }
    let unreadable = |error| Error::invalid(format!("the zip archive cannot be read: {error}"));
    let mut archive = zip::ZipArchive::new(BufReader::new(stream)).map_err(unreadable)?;
    let mut names: Vec<String> = archive.file_names().map(str::to_owned).collect();
    names.retain(|name| is_named_as_json(name.as_ref()) && !is_companion(name.as_ref()));
    names.sort_unstable();
    for name in names {
        unpack(&mut archive.by_name(&name).map_err(unreadable)?, Some(name))?;
    }
    Ok(())
}

/// Whether a file's name says that it holds JSON, plain or packed.
pub fn is_named_as_json(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    let known = ["json", "jsonl", "ndjson", "traj", "gz", "zst", "zip"];
    known.iter().any(|known| extension.eq_ignore_ascii_case(known))
}

/// Whether this is one of the files that an export, an agent or an archiver puts beside conversations.
pub fn is_companion(path: &Path) -> bool {
    const NAMES: &[&str] = &[
        "export_manifest.json",
        "group_chats.json",
        "logs.json",
        "memories.json",
        "message_feedback.json",
        "model_comparisons.json",
        "projects.json",
        "sessions-index.json",
        "shared_conversations.json",
        "shopping.json",
        "sora.json",
        "user.json",
        "user_settings.json",
        "users.json",
    ];
    let name = file_name(path);
    name.starts_with("._") || name.ends_with(".meta.json") || NAMES.contains(&&*name)
}

impl<'a> Text<'a> {
    fn new(stream: impl Read + 'a, member: Option<String>, file: Option<&'a File>) -> Result<Self> {
        // The decoder does not tell what it found, and the original is to be written the same way.
        let mut stream = BufReader::with_capacity(2, stream);
        let encoding = match stream.fill_buf()? {
            b"\xFF\xFE" => Encoding::Utf16Le,
            b"\xFE\xFF" => Encoding::Utf16Be,
            _ => Encoding::Utf8,
        };
        let stream = Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).build(stream));
        Ok(Self { member, stream, encoding, file: file.filter(|_| encoding == Encoding::Utf8) })
    }
}

/// A stream that fails once its file has unpacked to more than it may.
struct Unpacked<'a> {
    stream: &'a mut dyn Read,
    left: &'a Cell<u64>,
}

impl Read for Unpacked<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.stream.read(buffer)?;
        self.left.set(self.left.get().checked_sub(read as u64).ok_or_else(|| {
            let limit = format!("{} MiB and {MOST_GROWTH} times its size", BASE_ALLOWANCE >> 20);
            io::Error::other(format!(
                "it unpacks past the limit of {limit}; unpack it yourself if you trust it"
            ))
        })?);
        Ok(read)
    }
}

/// A file read from an offset of its own, which leaves the file free for other readers.
pub(super) struct Tracked<'a> {
    pub file: &'a File,
    pub offset: u64,
    pub advance: &'a dyn Fn(u64),
}

impl Read for Tracked<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = rustix::io::pread(self.file, buffer, self.offset)?;
        self.offset += read as u64;
        (self.advance)(read as u64);
        Ok(read)
    }
}

impl io::Seek for Tracked<'_> {
    fn seek(&mut self, to: io::SeekFrom) -> io::Result<u64> {
        let offset = match to {
            io::SeekFrom::Start(offset) => Some(offset),
            io::SeekFrom::Current(by) => self.offset.checked_add_signed(by),
            io::SeekFrom::End(by) => self.file.metadata()?.len().checked_add_signed(by),
        };
        self.offset = offset.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.offset)
    }
}
