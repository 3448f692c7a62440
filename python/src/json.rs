//! JSON text on its way in and out.

use pyo3::prelude::*;
use pyo3::types::PyString;

/// JSON from Python, whose strings may hold lone surrogates. Those become JSON's own escapes.
pub struct Text(pub String);

impl FromPyObject<'_, '_> for Text {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let text = object.cast::<PyString>()?;
        if let Ok(text) = text.to_str() {
            return Ok(Self(text.to_owned()));
        }
        let escaped = text.call_method1("encode", ("utf-8", "backslashreplace"))?;
        escaped.call_method0("decode")?.extract().map(Self)
    }
}

pub fn write(value: &impl serde::Serialize) -> convo::Result<String> {
    Ok(serde_json::to_string(value)?)
}
