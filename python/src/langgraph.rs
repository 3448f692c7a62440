//! [`convo::app::langgraph`].

use std::collections::BTreeMap;

use convo::app::langgraph::{self, Checkpoint, NewCheckpoint, Thread, Write};
use convo::app::step;
use pyo3::prelude::*;

use crate::json::Text;
use crate::list::{Encoded, values};
use crate::store::Store;

/// A thread id and a namespace.
type Place = (String, String);
/// A task id, a channel and a value.
type TaskWrite = (String, String, String);
/// An id, the parent's, the commit, the other fields, the metadata and the writes.
type Header = (String, Option<String>, String, String, String, Vec<TaskWrite>);
/// A seed, and the writes since.
type Deltas = (Option<String>, Vec<TaskWrite>);

#[pyclass(frozen, module = "convo._native")]
pub struct Threads(Py<Store>);

#[pymethods]
impl Threads {
    #[new]
    fn new(store: Py<Store>) -> Self {
        Self(store)
    }

    #[staticmethod]
    fn branch(place: Place) -> String {
        langgraph::branch(&place.0, &place.1)
    }

    fn places(&self, py: Python<'_>, thread_id: Option<&str>) -> PyResult<Vec<Place>> {
        self.0.get().call(py, |repo| langgraph::namespaces(&repo.view()?, thread_id))
    }

    fn get(&self, py: Python<'_>, place: Place, id: Option<&str>) -> PyResult<Option<Header>> {
        self.call(py, &place, |thread| Ok(thread.get(id)?.map(header)))
    }

    fn headers(
        &self,
        py: Python<'_>,
        place: Place,
        before: Option<&str>,
        most: Option<usize>,
    ) -> PyResult<Vec<Header>> {
        let all =
            self.call(py, &place, |thread| thread.list(before, most.unwrap_or(usize::MAX)))?;
        Ok(all.into_iter().map(header).collect())
    }

    /// The channels' values, and the key of a list that may hold messages in other formats.
    fn values(&self, py: Python<'_>, commit: &str) -> PyResult<(String, Option<String>)> {
        self.0.get().call(py, |repo| {
            let loaded = step::load(repo.store(), &repo.store().commit(commit.parse()?)?)?;
            Ok((loaded.json, loaded.mixed))
        })
    }

    fn deltas(
        &self,
        py: Python<'_>,
        place: Place,
        id: Option<&str>,
        channels: Vec<String>,
    ) -> PyResult<BTreeMap<String, Deltas>> {
        let all = self.call(py, &place, |thread| thread.deltas(id, &channels))?.into_iter();
        Ok(all.map(|(channel, deltas)| (channel, (deltas.seed, rows(deltas.writes)))).collect())
    }

    fn put(
        &self,
        py: Python<'_>,
        place: Place,
        header: (String, Option<String>, Text, Text),
        state: BTreeMap<String, Encoded>,
    ) -> PyResult<()> {
        let (id, parent, Text(fields), Text(metadata)) = &header;
        let new = NewCheckpoint {
            id,
            parent: parent.as_deref(),
            fields,
            metadata,
            values: &values(state),
        };
        self.call(py, &place, |thread| thread.put(&new))
    }

    fn put_writes(
        &self,
        py: Python<'_>,
        place: Place,
        id: &str,
        task: (String, String),
        writes: Vec<(i64, String, Text)>,
    ) -> PyResult<()> {
        let write = |(index, channel, Text(json))| Write { index, channel, json };
        let writes: Vec<_> = writes.into_iter().map(write).collect();
        self.call(py, &place, |thread| thread.put_writes(id, &task.0, &task.1, &writes))
    }

    fn copy(&self, py: Python<'_>, source: &str, target: &str) -> PyResult<()> {
        self.0.get().call(py, |repo| langgraph::copy_thread(repo, source, target))
    }

    fn delete(&self, py: Python<'_>, thread_id: &str) -> PyResult<()> {
        self.0.get().call(py, |repo| langgraph::delete_thread(repo, thread_id))
    }

    fn keep_latest(&self, py: Python<'_>, thread_id: &str) -> PyResult<()> {
        self.0.get().call(py, |repo| langgraph::keep_latest(repo, thread_id))
    }

    fn delete_runs(&self, py: Python<'_>, run_ids: Vec<String>) -> PyResult<()> {
        self.0.get().call(py, |repo| langgraph::delete_runs(repo, &run_ids))
    }
}

impl Threads {
    fn call<T: Send>(
        &self,
        py: Python<'_>,
        (thread_id, namespace): &Place,
        work: impl FnOnce(Thread) -> convo::Result<T> + Send,
    ) -> PyResult<T> {
        self.0.get().call(py, |repo| work(Thread::new(repo, thread_id, namespace)))
    }
}

fn header(Checkpoint { id, parent, commit, fields, metadata, writes }: Checkpoint) -> Header {
    (id, parent, commit.to_string(), fields, metadata, rows(writes))
}

fn rows(writes: Vec<(String, Write)>) -> Vec<TaskWrite> {
    writes.into_iter().map(|(task, write)| (task, write.channel, write.json)).collect()
}
