//! The files of a run: a scratch copy, in which the command makes the agent's changes again while
//! the stage makes everyone else's.

use std::collections::VecDeque;
use std::path::Path;

use tempfile::TempDir;

use super::Staged;
use super::script::Script;
use crate::format::json;
use crate::history::Scratch;
use crate::object::{Actor, Snapshot, TreeId};
use crate::store::Writer;
use crate::store::engine::EngineKind;
use crate::workspace::{
    self, FileDiff, FilePath, Guard, OnConflict, Options, Patch, Reason, Step, Workspace, path,
};
use crate::{Context, Repo, Result, Settings};

pub struct Stage {
    repo: Repo,
    scratch: Scratch,
    /// Where the copy's workspace keeps its lock and its drafts.
    backstage: TempDir,
    extras: Vec<FilePath>,
    plot: Plot,
    /// The paths of the project and of the copy, as they stand in a JSON string.
    roots: Option<(String, String)>,
}

/// A file that a run left otherwise than the record has it.
#[derive(Clone, Debug, serde::Serialize)]
pub struct DifferingFile {
    pub path: String,
    /// `extra`, `missing` or `different`.
    pub change: &'static str,
    /// From the recorded file to the run's.
    pub patch: String,
}

/// What happened to the files in the record.
#[derive(Default)]
struct Plot {
    start: Option<TreeId>,
    /// The changes that are not the agent's, each with how many replies go out before it is made.
    /// It is made just before the last of them does.
    edits: VecDeque<(usize, Step)>,
    end: Option<Snapshot>,
}

impl Stage {
    pub fn new(repo: &Repo, script: &Script, extras: &[FilePath], within: &Path) -> Result<Self> {
        let plot = Plot::of(script);
        let edited = plot.edits.iter().flat_map(|(_, step)| [step.from, step.to]);
        let ends = plot.start.into_iter().chain(plot.end.map(|end| end.files));
        repo.view()?.check_files_stored(ends.chain(edited))?;

        let within = within.canonicalize().context(within.display())?;
        let empty = workspace::empty_tree();
        let start = Snapshot { files: plot.start.unwrap_or(empty), ignore_rules: empty };
        let scratch = repo.scratch(start, extras, &within)?;
        // A command that records itself does so here, and not in the record.
        Repo::create_in(scratch.root(), EngineKind::default(), Settings::default())?;
        let backstage = TempDir::with_prefix_in("convo-stage-", &within)?;
        let in_json = |path: &Path| {
            let quoted = json::quote(&path.to_string_lossy());
            quoted[1..quoted.len() - 1].to_owned()
        };
        let roots = repo.project().map(|project| (in_json(project), in_json(scratch.root())));
        let mut repo = repo.clone();
        repo.settings.expect = None;
        let mut stage = Self { repo, scratch, backstage, extras: extras.to_vec(), plot, roots };
        stage.make_edits(0)?;
        Ok(stage)
    }

    pub fn staged(&self) -> Staged {
        Staged {
            folder: self.scratch.current_folder().to_owned(),
            has_files: self.plot.start.is_some(),
            missing: self.scratch.missing.clone(),
        }
    }

    /// Makes the edits that are due now that this reply goes out.
    pub fn reach(&mut self, reply: usize) -> Result<()> {
        self.make_edits(reply + 1)
    }

    /// Recorded JSON with the copy in place of the project, so that a call's paths lead into the copy.
    pub fn as_staged(&self, json: &str) -> String {
        let roots = self.roots.as_ref();
        roots.map_or_else(|| json.to_owned(), |(project, copy)| relocate(json, project, copy))
    }

    pub fn as_recorded(&self, json: &str) -> String {
        let roots = self.roots.as_ref();
        roots.map_or_else(|| json.to_owned(), |(project, copy)| json.replace(copy, project))
    }

    /// How the copy differs from the last snapshot, if the record ends with one.
    pub fn finish(mut self) -> Result<Option<Vec<DifferingFile>>> {
        let Some(end) = self.plot.end else { return Ok(None) };
        self.make_edits(usize::MAX)?;
        self.in_copy(|copy, objects| {
            let found = copy.scan(objects, Some(end))?.snapshot.files;
            let mut files = workspace::diff(objects, end.files, found)?;
            let is_brought = |file: &FileDiff| {
                file.before.is_none() && self.extras.iter().any(|e| path::is_within(&file.path, e))
            };
            files.retain(|file| file.is_captured() && !is_brought(file));
            // The copy has no `.git` and nothing above it, so some rules are only in the snapshot.
            let extra = files.iter().filter(|file| file.before.is_none());
            let removals =
                extra.map(|file| FileDiff { before: file.after, after: None, ..file.clone() });
            let mut plan =
                copy.plan(objects, removals.collect(), Guard::Rules(Some(end.ignore_rules)))?;
            plan.skipped.retain(|skipped| skipped.reason == Reason::Ignored);
            let differing = files.iter().filter(|file| !plan.skips(&file.path));
            differing.map(|file| DifferingFile::of(objects, file)).collect::<Result<_>>().map(Some)
        })
    }

    fn make_edits(&mut self, replies: usize) -> Result<()> {
        while let Some((_, step)) = self.plot.edits.pop_front_if(|(due, _)| *due <= replies) {
            self.in_copy(|copy, objects| {
                let edited = workspace::diff(objects, step.from, step.to)?;
                let (disk, _) = copy.look(objects, edited.iter().map(|f| &f.path), Guard::Off)?;
                let merged = workspace::merge(objects, disk, &[step], OnConflict::Overwrite)?;
                let wanted = workspace::diff(objects, disk, merged.tree)?;
                let writes = copy.plan(objects, wanted, Guard::Off)?.writes;
                copy.apply(&writes, copy.draft(objects, &writes, 0)?)
            })
            .context("cannot repeat a hand edit")?;
        }
        Ok(())
    }

    /// Works on the copy with the record's objects at hand. No ref moves.
    fn in_copy<T>(&self, work: impl FnOnce(&Workspace, &mut Writer) -> Result<T>) -> Result<T> {
        let done = self.repo.rehearse(|tx| {
            let options = Options {
                max_file_size: tx.config()?.max_file_size(),
                home: None,
                config_home: None,
                current_folder: self.repo.file_path(Path::new("."))?,
                progress: None,
            };
            let copy = Workspace::open(self.scratch.root(), self.backstage.path(), options)?;
            work(&copy, tx.objects())
        });
        self.repo.release();
        done
    }
}

impl DifferingFile {
    fn of(objects: &Writer, file: &FileDiff) -> Result<Self> {
        let patch = Patch::of(objects, file)?.map(|patch| patch.text(false)).transpose()?;
        let change = match (file.before, file.after) {
            (None, _) => "extra",
            (_, None) => "missing",
            _ => "different",
        };
        let patch = String::from_utf8_lossy(&patch.unwrap_or_default()).into_owned();
        Ok(Self { path: file.path.to_string(), change, patch })
    }
}

impl Plot {
    /// An edit is made as early as it can be, since a command may read files to write its next
    /// prompt: with the reply before it, unless the agent still had work to do after that reply.
    fn of(script: &Script) -> Self {
        let mut plot = Self::default();
        // The files as far as they are known, and the last turn in which the agent changed them.
        let (mut files, mut agent_turn) = (None, 0);
        for commit in &script.turns {
            let (turn, facts) = (commit.number(), &commit.facts);
            let mut edit = |from: TreeId, to: TreeId, agent_turn: u64| {
                let before = (turn - 1).max(agent_turn);
                let given = script.replies.partition_point(|reply| reply.turn <= before);
                let last = script.replies[..given].last();
                let is_busy = last.is_some_and(|r| agent_turn >= r.turn || !r.exchanges.is_empty());
                if from != to {
                    plot.edits.push_back((given + usize::from(is_busy), Step { from, to }));
                }
            };
            // A turn that was moved here has changes, but no files that they would fit.
            if facts.snapshot.is_none() && !facts.file_changes.is_empty() {
                (files, plot.end) = (None, None);
            }
            for change in &facts.file_changes {
                // Between a conversation's own changes lie those of restores and other conversations.
                if facts.snapshot.is_some() {
                    plot.start.get_or_insert(change.before);
                    let known = files.replace(change.after).unwrap_or(change.before);
                    edit(known, change.before, agent_turn);
                }
                match change.by {
                    Actor::User => edit(change.before, change.after, agent_turn),
                    Actor::Agent | Actor::Unknown => agent_turn = turn,
                }
            }
            if let Some(snapshot) = facts.snapshot {
                plot.start.get_or_insert(snapshot.files);
                let known = files.replace(snapshot.files).unwrap_or(snapshot.files);
                edit(known, snapshot.files, agent_turn);
                plot.end = Some(snapshot);
            }
        }
        plot
    }
}

/// Replaces a folder's path wherever it is not a part of another path.
fn relocate(json: &str, from: &str, to: &str) -> String {
    let is_of_name = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-');
    let (mut out, mut copied) = (String::with_capacity(json.len()), 0);
    for (at, _) in json.match_indices(from) {
        let (before, after) = (&json[..at], &json[at + from.len()..]);
        let follows_escape = before.ends_with(r"\n") || before.ends_with(r"\t");
        let starts = follows_escape || !before.ends_with(|c: char| is_of_name(c) || c == '.');
        // A full stop ends a sentence, unless the name goes on after it.
        let ends = !after.strip_prefix('.').unwrap_or(after).starts_with(is_of_name);
        if starts && ends {
            out.extend([&json[copied..at], to]);
            copied = at + from.len();
        }
    }
    out + &json[copied..]
}
