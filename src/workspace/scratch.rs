//! Writes a snapshot where nothing can be lost, so without the care that a restore takes.

use std::path::Path;

use bstr::ByteSlice;

use super::disk::Disk;
use super::restore::{contents, create};
use super::tree::{diff, empty_tree};
use super::{FilePath, path};
use crate::object::TreeId;
use crate::store::Store;
use crate::{Context, Result};

/// Writes a tree of files into an empty folder of the caller's own, such as a temporary one.
/// Nothing is synced. Returns the paths that the tree did not capture.
pub fn write_scratch(store: &Store, files: TreeId, folder: &Path) -> Result<Vec<FilePath>> {
    let (disk, mut missing) = (Disk::open(folder)?, Vec::new());
    for file in diff(store, empty_tree(), files)? {
        match file.after.filter(|_| file.is_captured()) {
            Some(node) => {
                let parent = path::split(&file.path).0;
                disk.make_folder(parent).context(parent.as_bstr())?;
                create(
                    node,
                    &contents(store, node).context(&file.path)?,
                    &folder.join(path::to_os(&file.path)),
                )
                .context(&file.path)?;
            }
            None => missing.push(file.path),
        }
    }
    Ok(missing)
}
