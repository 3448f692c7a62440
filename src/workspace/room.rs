//! Whether there will be room for a new file, once the files that a restore removes are gone.

use std::collections::BTreeSet;
use std::io;

use bstr::ByteSlice;
use rustix::fs::Stat;

use super::disk::{self, Disk};
use super::path::{self, FilePath};
use crate::object::IdMap;

pub struct Room<'a> {
    disk: &'a Disk,
    removed: BTreeSet<&'a FilePath>,
    /// The same, by their paths in lower case.
    folded: IdMap<Vec<u8>, &'a FilePath>,
}

impl<'a> Room<'a> {
    pub fn new(disk: &'a Disk, removed: BTreeSet<&'a FilePath>) -> Self {
        Self {
            disk,
            folded: removed.iter().map(|&path| (path.to_lowercase(), path)).collect(),
            removed,
        }
    }

    pub fn is_free(&self, path: &[u8]) -> io::Result<bool> {
        for place in path::folders_above(path).chain([path]) {
            match self.disk.stat(place)? {
                None => return Ok(true),
                Some(stat) if disk::file_type(&stat).is_dir() => {}
                Some(stat) => return self.is_removed(place, &stat),
            }
        }
        self.is_emptied(path)
    }

    /// Where case does not count, `Readme` is found under the name `README` that replaces it.
    fn is_removed(&self, path: &[u8], stat: &Stat) -> io::Result<bool> {
        if self.removed.contains(&FilePath::from(path)) {
            return Ok(true);
        }
        let twin = self.folded.get(&path.to_lowercase()).map(|twin| self.disk.stat(twin));
        Ok(twin
            .transpose()?
            .flatten()
            .is_some_and(|twin| twin.st_ino == stat.st_ino && stat.st_nlink == 1))
    }

    /// Whether a folder will hold nothing but folders.
    fn is_emptied(&self, folder: &[u8]) -> io::Result<bool> {
        for (name, kind) in disk::list(&disk::open_folder(&self.disk.root, folder)?)? {
            let inner = path::join(folder, &name);
            let is_plain_folder = kind.is_dir() && !path::is_reserved(&name);
            if !(self.removed.contains(&inner) || is_plain_folder && self.is_emptied(&inner)?) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
