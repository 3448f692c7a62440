//! What going back to the selected point would do to the chat and to the files.

use convo::history::rewind::{Cost, FilePreview};
use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Borders, Padding, Paragraph, Wrap};

use super::{section, title};
use crate::cli::picker::details::Details;
use crate::cli::picker::state::Picker;
use crate::cli::render::width::fit;
use crate::cli::render::{Safe, count, files, thousands};

pub fn draw(
    frame: &mut Frame,
    area: Rect,
    picker: &Picker,
    details: Option<&Details>,
    is_wide: bool,
) {
    let (timeline, selected) = (&picker.list.timeline, picker.list.selected());
    let name = match timeline.turns.get(selected) {
        Some(turn) => format!("Back to before turn {}", turn.number()),
        None if picker.path == 0 => "The latest turn".to_owned(),
        None => "Back to the end of this path".to_owned(),
    };
    let block = section(
        title(name).into(),
        if is_wide { Borders::TOP | Borders::LEFT } else { Borders::TOP },
    );
    let block = block.padding(Padding::horizontal(1));
    let inside = block.inner(area);
    frame.render_widget(block, area);

    let text = details.map_or("", |details| details.text.trim());
    let text = Safe::lines(text).to_string().replace('\t', " ");
    let text = if is_wide { text } else { text.replace('\n', " ") };
    let quoted = match inside.height {
        height if height < 3 || text.is_empty() => 0,
        height if is_wide => {
            // Breaking at words takes a little more room than the letters do.
            let rows = |line: &str| line.chars().count() * 9 / 8 / usize::from(inside.width) + 1;
            text.lines().map(rows).sum::<usize>().min(usize::from(height / 3)) as u16
        }
        3..=5 if picker.tracks_files => 1,
        _ => 2,
    };
    let cost = cost(timeline.cost(selected));
    let cost_rows = 1 + u16::from(cost.width() > inside.width.into() && inside.height > 4);
    let [cost_area, text_area, files_area] =
        Layout::vertical([Length(cost_rows), Length(quoted), Fill(1)])
            .spacing(u16::from(is_wide))
            .areas(inside);
    frame.render_widget(Paragraph::new(cost).wrap(Wrap { trim: true }), cost_area);
    frame.render_widget(Paragraph::new(text).italic().dim().wrap(Wrap { trim: true }), text_area);
    let lines = match details.map(|details| &details.files) {
        _ if !picker.tracks_files => Vec::new(),
        None => vec!["Looking at the files…".dim().into()],
        Some(Ok(preview)) => changed_files(preview, files_area),
        Some(Err(error)) => {
            let text = Safe::lines(&error.to_string()).to_string();
            let cause = text.trim_start_matches("nothing was changed, because ").lines();
            ["The files cannot go back:"]
                .into_iter()
                .chain(cause)
                .map(|line| line.to_owned().red().into())
                .collect()
        }
    };
    frame.render_widget(Paragraph::new(lines), files_area);
}

/// `Drops 8 turns · frees ~3,200 tokens`
fn cost(cost: Cost) -> Line<'static> {
    let about = if cost.is_estimate { "~" } else { "" };
    let verb = if cost.tokens_freed < 0 { "adds" } else { "frees" };
    let parts = [
        (cost.dropped > 0).then(|| format!("drops {}", count(cost.dropped, "turn")).into()),
        (cost.regained > 0).then(|| format!("brings back {}", count(cost.regained, "turn")).into()),
        (cost.tokens_freed != 0).then(|| {
            format!("{verb} {about}{}", count(cost.tokens_freed.unsigned_abs(), "token")).into()
        }),
        cost.drops_system_prompt.then(|| "the system prompt goes too".yellow()),
    ];
    let mut spans: Vec<Span> =
        parts.into_iter().flatten().flat_map(|part| [" · ".dim(), part]).skip(1).collect();
    spans.extend(spans.is_empty().then(|| "no change".dim()));
    Line::from_iter(["Chat   ".bold()].into_iter().chain(spans))
}

fn changed_files(FilePreview { plan, lines }: &FilePreview, area: Rect) -> Vec<Line<'static>> {
    let mut summary = vec![
        "Files  ".bold(),
        match (&plan.left_alone, plan.writes.len()) {
            (Some(cause), _) => cause.clone().dim(),
            (None, 0) => "no change".dim(),
            (None, number) => format!("{} would change", thousands(number as u64)).into(),
        },
    ];
    if !plan.skipped.is_empty() {
        summary.extend([" · ".dim(), format!("{} left alone", plan.skipped.len()).yellow()]);
    }
    let room = usize::from(area.height).saturating_sub(1);
    let shown = if plan.writes.len() > room { room.saturating_sub(1) } else { room };
    let names: Vec<String> =
        plan.writes.iter().take(shown).map(|file| files::name(&file.path)).collect();
    let columns = names.iter().map(|name| Span::raw(name).width()).max().unwrap_or(0);
    let columns = columns.min(usize::from(area.width).saturating_sub(22));
    let rows = plan.writes.iter().zip(names).enumerate().map(|(index, (file, name))| {
        let verb = match (file.before, file.after) {
            (None, _) => "restore".green(),
            (_, None) => "remove ".red(),
            _ => "change ".yellow(),
        };
        let mut spans = vec!["  ".into(), verb, format!("  {} ", fit(&name, columns)).into()];
        if let Some(Some(lines)) = lines.get(index) {
            spans.extend((lines.added > 0).then(|| format!(" +{}", lines.added).green()));
            spans.extend((lines.removed > 0).then(|| format!(" -{}", lines.removed).red()));
        }
        spans.extend(plan.hand_edits.contains(&file.path).then(|| "  edited by hand".yellow()));
        Line::from(spans)
    });
    let more = (plan.writes.len() > shown).then(|| {
        format!("  and {} more", thousands((plan.writes.len() - shown) as u64)).dim().into()
    });
    [Line::from(summary)].into_iter().chain(rows).chain(more).collect()
}
