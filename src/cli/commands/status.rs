use convo::history::Status;
use convo::report::{FileJson, StatusJson};
use convo::{Result, View};
use serde_json::json;

use super::queue;
use crate::cli::agents;
use crate::cli::render::commit::brief;
use crate::cli::render::{self, Both, Safe, count, style};
use crate::cli::shell::Shell;

/// A longer queue is cut short here; `convo queue` lists it all.
const QUEUE_LINES: usize = 10;

#[derive(clap::Args)]
pub struct Args {}

pub fn run(Args {}: Args, shell: &mut Shell) -> Result<()> {
    let repo = shell.repo()?;
    let mut view = repo.view()?;
    let (mut status, files) = (view.status()?, view.file_status()?);
    status.pending_calls.extend(view.announced_calls(&status.line)?);
    if shell.wants_json() {
        let not_captured = render::files::skipped_json(&files.not_captured);
        let files = json!({"files": FileJson::each(&files.changed), "not_captured": not_captured});
        return shell
            .out
            .json(&Both(StatusJson::new(&status), Both(files, agents::to_json(&repo))));
    }
    write(shell, &view, &status)?;
    if status.tip.is_none() {
        let others = view.branches()?.iter().filter(|named| named.tip.is_some()).count();
        if others > 0 {
            shell.hint(format_args!(
                "the store has {}; `convo branch` lists the branches, and `convo checkout NAME` goes to one",
                count(others, "other conversation")
            ));
        }
    }
    if !files.changed.is_empty() {
        writeln!(shell.out, "\nFiles changed, for the next commit:")?;
        render::files::write_names(&mut shell.out, &files.changed)?;
    }
    if files.has_unwritten {
        writeln!(
            shell.out,
            "\nThe conversation's files were never written here (`convo restore --from HEAD` writes them)."
        )?;
    } else if view.files_differ_from(status.tip.as_ref())? {
        writeln!(
            shell.out,
            "\nThe files have moved on from this turn's snapshot (`convo diff --files` shows how)."
        )?;
    }
    shell.report_not_captured(&files.not_captured);
    shell.write_agents(&repo)?;
    shell.hint_at_resume(&repo, &status.line)
}

fn write(
    shell: &mut Shell,
    view: &View,
    Status { line, tip, queue, pending_calls, side_branch, .. }: &Status,
) -> Result<()> {
    let palette = shell.out.palette;
    let name = palette.paint(style::NAME, line);
    match tip {
        Some(commit) => {
            writeln!(shell.out, "On {name}, at {}", brief(palette, Some(commit)))?;
            writeln!(shell.out, "Context: {}", render::tokens(commit.summary.tokens))?;
        }
        None => writeln!(shell.out, "On {name}, with no turns yet")?,
    }
    if let Some(side) = side_branch {
        let side = palette.paint(style::NAME, side);
        writeln!(
            shell.out,
            "Its source went on after it was moved: the side branch {side} has that"
        )?;
    }
    if !pending_calls.is_empty() {
        writeln!(
            shell.out,
            "\nPaused on {} (`convo commit --tool-result ID=TEXT` answers):",
            count(pending_calls.len(), "call")
        )?;
    }
    for call in pending_calls {
        let text = format!("{} {}({})", call.id, call.name, call.spelled_arguments());
        writeln!(shell.out, "    {}", Safe::line(&text))?;
    }
    if !queue.is_empty() {
        writeln!(shell.out, "\nQueued for the next commit:")?;
    }
    for (position, entry) in (1..=QUEUE_LINES).zip(&queue.entries) {
        queue::write_entry(shell, "    ", position, &view.store().record(entry.clone())?)?;
    }
    let others = [
        (queue.entries.len().saturating_sub(QUEUE_LINES), "more message"),
        (queue.state.len(), "state change"),
        (queue.artifacts.len(), "artifact change"),
        (queue.links.len(), "link"),
        (queue.metadata.len(), "metadata key"),
    ];
    let mut others = others.into_iter().filter(|(number, _)| *number > 0);
    others.try_for_each(|(number, noun)| writeln!(shell.out, "    and {}", count(number, noun)))
}
