//! `gc` repacks the store, and with an age also forgets old operations and frees what only they reach.

use std::time::Duration;

use walkdir::WalkDir;

use super::{Operation, Purpose, RefName, RefValue, Repo, Transaction};
use crate::Result;
use crate::object::{Id, IdMap, Reference, Strength, Time, codec};
use crate::store::Collector;

/// What a collection left.
#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct Collected {
    pub objects: usize,
    pub expired_operations: usize,
}

impl Repo {
    /// The numbers of the operations that [`Self::gc`] would forget, newest first.
    pub fn expiring(&self, age: Duration) -> Result<Vec<u64>> {
        let (cutoff, mut numbers) = (self.cutoff(age), Vec::new());
        for operation in self.view()?.operations() {
            match operation? {
                operation if operation.time <= cutoff => numbers.push(operation.number),
                // The log is cut at one place, which a clock that ran backwards must not move up.
                _ => numbers.clear(),
            }
        }
        Ok(numbers)
    }

    /// Repacks everything. With `expire`, operations older than that are forgotten first, along with
    /// the turns and files that nothing else leads to. Others may go on writing meanwhile.
    pub fn gc(&self, expire: Option<Duration>) -> Result<Collected> {
        let expiring = expire.map_or(Ok(Vec::new()), |age| self.expiring(age))?;
        let (expired_operations, last_expired) =
            (expiring.len(), expiring.first().copied().unwrap_or(0));
        if expired_operations > 0 {
            // The last operation numbers the next, so there must be one that names no old object.
            self.transact("gc --expire", |tx| {
                tx.set_purpose(Purpose::Recording);
                tx.count_in("expired", expired_operations)
            })?;
        }
        let collector = self.store.collector(expire.is_none())?;
        collector
            .rewrite_journal(|(number, bytes)| Ok((number > last_expired).then_some(bytes)))?;
        let objects = self.collect(collector)?;
        Ok(Collected { objects, expired_operations })
    }

    /// The size of the store's folder, if it has one. SQLite's shared memory holds no data, and is
    /// there only while the store is open.
    pub fn disk_bytes(&self) -> Option<u64> {
        let size = |folder| {
            let entries = WalkDir::new(folder).into_iter().flatten();
            let kept =
                entries.filter(|entry| !entry.file_name().as_encoded_bytes().ends_with(b"-shm"));
            kept.flat_map(|entry| entry.metadata())
        };
        self.folder()
            .map(|folder| size(folder).filter(|file| file.is_file()).map(|file| file.len()).sum())
    }

    /// Keeps what refs and operations lead to, and frees the rest.
    pub(super) fn collect(&self, mut collector: Collector) -> Result<usize> {
        let view = self.view()?;
        let seen = collector.settled;
        let refs = view.all_refs()?;
        let branches = refs.iter().filter(|(name, _)| name.namespace() == RefName::BRANCH);
        let ranks: IdMap<Option<Id>, usize> = branches.map(|(_, tip)| tip.id()).zip(1..).collect();
        let mut values = Vec::from_iter(refs.iter().map(|(name, value)| value.objects(name)));
        // Conversations go in the order of their names, which is how they are listed and searched. A
        // source goes first with its conversation, so that they share frames.
        let rank = |ids: &[Reference]| ranks.get(&ids.first().map(|first| first.id)).copied();
        values.sort_by_cached_key(|ids| match (rank(ids), ids.len() > 1) {
            (Some(rank), has_source) => (rank, !has_source),
            (None, has_source) => (if has_source { 0 } else { usize::MAX }, false),
        });
        values.into_iter().try_for_each(|ids| collector.keep(ids))?;
        view.operations().try_for_each(|operation| collector.keep(operation?.objects()))?;
        let objects = collector.finish(|collector| {
            let mut later = view
                .operations()
                .take_while(|operation| !operation.as_ref().is_ok_and(|o| o.number <= seen));
            later.try_for_each(|operation| collector.keep(operation?.objects()))
        })?;
        self.store.engine().compact()?;
        Ok(objects)
    }

    fn cutoff(&self, age: Duration) -> Time {
        Time(self.now().0.saturating_sub(i64::try_from(age.as_millis()).unwrap_or(i64::MAX)))
    }
}

impl Operation {
    /// The objects that taking this back, or redoing it, would need.
    pub(super) fn objects(&self) -> impl Iterator<Item = Reference> {
        let files = self
            .files
            .iter()
            .flat_map(|files| [files.before, files.after])
            .map(|id| Strength::Files.to(id));
        let values = self.refs.iter().flat_map(|change| {
            change.old.iter().chain(&change.new).flat_map(|value| value.objects(&change.name))
        });
        values.chain(files)
    }
}

impl RefValue {
    pub(super) fn objects(&self, name: &RefName) -> Vec<Reference> {
        let strength =
            if *name == RefName::baseline() { Strength::Files } else { Strength::Strong };
        self.ids.iter().map(|&id| strength.to(id)).collect()
    }
}

impl Transaction<'_> {
    /// Adds to one of upkeep's running totals, which gives it an operation that names no object.
    pub(super) fn count_in(&mut self, total: &str, amount: usize) -> Result<()> {
        let name = RefName::upkeep(total);
        let before: usize = self.get(&name)?.map_or(Ok(0), |value| codec::decode(&value.data))?;
        self.set(name, Some(RefValue::default().with_data(codec::encode(&(before + amount)))));
        Ok(())
    }
}
