use std::fs;
use std::path::{Path, PathBuf};

use clap::builder::PossibleValuesParser;
use convo::format::write::{TARGETS, Target};
use convo::history::ExportOptions;
use convo::repo::Line;
use convo::{Context, Error, Result};
use serde_json::json;

use crate::cli::render::count;
use crate::cli::shell::Shell;

#[derive(clap::Args)]
pub struct Args {
    /// The last turn to write
    #[arg(value_name = "REV", default_value = "HEAD")]
    revision: String,

    /// The format [default: the provider format of the source, else openai]
    #[arg(long, value_name = "F", value_parser = PossibleValuesParser::new(TARGETS.iter().map(|target| target.name)))]
    format: Option<String>,

    /// Write every turn, also those that a compaction replaced
    #[arg(long)]
    full: bool,

    /// Write a whole request, with the tools and settings in force
    #[arg(long)]
    request: bool,

    /// Add the branch's queued messages
    #[arg(long)]
    queued: bool,

    /// Write only the messages on this channel
    #[arg(long, value_name = "C")]
    channel: Option<String>,

    /// Leave out the oldest turns until about N tokens remain; the system prompt stays
    #[arg(long, value_name = "N")]
    max_tokens: Option<u64>,

    /// Write back the file that the branch was imported from; with -o, its sidecar files too
    #[arg(long, conflicts_with_all = ["format", "full", "request", "queued", "channel", "max_tokens"])]
    original: bool,

    /// Write the original although it holds turns that were taken out of the branch, or over other content
    #[arg(short, long, requires = "original")]
    force: bool,

    /// Write to FILE; one that ends in .md or .html also sets the format
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub fn run(args: Args, shell: &mut Shell) -> Result<()> {
    let repo = shell.repo()?;
    let view = repo.view()?;
    let line = view.line_named(&args.revision)?;
    let output = args.output.filter(|path| path != Path::new("-"));
    if args.original {
        view.resolve(&args.revision)?;
        let not_one =
            || Error::usage(format!("--original takes a branch, and {} is a turn", args.revision));
        let branch = line.as_ref().and_then(Line::branch).ok_or_else(not_one)?;
        return super::original::write(shell, &view, branch, output.as_deref(), args.force);
    }
    let queue = line.as_ref().map(|line| view.queue(line)).transpose()?.unwrap_or_default();
    let options = ExportOptions {
        full: args.full,
        request: args.request,
        channel: args.channel.clone(),
        max_tokens: args.max_tokens,
        ..ExportOptions::default()
    };
    let export = view.export_named(&args.revision, args.queued, options)?;
    let format = args.format.as_deref().or(output.as_deref().and_then(format_of));
    let target = format.map_or(Ok(export.default_target), Target::named)?;
    let written = target.write(&export.transcript);
    // Whoever reads the notes or the file may be waiting for the store.
    repo.release();

    if !args.queued && !queue.entries.is_empty() {
        let queued = count(queue.entries.len(), "queued message");
        shell.note(format_args!("Left out {queued}; --queued adds the queue."));
    }
    if export.turns_cut > 0 {
        let cut = count(export.turns_cut, "early turn");
        shell.note(format_args!("Left out {cut} to stay within --max-tokens."));
    }
    if let Some(channel) = args.channel.filter(|_| export.transcript.lines.is_empty()) {
        shell.warn(format_args!("no message is on the channel {channel:?}"));
    }
    written.repairs.iter().for_each(|repair| shell.note(format_args!("repair: {repair}")));

    let Some(path) = output else {
        return match shell.wants_json() && !written.is_json() {
            true => shell.out.json(&json!({"format": target.name, "text": written.text})),
            false => shell.out.bytes(written.text.as_bytes()),
        };
    };
    fs::write(&path, &written.text).context(path.display())?;
    if shell.wants_json() {
        let repairs: Vec<_> = written.repairs.iter().collect();
        let path = path.to_string_lossy();
        shell.out.json(&json!({"format": target.name, "path": path, "repairs": repairs}))?;
    }
    Ok(())
}

fn format_of(path: &Path) -> Option<&'static str> {
    match &*path.extension()?.to_str()?.to_ascii_lowercase() {
        "md" | "markdown" => Some("markdown"),
        "html" | "htm" => Some("html"),
        _ => None,
    }
}
