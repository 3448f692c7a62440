//! An operation, and the refs that it moved.

use std::fmt::{self, Display};

use convo::Result;
use convo::repo::Operation;
use convo::report::OperationJson;

use super::{Safe, local_time, style};
use crate::cli::output::{Output, Palette};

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
