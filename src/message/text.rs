//! Messages as plain text: to search, and to show on one line.

use std::borrow::Cow;

use serde_json::Value;

use super::{CallResult, MediaSource, Message, Part};
use crate::object::Role;

/// The most characters in a [`preview`].
const PREVIEW_LENGTH: usize = 60;

impl Message {
    /// All that a search should match, a part a line: never a signature or base64 data.
    pub fn plain_text(&self) -> String {
        plain_text(&self.parts)
    }

    /// What was said: the text parts alone, as paragraphs.
    pub fn prose(&self) -> String {
        self.parts.iter().filter_map(Part::as_text).collect::<Vec<&str>>().join("\n\n")
    }
}

impl CallResult {
    pub fn plain_text(&self) -> String {
        plain_text(&self.content)
    }
}

impl Part {
    pub fn plain_text(&self) -> Cow<'_, str> {
        match self {
            Self::Text(text) | Self::Opaque { json: text, .. } => text.into(),
            Self::Thinking(thinking) => Cow::from(&thinking.text),
            Self::Call(call) => format!("{}({})", call.name, unescaped(&call.arguments)).into(),
            Self::Result(result) => result.plain_text().into(),
            Self::Image(_) | Self::File(_) => self.placeholder().into(),
        }
    }

    /// Names a part that cannot be shown as text: `[image: cat.png]`.
    pub fn placeholder(&self) -> String {
        let (kind, media) = match self {
            Self::Image(media) => ("image", Some(media)),
            Self::File(media) => ("file", Some(media)),
            Self::Text(_) => ("text", None),
            Self::Thinking(_) => ("thinking", None),
            Self::Call(_) => ("call", None),
            Self::Result(_) => ("result", None),
            Self::Opaque { kind, .. } => (kind.as_str(), None),
        };
        let name = media.and_then(|media| match &media.source {
            MediaSource::Url(url) if !url.starts_with("data:") => media.name.as_ref().or(Some(url)),
            _ => media.name.as_ref(),
        });
        name.map_or_else(|| format!("[{kind}]"), |name| format!("[{kind}: {name}]"))
    }
}

/// JSON arguments with their strings as they read, so that `\u00fc` is found as `ü`.
fn unescaped(arguments: &str) -> Cow<'_, str> {
    fn write(value: &Value) -> String {
        let member = |(key, value)| format!("\"{key}\":{}", write(value));
        match value {
            Value::String(text) => format!("\"{text}\""),
            Value::Array(all) => format!("[{}]", Vec::from_iter(all.iter().map(write)).join(",")),
            Value::Object(all) => {
                format!("{{{}}}", Vec::from_iter(all.iter().map(member)).join(","))
            }
            other => other.to_string(),
        }
    }
    let value = arguments.contains('\\').then(|| serde_json::from_str(arguments).ok()).flatten();
    value.map_or(arguments.into(), |value| write(&value).into())
}

fn plain_text(parts: &[Part]) -> String {
    let texts = parts.iter().map(Part::plain_text);
    texts.filter(|text| !text.is_empty()).collect::<Vec<Cow<str>>>().join("\n")
}

/// One short line for a turn: its prompt or reply, else its call, else whatever it has.
pub fn preview(messages: &[Message]) -> String {
    let parts = messages.iter().flat_map(|m| m.parts.iter().map(|part| (m.role, part)));
    // It is shown under the first speaker's name, so another's words come last.
    let speaker = messages.iter().map(|message| message.role).find(|&role| role != Role::System);
    let is_other = |role| role != Role::Tool && Some(role) != speaker;
    let ranked = parts.filter_map(|(role, part)| Some(((is_other(role), rank(role, part)?), part)));
    ranked.min_by_key(|(rank, _)| *rank).map(|(_, part)| line(part)).unwrap_or_default()
}

/// How little a part says about its turn. `None` if it says nothing.
fn rank(role: Role, part: &Part) -> Option<u8> {
    Some(match part {
        Part::Text(text) if text.trim_start().is_empty() => return None,
        Part::Thinking(thinking) if thinking.text.is_empty() => 7,
        _ if role == Role::System => 6,
        Part::Text(_) => 0,
        Part::Call(_) => 1,
        Part::Image(_) | Part::File(_) => 2,
        Part::Result(_) => 3,
        Part::Thinking(_) => 4,
        Part::Opaque { .. } => 5,
    })
}

fn line(part: &Part) -> String {
    match part {
        Part::Text(text) => shorten(text, PREVIEW_LENGTH),
        Part::Thinking(thinking) if !thinking.text.is_empty() => {
            shorten(&thinking.text, PREVIEW_LENGTH)
        }
        Part::Call(call) => {
            let name = shorten(&call.name, PREVIEW_LENGTH - 3);
            let room = PREVIEW_LENGTH - 2 - name.chars().count();
            format!("{name}({})", shorten(&call.arguments, room))
        }
        Part::Result(result) => result.content.first().map(line).unwrap_or_default(),
        _ => shorten(&part.placeholder(), PREVIEW_LENGTH),
    }
}

/// The text on one line of at most `length` characters.
fn shorten(text: &str, length: usize) -> String {
    let words = text.split_whitespace().flat_map(|word| " ".chars().chain(word.chars()));
    let mut line: Vec<char> = words.skip(1).take(length + 1).collect();
    if line.len() > length {
        line.truncate(length - 1);
        line.push('…');
    }
    line.into_iter().collect()
}
