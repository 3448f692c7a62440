use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use convo::history::{Bisected, Scratch, Verdict};
use convo::repo::TurnRange;
use convo::report::{CommitJson, FileJson};

use convo::{Context, Result};
use serde::Serialize;
use serde_json::{Value, json};

use crate::cli::render::commit::brief;
use crate::cli::render::files::write_names;
use crate::cli::shell::Shell;
use crate::cli::{files, interrupt};

/// As with `git bisect run`.
const CANNOT_TEST: i32 = 125;

#[derive(clap::Args)]
pub struct Args {
    /// Where to search: `4..9` passes at turn 4 and fails at 9 [default: the whole conversation]
    #[arg(value_name = "RANGE", default_value = "HEAD", hide_default_value = true)]
    range: String,

    /// Bring this ignored file or folder, such as node_modules, into each scratch copy
    #[arg(long, value_name = "PATH")]
    copy: Vec<PathBuf>,

    /// The test: exit 0 passes, 125 skips the turn, and all else fails
    #[arg(value_name = "CMD", last = true, required = true)]
    command: Vec<OsString>,
}

#[derive(Serialize)]
struct BisectedJson {
    #[serde(flatten)]
    commit: CommitJson,
    files: Vec<FileJson>,
    untested: Vec<u64>,
    tests: Vec<Value>,
}

pub fn run(args: Args, shell: &mut Shell) -> Result<()> {
    let repo = shell.repo()?;
    let (view, extras) = (repo.view()?, files::paths(&repo, &args.copy)?);
    let range = match view.resolve_span(&args.range)? {
        Some(range) => shell.covered(&range.non_empty(&args.range)?).clone(),
        None => TurnRange { base: None, tip: Some(view.resolve_commit(&args.range)?) },
    };
    let mut tests = Vec::new();
    let Bisected { culprit, untested } = interrupt::in_temporary_folder(|temporary| {
        view.bisect(&range, |candidate| {
            let scratch = repo.scratch(candidate.snapshot, &extras, temporary)?;
            repo.release();
            let verdict = test(&args.command, &scratch, candidate.number(), shell)?;
            tests.push(json!({"turn": candidate.number(), "verdict": verdict}));
            Ok(verdict)
        })
    })?;
    if !untested.is_empty() {
        let turns: Vec<String> = untested.iter().map(u64::to_string).collect();
        shell.warn(format_args!(
            "these turns could not be tested, and may be the cause: {}",
            turns.join(", ")
        ));
    }
    let changed = shell.changed_files(&view, &culprit)?;
    if shell.wants_json() {
        let (names, files) = (view.names().at(culprit.id)?, FileJson::each(&changed));
        let commit = CommitJson::new(&culprit, &names);
        return shell.out.json(&BisectedJson { commit, files, untested, tests });
    }
    let palette = shell.out.palette;
    writeln!(shell.out, "The first to fail is {}", brief(palette, Some(&culprit)))?;
    write_names(&mut shell.out, &changed)?;
    shell.out.flush()?;
    shell.hint(format_args!("`convo show {}` shows what it did", culprit.id.short()));
    Ok(())
}

fn test(words: &[OsString], scratch: &Scratch, turn: u64, shell: &Shell) -> Result<Verdict> {
    files::warn_of_missing(shell, &scratch.missing);
    let mut command = Command::new(&words[0]);
    command
        .args(&words[1..])
        .current_dir(scratch.current_folder())
        .env("PWD", scratch.current_folder());
    let status = interrupt::status(command.stdin(Stdio::null()).stdout(io::stderr()))
        .context(format_args!("cannot run {} at turn {turn}", words[0].display()))?;
    let (verdict, word) = match status.code() {
        Some(0) => (Verdict::Pass, "passes"),
        Some(CANNOT_TEST) => (Verdict::Skip, "is skipped"),
        _ => (Verdict::Fail, "fails"),
    };
    shell.note(format_args!("Turn {turn} {word}."));
    Ok(verdict)
}
