//! What becomes of a branch or a tag when its counterpart arrives.

use bincode::{Decode, Encode};

use crate::object::CommitId;
use crate::repo::{Line, RefName, RefValue, Transaction, check_name};
use crate::store::{Store, StoredCommit};
use crate::{Error, Result};

/// A branch or a tag, as it travels.
#[derive(Clone, Debug, Encode, Decode)]
pub struct Tip {
    pub name: String,
    pub id: CommitId,
    /// A tag's message, which may be empty. `None` for a branch.
    pub tag: Option<String>,
}

#[derive(Clone, Debug, Encode, Decode, serde::Serialize)]
pub struct Update {
    pub name: String,
    pub is_tag: bool,
    /// The sender's tip, and its turn number.
    pub id: CommitId,
    pub turn: u64,
    #[serde(flatten)]
    pub outcome: Outcome,
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, serde::Serialize)]
#[serde(tag = "outcome", rename_all = "kebab-case")]
pub enum Outcome {
    New,
    Advanced,
    UpToDate,
    /// The receiver's turns are now an abandoned path.
    Forced,
    /// The receiver has all these turns, and more.
    Ahead,
    /// Each side has turns that the other lacks. The sender's are on this branch.
    Diverged {
        kept_as: String,
    },
    /// The tag's name stands for something else here, and still does.
    Clashed,
}

impl Tip {
    /// `None` for a branch with no turns.
    pub(super) fn of(name: &RefName, value: &RefValue) -> Option<Self> {
        let tag = (name.namespace() == RefName::TAG).then(|| value.text());
        Some(Self { name: name.name().to_owned(), id: value.id()?, tag })
    }

    /// Its own ref, and that of the other kind whose name it would take.
    pub(super) fn refs(&self) -> [RefName; 2] {
        let (branch, tag) = (RefName::branch(&self.name), RefName::tag(&self.name));
        if self.tag.is_some() { [tag, branch] } else { [branch, tag] }
    }

    /// What pushing this does to a counterpart at `theirs`, which `store` need not hold.
    pub(super) fn pushed_over(
        &self,
        store: &Store,
        theirs: Option<CommitId>,
        force: bool,
    ) -> Result<Outcome> {
        let Some(theirs) = theirs else { return Ok(Outcome::New) };
        let name = &self.name;
        if theirs == self.id {
            Ok(Outcome::UpToDate)
        } else if self.tag.is_none() && continues(store, self.id, theirs)? {
            Ok(Outcome::Advanced)
        } else if force {
            Ok(Outcome::Forced)
        } else if self.tag.is_some() {
            Err(Error::conflict(format!("the other side's tag {name} is at another turn"))
                .with_hint("--force moves it"))
        } else {
            Err(Error::conflict(format!(
                "this push would drop turns that {name} has on the other side"
            ))
            .with_hint(
                "`convo pull` brings them here; --force leaves them there as an abandoned path",
            ))
        }
    }
}

impl Update {
    pub(super) fn new(store: &Store, tip: &Tip, outcome: Outcome) -> Result<Self> {
        let (name, turn) = (tip.name.clone(), store.commit(tip.id)?.number());
        Ok(Self { name, is_tag: tip.tag.is_some(), id: tip.id, turn, outcome })
    }
}

impl Transaction<'_> {
    pub(super) fn take_pushed(&mut self, tip: &Tip, force: bool) -> Result<Update> {
        let [own, rival] = tip.refs();
        if self.get(&rival)?.is_some() {
            let cause = format!("{} is a {} on the other side", tip.name, rival.namespace());
            return Err(Error::conflict(cause));
        }
        let old = self.get(&own)?.and_then(|value| value.id());
        let outcome = tip.pushed_over(self.store(), old, force)?;
        self.take(tip, outcome)
    }

    /// A branch that has diverged arrives as `sender/name`.
    pub(super) fn take_pulled(&mut self, tip: &Tip, sender: &str) -> Result<Update> {
        let [own, rival] = tip.refs();
        let (old, is_free) =
            (self.get(&own)?.and_then(|value| value.id()), self.get(&rival)?.is_none());
        let outcome = match old {
            None if is_free => Outcome::New,
            Some(old) if old == tip.id => Outcome::UpToDate,
            _ if tip.tag.is_some() => Outcome::Clashed,
            Some(old) if continues(self.store(), tip.id, old)? => Outcome::Advanced,
            Some(old) if continues(self.store(), old, tip.id)? => Outcome::Ahead,
            _ => Outcome::Diverged { kept_as: format!("{sender}/{}", tip.name) },
        };
        self.take(tip, outcome)
    }

    fn take(&mut self, tip: &Tip, outcome: Outcome) -> Result<Update> {
        check_name(&tip.name)?;
        let (commit, line) = (self.store().commit(tip.id)?, Line::Branch(tip.name.clone()));
        if !matches!(outcome, Outcome::UpToDate | Outcome::Ahead | Outcome::Clashed) {
            self.await_files(&commit, line == *self.line())?;
        }
        match (&outcome, &tip.tag) {
            (Outcome::UpToDate | Outcome::Ahead | Outcome::Clashed, _) => {}
            (_, Some(message)) => {
                let value = RefValue::to(tip.id).with_data(message.as_str());
                self.set(RefName::tag(&tip.name), Some(value));
            }
            (Outcome::New | Outcome::Advanced, _) => self.set_tip(&line, Some(tip.id))?,
            (Outcome::Forced, _) => drop(self.move_line(&line, Some(&commit))?),
            (Outcome::Diverged { kept_as }, _) => {
                self.move_line(&Line::Branch(kept_as.clone()), Some(&commit))?;
            }
        }
        Update::new(self.store(), tip, outcome)
    }
}

/// Whether the conversation at `new` has all that was said at `old`. A turn that has only grown since,
/// as when its tools answered, is no fork.
fn continues(store: &Store, new: CommitId, old: CommitId) -> Result<bool> {
    if !store.contains(&[old.cast()])?[0] {
        return Ok(false);
    }
    let old = store.commit(old)?;
    let Some(same) = store.turn_number(Some(&store.commit(new)?), old.number())? else {
        return Ok(false);
    };
    if same.id == old.id || (same.parent, same.change()) != (old.parent, old.change()) {
        return Ok(same.id == old.id);
    }
    let entries = |commit: &StoredCommit| Ok::<_, Error>(store.get(commit.turn_id()?)?.entries);
    let (before, after) = (entries(&old)?, entries(&same)?);
    let replaces = same.facts.rewrite.is_some_and(|rewrite| rewrite.predecessors.contains(&old.id));
    Ok(after.starts_with(&before) && (after.len() > before.len() || replaces))
}
