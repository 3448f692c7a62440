//! `blame`: which turn wrote each line of a file.
//!
//! It walks back through the turns' own changes, and carries each line along until it meets the change
//! that put it there. The file may also have changed between two of them, by a revert or in another
//! conversation, so a line that goes missing there is looked for again in each earlier version.

use bstr::ByteSlice;
use bytes::Bytes;
use similar::DiffOp;

use super::files::files_before;
use super::rewind::is_prompt;
use crate::object::{Actor, FileChange, Node, TreeId};
use crate::store::{Store, StoredCommit};
use crate::workspace::compare::{compare, is_binary, lines};
use crate::workspace::{self, FilePath, Lookup};
use crate::{Error, Result, View};

pub struct Blame {
    /// Each line, with its line end.
    pub lines: Vec<(Bytes, Origin)>,
    pub authors: Vec<Author>,
}

/// One change that wrote some of the lines.
pub struct Author {
    /// The turn that holds it.
    pub turn: StoredCommit,
    pub by: Actor,
    /// The prompt that it was made with, or in answer to.
    pub prompt: Option<StoredCommit>,
    /// The turn that holds that prompt now, unless a rewrite has left it out.
    pub prompt_turn: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// A position among [`Blame::authors`].
    Author(usize),
    /// It was there when the conversation began.
    Start,
    /// It is on disk, and no turn has it yet.
    Uncommitted,
    /// Another conversation wrote it, or a path that was left behind.
    Elsewhere,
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
        if Lookup::new(files).node(self.store(), path)?.is_none() {
            return Err(self.absent(path, tip)?);
        }
        let mut trace = Trace::new(self.store(), files, path)?;
        if let Some(baseline) = baseline {
            let change = FileChange { before: baseline.files, after: files, by: Actor::User };
            trace.undo(&change, Origin::Uncommitted)?;
        }
        let (mut authors, mut start) = (Vec::new(), baseline.map(|baseline| baseline.files));
        let (mut turns, mut last_asked) = (self.store().ancestors(tip), None);
        while trace.unexplained > 0
            && let Some(turn) = turns.next().transpose()?
        {
            let changes = &turn.facts.file_changes;
            let trees = changes.iter().flat_map(|change| [change.before, change.after]);
            if self.lacks_files(trees.chain(files_before(&turn)))? {
                // Nothing is known of its files, so no line can be said to have been there before it.
                start = None;
                continue;
            }
            for change in changes.iter().rev() {
                if trace.undo(change, Origin::Author(authors.len()))? {
                    authors.push(self.author_of(change, &turn, &mut last_asked)?);
                }
            }
            start = files_before(&turn).or(start);
        }
        Ok(Blame { lines: trace.finish(start)?, authors })
    }

    /// The error for a file that is not there, with the last turn that had it.
    fn absent(&self, path: &FilePath, tip: Option<StoredCommit>) -> Result<Error> {
        let error = Error::invalid(format!("{path:?} is not among the files"));
        for turn in self.store().ancestors(tip) {
            let turn = turn?;
            if let Some(then) = self.files_at(Some(&turn))?
                && Lookup::new(then.files).file(self.store(), path)?.is_some()
            {
                let (number, id) = (turn.number(), turn.id.short());
                return Ok(error.with_hint(format!(
                    "turn {number} was the last to have it: `convo blame {id} PATH` shows it as it was then"
                )));
            }
        }
        Ok(error.with_hint("no turn has it either; ignored files are never captured"))
    }

    /// `last_asked` is the prompt, or the lack of one, that was found for a later turn. The turns of a
    /// long run share it, and need not each search the run again.
    fn author_of(
        &self,
        change: &FileChange,
        turn: &StoredCommit,
        last_asked: &mut Option<Option<StoredCommit>>,
    ) -> Result<Author> {
        let prompts_through = |turn: &StoredCommit| {
            let turns = self.store().ancestors(Some(turn.clone()));
            turns.filter(|turn| turn.as_ref().map_or(true, is_prompt))
        };
        let author =
            |prompt, prompt_turn| Author { turn: turn.clone(), by: change.by, prompt, prompt_turn };
        let maker = self.maker_of(change, turn)?;
        if maker.id == turn.id {
            let still_holds = |asked: &Option<StoredCommit>| {
                asked.as_ref().is_none_or(|asked| asked.number() <= turn.number())
            };
            let asked = match last_asked.take().filter(still_holds) {
                Some(asked) => asked,
                None => prompts_through(turn).next().transpose()?,
            };
            *last_asked = Some(asked.clone());
            let number = asked.as_ref().map(StoredCommit::number);
            return Ok(author(asked, number));
        }
        let Some(asked) = prompts_through(&maker).next().transpose()? else {
            return Ok(author(None, None));
        };
        // A prompt may have taken over the changes of a dropped reply to the prompt before it.
        for holder in prompts_through(turn).take(2) {
            let holder = holder?;
            let number = Some(holder.number());
            if holder.change() == asked.change() {
                return Ok(author(Some(holder), number));
            } else if self.evolution(holder)?.iter().any(|old| old.id == asked.id) {
                return Ok(author(Some(asked), number));
            }
        }
        Ok(author(Some(asked), None))
    }

    /// The commit that first held a change which `turn` holds now, as far as earlier versions tell.
    fn maker_of(&self, change: &FileChange, turn: &StoredCommit) -> Result<StoredCommit> {
        let holds = |commit: &StoredCommit| commit.facts.file_changes.contains(change);
        let mut maker = turn.clone();
        // It came from the turns that were rewritten into this one, or from those dropped before them.
        while let Some(last) = self.predecessors(&maker)?.pop() {
            let mut replaced = self.store().ancestors(Some(last));
            let is_sought = |old: &StoredCommit| Some(old.id) == maker.parent || holds(old);
            match replaced.find(|old| old.as_ref().map_or(true, is_sought)).transpose()? {
                Some(old) if holds(&old) && Some(old.id) != maker.parent => maker = old,
                _ => break,
            }
        }
        Ok(maker)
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
    /// How many of those are `None`.
    unexplained: usize,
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
            Some(Node::Tree(_)) => "is a folder",
            Some(Node::NotCaptured) => "was not captured",
            _ if is_binary(&text) => "is not text",
            _ => {
                let count = text.lines_with_terminator().count();
                let (origins, carried) = (vec![None; count], (0..count).map(Some).collect());
                let (path, version) = (path.clone(), text.clone());
                return Ok(Self {
                    store,
                    path,
                    text,
                    origins,
                    unexplained: count,
                    version,
                    carried,
                    latest: (files, node),
                });
            }
        };
        Err(Error::invalid(format!("{path:?} {problem}")))
    }

    /// Goes back over one change, which is the `origin` of the lines that it added. Says if there were any.
    fn undo(&mut self, change: &FileChange, origin: Origin) -> Result<bool> {
        let (after, mut before) = (self.node(change.after)?, self.node(change.before)?);
        if before == after || after == Some(Node::NotCaptured) {
            return Ok(false);
        }
        if before.is_none() {
            let mut files = workspace::diff(self.store, change.before, change.after)?.into_iter();
            if let Some(renamed) = files.find(|file| file.after.is_none() && file.before == after) {
                (self.path, before, self.latest.1) = (renamed.path, after, after);
            }
        }
        self.reach(contents(self.store, after)?);
        let added = self.go_to(contents(self.store, before)?);
        added.iter().for_each(|&line| self.origins[line] = Some(origin));
        self.unexplained -= added.len();
        Ok(!added.is_empty())
    }

    fn finish(mut self, start: Option<TreeId>) -> Result<Vec<(Bytes, Origin)>> {
        if let Some(start) = start.filter(|_| self.unexplained > 0) {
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
    let steps = compare(&lines(old), &lines(new));
    let equal = steps.into_iter().filter(|step| matches!(step, DiffOp::Equal { .. }));
    equal.flat_map(|step| step.old_range().zip(step.new_range()))
}
