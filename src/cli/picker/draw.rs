//! How the picker looks: a heading, the list, the pane below or beside it, and a line of keys.

use convo::history::rewind::{Cost, FilePreview, is_prompt};
use convo::store::StoredCommit;
use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length, Percentage};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, Padding, Paragraph, Wrap};

use super::details::Details;
use super::menu::Menu;
use super::state::{Mode, Picker};
use crate::cli::render::width::fit;
use crate::cli::render::{self, Safe, count, files, thousands};

/// From this width on, the pane stands beside the list.
const WIDE: u16 = 120;
/// Below this width, a row has no room for remarks.
const NARROW: usize = 50;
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
    let (title, choices, selected) = choices(picker, left.width.into());
    let most = left.height.saturating_sub(2).max(left.height.min(2));
    let height = if choices.is_empty() { 0 } else { most.min(choices.len().min(12) as u16 + 1) };
    let [list_area, choices_area] = Layout::vertical([Fill(1), Length(height)]).areas(left);

    heading(frame, top, picker);
    list(frame, list_area, picker);
    let hidden = (selected + 2).saturating_sub(height.into());
    let choices: Vec<Line> = choices.into_iter().skip(hidden).collect();
    frame.render_widget(Paragraph::new(choices).block(section(title, Borders::TOP)), choices_area);
    pane(frame, pane_area, picker, details, is_wide);
    footer(frame, bottom, picker);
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

fn list(frame: &mut Frame, area: Rect, picker: &mut Picker) {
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
        std::cmp::Ordering::Equal => Span::styled(" ❯ ", ACCENT),
        std::cmp::Ordering::Greater => " ┊ ".into(),
        std::cmp::Ordering::Less if index as u64 >= list.timeline.shared => " + ".green(),
        std::cmp::Ordering::Less => "   ".into(),
    };
    let room = width.saturating_sub(4 + digits + fold.chars().count() + remarks.chars().count());
    let spans = vec![
        gutter,
        format!("{number:>digits$} ").yellow(),
        fold.dim(),
        fit(text, room).into(),
        remarks.dim(),
    ];
    let restyled = |style: Style| {
        Line::from_iter(spans.iter().map(|span| Span::styled(span.content.clone(), style)))
    };
    match index.cmp(&selected) {
        std::cmp::Ordering::Less => Line::from(spans.clone()),
        std::cmp::Ordering::Equal => restyled(ACCENT),
        std::cmp::Ordering::Greater => restyled(Style::new().dim()),
    }
}

fn gist(turn: &StoredCommit) -> &str {
    let description = turn.facts.description.lines().next();
    match turn.summary.preview.as_str() {
        "" => description.unwrap_or("(no messages)"),
        preview if is_prompt(turn) => preview,
        preview => description.unwrap_or(preview),
    }
}

/// The title, the lines and the selected one of the menu or the list of paths, if either is open.
fn choices(picker: &Picker, width: usize) -> (Line<'static>, Vec<Line<'static>>, usize) {
    let (title, options, selected): (_, Vec<(String, String)>, _) = match &picker.mode {
        Mode::Menu(menu) | Mode::Naming(menu, _) => {
            let items = (1..)
                .zip(&menu.items)
                .map(|(key, item)| (format!("{key}  {:<21}", item.label), item.effect.to_owned()));
            (menu_title(picker, menu), items.collect(), menu.cursor)
        }
        Mode::Paths(selected) => {
            let left = picker.paths.iter().map(|path| {
                let (first, last) = (path.first.number(), path.tip.number());
                let time = path.tip.facts.time.map(|time| render::local_time(time).to_string());
                let turns = if first == last {
                    format!("turn {first}")
                } else {
                    format!("turns {first}-{last}")
                };
                let text = fit(gist(&path.first), width.saturating_sub(40).max(10));
                (format!("× {turns:<14} {text}"), format!("{:.16}", time.unwrap_or_default()))
            });
            let current = ("@ the current path".to_owned(), String::new());
            (
                self::title("Paths".to_owned()).into(),
                [current].into_iter().chain(left).collect(),
                *selected,
            )
        }
        Mode::Browse | Mode::Search(_) => Default::default(),
    };
    let line = |(index, (label, remark)): (usize, (String, String))| {
        let label = if index == selected {
            Span::styled(format!(" ❯ {label}  "), ACCENT)
        } else {
            format!("   {label}  ").into()
        };
        Line::from(vec![label, remark.dim()])
    };
    (title, options.into_iter().enumerate().map(line).collect(), selected)
}

fn menu_title(picker: &Picker, menu: &Menu) -> Line<'static> {
    let option = |text: &str, is_chosen: bool| match is_chosen {
        true => Span::styled(format!("● {text}"), ACCENT.not_dim()),
        false => format!("○ {text}").into(),
    };
    let own = if picker.line.branch().is_some() { "this branch" } else { "HEAD" };
    Line::from(vec![
        title("Rewind on  ".to_owned()),
        option(own, !menu.on_new_branch),
        "  ".into(),
        option("a new branch", menu.on_new_branch),
    ])
}

fn pane(frame: &mut Frame, area: Rect, picker: &Picker, details: Option<&Details>, is_wide: bool) {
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

fn footer(frame: &mut Frame, area: Rect, picker: &Picker) {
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
