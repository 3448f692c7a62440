//! `export --original`.

use std::path::Path;

use convo::{Result, View};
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
    let sidecars = view.write_original(&original, path, force)?;
    if shell.wants_json() {
        let sidecars: Vec<_> = sidecars.iter().map(|path| path.to_string_lossy()).collect();
        let path = path.to_string_lossy();
        shell.out.json(&json!({"format": "original", "path": path, "sidecars": sidecars}))?;
    }
    Ok(())
}
