//! Text in columns.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::Safe;

/// `text`, made [`Safe`], and cut or padded to take just this many columns of a terminal.
pub fn fit(text: &str, columns: usize) -> String {
    let text = cut(&Safe::line(text).to_string(), columns);
    let padding = columns.saturating_sub(text.width());
    text + &" ".repeat(padding)
}

/// A safe `line` in at most this many columns. Its colour codes take none, and all stay.
pub fn cut(line: &str, columns: usize) -> String {
    let (mut taken, mut is_code) = (0, false);
    let ends = line.chars().map(move |character| {
        let is_shown = !is_code && character != '\x1b';
        is_code = !is_shown && character != 'm';
        taken += character.width().filter(|_| is_shown).unwrap_or(0);
        (character, is_shown.then_some(taken))
    });
    if ends.clone().all(|(_, end)| end <= Some(columns)) {
        return line.to_owned();
    }
    let kept = ends.filter(|(_, end)| *end < Some(columns)).map(|(character, _)| character);
    kept.chain((columns > 0).then_some('…')).collect()
}
