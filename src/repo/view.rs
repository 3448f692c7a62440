//! Reads refs. A view reads each ref once, so it never sees one change.

use std::cell::RefCell;

use super::config::Config;
use super::refs::RefRow;
use super::{Line, RefName, RefValue, Repo, check_name};
use crate::Result;
use crate::object::{CommitId, IdMap};
use crate::store::purged::Purged;
use crate::store::{Epoch, Store, StoredCommit, Writer};

pub struct View<'repo> {
    repo: &'repo Repo,
    pub(super) objects: Writer,
    pub(super) line: Line,
    /// Each ref as it was first read. A transaction expects them all to stay so.
    pub(super) rows: RefCell<IdMap<RefName, RefRow>>,
    /// What a transaction has set. Empty otherwise.
    pub(super) changes: IdMap<RefName, Option<RefValue>>,
}

/// A branch, a tag or an abandoned tip.
#[derive(Clone, Debug)]
pub struct Named {
    pub name: String,
    pub tip: Option<CommitId>,
    /// A tag's message, or the branch that left an abandoned tip.
    pub note: String,
}

impl Repo {
    pub fn view(&self) -> Result<View<'_>> {
        let named = self.settings.branch.clone().map(Line::Branch);
        named.as_ref().and_then(Line::branch).map(check_name).transpose()?;
        let mut names = vec![RefName::config()];
        match &named {
            Some(line) => names.extend([line.tip_ref(), line.queue_ref()]),
            None => names.push(RefName::head()),
        }
        let keys: Vec<_> = names.iter().map(RefName::key).chain([Epoch::key()]).collect();
        let mut values = self.store.engine().get_many(&keys)?;
        let epoch = Epoch::from_stored(values.pop().flatten())?;
        let rows = names
            .into_iter()
            .zip(values)
            .map(|(name, value)| Ok((name.clone(), RefRow::decode(&name, value)?)));
        let rows: IdMap<_, _> = rows.collect::<Result<_>>()?;
        self.check_started(&rows)?;
        let line = named.unwrap_or_else(|| line_of(rows[&RefName::head()].value.as_ref()));
        let objects = self.store.writer(epoch, line.branch().unwrap_or_default());
        Ok(View { repo: self, objects, line, rows: RefCell::new(rows), changes: IdMap::default() })
    }

    /// A row whose key is damaged is simply not found. But a store has both HEAD and settings from its start.
    fn check_started(&self, rows: &IdMap<RefName, RefRow>) -> Result<()> {
        let (head, config) = (RefName::head(), RefName::config());
        let has_config = rows[&config].stored.is_some();
        let has_head = match rows.get(&head) {
            Some(row) => row.stored.is_some(),
            None => has_config || self.store.engine().get(&head.key())?.is_some(),
        };
        match (has_head, has_config) {
            (true, false) => Err(config.damaged()),
            (false, true) => Err(head.damaged()),
            _ => Ok(()),
        }
    }

    /// A view whose objects can be written, once any `gc` has ended its pause.
    pub(super) fn writable_view(&self) -> Result<View<'_>> {
        loop {
            let view = self.view()?;
            if !view.objects.began_in().is_paused() {
                return Ok(view);
            }
            self.store.wait_out(view.objects.began_in())?;
        }
    }
}

/// Where a value of HEAD points.
fn line_of(head: Option<&RefValue>) -> Line {
    head.filter(|head| !head.data.is_empty())
        .map_or(Line::Detached, |head| Line::Branch(head.text()))
}

impl<'repo> View<'repo> {
    pub fn repo(&self) -> &'repo Repo {
        self.repo
    }

    pub fn store(&self) -> &Store {
        &self.objects
    }

    /// What this store keeps out of everything that is written.
    pub fn purged(&self) -> &Purged {
        self.objects.purged()
    }

    /// The current branch: the one in the settings, or else HEAD's when the view was made.
    pub fn line(&self) -> &Line {
        &self.line
    }

    /// The current branch's last turn.
    pub fn tip(&self) -> Result<Option<StoredCommit>> {
        self.tip_of(&self.line)
    }

    /// A branch that does not exist has no turns.
    pub fn tip_of(&self, line: &Line) -> Result<Option<StoredCommit>> {
        self.store().tip(self.tip_id(line)?)
    }

    pub fn tip_id(&self, line: &Line) -> Result<Option<CommitId>> {
        Ok(self.get(&line.tip_ref())?.and_then(|value| value.id()))
    }

    /// Where HEAD points, whatever the settings say.
    pub fn head(&self) -> Result<Line> {
        Ok(line_of(self.get(&RefName::head())?.as_ref()))
    }

    pub fn has_branch(&self, name: &str) -> Result<bool> {
        Ok(self.get(&RefName::branch(name))?.is_some())
    }

    /// Whether the current branch is a name that nothing has used yet, and not the one that HEAD awaits.
    pub fn is_line_unknown(&self) -> Result<bool> {
        let Some(name) = self.line.branch() else { return Ok(false) };
        Ok(!self.has_branch(name)?
            && self.get(&self.line.queue_ref())?.is_none()
            && self.head()? != self.line)
    }

    /// Whether the current branch has neither a turn nor a queue.
    pub fn is_line_empty(&self) -> Result<bool> {
        Ok(self.tip_id(&self.line)?.is_none() && self.queue(&self.line)?.is_empty())
    }

    /// Fails, with the nearest name, if the current branch is unknown.
    pub fn check_line(&self) -> Result<()> {
        match self.line.branch() {
            Some(name) if self.is_line_unknown()? => Err(self.unknown_name("branch", name)?),
            _ => Ok(()),
        }
    }

    pub fn config(&self) -> Result<Config> {
        Config::decode(self.get(&RefName::config())?.as_ref())
    }

    pub fn author(&self) -> Result<Option<String>> {
        Ok(self.repo.settings.author.clone().or(self.config()?.user_name()))
    }

    pub fn get(&self, name: &RefName) -> Result<Option<RefValue>> {
        let masked = name.masked(self.purged());
        let name = masked.as_ref().unwrap_or(name);
        match self.changes.get(name) {
            Some(value) => Ok(value.clone()),
            None => Ok(self.row(name)?.value),
        }
    }

    /// Reads these refs in one call to the engine, so that [`Self::get`] need not.
    pub fn prefetch(&self, names: impl IntoIterator<Item = RefName>) -> Result<()> {
        let mut rows = self.rows.borrow_mut();
        let unread: Vec<_> = names.into_iter().filter(|name| !rows.contains_key(name)).collect();
        if !unread.is_empty() {
            let tip = rows.get(&self.line.tip_ref()).and_then(|row| row.value.as_ref()?.id());
            let values = self
                .objects
                .get_with_lane(&Vec::from_iter(unread.iter().map(RefName::key)), tip)?;
            for (name, value) in unread.into_iter().zip(values) {
                // HEAD's branch has a row even while it has no turns.
                let head = rows.get(&RefName::head()).map(|head| head.value.as_ref());
                if value.is_none() && head.is_some_and(|head| line_of(head).tip_ref() == name) {
                    return Err(name.damaged());
                }
                let row = RefRow::decode(&name, value)?;
                rows.insert(name, row);
            }
        }
        Ok(())
    }

    /// The stored refs of a namespace whose names start with `prefix`, in order. A transaction's own
    /// changes are not among them, and it does not notice when they move.
    pub fn list(&self, namespace: &str, prefix: &str) -> Result<Vec<(RefName, RefValue)>> {
        self.list_from(&RefName::new(namespace, prefix))
    }

    /// Every stored ref.
    pub fn all_refs(&self) -> Result<Vec<(RefName, RefValue)>> {
        self.list_from(&RefName::all())
    }

    pub fn branches(&self) -> Result<Vec<Named>> {
        self.branches_under("")
    }

    /// The branches whose names start with `prefix`.
    pub fn branches_under(&self, prefix: &str) -> Result<Vec<Named>> {
        self.named(RefName::BRANCH, prefix)
    }

    pub fn tags(&self) -> Result<Vec<Named>> {
        self.named(RefName::TAG, "")
    }

    /// The branches, the tags and a detached HEAD: all that keeps a turn from being abandoned.
    pub fn live(&self) -> Result<Vec<Named>> {
        let head = self.tip_id(&Line::Detached)?.map(|tip| Named {
            name: "HEAD".to_owned(),
            tip: Some(tip),
            note: String::new(),
        });
        Ok(self.branches()?.into_iter().chain(self.tags()?).chain(head).collect())
    }

    /// The tips that resets and deletions left behind. A branch may have come to hold some of them since.
    pub fn abandoned(&self) -> Result<Vec<Named>> {
        self.named(RefName::ABANDONED, "")
    }

    pub(super) fn row(&self, name: &RefName) -> Result<RefRow> {
        self.prefetch([name.clone()])?;
        Ok(self.rows.borrow()[name].clone())
    }

    fn list_from(&self, prefix: &RefName) -> Result<Vec<(RefName, RefValue)>> {
        let rows = RefRow::read_all(self.store(), prefix)?.into_iter();
        Ok(rows.filter_map(|(name, row)| Some((name, row.value?))).collect())
    }

    fn named(&self, namespace: &str, prefix: &str) -> Result<Vec<Named>> {
        let named = |(name, value): (RefName, RefValue)| Named {
            name: name.name().to_owned(),
            tip: value.id(),
            note: value.text(),
        };
        Ok(self.list(namespace, prefix)?.into_iter().map(named).collect())
    }
}
