use std::process::ExitCode;

use convo::Result;
use convo::history::Hit;
use convo::message::Pattern;

use super::log::FilterArgs;
use crate::cli::output::Output;
use crate::cli::render::{Safe, style};
use crate::cli::shell::Shell;

/// How much of a long line is shown on each side of its first match.
const CONTEXT_BYTES: usize = 120;

#[derive(clap::Args)]
pub struct Args {
    /// A regular expression
    pattern: String,

    /// The conversations to search
    #[arg(value_name = "REV", default_value = "HEAD")]
    revisions: Vec<String>,

    /// Search every branch, tag and abandoned path
    #[arg(long)]
    all: bool,

    /// Match upper and lower case alike
    #[arg(short, long)]
    ignore_case: bool,

    /// Take the pattern as plain text
    #[arg(short = 'F', long)]
    fixed_strings: bool,

    /// Print only the name of each turn that matches
    #[arg(short = 'l', long)]
    list: bool,

    #[command(flatten)]
    filter: FilterArgs,
}

pub fn run(args: Args, shell: &mut Shell) -> Result<()> {
    let compile = if args.fixed_strings { Pattern::literal } else { Pattern::new };
    let pattern = compile(&args.pattern, args.ignore_case)?;
    let mut hits = shell.repo()?.view()?.grep(
        &pattern,
        &args.revisions,
        args.all,
        &args.filter.filter(),
        usize::MAX,
    )?;
    if hits.is_empty() {
        shell.exit_code = ExitCode::FAILURE;
    }
    if args.list {
        hits.dedup_by_key(|hit| hit.id);
    }
    shell.out.page();
    hits.iter().try_for_each(|hit| match hit {
        _ if shell.wants_json() => shell.out.json(hit),
        _ if args.list => writeln!(shell.out, "{}", revision(hit)),
        _ => write(&mut shell.out, &pattern, hit),
    })
}

/// A name for the hit's turn that any command takes.
fn revision(hit: &Hit) -> String {
    hit.branch
        .as_ref()
        .map_or_else(|| hit.id.short().to_string(), |name| format!("{name}@{}", hit.turn))
}

fn write(out: &mut Output, pattern: &Pattern, hit: &Hit) -> Result<()> {
    let (palette, line) = (out.palette, hit.line.as_str());
    let found = pattern.regex().find(line).map_or(0..0, |found| found.range());
    let start = line.floor_char_boundary(found.start.saturating_sub(CONTEXT_BYTES));
    let end = line.ceil_char_boundary(found.end + CONTEXT_BYTES);
    let dots = |is_cut: bool| if is_cut { "…" } else { "" };
    write!(
        out,
        "{}:{}: ",
        palette.paint(style::NAME, revision(hit)),
        palette.paint(style::role(hit.role), hit.role)
    )?;
    write!(out, "{}{}", dots(start > 0), Safe::lines(&line[start..found.start]))?;
    write!(out, "{}", palette.paint(style::ERROR, Safe::lines(&line[found.clone()])))?;
    writeln!(out, "{}{}", Safe::lines(&line[found.end..end]), dots(end < line.len()))
}
