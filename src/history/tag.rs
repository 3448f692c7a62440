//! `tag`: a name that stays at one turn.

use crate::repo::{Line, RefName, RefValue, Transaction, check_name, is_turn_number};
use crate::store::StoredCommit;
use crate::{Error, Repo, Result};

impl Repo {
    /// Tags a turn. An existing tag moves only with `force`.
    pub fn create_tag(
        &self,
        name: &str,
        revision: &str,
        message: &str,
        force: bool,
        dry_run: bool,
    ) -> Result<StoredCommit> {
        check_name(name)?;
        if is_turn_number(name) {
            return Err(Error::invalid(format!(
                "{name} cannot name a tag: it would read as a turn number"
            )));
        }
        self.transact_unless(dry_run, &format!("tag {name}"), |tx| {
            if tx.has_branch(name)? {
                return Err(Error::invalid(format!("{name} is already a branch")));
            }
            let commit = tx.resolve_commit(revision)?;
            if let Some(old) = tx.tagged(name)? {
                if !force {
                    let cause = format!("the tag {name} already exists");
                    return Err(Error::invalid(cause).with_hint("`convo tag -f` moves it"));
                }
                tx.untag(&old, Some(&commit))?;
            }
            tx.set(RefName::tag(name), Some(RefValue::to(commit.id).with_data(message)));
            Ok(commit)
        })
    }

    /// Deletes a tag, and returns the turn that it was at.
    pub fn delete_tag(&self, name: &str, dry_run: bool) -> Result<StoredCommit> {
        self.transact_unless(dry_run, &format!("tag -d {name}"), |tx| {
            let Some(commit) = tx.tagged(name)? else { return Err(tx.unknown_name("tag", name)?) };
            tx.untag(&commit, None)?;
            tx.set(RefName::tag(name), None);
            Ok(commit)
        })
    }
}

impl Transaction<'_> {
    fn tagged(&self, name: &str) -> Result<Option<StoredCommit>> {
        self.store().tip(self.get(&RefName::tag(name))?.and_then(|tag| tag.id()))
    }

    /// A tag may be all that holds its turn, after a rewrite, so the turn stays in view.
    fn untag(&mut self, old: &StoredCommit, new: Option<&StoredCommit>) -> Result<()> {
        if !self.store().is_ancestor(old, new)?
            && !self.store().is_ancestor(old, self.tip()?.as_ref())?
        {
            self.abandon(old.id, &Line::Detached);
        }
        Ok(())
    }
}
