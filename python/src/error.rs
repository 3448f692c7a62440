//! Raises the library's errors as the exceptions of `convo.errors`.

use convo::{Error, ErrorKind};
use pyo3::prelude::*;

pub fn raise(py: Python<'_>, error: &Error) -> PyErr {
    let class = match error.kind() {
        ErrorKind::Usage => "UsageError",
        ErrorKind::NotFound => "NotFoundError",
        ErrorKind::Invalid => "InvalidError",
        ErrorKind::Conflict => "ConflictError",
        ErrorKind::Damaged => "DamagedError",
        ErrorKind::Io => "StorageError",
    };
    let exception = py
        .import("convo.errors")
        .and_then(|errors| errors.call_method1(class, (error.to_string(), error.hint())));
    exception.map_or_else(|failure| failure, PyErr::from_value)
}
