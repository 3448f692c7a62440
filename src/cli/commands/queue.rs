use convo::object::Record;
use convo::report::RecordJson;
use convo::{Result, format, message};
use serde::Serialize;
use serde_json::json;

use crate::cli::render::message::label;
use crate::cli::render::{Safe, count};
use crate::cli::shell::Shell;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,

    /// Say what would be dropped, and change nothing
    #[arg(long, global = true)]
    dry_run: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the queued messages (the default)
    List,
    /// Remove one message
    Drop {
        /// Its number in the list
        #[arg(value_name = "N")]
        position: usize,
    },
    /// Remove everything
    Clear,
}

#[derive(Serialize)]
struct QueuedJson {
    position: usize,
    #[serde(flatten)]
    entry: RecordJson,
}

pub fn run(args: Args, shell: &mut Shell) -> Result<()> {
    let (repo, verb) = (shell.repo()?, if args.dry_run { "Would drop " } else { "Dropped " });
    match args.action.unwrap_or(Action::List) {
        Action::List => {
            let view = repo.view()?;
            let records = view.queue(view.line())?.records(view.store())?;
            (1..)
                .zip(&records)
                .try_for_each(|(position, record)| write_entry(shell, "", position, record))
        }
        Action::Drop { position } => {
            write_entry(shell, verb, position, &repo.drop_queued(position, args.dry_run)?)
        }
        Action::Clear => {
            let dropped = repo.clear_queue(args.dry_run)?;
            shell.result(
                &json!({"dropped": dropped}),
                format_args!("{verb}{}", count(dropped, "message")),
            )
        }
    }
}

pub fn write_entry(shell: &mut Shell, lead: &str, position: usize, record: &Record) -> Result<()> {
    let text = format!("{}: {}", label(&record.kind), message::preview(&format::view(record)));
    let json = QueuedJson { position, entry: RecordJson::new(record) };
    shell.result(&json, format_args!("{lead}{position} {}", Safe::line(&text)))
}
