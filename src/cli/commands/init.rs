use std::path::{Path, PathBuf};

use convo::repo::{Captured, NewFolders, STORE_FOLDER};
use convo::store::Location;
use convo::store::engine::EngineKind;
use convo::{Error, Repo, Result, Settings};
use serde_json::json;

use crate::cli::interrupt;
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
    let (project, mut not_captured) =
        (args.folder.as_deref().unwrap_or(Path::new(".")), Vec::new());
    let location: Option<Location> = shell.store().map(str::parse).transpose()?;
    let repo = match &location {
        Some(_) if args.folder.is_some() => {
            return Err(Error::usage("give DIR or --store, not both"));
        }
        Some(location) => Repo::create_at(location, args.engine, settings)?,
        None if args.no_files => Repo::create_in(project, args.engine, settings)?,
        None => {
            let (repo, captured) = create_tracking(project, args.engine, settings)?;
            not_captured = captured.not_captured;
            repo
        }
    };
    shell.report_not_captured(&not_captured);
    if let Some(outer) = repo.outer_project() {
        shell.note(format_args!(
            "This is inside {}, which has a store too. Commands run here use the new one; \
             to use the other again, remove the new {STORE_FOLDER} folder.",
            outer.display()
        ));
    }
    let (folder, engine) = match (repo.folder(), location) {
        (None, Some(url)) => (url.to_string(), "postgres".to_owned()),
        (folder, _) => (folder.unwrap_or(project).display().to_string(), args.engine.to_string()),
    };
    let tracks_files = repo.view()?.tracks_files()?;
    let json = json!({"store": folder, "engine": engine, "tracks_files": tracks_files});
    let files = if tracks_files { ", with a snapshot of the files" } else { "" };
    shell.result(&json, format_args!("Made a convo store in {}{files}", Safe::line(&folder)))
}

/// The first snapshot may take long, and an interrupt then leaves no half-made store.
pub fn create_tracking(
    project: &Path,
    engine: EngineKind,
    settings: Settings,
) -> Result<(Repo, Captured)> {
    let new_folders = NewFolders::at(project, false);
    interrupt::tidying(
        move || new_folders.remove(),
        || Repo::create_tracking(project, engine, settings),
    )
}
