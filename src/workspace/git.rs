//! Reads the ignore rules that git keeps outside the files. Git itself need not be installed.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use bytes::Bytes;

use super::{Options, path};

/// Git's own limit.
pub const LARGEST_RULE_FILE: u64 = 100 << 20;

/// The `info/exclude` of the repository in `folder`, if there is a repository.
pub fn excludes_of(folder: &Path) -> Option<Bytes> {
    Some(read(&git_folder(folder)?.join("info/exclude")).unwrap_or_default())
}

/// The text of `core.excludesFile`, as it is set for any repository in `folder`.
///
/// The `ignore` crate can find this too, but reads the environment and takes a third of a commit's time.
pub fn global_excludes(
    folder: &Path,
    Options { home, config_home, .. }: &Options,
) -> Option<Bytes> {
    let in_home = |name: &Path| home.as_ref().map(|home| home.join(name));
    let own =
        config_home.clone().or_else(|| in_home(".config".as_ref())).map(|base| base.join("git"));
    let configs = [
        git_folder(folder).map(|git| git.join("config")),
        in_home(".gitconfig".as_ref()),
        own.as_ref().map(|own| own.join("config")),
        home.as_ref().map(|_| "/etc/gitconfig".into()),
    ];
    let file = match configs.iter().flatten().find_map(|config| excludes_setting(&read(config)?)) {
        Some(set) => set.strip_prefix("~").map_or(Some(folder.join(&set)), in_home),
        None => own.map(|own| own.join("ignore")),
    };
    read(&file?)
}

fn excludes_setting(config: &[u8]) -> Option<PathBuf> {
    config.lines().rev().find_map(|line| {
        let (key, value) = line.split_once_str("=")?;
        let value = match value.trim().strip_prefix(b"\"") {
            Some(quoted) => quoted.split_str("\"").next()?,
            None => value.split(|byte| b"#;".contains(byte)).next()?.trim(),
        };
        key.trim().eq_ignore_ascii_case(b"excludesfile").then(|| path::to_os(value).to_owned())
    })
}

fn git_folder(folder: &Path) -> Option<PathBuf> {
    let mut git = folder.join(".git");
    git.symlink_metadata().ok()?;
    // A submodule's or a worktree's `.git` is a file that says where the real one is.
    if let Some(target) = read(&git).as_ref().and_then(|text| text.strip_prefix(b"gitdir:")) {
        git = folder.join(path::to_os(target.trim()));
        if let Some(common) = read(&git.join("commondir")) {
            git.push(path::to_os(common.trim()));
        }
    }
    Some(git)
}

pub fn read(path: &Path) -> Option<Bytes> {
    path.metadata().ok().filter(|file| file.is_file() && file.len() <= LARGEST_RULE_FILE)?;
    std::fs::read(path).ok().map(Bytes::from)
}
