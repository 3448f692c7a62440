//! Reads commits on a second thread, so that a long walk keeps two cores busy.

use std::sync::mpsc;

/// Fewer items than this are not worth a thread, or a message between threads.
const BATCH: usize = 256;
const BATCHES_AHEAD: usize = 16;

/// Hands `take` the items in batches. After the first batch they are made on another thread meanwhile.
pub fn pipelined<T: Send, R>(
    mut items: impl Iterator<Item = T> + Send,
    take: impl FnOnce(&mut (dyn Iterator<Item = Vec<T>> + Send)) -> R,
) -> R {
    let mut next_batch = move || {
        let mut batch = Vec::with_capacity(items.size_hint().1.unwrap_or(BATCH).min(BATCH));
        batch.extend(items.by_ref().take(BATCH));
        batch
    };
    let first = next_batch();
    if first.len() < BATCH {
        return take(&mut std::iter::once(first));
    }
    std::thread::scope(|scope| {
        let (sender, later) = mpsc::sync_channel(BATCHES_AHEAD);
        let mut batches = std::iter::repeat_with(next_batch).take_while(|batch| !batch.is_empty());
        scope.spawn(move || batches.try_for_each(|batch| sender.send(batch).ok()));
        take(&mut std::iter::once(first).chain(later))
    })
}
