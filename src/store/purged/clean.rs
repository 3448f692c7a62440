//! Takes purged text out of a blob, through JSON's escapes and base64, and leaves each well formed.

use std::borrow::Cow;
use std::sync::LazyLock;

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE};
use bstr::ByteSlice;
use memchr::memmem::Finder;
use regex::bytes::{Captures, Regex};
use serde::de::IgnoredAny;

use super::{PLACEHOLDER, Purged};
use crate::object::{BlobId, Record};

/// The placeholder's middle in base64, for each of the three places at which it may start.
const PLACEHOLDER_IN_BASE64: [&str; 3] = ["W3B1cmdlZF", "twdXJnZWRd", "bcHVyZ2VkX"];
/// JSON inside a JSON string, and base64, are opened this many times over.
const DEEPEST_QUOTING: usize = 4;

/// A string, or a number or other bare word, in valid JSON.
static JSON_TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?s-u)"(?:[^"\\]|\\.)*"|[^\s"{}\[\],:]+"#).expect("it is valid")
});

/// What may be base64 of the shortest text or more, in either alphabet.
static BASE64: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("(?-u)[A-Za-z0-9+/_-]{8,}={0,2}").expect("it is valid"));

impl Purged {
    /// A blob's bytes without what was purged, or `None` if it has none of it. JSON stays JSON.
    pub fn clean(&self, id: BlobId, bytes: &[u8]) -> Option<Vec<u8>> {
        if self.blobs.binary_search(&id).is_ok() {
            return Some(format!("\"{PLACEHOLDER}\"").into());
        }
        self.clean_text(bytes, DEEPEST_QUOTING)
    }

    /// The records as they read once they are stored.
    pub fn clean_records<'a>(&self, records: &'a [Record]) -> Cow<'a, [Record]> {
        let clean = |record: &Record| {
            let cleaned = self.clean(BlobId::of(&record.bytes), &record.bytes);
            Record {
                bytes: cleaned.map_or_else(|| record.bytes.clone(), Into::into),
                ..record.clone()
            }
        };
        if self.is_empty() { records.into() } else { records.iter().map(clean).collect() }
    }

    /// The position of the first record that shows the work of a purge. A clone has such records without
    /// the fingerprints, so only the rarer signs are sought just where there has been a purge.
    pub fn first_cleaned<'a>(
        &self,
        mut records: impl Iterator<Item = &'a Record>,
    ) -> Option<usize> {
        let in_base64 = PLACEHOLDER_IN_BASE64.into_iter().filter(|_| !self.is_empty());
        let signs = Vec::from_iter([PLACEHOLDER].into_iter().chain(in_base64).map(Finder::new));
        records.position(|record| signs.iter().any(|sign| sign.find(&record.bytes).is_some()))
    }

    fn clean_text(&self, bytes: &[u8], depth: usize) -> Option<Vec<u8>> {
        if self.texts.is_empty() && self.blobs.is_empty() {
            return None;
        }
        if depth == 0 {
            return self.replace(bytes);
        }
        let as_text = || {
            let replaced = self.replace(bytes);
            self.clean_base64(replaced.as_deref().unwrap_or(bytes), depth).or(replaced)
        };
        if serde_json::from_slice::<IgnoredAny>(bytes).is_err() {
            return as_text();
        }
        if memchr::memchr(b'\\', bytes).is_none() {
            as_text()?;
        }
        let quote = |text: Vec<u8>| {
            serde_json::Value::from(String::from_utf8_lossy(&text)).to_string().into_bytes()
        };
        let json = JSON_TOKEN.replace_all(bytes, |token: &Captures| {
            let token = &token[0];
            let text = serde_json::from_slice::<bstr::BString>(token)
                .ok()
                .filter(|_| token.starts_with(b"\""));
            let cleaned =
                text.map_or_else(|| self.replace(token), |text| self.clean_text(&text, depth - 1));
            cleaned.map_or_else(|| token.to_vec(), quote)
        });
        // What is left spans several tokens, so the JSON cannot keep its shape.
        self.replace(&json).map(quote).or(match json {
            Cow::Owned(json) if json != bytes => Some(json),
            _ => None,
        })
    }

    /// Attachments travel in base64, and must still be base64 once they are clean.
    fn clean_base64(&self, bytes: &[u8], depth: usize) -> Option<Vec<u8>> {
        let clean = |run: &[u8]| {
            let standard = run.replace("-", "+").replace("_", "/");
            let decoded = BASE64_STANDARD_NO_PAD.decode(&standard).ok()?;
            let is_file = self.blobs.binary_search(&BlobId::of(&decoded)).is_ok();
            let cleaned =
                if is_file { PLACEHOLDER.into() } else { self.clean_text(&decoded, depth - 1)? };
            let alphabet = if standard == run { BASE64_STANDARD } else { BASE64_URL_SAFE };
            Some(alphabet.encode(cleaned))
        };
        let (mut cleaned, mut end) = (Vec::new(), 0);
        for run in BASE64.find_iter(bytes) {
            if let Some(new) = clean(run.as_bytes().trim_end_with(|last| last == '=')) {
                cleaned.extend([&bytes[end..run.start()], new.as_bytes()].concat());
                end = run.end();
            }
        }
        (end > 0).then(|| [&cleaned, &bytes[end..]].concat())
    }

    fn replace(&self, bytes: &[u8]) -> Option<Vec<u8>> {
        let (found, mut cleaned, mut end) = (self.find(bytes), Vec::new(), 0);
        for (span, _) in &found {
            if span.start >= end {
                cleaned.extend([&bytes[end..span.start], PLACEHOLDER.as_bytes()].concat());
            }
            end = end.max(span.end);
        }
        (!found.is_empty()).then(|| [&cleaned, &bytes[end..]].concat())
    }
}
