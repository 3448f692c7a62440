//! Group commit: the batches that arrive while one is being made durable share the next fsync.
//!
//! There is no writer thread and no timer. A thread that finds nobody writing writes at once, so a lone
//! commit costs what it always did. Otherwise it waits, and the first in line writes for all who wait.

use std::mem;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::{Applied, Batch};
use crate::{Error, Result};

#[derive(Default)]
pub struct Writers(Mutex<Line>);

#[derive(Default)]
struct Line {
    is_writing: bool,
    waiting: Vec<Waiter>,
}

struct Waiter {
    batch: Batch,
    /// Gets the batch's outcome, or `None` when it is this waiter's turn to write.
    wake: SyncSender<Option<Result<Applied>>>,
}

/// The right to write. Dropping it passes it on, even in a panic.
struct Turn<'a>(&'a Writers);

impl Writers {
    /// `write` must judge each batch after those before it, and make them durable together.
    pub fn apply(
        &self,
        batch: &Batch,
        write: impl FnOnce(&[&Batch]) -> Result<Vec<Applied>>,
    ) -> Result<Applied> {
        let mut line = self.line();
        if mem::replace(&mut line.is_writing, true) {
            let (wake, woken) = sync_channel(1);
            line.waiting.push(Waiter { batch: batch.clone(), wake });
            drop(line);
            let word =
                woken.recv().map_err(|_| Error::io("the thread that was writing has failed"))?;
            if let Some(outcome) = word {
                return outcome;
            }
            line = self.line();
        }
        let (turn, others) = (Turn(self), mem::take(&mut line.waiting));
        drop(line);
        let batches = [batch].into_iter().chain(others.iter().map(|other| &other.batch));
        let outcomes = write(&batches.collect::<Vec<_>>());
        drop(turn);
        let outcome =
            |position: usize| outcomes.as_ref().map(|all| all[position]).map_err(Error::clone);
        for (other, position) in others.iter().zip(1..) {
            other.wake(Some(outcome(position)));
        }
        outcome(0)
    }

    fn line(&self) -> MutexGuard<'_, Line> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Waiter {
    fn wake(&self, word: Option<Result<Applied>>) {
        self.wake.send(word).expect("a waiter waits until it is woken");
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let mut line = self.0.line();
        line.is_writing = !line.waiting.is_empty();
        if line.is_writing {
            line.waiting.remove(0).wake(None);
        }
    }
}
