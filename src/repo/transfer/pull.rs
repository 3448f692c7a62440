//! `pull`: brings turns, and never drops or merges any.

use super::Remote;
use super::arrival::Arrival;
use super::negotiate::{Files, Request, Wanted, negotiate};
use super::peer::{self, Item, Peer};
use super::update::{Tip, Update};
use crate::object::{Id, IdSet};
use crate::repo::Repo;
use crate::{Context, Error, Result};

/// Stands for a remote that has no name, in the name of a branch that has diverged.
const NAMELESS: &str = "pulled";

#[derive(Clone, Debug, Default)]
pub struct PullOptions {
    /// Branches and tags. None is the current branch, or all that a bundle holds.
    pub names: Vec<String>,
    pub all: bool,
    pub files: Files,
    /// Move nothing. The turns are still fetched, since only they tell what would happen.
    pub dry_run: bool,
}

impl Repo {
    /// Moves each branch forward to the remote's. One that has diverged stays, and the remote's turns
    /// get a branch beside it. The workspace is left alone.
    pub fn pull(&self, remote: &Remote, options: &PullOptions) -> Result<Vec<Update>> {
        let peer = peer::connect(&remote.location, Some(self))?;
        let mut names = options.names.clone();
        if names.is_empty() && !options.all && !peer.is_stranger() {
            let detached = || Error::usage("HEAD is detached").with_hint("name a branch to pull");
            names.push(self.view()?.line().branch().ok_or_else(detached)?.to_owned());
        }
        let mut tips = peer.offer(&names)?.tips;
        if let Some(name) = names.iter().find(|&name| tips.iter().all(|tip| tip.name != *name)) {
            return Err(Error::not_found(format!("{remote} has no turns under the name {name}"))
                .with_hint("`convo pull --all` brings every branch that it has"));
        }
        let wanted =
            negotiate(&*peer, self, tips.iter().map(|tip| tip.id).collect(), options.files)?;
        self.fetch(&*peer, wanted, &mut tips).context(remote)?;

        let sender = remote.name.as_deref().unwrap_or(NAMELESS);
        let command = format!("pull {}", remote.name.as_deref().unwrap_or(""));
        self.transact_unless(options.dry_run, command.trim_end(), |tx| {
            tx.prefetch(tips.iter().flat_map(Tip::refs))?;
            let updates = tips.iter().map(|tip| tx.take_pulled(tip, sender));
            let updates = updates.collect::<Result<Vec<_>>>().context(remote)?;
            // As after an import, a store that had nothing to show now shows the one conversation.
            if let [Tip { name, tag: None, .. }] = &tips[..]
                && self.settings.branch.is_none()
                && tx.is_line_empty()?
            {
                tx.set_head(name)?;
            }
            Ok(updates)
        })
    }

    /// Stores every object that `remote` has, but for the `sound` ones. No ref moves.
    pub(in crate::repo) fn fetch_all_but(&self, remote: &Remote, sound: &IdSet<Id>) -> Result<()> {
        let peer = peer::connect(&remote.location, Some(self))?;
        let mut arrival = Arrival::new(self, peer.is_stranger())?;
        let sent = peer.send(&Request::Mirror, &mut |item| match item {
            Item::Object(object) if !sound.contains(&object.id()) => arrival.take(object),
            _ => Ok(()),
        });
        sent.and_then(|()| arrival.finish()).map(drop).context(remote)
    }

    /// Stores the wanted objects, and gives `tips` the ids that they have here.
    pub(super) fn fetch(&self, peer: &dyn Peer, wanted: Wanted, tips: &mut [Tip]) -> Result<()> {
        if !wanted.is_empty() {
            let request = Request::Some(wanted);
            let renamed =
                Arrival::run(self, peer.is_stranger(), &mut |sink| peer.send(&request, sink))?;
            tips.iter_mut().for_each(|tip| tip.id = renamed.commit(tip.id));
        }
        Ok(())
    }
}
