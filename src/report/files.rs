//! A file that changed.

use schemars::JsonSchema;
use serde::Serialize;

use crate::Result;
use crate::store::Store;
use crate::workspace::{FileDiff, LineCounts, Patch};

#[derive(Serialize, JsonSchema)]
pub struct FileJson {
    path: String,
    /// `added`, `removed`, `changed` or `not captured`.
    change: &'static str,
}

impl FileJson {
    pub fn new(file: &FileDiff) -> Self {
        Self { path: file.path.to_string(), change: file.verb() }
    }

    pub fn each(files: &[FileDiff]) -> Vec<Self> {
        files.iter().map(Self::new).collect()
    }
}

#[derive(Serialize, JsonSchema)]
pub struct FileStatJson {
    #[serde(flatten)]
    file: FileJson,
    /// Null for a binary file.
    pub lines: Option<LineCounts>,
}

impl FileStatJson {
    pub fn each(store: &Store, files: &[FileDiff]) -> Result<Vec<Self>> {
        let counted = |file| {
            let lines = Patch::of(store, file)?.and_then(|patch| patch.line_counts());
            Ok(Self { file: FileJson::new(file), lines })
        };
        files.iter().map(counted).collect()
    }
}
