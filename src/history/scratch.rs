//! A scratch copy: the files of a turn in a temporary folder, to run a command in.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::object::Snapshot;
use crate::repo::STORE_FOLDER;
use crate::workspace::{self, FilePath, path};
use crate::{Context, Error, Repo, Result};

/// It is removed when this is dropped.
pub struct Scratch {
    root: TempDir,
    current_folder: PathBuf,
    /// What the snapshot did not capture, and the copy therefore lacks.
    pub missing: Vec<FilePath>,
}

impl Scratch {
    /// The copy of the project's folder.
    pub fn root(&self) -> &Path {
        self.root.path()
    }

    /// The copy of the folder that the repository was looked for from, which is where to run a command.
    pub fn current_folder(&self) -> &Path {
        &self.current_folder
    }
}

impl Repo {
    /// Writes a snapshot into a new folder inside `temporary`. The `extras`, such as an ignored
    /// `node_modules`, are copied from the project as they are now, wherever the snapshot has nothing.
    pub fn scratch(
        &self,
        snapshot: Snapshot,
        extras: &[FilePath],
        temporary: &Path,
    ) -> Result<Scratch> {
        let root =
            TempDir::with_prefix_in("convo-scratch-", temporary).context(temporary.display())?;
        let mut missing = workspace::write_scratch(self.store(), snapshot.files, root.path())?;
        for extra in extras {
            let no_project =
                || Error::invalid("the store was opened without a project to copy from");
            let from = self.project().ok_or_else(no_project)?.join(path::to_os(extra));
            let from = from.canonicalize().context(extra)?;
            if root.path().canonicalize()?.starts_with(&from) {
                return Err(Error::invalid(format!(
                    "{} holds the scratch copy itself",
                    from.display()
                )));
            }
            let (folder, name) = path::split(extra);
            let to = make_folder(root.path(), folder)?.join(path::to_os(name));
            copy(&from, &to).context(extra)?;
        }
        missing.retain(|file| !extras.iter().any(|extra| path::is_within(file, extra)));
        let current_folder = make_folder(root.path(), &self.file_path(Path::new("."))?)?;
        Ok(Scratch { root, current_folder, missing })
    }
}

/// It goes through no link, since one in the snapshot may lead out of the copy.
fn make_folder(root: &Path, folder: &[u8]) -> Result<PathBuf> {
    let mut at = root.to_owned();
    for name in path::names(folder) {
        at.push(path::to_os(name));
        if !at.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            fs::create_dir(&at).context(at.display())?;
        }
    }
    Ok(at)
}

fn copy(from: &Path, to: &Path) -> std::io::Result<()> {
    let kind = from.symlink_metadata()?.file_type();
    match to.symlink_metadata() {
        Ok(taken) if !(taken.is_dir() && kind.is_dir()) => return Ok(()),
        Ok(_) => {}
        Err(_) if kind.is_dir() => fs::create_dir(to)?,
        Err(_) if kind.is_symlink() => return symlink(from.read_link()?, to),
        Err(_) if kind.is_file() => return fs::copy(from, to).map(drop),
        Err(_) => return Ok(()),
    }
    for entry in from.read_dir()? {
        let name = entry?.file_name();
        if name != STORE_FOLDER {
            copy(&from.join(&name), &to.join(&name))?;
        }
    }
    Ok(())
}
