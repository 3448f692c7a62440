//! The list of prompts and their steps.

use std::cmp::Ordering::{Equal, Greater, Less};

use convo::store::StoredCommit;
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::Paragraph;

use super::{ACCENT, gist};
use crate::cli::picker::state::Picker;
use crate::cli::render::count;
use crate::cli::render::width::fit;

/// Below this width, a row has no room for remarks.
const NARROW: usize = 50;

pub fn draw(frame: &mut Frame, area: Rect, picker: &mut Picker) {
    picker.page = usize::from(area.height).saturating_sub(1).max(1);
    let shown = picker.list.scroll(area.height.into());
    let rows = picker.list.rows[shown].iter().map(|&index| row(picker, index, area.width.into()));
    frame.render_widget(Paragraph::new(Vec::from_iter(rows)), area);
}

/// ` ❯ 12 ▸ Add a test                     4 steps  ± files`
fn row(picker: &Picker, index: usize, width: usize) -> Line<'static> {
    let (list, selected) = (&picker.list, picker.list.selected());
    let (turns, group) = (&list.timeline.turns, list.group(index));
    let (is_step, is_open) = (index != group.start, list.is_open(index));
    let covered = if is_open { index..index + 1 } else { group.clone() };
    let mut remarks = Vec::new();
    let parents = covered.clone().map(|row| row.checked_sub(1).map(|parent| turns[parent].id));
    let forks: usize = parents.filter_map(|parent| picker.forks.get(&parent)).sum();
    remarks.extend((forks > 0 && picker.path == 0).then(|| format!("× {}", count(forks, "path"))));
    let changes_files = |turn: &StoredCommit| !turn.facts.file_changes.is_empty();
    remarks.extend(
        turns
            .get(covered)
            .is_some_and(|turns| turns.iter().any(changes_files))
            .then(|| "± files".to_owned()),
    );
    remarks.extend(
        (!is_open && group.len() > 1).then(|| format!("{:>8}", count(group.len() - 1, "step"))),
    );
    let remarks = if width < NARROW { String::new() } else { format!(" {} ", remarks.join("  ")) };

    let (number, text) = match turns.get(index) {
        Some(turn) => (turn.number().to_string(), gist(turn)),
        None => (String::new(), if picker.path == 0 { "(now)" } else { "(the end of this path)" }),
    };
    let digits = turns.len().to_string().len();
    let fold = match (is_step, is_open) {
        (true, _) if index + 1 == group.end => "  └ ",
        (true, _) => "  ├ ",
        (false, true) => "▾ ",
        (false, false) if group.len() > 1 => "▸ ",
        (false, false) => "  ",
    };
    let gutter = match index.cmp(&selected) {
        Equal => Span::styled(" ❯ ", ACCENT),
        Greater => " ┊ ".into(),
        Less if index as u64 >= list.timeline.shared => " + ".green(),
        Less => "   ".into(),
    };
    let room = width.saturating_sub(4 + digits + fold.chars().count() + remarks.chars().count());
    let spans = vec![
        gutter,
        format!("{number:>digits$} ").yellow(),
        fold.dim(),
        fit(text, room).into(),
        remarks.dim(),
    ];
    let style = match index.cmp(&selected) {
        Less => return Line::from(spans),
        Equal => ACCENT,
        Greater => Style::new().dim(),
    };
    spans.into_iter().map(|span| span.style(style)).collect()
}
