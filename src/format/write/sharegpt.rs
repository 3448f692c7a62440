//! Writes ShareGPT as LLaMA-Factory reads it: an array that holds one conversation.

use super::{Line, RepairKind, Repairs, Transcript, document, repair, rows, settings};
use crate::format::json::{self, Json, object, quote};
use crate::format::{sharegpt, view};
use crate::message::{Call, Message, Part};
use crate::object::Role;

pub fn export(transcript: &Transcript, repairs: &mut Repairs) -> String {
    let mut members = Vec::new();
    let mut turns = Vec::new();
    for line in &transcript.lines {
        let json = Json::stored(&line.record.bytes);
        let is_own = line.record.format == sharegpt::FORMAT.name;
        if is_own && json.is_object() {
            turns.push(json.raw().to_owned());
        } else if is_own && json.is_string() && members.is_empty() {
            members.push(("system", json.raw().to_owned()));
        } else {
            turns.extend(view(&line.record).iter().flat_map(|one| convert(one, line, repairs)));
        }
    }
    members.insert(0, ("conversations", rows(&turns)));
    if let Some(setup) = &transcript.setup {
        let json = Json::stored(&setup.bytes);
        let written = json.get("tools").or(json);
        let tools = settings::tools(setup, repairs);
        if setup.format == sharegpt::FORMAT.name && written.is_string() {
            members.push(("tools", written.raw().to_owned()));
        } else if !tools.is_empty() {
            let tools = tools.iter().map(|tool| object(tool.declaration("parameters")));
            members.push(("tools", quote(&json::array(tools))));
        }
    }
    document(json::array([object(members)]))
}

fn convert(message: &Message, line: &Line, repairs: &mut Repairs) -> Vec<String> {
    let turn = |from: &str, value: &str| object([("from", quote(from)), ("value", quote(value))]);
    let (mut turns, mut said, mut calls) = (Vec::new(), Vec::new(), Vec::new());
    for part in &message.parts {
        match part {
            Part::Text(text) if text.is_empty() => {}
            Part::Text(_) => said.push(part.plain_text()),
            Part::Call(one) => calls.push(call(one)),
            Part::Result(result) => turns.push(turn("observation", &result.plain_text())),
            Part::Image(_) | Part::File(_) => {
                repairs.note(RepairKind::UnsupportedMedia, line.turn, &part.placeholder());
                said.push(part.plain_text());
            }
            Part::Thinking(_) => repairs.note(RepairKind::UnsupportedPart, line.turn, "thinking"),
            Part::Opaque { kind, .. } => repairs.note(RepairKind::UnsupportedPart, line.turn, kind),
        }
    }
    let speaker = match message.role {
        Role::System => "system",
        Role::Assistant => "gpt",
        Role::User | Role::Tool => "human",
    };
    turns.extend((!said.is_empty()).then(|| turn(speaker, &said.join("\n\n"))));
    match &calls[..] {
        [] => {}
        [only] => turns.push(turn("function_call", only)),
        several => turns.push(turn("function_call", &json::array(several))),
    }
    turns
}

fn call(call: &Call) -> String {
    let arguments = repair::arguments_object(&call.arguments).into_owned();
    object([("name", quote(&call.name)), ("arguments", arguments)])
}
