//! An open store, and the one way to call the library on it.
//!
//! A database connection must not cross `fork`, so every store is closed before one, and opens again
//! on its next call.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::thread::sleep;
use std::time::Duration;

use convo::repo::STORE_FOLDER;
use convo::store::Location;
use convo::{Error, Repo, Settings};
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::error::raise;

const PAUSE: Duration = Duration::from_micros(200);

static STORES: Mutex<Vec<Weak<Slot>>> = Mutex::new(Vec::new());
static CALLS: AtomicUsize = AtomicUsize::new(0);
static IS_FORKING: AtomicBool = AtomicBool::new(false);
static IS_CHILD: AtomicBool = AtomicBool::new(false);

type Slot = Mutex<Option<Arc<Open>>>;

struct Open {
    repo: Repo,
    /// A forked process has none of the threads of its parent's global pool.
    pool: Option<ThreadPool>,
}

#[pyclass(frozen, module = "convo._native")]
pub struct Store {
    location: Location,
    /// What opens it again in another process.
    spelled: OsString,
    slot: Arc<Slot>,
}

#[pymethods]
impl Store {
    #[new]
    fn new(py: Python<'_>, location: &str, create: bool) -> PyResult<Self> {
        let (spelled, location) = match location.parse().map_err(|error| raise(py, &error))? {
            Location::Path(path) => {
                let folder = folder(&std::path::absolute(path)?);
                (folder.clone().into(), Location::Path(folder))
            }
            url => (location.into(), url),
        };
        let store = Self { location, spelled, slot: Arc::default() };
        let mut stores = lock(&STORES);
        stores.retain(|slot| slot.strong_count() > 0);
        stores.push(Arc::downgrade(&store.slot));
        drop(stores);
        store.enter(py, create, |_| Ok(()))?;
        Ok(store)
    }

    /// Without its password.
    #[getter]
    fn location(&self) -> String {
        self.location.to_string()
    }

    fn __getnewargs__(&self) -> (OsString, bool) {
        (self.spelled.clone(), false)
    }

    fn close(&self, py: Python<'_>) {
        detached(py, || drop(lock(&self.slot).take()));
    }
}

impl Store {
    /// Runs `work` without the GIL, and then lets other processes at the store.
    pub fn call<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&Repo) -> convo::Result<T> + Send,
    ) -> PyResult<T> {
        self.enter(py, false, work)
    }

    fn enter<T: Send>(
        &self,
        py: Python<'_>,
        create: bool,
        work: impl FnOnce(&Repo) -> convo::Result<T> + Send,
    ) -> PyResult<T> {
        let outcome = detached(py, || {
            let Open { repo, pool } = &*self.open(create)?;
            let outcome = match pool {
                Some(pool) => pool.install(|| work(repo)),
                None => work(repo),
            };
            repo.release();
            outcome
        });
        outcome.map_err(|error| raise(py, &error))
    }

    fn open(&self, create: bool) -> convo::Result<Arc<Open>> {
        let mut slot = lock(&self.slot);
        if let Some(open) = &*slot {
            return Ok(Arc::clone(open));
        }
        let open = if create { Repo::open_or_create } else { Repo::open_at };
        let repo = open(&self.location, Settings::default())?;
        let pool = IS_CHILD.load(SeqCst).then(|| ThreadPoolBuilder::new().build());
        Ok(Arc::clone(
            slot.insert(Arc::new(Open { repo, pool: pool.transpose().map_err(Error::io)? })),
        ))
    }
}

/// A new store goes where `convo init` would put it, so that the command line finds it unasked.
fn folder(path: &Path) -> PathBuf {
    let is_store = path.ends_with(STORE_FOLDER) || convo::store::Store::exists_in(path);
    if is_store { path.to_owned() } else { path.join(STORE_FOLDER) }
}

/// A call is counted while it still has the GIL, so none begins once [`before_fork`] has.
fn detached<T: Send>(py: Python<'_>, work: impl FnOnce() -> T + Send) -> T {
    struct Counted;

    impl Drop for Counted {
        fn drop(&mut self) {
            CALLS.fetch_sub(1, SeqCst);
        }
    }

    while IS_FORKING.load(SeqCst) {
        py.detach(|| sleep(PAUSE));
    }
    CALLS.fetch_add(1, SeqCst);
    py.detach(|| {
        let _counted = Counted;
        work()
    })
}

#[pyfunction]
pub fn before_fork() {
    IS_FORKING.store(true, SeqCst);
    while CALLS.load(SeqCst) > 0 {
        sleep(PAUSE);
    }
    lock(&STORES).iter().filter_map(Weak::upgrade).for_each(|slot| *lock(&slot) = None);
}

#[pyfunction]
pub fn after_fork(is_child: bool) {
    IS_CHILD.fetch_or(is_child, SeqCst);
    IS_FORKING.store(false, SeqCst);
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
