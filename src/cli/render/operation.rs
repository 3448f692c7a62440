//! An operation, and the refs that it moved.

use std::fmt::{self, Display};

use convo::Result;
use convo::repo::{Operation, Transaction};
use convo::report::OperationJson;

use super::{Both, Safe, files, local_time, style};
use crate::cli::files::UndoArgs;
use crate::cli::output::{Output, Palette};
use crate::cli::shell::Shell;

/// `12 2027-01-02 09:30:00 (main) undo of 11`
pub fn line(palette: Palette, operation: &Operation) -> impl Display {
    fmt::from_fn(move |f| {
        let time = palette.paint(style::QUIET, local_time(operation.time));
        let branch =
            palette.paint(style::NAME, operation.branch.as_deref().unwrap_or("detached HEAD"));
        write!(
            f,
            "{} {time} ({branch}) {}",
            palette.paint(style::ID, operation.number),
            Safe::line(&operation.command)
        )?;
        operation.undoes().map_or(Ok(()), |number| write!(f, ", taking back {number}"))
    })
}

pub fn write_changes(out: &mut Output, operation: &Operation) -> Result<()> {
    OperationJson::with_digits(operation, 8).refs.iter().try_for_each(|moved| {
        let [old, new] = [&moved.old, &moved.new].map(|side| side.as_deref().unwrap_or("(none)"));
        writeln!(out, "    {}: {old} → {new}", Safe::line(&moved.name))
    })
}

impl Shell {
    /// Runs `undo` or one of its kin. The result is the operation in question, where the current branch
    /// now is, and the files.
    pub fn take_back(
        &mut self,
        command: &str,
        [verb, dry_verb]: [&str; 2],
        args: &UndoArgs,
        work: impl Fn(&mut Transaction) -> Result<Operation>,
    ) -> Result<()> {
        let (repo, options) = (self.repo()?, args.options());
        let ((operation, line, tip), plan) = repo.transact_files(command, options, |tx| {
            let operation = work(tx)?;
            let line = if repo.settings.branch.is_some() { tx.line().clone() } else { tx.head()? };
            Ok((operation, line.clone(), tx.tip_of(&line)?))
        })?;
        if self.wants_json() {
            let json =
                Both(OperationJson::new(&operation), files::plan_json(&plan, options.dry_run));
            self.out.json(&json)?;
            return self.report_files(&plan, options.dry_run);
        }
        let verb = if options.dry_run { dry_verb } else { verb };
        writeln!(
            self.out,
            "{verb} operation {}: {}",
            operation.number,
            Safe::line(&operation.command)
        )?;
        self.position_and_files(&repo, &line, tip.as_ref(), None, &plan, options.dry_run)
    }
}
