//! `checkout`: points HEAD at a branch, or detaches it at a turn.

use super::{Moved, Scope};
use crate::repo::{Line, Queue, RefChange, RefName, Transaction};
use crate::store::StoredCommit;
use crate::{Error, Repo, Result};

impl Repo {
    /// Switches to a branch. Any other revision detaches HEAD there.
    pub fn checkout(&self, revision: &str) -> Result<Moved> {
        self.transact("checkout", |tx| tx.checkout(revision))
    }

    /// Makes a branch at `revision` and switches to it.
    pub fn checkout_new(&self, name: &str, revision: &str) -> Result<Moved> {
        self.transact("checkout", |tx| tx.checkout_new(name, revision))
    }
}

impl Transaction<'_> {
    /// Plans to bring the files of the turn that HEAD has switched to.
    pub fn bring_files(&mut self, switched: &Moved) -> Result<()> {
        self.restore_files(switched.tip.as_ref(), Scope::Exact)
    }

    /// `-` is where HEAD was before its last switch.
    pub fn checkout(&mut self, revision: &str) -> Result<Moved> {
        if revision == "-" {
            return self.checkout(&self.previous_head()?);
        }
        let line = match self.branch_named(revision)? {
            Some(name) => Line::Branch(name.to_owned()),
            None if revision == "HEAD" || self.line().branch() == Some(revision) => {
                self.line().clone()
            }
            None => Line::Detached,
        };
        let tip = self.resolve(revision)?;
        if self.head()? == Line::Detached
            && revision != "HEAD"
            && !self.queue(&Line::Detached)?.is_empty()
        {
            return Err(Error::invalid(
                "the detached HEAD has a queue, which has no branch to stay with",
            )
            .with_hint("commit it, `convo checkout -b NAME` to keep it, or `convo queue clear`"));
        }
        self.set_command(match line.branch() {
            Some(name) => format!("checkout {name}"),
            None => format!("checkout turn {}", tip.as_ref().map_or(0, StoredCommit::number)),
        });
        self.switch(line, tip)
    }

    pub fn checkout_new(&mut self, name: &str, revision: &str) -> Result<Moved> {
        let (line, tip) =
            (Line::Branch(name.to_owned()), self.create_branch(name, revision, false)?.tip);
        self.set_command(format!("checkout -b {name}"));
        if *self.line() == Line::Detached {
            // This names the branch that had no name, so its queue comes along.
            self.set_queue(&line, self.queue(&Line::Detached)?.then(self.queue(&line)?))?;
            self.set_queue(&Line::Detached, Queue::default())?;
        }
        self.switch(line, tip)
    }

    /// A revision for it. A detached HEAD that only moved on has not switched.
    fn previous_head(&self) -> Result<String> {
        for operation in self.operations_of(RefName::head())? {
            let change = operation?.refs.into_iter().find(|change| change.name == RefName::head());
            if let Some(RefChange { old: Some(old), new: Some(new), .. }) = change
                && old.data != new.data
            {
                return Ok(match old.id::<()>() {
                    Some(detached) => detached.to_string(),
                    None if old.data.is_empty() => "0".to_owned(),
                    None => format!("{}@", old.text()),
                });
            }
        }
        Err(Error::not_found("HEAD has not been anywhere else")
            .with_hint("`convo branch` lists the branches"))
    }

    /// Points HEAD at `line`, whose tip is `tip`.
    pub fn switch(&mut self, line: Line, tip: Option<StoredCommit>) -> Result<Moved> {
        let abandoned = match self.head()? {
            Line::Detached => self.leave(&Line::Detached, tip.as_ref())?,
            Line::Branch(_) => None,
        };
        match line {
            Line::Detached => self.detach_head(tip.as_ref().map(|commit| commit.id)),
            Line::Branch(ref name) => self.set_head(name)?,
        }
        Ok(Moved { line, tip, abandoned })
    }
}
