//! A hook call, beside the checkpoint that agents and their add-ons keep in a shadow git repository.

use std::fs::{self, File};
use std::io::Write;
use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};

use crate::messages::{self, TURNS};
use crate::race::{self, Bench, Contender, Folder, has, race};

const FILES: usize = 1000;
const ROUNDS: usize = 31;
/// The transcript is copied beside the repository. Committing it too would cost far more.
const CHECKPOINT: &str =
    "sh -c 'git add -A && git commit -qm turn && cp ../$0.jsonl .git/transcript'";

pub fn run(bench: &Bench) {
    for (label, bytes) in [("50 KB", 50_000), ("50 MB", 50_000_000)] {
        let mut ours = Session::new(bench, &format!("convo-{bytes}"), bytes);
        ours.folder.run("convo init");
        ours.hook("UserPromptSubmit");
        let convo = Contender::new("convo", |round| {
            ours.call(round);
            ours.hook("PreToolUse");
            ours.edit(round);
            ours.hook("PostToolUse")
        });
        let git = has("git").then(|| {
            let mut theirs = Session::new(bench, &format!("git-{bytes}"), bytes);
            let checkpoint = format!("{CHECKPOINT} {}", theirs.name);
            theirs.folder.run("git init -q --template=");
            theirs.folder.run(&checkpoint);
            Contender::new("shadow git", move |round| {
                theirs.call(round);
                theirs.edit(round);
                theirs.folder.time(&checkpoint)
            })
        });
        let label = format!("hook after an edit, {FILES} files, {label} transcript");
        race(&label, ROUNDS, [convo].into_iter().chain(git));

        // A hook succeeds whatever happens, so see that these did their work.
        let status: Value = ours.folder.run("convo status --json").parse().unwrap();
        assert_eq!((&status["hook_failures"], &status["files"]), (&json!([]), &json!([])));
        assert!(ours.folder.run("convo log --stat -n 1").contains(&file(ROUNDS - 1)));
    }
}

fn file(number: usize) -> String {
    format!("src/{}/file{number}.txt", number % 40)
}

/// A project, and a Claude Code transcript beside it.
struct Session {
    name: String,
    folder: Folder,
    transcript: File,
    records: usize,
    call: String,
}

impl Session {
    fn new(bench: &Bench, name: &str, bytes: u64) -> Self {
        let folder = bench.folder(name);
        let transcript = File::create(folder.path.with_extension("jsonl")).unwrap();
        let turns = messages::conversation(TURNS);
        let mut texts = turns.iter().flatten().cycle();
        for number in 0..FILES {
            let path = folder.path.join(file(number));
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, format!("{number} {}", texts.next().unwrap())).unwrap();
        }
        let mut session =
            Self { name: name.to_owned(), folder, transcript, records: 0, call: String::new() };
        while session.transcript.metadata().unwrap().len() < bytes {
            for role in ["user", "assistant"] {
                session.say(role, format!("{} {}", session.records, texts.next().unwrap()).into());
            }
        }
        session
    }

    fn say(&mut self, role: &str, content: Value) {
        let parent = self.records.checked_sub(1).map(|number| number.to_string());
        let record = json!({
            "type": role,
            "uuid": self.records.to_string(),
            "parentUuid": parent,
            "sessionId": self.name,
            "message": {"id": self.records.to_string(), "role": role, "content": content},
        });
        self.transcript.write_all(format!("{record}\n").as_bytes()).unwrap();
        self.records += 1;
    }

    fn call(&mut self, round: usize) {
        self.call = format!("call_{round}");
        self.say("user", "Change a file".into());
        let input = json!({"command": format!("echo more >> {}", file(round))});
        self.say(
            "assistant",
            json!([{"type": "tool_use", "id": self.call, "name": "Bash", "input": input}]),
        );
    }

    fn edit(&mut self, round: usize) {
        let path = self.folder.path.join(file(round));
        File::options().append(true).open(path).unwrap().write_all(b"more\n").unwrap();
        self.say(
            "user",
            json!([{"type": "tool_result", "tool_use_id": self.call, "content": "done"}]),
        );
    }

    fn hook(&self, event: &str) -> Duration {
        let (transcript, path) =
            (self.folder.path.with_extension("jsonl"), self.folder.path.with_extension("input"));
        let input = json!({
            "hook_event_name": event,
            "session_id": self.name,
            "transcript_path": transcript,
            "tool_use_id": self.call,
        });
        fs::write(&path, input.to_string()).unwrap();
        let mut command = self.folder.command("convo hook run claude-code");
        race::time(command.stdin(File::open(path).unwrap()).stdout(Stdio::null()))
    }
}
