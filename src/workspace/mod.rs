//! A project's files: captured into trees, compared, merged, and written back.
//!
//! ```text
//! disk ──scan──▶ tree ──diff, merge──▶ differences ──plan──▶ writes ──draft──▶ drafts ──apply──▶ disk
//! ```
//!
//! [`diff`], [`edit`], [`merge`] and [`Lookup`] work on stored trees alone. A [`Workspace`] is the disk.
//! Nothing here knows of turns or operations: [`crate::repo`] ties the two together, and a command
//! should reach the disk through it.
//!
//! As in git, a folder exists only for the files in it.

mod cache;
pub(crate) mod compare;
mod disk;
mod git;
pub(crate) mod hooks;
mod merge;
mod patch;
pub mod path;
mod plan;
mod restore;
mod room;
mod rules;
mod scan;
mod scratch;
mod tree;
mod walk;

use std::fs::File;
use std::path::{Path, PathBuf};

use self::disk::Disk;
pub use self::merge::{Merged, OnConflict, Step, merge, merge_file};
pub use self::patch::{LineCounts, Patch};
pub use self::path::FilePath;
pub use self::plan::{Guard, Plan, Reason, Skipped};
pub use self::restore::Drafts;
pub use self::scan::Scan;
pub use self::scratch::write_scratch;
pub use self::tree::{FileDiff, Lookup, diff, differs_at, edit, empty_tree};
use crate::{Context, Result};

/// In the store's folder. It is the stat cache, the workspace's lock, and the file system's clock.
const CACHE_FILE: &str = "stat-cache";

/// A project's folder, locked against other convo processes for as long as this lives.
pub struct Workspace {
    disk: Disk,
    store_folder: PathBuf,
    cache_file: File,
    options: Options,
}

#[derive(Clone, Debug)]
pub struct Options {
    /// A larger file is not captured.
    pub max_file_size: u64,
    /// These two lead to git's global excludes.
    pub home: Option<PathBuf>,
    pub config_home: Option<PathBuf>,
    /// A folder to keep even if it is emptied, since the user's shell is in it.
    pub current_folder: FilePath,
    pub progress: Option<fn(Progress)>,
}

/// How far the work on the files has come.
#[derive(Clone, Copy, Debug)]
pub enum Progress {
    /// A snapshot has read this many of the files that it must.
    Read { done: usize, total: usize },
    /// Until [`Self::Written`], to end the process may leave some files old and others new.
    Writing,
    /// The writing is over, whether or not it succeeded.
    Written,
}

impl Workspace {
    /// Empties the stat cache, which holds the names of files.
    pub fn forget(store_folder: &Path) -> Result<()> {
        let file = File::options().append(true).create(true).open(store_folder.join(CACHE_FILE))?;
        file.lock()?;
        Ok(file.set_len(0)?)
    }

    /// Waits for any other snapshot or restore of this project to end.
    pub fn open(project: &Path, store_folder: &Path, options: Options) -> Result<Self> {
        let path = store_folder.join(CACHE_FILE);
        let cache_file = File::options().read(true).append(true).create(true).open(&path);
        // A store that cannot be written can still be compared with its files.
        let cache_file =
            cache_file.or_else(|_| File::open(store_folder)).context(path.display())?;
        cache_file.lock().context(path.display())?;
        let disk = Disk::open(project)?;
        Ok(Self { disk, store_folder: store_folder.to_owned(), cache_file, options })
    }
}
