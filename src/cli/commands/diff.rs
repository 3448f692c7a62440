use std::path::PathBuf;
use std::process::ExitCode;

use bytes::Bytes;
use convo::history::{KeyDiff, MessageDiff};
use convo::report::{DiffJson, FileStatJson};
use convo::store::StoredCommit;
use convo::workspace::FileDiff;
use convo::{Error, Result, View};
use serde_json::json;

use crate::cli::render::{count, diff, files};
use crate::cli::shell::Shell;

#[derive(clap::Args)]
pub struct Args {
    /// The old side, or a range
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

pub fn run(args: Args, shell: &mut Shell) -> Result<()> {
    let repo = shell.repo()?;
    let mut view = repo.view()?;
    let (from, to, is_live) = match (view.resolve_span(&args.from)?, &args.to) {
        (Some(_), Some(_)) => return Err(Error::usage("give a range or two revisions, not both")),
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
    let (from, to) = (from.as_ref(), to.as_ref());
    let paths = crate::cli::files::paths(&repo, &args.paths)?;
    let only_files = args.files || !paths.is_empty();
    let everything = !(args.messages || args.state || only_files);
    let mut found = Differences::default();
    let has_snapshot =
        |turn: Option<&StoredCommit>| turn.is_some_and(|turn| turn.facts.snapshot.is_some());
    if only_files
        || everything
            && (has_snapshot(from) || has_snapshot(to) || is_live && view.tracks_files()?)
    {
        let files = if is_live {
            view.diff_disk(from, &paths)
        } else {
            view.diff_snapshots(from, to, &paths)
        };
        found.files = if only_files { files? } else { shell.unless_left_out(files)? };
    }
    if everything || args.messages {
        let queued =
            if is_live { view.queue(view.line())?.records(view.store())? } else { Vec::new() };
        found.messages = view.diff_messages(from, to, &queued)?;
    }
    if everything || args.state {
        (found.state, found.artifacts) =
            (view.diff_state(from, to)?, view.diff_artifacts(from, to)?);
    }
    let Differences { messages, state, artifacts, files: changed_files } = &found;
    if args.exit_code && messages.len() + state.len() + artifacts.len() + changed_files.len() > 0 {
        shell.exit_code = ExitCode::FAILURE;
    }

    shell.out.page();
    if args.stat {
        write_stat(shell, &view, &found, only_files)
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
