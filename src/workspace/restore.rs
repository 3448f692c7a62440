//! Writes files, in an order that a crash at any point can be undone from:
//!
//! 1. A note that a restore has begun, and a draft of each new file, go durably into the store's
//!    folder. A missing object or a full disk stops the restore here, with nothing changed.
//! 2. The caller stores the operation, which saves the old files.
//! 3. Files are removed, and the drafts are renamed into place, so each path is either old or new.
//! 4. The folders are synced, and the note is removed.

use std::collections::BTreeSet;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use bstr::ByteSlice;
use bytes::Bytes;
use rustix::fs::{AtFlags, CWD, Mode, OFlags};
use rustix::io::Errno;

use super::disk;
use super::tree::FileDiff;
use super::{Workspace, path};
use crate::object::Node;
use crate::store::{LARGEST_BLOB, Store, threads};
use crate::{Context, Error, Result};

/// In the store's folder. It is empty unless a restore has begun and not ended.
const FOLDER: &str = "restoring";
/// The note is an empty file, named this and the number of an operation from before the restore.
const NOTE: &str = "after-";
/// Each sync, rename and removal may wait for the disk, so they do it together.
const MOST_THREADS: usize = 8;
const JOBS_A_THREAD: usize = 3;

/// New files that wait to be moved into place. Dropping this removes those that were not.
pub struct Drafts {
    folder: PathBuf,
}

impl Drafts {
    fn path(&self, position: usize) -> PathBuf {
        self.folder.join(position.to_string())
    }

    /// Removes the drafts, and leaves the note.
    fn clear(&self) {
        clear(&self.folder, |name| !name.starts_with(NOTE));
    }
}

impl Drop for Drafts {
    fn drop(&mut self) {
        self.clear();
    }
}

impl Workspace {
    /// Whether a restore may be under way, or was cut short. It takes no lock.
    pub fn may_be_restoring(store_folder: &Path) -> bool {
        names_in(&store_folder.join(FOLDER)).next().is_some()
    }

    /// If a restore was cut short, clears its drafts and gives an operation that came before it.
    pub fn unfinished_after(&self) -> Option<u64> {
        let leftovers = self.drafts();
        names_in(&leftovers.folder).filter_map(|name| name.strip_prefix(NOTE)?.parse().ok()).min()
    }

    /// Removes the note that a restore has begun.
    pub fn settle(&self) {
        clear(&self.store_folder.join(FOLDER), |_| true);
    }

    /// Step 1. It also checks that the saved copies of the old files can be read.
    pub fn draft(&self, store: &Store, writes: &[FileDiff], last_operation: u64) -> Result<Drafts> {
        let drafts = self.drafts();
        drafts.clear();
        let place = drafts.folder.display();
        if !drafts.folder.exists() {
            fs::create_dir(&drafts.folder).context(&place)?;
            File::open(&self.store_folder)?.sync_all()?;
        }
        let note =
            File::create(drafts.folder.join(format!("{NOTE}{last_operation}"))).context(&place)?;
        // The store is read on one thread at a time, which then needs only one connection.
        let contents = writes.iter().enumerate().map(|(position, file)| {
            let saved = file.before.and_then(Node::id).map(|id| store.blob(id.cast())).transpose();
            let new = || file.after.map(|node| contents(store, node)).transpose();
            (position, file, saved.and_then(|_| new()))
        });
        together(writes.len(), contents, |(position, file, bytes)| {
            let Some((node, bytes)) = file.after.zip(bytes.context(&file.path)?) else {
                return Ok(());
            };
            let Some(draft) = create(node, &bytes, &drafts.path(position)).context(&file.path)?
            else {
                return Ok(());
            };
            self.keep_permissions(&file.path, node, &draft)
                .and_then(|()| draft.sync_all())
                .context(&file.path)
        })?;
        note.sync_all().and_then(|()| File::open(&drafts.folder)?.sync_all()).context(&place)?;
        Ok(drafts)
    }

    /// Steps 3 and 4. A file that has changed since it was saved is left, and named in the error.
    pub fn apply(&self, writes: &[FileDiff], drafts: Drafts) -> Result<()> {
        let failures = Mutex::new(BTreeSet::new());
        let (removed, placed): (Vec<_>, Vec<_>) =
            writes.iter().enumerate().partition(|(_, file)| file.after.is_none());
        for files in [&removed, &placed] {
            together(files.len(), files.iter(), |&(position, file)| {
                let outcome = match file.after {
                    None => self.remove(file),
                    Some(_) => self.place(file, &drafts.path(position)),
                };
                let failure = outcome.err().map(|error| format!("\n    {}: {error}", file.path));
                failures.lock().unwrap_or_else(PoisonError::into_inner).extend(failure);
                Ok(())
            })?;
        }
        removed.iter().for_each(|(_, file)| self.prune(&file.path));
        let folders = changed_folders(writes);
        together(folders.len(), folders.into_iter(), |folder| {
            let synced = self.disk.folder(folder)?.map(|handle| File::from(handle).sync_all());
            synced.unwrap_or(Ok(())).context(folder.as_bstr())
        })?;
        match String::from_iter(failures.into_inner().unwrap_or_else(PoisonError::into_inner)) {
            failures if failures.is_empty() => Ok(()),
            failures => Err(Error::io(format!("some files were not written:{failures}"))),
        }
    }

    fn drafts(&self) -> Drafts {
        Drafts { folder: self.store_folder.join(FOLDER) }
    }

    /// A snapshot knows only whether a file is executable, so a private file stays private.
    fn keep_permissions(&self, path: &[u8], node: Node, draft: &File) -> io::Result<()> {
        let Some(old) = self.disk.stat(path)?.filter(|old| disk::file_type(old).is_file()) else {
            return Ok(());
        };
        let old = old.st_mode & 0o777;
        let mode = match (node, old & 0o100) {
            (Node::Executable(_), 0) => old | 0o100 | (old & 0o044) >> 2,
            (Node::File(_), 1..) => old & 0o666,
            _ => old,
        };
        #[allow(clippy::useless_conversion, reason = "a mode's type differs between systems")]
        draft.set_permissions(Permissions::from_mode(mode.into()))
    }

    fn remove(&self, file: &FileDiff) -> io::Result<()> {
        let (folder, name) = path::split(&file.path);
        let Some(folder) = self.disk.folder(folder)? else { return Ok(()) };
        if holds_saved(&folder, name, file)? {
            rustix::fs::unlinkat(folder, name, AtFlags::empty())?;
        }
        Ok(())
    }

    fn place(&self, file: &FileDiff, draft: &Path) -> io::Result<()> {
        let (folder, name) = path::split(&file.path);
        let folder = self.disk.make_folder(folder)?;
        let is_replacing = holds_saved(&folder, name, file)?;
        if !is_replacing && disk::stat(&folder, name)?.is_some() {
            remove_empty_folders(&folder, name)?;
        }
        match rustix::fs::renameat(CWD, draft, &folder, name) {
            // The folder is a mount of another file system.
            Err(Errno::XDEV) => {
                if is_replacing {
                    rustix::fs::unlinkat(&folder, name, AtFlags::empty())?;
                }
                copy(draft, &folder, name)
            }
            moved => Ok(moved?),
        }
    }

    /// Removes the folders above a removed file, as far as they are empty.
    fn prune(&self, file: &[u8]) {
        for folder in path::folders_above(file).rev() {
            let (parent, name) = path::split(folder);
            let Ok(Some(parent)) = self.disk.folder(parent) else { return };
            if self.options.current_folder == folder
                || rustix::fs::unlinkat(parent, name, AtFlags::REMOVEDIR).is_err()
            {
                return;
            }
        }
    }
}

/// Whether there is a file by this name. It fails if that is not the file that was saved.
fn holds_saved(folder: &OwnedFd, name: &[u8], file: &FileDiff) -> io::Result<bool> {
    match disk::read(folder.as_fd(), name, LARGEST_BLOB as u64) {
        Ok(None) => Ok(false),
        Ok(Some(found)) if Some(found.node()) == file.before => Ok(true),
        _ => Err(io::Error::other("it changed after it was saved")),
    }
}

fn remove_empty_folders(parent: &OwnedFd, name: &[u8]) -> io::Result<()> {
    let folder = disk::open_folder(parent, name)?;
    disk::list(&folder)?.iter().try_for_each(|(name, _)| remove_empty_folders(&folder, name))?;
    Ok(rustix::fs::unlinkat(parent, name, AtFlags::REMOVEDIR)?)
}

fn copy(draft: &Path, folder: &OwnedFd, name: &[u8]) -> io::Result<()> {
    if let Ok(target) = fs::read_link(draft) {
        return Ok(rustix::fs::symlinkat(target, folder, name)?);
    }
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    let mut file = File::from(rustix::fs::openat(folder, name, flags, Mode::RUSR | Mode::WUSR)?);
    io::copy(&mut File::open(draft)?, &mut file)?;
    file.set_permissions(draft.metadata()?.permissions())?;
    file.sync_all()
}

pub(super) fn contents(store: &Store, node: Node) -> Result<Bytes> {
    let id = node.id().expect("only captured files are written");
    if store.is_cleaned(id)? {
        return Err(Error::not_found("this version of the file was purged"));
    }
    store.blob(id.cast())
}

/// Makes a new file or link. Returns the file, if it is one.
pub(super) fn create(node: Node, bytes: &[u8], path: &Path) -> io::Result<Option<File>> {
    if let Node::Symlink(_) = node {
        return std::os::unix::fs::symlink(path::to_os(bytes), path).map(|()| None);
    }
    let mode = if let Node::Executable(_) = node { 0o777 } else { 0o666 };
    let mut file = File::options().write(true).create_new(true).mode(mode).open(path)?;
    file.write_all(bytes)?;
    Ok(Some(file))
}

/// Each file's folder and, where folders may have come or gone, those above it.
fn changed_folders(writes: &[FileDiff]) -> BTreeSet<&[u8]> {
    let mut folders = BTreeSet::new();
    for FileDiff { path, before, after } in writes {
        let reach = if before.is_some() && after.is_some() { 1 } else { usize::MAX };
        folders.extend(path::folders_above(path).rev().chain([&b""[..]]).take(reach));
    }
    folders
}

fn together<Job>(
    count: usize,
    jobs: impl Iterator<Item = Job> + Send,
    work: impl Fn(Job) -> Result<()> + Sync,
) -> Result<()> {
    let threads = count.div_ceil(JOBS_A_THREAD).min(MOST_THREADS);
    threads::share(threads, jobs, || (), |(), job| work(job)).map(drop)
}

fn names_in(folder: &Path) -> impl Iterator<Item = String> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.file_name().to_string_lossy().into_owned())
}

/// What cannot be removed now is tried again by the next command.
fn clear(folder: &Path, is_spent: fn(&str) -> bool) {
    for name in names_in(folder).filter(|name| is_spent(name)) {
        let _ = fs::remove_file(folder.join(name));
    }
}
