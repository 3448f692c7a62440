//! Claude Code. A session is `projects/PROJECT/ID.jsonl`, a chain of records that is written late.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use bytes::Bytes;
use foldhash::HashMap;
use serde_json::json;

use super::draft::{Draft, uuid};
use super::{Agent, Kind, Launch, Wiring, entries, is_within};
use crate::Result;
use crate::format::Provider;
use crate::format::claude_code::{FORMAT, branch};
use crate::format::json::{self, Json, Object, quote, with};
use crate::format::write::Said;
use crate::object::{EntryKind, Role};
use crate::workspace::hooks;

pub const AGENT: Agent = Agent {
    name: FORMAT.name,
    program: "claude",
    messages: FORMAT.name,
    settings_file: hooks::CLAUDE_CODE,
    wiring: Wiring::Settings,
    events: &[
        ("UserPromptSubmit", Kind::Prompt),
        ("PreToolUse", Kind::BeforeCall),
        ("PostToolUse", Kind::AfterCall),
        ("PostToolUseFailure", Kind::AfterCall),
        ("Stop", Kind::Idle),
        ("StopFailure", Kind::Idle),
        ("SessionEnd", Kind::End),
    ],
    is_punctual: false,
    switches_silently: false,
    branch,
    home: |machine| machine.folder("CLAUDE_CONFIG_DIR", ".claude"),
    mirror: None,
    transcripts,
    write,
};

/// A longer name of a project's folder is cut, and a hash is appended.
const LONGEST_NAME: usize = 200;
/// How many records may come before the first that names its working folder.
const LOOKAHEAD: usize = 64;

/// The start of the name of a project's folder.
fn name(project: &Path) -> String {
    let units: Vec<u16> = project.to_string_lossy().encode_utf16().take(LONGEST_NAME).collect();
    let kept = |unit| u8::try_from(unit).ok().filter(u8::is_ascii_alphanumeric);
    units.into_iter().map(|unit| char::from(kept(unit).unwrap_or(b'-'))).collect()
}

/// Unlike paths can have one name, so it is the records that say where a session was.
fn transcripts(home: &Path, project: &Path) -> Result<Vec<PathBuf>> {
    let name = name(project);
    let is_named = |folder: &PathBuf| {
        folder.file_name().is_some_and(|own| own.to_string_lossy().starts_with(&name))
    };
    let is_own = |file: &PathBuf| {
        let lines = File::open(file).into_iter().flat_map(|file| BufReader::new(file).split(b'\n'));
        let mut lines = lines.take(LOOKAHEAD).flatten();
        match lines.find_map(|line| Json::stored(&line).get("cwd").string()) {
            Some(folder) => is_within(project, &folder),
            None => file.parent().is_some_and(|folder| folder.ends_with(&name)),
        }
    };
    let files =
        entries(&home.join("projects")).filter(is_named).flat_map(|folder| entries(&folder));
    Ok(files.filter(|file| file.extension().is_some_and(|e| e == "jsonl")).filter(is_own).collect())
}

fn write(draft: &mut Draft) -> Result<Launch> {
    let (session, submit) = (uuid(), |prompt: &str| vec!["--".to_owned(), prompt.to_owned()]);
    if draft.transcript.lines.is_empty() {
        let commands = vec![draft.command(&[AGENT.program, "--session-id", &session], submit)];
        return Ok(Launch { session, file: None, commands });
    }
    let mut attachments = attachments(draft)?;
    let mut chain = Chain { session: &session, last: None };
    let all = draft.transcript.by_record(Provider::Anthropic, &mut draft.repairs);
    let mut attach = |draft: &mut Draft, chain: &mut Chain, turn, after: &[u8]| {
        for note in attachments.remove(after).unwrap_or_default() {
            chain.push(draft, turn, &Json::stored(&note).object(), Vec::new());
        }
    };
    attach(draft, &mut chain, all.first().map_or(0, |said| said.line.turn), b"");
    for said in &all {
        let (record, turn) = (&said.line.record, said.line.turn);
        let is_own =
            record.format == FORMAT.name && record.kind.role().unwrap_or(Role::User) == said.role;
        let own = if is_own { Json::stored(&record.bytes).object() } else { Object::default() };
        let mut members = Vec::new();
        if !own.has("attachment") {
            let kind = if said.role == Role::Assistant { "assistant" } else { "user" };
            members.extend([
                ("type", quote(kind)),
                ("message", message(said, kind, &own.get("message").object(), &session)),
                ("timestamp", quote(&draft.time(said.line).to_string())),
            ]);
        }
        chain.push(draft, turn, &own, members);
        attach(draft, &mut chain, turn, &record.bytes);
    }
    // Claude Code also looks for a session in other projects' folders, should it name this one otherwise.
    let file =
        draft.home.join("projects").join(name(draft.project)).join(format!("{session}.jsonl"));
    let commands = vec![draft.command(&[AGENT.program, "--resume", &session], submit)];
    Ok(Launch { session, file: Some(file), commands })
}

/// The records that put files and reminders before the model, by the message that they follow.
fn attachments(draft: &Draft) -> Result<HashMap<Bytes, Vec<Bytes>>> {
    let (mut all, mut last) = (HashMap::<_, Vec<_>>::default(), Bytes::new());
    for turn in draft.turns {
        for record in draft.store.records(turn)? {
            match record.kind {
                EntryKind::Compaction { .. } => (all, last) = (HashMap::default(), record.bytes),
                EntryKind::Message { .. } => last = record.bytes,
                _ if record.format == FORMAT.name
                    && Json::stored(&record.bytes).object().str("type") == "attachment" =>
                {
                    all.entry(last.clone()).or_default().push(record.bytes);
                }
                _ => {}
            }
        }
    }
    Ok(all)
}

/// `own` is the message as Claude Code wrote it, if it did.
fn message(said: &Said, role: &str, own: &Object, session: &str) -> String {
    let content = Json::stored(said.json.as_bytes());
    // Claude Code places cache marks itself, and a request may have only a few.
    let unmarked = |block: Json| block.object().keeping(|key| key != "cache_control");
    let content = match content.string() {
        None => json::array(content.items().into_iter().map(unmarked)),
        Some(text) if said.role == Role::Assistant => {
            json!([{"type": "text", "text": text}]).to_string()
        }
        Some(_) => said.json.clone(),
    };
    let mut members = vec![("role", quote(role)), ("content", content)];
    if said.role == Role::Assistant {
        if !own.has("id") {
            // Records with one id are sent as one message.
            let id = format!("msg_{session:.8}{:08}", said.line.turn);
            members.extend([("id", quote(&id)), ("type", quote("message"))]);
        }
        // It goes by the last count to decide when to compact.
        if said.line.displaced || !own.has("usage") {
            members.push(("usage", json!({"input_tokens": 0, "output_tokens": 0}).to_string()));
        }
    }
    with(own, &members)
}

struct Chain<'a> {
    session: &'a str,
    last: Option<String>,
}

impl Chain<'_> {
    /// Appends `own` under a new id, with `members` set.
    fn push(
        &mut self,
        draft: &mut Draft,
        turn: u64,
        own: &Object,
        mut members: Vec<(&str, String)>,
    ) {
        let id = quote(&uuid());
        members.extend([
            ("parentUuid", self.last.replace(id.clone()).unwrap_or("null".to_owned())),
            ("uuid", id),
            ("sessionId", quote(self.session)),
            ("isSidechain", "false".to_owned()),
            ("cwd", quote(&draft.project.to_string_lossy())),
        ]);
        // These name records and sessions of the old file.
        let is_stale = |key: &str| {
            ["sourceToolAssistantUUID", "logicalParentUuid", "forkedFrom", "agentId"].contains(&key)
        };
        let kept = Object(own.0.iter().filter(|(key, _)| !is_stale(key)).cloned().collect());
        draft.lines.push(turn, with(&kept, &members));
    }
}
