use convo::Result;
use convo::repo::transfer::Remote;
use serde_json::json;

use crate::cli::render::Safe;
use crate::cli::shell::Shell;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,

    /// Accepted as git does; locations are always listed
    #[arg(short, long, hide = true)]
    verbose: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the remotes, without their passwords and tokens [default]
    List,
    /// Give a name to a path, a postgres:// URL or the link that `convo serve` printed
    Add { name: String, location: String },
    /// Change where a remote is, or its password or token
    SetUrl { name: String, location: String },
    /// Remove a remote
    #[command(visible_alias = "rm")]
    Remove { name: String },
}

pub fn run(args: Args, shell: &mut Shell) -> Result<()> {
    let repo = shell.repo()?;
    let (remotes, verb) = match args.action.unwrap_or(Action::List) {
        Action::List => (repo.view()?.remotes()?, ""),
        Action::Add { name, location } => {
            (vec![repo.set_remote(&name, &location.parse()?, false)?], "Added ")
        }
        Action::SetUrl { name, location } => {
            (vec![repo.set_remote(&name, &location.parse()?, true)?], "Changed ")
        }
        Action::Remove { name } => (vec![repo.remove_remote(&name)?], "Removed "),
    };
    for remote @ Remote { name, location } in &remotes {
        let json = json!({"name": name, "location": location.to_string()});
        shell.result(&json, Safe::line(&format!("{verb}{remote}  {location}")))?;
    }
    Ok(())
}
