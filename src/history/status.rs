//! `status`: where the current branch stands, and what waits on it.

use super::paused::pending_calls;
use crate::message::Call;
use crate::repo::{Line, Queue};
use crate::store::StoredCommit;
use crate::workspace::{FileDiff, Skipped};
use crate::{Result, View};

#[derive(Clone, Debug)]
pub struct Status {
    pub line: Line,
    pub tip: Option<StoredCommit>,
    pub queue: Queue,
    /// The calls that the last turn made and has no results for. With any, the run is paused.
    pub pending_calls: Vec<Call>,
    /// Where its source's later turns went, because the user had moved the branch.
    pub side_branch: Option<String>,
}

/// How the disk differs from what convo last recorded or wrote.
#[derive(Clone, Debug, Default)]
pub struct FileStatus {
    /// What the next turn will hold.
    pub changed: Vec<FileDiff>,
    pub not_captured: Vec<Skipped>,
    /// The conversation's files came with a transfer, and are yet to be written in this folder.
    pub has_unwritten: bool,
}

impl View<'_> {
    /// Looks at the disk. It finds nothing if files are not tracked.
    pub fn file_status(&mut self) -> Result<FileStatus> {
        let Some(scan) = self.scan()? else { return Ok(FileStatus::default()) };
        let before = self.baseline()?.unwrap_or(scan.snapshot);
        let mut changed = self.diff_files(before, scan.snapshot, &[])?;
        let mut has_unwritten = false;
        if let Some(unwritten) = self.unwritten_files()?
            && !self.lacks_files([unwritten.files])?
            && !self.has_most_of(unwritten, scan.snapshot.files)?
        {
            has_unwritten = true;
            changed = self.without_unwritten(changed, before.files, unwritten)?;
        }
        Ok(FileStatus { changed, not_captured: scan.not_captured, has_unwritten })
    }

    pub fn status(&self) -> Result<Status> {
        let (line, tip) = (self.line().clone(), self.resolve("HEAD")?);
        Ok(Status {
            queue: self.queue(&line)?,
            pending_calls: pending_calls(self.store(), tip.as_ref())?,
            side_branch: line.branch().map(|name| self.side_branch(name)).transpose()?.flatten(),
            line,
            tip,
        })
    }
}
