//! Changed files: by name, by lines counted, and as a patch. And what a command did to the files.

use std::io::{self, IsTerminal};

use bstr::ByteSlice;
use convo::repo::SavedName;
use convo::report::{FileJson, FileStatJson};
use convo::store::{Store, StoredCommit};
use convo::workspace::{FileDiff, FilePath, LineCounts, Patch, Plan, Skipped};
use convo::{ErrorKind, Result, View};
use serde_json::{Value, json};

use super::{Safe, count, style};
use crate::cli::output::Output;
use crate::cli::shell::Shell;

/// A note names this many files. `--json` has them all.
const NAMED_FILES: usize = 20;
const WIDEST_BAR: usize = 30;

/// A path on one line, with what is not text spelled out.
pub fn name(path: &[u8]) -> String {
    let chunk = |chunk: std::str::Utf8Chunk| {
        format!("{}{}", Safe::line(chunk.valid()), chunk.invalid().escape_ascii())
    };
    <[u8]>::utf8_chunks(path).map(chunk).collect()
}

pub fn skipped_json(skipped: &[Skipped]) -> Value {
    let one = |file: &Skipped| json!({"path": file.path.to_str_lossy(), "reason": file.reason.to_string()});
    skipped.iter().map(one).collect()
}

/// The keys that a command which may write files adds to its result.
pub fn plan_json(plan: &Plan, dry_run: bool) -> Value {
    let paths = |paths: &[FilePath]| Value::from_iter(paths.iter().map(|path| path.to_str_lossy()));
    json!({
        "dry_run": dry_run,
        "files": FileJson::each(&plan.writes),
        "skipped": skipped_json(&plan.skipped),
        "hand_edits": paths(&plan.hand_edits),
        "saved": plan.saved_by.map(|number| SavedName(number).to_string()),
        "conflicts": paths(&plan.marked),
    })
}

/// `    changed  src/main.rs`, for each.
pub fn write_names(out: &mut Output, files: &[FileDiff]) -> Result<()> {
    files.iter().try_for_each(|file| {
        let (word, palette) = (file.verb(), out.palette);
        let style = match word {
            "added" => style::ADDED,
            "removed" => style::REMOVED,
            _ => style::ID,
        };
        writeln!(
            out,
            "    {}  {}",
            palette.paint(style, format_args!("{word:7}")),
            name(&file.path)
        )
    })
}

/// `src/main.rs | 3 ++-`, for each.
pub fn write_stat(out: &mut Output, margin: &str, store: &Store, files: &[FileDiff]) -> Result<()> {
    let counts: Vec<_> = FileStatJson::each(store, files)?.iter().map(|file| file.lines).collect();
    let names: Vec<_> = files.iter().map(|file| name(&file.path)).collect();
    let width = names.iter().map(|name| name.chars().count()).max().unwrap_or(0).min(60);
    let most = counts.iter().flatten().map(|lines| lines.added + lines.removed).max().unwrap_or(0);
    let (digits, palette) = (most.to_string().len(), out.palette);
    let bar =
        |sign: &str, lines: usize| sign.repeat((lines * WIDEST_BAR).div_ceil(most.max(WIDEST_BAR)));
    for ((file, name), lines) in files.iter().zip(names).zip(counts) {
        write!(out, "{margin}{name:width$} | ")?;
        match lines {
            Some(LineCounts { added, removed }) => writeln!(
                out,
                "{:digits$}{}{}{}",
                added + removed,
                if added + removed > 0 { " " } else { "" },
                palette.paint(style::ADDED, bar("+", added)),
                palette.paint(style::REMOVED, bar("-", removed)),
            )?,
            None if file.is_captured() => writeln!(out, "binary")?,
            None => writeln!(out, "not captured")?,
        }
    }
    Ok(())
}

/// In a pipe or a file these are the bytes that `git apply` needs. A terminal gets them as text.
pub fn write_patch(out: &mut Output, store: &Store, file: &FileDiff) -> Result<()> {
    let (palette, is_for_people) =
        (out.palette, out.palette.has_colour() || io::stdout().is_terminal());
    let Some(patch) = Patch::of(store, file)? else {
        let text = format!("{} was not captured on one side", name(&file.path));
        return writeln!(out, "{}", palette.paint(style::QUIET, text));
    };
    let text = patch.text(!is_for_people)?;
    if !is_for_people {
        return out.bytes(&text);
    }
    let mut is_header = true;
    text.lines().try_for_each(|line| {
        is_header = line.starts_with(b"diff ") || is_header && !line.starts_with(b"@@");
        let style = match line.first() {
            _ if is_header => style::HEADING,
            Some(b'+') => style::ADDED,
            Some(b'-') => style::REMOVED,
            Some(b'@') => style::QUIET,
            _ => anstyle::Style::new(),
        };
        writeln!(out, "{}", palette.paint(style, Safe::lines(&line.to_str_lossy())))
    })
}

/// The lines under a note's first.
fn listed(lines: impl ExactSizeIterator<Item = String>) -> String {
    let more =
        lines.len().checked_sub(NAMED_FILES + 1).map(|more| format!("and {} more", more + 1));
    lines.take(NAMED_FILES).chain(more).map(|line| format!("\n    {line}")).collect()
}

fn with_reasons(files: &[Skipped]) -> String {
    listed(files.iter().map(|file| format!("{} ({})", name(&file.path), file.reason)))
}

impl Shell {
    /// The result of a command that does nothing but write files.
    pub fn files_result(&mut self, plan: &Plan, dry_run: bool) -> Result<()> {
        if self.wants_json() {
            self.out.json(&plan_json(plan, dry_run))?;
        } else if plan.writes.is_empty() {
            writeln!(self.out, "There are no files to write")?;
        }
        self.report_files(plan, dry_run)
    }

    /// Says what a command did to the files, or would do. With `--json` the result has the writes.
    pub fn report_files(&mut self, plan: &Plan, dry_run: bool) -> Result<()> {
        let tense = |done, planned| if dry_run { planned } else { done };
        if !self.wants_json() && !plan.writes.is_empty() {
            writeln!(
                self.out,
                "{} {}:",
                tense("Wrote", "Would write"),
                count(plan.writes.len(), "file")
            )?;
            write_names(&mut self.out, &plan.writes)?;
        }
        let names = |paths: &[FilePath]| listed(paths.iter().map(|path| name(path)));
        if let Some(cause) = &plan.left_alone {
            self.note(format_args!("The files {} left alone: {cause}.", tense("were", "would be")));
        }
        if !plan.hand_edits.is_empty() {
            let (saved, names) = (tense("Saved", "Would save"), names(&plan.hand_edits));
            self.note(format_args!(
                "{saved} these hand edits first, for `convo undo` (or `redo`, after an undo) to bring back:{names}"
            ));
            if let Some(saved) = plan.saved_by.map(SavedName) {
                self.hint(format_args!(
                    "at any later time, `convo restore --from {saved} PATH` brings one back, and `convo cat {saved}:PATH` prints it"
                ));
            }
        }
        if !plan.skipped.is_empty() {
            self.note(format_args!(
                "{} as they are:{}",
                tense("Left", "Would leave"),
                with_reasons(&plan.skipped)
            ));
        }
        if !plan.marked.is_empty() {
            self.warn(format_args!(
                "these {} conflict markers:{}",
                tense("have", "would have"),
                names(&plan.marked)
            ));
        }
        Ok(())
    }

    /// A turn's own changes. If they were left out of this store, it says so and finds none.
    pub fn changed_files(&self, view: &View, commit: &StoredCommit) -> Result<Vec<FileDiff>> {
        self.unless_left_out(view.changed_files(commit))
    }

    /// For files that are only a part of what a command shows.
    pub fn unless_left_out<T: Default>(&self, files: Result<T>) -> Result<T> {
        files.or_else(|error| match error.kind() {
            ErrorKind::NotFound => {
                self.warn(error);
                Ok(T::default())
            }
            _ => Err(error),
        })
    }

    /// Names the files that a snapshot could not take.
    pub fn report_not_captured(&self, files: &[Skipped]) {
        if !files.is_empty() {
            self.warn(format_args!(
                "these were not captured, so convo cannot bring them back:{}",
                with_reasons(files)
            ));
            self.hint("list them in .convoignore to hear no more of it, or see `convo config files.max-size`");
        }
    }
}
