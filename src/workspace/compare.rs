//! Compares sequences, such as the lines of two files, in bounded time.

use std::hash::Hash;
use std::time::{Duration, Instant};

use bstr::ByteSlice;
use similar::{Algorithm, DiffOp};

/// After this long, what is not yet matched counts as changed, which is correct but not the shortest.
const PATIENCE: Duration = Duration::from_secs(2);

pub fn compare<T: Eq + Hash + Ord>(old: &[T], new: &[T]) -> Vec<DiffOp> {
    similar::capture_diff_slices_deadline(
        Algorithm::Myers,
        old,
        new,
        Some(Instant::now() + PATIENCE),
    )
}

/// With their line ends. Only `\n` ends a line, as in git.
pub fn lines(text: &[u8]) -> Vec<&[u8]> {
    text.lines_with_terminator().collect()
}

pub fn is_binary(bytes: &[u8]) -> bool {
    memchr::memchr(0, bytes).is_some()
}
