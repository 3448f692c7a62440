//! Shares jobs that wait on the disk among threads of their own, which leaves rayon's free to compress.

use std::sync::{Mutex, PoisonError};

use crate::Result;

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
