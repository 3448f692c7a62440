//! `add` and `queue`: a branch's mailbox, which many processes may fill at once.

use super::paused;
use crate::format::{RESPONSE_KEYS, Supplied, USAGE, join_metadata};
use crate::object::{EntryKind, Record, Role};
use crate::repo::{Purpose, Queue};
use crate::{Error, Repo, Result};

impl Repo {
    /// Queues messages on the current branch, and returns how many entries now wait.
    pub fn add(
        &self,
        supplied: &Supplied,
        channel: Option<&str>,
        labels: &[String],
    ) -> Result<usize> {
        let records = on_channel(&supplied.records, channel, labels);
        self.transact("add", |tx| {
            let line = tx.line().clone();
            let mut queue = tx.queue(&line)?;
            if records.iter().any(paused::is_result) {
                // A result that no call waits for is refused now, while its sender can still hear of it.
                paused::sort(
                    tx.store(),
                    tx.tip()?.as_ref(),
                    queue.records(tx.store())?,
                    records.clone(),
                )?;
            }
            for record in &records {
                tx.objects().put_blob(record.bytes.clone())?;
                queue.entries.push(record.entry());
            }
            // A commit of one channel leaves the queue's metadata, which would then go to another turn.
            if channel.is_none() {
                join_metadata(&mut queue.metadata, supplied.metadata.clone());
            }
            let waiting = queue.entries.len();
            tx.set_purpose(Purpose::Queueing { on_channel: channel.is_some() });
            tx.set_queue(&line, queue)?;
            Ok(waiting)
        })
    }

    /// Removes the queue's entry at `position`, which counts from 1.
    pub fn drop_queued(&self, position: usize, dry_run: bool) -> Result<Record> {
        self.transact_unless(dry_run, &format!("queue drop {position}"), |tx| {
            let line = tx.line().clone();
            let mut queue = tx.queue(&line)?;
            if !(1..=queue.entries.len()).contains(&position) {
                let cause =
                    format!("there is no entry {position}: the queue has {}", queue.entries.len());
                return Err(Error::not_found(cause).with_hint("`convo queue` lists them"));
            }
            let dropped = tx.store().record(queue.entries.remove(position - 1))?;
            queue.metadata.remove(USAGE);
            if queue.entries.iter().all(|entry| entry.kind.role() != Some(Role::Assistant)) {
                queue.metadata.retain(|key, _| !RESPONSE_KEYS.contains(&key.as_str()));
            }
            tx.set_queue(&line, queue)?;
            Ok(dropped)
        })
    }

    /// Empties the queue, and returns how many entries it had.
    pub fn clear_queue(&self, dry_run: bool) -> Result<usize> {
        self.transact_unless(dry_run, "queue clear", |tx| {
            let line = tx.line().clone();
            let entries = tx.queue(&line)?.entries.len();
            tx.set_queue(&line, Queue::default())?;
            Ok(entries)
        })
    }
}

/// The records, with their messages put on a channel and labelled.
pub(super) fn on_channel(
    records: &[Record],
    new_channel: Option<&str>,
    new_labels: &[String],
) -> Vec<Record> {
    let mut records = records.to_vec();
    for record in &mut records {
        if let EntryKind::Message { channel, labels, .. } = &mut record.kind {
            *channel = new_channel.map(str::to_owned).or(channel.take());
            labels.extend_from_slice(new_labels);
        }
    }
    records
}
