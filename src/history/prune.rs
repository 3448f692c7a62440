//! `prune`: drops abandoned paths from view. They stay in the store until their operations expire.

use crate::repo::{Named, RefName};
use crate::store::StoredCommit;
use crate::{Error, Repo, Result, View};

impl Repo {
    /// Drops every abandoned path that holds the turn, and returns their tips.
    pub fn prune(&self, revision: &str, dry_run: bool) -> Result<Vec<StoredCommit>> {
        self.transact_unless(dry_run, "prune", |tx| {
            let tips = tx.abandoned_through(&tx.resolve_commit(revision)?)?;
            tips.iter().for_each(|tip| tx.set(RefName::abandoned(tip.id), None));
            super::import::forget_pruned(tx, &tips)?;
            Ok(tips)
        })
    }
}

impl View<'_> {
    fn abandoned_through(&self, commit: &StoredCommit) -> Result<Vec<StoredCommit>> {
        let (store, id) = (self.store(), commit.id.short());
        for Named { name, tip, .. } in self.live()? {
            if store.is_ancestor(commit, store.tip(tip)?.as_ref())? {
                let cause =
                    format!("{id} is not abandoned: it is turn {} of {name}", commit.number());
                return Err(Error::invalid(cause)
                    .with_hint("`convo reset` or `convo branch -d` abandons turns"));
            }
        }
        let mut tips = Vec::new();
        for named in self.abandoned()? {
            let tip = store.tip(named.tip)?;
            if store.is_ancestor(commit, tip.as_ref())? {
                tips.extend(tip);
            }
        }
        if tips.is_empty() {
            let cause = format!("no abandoned path holds {id}");
            return Err(
                Error::not_found(cause).with_hint("`convo log --graph --all` marks them with ×")
            );
        }
        Ok(tips)
    }
}
