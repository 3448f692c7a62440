//! A mirror: every object, ref and operation, so that the copy can take the original's place.
//! Only the passwords of remotes stay behind.

use super::arrival::Arrival;
use super::negotiate::Request;
use super::outgoing::Walk;
use super::peer::{Item, Peer, Sink};
use crate::object::Strength;
use crate::repo::refs::RefRow;
use crate::repo::{Operation, RefName, Repo, names, side_files};
use crate::store::engine::{Applied, JOURNAL, Range, Write};
use crate::store::journal;
use crate::{Error, Result};

impl Repo {
    pub(super) fn send_mirror(&self, sink: Sink) -> Result<()> {
        let view = self.view()?;
        let mut refs = RefRow::read_all(view.store(), &RefName::all())?;
        // The refs were read in one moment, and operations since then do not belong with them.
        let last = refs.iter().map(|(_, row)| row.operation).max().unwrap_or(0);
        let mut walk =
            Walk::new(view.store(), &[Strength::Strong, Strength::Files, Strength::Weak]);
        // Conversations go first, so that their messages stand in their order.
        refs.sort_by_key(|(name, _)| name.namespace() != RefName::BRANCH);
        for (name, row) in refs {
            row.value
                .iter()
                .flat_map(|value| value.objects(&name))
                .try_for_each(|root| walk.send(root, sink))?;
            sink(Item::Ref(name, row.value, row.operation))?;
        }
        for entry in view.store().journal() {
            let entry = entry?;
            if entry.0 <= last {
                Operation::from_entry(entry.clone())?
                    .iter()
                    .flat_map(Operation::objects)
                    .try_for_each(|root| walk.send(root, sink))?;
                sink(Item::Operation(entry))?;
            }
        }
        sink(Item::Purged(view.objects.purged().clone()))
    }

    /// Fills a store that nobody can open yet.
    pub(super) fn take_mirror(&self, peer: &dyn Peer) -> Result<()> {
        let (store, mut arrival) = (self.store(), Arrival::new(self, false)?);
        let epoch = store.epoch()?;
        let (mut batch, mut entries, mut named) = (epoch.batch(), Vec::new(), Vec::new());
        // An earlier attempt may have come this far.
        for start in [RefName::all().key(), vec![names::NAMES], vec![JOURNAL]] {
            let rows = store.engine().rows(Range::prefix(&start))?;
            batch.writes.extend(rows.into_iter().map(|(key, _)| (key, Write::Delete)));
        }
        let mut purged = epoch.purged.clone();
        peer.send(&Request::Mirror, &mut |item| {
            match item {
                Item::Object(object) => arrival.take(object)?,
                Item::Purged(theirs) => purged = theirs,
                Item::Operation(entry) => entries.push(entry),
                Item::Ref(name, value, operation) => {
                    let row = RefRow::encode_numbered(&name, value.as_ref(), operation);
                    batch.writes.push((name.key(), Write::Put(row)));
                    let index = names::index_key(&name, value.as_ref());
                    batch.writes.extend(index.map(|key| (key, Write::Put(Vec::new()))));
                    named.extend(value.into_iter().flat_map(|value| value.ids));
                }
            }
            Ok(())
        })?;
        arrival.finish()?;
        entries.sort();
        batch.writes.extend(journal::rows(&entries)?);
        if store.contains(&named)?.contains(&false) {
            return Err(Error::damaged("a ref names an object that did not arrive"));
        }
        if store.engine().apply(&batch)? == Applied::Stale {
            return Err(Error::conflict("another clone is writing to the same place"));
        }
        if purged != epoch.purged {
            store.set_purged(&epoch.purged, &purged)?;
        }
        let folder = self.folder().filter(|_| !purged.is_empty());
        folder.map_or(Ok(()), |folder| side_files::purge(folder, &purged))
    }
}
