use convo::Result;

use crate::cli::sharing::SendArgs;
use crate::cli::shell::Shell;

#[derive(clap::Args)]
pub struct Args {
    /// A remote's name, a path or a URL [default: origin, or the only remote]
    #[arg(value_name = "REMOTE")]
    remote: Option<String>,

    #[command(flatten)]
    what: SendArgs,

    /// Move the other side's branch even if that drops turns from it
    #[arg(short, long)]
    force: bool,
}

pub fn run(args: Args, shell: &mut Shell) -> Result<()> {
    let (repo, options) = (shell.repo()?, args.what.options());
    let remote = repo.view()?.remote(args.remote.as_deref())?;
    let sent =
        repo.push(&remote, &options, args.force, |review| shell.announce(review, &options))?;
    shell.updates(&sent.updates)
}
