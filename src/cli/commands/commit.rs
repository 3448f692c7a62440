use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use convo::format::json::{Json, quote};
use convo::history::{NewTurn, StateUpdate, state};
use convo::{Context, Result, format};

use crate::cli::input::{self, Messages};
use crate::cli::render::commit::brief;
use crate::cli::shell::Shell;

#[derive(clap::Args)]
pub struct Args {
    /// Describe the turn, for people; no model sees this
    #[arg(short = 'm', long, allow_hyphen_values = true)]
    description: Option<String>,

    /// Add to the last turn instead of making a new one
    #[arg(long)]
    amend: bool,

    /// Take only this channel from the queue, and put the new messages on it
    #[arg(long)]
    channel: Option<String>,

    /// Label the new messages
    #[arg(long = "label", value_name = "LABEL")]
    labels: Vec<String>,

    /// Join the user's messages into one message with parts, with a note of any hand edits
    #[arg(long)]
    join: bool,

    /// Replace the state with this JSON object
    #[arg(long, value_name = "FILE")]
    state: Option<PathBuf>,

    /// Set one key of the state
    #[arg(long, value_name = "KEY=JSON", value_parser = input::pair)]
    set: Vec<(String, String)>,

    /// Remove one key of the state
    #[arg(long, value_name = "KEY")]
    unset: Vec<String>,

    /// Store a file as the artifact NAME
    #[arg(long, value_name = "NAME=PATH", value_parser = input::pair)]
    attach: Vec<(String, String)>,

    /// Remove an artifact
    #[arg(long, value_name = "NAME")]
    detach: Vec<String>,

    /// Tie this turn to a subagent's conversation, as it is at REV
    #[arg(long = "link", value_name = "REV")]
    links: Vec<String>,

    /// Add metadata; VALUE is JSON, or else a string
    #[arg(long, value_name = "KEY=VALUE", value_parser = input::pair)]
    meta: Vec<(String, String)>,

    /// Set the tools and request settings, for this turn and later ones
    #[arg(long, value_name = "FILE")]
    tools: Option<PathBuf>,

    /// Make a turn even if it holds nothing
    #[arg(long)]
    allow_empty: bool,

    /// Print what would happen, and change nothing
    #[arg(long)]
    dry_run: bool,

    #[command(flatten)]
    messages: Messages,
}

pub fn run(args: Args, shell: &mut Shell) -> Result<()> {
    let (dry_run, new) = (args.dry_run, args.read()?);
    let repo = shell.repo()?;
    if dry_run {
        let planned = repo.rehearse(|tx| tx.commit(&new))?;
        let json = serde_json::json!({"branch": planned.line.branch(), "turn": planned.commit.number(), "dry_run": true});
        return shell.result(
            &json,
            format_args!(
                "{} would be at {}",
                planned.line,
                brief(shell.out.palette, Some(&planned.commit))
            ),
        );
    }
    let done = repo.commit(&new)?;
    if done.is_new_branch && repo.settings.branch.is_some() {
        shell.note(format_args!("Started a new, empty conversation on {}.", done.line));
    }
    shell.report_not_captured(&done.not_captured);
    if done.has_unwritten_files {
        shell.hint("the turn keeps the conversation's files, which were never written here; `convo restore --from HEAD` writes them");
    }
    shell.position(&repo, &done.line, Some(&done.commit), None)
}

impl Args {
    fn read(self) -> Result<NewTurn> {
        let format::Supplied { mut records, metadata: reported } = self.messages.read()?;
        if let Some(path) = &self.tools {
            records.insert(0, format::read_tools(&input::bytes(path)?).context(input::name(path))?);
        }
        let mut metadata = BTreeMap::new();
        for (key, value) in self.meta {
            let json = if Json::parse(&value).is_ok() { value } else { quote(&value) };
            metadata.insert(key, json);
        }
        let whole = self
            .state
            .map(|path| state::parse(&input::text(&path)?).context(input::name(&path)))
            .transpose()?;
        let mut state =
            StateUpdate { whole, keys: self.unset.into_iter().map(|key| (key, None)).collect() };
        for (key, json) in self.set {
            let hint = format!("a string needs its quotes: --set '{key}=\"text\"'");
            Json::parse(&json)
                .context(format_args!("--set {key}"))
                .map_err(|error| error.with_hint(hint))?;
            state.keys.insert(key, Some(json));
        }
        let attached = self
            .attach
            .into_iter()
            .map(|(name, path)| Ok((name, Some(input::bytes(Path::new(&path))?.into()))));
        let artifacts = self
            .detach
            .into_iter()
            .map(|name| Ok((name, None)))
            .chain(attached)
            .collect::<Result<_>>()?;
        let Self { description, amend, channel, labels, join, links, allow_empty, .. } = self;
        Ok(NewTurn {
            records,
            description,
            amend,
            channel,
            labels,
            join,
            state,
            artifacts,
            links,
            reported,
            metadata,
            allow_empty,
        })
    }
}
