//! What `undo`, `redo`, `op revert` and `op restore` share.

use convo::Result;
use convo::repo::{Operation, Transaction};
use convo::report::OperationJson;

use super::files::UndoArgs;
use super::render::{Both, Safe, files};
use super::shell::Shell;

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
