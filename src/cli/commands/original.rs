//! `export --original`.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;

use convo::{Context, Error, Result, View};
use serde_json::json;

use crate::cli::render::count;
use crate::cli::shell::Shell;

pub fn write(
    shell: &mut Shell,
    view: &View,
    branch: &str,
    output: Option<&Path>,
    force: bool,
) -> Result<()> {
    let original = view.original(branch, force)?;
    let Some(path) = output else {
        if !original.sidecars.is_empty() {
            let sidecars = count(original.sidecars.len(), "sidecar file");
            shell.note(format_args!("Left out {sidecars}; -o FILE writes those too."));
        }
        return view.read_source(original.source, |bytes| shell.out.bytes(bytes));
    };
    let mut files: Vec<_> =
        original.sidecars.iter().map(|sidecar| (sidecar.path(path), sidecar.source)).collect();
    // The user named only the main file, so only that one is theirs to overwrite.
    if let Some((taken, _)) =
        files.iter().find(|(path, _)| !force && path.symlink_metadata().is_ok())
    {
        let cause = format!("the sidecar {} is there already", taken.display());
        return Err(
            Error::invalid(cause).with_hint("name another file, or overwrite it with --force")
        );
    }
    files.insert(0, (path.to_owned(), original.source));
    for (path, source) in &files {
        path.parent().map(fs::create_dir_all).transpose().context(path.display())?;
        let mut file = BufWriter::new(File::create(path).context(path.display())?);
        view.read_source(*source, |bytes| file.write_all(bytes).context(path.display()))?;
        file.flush().context(path.display())?;
    }
    if shell.wants_json() {
        let paths: Vec<_> = files.iter().map(|(path, _)| path.to_string_lossy()).collect();
        shell.out.json(&json!({"format": "original", "path": paths[0], "sidecars": paths[1..]}))?;
    }
    Ok(())
}
