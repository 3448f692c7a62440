//! Codex. A session is a rollout, `sessions/YYYY/MM/DD/rollout-TIME-ID.jsonl`.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use serde_json::json;
use walkdir::WalkDir;

use super::draft::{Draft, uuid};
use super::{Agent, Kind, Launch, Wiring, is_within};
use crate::Result;
use crate::format::codex::{FORMAT, branch};
use crate::format::json::{Json, object, quote, with};
use crate::format::write::Said;
use crate::format::{Provider, openai_responses};
use crate::message::Message;
use crate::object::{Role, Time};
use crate::workspace::hooks;

pub const AGENT: Agent = Agent {
    name: FORMAT.name,
    program: "codex",
    messages: openai_responses::FORMAT.name,
    settings_file: hooks::CODEX,
    wiring: Wiring::TrustedSettings(is_trusted),
    events: &[
        ("UserPromptSubmit", Kind::Prompt),
        ("PreToolUse", Kind::BeforeCall),
        ("PostToolUse", Kind::AfterCall),
        ("Stop", Kind::Idle),
        ("Interrupt", Kind::Idle),
        ("SessionEnd", Kind::End),
    ],
    is_punctual: true,
    switches_silently: false,
    branch,
    home: |machine| machine.folder("CODEX_HOME", ".codex"),
    mirror: None,
    transcripts,
    write,
};

/// Trusting a hook makes a table in `config.toml`, named for the place of its definition.
fn is_trusted(home: &Path, file: &Path, event: &str, (group, handler): (usize, usize)) -> bool {
    let words = event.chars().flat_map(|c| c.is_uppercase().then_some('_').into_iter().chain([c]));
    let event = words.skip(1).collect::<String>().to_lowercase();
    let key = quote(&format!("{}:{event}:{group}:{handler}", file.display()));
    let config = config(home);
    let table = config.split_once(&key).and_then(|(_, rest)| rest.split("\n[").next());
    table.is_some_and(|table| table.contains("trusted_hash") && !table.contains("enabled = false"))
}

fn config(home: &Path) -> String {
    fs::read_to_string(home.join("config.toml")).unwrap_or_default()
}

/// Codex goes on with the provider that a session names: the old session's, or else the user's default.
fn provider(draft: &Draft) -> String {
    let setup = draft.transcript.setup.as_ref().filter(|setup| setup.format == FORMAT.name);
    let own = setup.and_then(|setup| Json::stored(&setup.bytes).get("model_provider").string());
    let configured = || {
        let config = config(&draft.home);
        let top = config.lines().take_while(|line| !line.starts_with('['));
        let mut settings = top.filter_map(|line| line.split_once('='));
        let (_, value) = settings.find(|(key, _)| key.trim() == "model_provider")?;
        Some(value.split(['"', '\'']).nth(1)?.to_owned())
    };
    own.or_else(configured).unwrap_or("openai".to_owned())
}

fn transcripts(home: &Path, project: &Path) -> Result<Vec<PathBuf>> {
    let folder_of = |path: &Path| {
        let (file, mut line) = (File::open(path).ok()?, Vec::new());
        let text: Box<dyn Read> = match path.extension()? == "zst" {
            true => Box::new(zstd::Decoder::new(file).ok()?),
            false => Box::new(file),
        };
        BufReader::new(text).read_until(b'\n', &mut line).ok()?;
        Json::stored(line.trim_ascii()).get("payload").get("cwd").string()
    };
    let folders = ["sessions", "archived_sessions"].map(|name| WalkDir::new(home.join(name)));
    let files = folders.into_iter().flatten().flatten().map(walkdir::DirEntry::into_path);
    Ok(files.filter(|file| folder_of(file).is_some_and(|cwd| is_within(project, &cwd))).collect())
}

fn write(draft: &mut Draft) -> Result<Launch> {
    let session = uuid();
    let line = |time: Time, kind: &str, payload: String| {
        object([
            ("timestamp", quote(&time.to_string())),
            ("type", quote(kind)),
            ("payload", payload),
        ])
    };
    let meta = json!({
        "id": session,
        "timestamp": draft.now,
        "cwd": draft.project.to_string_lossy(),
        "originator": "convo",
        "cli_version": env!("CARGO_PKG_VERSION"),
        "source": "cli",
        "model_provider": provider(draft),
    });
    draft.lines.push(0, line(draft.now, "session_meta", meta.to_string()));
    for said in draft.transcript.by_record(Provider::OpenAiResponses, &mut draft.repairs) {
        let (turn, time) = (said.line.turn, draft.time(said.line));
        draft.lines.push(turn, line(time, "response_item", item(&said)));
        // The model gets the items. The screen and the list of sessions show only events.
        let kind = match said.role {
            Role::User if !said.line.record.kind.is_injected() => "user_message",
            Role::Assistant => "agent_message",
            _ => continue,
        };
        let text = Message::new(said.role, said.parts).prose();
        if !text.is_empty() {
            let event = json!({"type": kind, "message": text});
            draft.lines.push(turn, line(time, "event_msg", event.to_string()));
        }
    }
    let start = draft.now.timestamp().strftime("sessions/%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S");
    let file = draft.home.join(format!("{start}-{session}.jsonl"));
    let submit = |prompt: &str| vec!["--".to_owned(), prompt.to_owned()];
    let commands = vec![draft.command(&[AGENT.program, "resume", &session], submit)];
    Ok(Launch { session, file: Some(file), commands })
}

/// Codex passes over a message in any of the short spellings that the API takes.
fn item(said: &Said) -> String {
    let json = Json::stored(said.json.as_bytes());
    let item = json.object();
    if !item.has("role") && !json.is_string() {
        return said.json.clone();
    }
    let content = if json.is_string() { json } else { item.get("content") };
    let kind = if said.role == Role::Assistant { "output_text" } else { "input_text" };
    let parts = content.string().map(|text| json!([{"type": kind, "text": text}]).to_string());
    let role = if said.role == Role::System { "developer" } else { said.role.name() };
    let content = parts.unwrap_or_else(|| content.raw().to_owned());
    with(&item, &[("type", quote("message")), ("role", quote(role)), ("content", content)])
}
