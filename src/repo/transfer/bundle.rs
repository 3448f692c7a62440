//! A bundle: a transfer in a file, which `clone` and `pull` read like a store.

use std::fs::File;
use std::io::Seek;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use super::negotiate::{Outline, Request, Wanted};
use super::peer::{Offer, Peer, Push, Sink, Source};
use super::push::{SendOptions, Sent};
use super::update::{Outcome, Update};
use super::{Review, stream};
use crate::object::{CommitId, Id};
use crate::repo::Repo;
use crate::{Context, Error, Result};

pub struct Bundle {
    file: File,
    offer: Offer,
}

impl Repo {
    /// Writes a bundle, whole or not at all. `announce` hears first what it will hold.
    pub fn bundle(
        &self,
        path: &Path,
        options: &SendOptions,
        announce: impl FnOnce(&Review),
    ) -> Result<Sent> {
        if !stream::may_replace(path) {
            let cause = format!("{} exists and is not a bundle", path.display());
            return Err(Error::invalid(cause).with_hint("choose another name, or remove it first"));
        }
        let (tips, held) = self.view()?.select(options)?;
        let commits = tips.iter().map(|tip| tip.id).collect();
        let wanted = Wanted { commits, held, files: options.files, trees: Vec::new() };
        let request = Request::Some(wanted);
        let review = self.review(&request, &tips, options.allows_secrets)?;
        announce(&review);
        let update = |tip| Update::new(self.store(), tip, Outcome::New);
        let updates = tips.iter().map(update).collect::<Result<_>>()?;
        if !options.dry_run {
            let offer = Offer { head: self.view()?.line().branch().map(str::to_owned), tips };
            write_whole(path, &offer, &mut |sink| self.send(&request, sink))
                .context(path.display())?;
        }
        Ok(Sent { updates, review })
    }
}

/// Where this process writes a bundle before it moves it to `path`.
pub fn bundle_draft(path: &Path) -> PathBuf {
    path.with_added_extension(format!("{}.part", std::process::id()))
}

fn write_whole(path: &Path, offer: &Offer, objects: Source) -> Result<()> {
    let path = std::path::absolute(path)?;
    let mut file =
        File::options().write(true).create_new(true).mode(0o600).open(bundle_draft(&path))?;
    let draft = TempPath::try_from_path(bundle_draft(&path))?;
    stream::write(&mut file, offer, objects)?;
    file.sync_all()?;
    draft.persist(&path).map_err(Error::io)?;
    Ok(File::open(path.with_file_name(""))?.sync_all()?)
}

impl Bundle {
    pub fn open(path: &Path) -> Result<Self> {
        let mut file = File::open(path).context(path.display())?;
        Ok(Self { offer: stream::read_header(&mut file).context(path.display())?, file })
    }
}

impl Peer for Bundle {
    fn offer(&self, names: &[String]) -> Result<Offer> {
        let mut offer = self.offer.clone();
        offer.tips.retain(|tip| names.is_empty() || names.contains(&tip.name));
        Ok(offer)
    }

    fn outline(&self, _: &[CommitId], _: usize) -> Result<Vec<Outline>> {
        Ok(Vec::new())
    }

    /// A bundle can only give all that it has.
    fn send(&self, _: &Request, sink: Sink) -> Result<()> {
        let mut file = &self.file;
        file.rewind()?;
        stream::read_header::<Offer>(&mut file)?;
        stream::read_items(&mut file, sink)
    }

    fn holds(&self, _: &[Id]) -> Result<Vec<bool>> {
        Err(read_only())
    }

    fn receive(&self, _: &Push, _: Source) -> Result<Vec<Update>> {
        Err(read_only())
    }

    fn is_stranger(&self) -> bool {
        true
    }
}

fn read_only() -> Error {
    Error::usage("a bundle cannot be pushed to").with_hint("`convo bundle create` writes a new one")
}
