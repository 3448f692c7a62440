//! Takes a revision apart, without looking at any store.

use std::fmt;

use bstr::ByteSlice;

/// A number with fewer digits than this is always a turn, never an id or a name.
pub const ID_DIGITS: usize = 8;

/// What may follow a name.
pub enum Step<'a> {
    /// `@`
    Tip,
    /// `@7`
    Number(u64),
    /// `~3`, `^`
    Back(u64),
    /// `@{link}`, `@{link:NAME}`
    Link(Option<&'a str>),
    /// `@{KEY=VALUE}`
    Metadata(&'a str, &'a str),
}

impl Step<'_> {
    /// Whether the name before it is a branch's, even if it is a number.
    pub fn follows_branch(&self) -> bool {
        matches!(self, Self::Tip | Self::Number(_) | Self::Metadata(..))
    }
}

/// `saved@{6}`: the files that operation 6 replaced or removed. No branch can have such a name.
#[derive(Clone, Copy, Debug)]
pub struct SavedName(pub u64);

impl SavedName {
    pub fn parse(text: &str) -> Option<Self> {
        text.strip_prefix("saved@{")?.strip_suffix('}')?.parse().ok().map(Self)
    }
}

impl fmt::Display for SavedName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "saved@{{{}}}", self.0)
    }
}

pub fn is_turn_number(text: &str) -> bool {
    (1..ID_DIGITS).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// The two sides of the first `..`.
pub fn split_range(text: &str) -> Option<(&str, &str)> {
    let at = find_outside_braces(text.as_bytes(), b"..").next()?;
    Some((&text[..at], &text[at + 2..]))
}

/// Where the revision ends in `REV:PATH` or `REV:NAME`: at the first colon that is not its own, as those
/// of `:/text` and `@{link:NAME}` are.
pub fn colon_after_revision(text: &[u8]) -> Option<usize> {
    let begins_search =
        |at: usize| at == 0 || text[..at].ends_with(b"..") && text[at..].starts_with(b":/");
    find_outside_braces(text, b":").find(|&at| !begins_search(at))
}

/// The places of `mark` that are not inside `@{…}`.
fn find_outside_braces(text: &[u8], mark: &[u8]) -> impl Iterator<Item = usize> {
    text.find_iter(mark).filter(|&at| {
        text[..at].rsplit_once_str("@{").is_none_or(|(_, inside)| inside.contains(&b'}'))
    })
}

/// Takes steps off the end of `text`, which leaves a name, since no name ends like a step.
pub fn parse(mut text: &str) -> (&str, Vec<Step<'_>>) {
    let mut steps = Vec::new();
    while let Some((rest, step)) = last_step(text) {
        steps.push(step);
        text = rest;
    }
    steps.reverse();
    (text, steps)
}

fn last_step(text: &str) -> Option<(&str, Step<'_>)> {
    if let Some((rest, inside)) = text.strip_suffix('}').and_then(|text| text.rsplit_once("@{")) {
        let step = match (inside.strip_prefix("link:"), inside.split_once('=')) {
            _ if inside == "link" => Step::Link(None),
            (Some(name), _) => Step::Link(Some(name)),
            (None, pair) => pair.map(|(key, value)| Step::Metadata(key, value))?,
        };
        return Some((rest, step));
    }
    let marked = text.trim_end_matches(|c: char| c.is_ascii_digit());
    let digits = &text[marked.len()..];
    let number = (!digits.is_empty()).then(|| digits.parse().unwrap_or(u64::MAX));
    let (at, mark) = marked.char_indices().next_back()?;
    let step = match (mark, number) {
        ('~', count) | ('^', count @ (None | Some(0 | 1))) => Step::Back(count.unwrap_or(1)),
        ('@', number) => number.map_or(Step::Tip, Step::Number),
        _ => return None,
    };
    Some((&marked[..at], step))
}
