use std::path::PathBuf;

use convo::Result;
use convo::repo::transfer::bundle_draft;
use serde_json::json;

use crate::cli::interrupt;
use crate::cli::render::{Safe, count};
use crate::cli::sharing::SendArgs;
use crate::cli::shell::Shell;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Write a bundle; a range such as 4..9 leaves out the turns before it
    Create {
        /// The file to write
        file: PathBuf,

        #[command(flatten)]
        what: SendArgs,
    },
}

pub fn run(args: Args, shell: &mut Shell) -> Result<()> {
    let Action::Create { file, what } = args.action;
    let (repo, options) = (shell.repo()?, what.options());
    let draft = bundle_draft(&file);
    let sent = interrupt::tidying(
        move || std::fs::remove_file(&draft),
        || repo.bundle(&file, &options, |review| shell.announce(review, &options)),
    )?;
    let names: Vec<_> = sent.updates.iter().map(|update| update.name.as_str()).collect();
    let (file, verb) =
        (file.to_string_lossy(), if options.dry_run { "Would write" } else { "Wrote" });
    let what = match names[..] {
        [name] => name.to_owned(),
        _ => count(names.len(), "name"),
    };
    let json = json!({"file": file, "names": names, "holds": sent.review});
    shell.result(&json, Safe::line(&format!("{verb} {what} to {file}")))
}
