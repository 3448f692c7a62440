//! Cuts a stream of text into JSON values, holding little more than one at a time.
//!
//! Every byte ends up in exactly one token, so the tokens add up to the file. A top-level array is
//! taken apart into its elements. After damage the splitter goes on with the next line, except in an
//! array, where nothing tells an element from a part of one.

use std::collections::VecDeque;
use std::fmt;
use std::io::Read;

use bincode::{Decode, Encode};
use bytes::Bytes;
use memchr::{memchr, memchr_iter};
use serde_json::value::RawValue;

use crate::format::json::check_depth;
use crate::{Error, Result};

/// The most bytes that one value may have.
const LONGEST_VALUE: usize = 512 << 20;

/// Reads start small, so that a look at the head of a file is cheap.
const FIRST_READ: usize = 16 << 10;
const LATER_READS: usize = 1 << 20;

const BYTE_ORDER_MARK: &[u8] = "\u{FEFF}".as_bytes();

/// A place in the text of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Encode, Decode)]
pub struct Position {
    pub offset: u64,
    pub line: u64,
}

impl Position {
    pub const START: Self = Self { offset: 0, line: 1 };

    fn after(self, bytes: &[u8]) -> Self {
        let lines = memchr_iter(b'\n', bytes).count() as u64;
        Self { offset: self.offset + bytes.len() as u64, line: self.line + lines }
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {} (byte {})", self.line, self.offset)
    }
}

pub struct Token {
    pub at: Position,
    pub raw: Bytes,
    pub kind: Kind,
}

pub enum Kind {
    /// White space, and the punctuation of a top-level array.
    Gap,
    Value {
        opens_array: bool,
    },
    /// A value at the end of a damaged line: a record, or only the last part of a torn one.
    Salvaged,
    Damage {
        found_at: Position,
        cause: String,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Start,
    /// Among top-level values that are not taken apart.
    Values,
    ArrayOpened,
    AfterElement,
    AfterComma,
    Stopped,
}

pub struct Splitter<'a> {
    stream: Box<dyn Read + 'a>,
    /// What has been read and is in no token yet.
    buffer: Bytes,
    at: Position,
    read_size: usize,
    at_end: bool,
    state: State,
    ready: VecDeque<Token>,
}

impl<'a> Splitter<'a> {
    pub fn new(stream: Box<dyn Read + 'a>, at: Position) -> Self {
        let state = if at == Position::START { State::Start } else { State::Values };
        let (buffer, ready) = Default::default();
        Self { stream, buffer, at, read_size: FIRST_READ, at_end: false, state, ready }
    }

    pub fn next(&mut self) -> Result<Option<Token>> {
        while self.ready.is_empty() && self.state != State::Stopped {
            while self.buffer.len() < BYTE_ORDER_MARK.len() && self.read_more()? {}
            match self.pass_gap() {
                0 if self.buffer.is_empty() && !self.is_in_array() => self.state = State::Stopped,
                0 if self.buffer.is_empty() => {
                    self.damage(0, "the array is never closed".into())?
                }
                0 => self.value()?,
                length => self.take(length, Kind::Gap),
            }
        }
        Ok(self.ready.pop_front())
    }

    /// Gives these tokens again, before any other.
    pub fn put_back(&mut self, tokens: impl DoubleEndedIterator<Item = Token>) {
        tokens.rev().for_each(|token| self.ready.push_front(token));
    }

    fn is_in_array(&self) -> bool {
        matches!(self.state, State::ArrayOpened | State::AfterElement | State::AfterComma)
    }

    /// Follows the gap at the start of the buffer, and returns its length.
    fn pass_gap(&mut self) -> usize {
        let mut length = 0;
        while let Some(byte) = self.buffer.get(length) {
            self.state = match (self.state, byte) {
                (state, b' ' | b'\t' | b'\r' | b'\n') => state,
                (State::Start, b'[') => State::ArrayOpened,
                (State::AfterElement, b',') => State::AfterComma,
                (State::ArrayOpened | State::AfterElement, b']') => State::Start,
                (state, _) if self.buffer[length..].starts_with(BYTE_ORDER_MARK) => {
                    length += BYTE_ORDER_MARK.len() - 1;
                    state
                }
                _ => break,
            };
            length += 1;
        }
        length
    }

    fn value(&mut self) -> Result<()> {
        let unexpected = match (self.state, self.buffer[0]) {
            (State::AfterElement, _) => Some("expected `,` or `]`"),
            (_, b'{' | b'[') => None,
            (State::AfterComma, b']') => Some("trailing comma"),
            (_, 0) => Some("NUL bytes"),
            _ => Some("expected an object"),
        };
        if let Some(cause) = unexpected {
            return self.damage(0, cause.to_owned());
        }
        let length = loop {
            match value_length(&self.buffer) {
                Ok(length) => break length,
                // What fails at the very end may only be cut off by the buffer.
                Err((at, _)) if at + 1 >= self.buffer.len() && self.read_more()? => {}
                Err((at, cause)) => return self.damage(at, cause),
            }
        };
        let opens_array = self.state == State::ArrayOpened;
        self.state = if self.is_in_array() { State::AfterElement } else { State::Values };
        self.take(length, Kind::Value { opens_array });
        Ok(())
    }

    /// Gives up the line at the start of the buffer, but for the whole values that end it.
    fn damage(&mut self, found_at: usize, cause: String) -> Result<()> {
        let parsed = &self.buffer[..found_at];
        // Each line that opens a value is parsed this far again, so only the limit on depth bounds the work.
        let too_deep = memchr(b'\n', parsed).and_then(|_| check_depth(parsed).err());
        let cause = too_deep.as_ref().map_or(cause, Error::to_string);
        let kind = Kind::Damage { found_at: self.at.after(parsed), cause };
        if self.is_in_array() || too_deep.is_some() {
            self.take(0, kind);
            self.state = State::Stopped;
            return Ok(());
        }
        while memchr(b'\n', &self.buffer).is_none() && self.read_more()? {}
        let mut end = memchr(b'\n', &self.buffer).unwrap_or(self.buffer.len());
        let mut salvaged = Vec::new();
        while let Some((start, stop)) = last_object(&self.buffer[..end]).filter(|(at, _)| *at > 0) {
            salvaged.push((start, stop));
            end = start;
        }
        self.state = State::Values;
        self.take(end, kind);
        for (start, stop) in salvaged.into_iter().rev() {
            self.take(start - end, Kind::Gap);
            self.take(stop - start, Kind::Salvaged);
            end = stop;
        }
        Ok(())
    }

    fn take(&mut self, length: usize, kind: Kind) {
        let raw = self.buffer.split_to(length);
        let at = self.at;
        self.at = at.after(&raw);
        self.ready.push_back(Token { at, raw, kind });
    }

    /// Grows by powers of two, so that trying a long value again and again stays linear.
    fn read_more(&mut self) -> Result<bool> {
        if self.at_end {
            return Ok(false);
        }
        if self.buffer.len() >= LONGEST_VALUE {
            let limit = LONGEST_VALUE >> 20;
            let cause = format!("{}: one value is past the limit of {limit} MiB", self.at);
            return Err(Error::invalid(cause));
        }
        let length = self.buffer.len();
        let wanted = self
            .read_size
            .max((length + 1).next_power_of_two() - length)
            .min(LONGEST_VALUE - length);
        self.read_size = LATER_READS.min(2 * self.read_size);
        let mut buffer = Vec::new();
        buffer.try_reserve_exact(length + wanted).map_err(|_| Error::io("out of memory"))?;
        buffer.extend_from_slice(&self.buffer);
        let read = self.stream.by_ref().take(wanted as u64).read_to_end(&mut buffer)?;
        self.at_end = read < wanted;
        self.buffer = buffer.into();
        Ok(read > 0)
    }
}

/// The length of the value that `text` starts with, or where and why it is malformed.
fn value_length(text: &[u8]) -> Result<usize, (usize, String)> {
    let mut parser = serde_json::Deserializer::from_slice(text);
    let value: &RawValue = serde::Deserialize::deserialize(&mut parser).map_err(|error| {
        let line_start = error.line().checked_sub(2).and_then(|n| memchr_iter(b'\n', text).nth(n));
        let at = (line_start.map_or(0, |at| at + 1) + error.column()).saturating_sub(1);
        let words = error.to_string();
        let cause = match words.split(" at line ").next().unwrap_or_default() {
            _ if error.is_eof() => return (text.len(), "it ends in the middle of a value".into()),
            "invalid unicode code point" => "the text is neither UTF-8 nor UTF-16",
            _ if matches!(text.get(at), Some(b'\n' | b'\r')) => "the line ends too soon",
            cause => cause,
        };
        (at.min(text.len()), cause.to_owned())
    })?;
    let value = value.get().as_bytes();
    check_depth(value).map_err(|error| (value.len() - 1, error.to_string()))?;
    Ok(value.len())
}

/// Where the well-formed object that ends a line starts and stops.
fn last_object(line: &[u8]) -> Option<(usize, usize)> {
    let line = line.trim_ascii_end();
    line.ends_with(b"}").then_some(())?;
    let (mut depth, mut in_string) = (0_usize, false);
    let start = (0..line.len()).rev().find(|&at| {
        let backslashes = || line[..at].iter().rev().take_while(|&&byte| byte == b'\\').count();
        match line[at] {
            b'"' if backslashes() % 2 == 0 => in_string = !in_string,
            b'}' if !in_string => depth += 1,
            b'{' if !in_string => depth -= 1,
            _ => {}
        }
        depth == 0
    })?;
    (value_length(&line[start..]) == Ok(line.len() - start)).then_some((start, line.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tokens(text: &[u8], read_size: usize) -> Vec<Token> {
        let mut splitter = Splitter::new(Box::new(text), Position::START);
        splitter.read_size = read_size;
        std::iter::from_fn(|| splitter.next().unwrap()).collect()
    }

    fn values(text: &str, read_size: usize) -> Vec<String> {
        let tokens = tokens(text.as_bytes(), read_size).into_iter();
        let words = tokens.filter_map(|token| match token.kind {
            Kind::Gap => None,
            Kind::Damage { found_at, .. } => Some(format!("bad {}", found_at.line)),
            _ => Some(String::from_utf8(token.raw.to_vec()).unwrap()),
        });
        words.collect()
    }

    #[test]
    fn values_do_not_depend_on_where_the_buffer_ends() {
        let value = r#"{"a":[-1.5e+10,true,"é\ud83d\"}"]}"#;
        for read_size in 1..60 {
            assert_eq!(values(&format!("\u{FEFF}{value}{value}\r\n\n"), read_size), [value; 2]);
            assert_eq!(values(&format!("[ {value},\n{value}]"), read_size), [value; 2]);
        }
    }

    #[test]
    fn a_record_fused_to_a_torn_one_is_found() {
        let found = values("{\"a\":\"tor{\"b\":\"}\\\"\"}\n\0\0{\"c\":1}\n{\"d\":", 4);
        assert_eq!(found, ["bad 1", r#"{"b":"}\""}"#, "bad 2", r#"{"c":1}"#, "bad 3"]);
    }

    #[test]
    fn tokens_add_up_to_any_text() {
        let mut random = fastrand::Rng::with_seed(1);
        let bits = ["{", "}", "\"", "a", ":", "1", "\n", "\\", "\0", "{}", "{\"a\":1}", " ", "é"];
        for _ in 0..3000 {
            let text: String =
                (0..random.usize(..20)).map(|_| random.choice(bits).unwrap()).collect();
            let tokens = tokens(text.as_bytes(), random.usize(1..9));
            let joined: Vec<u8> = tokens.iter().flat_map(|token| token.raw.to_vec()).collect();
            assert_eq!(joined, text.as_bytes());
        }
    }
}
