//! An engine that costs no system call.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use convo::Result;
use convo::store::engine::{
    Applied, Batch, Engine, JOURNAL, Key, Range, Row, journal_key, journal_number,
};

/// A clone shares its rows.
#[derive(Clone, Default)]
pub struct Memory(pub Arc<Mutex<BTreeMap<Key, Vec<u8>>>>);

impl Memory {
    pub fn copy(&self) -> Self {
        Self(Arc::new(self.0.lock().unwrap().clone().into()))
    }
}

impl Engine for Memory {
    fn get_many(&self, keys: &[Key]) -> Result<Vec<Option<Vec<u8>>>> {
        let rows = self.0.lock().unwrap();
        Ok(keys.iter().map(|key| rows.get(key).cloned()).collect())
    }

    fn scan(&self, ranges: &[Range]) -> Result<Vec<Vec<Row>>> {
        let rows = self.0.lock().unwrap();
        let scan = |range: &Range| {
            let mut found = rows.range(range.start.clone()..range.end.clone());
            let next = || if range.descending { found.next_back() } else { found.next() };
            let found = std::iter::from_fn(next).take(range.limit);
            found.map(|(key, value)| (key.clone(), value.clone())).collect()
        };
        Ok(ranges.iter().map(scan).collect())
    }

    fn apply(&self, batch: &Batch) -> Result<Applied> {
        let mut rows = self.0.lock().unwrap();
        if batch.expected.iter().any(|(key, value)| rows.get(key) != value.as_ref()) {
            return Ok(Applied::Stale);
        }
        let mut number = 0;
        if let Some(entry) = &batch.entry {
            let last = rows.range(vec![JOURNAL]..vec![JOURNAL + 1]).next_back();
            number = last.map_or(Ok(0), |(key, _)| journal_number(key))? + 1;
            rows.insert(journal_key(number), entry.clone());
        }
        for (key, write) in &batch.writes {
            match write.value(number) {
                Some(value) => rows.insert(key.clone(), value.into_owned()),
                None => rows.remove(key),
            };
        }
        Ok(Applied::Done(number))
    }

    fn compact(&self) -> Result<()> {
        Ok(())
    }
}
