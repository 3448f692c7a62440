use convo::Result;
use serde_json::json;

use super::branch::list;
use crate::cli::render::commit::brief;
use crate::cli::shell::Shell;

#[derive(clap::Args)]
pub struct Args {
    /// The tag to make or delete; with none, list them
    #[arg(value_name = "TAG")]
    name: Option<String>,

    /// The turn to tag [default: HEAD]
    #[arg(value_name = "REV", conflicts_with = "delete")]
    revision: Option<String>,

    /// Delete the tag
    #[arg(short, long, requires = "name")]
    delete: bool,

    /// Move a tag that exists
    #[arg(short, long, requires = "name", conflicts_with = "delete")]
    force: bool,

    /// Say what the tag marks
    #[arg(
        short,
        long,
        value_name = "TEXT",
        requires = "name",
        conflicts_with = "delete",
        allow_hyphen_values = true
    )]
    message: Option<String>,

    /// Say what would be made, moved or deleted, and change nothing
    #[arg(long, requires = "name")]
    dry_run: bool,

    /// List each tag's turn and message, also when piped
    #[arg(short, long, conflicts_with = "name")]
    verbose: bool,

    /// List the tags, as is the default
    #[arg(short, long, conflicts_with = "name")]
    list: bool,
}

pub fn run(args: Args, shell: &mut Shell) -> Result<()> {
    let repo = shell.repo()?;
    let Some(name) = &args.name else {
        let view = repo.view()?;
        return list(shell, &view, &view.tags()?, None, args.verbose);
    };
    let (commit, text) = if args.delete {
        let (verb, was) = if args.dry_run { ("Would delete", "is") } else { ("Deleted", "was") };
        (repo.delete_tag(name, args.dry_run)?, format!("{verb} {name}, which {was}"))
    } else {
        let (revision, message) =
            (args.revision.as_deref().unwrap_or("HEAD"), args.message.unwrap_or_default());
        let tagged = repo.create_tag(name, revision, &message, args.force, args.dry_run)?;
        (tagged, format!("{name} {}", if args.dry_run { "would be" } else { "is" }))
    };
    let json = json!({"name": name, "id": commit.id, "turn": commit.number()});
    shell.result(&json, format_args!("{text} at {}", brief(shell.out.palette, Some(&commit))))
}
