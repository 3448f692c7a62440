//! `export --original`: writes back the file that a branch was imported from.

use std::fs::{self, File};
use std::io::{BufReader, BufWriter, Read, Write};
use std::path::{Component, Path, PathBuf};

use super::cursor::Cursor;
use crate::history::list;
use crate::object::{Encoding, Piece, Source, SourceId};
use crate::repo::{Line, RefName};
use crate::store::Store;
use crate::{Context, Error, Result, View};

/// An imported file, to be written with [`View::write_original`] or [`View::read_source`].
#[derive(Clone, Debug)]
pub struct OriginalFile {
    pub source: SourceId,
    pub sidecars: Vec<Sidecar>,
}

/// A file that was kept with an imported one.
#[derive(Clone, Debug)]
pub struct Sidecar {
    pub source: SourceId,
    /// It starts with `BESIDE` or `WITHIN`.
    name: PathBuf,
}

/// A sidecar lies beside its file, or within a folder of the file's name.
pub(super) const BESIDE: &str = "beside";
pub(super) const WITHIN: &str = "within";

impl Sidecar {
    /// Where it belongs, if its file is written to `file`.
    fn path(&self, file: &Path) -> PathBuf {
        let folder = match self.name.starts_with(BESIDE) {
            true => file.with_file_name(""),
            false if file.extension().is_some() => file.with_extension(""),
            false => file.with_extension("d"),
        };
        folder.join(self.name.iter().skip(1).collect::<PathBuf>())
    }
}

impl View<'_> {
    /// The file that a branch was imported from. If turns of it have been taken out of the branch
    /// since, the file would give them away, and that takes `force`.
    pub fn original(&self, branch: &str, force: bool) -> Result<OriginalFile> {
        if !self.has_branch(branch)? {
            return Err(self.unknown_name("branch", branch)?);
        }
        let tip = self.tip_of(&Line::Branch(branch.to_owned()))?;
        let mut found = Vec::new();
        for (key, cursor) in Cursor::all(self)? {
            let is_named = cursor.branch == branch
                || cursor.earlier_branches.iter().any(|name| name == branch);
            if let Some(original) = cursor.original
                && (is_named || tip.as_ref().is_some_and(|tip| tip.id == cursor.tip))
            {
                let last = self.store().commit(cursor.tip)?;
                let is_whole = self.store().is_ancestor(&last, tip.as_ref())?;
                found.push((is_named, is_whole, last.number(), key, original.source));
            }
        }
        let Some((_, is_whole, _, key, source)) = found.into_iter().max() else {
            return Err(Error::not_found(format!("{branch} was not imported from a file"))
                .with_hint("`convo export --full` writes all its turns"));
        };
        if !is_whole && !force {
            return Err(Error::invalid(format!(
                "the file of {branch} holds turns that the branch no longer has"
            ))
            .with_hint("--force writes it all the same"));
        }
        let prefix = format!("{key}#/");
        let mut sidecars = Vec::new();
        for (name, value) in self.list(RefName::SIDECAR, &prefix)? {
            let path = PathBuf::from(&name.name()[prefix.len()..]);
            if !path.components().all(|part| matches!(part, Component::Normal(_))) {
                return Err(Error::damaged(format!(
                    "the sidecar {path:?} lies outside its folder"
                )));
            }
            sidecars.extend(value.id().map(|source| Sidecar { source, name: path }));
        }
        Ok(OriginalFile { source, sidecars })
    }

    /// Writes a file to `path` and its sidecars around it, and returns where the sidecars went. A file
    /// that is in the way may have grown since it was imported, so to lose any of one takes `force`.
    pub fn write_original(
        &self,
        original: &OriginalFile,
        path: &Path,
        force: bool,
    ) -> Result<Vec<PathBuf>> {
        let beside: Vec<_> = original.sidecars.iter().map(|sidecar| sidecar.path(path)).collect();
        let sources = original.sidecars.iter().map(|sidecar| sidecar.source);
        let files = beside.iter().map(PathBuf::as_path).zip(sources);
        let files = Vec::from_iter([(path, original.source)].into_iter().chain(files));
        for &(place, source) in &files {
            // This also finds damage in the store, while the file may still be the only sound copy.
            let differs =
                place.is_file() && !self.starts_with(source, place).context(place.display())?;
            // The user named only `path`, so no other link is followed.
            if !force && (differs || place != path && place.is_symlink()) {
                let cause = format!("{} is there already, with other content", place.display());
                return Err(Error::invalid(cause)
                    .with_hint("name another file, or overwrite it with --force"));
            }
        }
        let write = |path: &Path, source| {
            path.parent().map(fs::create_dir_all).transpose()?;
            let mut file = BufWriter::new(File::create(path)?);
            self.read_source(source, |bytes| Ok(file.write_all(bytes)?))?;
            file.flush().map_err(Error::io)
        };
        files
            .into_iter()
            .try_for_each(|(path, source)| write(path, source).context(path.display()))?;
        Ok(beside)
    }

    /// Whether the file at `path` is `source` or a start of it, but for white space.
    fn starts_with(&self, source: SourceId, path: &Path) -> Result<bool> {
        let is_kept = |byte: &u8| !byte.is_ascii_whitespace();
        let bytes = BufReader::new(File::open(path)?).bytes();
        let (mut rest, mut agrees) =
            (bytes.filter(|byte| byte.as_ref().map_or(true, is_kept)), true);
        self.read_source(source, |bytes| {
            for (ours, theirs) in bytes.iter().copied().filter(is_kept).zip(rest.by_ref()) {
                agrees &= ours == theirs?;
            }
            Ok(())
        })?;
        Ok(agrees && rest.next().is_none())
    }

    /// Gives `out` the bytes of a file, a stretch at a time.
    pub fn read_source(
        &self,
        source: SourceId,
        mut out: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let store = self.store();
        let (mut chain, mut next) = (Vec::new(), Some(source));
        while let Some(id) = next {
            chain.push(id);
            next = store.get(id)?.previous;
        }
        let mut write = |encoding: Encoding, text: &[u8]| {
            let spell = match encoding {
                Encoding::Utf8 => return out(text),
                Encoding::Utf16Le => u16::to_le_bytes,
                Encoding::Utf16Be => u16::to_be_bytes,
            };
            out(&String::from_utf8_lossy(text).encode_utf16().flat_map(spell).collect::<Vec<_>>())
        };
        for id in chain.into_iter().rev() {
            let source = store.get(id)?;
            if source.previous.is_none() && source.encoding != Encoding::Utf8 {
                write(source.encoding, "\u{FEFF}".as_bytes())?;
            }
            write(source.encoding, &text(store, &source)?)?;
        }
        Ok(())
    }
}

fn text(store: &Store, source: &Source) -> Result<Vec<u8>> {
    let mut text = Vec::new();
    for piece in &source.pieces {
        match piece {
            Piece::Record(id) => text.extend_from_slice(&store.blob(*id)?),
            Piece::Between(bytes) => text.extend_from_slice(bytes),
            Piece::List { list, separator } => {
                text.extend(list::items(store, *list)?.join(&separator[..]));
            }
        }
    }
    Ok(text)
}
