//! A bundle: a transfer in a file, which `clone` and `pull` read like a store.

use std::fs::File;
use std::io::Seek;
use std::path::Path;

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
            let write = || -> Result<()> {
                let folder = std::path::absolute(path)?.with_file_name("");
                let mut draft = tempfile::NamedTempFile::new_in(&folder)?;
                stream::write(&mut draft, &offer, &mut |sink| self.send(&request, sink))?;
                draft.as_file().sync_all()?;
                draft.persist(path).map_err(Error::io)?;
                Ok(File::open(folder)?.sync_all()?)
            };
            write().context(path.display())?;
        }
        Ok(Sent { updates, review })
    }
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
