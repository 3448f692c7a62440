//! What each key does.

use std::mem;
use std::ops::ControlFlow::{self, Break, Continue};

use convo::history::rewind::LeftPath;
use convo::object::{CommitId, IdMap};
use convo::repo::Line;
use convo::store::StoredCommit;
use convo::{Error, Repo, Result};
use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::Choice;
use super::list::List;
use super::menu::Menu;

pub struct Picker<'a> {
    repo: &'a Repo,
    pub line: Line,
    pub tip: Option<StoredCommit>,
    pub tracks_files: bool,
    pub paths: Vec<LeftPath>,
    /// How many of the paths fork after each turn.
    pub forks: IdMap<Option<CommitId>, usize>,
    /// Which path the list shows: 0 for the current one, and then those left behind.
    pub path: usize,
    pub list: List,
    pub mode: Mode,
    pub query: String,
    /// Why the last key did not do what was asked.
    pub problem: Option<String>,
    /// How many rows a page has. Drawing sets it.
    pub page: usize,
}

pub enum Mode {
    Browse,
    /// With the row that it began at.
    Search(usize),
    /// With the path that is selected.
    Paths(usize),
    Menu(Box<Menu>),
    /// Asking for the new branch's name.
    Naming(Box<Menu>, String),
}

/// The next mode, or the end.
type Next = ControlFlow<Option<Choice>, Mode>;

impl<'a> Picker<'a> {
    pub fn new(repo: &'a Repo) -> Result<Self> {
        let view = repo.view()?;
        let (tip, paths) = (view.resolve("HEAD")?, view.left_paths()?);
        if tip.is_none() && paths.is_empty() {
            return Err(Error::not_found(format!("{} has no turns to go back to", view.line())));
        }
        let mut forks = IdMap::default();
        paths.iter().for_each(|path| *forks.entry(path.first.parent).or_default() += 1);
        Ok(Self {
            repo,
            line: view.line().clone(),
            tracks_files: view.tracks_files()?,
            list: List::new(view.timeline(tip.as_ref())?),
            tip,
            paths,
            forks,
            path: 0,
            mode: Mode::Browse,
            query: String::new(),
            problem: None,
            page: 1,
        })
    }

    pub fn press(&mut self, key: KeyEvent) -> Result<ControlFlow<Option<Choice>>> {
        self.problem = None;
        let code = match (key.code, key.modifiers.contains(KeyModifiers::CONTROL)) {
            (code, false) => code,
            (KeyCode::Char('c'), true) => return Ok(Break(None)),
            (KeyCode::Char('p'), true) => KeyCode::Up,
            (KeyCode::Char('n'), true) => KeyCode::Down,
            (KeyCode::Char('h'), true) => KeyCode::Backspace,
            (KeyCode::Char('u'), true) => KeyCode::Delete,
            (_, true) => KeyCode::Null,
        };
        let next = match mem::replace(&mut self.mode, Mode::Browse) {
            Mode::Browse => self.browse(code)?,
            Mode::Search(origin) => Continue(self.search(code, origin)?),
            Mode::Paths(selected) => Continue(self.choose_path(code, selected)?),
            Mode::Menu(menu) => self.menu(code, menu)?,
            Mode::Naming(menu, name) => self.name(code, menu, name),
        };
        Ok(next.map_continue(|mode| self.mode = mode))
    }

    fn browse(&mut self, key: KeyCode) -> Result<Next> {
        let selected = self.list.selected();
        match key {
            KeyCode::Esc if self.path > 0 => self.show_path(0)?,
            KeyCode::Esc | KeyCode::Char('q') => return Ok(Break(None)),
            KeyCode::Enter => {
                let menu = Menu::at(self.list.point(), self.tracks_files);
                return Ok(Continue(Mode::Menu(Box::new(menu))));
            }
            KeyCode::Char('/') => {
                self.query.clear();
                return Ok(Continue(Mode::Search(selected)));
            }
            KeyCode::Tab if self.paths.is_empty() => {
                self.problem = Some("No path has been left behind".to_owned())
            }
            KeyCode::Tab => {
                let forks_here =
                    |path: &LeftPath| path.first.number() <= self.list.group(selected).end as u64;
                let nearest = self.paths.iter().position(forks_here).unwrap_or(0) + 1;
                return Ok(Continue(Mode::Paths(if self.path > 0 { self.path } else { nearest })));
            }
            KeyCode::Char('n') => self.find(selected, true)?,
            KeyCode::Char('N') => self.find(selected + 1, false)?,
            KeyCode::Char(' ') if self.list.is_open(selected) => self.list.close(),
            KeyCode::Right | KeyCode::Char('l' | ' ') => self.list.open(selected),
            KeyCode::Left | KeyCode::Char('h') => self.list.close(),
            key => self.list.step(self.motion(key)),
        }
        Ok(Continue(Mode::Browse))
    }

    /// How many rows down a key moves.
    fn motion(&self, key: KeyCode) -> isize {
        match key {
            KeyCode::Up | KeyCode::Char('k') => -1,
            KeyCode::Down | KeyCode::Char('j') => 1,
            KeyCode::PageUp => -(self.page as isize),
            KeyCode::PageDown => self.page as isize,
            KeyCode::Home | KeyCode::Char('g') => isize::MIN,
            KeyCode::End | KeyCode::Char('G') => isize::MAX,
            _ => 0,
        }
    }

    fn search(&mut self, key: KeyCode, origin: usize) -> Result<Mode> {
        match key {
            KeyCode::Enter => return Ok(Mode::Browse),
            KeyCode::Esc => {
                self.query.clear();
                self.list.select(origin);
                return Ok(Mode::Browse);
            }
            KeyCode::Up => self.find(self.list.selected(), true)?,
            KeyCode::Down => self.find(self.list.selected() + 1, false)?,
            key => {
                type_into(&mut self.query, key);
                // The steps that a shorter query opened on its way are of no more interest.
                if self.list.group(self.list.selected()) != self.list.group(origin) {
                    self.list.close();
                }
                self.list.select(origin);
                self.find(self.list.group(origin).end, true)?;
            }
        }
        Ok(Mode::Search(origin))
    }

    /// Selects the nearest match before row `from`, or else the nearest from it on. It wraps around.
    fn find(&mut self, from: usize, backwards: bool) -> Result<()> {
        let count = self.list.timeline.turns.len();
        if self.query.is_empty() {
            return Ok(());
        }
        let from = from.min(count);
        let rows = (0..count).map(|n| (from + if backwards { count - 1 - n } else { n }) % count);
        match self.list.timeline.find(self.repo.store(), &self.query, rows)? {
            Some(row) => self.list.select(row),
            None => self.problem = Some("No match".to_owned()),
        }
        Ok(())
    }

    fn choose_path(&mut self, key: KeyCode, selected: usize) -> Result<Mode> {
        Ok(match key {
            KeyCode::Esc | KeyCode::Char('q') | KeyCode::Tab => Mode::Browse,
            KeyCode::Enter => self.show_path(selected).map(|()| Mode::Browse)?,
            key => {
                Mode::Paths(selected.saturating_add_signed(self.motion(key)).min(self.paths.len()))
            }
        })
    }

    fn show_path(&mut self, path: usize) -> Result<()> {
        let tip = path.checked_sub(1).map(|left| &self.paths[left].tip).or(self.tip.as_ref());
        (self.list, self.path) = (List::new(self.repo.view()?.timeline(tip)?), path);
        self.list.step(isize::from(path > 0));
        Ok(())
    }

    fn menu(&mut self, key: KeyCode, mut menu: Box<Menu>) -> Result<Next> {
        let numbered = key.as_char().and_then(|key| key.to_digit(10)?.checked_sub(1));
        let numbered = numbered.map(|item| item as usize).filter(|&item| item < menu.items.len());
        menu.cursor = numbered.unwrap_or(menu.cursor);
        match if numbered.is_some() { KeyCode::Enter } else { key } {
            KeyCode::Esc | KeyCode::Char('q') => return Ok(Continue(Mode::Browse)),
            KeyCode::Enter if menu.needs_name() => {
                return Ok(Continue(Mode::Naming(menu, self.free_name()?)));
            }
            KeyCode::Enter => return Ok(Break(Some(menu.choose(None)))),
            KeyCode::Tab | KeyCode::Left | KeyCode::Right => menu.on_new_branch ^= true,
            key => {
                menu.cursor =
                    menu.cursor.saturating_add_signed(self.motion(key)).min(menu.items.len() - 1)
            }
        }
        Ok(Continue(Mode::Menu(menu)))
    }

    fn name(&mut self, key: KeyCode, menu: Box<Menu>, mut name: String) -> Next {
        match key {
            KeyCode::Esc => return Continue(Mode::Menu(menu)),
            KeyCode::Enter => {
                let mut trial = self.repo.clone();
                trial.settings.expect = None;
                match trial.rehearse(|tx| tx.create_branch(&name, "0", false)) {
                    Ok(_) => return Break(Some(menu.choose(Some(name)))),
                    Err(error) => self.problem = Some(error.to_string()),
                }
            }
            key => type_into(&mut name, key),
        }
        Continue(Mode::Naming(menu, name))
    }

    /// `main-2`, or the next that is not taken.
    fn free_name(&self) -> Result<String> {
        let (view, stem) = (self.repo.view()?, self.line.branch().unwrap_or("rewound"));
        let mut number = 2;
        while view.has_branch(&format!("{stem}-{number}"))? {
            number += 1;
        }
        Ok(format!("{stem}-{number}"))
    }
}

fn type_into(text: &mut String, key: KeyCode) {
    match key {
        KeyCode::Char(character) => text.push(character),
        KeyCode::Backspace => drop(text.pop()),
        KeyCode::Delete => text.clear(),
        _ => {}
    }
}
