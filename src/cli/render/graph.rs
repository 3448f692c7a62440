//! The lines at the left of `log --graph`. The library has already laid the rows out.

use convo::Result;
use convo::history::{Edge, LogRow};

use crate::cli::output::Output;

/// Draws what lies between the previous row and this one, then this row's node.
pub fn write_node(out: &mut Output, row: &LogRow, is_current: bool) -> Result<()> {
    for edge in row.edges {
        match *edge {
            Edge::Join(column) => writeln!(out, "{}├─╯", lines(column - 1))?,
            Edge::Subagent(column) => writeln!(out, "{}├┄╮", lines(column - 1))?,
            Edge::Gap => writeln!(out)?,
        }
    }
    let node = match (is_current, row.is_abandoned) {
        (true, _) => "@",
        (false, true) => "×",
        (false, false) => "○",
    };
    write!(out, "{}{node} ", lines(row.column))
}

/// The lines of the first so many columns, going straight down.
pub fn lines(columns: usize) -> String {
    "│ ".repeat(columns)
}

/// How many of a terminal's columns the lines and the node of a row take.
pub fn width(row: &LogRow) -> usize {
    2 * (row.column + 1)
}
