//! An agent waits for its hook and may obey how that ends, so a hook must neither hang nor crash.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use crate::{Error, Result};

/// As much as a main thread has.
const STACK_BYTES: usize = 8 << 20;

/// Runs `work`, and fails if it panics or outlasts `patience`. Late work goes on until the process ends.
pub fn guarded(
    patience: Duration,
    work: impl FnOnce() -> Result<()> + Send + 'static,
) -> Result<()> {
    let (finish, finished) = mpsc::channel();
    let worker =
        thread::Builder::new().stack_size(STACK_BYTES).spawn(move || drop(finish.send(work())))?;
    finished.recv_timeout(patience).unwrap_or_else(|failure| {
        Err(Error::io(match failure {
            RecvTimeoutError::Timeout => format!("gave up after {patience:?}"),
            RecvTimeoutError::Disconnected => {
                let panic = worker.join().expect_err("only a panic leaves no outcome");
                let text = panic.downcast_ref::<String>().map(String::as_str);
                format!("convo panicked: {}", text.or(panic.downcast_ref().copied()).unwrap_or(""))
            }
        }))
    })
}
