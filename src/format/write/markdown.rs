//! Writes Markdown for people to read. A message keeps its own formatting, as long as that stays
//! within the message and loads nothing.

use pulldown_cmark::{Event, Parser, Tag};

use super::{Repairs, Transcript};
use crate::message::Part;
use crate::object::Role;

pub fn export(transcript: &Transcript, _: &mut Repairs) -> String {
    let mut blocks = vec![format!("# {}", literal(&transcript.title))];
    let mut section = None;
    for (turn, message) in transcript.messages() {
        if section.replace((turn, message.role)) != Some((turn, message.role)) {
            blocks.push(format!("## {} (turn {turn})", heading(message.role)));
        }
        blocks.extend(message.parts.iter().filter_map(block));
    }
    blocks.join("\n\n") + "\n"
}

pub fn heading(role: Role) -> &'static str {
    match role {
        Role::System => "System",
        Role::User => "User",
        Role::Assistant => "Assistant",
        Role::Tool => "Tool",
    }
}

/// What a call or a result is headed with, and the tool's name.
pub fn caption(part: &Part) -> (&'static str, &str) {
    match part {
        Part::Call(call) => ("Call", &call.name),
        Part::Result(result) => {
            (if result.is_error { "Error" } else { "Result" }, result.name.as_deref().unwrap_or(""))
        }
        Part::Opaque { kind, .. } => ("Part", kind),
        _ => ("Thinking", ""),
    }
}

fn block(part: &Part) -> Option<String> {
    let (label, name) = caption(part);
    let caption = format!("**{label}** {}", literal(name));
    let caption = caption.trim_end();
    Some(match part {
        Part::Text(text) if text.trim_start().is_empty() => return None,
        Part::Thinking(thinking) if thinking.text.is_empty() => return None,
        Part::Text(text) => prose(text),
        Part::Image(_) | Part::File(_) => literal(&part.placeholder()),
        Part::Thinking(thinking) => {
            format!("> {caption}\n>\n> {}", prose(&thinking.text).replace('\n', "\n> "))
        }
        Part::Call(call) => format!("{caption}\n\n{}", fenced(&call.arguments)),
        Part::Result(_) | Part::Opaque { .. } => {
            format!("{caption}\n\n{}", fenced(&part.plain_text()))
        }
    })
}

/// Text with HTML, an image, a script link or an unclosed fence is shown as it is, not rendered.
fn prose(text: &str) -> String {
    let text = printable(text.trim_end());
    let probe = format!("{text}\n\n---");
    let (mut is_contained, mut is_active) = (false, false);
    let events = Parser::new(&probe);
    // A link defined here would also apply to brackets in every other message.
    let defines_links = events.reference_definitions().iter().next().is_some();
    for event in events {
        is_contained = event == Event::Rule;
        is_active |= match event {
            Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Image { .. }) => true,
            Event::Start(Tag::Link { dest_url, .. }) => is_script(&dest_url),
            _ => false,
        };
    }
    if is_contained && !is_active && !defines_links { text } else { fenced(&text) }
}

fn is_script(url: &str) -> bool {
    let scheme = url.split(':').next().unwrap_or_default().replace(char::is_whitespace, "");
    ["javascript", "vbscript", "data"].iter().any(|name| scheme.eq_ignore_ascii_case(name))
}

fn fenced(text: &str) -> String {
    let from_first = text.find("```").map_or("", |at| &text[at..]);
    let longest = from_first.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(3.max(longest + 1));
    format!("{fence}\n{}\n{fence}", printable(text.trim_end_matches('\n')))
}

/// A name on one line, with nothing in it taken for markup.
fn literal(text: &str) -> String {
    let mut out = String::new();
    for c in printable(text).chars() {
        out.extend("\\`*[]<>&".contains(c).then_some('\\'));
        out.push(if c == '\n' { ' ' } else { c });
    }
    out
}

/// Control characters would act on the terminal that the page is printed in.
pub fn printable(text: &str) -> String {
    let is_unsafe = |c: char| c.is_control() && !matches!(c, '\n' | '\t');
    let (mut out, mut written) = (String::with_capacity(text.len()), 0);
    for (at, found) in text.match_indices(is_unsafe) {
        out.push_str(&text[written..at]);
        written = at + found.len();
        if !text[at..].starts_with("\r\n") {
            out.extend(found.escape_default());
        }
    }
    out + &text[written..]
}
