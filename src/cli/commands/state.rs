use convo::format::json;
use convo::{Error, Result};

use crate::cli::shell::Shell;

#[derive(clap::Args)]
pub struct Args {
    /// The turn
    #[arg(value_name = "REV", default_value = "HEAD")]
    revision: String,

    /// Print only this key's value
    #[arg(long)]
    key: Option<String>,

    /// Show the shared `app:` and `user:` keys as they are now, not as the turn saw them
    #[arg(long)]
    live: bool,
}

pub fn run(args: Args, shell: &mut Shell) -> Result<()> {
    let repo = shell.repo()?.seen_from(&args.revision)?;
    let view = repo.view()?;
    let turn = view.resolve(&args.revision)?;
    let json = match &args.key {
        Some(key) => view.state_value(turn.as_ref(), key, args.live)?.ok_or_else(|| {
            Error::not_found(format!("the state at {} has no key {key:?}", args.revision))
                .with_hint("`convo state` prints all of it")
        })?,
        None if args.live => json::object(view.live_state(turn.as_ref())?),
        None => json::object(view.state(turn.as_ref())?),
    };
    writeln!(shell.out, "{json}")
}
