use std::process::ExitCode;

use convo::history::MessageDiff;
use convo::{Error, Result};
use serde_json::json;

use crate::cli::render::{count, diff};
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

    /// Compare only the state and the artifacts
    #[arg(long, group = "only")]
    state: bool,

    /// Only count what differs
    #[arg(long)]
    stat: bool,

    /// Exit 1 if anything differs
    #[arg(long)]
    exit_code: bool,
}

pub fn run(args: Args, shell: &mut Shell) -> Result<()> {
    let repo = shell.repo()?;
    let view = repo.view()?;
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
    let everything = !(args.messages || args.state);
    let (mut messages, mut state, mut artifacts) = Default::default();
    if everything || args.messages {
        let queued =
            if is_live { view.queue(view.line())?.records(view.store())? } else { Vec::new() };
        messages = view.diff_messages(from, to, &queued)?;
    }
    if everything || args.state {
        (state, artifacts) = (view.diff_state(from, to)?, view.diff_artifacts(from, to)?);
    }
    if args.exit_code && messages.len() + state.len() + artifacts.len() > 0 {
        shell.exit_code = ExitCode::FAILURE;
    }

    shell.out.page();
    if args.stat {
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
        });
        let (state, artifacts) =
            (count(state.len(), "state key"), count(artifacts.len(), "artifact"));
        let added = count(added, "message");
        shell.result(&json, format_args!("{added} added, {removed} removed, {changed} changed; {state} and {artifacts} changed"))
    } else if shell.wants_json() {
        messages.iter().try_for_each(|change| shell.out.json(&diff::message_json(change)))?;
        state.iter().try_for_each(|change| shell.out.json(&diff::state_json(change)))?;
        artifacts.iter().try_for_each(|change| shell.out.json(&diff::artifact_json(change)))
    } else {
        messages.iter().try_for_each(|change| diff::write_message(&mut shell.out, change))?;
        state.iter().try_for_each(|change| diff::write_state(&mut shell.out, change))?;
        artifacts.iter().try_for_each(|change| diff::write_artifact(&mut shell.out, change))
    }
}
