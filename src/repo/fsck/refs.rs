//! Holds the refs against the operation log, which has the last value of each.

use std::collections::BTreeSet;

use super::Checked;
use crate::Result;
use crate::object::{Id, IdMap, IdSet};
use crate::repo::refs::RefRow;
use crate::repo::{Operation, RefName, RefValue, Repo, names};
use crate::store::engine::{Batch, Range, Write};

pub type Refs = Vec<(RefName, RefValue)>;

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
        let mut rows = IdMap::from_iter(log.keys().map(|name| (name.key(), None)));
        let stored = self.store.engine().rows(Range::prefix(&RefName::all().key()))?;
        rows.extend(stored.into_iter().map(|(key, row)| (key, Some(row))));

        let (mut refs, mut doubted) = (Refs::new(), Vec::new());
        for (key, stored) in rows {
            let name = RefName::from_key(&key);
            match RefRow::decode(&name, stored.clone()) {
                Ok(row) if !log.get(&name).is_some_and(|logged| logged.belies(&name, &row)) => {
                    refs.extend(row.value.map(|value| (name, value)));
                }
                _ => doubted.push((name, key, stored)),
            }
        }
        // A writer may have come between the two reads.
        let later = if doubted.is_empty() { Log::default() } else { self.read_log(wanted)? };
        let mut restored = 0;
        for (name, key, stored) in doubted {
            let logged = later.get(&name);
            refs.extend(logged.and_then(|logged| Some((name.clone(), logged.value.clone()?))));
            if logged != log.get(&name) {
                continue;
            }
            let write = logged.map_or(Write::Delete, |Logged { operation, value, .. }| {
                Write::Put(RefRow::encode_numbered(&name, value.as_ref(), *operation))
            });
            let expected = vec![(key.clone(), stored)];
            let written =
                self.store.repair(Batch { expected, writes: vec![(key, write)], entry: None })?;
            match logged {
                Some(_) => restored += written,
                None => checked.damage.push(format!(
                    "a ref that reads as {name} was dropped: no operation has that name, or its value"
                )),
            }
        }
        checked.note_repairs(restored, "refs, from the operation log");
        checked.note_repairs(self.rebuild_names()?, "rows of the index of names");
        wanted.extend(refs.iter().flat_map(|(_, value)| &value.ids));
        refs.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(refs)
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

impl Logged {
    /// Whether a row that passes its own check, or the lack of one, is wrong all the same.
    fn belies(&self, name: &RefName, row: &RefRow) -> bool {
        match row.stored {
            // The check does not cover the number, which the engine adds.
            Some(_) => {
                self.is_certain && row.value == self.value && row.operation != self.operation
            }
            // A purge masks the name of a deleted branch in the log, and removes its row.
            None if name.is_lasting() => self.value.is_some() || !name.name().contains('*'),
            None => self.is_certain && self.value.is_some(),
        }
    }
}

impl RefName {
    /// Whether its row is never removed.
    fn is_lasting(&self) -> bool {
        self.namespace() == Self::BRANCH || [Self::head(), Self::config()].contains(self)
    }
}
