//! The colours, by meaning.

use anstyle::{AnsiColor, Style};
use convo::object::Role;

pub const HEADING: Style = Style::new().bold();
pub const QUIET: Style = Style::new().dimmed();
pub const ID: Style = AnsiColor::Yellow.on_default();
pub const CHANGE: Style = AnsiColor::Magenta.on_default();
pub const NAME: Style = AnsiColor::Green.on_default().bold();
pub const ADDED: Style = AnsiColor::Green.on_default();
pub const REMOVED: Style = AnsiColor::Red.on_default();
pub const ADDED_WORDS: Style = ADDED.underline();
pub const REMOVED_WORDS: Style = REMOVED.strikethrough();
pub const ERROR: Style = AnsiColor::Red.on_default().bold();
pub const WARNING: Style = AnsiColor::Yellow.on_default().bold();
pub const HINT: Style = AnsiColor::Cyan.on_default().bold();

pub fn role(role: Role) -> Style {
    match role {
        Role::System => AnsiColor::Magenta,
        Role::User => AnsiColor::Cyan,
        Role::Assistant => AnsiColor::Blue,
        Role::Tool => AnsiColor::Yellow,
    }
    .on_default()
}
