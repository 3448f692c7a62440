//! The files that make coding agents call convo. Going back never takes the hooks out of one, since
//! recording would then stop unnoticed.

use std::fs;

use bstr::ByteSlice;

use super::{FileDiff, FilePath, Workspace, path};
use crate::Result;
use crate::store::Store;

pub const CLAUDE_CODE: &str = ".claude/settings.json";
pub const CODEX: &str = ".codex/hooks.json";
pub const GEMINI_CLI: &str = ".gemini/settings.json";
pub const OPENCODE: &str = ".opencode/plugins/convo.js";
pub const FILES: [&str; 4] = [CLAUDE_CODE, CODEX, GEMINI_CLI, OPENCODE];

/// In a hook's command, and in the plugin's first line.
const SIGNATURE: &str = "convo hook ";

impl Workspace {
    /// The files that would lose their hooks by these changes.
    pub fn unhooked<'a>(&self, store: &Store, wanted: &'a [FileDiff]) -> Result<Vec<&'a FilePath>> {
        let mut unhooked = Vec::new();
        for name in FILES {
            // It may be a link to another of the project's files.
            let Ok(real) = self.disk.path.join(name).canonicalize() else { continue };
            let target = real.strip_prefix(&self.disk.path).map(path::from_os).unwrap_or_default();
            for file in wanted.iter().filter(|file| file.path == name || file.path == target) {
                let new = file.after.and_then(|node| node.id()).map(|id| store.blob(id.cast()));
                if !new.transpose()?.is_some_and(|new| new.contains_str(SIGNATURE))
                    && fs::read(&real).is_ok_and(|old| old.contains_str(SIGNATURE))
                {
                    unhooked.push(&file.path);
                }
            }
        }
        Ok(unhooked)
    }
}
