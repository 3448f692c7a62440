use convo::Result;
use convo::repo::Line;

use crate::cli::shell::Shell;

#[derive(clap::Args)]
pub struct Args {
    /// A branch to switch to, or any other turn to detach HEAD at
    #[arg(value_name = "REV", required_unless_present = "new_branch")]
    revision: Option<String>,

    /// Make this branch at REV, and switch to it
    #[arg(short = 'b', short_alias = 'c', value_name = "NAME")]
    new_branch: Option<String>,
}

pub fn run(args: Args, shell: &mut Shell) -> Result<()> {
    let repo = shell.repo()?;
    let revision = args.revision.as_deref().unwrap_or("HEAD");
    let done = match &args.new_branch {
        Some(name) => repo.checkout_new(name, revision)?,
        None => repo.checkout(revision)?,
    };
    shell.position(&repo, &done.line, done.tip.as_ref(), done.abandoned.as_ref())?;
    match &repo.settings.branch {
        Some(on) if done.line.branch() != Some(on) => {
            shell.warn(format_args!("HEAD moved, but --on or CONVO_BRANCH still selects {on}"))
        }
        _ if done.line == Line::Detached => {
            shell.hint("you can commit here; `convo checkout -b NAME` gives this path a name")
        }
        _ => {}
    }
    Ok(())
}
