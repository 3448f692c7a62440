//! How the picker looks: a heading, the list, the pane below or beside it, and a line of keys.

mod choices;
mod footer;
mod pane;
mod rows;

use convo::history::rewind::is_prompt;
use convo::store::StoredCommit;
use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length, Percentage};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, Paragraph};

use super::details::Details;
use super::state::Picker;
use crate::cli::render::{Safe, count};

/// From this width on, the pane stands beside the list.
const WIDE: u16 = 120;
const ACCENT: Style = Style::new().cyan().bold();

pub fn picker(frame: &mut Frame, picker: &mut Picker, details: Option<&Details>) {
    let [top, body, bottom] = Layout::vertical([Length(1), Fill(1), Length(1)]).areas(frame.area());
    let is_wide = body.width >= WIDE;
    let pane_height = if picker.tracks_files { body.height * 2 / 5 } else { 5 };
    let [left, pane_area] = match is_wide {
        true => Layout::horizontal([Fill(1), Percentage(45)]).areas(body),
        false => {
            Layout::vertical([Fill(1), Length(pane_height.min(body.height * 2 / 5))]).areas(body)
        }
    };
    let (title, choices, selected) = choices::lines(picker, left.width.into());
    let most = left.height.saturating_sub(2).max(left.height.min(2));
    let height = if choices.is_empty() { 0 } else { most.min(choices.len().min(12) as u16 + 1) };
    let [list_area, choices_area] = Layout::vertical([Fill(1), Length(height)]).areas(left);

    heading(frame, top, picker);
    rows::draw(frame, list_area, picker);
    let hidden = (selected + 2).saturating_sub(height.into());
    let choices: Vec<Line> = choices.into_iter().skip(hidden).collect();
    frame.render_widget(Paragraph::new(choices).block(section(title, Borders::TOP)), choices_area);
    pane::draw(frame, pane_area, picker, details, is_wide);
    footer::draw(frame, bottom, picker);
}

fn section(title: Line<'static>, borders: Borders) -> Block<'static> {
    let title =
        Line::from_iter([Span::raw("─ ")].into_iter().chain(title.spans).chain([Span::raw(" ")]));
    Block::new().borders(borders).border_style(Style::new().dim()).title(title)
}

fn title(text: String) -> Span<'static> {
    text.bold().not_dim()
}

fn heading(frame: &mut Frame, area: Rect, picker: &Picker) {
    let turns = &picker.list.timeline.turns;
    let size = turns.last().map(|tip| {
        let about = if tip.summary.tokens.estimated { "~" } else { "" };
        format!(
            "{} · {about}{} ",
            count(turns.len(), "turn"),
            count(tip.summary.tokens.count, "token")
        )
    });
    let path = if picker.path > 0 { "  × a path left behind" } else { "" };
    let name = Safe::line(&picker.line.to_string()).to_string();
    let left = Line::from(vec![" Rewind ".bold(), name.green().bold(), path.yellow()]);
    let right = Line::from(size.unwrap_or_default().dim()).right_aligned();
    if left.width() + right.width() < area.width.into() {
        frame.render_widget(right, area);
    }
    frame.render_widget(left, area);
}

fn gist(turn: &StoredCommit) -> &str {
    let description = turn.facts.description.lines().next();
    match turn.summary.preview.as_str() {
        "" => description.unwrap_or("(no messages)"),
        preview if is_prompt(turn) => preview,
        preview => description.unwrap_or(preview),
    }
}
