//! A session for `opencode import`. That passes over any id that it has already, so all are new.

use serde_json::{Value, json};

use super::{AGENT, mirror};
use crate::Result;
use crate::agent::draft::Draft;
use crate::agent::{Launch, settings};
use crate::format::Provider;
use crate::format::json::{self, Json, Object, quote, with};
use crate::format::write::{Line, RepairKind, Said, Transcript};
use crate::message::{CallResult, Part};
use crate::object::Role;

pub fn write(draft: &mut Draft) -> Result<Launch> {
    let is_own =
        |line: &&Line| line.record.format == AGENT.name && line.record.kind.role().is_some();
    let lines = &draft.transcript.lines;
    let foreign = lines.iter().filter(|line| !is_own(line)).cloned().collect();
    let foreign = Transcript { lines: foreign, ..Transcript::default() };
    let said = foreign.by_record(Provider::OpenAi, &mut draft.repairs);
    let one_message = |last: &Said, next: &Said| {
        last.line.turn == next.line.turn && (last.role == next.role || next.role == Role::Tool)
    };
    let mut said = said.chunk_by(one_message).peekable();

    let mut session = Session::new(draft, lines.len());
    let mut foreign_lines = foreign.lines.iter();
    for line in lines {
        if is_own(&line) {
            session.copy(draft, line);
        } else if let Some(line) = foreign_lines.next() {
            while let Some(message) = said.next_if(|message| std::ptr::eq(message[0].line, line)) {
                session.compose(draft, message);
            }
        }
    }
    said.for_each(|message| session.compose(draft, message));

    let (file, id) = (mirror::path(draft.project, &session.id), session.id);
    let info = json!({
        "id": id,
        "slug": id,
        "title": draft.title,
        "version": env!("CARGO_PKG_VERSION"),
        "time": {"created": draft.now.0, "updated": draft.now.0},
    });
    let export = json::object([
        ("info", info.to_string()),
        ("messages", json::array(draft.lines.text.lines())),
    ]);
    let export_file = file.with_extension("export.json");
    let import = [AGENT.program, "import", &export_file.to_string_lossy()].map(str::to_owned);
    draft.others.push((export_file, export));
    // Its full interface passes over a prompt for a session that is already there.
    let submit = |prompt: &str| vec!["--mini".to_owned(), format!("--prompt={prompt}")];
    let commands = vec![import.to_vec(), draft.command(&[AGENT.program, "--session", &id], submit)];
    Ok(Launch { session: id, file: Some(file), commands })
}

struct Session {
    id: String,
    /// Messages are ordered by time and by id, so both rise, and end before the first that opencode adds.
    clock: i64,
    count: i64,
    last_prompt: Option<String>,
    /// What opencode will go on with, unless the user picks another.
    model: Value,
}

impl Session {
    fn new(draft: &Draft, lines: usize) -> Self {
        Self {
            // The ids of sessions fall.
            id: new_id("ses", !(draft.now.0 << 12)),
            clock: draft.now.0 - 1000 - 4 * lines as i64,
            count: 0,
            last_prompt: None,
            model: model(draft).unwrap_or(json!({"providerID": "", "modelID": ""})),
        }
    }

    /// One of opencode's own messages, as it was written.
    fn copy(&mut self, draft: &mut Draft, line: &Line) {
        let message = Json::stored(&line.record.bytes).object();
        let mut parts: Vec<Object> =
            message.get("parts").items().into_iter().map(Json::object).collect();
        if parts.iter().all(|part| part.has("id")) {
            parts.sort_by_key(|part| part.get("id").raw());
        }
        if line.displaced {
            for _ in
                parts.extract_if(.., |part| part.str("type") == "reasoning" && part.has("metadata"))
            {
                draft.repairs.note(RepairKind::DisplacedThinking, line.turn, "");
            }
            // That is where a provider's signatures and item ids are.
            parts.iter_mut().for_each(|part| part.0.retain(|(key, _)| key != "metadata"));
        }
        self.push(draft, line.turn, &message.get("info").object(), &parts);
    }

    /// A message from elsewhere. A reply comes with the results of its calls.
    fn compose(&mut self, draft: &mut Draft, message: &[Said]) {
        let all = || message.iter().flat_map(|said| &said.parts);
        let results = all().filter_map(|part| match part {
            Part::Result(result) => Some(result),
            _ => None,
        });
        let results: Vec<&CallResult> = results.collect();
        let parts: Vec<String> = all().filter_map(|one| part(one, &results, self.clock)).collect();
        let info = match message[0].role {
            Role::Assistant => json!({
                "role": "assistant",
                "agent": "build",
                "mode": "build",
                "path": {"cwd": draft.project.to_string_lossy(), "root": draft.project.to_string_lossy()},
                "cost": 0,
                "tokens": {"input": 0, "output": 0, "reasoning": 0, "cache": {"read": 0, "write": 0}},
                "modelID": self.model["modelID"],
                "providerID": self.model["providerID"],
                "finish": if results.is_empty() { "stop" } else { "tool-calls" },
            }),
            _ => json!({"role": "user", "agent": "build", "model": self.model}),
        };
        let parts: Vec<Object> =
            parts.iter().map(|part| Json::stored(part.as_bytes()).object()).collect();
        let info = info.to_string();
        self.push(draft, message[0].line.turn, &Json::stored(info.as_bytes()).object(), &parts);
    }

    fn push(&mut self, draft: &mut Draft, turn: u64, info: &Object, parts: &[Object]) {
        (self.clock, self.count) = (self.clock + 1, 0);
        let (id, session) = (self.next_id("msg"), quote(&self.id));
        let mut members = vec![("id", id.clone()), ("sessionID", session.clone())];
        let mut time = json!({"created": self.clock});
        if info.str("role") == "user" {
            self.last_prompt = Some(id.clone());
        } else {
            time["completed"] = self.clock.into();
            members.push(("parentID", self.last_prompt.clone().unwrap_or(id.clone())));
        }
        members.push(("time", time.to_string()));
        let parts = parts.iter().map(|part| {
            let own = self.next_id("prt");
            with(part, &[("id", own), ("sessionID", session.clone()), ("messageID", id.clone())])
        });
        let message = json::object([("info", with(info, &members)), ("parts", json::array(parts))]);
        draft.lines.push(turn, message);
    }

    /// As JSON.
    fn next_id(&mut self, kind: &str) -> String {
        self.count += 1;
        quote(&new_id(kind, (self.clock << 12) + self.count))
    }
}

/// The model that the user last prompted, or else the one in their settings.
fn model(draft: &Draft) -> Option<Value> {
    if let Some(last) = mirror::last_model(&draft.home, draft.project) {
        return last.parse().ok();
    }
    let global = draft.machine.folder("XDG_CONFIG_HOME", ".config").ok()?.join("opencode");
    let files = [draft.project, &global]
        .map(|folder| ["opencode.jsonc", "opencode.json"].map(|name| folder.join(name)));
    files.into_iter().flatten().find_map(|file| {
        let text = settings::plain(&std::fs::read_to_string(file).ok()?);
        let name = Json::stored(text.trim().as_bytes()).get("model").string()?;
        name.split_once('/')
            .map(|(provider, model)| json!({"providerID": provider, "modelID": model}))
    })
}

/// opencode's own scheme: 48 bits that sort, then 14 random characters.
fn new_id(kind: &str, order: i64) -> String {
    let random: String = std::iter::repeat_with(fastrand::alphanumeric).take(14).collect();
    format!("{kind}_{:012x}{random}", order & 0xffff_ffff_ffff)
}

fn part(part: &Part, results: &[&CallResult], time: i64) -> Option<String> {
    let part = match part {
        Part::Text(text) => json!({"type": "text", "text": text}),
        Part::Image(media) | Part::File(media) => {
            json!({"type": "file", "mime": media.media_type(), "filename": media.file_name(), "url": media.url()})
        }
        Part::Call(call) => {
            let input = serde_json::from_str(&call.arguments).ok().filter(Value::is_object);
            let (input, time) = (
                input.unwrap_or(json!({"input": call.arguments})),
                json!({"start": time, "end": time}),
            );
            let state = match results.iter().find(|result| result.id == call.id) {
                None => json!({"status": "pending", "input": input, "raw": ""}),
                Some(result) if result.is_error => {
                    json!({"status": "error", "input": input, "error": result.plain_text(), "time": time})
                }
                Some(result) => json!({
                    "status": "completed",
                    "input": input,
                    "output": result.plain_text(),
                    "title": call.name,
                    "metadata": {},
                    "time": time,
                }),
            };
            json!({"type": "tool", "tool": call.name, "callID": call.id, "state": state})
        }
        Part::Thinking(thinking) => {
            json!({"type": "reasoning", "text": thinking.text, "time": {"start": time}})
        }
        Part::Result(_) | Part::Opaque { .. } => return None,
    };
    Some(part.to_string())
}
