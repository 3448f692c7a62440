//! `blame`: which turn wrote each line of a file.
//!
//! It walks back through the turns' own changes, and carries each line along until it meets the change
//! that put it there. The file may also have changed between two of them, by a revert or in another
//! conversation, so a line that goes missing there is looked for again in each earlier version.

use std::time::{Duration, Instant};

use bstr::ByteSlice;
use bytes::Bytes;
use similar::{Algorithm, DiffOp};

use crate::object::{Actor, FileChange, Node, Role, TreeId};
use crate::store::{Store, StoredCommit};
use crate::workspace::{self, FilePath, Lookup};
use crate::{Error, Result, View};

/// After this long on two versions, lines not yet matched count as changed.
const PATIENCE: Duration = Duration::from_secs(2);

pub struct Blame {
    /// Each line, with its line end.
    pub lines: Vec<(Bytes, Origin)>,
    turns: Vec<StoredCommit>,
    /// For each turn, the number of the latest prompt up to it.
    prompts: Vec<Option<u64>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Turn {
        number: u64,
        by: Actor,
    },
    /// It was there when the conversation began.
    Start,
    /// It is on disk, and no turn has it yet.
    Uncommitted,
    /// Another conversation wrote it, or a path that was left behind.
    Elsewhere,
}

impl Blame {
    pub fn turn(&self, number: u64) -> &StoredCommit {
        &self.turns[number as usize - 1]
    }

    /// The prompt that a turn holds, or follows from.
    pub fn prompt_of(&self, number: u64) -> Option<&StoredCommit> {
        self.prompts[number as usize - 1].map(|prompt| self.turn(prompt))
    }
}

impl View<'_> {
    /// Blames the file as it was at `revision`, or with `None` as it is on disk.
    pub fn blame(&mut self, revision: Option<&str>, path: &FilePath) -> Result<Blame> {
        let tip = self.resolve(revision.unwrap_or("HEAD"))?;
        let disk = if revision.is_none() { self.scan()? } else { None };
        let files = match &disk {
            Some(scan) => scan.snapshot.files,
            None => self.needed_files_at(tip.as_ref())?.files,
        };
        let baseline = self.baseline()?.filter(|_| disk.is_some());
        let (store, turns) = (self.store(), self.store().turns_after(0, tip.as_ref())?);
        let mut trace = Trace::new(store, files, path)?;
        if let Some(baseline) = baseline {
            let change = FileChange { before: baseline.files, after: files, by: Actor::User };
            trace.undo(&change, Origin::Uncommitted)?;
        }
        for turn in turns.iter().rev() {
            for change in turn.facts.file_changes.iter().rev() {
                if trace.origins.contains(&None) {
                    trace.undo(change, Origin::Turn { number: turn.number(), by: change.by })?;
                }
            }
        }
        let start = turns.iter().find_map(|turn| {
            let before = turn.facts.file_changes.first().map(|change| change.before);
            before.or(turn.facts.snapshot.map(|snapshot| snapshot.files))
        });
        let lines = trace.finish(start.or(baseline.map(|baseline| baseline.files)))?;
        let prompts = turns.iter().scan(None, |prompt, turn| {
            *prompt = turn.summary.roles.contains(&Role::User).then(|| turn.number()).or(*prompt);
            Some(*prompt)
        });
        Ok(Blame { lines, prompts: prompts.collect(), turns })
    }
}

/// Follows the lines of one file back in time.
struct Trace<'a> {
    store: &'a Store,
    /// What the file was called at this point.
    path: FilePath,
    /// The file being blamed.
    text: Bytes,
    origins: Vec<Option<Origin>>,
    /// The file at this point.
    version: Bytes,
    /// For each line of `version`, the line of `text` that it became.
    carried: Vec<Option<usize>>,
    /// The tree last looked in, which is usually the next one too, and what it has at `path`.
    latest: (TreeId, Option<Node>),
}

impl<'a> Trace<'a> {
    fn new(store: &'a Store, files: TreeId, path: &FilePath) -> Result<Self> {
        let node = Lookup::new(files).node(store, path)?;
        let text = contents(store, node)?;
        let problem = match node {
            None => "is not among the files",
            Some(Node::Tree(_)) => "is a folder",
            Some(Node::NotCaptured) => "was not captured",
            _ if text.contains(&0) => "is not text",
            _ => {
                let count = text.lines_with_terminator().count();
                let (origins, carried) = (vec![None; count], (0..count).map(Some).collect());
                let (path, version) = (path.clone(), text.clone());
                return Ok(Self {
                    store,
                    path,
                    text,
                    origins,
                    version,
                    carried,
                    latest: (files, node),
                });
            }
        };
        let error = Error::invalid(format!("{path:?} {problem}"));
        Err(if node.is_none() {
            error.with_hint("ignored files are never captured")
        } else {
            error
        })
    }

    /// Goes back over one change, which is the `origin` of the lines that it added.
    fn undo(&mut self, change: &FileChange, origin: Origin) -> Result<()> {
        let (after, mut before) = (self.node(change.after)?, self.node(change.before)?);
        if before == after || after == Some(Node::NotCaptured) {
            return Ok(());
        }
        if before.is_none() {
            let mut files = workspace::diff(self.store, change.before, change.after)?.into_iter();
            if let Some(renamed) = files.find(|file| file.after.is_none() && file.before == after) {
                (self.path, before, self.latest.1) = (renamed.path, after, after);
            }
        }
        self.reach(contents(self.store, after)?);
        for line in self.go_to(contents(self.store, before)?) {
            self.origins[line] = Some(origin);
        }
        Ok(())
    }

    fn finish(mut self, start: Option<TreeId>) -> Result<Vec<(Bytes, Origin)>> {
        if let Some(start) = start.filter(|_| self.origins.contains(&None)) {
            let node = self.node(start)?;
            self.reach(contents(self.store, node)?);
            self.carried
                .iter()
                .flatten()
                .for_each(|&line| self.origins[line] = Some(Origin::Start));
        }
        let lines = self.text.lines_with_terminator().map(|line| self.text.slice_ref(line));
        Ok(lines
            .zip(self.origins.iter().map(|origin| origin.unwrap_or(Origin::Elsewhere)))
            .collect())
    }

    /// Goes to a version that no change of this conversation led from, and takes up strays found there.
    fn reach(&mut self, version: Bytes) {
        self.go_to(version);
        let mut is_stray: Vec<bool> = self.origins.iter().map(Option::is_none).collect();
        self.carried.iter().flatten().for_each(|&line| is_stray[line] = false);
        if is_stray.contains(&true) {
            for (then, line) in shared_lines(&self.version, &self.text) {
                self.carried[then] = self.carried[then].or(is_stray[line].then_some(line));
            }
        }
    }

    /// Carries the lines to an earlier version, and returns those that it lacks.
    fn go_to(&mut self, version: Bytes) -> Vec<usize> {
        if version == self.version {
            return Vec::new();
        }
        let mut carried = vec![None; version.lines_with_terminator().count()];
        for (then, now) in shared_lines(&version, &self.version) {
            carried[then] = self.carried[now].take();
        }
        self.version = version;
        std::mem::replace(&mut self.carried, carried).into_iter().flatten().collect()
    }

    fn node(&mut self, files: TreeId) -> Result<Option<Node>> {
        if self.latest.0 != files {
            self.latest = (files, Lookup::new(files).file(self.store, &self.path)?);
        }
        Ok(self.latest.1)
    }
}

fn contents(store: &Store, node: Option<Node>) -> Result<Bytes> {
    match node {
        Some(Node::File(id) | Node::Executable(id) | Node::Symlink(id)) => store.blob(id),
        _ => Ok(Bytes::new()),
    }
}

/// The numbers, in each text, of the lines that both have.
fn shared_lines(old: &[u8], new: &[u8]) -> impl Iterator<Item = (usize, usize)> + use<> {
    let [old, new]: [Vec<&[u8]>; 2] = [old, new].map(|text| text.lines_with_terminator().collect());
    let deadline = Some(Instant::now() + PATIENCE);
    let steps = similar::capture_diff_slices_deadline(Algorithm::Myers, &old, &new, deadline);
    let equal = steps.into_iter().filter(|step| matches!(step, DiffOp::Equal { .. }));
    equal.flat_map(|step| step.old_range().zip(step.new_range()))
}
