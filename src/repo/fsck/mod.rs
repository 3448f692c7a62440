//! `fsck`: names what is damaged and the turns that it touches, and rebuilds what is derived.

mod affected;

use std::collections::BTreeSet;

use rayon::prelude::*;
use serde::Serialize;

pub use self::affected::Affected;
use super::refs::RefRow;
use super::{Operation, RefName, RefValue, Repo, names, summarize};
use crate::object::{CommitId, Id, IdMap, IdSet};
use crate::store::Inventory;
use crate::store::engine::{Batch, Range, Write};
use crate::workspace::Workspace;
use crate::{ErrorKind, Result};

#[derive(Clone, Debug, Default, Serialize)]
pub struct Checked {
    pub objects: usize,
    /// What is damaged or missing, in words.
    pub damage: Vec<String>,
    pub affected: Vec<Affected>,
    /// What was rebuilt, in words.
    pub repairs: Vec<String>,
}

type Refs = Vec<(RefName, RefValue)>;

impl Repo {
    pub fn fsck(&self) -> Result<Checked> {
        let loss = self.store.engine().accept_loss()?;
        // The stat cache would vouch for files that were stored by what is lost.
        self.folder().filter(|_| loss.is_some()).map(Workspace::forget).transpose()?;
        loop {
            // What a `gc` frees meanwhile would look like damage.
            let epoch = self.store.epoch()?;
            let mut checked = self.check_once()?;
            if checked.damage.is_empty() || self.store.epoch()? == epoch {
                checked.damage.extend(loss);
                return Ok(checked);
            }
        }
    }

    fn check_once(&self) -> Result<Checked> {
        let Inventory { sound, commits, mut wanted, damage, index_repairs } =
            self.store.inventory()?;
        let mut checked = Checked { objects: sound.len(), damage, ..Checked::default() };
        checked.note_repairs(index_repairs, "rows of the object index");
        let refs = self.check_refs(&mut wanted, &mut checked)?;
        checked.note_repairs(self.rebuild_names()?, "rows of the index of names");

        let mut lost = IdSet::default();
        for &id in wanted.difference(&sound) {
            let is_readable =
                self.store.read(id).is_ok_and(|(kind, bytes)| kind.id_of(&bytes) == id);
            if !is_readable
                && !self.store.is_cleaned(id).unwrap_or(false)
                && !self.store.was_left_out(id)?
            {
                lost.insert(id);
            }
        }
        if !lost.is_empty() {
            let example = lost.iter().min().expect("it is not empty").short();
            checked.damage.push(format!(
                "objects that are needed but cannot be read: {}, such as {example}",
                lost.len()
            ));
            checked.affected = affected::trace(&self.store, lost, &refs);
        } else if checked.damage.is_empty() {
            let stale = commits
                .par_iter()
                .filter(|&&id| self.has_right_summary(id).is_ok_and(|is_right| !is_right))
                .count();
            if stale > 0 {
                self.collect(self.store.collector(true)?.rebuilding(summarize))?;
            }
            checked.note_repairs(stale, "summaries of turns");
        }
        Ok(checked)
    }

    /// Reads the refs and the operations, and restores a damaged ref from its last operation.
    fn check_refs(&self, wanted: &mut IdSet<Id>, checked: &mut Checked) -> Result<Refs> {
        let mut logged = IdMap::default();
        for entry in self.store.journal() {
            match entry.and_then(Operation::from_entry) {
                Ok(operation) => {
                    for change in &operation.refs {
                        logged
                            .entry(change.name.clone())
                            .or_insert_with(|| (operation.number, change.new.clone()));
                    }
                    wanted.extend(operation.objects().map(|reference| reference.id));
                }
                Err(error) if error.kind() == ErrorKind::Damaged => {
                    checked.damage.push(format!("the operation log: {error}"))
                }
                Err(error) => return Err(error),
            }
        }
        let (mut refs, mut restored) = (Refs::new(), 0);
        let mut rows: IdMap<_, _> = self
            .store
            .engine()
            .rows(Range::prefix(&RefName::all().key()))?
            .into_iter()
            .map(|(key, row)| (RefName::from_key(&key), Some(row)))
            .collect();
        // Only these are never removed, so only their absence is sure to be damage.
        let lasting = logged.iter().filter(|(name, (_, value))| {
            value.is_some() && (name.namespace() == RefName::BRANCH || **name == RefName::head())
        });
        for (name, _) in lasting {
            rows.entry(name.clone()).or_default();
        }
        for (name, stored) in rows {
            let value = match (RefRow::decode(&name, stored.clone()), logged.remove(&name)) {
                (Ok(row), _) if stored.is_some() => row.value,
                (_, Some((number, value))) => {
                    let row = RefRow::encode_numbered(&name, value.as_ref(), number);
                    let writes = vec![(name.key(), Write::Put(row))];
                    restored += self.store.repair(Batch {
                        expected: vec![(name.key(), stored)],
                        writes,
                        entry: None,
                    })?;
                    value
                }
                (_, None) => {
                    checked.damage.push(format!(
                        "the ref {name} is damaged, and no operation holds its value"
                    ));
                    None
                }
            };
            wanted.extend(value.iter().flat_map(|value| &value.ids));
            refs.extend(value.map(|value| (name, value)));
        }
        checked.note_repairs(restored, "refs, from the operation log");
        refs.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(refs)
    }

    fn rebuild_names(&self) -> Result<usize> {
        let ranges = [Range::prefix(&RefName::all().key()), Range::prefix(&[names::NAMES])];
        let [refs, index] =
            <[_; 2]>::try_from(self.store.engine().scan(&ranges)?).expect("one answer a range");
        let key_of = |(key, row): &(Vec<u8>, Vec<u8>)| {
            let name = RefName::from_key(key);
            names::index_key(&name, RefRow::decode(&name, Some(row.clone())).ok()?.value.as_ref())
        };
        let right: BTreeSet<_> = refs.iter().filter_map(key_of).collect();
        let stored: BTreeSet<_> = index.into_iter().map(|(key, _)| key).collect();
        let write = |key: &Vec<u8>| {
            (key.clone(), if right.contains(key) { Write::Put(Vec::new()) } else { Write::Delete })
        };
        let expected = refs.into_iter().map(|(key, row)| (key, Some(row))).collect();
        self.store.repair(Batch {
            expected,
            writes: right.symmetric_difference(&stored).map(write).collect(),
            entry: None,
        })
    }

    fn has_right_summary(&self, id: CommitId) -> Result<bool> {
        let (store, commit) = (&self.store, self.store.commit(id)?);
        Ok(summarize(
            store,
            store.parent(&commit)?.as_ref(),
            &store.records(&commit)?,
            &commit.facts,
        )? == commit.summary)
    }
}

impl Checked {
    fn note_repairs(&mut self, count: usize, what: &str) {
        self.repairs.extend((count > 0).then(|| format!("{what}: {count}")));
    }
}
