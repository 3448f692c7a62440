//! Users' text stays text: what could drive a terminal, or reorder what it shows, is spelled out.

use std::fmt::{self, Display};

pub struct Safe<'a> {
    text: &'a str,
    keeps_lines: bool,
}

impl<'a> Safe<'a> {
    /// Text that must stay on one line.
    pub fn line(text: &'a str) -> Self {
        Self { text, keeps_lines: false }
    }

    /// Text whose line breaks and tabs are kept.
    pub fn lines(text: &'a str) -> Self {
        Self { text, keeps_lines: true }
    }
}

impl Display for Safe<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Nearly all text is plain, which its bytes show much faster than its characters.
        let may_be_unsafe = |byte: u8| !(b' '..=b'~').contains(&byte);
        if !self
            .text
            .trim_end_matches('…')
            .bytes()
            .fold(false, |any, byte| any | may_be_unsafe(byte))
        {
            return f.write_str(self.text);
        }
        let is_unsafe = |c: char| match c {
            '\n' | '\t' => !self.keeps_lines,
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => true,
            _ => c.is_control(),
        };
        let mut written = 0;
        for (at, found) in self.text.match_indices(is_unsafe) {
            write!(f, "{}{}", &self.text[written..at], found.escape_default())?;
            written = at + found.len();
        }
        f.write_str(&self.text[written..])
    }
}
