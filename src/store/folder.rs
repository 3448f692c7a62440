//! A store in a folder. Its `format` file names the format's version and the engine, and is written
//! last, so a folder that has one holds a whole store.

use std::fs::{self, DirBuilder, File};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::Path;

use clap::ValueEnum;

use super::Store;
use super::engine::EngineKind;
use crate::{Context, Error, Result};

/// The version of the stored format that this build reads and writes.
pub const FORMAT_VERSION: u32 = 1;
const FORMAT_FILE: &str = "format";
const OWNER_ONLY: u32 = 0o700;

impl Store {
    pub fn exists_in(folder: &Path) -> bool {
        folder.join(FORMAT_FILE).exists()
    }

    /// Makes a store that only its owner can read, and that git ignores. `prepare` fills it before
    /// anyone else can open it.
    pub fn create(
        folder: &Path,
        kind: EngineKind,
        prepare: impl FnOnce(&Self) -> Result<()>,
    ) -> Result<Self> {
        DirBuilder::new()
            .recursive(true)
            .mode(OWNER_ONLY)
            .create(folder)
            .context(folder.display())?;
        let creating = File::open(folder)?;
        creating.lock()?;
        if Self::exists_in(folder) {
            let cause = format!("{} is already a convo store", folder.display());
            return Err(
                Error::invalid(cause).with_hint("to replace it, move that folder aside first")
            );
        }
        refuse_foreign_files(folder)?;
        fs::set_permissions(folder, fs::Permissions::from_mode(OWNER_ONLY))?;
        fs::write(folder.join(".gitignore"), "*\n").context(folder.display())?;
        let store = Self::new(kind.create(folder)?);
        prepare(&store)?;
        store.engine().release();

        let draft = folder.join("format.new");
        let mut file = File::create(&draft)?;
        writeln!(file, "convo {FORMAT_VERSION} {kind}")?;
        file.sync_all()?;
        fs::rename(draft, folder.join(FORMAT_FILE))?;
        creating.sync_all()?;
        File::open(folder.join(".."))?.sync_all()?;
        Ok(store)
    }

    pub fn open(folder: &Path) -> Result<Self> {
        let text = match fs::read_to_string(folder.join(FORMAT_FILE)) {
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                let cause = format!("{} is not a convo store", folder.display());
                return Err(Error::not_found(cause).with_hint("`convo init` makes one"));
            }
            text => text.context(folder.display())?,
        };
        let damaged = || {
            Error::damaged(format!("{}/{FORMAT_FILE} is damaged", folder.display())).with_hint(
                format!(
                    "write it anew: it is the one line `convo {FORMAT_VERSION} sqlite`, or `… sled`"
                ),
            )
        };
        let mut words = text.strip_prefix("convo ").ok_or_else(damaged)?.split_whitespace();
        check_version(words.next().and_then(|word| word.parse().ok()).ok_or_else(damaged)?)?;
        let kind = words.next().and_then(|word| EngineKind::from_str(word, false).ok());
        Ok(Self::new(kind.ok_or_else(damaged)?.open(folder)?))
    }
}

/// Refuses a store that a later release wrote.
pub fn check_version(version: u32) -> Result<()> {
    if version == FORMAT_VERSION {
        return Ok(());
    }
    let cause =
        format!("this store has format {version}, and this convo reads format {FORMAT_VERSION}");
    Err(Error::invalid(cause).with_hint("install a newer convo; the store was not touched"))
}

/// A store hides its folder from git and from other users, so it may not move in with other files.
/// What an interrupted `create` left is no obstacle.
fn refuse_foreign_files(folder: &Path) -> Result<()> {
    let (rules, count) = (fs::read(folder.join(".gitignore")).ok(), fs::read_dir(folder)?.count());
    if matches!((rules.as_deref(), count), (Some(b"*\n"), _) | (Some(b""), 1) | (None, 0)) {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "{} is not empty, and a store needs a folder of its own",
        folder.display()
    )))
}
