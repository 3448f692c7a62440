//! Holds the refs against the operation log, which has the last value of each until it expires. After
//! that, the index of names still knows where each branch and tag stood.

use std::collections::BTreeSet;

use super::Checked;
use crate::Result;
use crate::object::{CommitId, Id, IdMap, IdSet};
use crate::repo::config::Config;
use crate::repo::refs::RefRow;
use crate::repo::{FIRST_BRANCH, Operation, RefName, RefValue, Repo, names};
use crate::store::engine::{Batch, Key, Range, Write};

pub type Refs = Vec<(RefName, RefValue)>;

/// What is stored under each ref's key, if anything.
type Rows = IdMap<Key, Option<Vec<u8>>>;

/// What the log says of each ref.
type Log = IdMap<RefName, Logged>;

#[derive(PartialEq)]
struct Logged {
    operation: u64,
    value: Option<RefValue>,
    /// No later operation, which may have changed the ref again, has been lost.
    is_certain: bool,
}

impl Repo {
    /// Mends the refs and returns them. What they and the operations name is added to `wanted`.
    pub(super) fn check_refs(&self, wanted: &mut IdSet<Id>, checked: &mut Checked) -> Result<Refs> {
        let log = self.read_log(wanted)?;
        let expected = log.keys().cloned().chain([RefName::head(), RefName::config()]);
        let mut rows = Rows::from_iter(expected.map(|name| (name.key(), None)));
        let stored = self.store.engine().rows(Range::prefix(&RefName::all().key()))?;
        rows.extend(stored.into_iter().map(|(key, row)| (key, Some(row))));
        let is_doubted = |(key, stored): &(&Key, &Option<Vec<u8>>)| {
            let name = RefName::from_key(key);
            let row = RefRow::decode(&name, Option::clone(stored));
            row.map_or(true, |row| is_wrong(&name, &row, log.get(&name)))
        };
        let doubted =
            BTreeSet::from_iter(rows.iter().filter(is_doubted).map(|(key, _)| key.clone()));
        if !doubted.is_empty() || checked.may_lack_refs {
            self.mend_refs(doubted, rows, &log, checked)?;
        }
        self.give_head_its_branch()?;
        checked.note_repairs(self.rebuild_names()?, "rows of the index of names");
        let refs = self.view()?.all_refs()?;
        wanted.extend(refs.iter().flat_map(|(_, value)| &value.ids));
        Ok(refs)
    }

    /// Writes the `doubted` rows anew, and those that only the index of names still knows of.
    fn mend_refs(
        &self,
        mut doubted: BTreeSet<Key>,
        mut rows: Rows,
        log: &Log,
        checked: &mut Checked,
    ) -> Result<()> {
        let indexed = names::tips(&self.store)?;
        let is_missing = |key: &Key| rows.get(key).is_none_or(Option::is_none);
        doubted.extend(indexed.keys().map(RefName::key).filter(is_missing));
        // A writer may have come between the reading of the log and that of the rows.
        let (later, mut restored) = (self.read_log(&mut IdSet::default())?, 0);
        for key in doubted {
            let name = RefName::from_key(&key);
            if later.get(&name) == log.get(&name) {
                let write = mend(&name, log.get(&name), indexed.get(&name).copied(), checked);
                let is_put = !matches!(write, Write::Delete);
                let expected = vec![(key.clone(), rows.remove(&key).flatten())];
                let batch = Batch { expected, writes: vec![(key, write)], entry: None };
                restored += self.store.repair(batch)? * usize::from(is_put);
            }
        }
        checked.note_repairs(restored, "refs");
        Ok(())
    }

    /// Makes it an empty one if nothing is left of it.
    fn give_head_its_branch(&self) -> Result<()> {
        let name = self.view()?.head()?.tip_ref();
        let writes = vec![(name.key(), Write::Put(RefRow::encode_numbered(&name, None, 0)))];
        if self.store.engine().get(&name.key())?.is_none() {
            self.store.repair(Batch { expected: vec![(name.key(), None)], writes, entry: None })?;
        }
        Ok(())
    }

    fn read_log(&self, wanted: &mut IdSet<Id>) -> Result<Log> {
        let (mut log, mut is_certain) = (Log::default(), true);
        for entry in self.store.journal() {
            let Some(operation) = Operation::from_entry(entry?)? else {
                is_certain = false;
                continue;
            };
            wanted.extend(operation.objects().map(|reference| reference.id));
            for change in operation.refs {
                let logged = Logged { operation: operation.number, value: change.new, is_certain };
                log.entry(change.name).or_insert(logged);
            }
        }
        Ok(log)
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
}

/// Whether a row that passes its own check, or the lack of one, is wrong all the same.
fn is_wrong(name: &RefName, row: &RefRow, logged: Option<&Logged>) -> bool {
    let certain = logged.filter(|logged| logged.is_certain);
    match row.stored {
        // The check does not cover the number, which the engine adds.
        Some(_) => {
            certain.is_some_and(|log| log.value == row.value && log.operation != row.operation)
        }
        // A deleted branch keeps its row, so the lack of one is damage whatever came later.
        None if name.namespace() == RefName::BRANCH => {
            logged.is_some_and(|log| log.value.is_some())
        }
        None => first_value(name).is_some() || certain.is_some_and(|log| log.value.is_some()),
    }
}

/// The row for a damaged ref. `indexed` is the commit that the index of names has for it.
fn mend(
    name: &RefName,
    logged: Option<&Logged>,
    indexed: Option<CommitId>,
    checked: &mut Checked,
) -> Write {
    let put = |value: Option<&RefValue>, operation| {
        Write::Put(RefRow::encode_numbered(name, value, operation))
    };
    let (write, outcome) = match (logged, indexed, first_value(name)) {
        (Some(Logged { operation, value, is_certain: true }), ..) => {
            return put(value.as_ref(), *operation);
        }
        (_, Some(commit), _) => {
            let is_tag = name.namespace() == RefName::TAG;
            checked
                .damage
                .extend(is_tag.then(|| format!("the ref {name} is back, without any message")));
            return put(Some(&RefValue::to(commit)), 0);
        }
        (Some(Logged { value, .. }), ..) => {
            (put(value.as_ref(), 0), "has an earlier value, which may not be its last")
        }
        (None, _, Some(first)) => (put(Some(&first), 0), "is as in a new store"),
        (None, None, None) => (Write::Delete, "was dropped, since nothing tells its value"),
    };
    checked.may_lack_refs = true;
    checked.damage.push(format!("the ref {name} {outcome}"));
    write
}

/// What a new store has in a ref that no store can be without.
fn first_value(name: &RefName) -> Option<RefValue> {
    let head = (*name == RefName::head()).then(|| RefValue::default().with_data(FIRST_BRANCH));
    head.or((*name == RefName::config()).then(|| Config::default().encode()))
}
