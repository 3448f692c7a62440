//! Gemini CLI. A session is a journal, `tmp/PROJECT/chats/session-TIME-ID.jsonl`.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::draft::{Draft, uuid};
use super::{Agent, Kind, Launch, Wiring, entries, is_within};
use crate::Result;
use crate::format::Provider;
use crate::format::gemini_cli::{FORMAT, branch};
use crate::format::json::{self, Json, object, quote, with};
use crate::format::write::Said;
use crate::object::Role;
use crate::workspace::hooks;

pub const AGENT: Agent = Agent {
    name: FORMAT.name,
    program: "gemini",
    messages: FORMAT.name,
    settings_file: hooks::GEMINI_CLI,
    wiring: Wiring::Settings,
    events: &[
        ("BeforeAgent", Kind::Prompt),
        ("BeforeTool", Kind::BeforeCall),
        ("AfterTool", Kind::AfterCall),
        ("AfterAgent", Kind::Idle),
        ("SessionEnd", Kind::End),
    ],
    is_punctual: true,
    switches_silently: false,
    branch,
    home: |machine| Ok(machine.folder("GEMINI_CLI_HOME", "")?.join(".gemini")),
    mirror: None,
    transcripts,
    write,
};

/// In a project's folder, it holds the project's path. Gemini CLI takes up a folder that it finds so marked.
const MARKER: &str = ".project_root";

/// The folder of each project, with the project's path.
fn projects(home: &Path) -> Vec<(PathBuf, String)> {
    let registry = fs::read(home.join("projects.json")).unwrap_or_default();
    let listed = Json::stored(registry.trim_ascii()).get("projects").object().0.into_iter();
    let listed = listed.map(|(path, name)| (home.join("tmp").join(name.text()), path.into_owned()));
    let marked = entries(&home.join("tmp")).filter_map(|folder| {
        let path = fs::read_to_string(folder.join(MARKER)).ok()?;
        Some((folder, path.trim().to_owned()))
    });
    listed.chain(marked).collect()
}

fn transcripts(home: &Path, project: &Path) -> Result<Vec<PathBuf>> {
    let own = projects(home).into_iter().filter(|(_, path)| is_within(project, path));
    let files = own.flat_map(|(folder, _)| entries(&folder.join("chats")));
    Ok(files.filter(|file| file.is_file()).collect())
}

fn write(draft: &mut Draft) -> Result<Launch> {
    let (session, submit) = (uuid(), |prompt: &str| vec![format!("--prompt-interactive={prompt}")]);
    if draft.transcript.lines.is_empty() {
        let commands = vec![draft.command(&[AGENT.program, "--session-id", &session], submit)];
        return Ok(Launch { session, file: None, commands });
    }
    let known = projects(&draft.home).into_iter().find(|(_, path)| draft.project == path.as_str());
    let folder = known.map(|(folder, _)| folder).unwrap_or_else(|| {
        let folder = draft.home.join(format!("tmp/project-{session:.8}"));
        draft.others.push((folder.join(MARKER), draft.project.to_string_lossy().into_owned()));
        folder
    });
    let header = json!({
        "sessionId": session,
        "projectHash": folder.file_name().map(|name| name.to_string_lossy()),
        "startTime": draft.now,
        "lastUpdated": draft.now,
        "kind": "main",
    });
    draft.lines.push(0, header.to_string());
    let mut all = draft.transcript.by_record(Provider::Gemini, &mut draft.repairs);
    // It writes its account of the project anew each time that it starts.
    all.retain(|said| {
        !(said.line.record.format == FORMAT.name && said.line.record.kind.is_injected())
    });
    let one_message =
        |last: &Said, next: &Said| (last.line.turn, last.role) == (next.line.turn, next.role);
    let messages: Vec<&[Said]> = all.chunk_by(one_message).collect();
    for (at, message) in messages.iter().enumerate() {
        let Said { line, role, .. } = message[0];
        let time = quote(&draft.time(line).to_string());
        let mut members = vec![
            ("id", quote(&uuid())),
            ("timestamp", time.clone()),
            ("type", quote(if role == Role::Assistant { "gemini" } else { "user" })),
            ("content", json::array(parts(message).map(Json::raw))),
        ];
        let results = messages.get(at + 1).filter(|next| next[0].role == Role::Tool);
        let calls = calls(message, results.copied().unwrap_or_default(), &time);
        members.extend((!calls.is_empty()).then(|| ("toolCalls", json::array(calls))));
        draft.lines.push(line.turn, object(members));
    }
    let start = draft.now.timestamp().strftime("chats/session-%Y-%m-%dT%H-%M");
    let file = folder.join(format!("{start}-{session:.8}.jsonl"));
    // On a terminal it sends a first prompt before it has loaded the history, so that takes a run of its own.
    let start = [AGENT.program, "--resume", &session];
    let answer =
        draft.prompt.map(|_| draft.command(&start, |prompt| vec![format!("--prompt={prompt}")]));
    let commands = answer.into_iter().chain([draft.command(&start, |_| Vec::new())]).collect();
    Ok(Launch { session, file: Some(file), commands })
}

fn parts<'a>(message: &'a [Said]) -> impl Iterator<Item = Json<'a>> {
    message.iter().flat_map(|said| Json::stored(said.json.as_bytes()).items())
}

/// Each call stands a second time beside the content, with its result. Results come in the calls' order.
fn calls(reply: &[Said], results: &[Said], time: &str) -> Vec<String> {
    let mut results = parts(results).filter(|part| part.object().has("functionResponse"));
    let calls = parts(reply).map(|part| part.get("functionCall")).filter(|call| call.is_object());
    let describe = |call: Json| {
        let result = results.next();
        let status = match result {
            Some(part) if part.get("functionResponse").get("response").object().has("error") => {
                "error"
            }
            Some(_) => "success",
            None => "cancelled",
        };
        let mut members = vec![("status", quote(status)), ("timestamp", time.to_owned())];
        members.extend(result.map(|part| ("result", json::array([part.raw()]))));
        with(&call.object(), &members)
    };
    calls.map(describe).collect()
}
