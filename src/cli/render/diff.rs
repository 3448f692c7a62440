//! Differences in messages, state and artifacts.

use std::time::Duration;

use bytes::Bytes;
use convo::Result;
use convo::history::{KeyDiff, MessageDiff, TurnMessage};
use similar::{ChangeTag, TextDiff};

use super::message::write_indented;
use super::{Safe, style};
use crate::cli::output::{Output, Palette};

/// Two texts with less in common than this are easier to read whole than word by word.
const LEAST_LIKENESS: f32 = 0.3;
const PATIENCE: Duration = Duration::from_secs(1);

pub fn write_message(out: &mut Output, diff: &MessageDiff) -> Result<()> {
    match diff {
        MessageDiff::Removed(old) => write_whole(out, "-", style::REMOVED, old),
        MessageDiff::Added(new) => write_whole(out, "+", style::ADDED, new),
        MessageDiff::Changed(old, new) => {
            let Some(words) =
                words(out.palette, &old.message.spelled_out(), &new.message.spelled_out())
            else {
                write_whole(out, "-", style::REMOVED, old)?;
                return write_whole(out, "+", style::ADDED, new);
            };
            let turns = if old.turn == new.turn {
                place(new)
            } else {
                format!("{} → {}", place(old), place(new))
            };
            let heading = format!("~ {turns}, {}", new.message.role);
            writeln!(out, "{}", out.palette.paint(style::HEADING, heading))?;
            words.lines().try_for_each(|line| writeln!(out, "~   {line}"))
        }
    }
}

fn write_whole(
    out: &mut Output,
    sign: &str,
    style: anstyle::Style,
    side: &TurnMessage,
) -> Result<()> {
    let heading = format!("{sign} {}, {}", place(side), side.message.role);
    writeln!(out, "{}", out.palette.paint(style.bold(), heading))?;
    write_indented(out, &format!("{sign}   "), style, &side.message.spelled_out())
}

fn place(side: &TurnMessage) -> String {
    side.turn.map_or("queued".to_owned(), |turn| format!("turn {turn}"))
}

/// The two texts as one, with changed words in colour or else in git's brackets.
fn words(palette: Palette, old: &str, new: &str) -> Option<String> {
    let diff = TextDiff::configure().timeout(PATIENCE).diff_words(old, new);
    let changes: Vec<_> =
        diff.iter_all_changes().map(|change| (change.tag(), change.value())).collect();
    let shared: usize = changes
        .iter()
        .filter(|(tag, _)| *tag == ChangeTag::Equal)
        .map(|(_, word)| word.trim().len())
        .sum();
    if (shared as f32) < LEAST_LIKENESS * old.len().min(new.len()) as f32 {
        return None;
    }
    let run = |run: &[(ChangeTag, &str)]| {
        let text = Safe::lines(&run.iter().map(|(_, word)| *word).collect::<String>()).to_string();
        let paint = |style| {
            text.split('\n')
                .map(|line| palette.paint(style, line).to_string())
                .collect::<Vec<_>>()
                .join("\n")
        };
        match (run[0].0, palette.has_colour()) {
            (ChangeTag::Equal, _) => text,
            (ChangeTag::Delete, true) => paint(style::REMOVED_WORDS),
            (ChangeTag::Insert, true) => paint(style::ADDED_WORDS),
            (ChangeTag::Delete, false) => format!("[-{text}-]"),
            (ChangeTag::Insert, false) => format!("{{+{text}+}}"),
        }
    };
    Some(changes.chunk_by(|a, b| a.0 == b.0).map(run).collect())
}

pub fn write_state(out: &mut Output, diff: &KeyDiff<String>) -> Result<()> {
    write_key(out, "state", &diff.key, diff.before.as_deref(), diff.after.as_deref())
}

pub fn write_artifact(out: &mut Output, diff: &KeyDiff<Bytes>) -> Result<()> {
    let size = |bytes: &Bytes| super::count(bytes.len(), "byte");
    write_key(
        out,
        "artifact",
        &diff.key,
        diff.before.as_ref().map(size).as_deref(),
        diff.after.as_ref().map(size).as_deref(),
    )
}

fn write_key(
    out: &mut Output,
    what: &str,
    key: &str,
    before: Option<&str>,
    after: Option<&str>,
) -> Result<()> {
    let (palette, key) = (out.palette, Safe::line(key));
    // A list that has only grown shows what it gained, or a long chat's state would repeat the chat.
    let stem = before.and_then(|list| list.strip_suffix(']')).filter(|stem| stem.starts_with('['));
    if let Some(gained) = stem.and_then(|stem| after?.strip_prefix(stem)?.strip_prefix(',')) {
        return writeln!(
            out,
            "{}",
            palette.paint(style::ADDED, format_args!("+ {what} {key} += [{}", Safe::line(gained)))
        );
    }
    for (sign, style, value) in [('-', style::REMOVED, before), ('+', style::ADDED, after)] {
        if let Some(value) = value {
            writeln!(
                out,
                "{}",
                palette.paint(style, format_args!("{sign} {what} {key} = {}", Safe::line(value)))
            )?;
        }
    }
    Ok(())
}
