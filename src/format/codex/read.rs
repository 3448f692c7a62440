//! Codex rollouts: a linear log of envelopes, in which a rollback is one more line.
//!
//! A record is a line's payload. A fork repeats its origin's payloads under new times, so this way they
//! are stored once.

use std::fs;

use super::{FORMAT, branch};
use crate::Result;
use crate::format::json::{Json, Object};
use crate::format::read::{
    Cut, Fork, Header, Input, Item, Place, Reader, Replies, Value, file_name, is_file_name, time,
};
use crate::object::{EntryKind, Role, Time};

pub const READER: Reader = Reader { name: FORMAT.name, detect, read };

/// How the user messages begin that Codex writes itself.
const CONTEXT: [&str; 8] = [
    "<environment_context>",
    "<user_instructions>",
    "# AGENTS.md instructions",
    "<skill>",
    "<subagent_notification>",
    "<user_shell_command>",
    "<recommended_plugins>",
    ABORTED,
];
const ABORTED: &str = "<turn_aborted>";

/// A fork's copy of its origin is written within this many milliseconds.
const COPYING_TIME: i64 = 1000;

fn detect(line: &Object) -> bool {
    let is_envelope = line.has("type") && line.get("payload").is_object();
    // The first versions wrote bare items, after a header.
    let is_header = line.has("id") && line.has_key("instructions");
    (line.has("timestamp") && (is_envelope || is_header)) || line.has("record_type")
}

fn read(input: &mut Input) -> Result<()> {
    let first = input.peek(0)?.expect("an empty file reaches no reader");
    let line = first.json().object();
    let is_meta = line.str("type") == "session_meta" || !line.has("type");
    let meta =
        if is_meta { line.get("payload").or(first.json()).object() } else { Object::default() };
    let (id, origin) = (meta.get("id").string(), meta.get("forked_from_id").string());
    let is_native =
        ["rollout-", "."].iter().any(|start| file_name(input.path()).starts_with(start));
    let mut rollout = Rollout {
        copied_at: origin.as_ref().and(time(line.get("timestamp"))),
        ..Rollout::default()
    };
    input.begin_transcript(Header {
        branch: id.as_deref().filter(|_| is_native).map(branch),
        forked_from: origin.map(|id| Fork { id, after: None }),
        id,
        ..Header::default()
    })?;
    // A fork's own header would keep it from sharing even the first turn with its siblings.
    let is_meta = |value: Value| value.json().object().str("type") == "session_meta";
    if rollout.copied_at.is_some() && !input.is_partial() && input.peek(1)?.is_some_and(is_meta) {
        input.next_value()?;
    }
    while let Some(value) = input.next_value()? {
        rollout.add(input, &value)?;
    }
    input.end().map(drop)
}

#[derive(Default)]
struct Rollout {
    replies: Replies,
    /// When the history of a fork's origin was copied, which says nothing of when it was said.
    copied_at: Option<Time>,
    /// The place before each prompt of the current path, with the context that led it.
    prompts: Vec<Place>,
    before_context: Option<Place>,
}

impl Rollout {
    fn add(&mut self, input: &mut Input, value: &Value) -> Result<()> {
        let line = value.json().object();
        let payload =
            Some(line.get("payload")).filter(|json| json.is_object()).unwrap_or(value.json());
        let (kind, fields) = (line.str("type"), payload.object());
        let event = if kind == "event_msg" { fields.str("type") } else { "".into() };
        let is_first = input.here() == Place::START && !input.is_partial();
        let mut item = match &*kind {
            "session_meta" if is_first => value.item(FORMAT.name, EntryKind::Setup, payload),
            "compacted" => value.item(FORMAT.name, EntryKind::Compaction { kept: 0 }, payload),
            "response_item" if fields.str("type") == "ghost_snapshot" => {
                value.note(FORMAT.name, payload)
            }
            _ if kind == "response_item" || (!kind.is_empty() && !line.has("payload")) => {
                self.response_item(value, payload, &fields)
            }
            _ if event == "task_started" => value.note(FORMAT.name, payload).with_cut(Cut::Leads),
            _ => value.note(FORMAT.name, payload),
        };
        let role = item.record.kind.role();
        if item.cut != Cut::Joins && role.is_none() {
            self.replies = Replies::default();
        }
        let is_copy = |time: &Time| {
            self.copied_at.is_some_and(|at| time.0 < at.0.saturating_add(COPYING_TIME))
        };
        item.time = time(line.get("timestamp")).filter(|time| !is_copy(time));

        match item.cut {
            Cut::Leads => self.before_context = self.before_context.or(Some(input.here())),
            // The context before the first prompt is the session's, and outlasts any rollback.
            Cut::Starts => {
                let before = self.before_context.take().filter(|_| !self.prompts.is_empty());
                if role == Some(Role::User) {
                    self.prompts.push(before.unwrap_or(input.here()));
                }
            }
            Cut::Joins => {}
        }
        input.push(item)?;
        if role == Some(Role::Tool) {
            link_subagent(input, fields.get("output"))?;
        }
        if event == "thread_rolled_back" {
            self.roll_back(input, fields.get("num_turns").u64().unwrap_or(0))?;
        }
        Ok(())
    }

    fn response_item(&mut self, value: &Value, payload: Json, fields: &Object) -> Item {
        let first = (fields.str("role") == "user").then(|| fields.get("content").first());
        let text = first.and_then(|part| part.get("text").str()).unwrap_or_default();
        if !CONTEXT.iter().any(|start| text.trim_start().starts_with(start)) {
            return self.replies.item(value, payload, fields);
        }
        let item = self.replies.context(value, payload).injected();
        if text.starts_with(ABORTED) { item.with_cut(Cut::Joins) } else { item }
    }

    fn roll_back(&mut self, input: &mut Input, prompts: u64) -> Result<()> {
        input.require_start()?;
        let left = self.prompts.len().saturating_sub(prompts as usize);
        (self.replies, self.before_context) = Default::default();
        self.prompts.drain(left..).next().map_or(Ok(()), |place| input.go_back(place))
    }
}

/// If a call's output names a new agent whose rollout lies beside this one, links it.
fn link_subagent(input: &mut Input, output: Json) -> Result<()> {
    let output = Some(output).filter(|output| output.raw().starts_with(r#""{\"agent_id\""#));
    let output = output.map(Json::text).unwrap_or_default();
    let id = Json::stored(output.as_bytes()).get("agent_id").text();
    let Some(folder) = input.path().parent().filter(|_| is_file_name(&id)) else { return Ok(()) };
    let ending = format!("-{id}.jsonl");
    let mut files = fs::read_dir(folder).into_iter().flatten().flatten();
    if let Some(file) = files.find(|file| file.file_name().to_string_lossy().contains(&ending))
        && let Some(subagent) = input.related(&file.path())?
    {
        input.link_subagent(Some(id), &subagent);
    }
    Ok(())
}
