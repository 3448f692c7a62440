//! The other end of a transfer: a store, a server or a bundle. Our own store is one too.

use bincode::{Decode, Encode};

use super::arrival::Arrival;
use super::bundle::Bundle;
use super::http::Server;
use super::negotiate::{Outline, Request};
use super::outgoing;
use super::update::{Tip, Update};
use crate::object::{CommitId, Id, IdSet, Kind};
use crate::repo::{RefName, RefValue, Repo, Settings};
use crate::store::purged::Purged;
use crate::store::{Location, journal};
use crate::{Error, Result};

/// One thing that travels.
#[derive(Encode, Decode)]
pub enum Item {
    Object(Object),
    /// Only a mirror takes these three.
    Purged(Purged),
    Ref(RefName, Option<RefValue>, u64),
    Operation(journal::Entry),
}

/// An object without its id, which the receiver works out.
#[derive(Encode, Decode)]
pub struct Object {
    pub kind: Kind,
    pub bytes: Vec<u8>,
    /// Part of a snapshot of the workspace.
    pub is_file: bool,
    /// The id that it had before a purge changed it, which nobody can check.
    pub cleaned: Option<Id>,
}

impl Object {
    pub fn id(&self) -> Id {
        self.cleaned.unwrap_or_else(|| self.kind.id_of(&self.bytes))
    }
}

pub type Sink<'a> = &'a mut dyn FnMut(Item) -> Result<()>;
pub type Source<'a> = &'a mut dyn FnMut(Sink) -> Result<()>;

/// What can be had from a peer.
#[derive(Clone, Default, Encode, Decode)]
pub struct Offer {
    /// The branch that HEAD is on.
    pub head: Option<String>,
    pub tips: Vec<Tip>,
}

/// The branches and tags that a push would set.
#[derive(Encode, Decode)]
pub struct Push {
    pub tips: Vec<Tip>,
    pub force: bool,
    pub author: Option<String>,
}

pub trait Peer {
    /// The branches and tags of these names, or with none given, all.
    fn offer(&self, names: &[String]) -> Result<Offer>;

    /// Each of these commits and the turns before it, `depth` in all.
    fn outline(&self, tips: &[CommitId], depth: usize) -> Result<Vec<Outline>>;

    fn send(&self, request: &Request, sink: Sink) -> Result<()>;

    fn holds(&self, ids: &[Id]) -> Result<Vec<bool>>;

    fn receive(&self, push: &Push, objects: Source) -> Result<Vec<Update>>;

    /// Whether it may have come from anyone, so that nothing is taken on its word.
    fn is_stranger(&self) -> bool {
        false
    }
}

/// `own` is the store at this end, if it exists yet.
pub fn connect(location: &Location, own: Option<&Repo>) -> Result<Box<dyn Peer>> {
    match location {
        Location::Server(url) => return Ok(Box::new(Server::new(url)?)),
        Location::Path(path) if path.is_file() => return Ok(Box::new(Bundle::open(path)?)),
        _ => {}
    }
    let time = own.and_then(|own| own.settings.time);
    let other = Repo::open_at(location, Settings { time, ..Settings::default() })?;
    let real = |repo: &Repo| repo.folder()?.canonicalize().ok();
    if let Some(own) = own
        && let (Some(here), Some(there)) = (real(own), real(&other))
    {
        if here == there {
            return Err(Error::usage(format!("{location} is this very store")));
        }
        // Stores that admit one process are entered in order, or two transfers could wait for each other.
        own.release();
        if here < there { own } else { &other }.store().epoch()?;
        other.store().epoch()?;
    }
    Ok(Box::new(other))
}

impl Peer for Repo {
    fn offer(&self, names: &[String]) -> Result<Offer> {
        let view = self.view()?;
        let refs = if names.is_empty() {
            [view.list(RefName::BRANCH, "")?, view.list(RefName::TAG, "")?].concat()
        } else {
            let names = names.iter().flat_map(|name| [RefName::branch(name), RefName::tag(name)]);
            view.prefetch(names.clone())?;
            let found = names.map(|name| Ok(view.get(&name)?.map(|value| (name, value))));
            found.filter_map(Result::transpose).collect::<Result<_>>()?
        };
        let tips = refs.iter().filter_map(|(name, value)| Tip::of(name, value)).collect();
        Ok(Offer { head: view.head()?.branch().map(str::to_owned), tips })
    }

    fn outline(&self, tips: &[CommitId], depth: usize) -> Result<Vec<Outline>> {
        let (mut seen, mut outlines) = (IdSet::default(), Vec::new());
        for &tip in tips {
            for commit in self.store().unseen_ancestors(Some(tip), &mut seen)?.take(depth) {
                outlines.push(Outline::of(commit?));
            }
        }
        Ok(outlines)
    }

    fn send(&self, request: &Request, sink: Sink) -> Result<()> {
        match request {
            Request::Some(wanted) => outgoing::send(self.view()?.store(), wanted, sink),
            Request::Mirror => self.send_mirror(sink),
        }
    }

    fn holds(&self, ids: &[Id]) -> Result<Vec<bool>> {
        self.view()?.store().contains(ids)
    }

    fn receive(&self, push: &Push, objects: Source) -> Result<Vec<Update>> {
        let Some(first) = push.tips.first() else { return Ok(Vec::new()) };
        let mut repo = self.on(&first.name);
        repo.settings.author.clone_from(&push.author);
        Arrival::run(&repo, false, objects)?;
        repo.transact(if push.force { "push --force" } else { "push" }, |tx| {
            tx.prefetch(push.tips.iter().flat_map(Tip::refs))?;
            push.tips.iter().map(|tip| tx.take_pushed(tip, push.force)).collect()
        })
    }
}
