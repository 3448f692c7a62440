use convo::report::QueuedJson;
use convo::{Error, Result};

use crate::cli::input::Messages;
use crate::cli::render::count;
use crate::cli::shell::Shell;

#[derive(clap::Args)]
pub struct Args {
    /// Put the messages on this channel, which `commit --channel` can take alone
    #[arg(long)]
    channel: Option<String>,

    /// Label the messages
    #[arg(long = "label", value_name = "LABEL")]
    labels: Vec<String>,

    #[command(flatten)]
    messages: Messages,
}

pub fn run(args: Args, shell: &mut Shell) -> Result<()> {
    let supplied = args.messages.read()?;
    let added = supplied.records.len();
    if added == 0 {
        return Err(Error::usage("there is nothing to add")
            .with_hint("give a message, as in `convo add --user TEXT`"));
    }
    let repo = shell.repo()?;
    let is_new = repo.settings.branch.is_some() && repo.view()?.is_line_unknown()?;
    let queued = repo.add(&supplied, args.channel.as_deref(), &args.labels)?;
    if let Some(branch) = repo.settings.branch.as_ref().filter(|_| is_new) {
        shell.note(format_args!(
            "Started a new, empty conversation on {branch}. It is listed from its first commit on."
        ));
    }
    let text = format!("Queued {}; the queue has {queued}", count(added, "message"));
    shell.result(&QueuedJson { added, queued }, text)
}
