//! Adds hooks to an agent's JSON settings, and takes them out again.
//!
//! The text is spliced and never written anew, so the user's layout and comments stay, and taking out
//! what was put in gives the same bytes back.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::Serialize;
use serde_json::ser::PrettyFormatter;
use serde_json::{Value, json};

use crate::format::json::{Json, quote};
use crate::{Error, Result};

/// What a command of ours has in it, however the user has adapted it.
const SIGNATURE: &str = "convo hook run";

pub struct Settings {
    pub text: String,
    /// How the file, its `hooks` or an event's list was written, if it was there but empty. Any other
    /// is removed once it is empty.
    pub empties: BTreeMap<String, String>,
}

impl Settings {
    /// The numbers of our group and handler among an event's.
    pub fn find(&self, event: &str) -> Result<Option<(usize, usize)>> {
        let plain = plain(&self.text);
        let groups = parse(&plain)?.get("hooks").get(event).items();
        Ok(groups.iter().enumerate().find_map(|(number, group)| {
            let is_ours = |handler: &Json| handler.get("command").text().contains(SIGNATURE);
            Some((number, group.get("hooks").items().iter().position(is_ours)?))
        }))
    }

    pub fn add(&mut self, event: &str, command: &str) -> Result<()> {
        if self.find(event)?.is_some() {
            return Ok(());
        }
        if plain(&self.text).trim().is_empty() {
            self.text += "{}\n";
        }
        let (plain, group) =
            (plain(&self.text), json!({"hooks": [{"type": "command", "command": command}]}));
        let root = parse(&plain)?;
        let (hooks, groups) = (root.get("hooks"), root.get("hooks").get(event));
        let (container, depth, key, value) = if !root.object().has_key("hooks") {
            (root, 0, Some("hooks"), json!({event: [group]}))
        } else if hooks.is_object() && !hooks.object().has_key(event) {
            (hooks, 1, Some(event), json!([group]))
        } else if groups.is_array() {
            (groups, 2, None, group)
        } else {
            return Err(Error::invalid(format!("hooks.{event} is not a list within an object")));
        };
        let entry = key.map_or(String::new(), |key| quote(key) + ": ") + &self.pretty(&value);
        let entry = format!("\n{entry}").replace('\n', &self.new_line(depth + 1));
        let whole = span(&plain, container);
        match children(container).last() {
            Some(last) => self.text.insert_str(span(&plain, *last).end, &format!(",{entry}")),
            None => {
                let name = ["", "hooks", event][depth].to_owned();
                let written = if depth == 0 { &self.text } else { &self.text[whole.clone()] };
                self.empties.entry(name).or_insert(written.to_owned());
                let start = whole.start + self.text[whole.start..whole.end - 1].trim_end().len();
                self.text.replace_range(start..whole.end - 1, &(entry + &self.new_line(depth)));
            }
        }
        Ok(())
    }

    /// Returns false if nothing at all is left.
    pub fn remove(&mut self, event: &str) -> Result<bool> {
        let Some((group, handler)) = self.find(event)? else { return Ok(true) };
        let plain = plain(&self.text);
        let root = parse(&plain)?;
        let (hooks, groups) = (root.get("hooks"), root.get("hooks").get(event));
        let group = groups.items()[group];
        let handlers = group.get("hooks");
        let levels = [
            (handlers, handlers.items()[handler], None),
            (groups, group, Some(event)),
            (hooks, groups, Some("hooks")),
            (root, hooks, Some("")),
        ];
        for (container, child, name) in levels {
            let spans: Vec<_> =
                children(container).iter().map(|json| span(&plain, *json)).collect();
            let (whole, own) = (span(&plain, container), span(&plain, child));
            // A member's key starts after the bracket or the comma before it.
            let skip = |at: usize| plain.len() - plain[at..].trim_start_matches(is_filler).len();
            let (range, replacement) = match spans.iter().position(|span| *span == own) {
                Some(at @ 1..) => (spans[at - 1].end..own.end, ""),
                _ if spans.len() > 1 => (skip(whole.start + 1)..skip(own.end), ""),
                _ => match name.and_then(|name| self.empties.get(name)) {
                    Some(written) if name == Some("") => (0..self.text.len(), &**written),
                    Some(written) => (whole, &**written),
                    None => continue,
                },
            };
            self.text.replace_range(range, replacement);
            return Ok(true);
        }
        Ok(false)
    }

    fn indent(&self) -> &str {
        let mut starts = self.text.lines().filter_map(|line| Some(line.split_once('"')?.0));
        starts.find(|start| !start.is_empty() && start.trim().is_empty()).unwrap_or("  ")
    }

    fn new_line(&self, depth: usize) -> String {
        let end = if self.text.contains("\r\n") { "\r\n" } else { "\n" };
        end.to_owned() + &self.indent().repeat(depth)
    }

    fn pretty(&self, value: &Value) -> String {
        let (mut bytes, layout) =
            (Vec::new(), PrettyFormatter::with_indent(self.indent().as_bytes()));
        let mut serializer = serde_json::Serializer::with_formatter(&mut bytes, layout);
        value.serialize(&mut serializer).expect("a value can be written to memory");
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

/// The text with spaces in place of its comments and byte order mark.
pub fn plain(text: &str) -> String {
    let (mut plain, mut rest) = (String::new(), text);
    while let Some(first) = rest.chars().next() {
        let through = |end: &str| rest[2..].find(end).map_or(rest.len(), |at| at + 2 + end.len());
        let (length, is_blanked) = match first {
            '"' => (string_length(rest), false),
            '/' if rest.starts_with("//") => (through("\n"), true),
            '/' if rest.starts_with("/*") => (through("*/"), true),
            _ => (first.len_utf8(), first == '\u{feff}'),
        };
        let token;
        (token, rest) = rest.split_at(length);
        match is_blanked {
            true => plain.extend(token.bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' })),
            false => plain += token,
        }
    }
    plain
}

fn parse(plain: &str) -> Result<Json<'_>> {
    if plain.trim().is_empty() {
        return Ok(Json::NULL);
    }
    let root = Json::parse(plain)?;
    if root.is_object() { Ok(root) } else { Err(Error::invalid("it is not a JSON object")) }
}

fn is_filler(c: char) -> bool {
    c == ',' || c.is_whitespace()
}

/// The length of the string that `text` starts with, with its quotes.
fn string_length(text: &str) -> usize {
    let mut is_escaped = true;
    let end = text.bytes().position(|byte| {
        let ends = byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        ends
    });
    end.map_or(text.len(), |end| end + 1)
}

/// The items of an array, or the values of an object.
fn children(container: Json<'_>) -> Vec<Json<'_>> {
    let members = container.object().0.into_iter().map(|(_, value)| value);
    members.chain(container.items()).collect()
}

fn span(text: &str, part: Json) -> Range<usize> {
    let start = text.as_bytes().element_offset(&part.raw().as_bytes()[0]);
    let start = start.expect("the part was read from the text");
    start..start + part.raw().len()
}
