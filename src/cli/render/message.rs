//! A message as text for people.

use convo::object::{EntryKind, Record};
use convo::{Result, format};

use super::{Safe, style};
use crate::cli::output::Output;

/// What an entry is, then its channel and labels: `user #events [urgent]`.
pub fn label(kind: &EntryKind) -> String {
    let channel = kind.channel().map(|channel| format!(" #{channel}"));
    let labels = kind.labels().iter().map(|label| format!(" [{label}]"));
    [kind.role().map_or(kind.name(), |role| role.name()).to_owned()]
        .into_iter()
        .chain(channel)
        .chain(labels)
        .collect()
}

/// Prints a record in full, under its label. A note, which no model saw, is left out.
pub fn write_record(out: &mut Output, record: &Record) -> Result<()> {
    let palette = out.palette;
    if record.kind == EntryKind::Setup {
        writeln!(out, "\n{}", palette.paint(style::QUIET, "setup"))?;
        write_indented(out, "    ", style::QUIET, &String::from_utf8_lossy(&record.bytes))?;
    }
    for message in format::view(record) {
        let mut kind = record.kind.clone();
        if let EntryKind::Message { role, .. } = &mut kind {
            *role = message.role;
        }
        writeln!(
            out,
            "\n{}",
            palette.paint(style::role(message.role).bold(), Safe::line(&label(&kind)))
        )?;
        write_indented(out, "    ", anstyle::Style::new(), &message.spelled_out())?;
    }
    Ok(())
}

pub fn write_indented(
    out: &mut Output,
    indent: &str,
    style: anstyle::Style,
    text: &str,
) -> Result<()> {
    let palette = out.palette;
    text.lines().try_for_each(|line| match line {
        "" => writeln!(out, "{}", palette.paint(style, indent.trim_end())),
        _ => {
            writeln!(out, "{}", palette.paint(style, format_args!("{indent}{}", Safe::lines(line))))
        }
    })
}
