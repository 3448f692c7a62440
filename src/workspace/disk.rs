//! Reads the project's folder without ever following a symbolic link.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};

use bytes::Bytes;
use rustix::fs::{self, AtFlags, Dir, FileType, Mode, OFlags, Stat};
use rustix::io::Errno;

use super::{Reason, path};
use crate::object::{BlobId, Node};
use crate::{Context, Result};

const FOLDER: OFlags = OFlags::DIRECTORY.union(OFlags::CLOEXEC);

pub struct Disk {
    pub path: PathBuf,
    pub root: OwnedFd,
}

/// A file or a link, as it was read.
pub struct Contents {
    pub bytes: Bytes,
    /// Makes the node for it.
    pub kind: fn(BlobId) -> Node,
    /// Taken before the bytes were read.
    pub stat: Stat,
}

impl Contents {
    pub fn node(&self) -> Node {
        (self.kind)(BlobId::of(&self.bytes))
    }
}

impl Disk {
    pub fn open(path: &Path) -> Result<Self> {
        let root = fs::open(path, FOLDER, Mode::empty()).context(path.display())?;
        Ok(Self { path: path.to_owned(), root })
    }

    /// Opens a folder one name at a time. `None` if a name is missing or is no real folder.
    pub fn folder(&self, path: &[u8]) -> io::Result<Option<OwnedFd>> {
        let mut folder = self.root.try_clone()?;
        for name in path::names(path) {
            folder = match open_folder(&folder, name) {
                Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => return Ok(None),
                inner => inner?,
            };
        }
        Ok(Some(folder))
    }

    /// As [`Self::folder`], making what is missing.
    pub fn make_folder(&self, path: &[u8]) -> io::Result<OwnedFd> {
        let mut folder = self.root.try_clone()?;
        for name in path::names(path) {
            folder = match open_folder(&folder, name) {
                Err(Errno::NOENT) => {
                    match fs::mkdirat(&folder, name, Mode::from_raw_mode(0o777)) {
                        // Another thread may just have made it.
                        Ok(()) | Err(Errno::EXIST) => open_folder(&folder, name)?,
                        Err(error) => return Err(error.into()),
                    }
                }
                inner => inner?,
            };
        }
        Ok(folder)
    }

    pub fn stat(&self, path: &[u8]) -> io::Result<Option<Stat>> {
        let (folder, name) = path::split(path);
        self.folder(folder)?.map_or(Ok(None), |folder| stat(folder, name))
    }

    /// See [`read`].
    pub fn read(&self, path: &[u8], limit: u64) -> Result<Option<Contents>, Reason> {
        let (folder, name) = path::split(path);
        self.folder(folder)?.map_or(Ok(None), |folder| read(folder.as_fd(), name, limit))
    }
}

pub fn open_folder(parent: impl AsFd, name: &[u8]) -> Result<OwnedFd, Errno> {
    let name = if name.is_empty() { b"." } else { name };
    fs::openat(parent, name, FOLDER | OFlags::NOFOLLOW, Mode::empty())
}

pub fn stat(folder: impl AsFd, name: &[u8]) -> io::Result<Option<Stat>> {
    match fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW) {
        Err(Errno::NOENT | Errno::NOTDIR) => Ok(None),
        stat => Ok(Some(stat?)),
    }
}

pub fn file_type(stat: &Stat) -> FileType {
    FileType::from_raw_mode(stat.st_mode)
}

/// The names in a folder, in order, and what each is.
pub fn list(folder: &OwnedFd) -> io::Result<Vec<(Vec<u8>, FileType)>> {
    let mut names = Vec::new();
    for entry in Dir::new(folder.try_clone()?)? {
        let entry = entry?;
        let name = entry.file_name().to_bytes();
        let kind = match entry.file_type() {
            _ if matches!(name, b"." | b"..") => None,
            FileType::Unknown => stat(folder, name)?.as_ref().map(file_type),
            kind => Some(kind),
        };
        names.extend(kind.map(|kind| (name.to_vec(), kind)));
    }
    names.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    Ok(names)
}

/// A file of at most `limit` bytes, or a link's target. `None` if there is neither by that name.
pub fn read(folder: BorrowedFd, name: &[u8], limit: u64) -> Result<Option<Contents>, Reason> {
    let Some(stat) = stat(folder, name)? else { return Ok(None) };
    let (bytes, kind): (_, fn(_) -> _) = match file_type(&stat) {
        FileType::Symlink => {
            let target = fs::readlinkat(folder, name, Vec::new()).map_err(io::Error::from)?;
            (target.into_bytes(), Node::Symlink)
        }
        FileType::RegularFile if stat.st_size as u64 > limit => return Err(Reason::TooLarge),
        FileType::RegularFile => {
            // Without NONBLOCK, a pipe that has just taken the file's place would wait for a writer.
            let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
            let file = match fs::openat(folder, name, flags, Mode::empty()) {
                Err(Errno::NOENT) => return Ok(None),
                file => File::from(file.map_err(io::Error::from)?),
            };
            let mut bytes = Vec::with_capacity(stat.st_size as usize);
            if file.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit {
                return Err(Reason::TooLarge);
            }
            (bytes, if stat.st_mode & 0o100 == 0 { Node::File } else { Node::Executable })
        }
        _ => return Ok(None),
    };
    Ok(Some(Contents { bytes: bytes.into(), kind, stat }))
}
