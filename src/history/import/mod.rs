//! `import`: files become branches.
//!
//! [`crate::format::read`] turns a file into items. Here they are cut into turns (`turns`), each turn
//! is recognised as one that an earlier import made or else written (`graft`), and when a file has been
//! read to its end its branches move (`settle`). A cursor for each conversation (`cursor`) remembers
//! what was made of it, so that a file can come again any number of times.

mod cursor;
mod graft;
mod importer;
mod into;
mod names;
mod original;
mod said;
mod settle;
mod turns;
mod walk;

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;

pub(super) use self::cursor::{forget_pruned, rename_branch};
use self::importer::{Importer, Mode};
pub use self::original::{OriginalFile, Sidecar};
use crate::format::read::Reader;
use crate::object::{CommitId, Facts, Record};
use crate::repo::{Line, Transaction};
use crate::store::StoredCommit;
use crate::{Context, Error, Repo, Result};

/// Something to import.
#[derive(Debug)]
pub enum Origin {
    /// A file or a folder.
    Path(PathBuf),
    /// What [`Origin::stream`] saved, and the hash that stands in for a path.
    Stream(Arc<File>, blake3::Hash),
}

impl Origin {
    /// A file, a folder or a named pipe.
    pub fn at(path: &Path) -> Result<Self> {
        if path.is_file() || path.is_dir() || !path.exists() {
            return Ok(Self::Path(path.to_owned()));
        }
        Self::stream(File::open(path).context(path.display())?)
    }

    /// Saves a stream in a file with no name, since an import may have to read it more than once.
    pub fn stream(mut stream: impl Read) -> Result<Self> {
        let mut file = tempfile::tempfile()?;
        io::copy(&mut stream, &mut file)?;
        file.rewind()?;
        let hash = blake3::Hasher::new().update_reader(&file)?.finalize();
        Ok(Self::Stream(Arc::new(file), hash))
    }
}

/// How to import.
#[derive(Clone, Copy, Default)]
pub struct ImportOptions<'a> {
    /// Without one, each file's content decides.
    pub format: Option<&'static Reader>,
    /// Is told how many bytes have been read, and of how many.
    pub progress: Option<&'a dyn Fn(u64, u64)>,
}

/// What an import did.
#[derive(Debug, Default)]
pub struct ImportReport {
    pub conversations: Vec<Imported>,
    /// The damaged places that were passed over, each with its file.
    pub warnings: Vec<String>,
    /// The files of which nothing was imported.
    pub failures: Vec<Error>,
    /// The branch that HEAD moved to.
    pub head: Option<String>,
}

/// What became of one conversation.
#[derive(Clone, Debug, Serialize)]
pub struct Imported {
    pub branch: String,
    pub change: Change,
    pub format: &'static str,
    pub file: String,
    /// The conversation's last turn, and its number.
    pub id: CommitId,
    pub turn: u64,
    /// How many turns were written, on all its paths.
    pub added: u64,
    /// How many paths were newly left as abandoned tips.
    pub abandoned_paths: usize,
    /// The file ends at a turn that later versions of it went past, or left.
    pub older: bool,
    /// The branch that the user had moved, so that the new turns went to `branch` instead.
    pub diverted_from: Option<String>,
    /// It came with another conversation, as its subagent or its origin.
    pub related: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Change {
    New,
    Updated,
    Unchanged,
    /// Nothing is new, and the user has deleted its branch.
    Deleted,
}

/// A turn of a live transcript, about to be written.
pub struct RecordedTurn<'a> {
    pub records: &'a [Record],
    /// If the turn was recorded before, these hold what was added then.
    pub facts: &'a mut Facts,
    /// It is the last turn of the conversation so far.
    pub is_last: bool,
}

/// Adds to the facts of a turn, as a snapshot of the files.
pub type Annotate<'a> = dyn FnMut(&mut Transaction, RecordedTurn) -> Result<()> + 'a;

impl Repo {
    /// Imports every conversation in these files and folders, as one operation. A file that cannot be
    /// imported is among the report's failures, and does not stop the others.
    pub fn import(&self, origins: &[Origin], options: ImportOptions) -> Result<ImportReport> {
        self.transact(&command(origins), |tx| tx.import(origins, options))
    }
}

impl Transaction<'_> {
    pub fn import(&mut self, origins: &[Origin], options: ImportOptions) -> Result<ImportReport> {
        let (files, failures) = walk::list(origins);
        let (total, done) = (files.iter().map(|file| file.size).sum(), std::cell::Cell::new(0));
        let advance = |by: u64| {
            done.set(u64::min(done.get() + by, total));
            options.progress.inspect(|progress| progress(done.get(), total));
        };
        let is_vacant = files.len() == 1 && self.is_line_empty()?;
        let vacant = self.repo().settings.branch.clone().filter(|_| is_vacant);
        vacant.as_ref().map(|name| self.check_new_branch(name, true)).transpose()?;
        let mut importer = Importer::new(self, Mode::Thorough, None, &advance);
        importer.names.vacant = vacant;
        importer.report.failures = failures;
        for file in &files {
            importer.import(file, options.format)?;
        }
        let mut report = importer.report;
        if report.conversations.is_empty() && report.failures.is_empty() {
            report.failures.push(nothing_found(origins));
        }
        report.move_empty_head(self)?;
        Ok(report)
    }

    /// Records what a live transcript has gained. Its cost does not depend on the transcript's length:
    /// it reads from the start of the last recorded turn, and the whole only after a rewind.
    ///
    /// `annotate` sees each turn that is new, and the one that was last until now. If it changes that
    /// one's facts, the turn is replaced under the same number and change id, as when it grows.
    /// With `sidecars`, the files beside the transcript are looked at too, at a cost for each.
    /// The transcript's own conversation is the one in the report that is not `related`. An empty file
    /// has none.
    pub fn follow(
        &mut self,
        transcript: &Path,
        format: &'static Reader,
        sidecars: bool,
        annotate: &mut Annotate,
    ) -> Result<ImportReport> {
        Importer::new(self, Mode::Live { sidecars }, Some(annotate), &|_| {})
            .import_one(transcript, format)
    }

    /// Starts a cursor for a transcript that was just written from `branch`, so that what an agent adds
    /// to it goes on that branch. The file's session id must be new.
    ///
    /// `marks` has, for each commit written, oldest first, the length of the file after it. The branch
    /// is made or moved to stand at the last one.
    pub fn adopt(
        &mut self,
        transcript: &Path,
        format: &'static Reader,
        branch: &str,
        marks: &[(u64, CommitId)],
    ) -> Result<()> {
        let &(_, tip) =
            marks.last().ok_or_else(|| Error::invalid("there is no turn to go on from"))?;
        let tip = self.store().commit(tip)?;
        self.move_line(&Line::Branch(branch.to_owned()), Some(&tip))?;
        cursor::hand_on(self, branch)?;
        let mode = Mode::Adopting(cursor::Cursor::adopting(self, branch, marks)?.into());
        Importer::new(self, mode, None, &|_| {}).import_one(transcript, format).map(drop)
    }

    /// Says that the next turn of a session will be `prompt` in the agent's own spelling. Until then the
    /// branch stands at `prompt`. The session is new, or has just been adopted up to the turn before.
    pub fn await_prompt(
        &mut self,
        format: &Reader,
        session: &str,
        branch: &str,
        prompt: &StoredCommit,
    ) -> Result<()> {
        self.move_line(&Line::Branch(branch.to_owned()), Some(prompt))?;
        cursor::hand_on(self, branch)?;
        let key = cursor::key_of_id(format.name, session);
        let cursor = cursor::Cursor::load(self, &key)?;
        let mut cursor =
            cursor.unwrap_or_else(|| cursor::Cursor::new(branch.to_owned(), prompt.id));
        (cursor.tip, cursor.is_awaited) = (prompt.id, true);
        cursor.save(self, &key);
        Ok(())
    }
}

impl ImportReport {
    /// Moves HEAD from an empty branch to the one conversation that came in.
    fn move_empty_head(&mut self, tx: &mut Transaction) -> Result<()> {
        let mut asked_for = self.conversations.iter().filter(|imported| !imported.related);
        if let (Some(only), None) = (asked_for.next(), asked_for.next())
            && only.change == Change::New
            && tx.repo().settings.branch.is_none()
            && tx.is_line_empty()?
        {
            tx.set_head(&only.branch)?;
            self.head = Some(only.branch.clone());
        }
        Ok(())
    }
}

fn nothing_found(origins: &[Origin]) -> Error {
    let place = match origins {
        [Origin::Path(path)] => format!(" in {}", path.display()),
        _ => String::new(),
    };
    Error::not_found(format!("no conversation was found{place}"))
}

fn command(origins: &[Origin]) -> String {
    match origins {
        [Origin::Path(path)] => {
            format!("import {}", path.file_name().unwrap_or(path.as_ref()).display())
        }
        [Origin::Stream(..)] => "import -".to_owned(),
        _ => format!("import of {} paths", origins.len()),
    }
}
