//! What the verbs return, as JSON. The command line, the HTTP API and Python all print these, so a
//! key means the same everywhere. The comments on the fields are the API's reference.

mod branch;
mod commit;
mod diff;
mod files;
mod operation;
mod rewrite;

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::value::RawValue;

pub use self::branch::{BranchJson, DeletedJson, PrunedJson, QueuedJson, StatusJson};
pub use self::commit::{CommitJson, PositionJson, RecordJson, TurnJson};
pub use self::diff::DiffJson;
pub use self::files::{FileJson, FileStatJson};
pub use self::operation::OperationJson;
pub use self::rewrite::RewrittenJson;
use crate::object::{ChangeId, CommitId, Time};

/// Stored JSON, to be copied as it was written.
pub fn raw(json: &str) -> Box<RawValue> {
    RawValue::from_string(json.to_owned()).unwrap_or_default()
}

/// Gives the schema of a type that is written as a string.
macro_rules! string_schema {
    ($type:ty, $key:literal: $value:literal) => {
        impl JsonSchema for $type {
            fn schema_name() -> Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({"type": "string", $key: $value})
            }
        }
    };
}

string_schema!(CommitId, "pattern": "^[0-9a-f]{64}$");
string_schema!(ChangeId, "pattern": "^[k-z]{64}$");
string_schema!(Time, "format": "date-time");
