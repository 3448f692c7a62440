//! A conversation as text that is the same whichever provider it was written for.
//!
//! It has what was said, called and returned. It lacks what providers and their clients spell
//! differently: ids, thinking, the order of keys and of parallel results, and where one message of a
//! speaker ends and the next begins. It only ever grows at its end, so the outline of a longer
//! conversation starts with that of a shorter one.

use serde_json::Value;

use super::write::{arguments_object, tool_name};
use crate::message::{Call, CallResult, Message, OpenCalls, Part};
use crate::object::{BlobId, Role};

/// Every line starts with a line break, and only a speaker's name is not indented.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outline {
    text: String,
    speaker: Option<Role>,
}

impl Outline {
    /// What a reply begins with.
    pub const REPLY: &str = "\nassistant:";

    pub fn of(messages: &[Message]) -> Self {
        let mut outline = Self::default();
        outline.extend(messages);
        outline
    }

    /// A call, as it stands in an outline.
    pub fn of_call(call: &Call) -> String {
        let arguments = arguments_object(&call.arguments);
        let settled = settled_json(&arguments).map(|value| value.to_string());
        format!("{}({})", tool_name(&call.name), settled.as_deref().unwrap_or(&arguments))
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Results must come together with their calls.
    pub fn extend(&mut self, messages: &[Message]) {
        let (mut open, mut calls) = (OpenCalls::default(), 0_usize);
        for (number, run) in messages.chunk_by(|last, next| last.role == next.role).enumerate() {
            let parts = run.iter().flat_map(|message| &message.parts);
            match run[0].role {
                Role::Assistant => {
                    // A stream may be cut at any word, and joined again with or without breaks.
                    for word in parts.filter_map(Part::as_text).flat_map(str::split_whitespace) {
                        self.introduce(Role::Assistant);
                        self.text.extend([" ", word]);
                    }
                    for call in run.iter().flat_map(Message::calls) {
                        calls += 1;
                        open.open(call, number, calls);
                        self.introduce(Role::Assistant);
                        self.lines(&format!("→ {}", Self::of_call(call)));
                    }
                }
                Role::Tool => {
                    let results = run.iter().flat_map(Message::results);
                    let mut results: Vec<_> = results.map(|one| (open.answer(one), one)).collect();
                    results.sort_by_key(|(call, _)| *call);
                    for (_, result) in results {
                        self.introduce(Role::Tool);
                        self.lines(&format!("← {}", returned(result)));
                    }
                }
                role => {
                    for paragraph in parts.map(paragraph).filter(|text| !text.is_empty()) {
                        if !self.introduce(role) {
                            self.text.push_str("\n  ");
                        }
                        self.lines(&paragraph);
                    }
                }
            }
        }
    }

    /// Names the speaker if it is a new one, and says whether it was.
    fn introduce(&mut self, role: Role) -> bool {
        let is_new = self.speaker.replace(role) != Some(role);
        if is_new {
            self.text.extend(["\n", role.name(), ":"]);
        }
        is_new
    }

    fn lines(&mut self, text: &str) {
        self.text.extend(text.lines().flat_map(|line| ["\n  ", line]));
    }
}

fn paragraph(part: &Part) -> String {
    match part {
        Part::Text(text) => text.trim().to_owned(),
        Part::Image(media) | Part::File(media) => {
            format!("[attachment {}]", BlobId::of(media.url().as_bytes()).short())
        }
        _ => part.placeholder(),
    }
}

fn returned(result: &CallResult) -> String {
    let paragraphs: Vec<String> = result.content.iter().map(paragraph).collect();
    unwrapped(paragraphs.join("\n").trim())
}

/// Gemini takes only an object for a result, so its clients put anything else inside one.
fn unwrapped(text: &str) -> String {
    let Some(value) = settled_json(text) else { return text.to_owned() };
    let only_member = value.as_object().filter(|members| members.len() == 1);
    match only_member.and_then(|members| members.get("result").or(members.get("output"))) {
        Some(Value::String(inner)) => unwrapped(inner.trim()),
        Some(inner) => unwrapped(&inner.to_string()),
        None => value.to_string(),
    }
}

/// An object or an array, with its keys sorted and `1.0` as `1`.
fn settled_json(text: &str) -> Option<Value> {
    fn settle(value: &mut Value) {
        match value {
            Value::Object(members) => {
                members.sort_keys();
                members.values_mut().for_each(settle);
            }
            Value::Array(items) => items.iter_mut().for_each(settle),
            Value::Number(number) => {
                let text = number.to_string();
                if let Some(whole) = text.strip_suffix(".0").and_then(|whole| whole.parse().ok()) {
                    *number = whole;
                }
            }
            _ => {}
        }
    }
    let is_nested = text.trim_start().starts_with(['{', '[']);
    let mut value: Value = is_nested.then(|| serde_json::from_str(text).ok())??;
    settle(&mut value);
    Some(value)
}
