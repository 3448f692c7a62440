//! What has been purged, in a form that recognises it without holding it.
//!
//! A purged object keeps its id, so that nothing which names it has to change. Its frame holds cleaned
//! bytes under that id, and marks it as cleaned. Every later write is cleaned in the same way.

mod clean;

use std::ops::Range;

use bincode::{Decode, Encode};

use crate::Result;
use crate::object::{BlobId, Id, Node, Tree};

/// What stands where purged text stood.
pub const PLACEHOLDER: &str = "[purged]";
/// Shorter text could turn up by chance inside an id, where masking it would break a reference.
pub const SHORTEST_TEXT: usize = 6;
/// Shorter content, such as `{}`, is as likely to be something else as a copy.
pub const SHORTEST_DISTINCTIVE: usize = 16;
/// Text is only hashed where its first four bytes fall in the right bucket. More buckets would be
/// faster, and would tell more about those bytes.
const BUCKET_BITS: u32 = 12;

#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct Purged {
    salt: [u8; 32],
    texts: Vec<Fingerprint>,
    /// Whole files, in order.
    blobs: Vec<BlobId>,
    /// Hashes of the names and ids of files too short to be known by their content.
    short_files: Vec<Id>,
    /// Files and folders that snapshots no longer capture.
    paths: Vec<Vec<u8>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
struct Fingerprint {
    bucket: u32,
    length: u32,
    hash: Id,
}

impl Purged {
    pub fn is_empty(&self) -> bool {
        self.texts.is_empty() && self.blobs.is_empty() && self.paths.is_empty()
    }

    /// Adds text of at least [`SHORTEST_TEXT`] bytes, also as JSON writers spell it, once and twice over,
    /// since a piece of JSON inside other text cannot be opened.
    pub fn add_text(&mut self, text: &str) {
        self.season();
        let escape = |text: &str| {
            let quoted = serde_json::Value::from(text).to_string();
            quoted[1..quoted.len() - 1].to_owned()
        };
        let escaped = escape(text);
        let in_ascii = |spell: fn(u16) -> String| -> String {
            let plain = |unit| u8::try_from(unit).ok().filter(u8::is_ascii).map(char::from);
            escaped
                .encode_utf16()
                .map(|unit| plain(unit).map_or_else(|| spell(unit), String::from))
                .collect()
        };
        let lower = in_ascii(|unit| format!("\\u{unit:04x}"));
        let upper = in_ascii(|unit| format!("\\u{unit:04X}"));
        let once = [lower.replace('/', "\\/"), lower, upper, escaped];
        let twice = once.iter().map(|spelling| escape(spelling)).collect::<Vec<_>>();
        for spelling in once.iter().chain(&twice).map(String::as_bytes).chain([text.as_bytes()]) {
            let start = spelling.first_chunk().expect("the caller checked the length");
            let fingerprint = Fingerprint {
                bucket: self.bucket(start),
                length: spelling.len() as u32,
                hash: self.hash(spelling),
            };
            if !self.texts.contains(&fingerprint) {
                self.texts.push(fingerprint);
            }
        }
    }

    pub fn add_path(&mut self, path: &[u8]) {
        self.season();
        self.paths.push(path.to_vec());
    }

    /// Adds one version of a file, whose own name is `name`.
    pub fn add_version(&mut self, name: &[u8], bytes: &[u8]) {
        let id = BlobId::of(bytes);
        if bytes.len() < SHORTEST_DISTINCTIVE {
            self.short_files.push(self.hash(&[name, id.as_bytes()].concat()));
        } else if let Err(position) = self.blobs.binary_search(&id) {
            self.blobs.insert(position, id);
        }
    }

    pub fn has_paths(&self) -> bool {
        !self.paths.is_empty()
    }

    /// Makes the purged files of a tree *not captured*, so that none is ever restored as if it were the real
    /// one, and says whether there were any. `is_cleaned` tells those that are known by their content.
    pub fn uncapture(
        &self,
        files: &mut Tree,
        mut is_cleaned: impl FnMut(BlobId) -> Result<bool>,
    ) -> Result<bool> {
        let mut has_changed = false;
        for (name, node) in &mut files.entries {
            let is_purged = match *node {
                _ if self.is_in(name) => true,
                Node::File(blob) | Node::Executable(blob) | Node::Symlink(blob) => {
                    self.has_short_file(name, blob) || is_cleaned(blob)?
                }
                _ => false,
            };
            if is_purged {
                (*node, has_changed) = (Node::NotCaptured, true);
            }
        }
        Ok(has_changed)
    }

    fn has_short_file(&self, name: &[u8], blob: BlobId) -> bool {
        !self.short_files.is_empty()
            && self.short_files.contains(&self.hash(&[name, blob.as_bytes()].concat()))
    }

    fn season(&mut self) {
        if self.is_empty() {
            fastrand::fill(&mut self.salt);
        }
    }

    pub fn has_path(&self, path: &[u8]) -> bool {
        self.paths
            .iter()
            .any(|purged| matches!(path.strip_prefix(&purged[..]), Some([] | [b'/', ..])))
    }

    /// Whether a snapshot must not capture this file.
    pub fn holds_file(&self, path: &[u8], bytes: &[u8]) -> bool {
        !self.is_empty()
            && (self.has_path(path)
                || self.is_in(path)
                || self.clean(BlobId::of(bytes), bytes).is_some())
    }

    /// Overwrites purged text with asterisks, for encoded data whose lengths must not change.
    /// Says whether there was any. All but the first text end in their number, so that keys stay distinct.
    pub fn mask(&self, bytes: &mut [u8]) -> bool {
        let found = self.find(bytes);
        for (span, number) in &found {
            let number = if *number == 0 { String::new() } else { number.to_string() };
            let mask = format!("{}{number}", "*".repeat(span.len()));
            bytes[span.clone()].copy_from_slice(&mask.as_bytes()[number.len()..]);
        }
        !found.is_empty()
    }

    /// A name as [`Self::mask`] leaves it, or `None` if it has nothing to mask.
    pub fn masked(&self, name: &str) -> Option<String> {
        let mut bytes = self.is_in(name.as_bytes()).then(|| name.as_bytes().to_vec())?;
        self.mask(&mut bytes);
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }

    pub fn is_in(&self, bytes: &[u8]) -> bool {
        !self.find(bytes).is_empty()
    }

    /// Where purged text stands, in order, and which it is. The spans may overlap.
    fn find(&self, bytes: &[u8]) -> Vec<(Range<usize>, usize)> {
        if self.texts.is_empty() {
            return Vec::new();
        }
        let (mut found, mut is_used) = (Vec::new(), [false; 1 << BUCKET_BITS]);
        self.texts
            .iter()
            .for_each(|text| is_used[text.bucket as usize % (1 << BUCKET_BITS)] = true);
        let starts = bytes.array_windows().map(|start| self.bucket(start));
        for (at, bucket) in starts.enumerate().filter(|&(_, bucket)| is_used[bucket as usize]) {
            for (text, number) in
                self.texts.iter().zip(0..).filter(|(text, _)| text.bucket == bucket)
            {
                let span = at..at + text.length as usize;
                found.extend(
                    bytes
                        .get(span.clone())
                        .is_some_and(|bytes| self.hash(bytes) == text.hash)
                        .then_some((span, number)),
                );
            }
        }
        found
    }

    fn bucket(&self, start: &[u8; 4]) -> u32 {
        let multiplier = u32::from_le_bytes(self.salt.as_chunks().0[0]) | 1;
        u32::from_le_bytes(*start).wrapping_mul(multiplier) >> (u32::BITS - BUCKET_BITS)
    }

    fn hash(&self, bytes: &[u8]) -> Id {
        Id::from_bytes(*blake3::keyed_hash(&self.salt, bytes).as_bytes())
    }
}
