//! Standard output: buffered, paged and coloured on a terminal, and quiet about a closed pipe.

use std::env;
use std::fmt::{self, Display};
use std::io::{self, IsTerminal, Write};
use std::process::{Child, Command, Stdio};

use anstyle::Style;
use convo::{Context, Result};

const BUFFER_BYTES: usize = 64 << 10;

/// Whether to colour.
#[derive(Clone, Copy)]
pub struct Palette(bool);

impl Palette {
    pub fn of(stream: &impl IsTerminal) -> Self {
        let is_set = |name| env::var_os(name).is_some_and(|value| !value.is_empty());
        let is_dumb = || env::var_os("TERM").is_some_and(|term| term == "dumb");
        Self(
            !is_set("NO_COLOR") && (is_set("CLICOLOR_FORCE") || stream.is_terminal() && !is_dumb()),
        )
    }

    pub fn has_colour(self) -> bool {
        self.0
    }

    pub fn paint(self, style: Style, text: impl Display) -> impl Display {
        fmt::from_fn(
            move |f| if self.0 { write!(f, "{style}{text}{style:#}") } else { text.fmt(f) },
        )
    }
}

pub struct Output {
    pub palette: Palette,
    buffer: Vec<u8>,
    is_held: bool,
    is_closed: bool,
    wants_pager: bool,
    /// How wide the terminal is, once output to one is paged.
    pub columns: Option<usize>,
    pager: Option<Child>,
}

impl Output {
    pub fn new() -> Self {
        let palette = Palette::of(&io::stdout());
        Self {
            palette,
            buffer: Vec::new(),
            is_held: false,
            is_closed: false,
            wants_pager: false,
            columns: None,
            pager: None,
        }
    }

    /// Sends what follows through the user's pager, on a terminal.
    pub fn page(&mut self) {
        let size = rustix::termios::tcgetwinsize(io::stdout()).ok();
        self.wants_pager = size.is_some();
        self.columns = size.map(|size| size.ws_col.into()).filter(|&columns| columns > 0);
    }

    /// Prints nothing until the command has ended. Whoever reads a full pipe may be waiting for a
    /// store that admits one process at a time.
    pub fn hold(&mut self) {
        self.is_held = true;
    }

    /// Whether the reader has gone, which is no failure.
    pub fn is_closed(&self) -> bool {
        self.is_closed
    }

    /// What `write!` and `writeln!` call.
    pub fn write_fmt(&mut self, arguments: fmt::Arguments) -> Result<()> {
        self.buffer.write_fmt(arguments)?;
        self.flush_if_full()
    }

    pub fn bytes(&mut self, bytes: &[u8]) -> Result<()> {
        if self.buffer.is_empty() && !self.is_held && bytes.len() >= BUFFER_BYTES {
            return self.send(bytes);
        }
        self.buffer.extend_from_slice(bytes);
        self.flush_if_full()
    }

    /// One line of JSON.
    pub fn json(&mut self, value: &impl serde::Serialize) -> Result<()> {
        serde_json::to_writer(&mut self.buffer, value)?;
        self.bytes(b"\n")
    }

    /// Prints what is buffered. The store must be closed or released, since this may wait.
    pub fn flush(&mut self) -> Result<()> {
        let mut buffer = std::mem::take(&mut self.buffer);
        if !buffer.is_empty() {
            self.send(&buffer)?;
        }
        buffer.clear();
        self.buffer = buffer;
        Ok(())
    }

    /// Prints the rest, and waits for the user to leave the pager.
    pub fn finish(&mut self) -> Result<()> {
        let flushed = self.flush();
        self.pager.take().map(|mut pager| pager.wait()).transpose()?;
        flushed
    }

    fn flush_if_full(&mut self) -> Result<()> {
        if self.buffer.len() >= BUFFER_BYTES && !self.is_held { self.flush() } else { Ok(()) }
    }

    fn send(&mut self, bytes: &[u8]) -> Result<()> {
        if std::mem::take(&mut self.wants_pager) {
            self.pager = start_pager();
        }
        let written = match self.pager.as_mut().and_then(|pager| pager.stdin.as_mut()) {
            Some(pager) => pager.write_all(bytes),
            None => io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()),
        };
        self.is_closed |=
            written.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::BrokenPipe);
        written.context("cannot write the output")
    }
}

/// With no pager to be had, output goes straight to the terminal.
fn start_pager() -> Option<Child> {
    let setting = env::var("CONVO_PAGER")
        .or_else(|_| env::var("PAGER"))
        .unwrap_or_else(|_| "less".to_owned());
    let words = shlex::split(&setting)?;
    let mut command = Command::new(words.first()?);
    if env::var_os("LESS").is_none() {
        command.env("LESS", "FRX");
    }
    command.args(&words[1..]).env("LESSCHARSET", "utf-8").stdin(Stdio::piped()).spawn().ok()
}
