//! What can be told from JSON's bytes without parsing them: where its strings are, and so how deep it
//! nests, which white space means nothing, and which escapes stand alone.

use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem::Finder;

use crate::{Error, Result};

/// How deeply arrays and objects may nest in a record.
const MAX_DEPTH: usize = 120;

/// Refuses JSON that nests deeper than a record may.
pub fn check_depth(json: &[u8]) -> Result<()> {
    if memchr::memchr2_iter(b'{', b'[', json).nth(MAX_DEPTH).is_none() {
        return Ok(());
    }
    let mut depth = 0_usize;
    for byte in pieces(json).flat_map(|(between, _)| &json[between]) {
        match byte {
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > MAX_DEPTH {
            return Err(Error::invalid(format!("JSON is nested more than {MAX_DEPTH} deep")));
        }
    }
    Ok(())
}

/// Drops the white space between tokens, and changes nothing else.
pub fn minify(json: &str) -> String {
    let mut out = String::with_capacity(json.len());
    for (between, string) in pieces(json.as_bytes()) {
        out.extend(json[between].split_ascii_whitespace());
        out.push_str(&json[string]);
    }
    out
}

/// Writes JSON with each string of more than `longest` bytes replaced by `"\/"`. Where only the
/// shape matters, that is several times faster than having the parser step through the text.
pub fn skeleton(json: &str, longest: usize, out: &mut String) {
    let mut copied = 0;
    for (_, string) in pieces(json.as_bytes()).filter(|(_, string)| string.len() > longest) {
        out.extend([&json[copied..string.start], r#""\/""#]);
        copied = string.end;
    }
    out.push_str(&json[copied..]);
}

/// Cuts JSON into pairs: what stands before a string, and that string with its quotes.
fn pieces(json: &[u8]) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end;
        let open = memchr::memchr(b'"', &json[start..]).map_or(json.len(), |at| start + at);
        end = closing_quote(json, open + 1).map_or(json.len(), |at| at + 1);
        (start < end).then_some((start..open, open..end))
    })
}

/// Where the string that is open at `from` ends.
fn closing_quote(json: &[u8], mut from: usize) -> Option<usize> {
    const STEP: usize = 32;
    loop {
        let end = json.len().min(from + STEP);
        let found = (from..end).find(|&at| json[at] == b'"' && !is_escaped(json, at));
        if found.is_some() || end == json.len() {
            return found;
        }
        from = end;
        // JSON inside a string has a quote every few bytes. This loop compiles to vector
        // instructions, and passes over each that has exactly one backslash before it.
        while let Some(window) = json[from - 2..].first_chunk::<{ STEP + 2 }>() {
            let may_close = |at: usize| {
                (window[at + 2] == b'"') & ((window[at + 1] != b'\\') | (window[at] == b'\\'))
            };
            if (0..STEP).fold(false, |any, at| any | may_close(at)) {
                break;
            }
            from += STEP;
        }
    }
}

fn is_escaped(json: &[u8], at: usize) -> bool {
    json[..at].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1
}

/// Where the escapes of lone surrogates start, such as the half of an emoji that a cut left.
fn lone_surrogates(json: &[u8]) -> impl Iterator<Item = usize> {
    static ESCAPE: LazyLock<Finder> = LazyLock::new(|| Finder::new(r"\u"));
    let unit = move |at: usize| {
        let digits =
            json.get(at..at + 6)?.strip_prefix(br"\u").filter(|_| !is_escaped(json, at))?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    ESCAPE.find_iter(json).filter(move |&at| match unit(at) {
        Some(0xD800..0xDC00) => !matches!(unit(at + 6), Some(0xDC00..0xE000)),
        Some(0xDC00..0xE000) => !matches!(at.checked_sub(6).and_then(unit), Some(0xD800..0xDC00)),
        _ => false,
    })
}

pub fn has_lone_surrogate(json: &[u8]) -> bool {
    lone_surrogates(json).next().is_some()
}

/// Replaces each lone surrogate with U+FFFD.
pub fn mend_surrogates(json: &mut String) {
    for at in lone_surrogates(json.as_bytes()).collect::<Vec<usize>>() {
        json.replace_range(at..at + 6, r"\ufffd");
    }
}
