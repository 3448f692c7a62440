//! The lines of text that convo keeps in a store's folder but outside its database: the hooks' logs,
//! transcripts for an agent that writes none, and drafts that a failed command has kept.
//!
//! They are written where the database may not be open, so a purge leaves a copy of its fingerprints
//! among them. As in the database, those go in first, and then what is there already is cleaned.

use std::fs::{self, File};
use std::io::{ErrorKind, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::{Repo, STORE_FOLDER};
use crate::object::{BlobId, codec};
use crate::store::purged::Purged;
use crate::{Context, Error, Result};

const FINGERPRINTS: &str = "purged";
const EXTENSIONS: [&str; 4] = ["log", "json", "jsonl", "txt"];

/// Appends whole lines to a side file of the store in `folder`, without what has been purged. The caller
/// has locked the file.
pub(crate) fn append(folder: &Path, mut file: &File, lines: &str) -> Result<()> {
    let purged = fingerprints(folder)?;
    let lines = if purged.is_empty() { lines.into() } else { clean(&purged, lines.as_bytes()) };
    Ok(file.write_all(&lines)?)
}

pub(super) fn fingerprints(folder: &Path) -> Result<Purged> {
    let path = folder.join(FINGERPRINTS);
    Ok(latest_fingerprints(&path).context(path.display())?.0)
}

impl Repo {
    /// Keeps text that the user typed in a file of the project's store, where a purge will reach it.
    pub fn keep_draft(&self, text: &str) -> Result<PathBuf> {
        let (_, folder) = self.project_and_folder()?;
        let draft = tempfile::Builder::new().prefix("draft-").suffix(".txt").tempfile_in(folder)?;
        draft.as_file().lock()?;
        append(folder, draft.as_file(), text)?;
        Ok(draft.keep().map_err(Error::io)?.1)
    }
}

pub(super) fn purge(folder: &Path, purged: &Purged) -> Result<()> {
    // Only a project's store has any. What lies beside another store is the user's.
    if !folder.ends_with(STORE_FOLDER) && !folder.canonicalize()?.ends_with(STORE_FOLDER) {
        return Ok(());
    }
    let path = folder.join(FINGERPRINTS);
    leave_fingerprints(&path, purged).context(path.display())?;
    for entry in WalkDir::new(folder).max_depth(2) {
        let entry = entry.map_err(Error::io)?;
        let extension = entry.path().extension().unwrap_or_default();
        if entry.file_type().is_file() && EXTENSIONS.iter().any(|known| extension == *known) {
            clean_in_place(entry.path(), purged).context(entry.path().display())?;
        }
    }
    Ok(())
}

/// Each purge adds its fingerprints after the last, so a crash tears only its own and leaves no draft.
fn leave_fingerprints(path: &Path, purged: &Purged) -> Result<()> {
    let file = File::options().write(true).create(true).truncate(false).open(path)?;
    file.write_all_at(&codec::encode(purged), latest_fingerprints(path)?.1)?;
    Ok(file.sync_all()?)
}

/// The last that were written whole, and where they end.
fn latest_fingerprints(path: &Path) -> Result<(Purged, u64)> {
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        read => read?,
    };
    let mut rest = &bytes[..];
    let each = std::iter::from_fn(|| {
        let purged = codec::decode_next::<Purged>(&mut rest).ok()?;
        (!purged.is_empty()).then(|| (purged, (bytes.len() - rest.len()) as u64))
    });
    Ok(each.last().unwrap_or_default())
}

fn clean_in_place(path: &Path, purged: &Purged) -> Result<()> {
    let (mut file, mut text) = (File::options().read(true).write(true).open(path)?, Vec::new());
    file.lock()?;
    file.read_to_end(&mut text)?;
    let cleaned = clean(purged, &text);
    if cleaned != text {
        file.write_all_at(&cleaned, 0)?;
        file.sync_all()?;
    }
    Ok(())
}

/// No line gets shorter, since a cursor knows the turns that `resume` wrote by where they end.
fn clean(purged: &Purged, text: &[u8]) -> Vec<u8> {
    let lines = text.split(|byte| *byte == b'\n').map(|line| {
        let mut cleaned = purged.clean(BlobId::of(line), line).unwrap_or_else(|| line.to_vec());
        cleaned.resize(cleaned.len().max(line.len()), b' ');
        cleaned
    });
    lines.collect::<Vec<_>>().join(&b'\n')
}
