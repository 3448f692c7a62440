//! Shares jobs among threads that last only as long as the jobs, and of which the caller is one. That
//! costs a short command less than waking a pool, and leaves rayon's threads free to compress.

use std::sync::{Mutex, PoisonError};

use crate::Result;

/// How many items of a walk a thread takes at a time. No thread is started for fewer.
const BATCH: usize = 512;
/// More threads than this would only wait for the engine.
const MOST_READERS: usize = 4;

/// How many threads to read with, for so many jobs.
pub fn for_jobs(count: usize) -> usize {
    if count < 2 {
        return 1;
    }
    std::thread::available_parallelism().map_or(1, usize::from).min(count).min(MOST_READERS)
}

/// Passes each item of a walk to `visit`, and returns all that it pushed, in the order of the walk.
/// The threads take turns at walking, so each finds its batch in its own cache.
pub fn survey<T, R: Send>(
    mut walk: impl Iterator<Item = Result<T>> + Send,
    visit: impl Fn(T, &mut Vec<R>) -> Result<()> + Sync,
) -> Result<impl Iterator<Item = R>> {
    let mut first = Vec::new();
    let mut count = 0;
    for item in walk.by_ref().take(BATCH) {
        visit(item?, &mut first)?;
        count += 1;
    }
    let mut batches = vec![first];
    if count == BATCH {
        let next_batch = || {
            let mut batch = Vec::with_capacity(BATCH);
            batch.extend(walk.by_ref().take(BATCH));
            (!batch.is_empty()).then_some(batch)
        };
        let work = |batch: Vec<Result<T>>| {
            let mut results = Vec::new();
            batch.into_iter().try_for_each(|item| visit(item?, &mut results))?;
            Ok(results)
        };
        batches.extend(map(for_jobs(usize::MAX), std::iter::from_fn(next_batch), work)?);
    }
    Ok(batches.into_iter().flatten())
}

/// As [`share`], for jobs that each have a result. The results are in the order of the jobs.
pub fn map<Job, R: Send>(
    threads: usize,
    jobs: impl Iterator<Item = Job> + Send,
    work: impl Fn(Job) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let numbered = |done: &mut Vec<_>, (number, job)| work(job).map(|one| done.push((number, one)));
    let mut done =
        Vec::from_iter(share(threads, jobs.enumerate(), Vec::new, numbered)?.into_iter().flatten());
    done.sort_unstable_by_key(|(number, _)| *number);
    Ok(done.into_iter().map(|(_, result)| result).collect())
}

/// Does every job, on `threads` threads of which this is one. Each thread has a state that `start`
/// makes, and these are returned. A failure drops the jobs that have not begun.
pub fn share<Job, State: Send>(
    threads: usize,
    jobs: impl Iterator<Item = Job> + Send,
    start: impl Fn() -> State + Sync,
    work: impl Fn(&mut State, Job) -> Result<()> + Sync,
) -> Result<Vec<State>> {
    let jobs = Mutex::new(Some(jobs));
    let lock = || jobs.lock().unwrap_or_else(PoisonError::into_inner);
    let next = || lock().as_mut()?.next();
    let run = || {
        let mut state = start();
        while let Some(job) = next() {
            work(&mut state, job).inspect_err(|_| *lock() = None)?;
        }
        Ok(state)
    };
    std::thread::scope(|scope| {
        let others: Vec<_> = (1..threads).map(|_| scope.spawn(run)).collect();
        let own = run();
        let others = others
            .into_iter()
            .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        std::iter::once(own).chain(others).collect()
    })
}
