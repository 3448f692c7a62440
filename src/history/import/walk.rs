//! Lists the files to import.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Origin;
use crate::format::read::{is_companion, is_named_as_json};
use crate::repo::transfer::is_bundle;
use crate::{Context, Error, Result};

/// A Burr run is this file and the others in its folder, so it is read before them.
const READ_FIRST: &str = "log.jsonl";

/// A file to import.
#[derive(Clone, Debug)]
pub struct Listed {
    pub path: PathBuf,
    /// What messages call it.
    pub shown: String,
    /// What its branches are named after.
    pub stem: String,
    /// What it is known by instead of its path.
    pub hash: Option<blake3::Hash>,
    /// What to read instead of the path.
    pub stream: Option<Arc<File>>,
    pub size: u64,
    /// It was in a folder, where an empty file or one of another kind is no mistake.
    pub is_found: bool,
}

impl Listed {
    pub fn new(path: &Path) -> Self {
        let stem = stem(path.file_name().unwrap_or_default().as_ref());
        let shown = path.display().to_string();
        Self {
            path: path.to_owned(),
            shown,
            stem,
            hash: None,
            stream: None,
            size: 0,
            is_found: false,
        }
    }

    pub fn open(&self) -> Result<Arc<File>> {
        self.stream.clone().map_or_else(|| Ok(Arc::new(File::open(&self.path)?)), Ok)
    }

    /// The error for a file in no known format: `error`, unless another command reads it.
    pub fn explain(&self, error: Error) -> Error {
        if self.open().is_ok_and(|file| is_bundle(&mut &*file)) {
            return Error::invalid("it is a bundle").with_hint("`convo pull FILE` reads one");
        }
        error
    }

    /// The one path by which to know that it has been met.
    pub fn canonical(&self) -> Result<PathBuf> {
        Ok(if self.stream.is_some() { self.path.clone() } else { self.path.canonicalize()? })
    }

    /// Whether its being in no known format is worth an error.
    pub fn should_be_known(&self) -> bool {
        !self.is_found || (is_named_as_json(&self.path) && !is_companion(&self.path))
    }
}

/// A path without the extensions of its file.
pub fn stem(path: &Path) -> String {
    let mut path = path.with_extension("");
    while is_named_as_json(&path) {
        path.set_extension("");
    }
    path.to_string_lossy().into_owned()
}

/// The files in order of their names, and the folders that could not be listed.
pub fn list(origins: &[Origin]) -> (Vec<Listed>, Vec<Error>) {
    let (mut files, mut failures) = (Vec::new(), Vec::new());
    for origin in origins {
        let mut file = match origin {
            Origin::Path(folder) if folder.is_dir() => {
                let mut folders = vec![folder.clone()];
                while let Some(next) = folders.pop() {
                    let listed = list_folder(folder, &next, &mut files, &mut folders);
                    failures.extend(listed.context(next.display()).err());
                }
                continue;
            }
            Origin::Path(path) => Listed::new(path),
            Origin::Stream(file, hash) => {
                let (shown, stem) = ("standard input".to_owned(), "stdin".to_owned());
                // A path of its own, beside which no sidecar can be found.
                let nowhere = Listed::new(&Path::new("/dev/null").join(hash.to_string()));
                Listed { shown, stem, hash: Some(*hash), stream: Some(Arc::clone(file)), ..nowhere }
            }
        };
        let metadata =
            file.stream.as_ref().map_or_else(|| file.path.metadata(), |file| file.metadata());
        file.size = metadata.map_or(0, |metadata| metadata.len());
        files.push(file);
    }
    (files, failures)
}

/// Files come before folders, so that a transcript claims its sidecars before they are met.
fn list_folder(
    root: &Path,
    folder: &Path,
    files: &mut Vec<Listed>,
    folders: &mut Vec<PathBuf>,
) -> Result<()> {
    let mut entries = fs::read_dir(folder)?.collect::<Result<Vec<_>, _>>()?;
    entries.sort_by_cached_key(|entry| (entry.file_name() != READ_FIRST, entry.file_name()));
    let first_folder = folders.len();
    for entry in entries {
        let path = entry.path();
        if entry.file_type()?.is_dir() {
            let is_foreign =
                [".convo", ".git", ".jj", "node_modules"].map(|name| path.ends_with(name));
            folders.extend((!is_foreign.contains(&true)).then_some(path));
        } else if let Some(metadata) = path.metadata().ok().filter(fs::Metadata::is_file) {
            let stem = stem(path.strip_prefix(root).expect("it was found under the root"));
            files.push(Listed { stem, size: metadata.len(), is_found: true, ..Listed::new(&path) });
        }
    }
    folders[first_folder..].reverse();
    Ok(())
}
