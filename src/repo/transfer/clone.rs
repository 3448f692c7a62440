//! `clone`: a new store, which nobody can open until all of it has arrived. It writes no workspace file.

use std::fs;
use std::path::Path;

use super::negotiate::{Files, Wanted};
use super::peer::{self, Offer, Peer};
use super::remote::{ORIGIN, Remote};
use super::update::Tip;
use crate::repo::{FIRST_BRANCH, Repo, STORE_FOLDER, Settings, files};
use crate::store::engine::EngineKind;
use crate::store::{Location, Store};
use crate::{Context, Error, Result};

#[derive(Clone, Copy, Debug, Default)]
pub struct CloneOptions {
    /// Copy everything, as a backup does: operations, queues, sources, settings and abandoned paths too.
    pub mirror: bool,
    /// Make a path the store's own folder, with no workspace around it.
    pub bare: bool,
    /// Bring the snapshots, and track the workspace's files.
    pub files: bool,
    pub engine: EngineKind,
}

pub struct Cloned {
    pub repo: Repo,
    pub branches: usize,
}

impl Repo {
    pub fn clone_from(
        source: &Location,
        target: &Location,
        options: CloneOptions,
        settings: Settings,
    ) -> Result<Cloned> {
        let peer = peer::connect(source, None)?;
        let fill = |repo: &Self| match options.mirror && !peer.is_stranger() {
            true => repo.take_mirror(&*peer),
            false => repo.take_clone(&*peer, source, options.files),
        };
        let fill = |repo: &Self| fill(repo).context(source);
        let repo = match target {
            Location::Path(path) => Self::create_filled(path, options, settings, fill)?,
            Location::Postgres(url) => {
                let fill = |store: &Store| fill(&Self::with_store(store.share(), settings.clone()));
                Self::with_store(Store::create_in_database(url, fill)?, settings)
            }
            Location::Server(_) => {
                return Err(Error::usage("a clone goes into a folder or a postgres:// URL")
                    .with_hint("`convo push --all URL` fills a server"));
            }
        };
        let branches = repo.view()?.branches()?.len();
        Ok(Cloned { repo, branches })
    }

    /// If `fill` fails, the folders that this made are removed.
    fn create_filled(
        path: &Path,
        options: CloneOptions,
        settings: Settings,
        fill: impl FnOnce(&Self) -> Result<()>,
    ) -> Result<Self> {
        let is_new = !path.exists();
        fs::create_dir_all(path).context(path.display())?;
        let path = path.canonicalize()?;
        let project = (!options.bare).then(|| path.clone());
        if let Some(project) = project.as_ref().filter(|_| options.files) {
            files::check_trackable(project, settings.home.as_deref())?;
        }
        let folder = if options.bare { path.clone() } else { path.join(STORE_FOLDER) };
        let (is_new_store, mut made) = (!folder.exists(), None);
        let created = Store::create(&folder, options.engine, |store| {
            let folder = Some(folder.clone());
            fill(made.insert(Self { folder, project, ..Self::with_store(store.share(), settings) }))
        });
        // With a repository in hand, the failure was not that another clone got here first.
        if created.is_err() && made.take().is_some() && (is_new || is_new_store) {
            let _ = fs::remove_dir_all(&folder);
            let _ = is_new.then(|| fs::remove_dir(&path));
        }
        created.map(|_| made.expect("the store was filled"))
    }

    fn take_clone(&self, peer: &dyn Peer, source: &Location, has_files: bool) -> Result<()> {
        let Offer { head, mut tips } = peer.offer(&[])?;
        if let Some(tag) = tips.first().filter(|first| first.tag.is_some()) {
            tips.insert(0, Tip { name: FIRST_BRANCH.to_owned(), id: tag.id, tag: None });
        }
        let files = if has_files { Files::New } else { Files::None };
        let commits = tips.iter().map(|tip| tip.id).collect();
        self.fetch(peer, Wanted { commits, files, ..Wanted::default() }, &mut tips)?;

        let is_there = |name: &String| tips.iter().any(|tip| tip.name == *name);
        let head = head.filter(is_there).or(tips.first().map(|tip| tip.name.clone()));
        let mut repo = self.clone();
        (repo.settings.branch, repo.settings.expect) =
            (self.settings.branch.clone().or(head), None);
        let origin = Remote::new(ORIGIN, source)?;
        self.keep_secret(&origin.location)?;
        repo.start_with(|tx| {
            tx.set_command("clone".to_owned());
            tx.prefetch(tips.iter().flat_map(Tip::refs))?;
            tips.iter().try_for_each(|tip| tx.take_pulled(tip, ORIGIN).map(drop))?;
            tx.set_remote(ORIGIN, Some(&origin.location));
            if has_files && self.project().is_some() {
                tx.track_files()?;
            }
            Ok(())
        })
    }
}
