//! The last line: what is being typed, and the keys that do something now.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};

use super::ACCENT;
use crate::cli::picker::state::{Mode, Picker};
use crate::cli::render::Safe;

pub fn draw(frame: &mut Frame, area: Rect, picker: &Picker) {
    let back = if picker.path > 0 { "back" } else { "quit" };
    let browsing = [
        ("enter", "rewind"),
        ("esc", back),
        ("↑↓", "move"),
        ("→←", "steps"),
        ("/", "search"),
        ("tab", "paths"),
        ("n", "next"),
    ];
    let is_useful = |(key, _): &(&str, &str)| match *key {
        "tab" => !picker.paths.is_empty(),
        "n" => !picker.query.is_empty(),
        _ => true,
    };
    let (field, keys) = match &picker.mode {
        Mode::Browse => (None, browsing.into_iter().filter(is_useful).collect()),
        Mode::Search(_) => (
            Some(("/", &picker.query)),
            vec![("↑↓", "other matches"), ("enter", "stay here"), ("esc", "cancel")],
        ),
        Mode::Paths(_) => {
            (None, vec![("enter", "show this path"), ("esc", "back"), ("↑↓", "move")])
        }
        Mode::Menu(_) => (
            None,
            vec![
                ("enter", "do it"),
                ("esc", "back"),
                ("↑↓", "move"),
                ("tab", "this or a new branch"),
            ],
        ),
        Mode::Naming(_, name) => {
            (Some(("New branch: ", name)), vec![("enter", "do it"), ("esc", "back")])
        }
    };
    let mut line = Line::from(" ");
    if let Some((label, typed)) = field {
        line.extend([Span::styled(label, ACCENT), Safe::line(typed).to_string().into()]);
        frame.set_cursor_position((area.x + line.width().min(area.width.into()) as u16, area.y));
        line.push_span("    ");
    }
    match &picker.problem {
        Some(problem) => line.push_span(Safe::line(problem).to_string().red()),
        None => line.extend(
            keys.into_iter().flat_map(|(key, effect)| [key.bold(), format!(" {effect}  ").dim()]),
        ),
    }
    frame.render_widget(line, area);
}
