//! `branch`: makes, moves, renames and deletes branches.

use super::Moved;
use crate::repo::{Line, RefName, Transaction, check_name};
use crate::{Error, Repo, Result};

impl Repo {
    /// Makes a branch at `revision`. With `force`, an existing one moves there.
    pub fn create_branch(&self, name: &str, revision: &str, force: bool) -> Result<Moved> {
        self.transact(&format!("branch {name}"), |tx| tx.create_branch(name, revision, force))
    }

    /// Deletes a branch, and leaves its turns as an abandoned tip. A branch with a queue takes `force`.
    pub fn delete_branch(&self, name: &str, force: bool) -> Result<Moved> {
        self.transact("branch -d", |tx| tx.delete_branch(name, force))
    }

    /// Renames a branch, or with `None` the current one. With `force`, it may replace another.
    pub fn rename_branch(&self, old: Option<&str>, new: &str, force: bool) -> Result<Moved> {
        self.transact("branch -m", |tx| {
            let from = match old {
                Some(name) => tx.existing_branch(name)?,
                None => tx.check_line().map(|()| tx.line().clone())?,
            };
            let (to, tip) = (Line::Branch(new.to_owned()), tx.tip_of(&from)?);
            if from == to {
                return Ok(Moved { line: to, tip, abandoned: None });
            }
            tx.set_command(format!("branch -m {from} {new}"));
            tx.check_new_branch(new, force)?;
            tx.check_expectation(&from)?;
            let abandoned = tx.move_line(&to, tip.as_ref())?;
            tx.set_queue(&to, tx.queue(&to)?.then(tx.queue(&from)?))?;
            let is_head = tx.head()? == from;
            tx.set(from.tip_ref(), None);
            tx.set(from.queue_ref(), None);
            super::import::rename_branch(tx, &from, new)?;
            let left = tx.abandoned()?.into_iter().filter(|left| from.branch() == Some(&left.note));
            left.filter_map(|left| left.tip).for_each(|tip| tx.abandon(tip, &to));
            if is_head {
                tx.set_head(new)?;
            }
            Ok(Moved { line: to, tip, abandoned })
        })
    }
}

impl Transaction<'_> {
    pub fn create_branch(&mut self, name: &str, revision: &str, force: bool) -> Result<Moved> {
        self.check_new_branch(name, force)?;
        let (line, tip) = (Line::Branch(name.to_owned()), self.resolve(revision)?);
        let abandoned = self.move_line(&line, tip.as_ref())?;
        Ok(Moved { line, tip, abandoned })
    }

    /// Deletes all these branches, or none.
    pub fn delete_branches(&mut self, names: &[&str], force: bool) -> Result<Vec<Moved>> {
        let deleted = names.iter().map(|name| self.delete_branch(name, force)).collect();
        self.set_command(format!("branch -d {}", names.join(" ")));
        deleted
    }

    pub fn delete_branch(&mut self, name: &str, force: bool) -> Result<Moved> {
        self.set_command(format!("branch -d {name}"));
        let line = self.existing_branch(name)?;
        if self.head()? == line {
            let cause = format!("HEAD is on {name}");
            return Err(Error::invalid(cause).with_hint("`convo checkout` another branch first"));
        }
        if !force && !self.queue(&line)?.is_empty() {
            let cause = format!("{name} has messages in its queue");
            return Err(
                Error::invalid(cause).with_hint("`convo branch -d -f` deletes them with it")
            );
        }
        let abandoned = self.leave(&line, None)?;
        self.set(line.tip_ref(), None);
        self.set(line.queue_ref(), None);
        Ok(Moved { line, tip: None, abandoned })
    }

    pub(super) fn check_new_branch(&self, name: &str, force: bool) -> Result<()> {
        check_name(name)?;
        self.prefetch([RefName::branch(name), RefName::tag(name)])?;
        if self.get(&RefName::tag(name))?.is_some() {
            return Err(Error::invalid(format!("{name} is already a tag")));
        }
        if !force && self.has_branch(name)? {
            let cause = format!("the branch {name} already exists");
            return Err(Error::invalid(cause).with_hint("`convo branch -f` moves it"));
        }
        Ok(())
    }

    fn existing_branch(&self, name: &str) -> Result<Line> {
        let name = name.strip_suffix('@').unwrap_or(name);
        let line = Line::Branch(name.to_owned());
        if self.has_branch(name)? || self.head()? == line {
            Ok(line)
        } else {
            Err(self.unknown_name("branch", name)?)
        }
    }
}
