//! A turn as a request's body names it.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;

/// Replies give `turn` as a number, so a request may send that back.
#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a turn's number, or a revision as a string")]
pub enum Revision {
    Number(u64),
    Name(String),
}

impl Revision {
    pub fn text(self) -> String {
        match self {
            Self::Number(number) => number.to_string(),
            Self::Name(name) => name,
        }
    }

    pub fn texts(all: Vec<Self>) -> Vec<String> {
        all.into_iter().map(Self::text).collect()
    }
}

impl JsonSchema for Revision {
    fn schema_name() -> Cow<'static, str> {
        "Revision".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "A turn's number on this branch, or any revision.",
            "type": ["string", "integer"],
            "minimum": 0,
        })
    }
}
