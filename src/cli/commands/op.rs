use convo::Result;

use crate::cli::render::operation;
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
    },
    /// Put every branch, tag and queue back as an operation left them
    Restore {
        /// The operation's number
        op: u64,
    },
}

pub fn run(args: Args, shell: &mut Shell) -> Result<()> {
    let repo = shell.repo()?;
    let palette = shell.out.palette;
    match args.action {
        Action::Log { limit } => {
            let view = repo.view()?;
            let operations: Box<dyn Iterator<Item = _>> = match repo.settings.branch {
                Some(_) => Box::new(view.operations_on(view.line())?),
                None => Box::new(view.operations()),
            };
            shell.out.page();
            operations.take(limit.unwrap_or(usize::MAX)).try_for_each(|found| match found? {
                found if shell.wants_json() => shell.out.json(&operation::to_json(&found)),
                found => writeln!(shell.out, "{}", operation::line(palette, &found)),
            })
        }
        Action::Show { op } => {
            let found = repo.view()?.operation(op)?;
            shell.out.page();
            shell.result(&operation::to_json(&found), operation::line(palette, &found))?;
            if shell.wants_json() {
                Ok(())
            } else {
                operation::write_changes(&mut shell.out, &found)
            }
        }
        Action::Revert { op } => {
            shell.operation_result(&repo, "Took back", &repo.revert_operation(op)?)
        }
        Action::Restore { op } => {
            shell.operation_result(&repo, "Returned to", &repo.restore_operation(op)?)
        }
    }
}
