use std::io::{Seek, Write};
use std::process::{Command, Stdio};

use convo::format::write::Target;
use convo::history::rewrite::{RewriteOptions, Rewriting};
use convo::{Context, Error, Result};

use crate::cli::input;
use crate::cli::rewriting::{DryRun, held, pinned};
use crate::cli::shell::Shell;

#[derive(clap::Args)]
pub struct Args {
    /// The turns to make one; `4..9` is turns 5 to 9
    #[arg(value_name = "RANGE")]
    range: String,

    /// Keep this text instead of their messages; `-` reads standard input
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    summary: Option<String>,

    /// Pipe the turns, as Markdown, to this shell command, and keep what it prints
    #[arg(long, value_name = "CMD", conflicts_with = "summary")]
    summarize_with: Option<String>,

    #[command(flatten)]
    run: DryRun,
}

pub fn run(args: Args, shell: &mut Shell) -> Result<()> {
    let summary = args.summary.as_deref().map(input::text_or_stdin).transpose()?;
    let (repo, options) = (shell.repo()?, args.run.options());
    shell.cover(&repo, std::slice::from_ref(&args.range))?;
    let Some(command) = &args.summarize_with else {
        return shell.rewrite(&repo, &Rewriting::Squash { range: args.range, summary }, options);
    };
    let view = repo.view()?;
    let (repo, turns) = (held(&view)?, view.resolve_range(&args.range)?);
    let trial = Rewriting::Squash { range: args.range, summary: Some("(summary)".to_owned()) };
    if options.dry_run {
        shell.note("The summarizer is not run.");
        return shell.rewrite(&repo, &trial, options);
    }
    // A summary may take minutes and cost money, so whatever can fail fails first.
    repo.rewrite(&trial, RewriteOptions { dry_run: true, ..options })?;
    let transcript = view.transcript(turns.to_string(), &turns.turns(&view)?)?;
    let transcript = Target::named("markdown")?.write(&transcript).text;
    repo.release();
    let summary = Some(summarize(command, &transcript)?);
    let range = format!("{}..{}", pinned(turns.base.as_ref()), pinned(turns.tip.as_ref()));
    shell.rewrite(&repo, &Rewriting::Squash { range, summary }, options)
}

fn summarize(command: &str, transcript: &str) -> Result<String> {
    // With a file for its input, the command may read as much of it as it likes, and in any order.
    let mut input = tempfile::tempfile()?;
    input.write_all(transcript.as_bytes())?;
    input.rewind()?;
    let output = Command::new("sh")
        .args(["-c", command])
        .stdin(input)
        .stderr(Stdio::inherit())
        .output()
        .context("cannot run the summarizer")?;
    let summary = String::from_utf8(output.stdout);
    let problem = match summary.as_deref().map(str::trim) {
        _ if !output.status.success() => format!("failed ({})", output.status),
        Err(_) => "did not print UTF-8 text".to_owned(),
        Ok("") => "printed nothing".to_owned(),
        Ok(summary) => return Ok(summary.to_owned()),
    };
    Err(Error::invalid(format!("the summarizer {problem}, so nothing is changed")))
}
