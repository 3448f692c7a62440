use std::io::{self, IsTerminal};

use convo::repo::Named;
use convo::report::{BranchJson, DeletedJson};
use convo::workspace::Plan;
use convo::{Error, Repo, Result, View};
use serde_json::json;
use unicode_width::UnicodeWidthStr;

use crate::cli::render::commit::brief;
use crate::cli::render::style;
use crate::cli::shell::Shell;

#[derive(clap::Args)]
pub struct Args {
    /// The branch to make, delete or rename; with none, list them
    #[arg(value_name = "BRANCH")]
    name: Option<String>,

    /// Where a new branch starts [default: HEAD]; with -m the new name; with -d more branches
    #[arg(value_name = "REV")]
    more: Vec<String>,

    /// Delete the branches; their turns stay, as abandoned paths
    #[arg(short, long, short_alias = 'D', requires = "name")]
    delete: bool,

    /// Rename a branch, or given one name, the current branch
    #[arg(short = 'm', long = "move", requires = "name", conflicts_with = "delete")]
    rename: bool,

    /// Move or replace a branch that exists
    #[arg(short, long, requires = "name")]
    force: bool,

    /// Say what would be made, moved or deleted, and change nothing
    #[arg(long, requires = "name", conflicts_with = "rename")]
    dry_run: bool,

    /// List each branch's last turn, also when piped
    #[arg(short, long, conflicts_with = "name")]
    verbose: bool,

    /// List the branches, as is the default
    #[arg(short, long, short_alias = 'l', alias = "list", conflicts_with = "name")]
    all: bool,

    /// Print the current branch's name, or nothing if HEAD is detached
    #[arg(long, conflicts_with_all = ["name", "all", "verbose"])]
    show_current: bool,
}

pub fn run(args: Args, shell: &mut Shell) -> Result<()> {
    let repo = shell.repo()?;
    let moved = match (&args.name, &args.more[..]) {
        (None, _) => {
            let view = repo.view()?;
            let current = view.line().branch();
            return match current {
                _ if !args.show_current => {
                    list(shell, &view, &view.branches()?, current, args.verbose)
                }
                None if !shell.wants_json() => Ok(()),
                _ => shell.result(&json!({"branch": current}), current.unwrap_or_default()),
            };
        }
        (Some(_), _) if args.delete => return delete(&args, shell, &repo),
        (Some(_), [_, _, ..]) => return Err(Error::usage("only -d takes more than two names")),
        (Some(old), [new]) if args.rename => repo.rename_branch(Some(old), new, args.force)?,
        (Some(new), []) if args.rename => repo.rename_branch(None, new, args.force)?,
        (Some(name), revision) => {
            let revision = revision.first().map_or("HEAD", String::as_str);
            repo.transact_unless(args.dry_run, &format!("branch {name}"), |tx| {
                tx.create_branch(name, revision, args.force)
            })?
        }
    };
    let (tip, left) = (moved.tip.as_ref(), moved.abandoned.as_ref());
    if !args.dry_run {
        return shell.position(&repo, &moved.line, tip, left);
    }
    left.inspect(|left| {
        shell.note(format_args!(
            "Would leave behind turn {} ({}).",
            left.number(),
            left.id.short()
        ));
    });
    shell.position_and_files(&repo, &moved.line, tip, left, &Plan::default(), true)
}

fn delete(args: &Args, shell: &mut Shell, repo: &Repo) -> Result<()> {
    let names = Vec::from_iter(args.name.iter().chain(&args.more).map(String::as_str));
    let deleted = repo
        .transact_unless(args.dry_run, "branch -d", |tx| tx.delete_branches(&names, args.force))?;
    let (verb, was) = if args.dry_run { ("Would delete", "is") } else { ("Deleted", "was") };
    deleted.iter().try_for_each(|moved| {
        let tip = brief(shell.out.palette, moved.abandoned.as_ref());
        let text = format!("{verb} {}, which {was} at {tip}", moved.line);
        shell.result(&DeletedJson::new(moved), text)
    })
}

/// Lists branches or tags: just the names for a pipe, and with their turns for a person.
pub fn list(
    shell: &mut Shell,
    view: &View,
    all: &[Named],
    current: Option<&str>,
    verbose: bool,
) -> Result<()> {
    if !(verbose || shell.wants_json() || io::stdout().is_terminal()) {
        return all.iter().try_for_each(|named| writeln!(shell.out, "{}", named.name));
    }
    let (palette, widest) =
        (shell.out.palette, all.iter().map(|named| named.name.width()).max().unwrap_or(0));
    shell.out.page();
    for named @ Named { name, tip: id, note } in all {
        let (tip, is_current) = (view.store().tip(*id)?, current == Some(name));
        if shell.wants_json() {
            shell.out.json(&BranchJson::new(named, tip.as_ref(), is_current))?;
            continue;
        }
        let (mark, style) =
            if is_current { ('*', style::NAME) } else { (' ', anstyle::Style::new()) };
        let gap = widest.min(48).saturating_sub(name.width());
        writeln!(
            shell.out,
            "{mark} {}{:gap$}  {}",
            palette.paint(style, name),
            "",
            brief(palette, tip.as_ref())
        )?;
        crate::cli::render::message::write_indented(&mut shell.out, "      ", style::QUIET, note)?;
    }
    Ok(())
}
