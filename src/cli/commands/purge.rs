use std::path::PathBuf;

use convo::Result;
use convo::repo::Secret;
use serde_json::json;

use crate::cli::confirm::Consent;
use crate::cli::input;
use crate::cli::render::{Safe, count};
use crate::cli::shell::Shell;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("secret").required(true))]
pub struct Args {
    /// The text to take out; `-` reads it from standard input, which keeps it out of the shell's history
    #[arg(long, group = "secret", allow_hyphen_values = true)]
    text: Option<String>,

    /// The file or folder to take out, in all its versions
    #[arg(long, group = "secret")]
    path: Option<PathBuf>,

    /// Go on even if nothing holds the text yet, to keep it out of later writes
    #[arg(long, conflicts_with = "path")]
    ahead: bool,

    #[command(flatten)]
    consent: Consent,
}

pub fn run(args: Args, shell: &mut Shell) -> Result<()> {
    let text = args.text.as_deref().map(input::text_or_stdin).transpose()?;
    let repo = shell.repo()?;
    let secret = match &args.path {
        Some(path) => Secret::Path(repo.file_path(path)?),
        None => Secret::Text(text.unwrap_or_default().trim().to_owned()),
    };
    let plan = repo.plan_purge(&secret)?;
    if !args.ahead && args.path.is_none() {
        plan.check_found()?;
    }
    let holders = count(plan.holders, "stored object");
    if !args.consent.dry_run {
        let files = count(plan.workspace_files.len(), "workspace file");
        let action = format!(
            "take it out of {holders} and no longer capture {files} (--dry-run lists them), which nothing can undo"
        );
        args.consent.ask(&repo, &action)?;
        repo.purge(&plan)?;
    }
    let files: Vec<_> = plan.workspace_files.iter().map(|path| path.to_string_lossy()).collect();
    let verb = if args.consent.dry_run { "Would purge" } else { "Purged" };
    let mut text = match plan.holders {
        0 if plan.is_elsewhere => {
            format!("{verb} it from the logs, names and drafts; no stored object held it")
        }
        0 if plan.is_repeat => "It was purged before, and no stored object holds it".to_owned(),
        0 if args.consent.dry_run => {
            "No stored object holds it; it would be kept out of later writes".to_owned()
        }
        0 => "No stored object held it; it is kept out of later writes".to_owned(),
        _ => format!("{verb} it from {holders}"),
    };
    if plan.lines_left > 0 {
        text += &format!(
            "\nNot sought in messages or other files: {} too short, too many or too common; `convo purge --text -` takes out each secret",
            count(plan.lines_left, "line")
        );
    }
    for file in &files {
        text += &format!("\nStill in the workspace: {}", Safe::line(file));
    }
    for remote in &plan.remotes {
        text += &format!("\nMay still be in the remote {remote}: run the same purge there");
    }
    shell.result(
        &json!({"objects": plan.holders, "workspace_files": files, "remotes": plan.remotes, "lines_left": plan.lines_left}),
        text,
    )
}
