//! Matches text in messages, and rules out most records from their raw JSON, without reading them.

use memchr::memmem::Finder;
use regex::{Regex, RegexBuilder, bytes};
use regex_syntax::hir::literal::{ExtractKind, Extractor};

use crate::{Error, Result};

/// A shorter clue would rule out too little.
const SHORTEST_CLUE: usize = 2;

pub struct Pattern {
    regex: Regex,
    /// Every match has one of these runs of plain characters in it.
    clues: Option<bytes::Regex>,
    ascii_escape: Finder<'static>,
}

impl Pattern {
    /// A regular expression, in the syntax of ripgrep.
    pub fn new(pattern: &str, ignore_case: bool) -> Result<Self> {
        let regex = RegexBuilder::new(pattern)
            .case_insensitive(ignore_case)
            .build()
            .map_err(Error::usage)?;
        Ok(Self { regex, clues: clues(pattern, ignore_case), ascii_escape: Finder::new(br"\u00") })
    }

    pub fn literal(text: &str, ignore_case: bool) -> Result<Self> {
        Self::new(&regex::escape(text), ignore_case)
    }

    pub fn regex(&self) -> &Regex {
        &self.regex
    }

    /// False only if no text in this JSON can match.
    pub fn may_match(&self, json: &[u8]) -> bool {
        let hides_a_clue = |at: usize| {
            let digits = json.get(at + 4..at + 6).and_then(|digits| str::from_utf8(digits).ok());
            digits.and_then(|digits| u8::from_str_radix(digits, 16).ok()).is_some_and(is_plain)
        };
        self.clues.as_ref().is_none_or(|clues| {
            clues.is_match(json) || self.ascii_escape.find_iter(json).any(hides_a_clue)
        })
    }
}

/// Whether JSON writers leave this byte as it is.
fn is_plain(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b" _-".contains(&byte)
}

fn clues(pattern: &str, ignore_case: bool) -> Option<bytes::Regex> {
    let syntax = regex_syntax::ParserBuilder::new()
        .case_insensitive(ignore_case)
        .build()
        .parse(pattern)
        .ok()?;
    let runs_at = |end: ExtractKind| {
        let literals = Extractor::new().kind(end).extract(&syntax);
        let runs = literals.literals()?.iter().map(|literal| {
            let longest =
                literal.as_bytes().split(|&byte| !is_plain(byte)).max_by_key(|run| run.len())?;
            let run = String::from_utf8_lossy(longest).into_owned();
            (run.len() >= SHORTEST_CLUE)
                .then(|| if ignore_case { run.to_ascii_lowercase() } else { run })
        });
        runs.collect::<Option<std::collections::BTreeSet<_>>>()
    };
    let candidates = [ExtractKind::Prefix, ExtractKind::Suffix].into_iter().filter_map(runs_at);
    let best = candidates.max_by_key(|runs| runs.iter().map(String::len).min())?;
    let any = Vec::from_iter(best).join("|");
    bytes::RegexBuilder::new(&any).unicode(false).case_insensitive(ignore_case).build().ok()
}
