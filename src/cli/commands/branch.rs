use std::io::{self, IsTerminal};

use convo::repo::Named;
use convo::report::{BranchJson, DeletedJson};
use convo::{Result, View};
use unicode_width::UnicodeWidthStr;

use crate::cli::render::commit::brief;
use crate::cli::render::style;
use crate::cli::shell::Shell;

#[derive(clap::Args)]
pub struct Args {
    /// The branch to make, delete or rename; with none, list them
    #[arg(value_name = "BRANCH")]
    name: Option<String>,

    /// Where a new branch starts [default: HEAD], or with -m the new name
    #[arg(value_name = "REV", conflicts_with = "delete")]
    second: Option<String>,

    /// Delete the branch; its turns stay, as an abandoned path
    #[arg(short, long, short_alias = 'D', requires = "name")]
    delete: bool,

    /// Rename a branch, or given one name, the current branch
    #[arg(short = 'm', long = "move", requires = "name", conflicts_with = "delete")]
    rename: bool,

    /// Move or replace a branch that exists
    #[arg(short, long, requires = "name")]
    force: bool,

    /// Say what would be deleted, and change nothing
    #[arg(long, requires = "delete")]
    dry_run: bool,

    /// List each branch's last turn, also when piped
    #[arg(short, long, conflicts_with = "name")]
    verbose: bool,
}

pub fn run(args: Args, shell: &mut Shell) -> Result<()> {
    let repo = shell.repo()?;
    let moved = match (&args.name, args.second.as_deref()) {
        (None, _) => {
            let view = repo.view()?;
            return list(shell, &view, &view.branches()?, view.line().branch(), args.verbose);
        }
        (Some(name), _) if args.delete => {
            let moved = repo.transact_unless(args.dry_run, "branch -d", |tx| {
                tx.delete_branch(name, args.force)
            })?;
            let (verb, was) =
                if args.dry_run { ("Would delete", "is") } else { ("Deleted", "was") };
            return shell.result(
                &DeletedJson::new(&moved),
                format_args!(
                    "{verb} {name}, which {was} at {}",
                    brief(shell.out.palette, moved.abandoned.as_ref())
                ),
            );
        }
        (Some(old), Some(new)) if args.rename => repo.rename_branch(Some(old), new, args.force)?,
        (Some(new), None) if args.rename => repo.rename_branch(None, new, args.force)?,
        (Some(name), revision) => {
            repo.create_branch(name, revision.unwrap_or("HEAD"), args.force)?
        }
    };
    shell.position(&repo, &moved.line, moved.tip.as_ref(), moved.abandoned.as_ref())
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
