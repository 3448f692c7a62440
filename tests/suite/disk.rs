//! What is in a folder, read without convo, for the tests of files to compare.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use bstr::BString;

use crate::harness::Project;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Item {
    File(BString),
    Executable(BString),
    Link(PathBuf),
}

pub type Files = BTreeMap<PathBuf, Item>;

/// Every file and link under `root`, but for the store.
pub fn files_in(root: &Path) -> Files {
    let (mut files, mut folders) = (Files::new(), vec![root.to_owned()]);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
            let (path, found) = (entry.path(), entry.metadata().unwrap());
            let item = if found.is_symlink() {
                Item::Link(fs::read_link(&path).unwrap())
            } else if found.is_file() {
                let kind = if found.permissions().mode() & 0o100 == 0 {
                    Item::File
                } else {
                    Item::Executable
                };
                kind(fs::read(&path).unwrap().into())
            } else {
                folders.extend((found.is_dir() && entry.file_name() != ".convo").then_some(path));
                continue;
            };
            files.insert(path.strip_prefix(root).unwrap().to_owned(), item);
        }
    }
    files
}

impl Project {
    /// A project in which `script` has run, with its files tracked and one prompt as turn 1.
    pub fn tracking(script: &str) -> Self {
        let project = Self::empty();
        project.sh(script);
        project.ok("init");
        project.ok("commit --user go");
        project
    }

    /// Runs `script`, and commits it as the agent's turn.
    #[track_caller]
    pub fn agent(&self, script: &str) {
        self.sh(script);
        self.ok("commit --assistant done");
    }

    pub fn files(&self) -> Files {
        files_in(&self.dir())
    }

    /// The paths on disk, with spaces between them.
    pub fn listing(&self) -> String {
        Vec::from_iter(self.files().keys().map(|path| path.display().to_string())).join(" ")
    }
}
