//! `push`, and the choice of what a push or a bundle sends.

use super::negotiate::{Files, Request, negotiate};
use super::peer::{self, Peer, Push};
use super::update::{Tip, Update};
use super::{Remote, Review};
use crate::object::{Id, IdMap};
use crate::repo::revision::split_range;
use crate::repo::{FIRST_BRANCH, RefName, Repo, TurnRange, View, check_name, colon_after_revision};
use crate::{Context, Error, Result};

#[derive(Clone, Debug, Default)]
pub struct SendOptions {
    /// Branches, tags, turns or ranges, each with an optional `:NAME` to go by. None is the current branch.
    pub revisions: Vec<String>,
    /// Every branch and tag.
    pub all: bool,
    pub files: Files,
    pub allows_secrets: bool,
    /// Work out what would be sent, and send nothing.
    pub dry_run: bool,
}

#[derive(Clone, Debug)]
pub struct Sent {
    pub updates: Vec<Update>,
    pub review: Review,
}

impl Repo {
    /// Sends what the remote lacks, and moves all its branches or none. With `force` that may drop turns
    /// from them. `announce` hears first what is about to leave.
    pub fn push(
        &self,
        remote: &Remote,
        options: &SendOptions,
        force: bool,
        announce: impl FnOnce(&Review),
    ) -> Result<Sent> {
        let peer = peer::connect(&remote.location, Some(self))?;
        let view = self.view()?;
        let (tips, _) = view.select(options)?;
        let names: Vec<_> = tips.iter().map(|tip| tip.name.clone()).collect();
        let theirs = peer.offer(&names)?.tips;
        let theirs: IdMap<_, _> = theirs.iter().map(|tip| (&tip.name, tip.id)).collect();
        // The other side decides again, but a push that it would refuse should send nothing.
        let foresee = |tip: &Tip| {
            let outcome = tip.pushed_over(view.store(), theirs.get(&tip.name).copied(), force)?;
            Update::new(view.store(), tip, outcome)
        };
        let mut updates = tips.iter().map(foresee).collect::<Result<_>>()?;

        let ids = tips.iter().map(|tip| tip.id).collect();
        let request = Request::Some(negotiate(self, &*peer, ids, options.files)?);
        let review = self.review(&request, &tips, options.allows_secrets)?;
        announce(&review);
        if !options.dry_run {
            let push = Push { tips, force, author: view.author()? };
            updates = peer.receive(&push, &mut |sink| self.send(&request, sink)).context(remote)?;
        }
        Ok(Sent { updates, review })
    }
}

impl View<'_> {
    /// The tips to send, and the commits that ranges start after.
    pub(super) fn select(&self, options: &SendOptions) -> Result<(Vec<Tip>, Vec<Id>)> {
        let (mut tips, mut bases) = (IdMap::<String, Tip>::default(), Vec::new());
        if options.all {
            let all = self.repo().offer(&[])?.tips;
            tips.extend(all.into_iter().map(|tip| (tip.name.clone(), tip)));
        }
        let current = (options.revisions.is_empty() && !options.all).then_some("HEAD");
        for text in options.revisions.iter().map(String::as_str).chain(current) {
            let colon = colon_after_revision(text.as_bytes());
            let (revision, name) =
                colon.map_or((text, None), |at| (&text[..at], Some(&text[at + 1..])));
            let (id, end) = match self.resolve_span(revision)?.zip(split_range(revision)) {
                None => (self.resolve_commit(revision)?.id, revision),
                Some((range, (_, end))) => {
                    let TurnRange { base, tip } = range.non_empty(revision)?;
                    bases.extend(base.map(|base| base.id.cast()));
                    (tip.expect("the range has turns").id, end)
                }
            };
            let tag = self.get(&RefName::tag(end))?.filter(|tag| tag.id() == Some(id));
            let tag = tag.filter(|_| name.is_none()).map(|tag| tag.text());
            let name = match name {
                Some(name) => name,
                None if tag.is_some() => end,
                None => self.branch_in(end)?.or(self.line().branch()).unwrap_or(FIRST_BRANCH),
            };
            check_name(name)?;
            let earlier = tips.insert(name.to_owned(), Tip { name: name.to_owned(), id, tag });
            if earlier.is_some_and(|earlier| earlier.id != id) {
                return Err(Error::usage(format!("two turns would both be sent as {name}"))
                    .with_hint("give one another name, as in REV:NAME"));
            }
        }
        if tips.is_empty() {
            return Err(Error::not_found("there are no turns to send"));
        }
        let mut tips: Vec<_> = tips.into_values().collect();
        tips.sort_by(|a, b| (a.tag.is_some(), &a.name).cmp(&(b.tag.is_some(), &b.name)));
        Ok((tips, bases))
    }
}
