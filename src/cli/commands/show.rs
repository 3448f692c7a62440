use convo::object::{Actor, EntryKind, LinkKind};
use convo::report::TurnJson;
use convo::store::StoredCommit;
use convo::{Result, View};

use crate::cli::output::Output;
use crate::cli::render::commit::{Current, brief, heading};
use crate::cli::render::message::{write_indented, write_record};
use crate::cli::render::{Safe, count, diff, files, style};
use crate::cli::shell::Shell;

#[derive(clap::Args)]
pub struct Args {
    /// The turns to show
    #[arg(value_name = "REV|RANGE", default_value = "HEAD")]
    revisions: Vec<String>,

    /// Count each file's changed lines instead of showing them
    #[arg(long)]
    stat: bool,
}

pub fn run(args: Args, shell: &mut Shell) -> Result<()> {
    let repo = shell.repo()?;
    let view = repo.view()?;
    shell.out.page();
    let mut commits = Vec::new();
    for revision in &args.revisions {
        commits.extend(shell.turns(&view, revision)?);
    }
    for (position, commit) in commits.iter().enumerate() {
        let changed = shell.changed_files(&view, commit)?;
        if shell.wants_json() {
            shell.out.json(&TurnJson::new(&view, commit, &changed)?)?;
        } else {
            write!(shell.out, "{}", if position > 0 { "\n" } else { "" })?;
            write(&mut shell.out, &view, commit)?;
            if !changed.is_empty() {
                writeln!(shell.out, "\n{}", authors(commit))?;
            }
            if args.stat {
                files::write_stat(&mut shell.out, "    ", view.store(), &changed)?;
            } else {
                changed
                    .iter()
                    .try_for_each(|file| files::write_patch(&mut shell.out, view.store(), file))?;
            }
        }
    }
    Ok(())
}

fn authors(commit: &StoredCommit) -> String {
    let all = [
        (Actor::User, "hand"),
        (Actor::Agent, "the agent"),
        (Actor::Unknown, "one of several agents"),
    ];
    let took_part = |(actor, _): &(Actor, _)| {
        commit.facts.file_changes.iter().any(|change| change.by == *actor)
    };
    let names: Vec<_> = all.into_iter().filter(took_part).map(|(_, name)| name).collect();
    format!("Files changed by {}:", names.join(" and by "))
}

fn write(out: &mut Output, view: &View, commit: &StoredCommit) -> Result<()> {
    let (palette, names) = (out.palette, view.names().at(commit.id)?);
    writeln!(
        out,
        "{}",
        heading(palette, commit, Current::of(view)?.decoration(palette, commit.id, &names))
    )?;
    write_indented(out, "    ", style::HEADING, &commit.facts.description)?;
    for (key, json) in &commit.facts.metadata {
        writeln!(out, "{}", palette.paint(style::QUIET, Safe::line(&format!("{key}: {json}"))))?;
    }
    for link in &commit.facts.links {
        let kind = match link.kind {
            LinkKind::Subagent => "subagent",
            LinkKind::Merged => "merged",
            LinkKind::ForkedFrom => "forked from",
        };
        write!(
            out,
            "{kind} {}",
            link.name.as_ref().map(|name| format!("{} at ", Safe::line(name))).unwrap_or_default()
        )?;
        // A fork's origin is weak, so it may not be in this store.
        match view.store().commit(link.commit) {
            Ok(linked) => writeln!(out, "{}", brief(palette, Some(&linked)))?,
            Err(_) => writeln!(out, "{}", link.commit.short())?,
        }
    }
    let records = view.store().records(commit)?;
    records.iter().try_for_each(|record| write_record(out, record))?;
    let notes = records.iter().filter(|record| record.kind == EntryKind::Note).count();
    if notes > 0 {
        let text = format!("{} that no model saw; --json has them", count(notes, "note"));
        writeln!(out, "\n{}", palette.paint(style::QUIET, text))?;
    }

    let parent = view.store().parent(commit)?;
    let (state, artifacts) = (
        view.diff_state(parent.as_ref(), Some(commit))?,
        view.diff_artifacts(parent.as_ref(), Some(commit))?,
    );
    if !state.is_empty() || !artifacts.is_empty() {
        writeln!(out)?;
    }
    state.iter().try_for_each(|change| diff::write_state(out, change))?;
    artifacts.iter().try_for_each(|change| diff::write_artifact(out, change))
}
