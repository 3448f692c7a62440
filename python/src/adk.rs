//! [`convo::app::adk`].

use convo::app::adk::{self, Artifacts, Point};
use convo::object::Time;
use pyo3::prelude::*;

use crate::json::Text;
use crate::store::Store;

/// A revision, or an invocation to stop before, or neither.
type At = (Option<String>, Option<String>);

#[pyclass(frozen, module = "convo._native")]
pub struct Session {
    store: Py<Store>,
    app: String,
    user: String,
    id: String,
}

#[pymethods]
impl Session {
    #[new]
    fn new(store: Py<Store>, app: String, user: String, id: String) -> Self {
        Self { store, app, user, id }
    }

    #[staticmethod]
    fn ids(
        py: Python<'_>,
        store: &Store,
        app: &str,
        user: Option<&str>,
    ) -> PyResult<Vec<(String, String)>> {
        store.call(py, |repo| adk::sessions(&repo.view()?, app, user))
    }

    #[getter]
    fn branch(&self) -> String {
        adk::branch(&self.app, &self.user, &self.id)
    }

    fn create(&self, py: Python<'_>, state: Text) -> PyResult<()> {
        self.call(py, |session| session.create(&state.0))
    }

    /// The session, the id of its last event, and when it last changed.
    fn load(
        &self,
        py: Python<'_>,
        at: At,
        recent: Option<usize>,
    ) -> PyResult<Option<(String, String, f64)>> {
        let loaded = self.call(py, |session| session.load(point(&at), recent))?;
        Ok(loaded
            .map(|loaded| (loaded.json, loaded.last_event, loaded.updated.map_or(0.0, seconds))))
    }

    fn shared_state(&self, py: Python<'_>) -> PyResult<String> {
        self.call(py, |session| session.shared_state())
    }

    fn append(&self, py: Python<'_>, events: Vec<String>, after: Option<&str>) -> PyResult<f64> {
        self.call(py, |session| session.append(&events, after).map(seconds))
    }

    fn delete(&self, py: Python<'_>) -> PyResult<()> {
        self.call(py, |session| session.delete())
    }

    fn fork(&self, py: Python<'_>, at: At, id: &str) -> PyResult<()> {
        self.store.get().call(py, |repo| {
            let session = |id| adk::Session::new(repo, &self.app, &self.user, id);
            session(&self.id).fork(point(&at), &session(id))
        })
    }

    fn rewind(&self, py: Python<'_>, to: At) -> PyResult<()> {
        self.call(py, |session| session.rewind(point(&to)).map(drop))
    }

    fn prune(&self, py: Python<'_>) -> PyResult<Vec<String>> {
        self.call(py, |session| Ok(session.prune()?.iter().map(ToString::to_string).collect()))
    }

    fn save_artifact(
        &self,
        py: Python<'_>,
        name: &str,
        bytes: &[u8],
        about: Text,
    ) -> PyResult<usize> {
        self.call(py, |session| Artifacts(&session).save(name, &bytes.to_vec().into(), &about.0))
    }

    /// The version's description and its bytes.
    fn load_artifact(
        &self,
        py: Python<'_>,
        name: &str,
        number: Option<usize>,
        at: At,
    ) -> PyResult<Option<(String, Vec<u8>)>> {
        let version =
            self.call(py, |session| Artifacts(&session).load(name, number, point(&at)))?;
        Ok(version.map(|version| (version.about, version.bytes.into())))
    }

    fn artifact_versions(&self, py: Python<'_>, name: &str) -> PyResult<Vec<String>> {
        self.call(py, |session| Artifacts(&session).versions(name))
    }

    fn artifact_names(&self, py: Python<'_>, at: At) -> PyResult<Vec<String>> {
        self.call(py, |session| Artifacts(&session).names(point(&at)))
    }

    fn delete_artifact(&self, py: Python<'_>, name: &str) -> PyResult<()> {
        self.call(py, |session| Artifacts(&session).delete(name))
    }
}

impl Session {
    fn call<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(adk::Session) -> convo::Result<T> + Send,
    ) -> PyResult<T> {
        self.store
            .get()
            .call(py, |repo| work(adk::Session::new(repo, &self.app, &self.user, &self.id)))
    }
}

fn point(at: &At) -> Point<'_> {
    match at {
        (Some(revision), _) => Point::Revision(revision),
        (None, Some(invocation)) => Point::BeforeInvocation(invocation),
        (None, None) => Point::Latest,
    }
}

fn seconds(time: Time) -> f64 {
    time.0 as f64 / 1e3
}
