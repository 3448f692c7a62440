use std::path::Path;

use convo::repo::transfer::{CloneOptions, Cloned};
use convo::repo::{NewFolders, STORE_FOLDER};
use convo::store::engine::EngineKind;
use convo::store::{Location, Store};
use convo::{Error, Repo, Result};
use serde_json::json;

use crate::cli::interrupt;
use crate::cli::render::{Safe, count};
use crate::cli::shell::Shell;

#[derive(clap::Args)]
pub struct Args {
    /// A path, a postgres:// URL, the link that `convo serve` printed, or a bundle
    #[arg(value_name = "SRC")]
    source: String,

    /// The new project's folder, or a postgres:// URL [default: SRC's name]
    #[arg(value_name = "DIR")]
    target: Option<String>,

    /// Copy everything, operations and sources too: a backup, or a change of engine
    #[arg(long)]
    mirror: bool,

    /// Bring no snapshots, and do not track the new folder's files
    #[arg(long, conflicts_with = "mirror")]
    no_files: bool,

    /// The database under the new store
    #[arg(long, value_enum, default_value_t)]
    engine: EngineKind,
}

pub fn run(args: Args, shell: &mut Shell) -> Result<()> {
    let source: Location = args.source.parse()?;
    let (target, bare) = match (&args.target, shell.store()) {
        (Some(target), _) => (target.parse()?, false),
        (None, Some(store)) => (store.parse()?, true),
        (None, None) => (default_target(&source)?, false),
    };
    let options =
        CloneOptions { mirror: args.mirror, bare, files: !args.no_files, engine: args.engine };
    let clone = || Repo::clone_store(&source, &target, options, shell.settings()?);
    let Cloned { repo, branches } = match &target {
        Location::Path(path) => {
            let new_folders = NewFolders::at(path, bare);
            interrupt::tidying(move || new_folders.remove(), clone)?
        }
        _ => clone()?,
    };
    let view = repo.view()?;
    let tip = view.tip()?;
    if repo.project().is_some()
        && (view.files_differ_from(tip.as_ref())?
            || args.mirror && view.unwritten_files()?.is_some())
    {
        shell.hint("no file was written; `convo restore --from HEAD` there brings the last turn's");
    }
    let json =
        json!({"store": target.to_string(), "branch": view.line().branch(), "branches": branches});
    let text = format!("Cloned {} into {target}", count(branches, "conversation"));
    shell.result(&json, Safe::line(&text))
}

/// A folder named after the source's own, or after the bundle, the database or the host.
fn default_target(source: &Location) -> Result<Location> {
    let path = match source {
        Location::Path(path) => path.canonicalize().unwrap_or_else(|_| path.clone()),
        Location::Postgres(url) | Location::Server(url) => url.base.replace([':', '@'], "-").into(),
    };
    let path = if path.ends_with(STORE_FOLDER) { path.parent().unwrap_or(&path) } else { &path };
    let name = if path.is_file() { path.file_stem() } else { path.file_name() };
    match name.map(Path::new) {
        Some(name) if is_vacant(name) => Ok(Location::Path(name.into())),
        _ => {
            Err(Error::usage("the clone needs a folder to go into").with_hint("name one after SRC"))
        }
    }
}

/// Whether there is nothing at `path` but what a clone that was killed may have left.
fn is_vacant(path: &Path) -> bool {
    let Ok(entries) = path.read_dir() else { return !path.exists() };
    entries
        .flatten()
        .all(|entry| entry.file_name() == STORE_FOLDER && !Store::exists_in(&entry.path()))
}
