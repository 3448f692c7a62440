//! `convo._native`: the library's verbs for the Python package, which gives them their Python shape.
//! Values cross as JSON text, and no call holds the GIL while it touches the store.

mod adk;
mod burr;
mod error;
mod json;
mod langgraph;
mod list;
mod repo;
mod store;

#[pyo3::pymodule(gil_used = true)]
mod _native {
    #[pymodule_export]
    use super::adk::Session;
    #[pymodule_export]
    use super::burr::Application;
    #[pymodule_export]
    use super::langgraph::Threads;
    #[pymodule_export]
    use super::list::List;
    #[pymodule_export]
    use super::repo::Repo;
    #[pymodule_export]
    use super::store::{Store, after_fork, before_fork};
}
