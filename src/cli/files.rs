//! What the commands that read or write a project's files share: options, paths, and the progress bar.

use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use convo::repo::FileOptions;
use convo::workspace::{FilePath, OnConflict, Progress};
use convo::{Repo, Result};
use indicatif::{ProgressBar, ProgressStyle};

use super::interrupt;
use super::render::files::name;
use super::shell::Shell;

/// A snapshot that is over sooner shows no bar.
const PATIENCE: Duration = Duration::from_millis(300);

#[derive(clap::Args)]
pub struct FileArgs {
    /// Print what would happen, and change nothing
    #[arg(long)]
    pub dry_run: bool,

    /// Write conflict markers where changes overlap, instead of exiting 3
    #[arg(long)]
    pub markers: bool,

    /// Write files even in the middle of an agent's tool call
    #[arg(long)]
    pub force: bool,
}

impl FileArgs {
    pub fn options(&self) -> FileOptions {
        let on_conflict = if self.markers { OnConflict::Markers } else { OnConflict::Refuse };
        FileOptions { dry_run: self.dry_run, on_conflict, force: self.force }
    }
}

// For the commands that take an operation back.
#[derive(clap::Args)]
pub struct UndoArgs {
    /// Print what would happen, and change nothing
    #[arg(long)]
    dry_run: bool,

    /// Where a later edit overlaps, save it and go on; also during an agent's tool call
    #[arg(long, short)]
    force: bool,

    /// Where a later edit overlaps, write conflict markers
    #[arg(long, conflicts_with = "force")]
    markers: bool,
}

impl UndoArgs {
    pub fn options(&self) -> FileOptions {
        let Self { dry_run, markers, force } = *self;
        let options = FileArgs { dry_run, markers, force }.options();
        if self.force {
            FileOptions { on_conflict: OnConflict::Overwrite, ..options }
        } else {
            options
        }
    }
}

pub fn paths(repo: &Repo, typed: &[PathBuf]) -> Result<Vec<FilePath>> {
    typed.iter().map(|path| repo.file_path(path)).collect()
}

/// Names the files that a scratch copy lacks.
pub fn warn_of_missing(shell: &Shell, missing: &[FilePath]) {
    for file in missing {
        shell.warn(format_args!("{} was not captured; --copy brings it as it is now", name(file)));
    }
}

/// Follows the library's work on the files. A signal waits until the last of them is written.
pub fn show_progress(progress: Progress) {
    match progress {
        Progress::Read { done, total } => draw_bar(done, total),
        Progress::Writing => interrupt::defer(),
        Progress::Written => interrupt::resume(),
    }
}

/// Draws on stderr, if that is a terminal.
fn draw_bar(done: usize, total: usize) {
    static START: OnceLock<Instant> = OnceLock::new();
    static BAR: OnceLock<ProgressBar> = OnceLock::new();
    if START.get_or_init(Instant::now).elapsed() < PATIENCE {
        return;
    }
    let bar = BAR.get_or_init(|| {
        let template = "Taking a snapshot {wide_bar} {human_pos}/{human_len} files";
        ProgressBar::new(total as u64)
            .with_style(ProgressStyle::with_template(template).expect("the template is valid"))
    });
    if done == total { bar.finish_and_clear() } else { bar.set_position(done as u64) }
}
