use std::path::{Path, PathBuf};

use convo::store::engine::EngineKind;
use convo::{Error, Repo, Result};
use serde_json::json;

use crate::cli::render::Safe;
use crate::cli::shell::Shell;

#[derive(clap::Args)]
pub struct Args {
    /// The project's folder [default: the current one]
    #[arg(value_name = "DIR")]
    folder: Option<PathBuf>,

    /// Record conversations only, and never the folder's files
    #[arg(long)]
    no_files: bool,

    /// The database under the store
    #[arg(long, value_enum, default_value_t)]
    engine: EngineKind,
}

pub fn run(args: Args, shell: &mut Shell) -> Result<()> {
    let settings = shell.settings()?;
    let repo = match (shell.store(), args.folder) {
        (Some(_), Some(_)) => return Err(Error::usage("give DIR or --store, not both")),
        (Some(store), None) => Repo::create(Path::new(store), args.engine, settings)?,
        (None, folder) => Repo::create_in(&folder.unwrap_or(".".into()), args.engine, settings)?,
    };
    let folder = repo.folder().map(Path::to_string_lossy).unwrap_or_default();
    let json = json!({"store": folder, "engine": args.engine.to_string()});
    shell.result(&json, format_args!("Made a convo store in {}", Safe::line(&folder)))
}
