//! Paths inside a workspace: bytes, from the project's folder, with `/` between the names.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bstr::{BString, ByteSlice};

use crate::{Error, Result};

/// The empty path is the project's folder itself.
pub type FilePath = BString;

/// Folders are followed this far down.
pub const DEEPEST: usize = 256;

pub fn join(folder: &[u8], name: &[u8]) -> FilePath {
    if folder.is_empty() { name.into() } else { [folder, b"/", name].concat().into() }
}

/// The folder and the name.
pub fn split(path: &[u8]) -> (&[u8], &[u8]) {
    path.rsplit_once_str("/").unwrap_or((b"", path))
}

pub fn names(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    path.split(|&byte| byte == b'/').filter(|name| !name.is_empty())
}

/// `a` and `a/b`, for `a/b/c`.
pub fn folders_above(path: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    memchr::memchr_iter(b'/', path).map(|end| &path[..end])
}

/// Whether `path` is `folder` or lies under it.
pub fn is_within(path: &[u8], folder: &[u8]) -> bool {
    let rest = path.strip_prefix(folder);
    folder.is_empty() || rest.is_some_and(|rest| matches!(rest.first(), None | Some(b'/')))
}

/// Whether any of the paths that a user named holds `path`. Naming none picks everything.
pub fn is_picked(path: &[u8], picked: &[FilePath]) -> bool {
    picked.is_empty() || picked.iter().any(|folder| is_within(path, folder))
}

pub fn to_os(path: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(path))
}

pub fn from_os(path: &Path) -> FilePath {
    path.as_os_str().as_bytes().into()
}

/// Whether some file system would take this name for `.git`, `.jj` or `.convo`. Such a thing is
/// neither captured nor written.
pub fn is_reserved(name: &[u8]) -> bool {
    // HFS+ passes over these characters. NTFS passes over a final dot or space, and has short names.
    let is_invisible = |c: &char| matches!(c, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}');
    let plain = || name.chars().filter(|c| !is_invisible(c)).map(|c| c.to_ascii_lowercase());
    [".git", ".jj", ".convo", "git~1"].iter().any(|reserved| {
        let mut plain = plain();
        reserved.chars().all(|c| plain.next() == Some(c)) && plain.all(|c| c == '.' || c == ' ')
    })
}

/// Refuses a name that no scan would have captured. Only a tree from elsewhere can hold one.
pub fn check_name(folder: &[u8], name: &[u8]) -> Result<()> {
    if matches!(name, b"" | b"." | b"..")
        || name.find_byteset(b"/\0").is_some()
        || is_reserved(name)
    {
        let (name, path) = (name.as_bstr(), join(folder, name));
        return Err(Error::invalid(format!(
            "a snapshot holds {path:?}, but no file or folder in a workspace may be called {name:?}"
        )));
    }
    Ok(())
}
