use std::path::PathBuf;
use std::process::ExitCode;

use bytes::Bytes;
use convo::history::{KeyDiff, MessageDiff};
use convo::object::Record;
use convo::repo::SavedName;
use convo::report::{DiffJson, FileJson, FileStatJson};
use convo::store::StoredCommit;
use convo::workspace::{FileDiff, FilePath};
use convo::{Error, Result, View};
use serde_json::json;

use crate::cli::render::{count, diff, files};
use crate::cli::shell::Shell;

#[derive(clap::Args)]
pub struct Args {
    /// The old side, a range, or saved@{N} for the files that operation N replaced
    #[arg(value_name = "REV", default_value = "HEAD")]
    from: String,

    /// The new side [default: HEAD, with the queue and the files on disk]
    #[arg(value_name = "REV")]
    to: Option<String>,

    /// Compare only the messages
    #[arg(long, group = "only")]
    messages: bool,

    /// Compare only the files, as a patch that `git apply` takes
    #[arg(long, group = "only")]
    files: bool,

    /// Compare only the state and the artifacts
    #[arg(long, group = "only")]
    state: bool,

    /// Only count what differs
    #[arg(long)]
    stat: bool,

    /// Only name the files that differ
    #[arg(long, conflicts_with_all = ["messages", "state", "stat"])]
    name_only: bool,

    /// Exit 1 if anything differs
    #[arg(long)]
    exit_code: bool,

    /// Compare only these files or folders
    #[arg(last = true, value_name = "PATH", conflicts_with_all = ["messages", "state"])]
    paths: Vec<PathBuf>,
}

#[derive(Default)]
struct Differences {
    messages: Vec<MessageDiff>,
    state: Vec<KeyDiff<String>>,
    artifacts: Vec<KeyDiff<Bytes>>,
    files: Vec<FileDiff>,
}

impl Args {
    fn only_files(&self) -> bool {
        let is_saved = |side: &String| SavedName::parse(side).is_some();
        self.files
            || self.name_only
            || !self.paths.is_empty()
            || self.to.iter().chain([&self.from]).any(is_saved)
    }
}

pub fn run(args: Args, shell: &mut Shell) -> Result<()> {
    let repo = shell.repo()?;
    let mut view = repo.view()?;
    let paths = crate::cli::files::paths(&repo, &args.paths)?;
    let files = match (SavedName::parse(&args.from), args.to.as_deref().and_then(SavedName::parse))
    {
        (None, None) => {
            let sides = Sides::resolve(&args, shell, &view)?;
            let repo = repo.seen_from(&sides.at_start)?;
            let mut view = repo.view()?;
            let found = compare_turns(&args, shell, &mut view, &sides, &paths)?;
            return write(&args, shell, &view, &found);
        }
        _ if args.messages || args.state => {
            return Err(Error::usage("saved files have no messages or state to compare"));
        }
        (Some(saved), _) => view.diff_saved(saved, args.to.as_deref(), &paths)?,
        (None, Some(saved)) => {
            let mut files = view.diff_saved(saved, Some(&args.from), &paths)?;
            files.iter_mut().for_each(|file| std::mem::swap(&mut file.before, &mut file.after));
            files
        }
    };
    write(&args, shell, &view, &Differences { files, ..Differences::default() })
}

/// The two turns to compare.
struct Sides {
    from: Option<StoredCommit>,
    to: Option<StoredCommit>,
    /// The queue, if the new side is the present.
    queued: Option<Vec<Record>>,
    /// The revision of the side that is turn 0, if either is.
    at_start: String,
}

impl Sides {
    fn resolve(args: &Args, shell: &Shell, view: &View) -> Result<Self> {
        // A range starts at the fork, which is what git's `A...B` asks for.
        let is_search = args.from.starts_with(":/");
        let span = if is_search { args.from.clone() } else { args.from.replacen("...", "..", 1) };
        let (from, to, is_live) = match (view.resolve_span(&span)?, &args.to) {
            (Some(_), Some(_)) => {
                return Err(Error::usage("give a range or two revisions, not both"));
            }
            (Some(range), None) => {
                shell.covered(&range);
                (range.base, range.tip, false)
            }
            (None, to) => (
                view.resolve(&args.from)?,
                view.resolve(to.as_deref().unwrap_or("HEAD"))?,
                to.is_none(),
            ),
        };
        let queued = is_live.then(|| view.queue(view.line())?.records(view.store())).transpose()?;
        let at_start =
            if from.is_none() { Some(span) } else { args.to.clone().filter(|_| to.is_none()) };
        Ok(Self { from, to, queued, at_start: at_start.unwrap_or("HEAD".into()) })
    }
}

fn compare_turns(
    args: &Args,
    shell: &Shell,
    view: &mut View,
    sides: &Sides,
    paths: &[FilePath],
) -> Result<Differences> {
    let (from, to, is_live) = (sides.from.as_ref(), sides.to.as_ref(), sides.queued.is_some());
    let only_files = args.only_files();
    let everything = !(args.messages || args.state || only_files);
    let mut found = Differences::default();
    let has_snapshot =
        |turn: Option<&StoredCommit>| turn.is_some_and(|turn| turn.facts.snapshot.is_some());
    if only_files
        || everything
            && (has_snapshot(from) || has_snapshot(to) || is_live && view.tracks_files()?)
    {
        let files = if is_live {
            view.diff_disk(from, paths)
        } else {
            view.diff_snapshots(from, to, paths)
        };
        found.files = if only_files { files? } else { shell.unless_left_out(files)? };
    }
    if everything || args.messages {
        found.messages =
            view.diff_messages(from, to, sides.queued.as_deref().unwrap_or_default())?;
    }
    if everything || args.state {
        (found.state, found.artifacts) =
            (view.diff_state(from, to)?, view.diff_artifacts(from, to)?);
    }
    Ok(found)
}

fn write(args: &Args, shell: &mut Shell, view: &View, found: &Differences) -> Result<()> {
    let Differences { messages, state, artifacts, files: changed_files } = found;
    if args.exit_code && messages.len() + state.len() + artifacts.len() + changed_files.len() > 0 {
        shell.exit_code = ExitCode::FAILURE;
    }

    shell.out.page();
    if args.stat {
        write_stat(shell, view, found, args.only_files())
    } else if args.name_only {
        let mut each = changed_files.iter();
        each.try_for_each(|file| shell.result(&FileJson::new(file), files::name(&file.path)))
    } else if shell.wants_json() {
        messages.iter().try_for_each(|change| shell.out.json(&DiffJson::message(change)))?;
        state.iter().try_for_each(|change| shell.out.json(&DiffJson::state(change)))?;
        artifacts.iter().try_for_each(|change| shell.out.json(&DiffJson::artifact(change)))?;
        changed_files
            .iter()
            .try_for_each(|file| shell.out.json(&DiffJson::file(view.store(), file, true)?))
    } else {
        messages.iter().try_for_each(|change| diff::write_message(&mut shell.out, change))?;
        state.iter().try_for_each(|change| diff::write_state(&mut shell.out, change))?;
        artifacts.iter().try_for_each(|change| diff::write_artifact(&mut shell.out, change))?;
        changed_files
            .iter()
            .try_for_each(|file| files::write_patch(&mut shell.out, view.store(), file))
    }
}

fn write_stat(shell: &mut Shell, view: &View, found: &Differences, only_files: bool) -> Result<()> {
    let Differences { messages, state, artifacts, files: changed_files } = found;
    let number = |is_it: fn(&&MessageDiff) -> bool| messages.iter().filter(is_it).count();
    let (added, removed) = (
        number(|d| matches!(d, MessageDiff::Added(_))),
        number(|d| matches!(d, MessageDiff::Removed(_))),
    );
    let changed = messages.len() - added - removed;
    let json = json!({
        "messages": {"added": added, "removed": removed, "changed": changed},
        "state": state.len(),
        "artifacts": artifacts.len(),
        "files": FileStatJson::each(view.store(), if shell.wants_json() { changed_files } else { &[] })?,
    });
    if !shell.wants_json() {
        files::write_stat(&mut shell.out, "", view.store(), changed_files)?;
    }
    if only_files {
        return shell.result(&json, format_args!("{} changed", count(changed_files.len(), "file")));
    }
    let (state, artifacts) = (count(state.len(), "state key"), count(artifacts.len(), "artifact"));
    let added = count(added, "message");
    shell.result(
        &json,
        format_args!(
            "{added} added, {removed} removed, {changed} changed; {state} and {artifacts} changed"
        ),
    )
}
