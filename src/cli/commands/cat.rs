use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::os::unix::ffi::OsStrExt;

use bstr::ByteSlice;
use convo::repo::colon_after_revision;
use convo::workspace::path;
use convo::{Error, Result};

use crate::cli::render::Safe;
use crate::cli::shell::Shell;

#[derive(clap::Args)]
pub struct Args {
    /// A turn or saved@{N}, and a path from the project's folder, or from here if it starts with ./ or ../
    #[arg(value_name = "REV:PATH")]
    what: OsString,

    /// Print this artifact of the turn instead, which is then just REV
    #[arg(long, value_name = "NAME")]
    artifact: Option<String>,
}

pub fn run(args: Args, shell: &mut Shell) -> Result<()> {
    let repo = shell.repo()?;
    let (view, what) = (repo.view()?, args.what.as_bytes());
    let bytes = match &args.artifact {
        Some(name) => view.artifact(view.resolve(&what.to_str_lossy())?.as_ref(), name)?,
        None => {
            let colon = colon_after_revision(what).ok_or_else(|| {
                Error::usage("give a turn and a path, as in `3:src/main.rs`, or --artifact NAME")
            })?;
            let (revision, file) = (&what[..colon], &what[colon + 1..]);
            let is_from_here =
                [&b"./"[..], b"../", b"/"].iter().any(|start| file.starts_with(start));
            let file = if is_from_here { repo.file_path(path::to_os(file))? } else { file.into() };
            view.file(&revision.to_str_lossy(), &file)?
        }
    };
    if shell.wants_json() {
        use base64::Engine;
        let text = bytes.to_str().ok();
        let base64 = text.is_none().then(|| base64::prelude::BASE64_STANDARD.encode(&bytes));
        shell.out.json(&serde_json::json!({"bytes": bytes.len(), "text": text, "base64": base64}))
    } else if io::stdout().is_terminal() {
        shell.out.page();
        write!(shell.out, "{}", Safe::lines(&bytes.to_str_lossy().replace("\r\n", "\n")))
    } else {
        shell.out.bytes(&bytes)
    }
}
