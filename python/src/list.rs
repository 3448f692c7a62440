//! A list in a framework's state, encoded item by item, so that a step pays only for what has changed.
//!
//! An item may have been changed in place, so its identity proves nothing. Instead each is walked down
//! to its immutable leaves, and its JSON is reused only if those, and the shape around them, are the
//! same. Whatever the walk cannot see into is encoded every time.

use std::collections::BTreeMap;
use std::sync::Arc;

use convo::app::step::{Value, Values};
use convo::format::json::Json;
use convo::history::list::Item;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};

use crate::error::raise;
use crate::json::Text;

/// Also ends the walk of a value that contains itself.
const DEEPEST: usize = 64;

#[pyclass(frozen, module = "convo._native")]
pub struct List {
    items: Arc<[Item]>,
    outlines: Vec<Option<Outline>>,
}

/// The walk of an item, as it was when the item was encoded.
type Outline = Arc<[Token<Py<PyAny>>]>;

/// A step of a walk.
#[derive(Clone, Copy)]
enum Token<Leaf> {
    /// An immutable value, or the class of a model.
    Leaf(Leaf),
    List(usize),
    Tuple(usize),
    Dict(usize),
}

#[pymethods]
impl List {
    /// `encode` gives an item's JSON. It is not called for those that are as they were in `earlier`.
    #[new]
    fn new(
        values: &Bound<'_, PyList>,
        earlier: Option<&Self>,
        encode: &Bound<'_, PyAny>,
    ) -> PyResult<Self> {
        let (mut items, mut outlines) =
            (Vec::with_capacity(values.len()), Vec::with_capacity(values.len()));
        for (at, value) in values.iter().enumerate() {
            let known =
                earlier.and_then(|old| Some((old.items.get(at)?, old.outlines[at].as_ref()?)));
            if let Some((item, outline)) = known
                && follows(&value, outline, |old, new| new.is(old))
            {
                items.push(item.clone());
                outlines.push(Some(Arc::clone(outline)));
                continue;
            }
            // Taken first, so that a change made meanwhile by another thread is seen next time.
            outlines.push(outline(&value));
            items.push(match known {
                Some((item, outline)) if follows(&value, outline, is_equal) => item.clone(),
                _ => {
                    let Text(json) = encode.call1((&value,))?.extract()?;
                    Item::new(Json::parse(&json).map_err(|error| raise(values.py(), &error))?)
                }
            });
        }
        Ok(Self { items: items.into(), outlines })
    }
}

/// A state's value: a [`List`], or the JSON of anything else.
pub struct Encoded(Value);

impl FromPyObject<'_, '_> for Encoded {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        Ok(Self(match object.cast::<List>() {
            Ok(list) => Value::List(Arc::clone(&list.get().items)),
            Err(_) => Value::Json(object.extract::<Text>()?.0),
        }))
    }
}

pub fn values(state: BTreeMap<String, Encoded>) -> Values {
    state.into_iter().map(|(key, Encoded(value))| (key, value)).collect()
}

fn outline(value: &Bound<'_, PyAny>) -> Option<Outline> {
    let mut tokens = Vec::new();
    let is_whole = walk(value, 0, &mut |token| {
        tokens.push(match token {
            Token::Leaf(leaf) => Token::Leaf(leaf.clone().unbind()),
            Token::List(length) => Token::List(length),
            Token::Tuple(length) => Token::Tuple(length),
            Token::Dict(length) => Token::Dict(length),
        });
        true
    });
    is_whole.then(|| tokens.into())
}

fn follows(
    value: &Bound<'_, PyAny>,
    outline: &[Token<Py<PyAny>>],
    is_same: impl Fn(&Py<PyAny>, &Bound<'_, PyAny>) -> bool,
) -> bool {
    let mut expected = outline.iter();
    let matches = walk(value, 0, &mut |token| match (expected.next(), token) {
        (Some(Token::Leaf(old)), Token::Leaf(new)) => is_same(old, new),
        (Some(Token::List(old)), Token::List(new))
        | (Some(Token::Tuple(old)), Token::Tuple(new))
        | (Some(Token::Dict(old)), Token::Dict(new)) => *old == new,
        _ => false,
    });
    matches && expected.next().is_none()
}

/// Stricter than `==`, by which 1, 1.0 and `True` are one value, and so are 0.0 and -0.0.
fn is_equal(old: &Py<PyAny>, new: &Bound<'_, PyAny>) -> bool {
    let old = old.bind(new.py());
    let bits =
        |leaf: &Bound<'_, PyAny>| leaf.cast_exact::<PyFloat>().ok().map(|it| it.value().to_bits());
    old.is(new)
        || old.get_type_ptr() == new.get_type_ptr()
            && bits(old) == bits(new)
            && old.eq(new).unwrap_or(false)
}

/// False if `visit` says so, or at anything but plain data and pydantic models.
fn walk<'py>(
    value: &Bound<'py, PyAny>,
    depth: usize,
    visit: &mut impl FnMut(Token<&Bound<'py, PyAny>>) -> bool,
) -> bool {
    if value.is_exact_instance_of::<PyString>() || value.is_none() {
        visit(Token::Leaf(value))
    } else if depth > DEEPEST {
        false
    } else if let Ok(dict) = value.cast_exact::<PyDict>() {
        visit(Token::Dict(dict.len()))
            && dict
                .iter()
                .all(|(key, item)| walk(&key, depth + 1, visit) && walk(&item, depth + 1, visit))
    } else if let Ok(list) = value.cast_exact::<PyList>() {
        visit(Token::List(list.len())) && list.iter().all(|item| walk(&item, depth + 1, visit))
    } else if let Ok(tuple) = value.cast_exact::<PyTuple>() {
        visit(Token::Tuple(tuple.len())) && tuple.iter().all(|item| walk(&item, depth + 1, visit))
    } else if value.is_exact_instance_of::<PyInt>()
        || value.is_exact_instance_of::<PyFloat>()
        || value.is_exact_instance_of::<PyBool>()
        || value.is_exact_instance_of::<PyBytes>()
    {
        visit(Token::Leaf(value))
    } else {
        let py = value.py();
        let slots = [
            intern!(py, "__pydantic_extra__"),
            intern!(py, "__pydantic_private__"),
            intern!(py, "__dict__"),
        ];
        visit(Token::Leaf(value.get_type().as_any()))
            && slots
                .iter()
                .all(|slot| value.getattr(slot).is_ok_and(|held| walk(&held, depth + 1, visit)))
    }
}
