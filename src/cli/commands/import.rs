use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::builder::PossibleValuesParser;
use convo::agent::Agent;
use convo::format::read::{READERS, Reader};
use convo::history::import::{Change, ImportOptions, ImportReport, Imported, Origin};
use convo::{Error, Result};
use indicatif::{ProgressBar, ProgressStyle};

use crate::cli::agents::{self, MACHINE};
use crate::cli::render::{count, style};
use crate::cli::shell::Shell;

/// With more conversations than this, a terminal is shown only the totals and the first few.
const MOST_LISTED: usize = 10;

#[derive(clap::Args)]
pub struct Args {
    /// Transcripts, exports (zip, gzip and zstd too) or folders of them; `-` reads standard input
    #[arg(value_name = "FILE", required_unless_present = "agent")]
    paths: Vec<PathBuf>,

    /// Import this project's past sessions from the agent's own folder
    #[arg(long, value_parser = agents::parser(), conflicts_with_all = ["paths", "format", "into"])]
    agent: Option<&'static Agent>,

    /// The format [default: by each file's content]
    #[arg(long, value_name = "FORMAT", value_parser = PossibleValuesParser::new(READERS.iter().map(|reader| reader.name)))]
    format: Option<String>,

    /// Make this branch match the one conversation in FILE: append to it, or fork where they differ
    #[arg(long, value_name = "BRANCH")]
    into: Option<String>,

    /// Replace a branch that shares no turn with the conversation
    #[arg(short, long, requires = "into")]
    force: bool,
}

pub fn run(args: Args, shell: &mut Shell) -> Result<()> {
    let origin =
        |path: &PathBuf| if path == "-" { Origin::stream(io::stdin()) } else { Origin::at(path) };
    let mut origins = args.paths.iter().map(origin).collect::<Result<Vec<_>>>()?;
    let repo = shell.repo()?;
    if let Some(agent) = args.agent {
        let project = repo.project().map_or_else(std::env::current_dir, |path| Ok(path.into()))?;
        origins.extend(agent.transcripts(&project, MACHINE)?.into_iter().map(Origin::Path));
    }
    let template = "Importing {wide_bar} {bytes}/{total_bytes}, {eta} left";
    let bar = ProgressBar::no_length()
        .with_style(ProgressStyle::with_template(template).expect("the template is well formed"));
    let progress = |done, total| {
        bar.set_length(total);
        bar.set_position(done);
    };
    let options = ImportOptions {
        format: args.format.as_deref().map(Reader::named).transpose()?,
        progress: io::stderr().is_terminal().then_some(&progress),
    };
    let report = match (&args.into, &origins[..]) {
        (None, _) => repo.import(&origins, options),
        (Some(branch), [origin]) => repo.import_into(origin, branch, args.force, options),
        (Some(_), _) => Err(Error::usage("--into takes one file")),
    };
    bar.finish_and_clear();
    drop(repo);
    write(shell, &report?)
}

pub fn write(shell: &mut Shell, report: &ImportReport) -> Result<()> {
    report.warnings.iter().for_each(|warning| shell.warn(warning));
    for failure in &report.failures {
        shell.report(failure);
        shell.exit_code = ExitCode::FAILURE;
    }
    let all = &report.conversations;
    if shell.wants_json() {
        return all.iter().try_for_each(|imported| shell.out.json(imported));
    }
    let news =
        || all.iter().filter(|imported| all.len() == 1 || imported.change != Change::Unchanged);
    let listed = if io::stdout().is_terminal() { MOST_LISTED } else { usize::MAX };
    for imported in news().take(listed) {
        let name = shell.out.palette.paint(style::NAME, &imported.branch);
        writeln!(shell.out, "{name}: {}", outcome(imported))?;
    }
    if let Some(more @ 1..) = news().count().checked_sub(listed) {
        writeln!(shell.out, "and {more} more, which `convo branch` lists")?;
    }
    shell.out.flush()?;
    for imported in all {
        if let Some(moved) = &imported.diverted_from {
            shell.note(format_args!(
                "{moved} has been moved, so its new turns went to {}.",
                imported.branch
            ));
        }
    }
    if all.len() > 1 {
        let with = |change| all.iter().filter(|imported| imported.change == change).count();
        let (new, updated) = (with(Change::New), with(Change::Updated));
        let unchanged = all.len() - new - updated;
        let total = count(all.len(), "conversation");
        shell.note(format_args!("{total}: {new} new, {updated} updated, {unchanged} unchanged."));
    }
    if let Some(branch) = &report.head {
        shell.note(format_args!("Switched to {branch}."));
    }
    Ok(())
}

fn outcome(
    Imported { change, format, id, turn, added, abandoned_paths, older, .. }: &Imported,
) -> String {
    let forks = match *abandoned_paths {
        0 => String::new(),
        number => format!(", and {}", count(number, "abandoned path")),
    };
    match change {
        Change::New => format!("{} ({format}){forks}", count(*turn, "turn")),
        Change::Updated if *added == 0 => format!("updated, at turn {turn}{forks}"),
        Change::Updated => format!("{}, now at turn {turn}{forks}", count(*added, "new turn")),
        Change::Unchanged if *older => {
            format!("nothing new; the file is an earlier version, which ends at {}", id.short())
        }
        Change::Unchanged => "nothing new".to_owned(),
        Change::Deleted => {
            format!("nothing new, and deleted since; its last turn is {}", id.short())
        }
    }
}
