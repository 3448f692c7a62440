//! [`convo::app::burr`].

use std::collections::BTreeMap;

use convo::app::burr::{self, Position, Saved};
use pyo3::prelude::*;

use crate::list::{Encoded, values};
use crate::store::Store;

/// A sequence id, an action and a status.
type Step = (i64, String, String);
/// A step, its commit, its time and its state.
type Loaded = (Step, String, String, String);

#[pyclass(frozen, module = "convo._native")]
pub struct Application {
    store: Py<Store>,
    #[pyo3(get)]
    branch: String,
}

#[pymethods]
impl Application {
    #[new]
    fn new(store: Py<Store>, partition_key: &str, app_id: &str) -> Self {
        Self { store, branch: burr::branch(partition_key, app_id) }
    }

    #[staticmethod]
    fn ids(py: Python<'_>, store: &Store, partition_key: &str) -> PyResult<Vec<String>> {
        store.call(py, |repo| burr::app_ids(&repo.view()?, partition_key))
    }

    fn save(
        &self,
        py: Python<'_>,
        step: Step,
        state: BTreeMap<String, Encoded>,
        origin: Option<&str>,
    ) -> PyResult<()> {
        let (sequence_id, action, status) = step;
        let position = Position { sequence_id, action, status };
        self.call(py, |app| {
            app.save(&position, &values(state), origin.map(str::parse).transpose()?)
        })
    }

    fn load(
        &self,
        py: Python<'_>,
        sequence_id: Option<i64>,
        revision: Option<&str>,
    ) -> PyResult<Option<Loaded>> {
        let saved = self.call(py, |app| app.load(sequence_id, revision))?;
        Ok(saved.map(
            |Saved { commit, position: Position { sequence_id, action, status }, time, state }| {
                let time = time.map(|time| time.to_string()).unwrap_or_default();
                ((sequence_id, action, status), commit.to_string(), time, state)
            },
        ))
    }

    fn reset(&self, py: Python<'_>, sequence_id: i64) -> PyResult<()> {
        self.call(py, |app| app.reset(sequence_id).map(drop))
    }
}

impl Application {
    fn call<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(burr::Application) -> convo::Result<T> + Send,
    ) -> PyResult<T> {
        self.store.get().call(py, |repo| work(burr::Application::new(repo, &self.branch)))
    }
}
