//! A file's difference as a patch that `git apply` takes.

use std::io::Write;
use std::ops::Range;

use bytes::Bytes;
use flate2::Compression;
use flate2::write::ZlibEncoder;
use similar::{DiffOp, DiffTag};

use super::FileDiff;
use super::compare::{compare, is_binary, lines};
use crate::Result;
use crate::object::Node;
use crate::store::Store;

const CONTEXT_LINES: usize = 3;
const BASE85: &[u8; 85] =
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
const BINARY_LINE_BYTES: usize = 52;
const SYMLINK_MODE: &str = "120000";

/// Both sides of a file that was captured, in hand.
pub struct Patch<'a> {
    path: &'a [u8],
    old: Option<Side>,
    new: Option<Side>,
}

struct Side {
    mode: &'static str,
    bytes: Bytes,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, schemars::JsonSchema)]
pub struct LineCounts {
    pub added: usize,
    pub removed: usize,
}

impl<'a> Patch<'a> {
    /// `None` if a side was not captured.
    pub fn of(store: &Store, file: &'a FileDiff) -> Result<Option<Self>> {
        let side = |node| {
            let (mode, id) = match node {
                Some(Node::File(id)) => ("100644", id),
                Some(Node::Executable(id)) => ("100755", id),
                Some(Node::Symlink(id)) => (SYMLINK_MODE, id),
                _ => return Ok(None),
            };
            store.blob(id).map(|bytes| Some(Side { mode, bytes }))
        };
        let patch =
            || Ok(Self { path: &file.path, old: side(file.before)?, new: side(file.after)? });
        file.is_captured().then(patch).transpose()
    }

    /// `None` for a binary file.
    pub fn line_counts(&self) -> Option<LineCounts> {
        let (old, new) = (contents(self.old.as_ref()), contents(self.new.as_ref()));
        if is_binary(old) || is_binary(new) {
            return None;
        }
        let mut counts = LineCounts::default();
        for op in compare(&lines(old), &lines(new)).iter().filter(|op| op.tag() != DiffTag::Equal) {
            counts.added += op.new_range().len();
            counts.removed += op.old_range().len();
        }
        Some(counts)
    }

    /// The patch. Without `with_binary`, a binary file is only said to differ.
    pub fn text(&self, with_binary: bool) -> Result<Vec<u8>> {
        let mut out = Vec::new();
        match (self.old.as_ref(), self.new.as_ref()) {
            // Git has no patch that turns a file into a link.
            (Some(old), Some(new)) if (old.mode == SYMLINK_MODE) != (new.mode == SYMLINK_MODE) => {
                self.write(&mut out, Some(old), None, with_binary)?;
                self.write(&mut out, None, Some(new), with_binary)?;
            }
            (old, new) => self.write(&mut out, old, new, with_binary)?,
        }
        Ok(out)
    }

    fn write(
        &self,
        out: &mut Vec<u8>,
        old: Option<&Side>,
        new: Option<&Side>,
        with_binary: bool,
    ) -> Result<()> {
        let (a, b) = (quoted("a/", self.path), quoted("b/", self.path));
        writeln!(out, "diff --git {a} {b}")?;
        let mut same_mode = String::new();
        match (old.map(|side| side.mode), new.map(|side| side.mode)) {
            (Some(old), Some(new)) if old == new => same_mode = format!(" {old}"),
            (Some(old), Some(new)) => writeln!(out, "old mode {old}\nnew mode {new}")?,
            (Some(old), None) => writeln!(out, "deleted file mode {old}")?,
            (None, new) => writeln!(out, "new file mode {}", new.unwrap_or_default())?,
        }
        let (before, after) = (contents(old), contents(new));
        if before == after {
            return Ok(());
        }
        let is_binary = is_binary(before) || is_binary(after);
        let digits = if is_binary && with_binary { 40 } else { 7 };
        writeln!(out, "index {:.digits$}..{:.digits$}{same_mode}", git_id(old), git_id(new))?;
        let name =
            |side: Option<&Side>, name| if side.is_some() { name } else { "/dev/null".to_owned() };
        let (a, b) = (name(old, a), name(new, b));
        if !is_binary {
            // A tab marks the end of a name that has spaces.
            let end = |name: &str| if name.contains(' ') { "\t" } else { "" };
            writeln!(out, "--- {a}{}\n+++ {b}{}", end(&a), end(&b))?;
            write_hunks(out, &lines(before), &lines(after))
        } else if with_binary {
            writeln!(out, "GIT binary patch")?;
            [after, before].into_iter().try_for_each(|bytes| write_literal(out, bytes))
        } else {
            Ok(writeln!(out, "Binary files {a} and {b} differ")?)
        }
    }
}

fn contents(side: Option<&Side>) -> &[u8] {
    side.map_or(&[], |side| &side.bytes)
}

fn write_hunks(out: &mut Vec<u8>, old: &[&[u8]], new: &[&[u8]]) -> Result<()> {
    for hunk in similar::group_diff_ops(compare(old, new), CONTEXT_LINES) {
        let span = |range: fn(&DiffOp) -> Range<usize>| {
            let mut ranges = hunk.iter().map(range).filter(|range| !range.is_empty());
            match (ranges.clone().map(|range| range.len()).sum(), ranges.next()) {
                (1usize, Some(first)) => format!("{}", first.start + 1),
                (length, first) => format!("{},{length}", first.map_or(0, |first| first.start + 1)),
            }
        };
        writeln!(out, "@@ -{} +{} @@", span(DiffOp::old_range), span(DiffOp::new_range))?;
        for op in &hunk {
            let (old, new) = (&old[op.old_range()], &new[op.new_range()]);
            let runs: &[_] = match op.tag() {
                DiffTag::Equal => &[(b' ', old)],
                _ => &[(b'-', old), (b'+', new)],
            };
            for (sign, line) in
                runs.iter().flat_map(|&(sign, run)| run.iter().map(move |line| (sign, line)))
            {
                out.push(sign);
                out.extend_from_slice(line);
                if !line.ends_with(b"\n") {
                    out.extend_from_slice(b"\n\\ No newline at end of file\n");
                }
            }
        }
    }
    Ok(())
}

/// A whole file: deflated, in base 85, on lines that each start with their length as a letter.
fn write_literal(out: &mut Vec<u8>, bytes: &[u8]) -> Result<()> {
    writeln!(out, "literal {}", bytes.len())?;
    let mut deflater = ZlibEncoder::new(Vec::new(), Compression::fast());
    deflater.write_all(bytes)?;
    for line in deflater.finish()?.chunks(BINARY_LINE_BYTES) {
        out.push(BASE85[9 + line.len()]);
        for group in line.chunks(4) {
            let word =
                u32::from_be_bytes(std::array::from_fn(|at| group.get(at).copied().unwrap_or(0)));
            out.extend((0..5).rev().map(|place| BASE85[(word / 85u32.pow(place) % 85) as usize]));
        }
        out.push(b'\n');
    }
    Ok(writeln!(out)?)
}

/// Git's name for the contents, which it checks before it applies a binary patch.
fn git_id(side: Option<&Side>) -> String {
    side.map_or("0".repeat(40), |Side { bytes, .. }| {
        let mut hash = sha1_smol::Sha1::from(format!("blob {}\0", bytes.len()));
        hash.update(bytes);
        hash.digest().to_string()
    })
}

/// A name as git writes it: in C's quotes if it has anything but printable ASCII.
fn quoted(prefix: &str, path: &[u8]) -> String {
    let spell = |&byte: &u8| match byte {
        b'"' | b'\\' | b'\t' | b'\n' | b'\r' => byte.escape_ascii().to_string(),
        b' '..=b'~' => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    let spelled: String = path.iter().map(spell).collect();
    let quote = if spelled.len() == path.len() { "" } else { "\"" };
    format!("{quote}{prefix}{spelled}{quote}")
}
