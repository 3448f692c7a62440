//! The menu and the list of paths, which open below the rows.

use ratatui::style::Stylize;
use ratatui::text::{Line, Span};

use super::{ACCENT, gist, title};
use crate::cli::picker::menu::Menu;
use crate::cli::picker::state::{Mode, Picker};
use crate::cli::render;
use crate::cli::render::width::fit;

/// The title, the lines and the selected one of the menu or the list of paths, if either is open.
pub fn lines(picker: &Picker, width: usize) -> (Line<'static>, Vec<Line<'static>>, usize) {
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
