use convo::repo::SavedName;
use convo::report::{FileJson, OperationJson};
use convo::{Result, workspace};
use serde_json::json;

use crate::cli::files::UndoArgs;
use crate::cli::render::{Both, files, operation};
use crate::cli::shell::Shell;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the operations, newest first; with --on, only that branch's
    Log {
        /// List at most N
        #[arg(short = 'n', long = "max-count", value_name = "N")]
        limit: Option<usize>,
    },
    /// Show what an operation changed
    Show {
        /// The operation's number
        op: u64,
    },
    /// Take back one operation, and keep the later ones
    Revert {
        /// The operation's number
        op: u64,

        #[command(flatten)]
        files: UndoArgs,
    },
    /// Put every branch, tag and queue back as an operation left them, and the files that later ones wrote
    Restore {
        /// The operation's number
        op: u64,

        #[command(flatten)]
        files: UndoArgs,
    },
}

pub fn run(args: Args, shell: &mut Shell) -> Result<()> {
    let palette = shell.out.palette;
    match args.action {
        Action::Log { limit } => {
            let repo = shell.repo()?;
            let view = repo.view()?;
            let operations: Box<dyn Iterator<Item = _>> = match repo.settings.branch {
                Some(_) => Box::new(view.operations_on(view.line())?),
                None => Box::new(view.operations()),
            };
            shell.out.page();
            operations.take(limit.unwrap_or(usize::MAX)).try_for_each(|found| match found? {
                found if shell.wants_json() => shell.out.json(&OperationJson::new(&found)),
                found => writeln!(shell.out, "{}", operation::line(palette, &found)),
            })
        }
        Action::Show { op } => {
            let repo = shell.repo()?;
            let found = repo.view()?.operation(op)?;
            let written =
                found.files.map(|files| workspace::diff(repo.store(), files.before, files.after));
            let written = written.transpose()?.unwrap_or_default();
            let json = Both(OperationJson::new(&found), json!({"files": FileJson::each(&written)}));
            shell.out.page();
            shell.result(&json, operation::line(palette, &found))?;
            if shell.wants_json() {
                return Ok(());
            }
            operation::write_changes(&mut shell.out, &found)?;
            files::write_names(&mut shell.out, &written)?;
            if written.iter().any(|file| file.before.is_some()) {
                writeln!(
                    shell.out,
                    "The files that it replaced or removed are {}.",
                    SavedName(op)
                )?;
            }
            Ok(())
        }
        Action::Revert { op, files } => {
            shell.take_back("op revert", ["Took back", "Would take back"], &files, |tx| {
                tx.revert_operation(op)
            })
        }
        Action::Restore { op, files } => {
            shell.take_back("op restore", ["Returned to", "Would return to"], &files, |tx| {
                tx.restore_operation(op)
            })
        }
    }
}
