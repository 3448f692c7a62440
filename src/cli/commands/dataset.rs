use std::fs;
use std::path::{Path, PathBuf};

use convo::history::dataset::Selection;
use convo::{Context, Result};
use serde_json::json;

use crate::cli::render::count;
use crate::cli::shell::Shell;

#[derive(clap::Args)]
pub struct Args {
    /// What to make
    #[arg(value_name = "KIND")]
    kind: Kind,

    /// Conversations, or patterns of branch names such as 'support/*' [default: every branch]
    #[arg(value_name = "REV")]
    revisions: Vec<String>,

    /// Take the conversations at the tags that match PATTERN
    #[arg(long = "tag", value_name = "PATTERN")]
    tags: Vec<String>,

    /// Keep only the conversations in which a message has this label
    #[arg(long, value_name = "L")]
    label: Option<String>,

    /// Write to FILE; an eval set is named after it
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Kind {
    /// OpenAI fine-tuning examples, as JSON Lines
    Sft,
    /// Kept replies against abandoned ones, in OpenAI's preference format
    Preference,
    /// An eval set for Google's Agent Development Kit
    AdkEval,
}

pub fn run(args: Args, shell: &mut Shell) -> Result<()> {
    let Args { kind, revisions, tags, label, output } = args;
    let output = output.filter(|path| path != Path::new("-"));
    let repo = shell.repo()?;
    let view = repo.view()?;
    let conversations = view.select_conversations(&Selection { revisions, tags, label })?;
    let dataset = match kind {
        Kind::Sft => view.sft(&conversations)?,
        Kind::Preference => view.preferences(&conversations)?,
        Kind::AdkEval => {
            let name = output.as_deref().and_then(Path::file_prefix);
            view.adk_eval(&conversations, &name.map_or("convo".into(), |n| n.to_string_lossy()))?
        }
    };
    // Whoever reads the notes or the file may be waiting for the store.
    repo.release();

    dataset.repairs.iter().for_each(|repair| shell.note(format_args!("repair: {repair}")));
    let (examples, sources) = (dataset.examples, conversations.len());
    shell.note(format_args!(
        "Made {} of {}.",
        count(examples, "example"),
        count(sources, "conversation")
    ));
    if examples == 0 {
        shell.hint(match kind {
            Kind::Preference => {
                "a pair takes a kept and an abandoned reply to one context; `convo log --all` shows both"
            }
            _ => "an example takes a conversation with a reply",
        });
    }
    let Some(path) = output else { return shell.out.bytes(dataset.text.as_bytes()) };
    fs::write(&path, &dataset.text).context(path.display())?;
    if shell.wants_json() {
        let (path, repairs) = (path.to_string_lossy(), Vec::from_iter(dataset.repairs.iter()));
        shell.out.json(
            &json!({"path": path, "examples": examples, "conversations": sources, "repairs": repairs}),
        )?;
    }
    Ok(())
}
