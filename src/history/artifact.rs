//! Artifacts: named bytes, kept with each turn, so they fork and rewind with the branch at no cost.

use bytes::Bytes;

use super::keyed;
use crate::object::Tree;
use crate::store::StoredCommit;
use crate::{Error, Result, View};

impl View<'_> {
    pub fn artifact_names(&self, turn: Option<&StoredCommit>) -> Result<Vec<String>> {
        Ok(self
            .artifacts(turn)?
            .entries
            .keys()
            .map(|name| String::from_utf8_lossy(name).into_owned())
            .collect())
    }

    /// An artifact as it was at the end of a turn.
    pub fn artifact(&self, turn: Option<&StoredCommit>, name: &str) -> Result<Bytes> {
        if let Some(blob) =
            self.artifacts(turn)?.entries.get(name.as_bytes()).and_then(|node| node.id())
        {
            return self.store().blob(blob.cast());
        }
        let error = Error::not_found(format!(
            "turn {} has no artifact {name:?}",
            turn.map_or(0, StoredCommit::number)
        ));
        Err(match &self.artifact_names(turn)?[..] {
            [] => error,
            names => error.with_hint(format!("it has {}", names.join(", "))),
        })
    }

    pub(super) fn artifacts(&self, turn: Option<&StoredCommit>) -> Result<Tree> {
        keyed::read(self.store(), turn.and_then(|commit| commit.facts.artifacts))
    }
}
