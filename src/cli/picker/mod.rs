//! The picker of `convo rewind`. It only chooses: nothing is written until it has closed.
//!
//! [`state`] turns keys into a choice, [`draw`] shows it, and [`details`] works out on another thread
//! what needs the disk, so that moving never waits.

mod details;
mod draw;
mod list;
mod menu;
mod state;

use std::io::{self, BufWriter, Stderr};
use std::ops::ControlFlow;
use std::time::Duration;

use convo::history::rewind::{Point, Rewind};
use convo::{Repo, Result};
use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;
use ratatui::crossterm::event::{self, Event};
use ratatui::crossterm::terminal::{self, EnterAlternateScreen, LeaveAlternateScreen};
use ratatui::crossterm::{cursor, execute};

use self::details::Loader;
use self::state::Picker;

/// Details that come within this time are drawn with the move that asked for them, without a flicker.
const FRAME: Duration = Duration::from_millis(16);

pub struct Choice {
    pub point: Point,
    pub how: Rewind,
    /// The prompt after the point is to be opened in an editor first.
    pub edits_prompt: bool,
}

/// `None` if the user left without choosing.
pub fn pick(repo: &Repo) -> Result<Option<Choice>> {
    let mut picker = Picker::new(repo)?;
    let mut loader = Loader::start(repo);
    let mut screen = Screen::open()?;
    loop {
        repo.release();
        loader.load(picker.list.point(), FRAME);
        screen.0.draw(|frame| draw::picker(frame, &mut picker, loader.details()))?;
        if loader.details().is_none() && !event::poll(FRAME)? {
            continue;
        }
        // Keys that piled up are all taken before the next frame.
        loop {
            if let Event::Key(key) = event::read()?
                && let ControlFlow::Break(choice) = picker.press(key)?
            {
                return Ok(choice);
            }
            if !event::poll(Duration::ZERO)? {
                break;
            }
        }
    }
}

/// The terminal, which is given back as it was on every way out. Standard output stays free for results.
struct Screen(Terminal<CrosstermBackend<BufWriter<Stderr>>>);

impl Screen {
    fn open() -> Result<Self> {
        let mut screen = Self(Terminal::new(CrosstermBackend::new(BufWriter::new(io::stderr())))?);
        terminal::enable_raw_mode()?;
        execute!(screen.0.backend_mut(), EnterAlternateScreen)?;
        Ok(screen)
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        // If these fail, the terminal is gone.
        let _ = execute!(self.0.backend_mut(), LeaveAlternateScreen, cursor::Show);
        let _ = terminal::disable_raw_mode();
    }
}
