//! Ctrl-C, SIGTERM and SIGHUP end convo at once, which a store survives as it does a crash. Work that
//! would leave something else behind says so here, and only then are the signals caught at all.

use std::io;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use convo::{Error, Result};
use rustix::process::{self, Pid, Signal, WaitId, WaitIdOptions};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

/// The work goes on while its files are removed, so it may have made more by the end of a try.
const TRIES: usize = 100;

/// What stands between a signal and the end of the process.
struct Duties {
    is_deferred: bool,
    child: Option<Pid>,
    tidy: Option<Box<dyn Fn() -> io::Result<()> + Send>>,
}

static DUTIES: Mutex<Duties> = Mutex::new(Duties { is_deferred: false, child: None, tidy: None });

/// The signal that has come, or 0. Its first use starts the catching.
static CAUGHT: LazyLock<Arc<AtomicUsize>> = LazyLock::new(|| {
    let caught = Arc::default();
    // If they cannot be caught, they end the process as they always do.
    let _ = catch(&caught);
    caught
});

/// Runs `work`. If a signal ends the process meanwhile, `tidy` is run first.
pub fn tidying<T>(
    tidy: impl Fn() -> io::Result<()> + Send + 'static,
    work: impl FnOnce() -> T,
) -> T {
    duties().tidy = Some(Box::new(tidy));
    let outcome = work();
    duties().tidy = None;
    outcome
}

/// Runs `work` with a temporary folder, which is removed however it ends.
pub fn in_temporary_folder<T>(work: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
    defer();
    let folder = tempfile::TempDir::with_prefix("convo-").inspect_err(|_| resume())?;
    let path = folder.path().to_owned();
    tidying(
        move || std::fs::remove_dir_all(&path),
        move || {
            resume();
            let folder = folder;
            work(folder.path())
        },
    )
}

/// Runs a command to its end. A signal is passed on to it, and is never taken for its failure.
pub fn status(command: &mut Command) -> io::Result<ExitStatus> {
    let mut child = {
        let mut duties = duties();
        command.spawn().inspect(|child| duties.child = Some(Pid::from_child(child)))?
    };
    let status = child.wait();
    duties().child = None;
    status
}

/// Holds signals back until [`resume`].
pub fn defer() {
    duties().is_deferred = true;
}

pub fn resume() {
    duties().is_deferred = false;
    drop(duties());
}

/// Waits for an editor, to which Ctrl-C may be a key like any other. Another signal becomes a failure,
/// so that what was typed is kept and named.
pub fn while_editing<T>(edit: impl FnOnce() -> Result<T>) -> Result<T> {
    defer();
    let edited = edit();
    let signal = CAUGHT.swap(0, Ordering::SeqCst) as i32;
    resume();
    match signal {
        0 | SIGINT => edited,
        _ => Err(Error::io("convo was told to end, so nothing was changed")),
    }
}

fn catch(caught: &Arc<AtomicUsize>) -> io::Result<()> {
    let heeded =
        Vec::from_iter([SIGINT, SIGTERM, SIGHUP].into_iter().filter(|&one| !is_ignored(one)));
    for &signal in &heeded {
        signal_hook::flag::register_usize(signal, Arc::clone(caught), signal as usize)?;
    }
    let mut signals = Signals::new(heeded)?;
    let watch = move || {
        loop {
            drop(duties());
            signals.wait().for_each(drop);
        }
    };
    std::thread::Builder::new().spawn(watch).map(drop)
}

/// As SIGHUP is under `nohup`.
fn is_ignored(signal: i32) -> bool {
    // SAFETY: all zeroes are a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

/// The duties, unless a signal is due: then the first thread to get here does them and ends the process.
fn duties() -> MutexGuard<'static, Duties> {
    let duties = DUTIES.lock().unwrap_or_else(PoisonError::into_inner);
    let signal = CAUGHT.load(Ordering::SeqCst) as i32;
    if signal == 0 || duties.is_deferred {
        return duties;
    }
    if let Some((child, passed_on)) = duties.child.zip(Signal::from_named_raw(signal)) {
        // A terminal has sent its Ctrl-C to the child already, and a second means more to many programs.
        if signal != SIGINT || rustix::termios::tcgetpgrp(io::stderr()) != Ok(process::getpgrp()) {
            let _ = process::kill_process(child, passed_on);
        }
        let _ = process::waitid(WaitId::Pid(child), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT);
    }
    if let Some(tidy) = &duties.tidy {
        (0..TRIES).find(|_| tidy().is_ok());
    }
    let _ = signal_hook::low_level::emulate_default_handler(signal);
    std::process::exit(128 + signal)
}
