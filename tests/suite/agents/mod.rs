//! Hooks and `resume`, with a stand-in for Claude Code. The real agents are in tests/clients.

mod install;
mod neighbours;
mod opencode;
mod recording;
mod resume;

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::process::Child;

use serde_json::{Value, json};

use crate::harness::{Project, Ran};

fn tracked() -> Project {
    let project = Project::empty();
    project.write("notes.txt", "one\n");
    project.ok("init");
    project
}

/// Each turn's changes, oldest first, as `PATH by WHOM`.
fn changes(project: &Project, branch: &str) -> Vec<String> {
    let repo = project.repo();
    let view = repo.view().unwrap();
    let turns = view.store().turns_after(0, view.resolve(branch).unwrap().as_ref()).unwrap();
    let own = |turn: &convo::store::StoredCommit| {
        let files = turn.facts.file_changes.iter().flat_map(|change| {
            let files = convo::workspace::diff(view.store(), change.before, change.after).unwrap();
            files.into_iter().map(|file| format!("{} by {:?}", file.path, change.by))
        });
        files.collect::<Vec<_>>().join(", ")
    };
    turns.iter().map(own).collect()
}

/// A session whose records reach its transcript only when it is flushed.
struct Claude<'a> {
    project: &'a Project,
    id: String,
    file: PathBuf,
    last: Value,
    unwritten: String,
    process: Child,
}

impl<'a> Claude<'a> {
    /// Its branch is `claude-code/` and eight times `digit`.
    fn new(project: &'a Project, digit: char) -> Self {
        let id = "xxxxxxxx-0000-4000-8000-000000000000".replace('x', &digit.to_string());
        let name = project.dir().to_str().unwrap().replace(|c: char| !c.is_alphanumeric(), "-");
        Self::open(project, project.home().join(format!(".claude/projects/{name}/{id}.jsonl")))
    }

    fn open(project: &'a Project, file: PathBuf) -> Self {
        let text = fs::read_to_string(&file).unwrap_or_default();
        let last = text.lines().last().map_or(Value::Null, |line| line.parse().unwrap());
        Self {
            id: file.file_stem().unwrap().to_str().unwrap().to_owned(),
            last: last["uuid"].clone(),
            unwritten: String::new(),
            process: project.program("sleep").arg("100").spawn().unwrap(),
            project,
            file,
        }
    }

    /// Goes on as `convo resume` with these arguments says.
    fn resumed(project: &'a Project, arguments: &str) -> Self {
        let handover = project.json(&format!("resume --print {arguments}"));
        let name = format!("{}.jsonl", handover["session"].as_str().unwrap());
        let file = handover["file"].as_str().map_or(project.home().join(name), PathBuf::from);
        Self::open(project, file)
    }

    fn branch(&self) -> String {
        format!("claude-code/{:.8}", self.id)
    }

    #[track_caller]
    fn hook(&self, event: &str, mut input: Value) {
        input["hook_event_name"] = event.into();
        input["session_id"] = json!(self.id);
        input["transcript_path"] = json!(self.file);
        let mut command = self.project.command("hook run claude-code");
        command.env("CONVO_AGENT_PID", self.process.id().to_string());
        let ran = Ran::of(&mut command, input.to_string().as_bytes());
        assert_eq!((ran.code, &*ran.stdout, &*ran.stderr), (0, "", ""));
    }

    fn add(&mut self, mut record: Value) {
        record["uuid"] = format!("{:x}", fastrand::u128(..)).into();
        record["parentUuid"] = std::mem::replace(&mut self.last, record["uuid"].clone());
        (record["sessionId"], record["cwd"]) = (json!(self.id), json!(self.project.dir()));
        self.unwritten += &format!("{record}\n");
    }

    fn say(&mut self, role: &str, content: Value) {
        let id = format!("msg_{}", fastrand::u64(..));
        self.add(json!({"type": role, "message": {"id": id, "role": role, "content": content}}));
    }

    fn flush(&mut self) {
        fs::create_dir_all(self.file.parent().unwrap()).unwrap();
        let mut file = File::options().append(true).create(true).open(&self.file).unwrap();
        file.write_all(std::mem::take(&mut self.unwritten).as_bytes()).unwrap();
    }

    fn prompt(&mut self, text: &str) {
        self.hook("UserPromptSubmit", json!({"prompt": text}));
        self.say("user", text.into());
    }

    fn begin(&mut self, id: &str) {
        let input = json!({"command": id});
        self.say(
            "assistant",
            json!([{"type": "tool_use", "id": id, "name": "Bash", "input": input}]),
        );
        self.hook(
            "PreToolUse",
            json!({"tool_use_id": id, "tool_name": "Bash", "tool_input": input}),
        );
    }

    fn result(&mut self, id: &str) {
        self.say("user", json!([{"type": "tool_result", "tool_use_id": id, "content": "done"}]));
    }

    fn end(&mut self, id: &str) {
        self.hook("PostToolUse", json!({"tool_use_id": id}));
        self.result(id);
    }

    /// A call that writes one file.
    fn write(&mut self, name: &str, text: &str) {
        let id = format!("call_{}", fastrand::u32(..));
        self.begin(&id);
        self.project.write(name, text);
        self.end(&id);
    }

    fn answer(&mut self, text: &str) {
        self.say("assistant", json!([{"type": "text", "text": text}]));
        self.flush();
        self.hook("Stop", json!({}));
    }

    /// Three turns: `make NAME`, the call that does, and `made NAME`.
    fn make(&mut self, name: &str) {
        self.prompt(&format!("make {name}"));
        self.write(name, name);
        self.answer(&format!("made {name}"));
    }
}

impl Drop for Claude<'_> {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).unwrap();
    }
}
