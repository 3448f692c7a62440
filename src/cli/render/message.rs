//! A message as text for people, and as JSON.

use convo::format::json::Json;
use convo::message::{Media, MediaSource, Message, Part};
use convo::object::{EntryKind, Record};
use convo::{Result, format};
use serde_json::value::RawValue;

use super::{Safe, style};
use crate::cli::output::Output;

/// Everything in a message, with tool calls written as calls. It is not yet [`Safe`].
pub fn text(message: &Message) -> String {
    parts(&message.parts)
}

fn parts(all: &[Part]) -> String {
    let part = |part: &Part| match part {
        Part::Text(text) => text.replace("\r\n", "\n"),
        Part::Image(image) => media("image", image),
        Part::File(file) => media("file", file),
        Part::Thinking(thinking) => format!("[thinking] {}", thinking.text).trim_end().to_owned(),
        Part::Call(call) => {
            format!("→ {}({})  [{}]", call.name, arguments(&call.arguments), call.id)
        }
        Part::Result(result) => {
            let name = result
                .name
                .iter()
                .chain([&result.id])
                .map(String::as_str)
                .collect::<Vec<_>>()
                .join(" ");
            format!(
                "← [{name}]{} {}",
                if result.is_error { " failed:" } else { "" },
                parts(&result.content)
            )
        }
        Part::Opaque { kind, .. } => format!("[{kind}]"),
    };
    all.iter().map(part).filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n")
}

/// `city: "Paris", days: 2` for a JSON object, and anything else as it is.
pub fn arguments(raw: &str) -> String {
    match Json::parse(raw) {
        Ok(json) if json.is_object() => {
            let members = json
                .object()
                .0
                .into_iter()
                .map(|(key, value)| format!("{key}: {}", value.on_one_line()));
            members.collect::<Vec<_>>().join(", ")
        }
        _ => raw.to_owned(),
    }
}

fn media(what: &str, media: &Media) -> String {
    let name = media.name.as_deref().unwrap_or(media.media_type());
    match &media.source {
        MediaSource::Url(url) => format!("[{what} {url}]"),
        MediaSource::Base64(data) => {
            let digest = convo::object::BlobId::of(data.as_bytes()).short();
            format!(
                "[{what} {name}, {}, {digest}]",
                indicatif::DecimalBytes(data.len() as u64 * 3 / 4)
            )
        }
    }
}

/// What an entry is, then its channel and labels: `user #events [urgent]`.
pub fn label(kind: &EntryKind) -> String {
    let channel = kind.channel().map(|channel| format!(" #{channel}"));
    let labels = kind.labels().iter().map(|label| format!(" [{label}]"));
    [kind.role().map_or(kind_name(kind), |role| role.name()).to_owned()]
        .into_iter()
        .chain(channel)
        .chain(labels)
        .collect()
}

fn kind_name(kind: &EntryKind) -> &'static str {
    match kind {
        EntryKind::Message { .. } => "message",
        EntryKind::Setup => "setup",
        EntryKind::Note => "note",
        EntryKind::Compaction { .. } => "compaction",
    }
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
        write_indented(out, "    ", anstyle::Style::new(), &text(&message))?;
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

#[derive(serde::Serialize)]
pub struct RecordJson<'a> {
    kind: &'static str,
    role: Option<convo::object::Role>,
    channel: Option<&'a str>,
    labels: &'a [String],
    text: String,
    format: &'a str,
    /// As its source wrote it.
    record: Option<Box<RawValue>>,
}

impl<'a> RecordJson<'a> {
    pub fn new(record: &'a Record) -> Self {
        Self {
            kind: kind_name(&record.kind),
            role: record.kind.role(),
            channel: record.kind.channel(),
            labels: record.kind.labels(),
            text: format::view(record).iter().map(text).collect::<Vec<_>>().join("\n"),
            format: &record.format,
            record: RawValue::from_string(Json::stored(&record.bytes).on_one_line().into_owned())
                .ok(),
        }
    }
}
