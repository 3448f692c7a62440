//! Text in columns.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::Safe;

/// `text`, made [`Safe`], and cut or padded to take just this many columns of a terminal.
pub fn fit(text: &str, columns: usize) -> String {
    let mut text = Safe::line(text).to_string();
    if text.width() > columns {
        let mut taken = 0;
        text.retain(|character| {
            taken += character.width().unwrap_or(0);
            taken < columns
        });
        text.extend((columns > 0).then_some('…'));
    }
    let padding = columns.saturating_sub(text.width());
    text + &" ".repeat(padding)
}
