use convo::Result;
use convo::repo::transfer::{Files, PullOptions};

use crate::cli::shell::Shell;

#[derive(clap::Args)]
pub struct Args {
    /// A remote's name, a path, a URL or a bundle [default: origin, or the only remote]
    #[arg(value_name = "REMOTE")]
    remote: Option<String>,

    /// Branches or tags to bring [default: the current branch, or all of a bundle]
    #[arg(value_name = "NAME", conflicts_with = "all")]
    names: Vec<String>,

    /// Bring every branch and tag
    #[arg(long)]
    all: bool,

    /// Also bring the snapshots of turns that came without them before
    #[arg(long)]
    files: bool,

    /// Bring no snapshots
    #[arg(long, conflicts_with = "files")]
    no_files: bool,

    /// Say what would become of each branch and tag, and move none
    #[arg(long)]
    dry_run: bool,
}

pub fn run(args: Args, shell: &mut Shell) -> Result<()> {
    let files = match args {
        Args { files: true, .. } => Files::All,
        Args { no_files: true, .. } => Files::None,
        _ => Files::New,
    };
    let repo = shell.repo()?;
    let remote = repo.view()?.remote(args.remote.as_deref())?;
    let options = PullOptions { names: args.names, all: args.all, files, dry_run: args.dry_run };
    let updates = repo.pull(&remote, &options)?;
    if args.dry_run {
        shell.note("This is what a pull would do; nothing was moved.");
    }
    shell.updates(&updates)?;
    let view = repo.view()?;
    let tip = view.tip()?;
    let has_moved =
        updates.iter().any(|update| tip.as_ref().is_some_and(|tip| tip.id == update.id));
    if has_moved && view.files_differ_from(tip.as_ref())? {
        shell.hint("no file was written; `convo restore --from HEAD` brings the last turn's");
    }
    Ok(())
}
