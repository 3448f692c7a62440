//! `clone`: a new store, which nobody can open until all of it has arrived. It writes no workspace file.

use super::negotiate::{Files, Wanted};
use super::peer::{self, Offer, Peer};
use super::remote::{ORIGIN, Remote};
use super::update::Tip;
use crate::object::Node;
use crate::repo::{
    FIRST_BRANCH, Line, Purpose, RefValue, Repo, SCOPES, Settings, Transaction, files,
};
use crate::store::Location;
use crate::store::engine::EngineKind;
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
    pub fn clone_store(
        source: &Location,
        target: &Location,
        options: CloneOptions,
        settings: Settings,
    ) -> Result<Cloned> {
        let peer = peer::connect(source, None)?;
        let fill = |repo: &Self| match options.mirror && !peer.is_stranger() {
            true => repo.take_mirror(&*peer).and_then(|()| repo.note_mirrored_files()),
            false => repo.take_clone(&*peer, source, options.files),
        };
        let fill = |repo: &Self| fill(repo).context(source);
        let repo = match target {
            Location::Path(path) => {
                if options.files && !options.bare {
                    files::check_trackable(path, settings.home.as_deref())?;
                }
                Self::create_filled(path, options.bare, options.engine, settings, fill)?.0
            }
            Location::Postgres(url) => Self::create_in_database(url, settings, fill)?,
            Location::Server(_) => {
                return Err(Error::usage("a clone goes into a folder or a postgres:// URL")
                    .with_hint("`convo push --all URL` fills a server"));
            }
        };
        let branches = repo.view()?.branches()?.len();
        Ok(Cloned { repo, branches })
    }

    fn note_mirrored_files(&self) -> Result<()> {
        self.transact("clone", |tx| {
            tx.set_purpose(Purpose::Recording);
            tx.await_mirrored_files()
        })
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
            tx.adopt_shared_state(&tips)?;
            tx.set_remote(ORIGIN, Some(&origin.location));
            if has_files && self.project().is_some() {
                tx.track_files()?;
            }
            Ok(())
        })
    }
}

impl Transaction<'_> {
    /// Gives each app and user the shared keys that the latest of its branches saw.
    fn adopt_shared_state(&mut self, tips: &[Tip]) -> Result<()> {
        let mut seen = Vec::new();
        for tip in tips.iter().filter(|tip| tip.tag.is_none()) {
            let commit = self.store().commit(tip.id)?;
            let age = (commit.facts.time, commit.number());
            seen.extend(commit.facts.shared_state.map(|scopes| (age, &tip.name, scopes)));
        }
        seen.sort();
        for (_, branch, scopes) in seen {
            let scopes = self.store().get(scopes)?.entries;
            let refs = Line::Branch(branch.clone()).shared_state_refs();
            for (scope, name) in SCOPES.into_iter().zip(refs) {
                if let Some(&Node::Tree(keys)) = scopes.get(scope.as_bytes()) {
                    self.set(name, Some(RefValue::to(keys)));
                }
            }
        }
        Ok(())
    }
}
