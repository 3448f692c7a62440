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

use bstr::ByteSlice;
use rustix::fs::{AtFlags, CWD};
use rustix::io::Errno;

use super::disk::{self, Disk};
use super::tree::{FileDiff, diff, empty_tree};
use super::{FilePath, Workspace, path, threads};
use crate::object::{Node, TreeId};
use crate::store::{LARGEST_BLOB, Store};
use crate::{Context, Error, Result};

/// Holds the number of an operation from before the restore began.
const NOTE_FILE: &str = "restoring";
const DRAFTS_FOLDER: &str = "drafts";
/// Syncs that wait together share one flush of the disk.
const SYNC_THREADS: usize = 12;

/// New files that wait to be moved into place. Dropping this removes those that were not.
pub struct Drafts {
    folder: PathBuf,
}

impl Drafts {
    fn path(&self, position: usize) -> PathBuf {
        self.folder.join(position.to_string())
    }
}

impl Drop for Drafts {
    fn drop(&mut self) {
        // The next restore clears whatever stays.
        let _ = fs::remove_dir_all(&self.folder);
    }
}

impl Workspace {
    /// Whether a restore may be under way, or was cut short. It takes no lock.
    pub fn may_be_restoring(store_folder: &Path) -> bool {
        store_folder.join(NOTE_FILE).exists()
    }

    /// If a restore was cut short, clears its drafts and gives an operation that came before it.
    pub fn unfinished_after(&self) -> Option<u64> {
        let note = fs::read_to_string(self.store_folder.join(NOTE_FILE)).ok()?;
        drop(self.drafts());
        // A note is whole before its operation is stored, so none follows a torn one.
        Some(note.strip_suffix('\n').and_then(|number| number.parse().ok()).unwrap_or(u64::MAX))
    }

    /// Removes the note that a restore has begun.
    pub fn settle(&self) {
        // There is usually none. One that stays only warns once more.
        let _ = fs::remove_file(self.store_folder.join(NOTE_FILE));
    }

    /// Step 1. It also checks that the saved copies of the old files can be read.
    pub fn draft(&self, store: &Store, writes: &[FileDiff], last_operation: u64) -> Result<Drafts> {
        let note = self.store_folder.join(NOTE_FILE);
        if self.unfinished_after().is_none_or(|earlier| earlier > last_operation) {
            fs::write(&note, format!("{last_operation}\n")).context(note.display())?;
        }
        let drafts = self.drafts();
        fs::create_dir_all(&drafts.folder).context(drafts.folder.display())?;
        let mut unsynced = vec![note, self.store_folder.clone()];
        for (position, FileDiff { path, before, after }) in writes.iter().enumerate() {
            before.and_then(Node::id).map(|id| store.blob(id.cast())).transpose().context(path)?;
            let Some(node) = *after else { continue };
            let draft = drafts.path(position);
            if let Some(file) = create(store, node, &draft).context(path)? {
                self.keep_permissions(path, node, &file).context(path)?;
                unsynced.push(draft);
            }
        }
        sync_all(unsynced.iter().map(File::open)).context(drafts.folder.display())?;
        Ok(drafts)
    }

    /// Steps 3 and 4. A file that has changed since it was saved is left, and named in the error.
    pub fn apply(&self, writes: &[FileDiff], drafts: Drafts) -> Result<()> {
        let mut failures = Vec::new();
        let mut attempt = |path: &FilePath, result: io::Result<()>| {
            failures.extend(result.err().map(|error| format!("{path}: {error}")));
        };
        let removals = || writes.iter().filter(|file| file.after.is_none());
        removals().for_each(|file| attempt(&file.path, self.remove(file)));
        for (position, file) in writes.iter().enumerate().filter(|(_, file)| file.after.is_some()) {
            attempt(&file.path, self.place(file, &drafts.path(position)));
        }
        removals().for_each(|file| self.prune(&file.path));
        let above = writes.iter().flat_map(|file| path::folders_above(&file.path));
        let folders = BTreeSet::from_iter(above.chain([&b""[..]]));
        let handles = folders.iter().filter_map(|folder| self.disk.folder(folder).transpose());
        sync_all(handles.map(|handle| handle.map(File::from))).context(self.disk.path.display())?;
        match &failures[..] {
            [] => Ok(()),
            _ => Err(Error::io(format!(
                "some files were not written:\n    {}",
                failures.join("\n    ")
            ))),
        }
    }

    fn drafts(&self) -> Drafts {
        Drafts { folder: self.store_folder.join(DRAFTS_FOLDER) }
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
    use rustix::fs::{Mode, OFlags};
    if let Ok(target) = fs::read_link(draft) {
        return Ok(rustix::fs::symlinkat(target, folder, name)?);
    }
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    let mut file = File::from(rustix::fs::openat(folder, name, flags, Mode::RUSR | Mode::WUSR)?);
    io::copy(&mut File::open(draft)?, &mut file)?;
    file.set_permissions(draft.metadata()?.permissions())?;
    file.sync_all()
}

/// Makes a new file or link. Returns the file, if it is one.
fn create(store: &Store, node: Node, path: &Path) -> Result<Option<File>> {
    let id = node.id().expect("only captured files are written");
    if store.is_cleaned(id)? {
        return Err(Error::not_found("this version of the file was purged"));
    }
    let bytes = store.blob(id.cast())?;
    if let Node::Symlink(_) = node {
        std::os::unix::fs::symlink(path::to_os(&bytes), path)?;
        return Ok(None);
    }
    let mode = if let Node::Executable(_) = node { 0o777 } else { 0o666 };
    let mut file = File::options().write(true).create_new(true).mode(mode).open(path)?;
    file.write_all(&bytes)?;
    Ok(Some(file))
}

fn sync_all(files: impl Iterator<Item = io::Result<File>> + Send) -> Result<()> {
    let threads = files.size_hint().1.map_or(SYNC_THREADS, |most| most.min(SYNC_THREADS));
    threads::share(threads, files, || (), |(), file| Ok(file?.sync_all()?)).map(drop)
}

/// Writes a tree of files into an empty folder of the caller's own, such as a temporary one.
/// Nothing is synced. Returns the paths that the tree did not capture.
pub fn write_scratch(store: &Store, files: TreeId, folder: &Path) -> Result<Vec<FilePath>> {
    let (disk, mut missing) = (Disk::open(folder)?, Vec::new());
    for file in diff(store, empty_tree(), files)? {
        match file.after.filter(|_| file.is_captured()) {
            Some(node) => {
                let parent = path::split(&file.path).0;
                disk.make_folder(parent).context(parent.as_bstr())?;
                create(store, node, &folder.join(path::to_os(&file.path))).context(&file.path)?;
            }
            None => missing.push(file.path),
        }
    }
    Ok(missing)
}
