//! opencode is followed through its database.

use rusqlite::Connection;
use serde_json::{Value, json};

use super::{changes, tracked};
use crate::harness::Project;

struct Database<'a>(&'a Project, Connection);

impl<'a> Database<'a> {
    fn new(project: &'a Project) -> Self {
        project.sh("mkdir -p ~/.local/share/opencode");
        let path = project.home().join(".local/share/opencode/opencode.db");
        let database = Self(project, Connection::open(path).unwrap());
        database.run(&format!(
            "CREATE TABLE session (id, parent_id, directory);
             CREATE TABLE message (id, session_id, time_created, data);
             CREATE TABLE part (id, message_id, data);
             INSERT INTO session VALUES ('ses_1', NULL, '{0}'), ('ses_2', 'ses_1', '{0}')",
            project.dir().display()
        ));
        database
    }

    fn run(&self, statements: &str) {
        self.1.execute_batch(statements).unwrap();
    }

    fn say(&self, session: &str, number: u64, role: &str, part: Value) {
        let info = json!({"role": role, "time": {"created": number, "completed": number}});
        self.run(&format!(
            "INSERT INTO message VALUES ('msg_{number}', '{session}', {number}, '{info}');
             INSERT INTO part VALUES ('prt_{number}', 'msg_{number}', '{part}')"
        ));
    }

    /// As much of `opencode import` as convo then looks at.
    fn import(&self, export: &str) {
        for message in export.parse::<Value>().unwrap()["messages"].as_array().unwrap() {
            let info = &message["info"];
            let [id, session] = ["id", "sessionID"].map(|key| info[key].as_str().unwrap());
            let time = &info["time"]["created"];
            self.run(&format!(
                "INSERT INTO message VALUES ('{id}', '{session}', {time}, '{info}')"
            ));
        }
    }

    fn hook(&self, session: &str, event: &str) {
        let input = json!({"session_id": session, "hook_event_name": event, "tool_use_id": "call"});
        self.0.pipe(input.to_string(), "hook run opencode").ok();
    }

    fn exchange(&self, number: u64, prompt: &str) {
        self.hook("ses_1", "chat.message");
        self.say("ses_1", number, "user", json!({"type": "text", "text": prompt}));
        self.say("ses_1", number + 1, "assistant", json!({"type": "text", "text": "done"}));
        self.hook("ses_1", "session.idle");
    }
}

#[test]
fn messages_that_were_undone_become_an_abandoned_path() {
    let project = tracked();
    let database = Database::new(&project);
    database.exchange(1, "first");
    database.exchange(3, "detour");
    database.run("DELETE FROM message WHERE time_created > 2");
    project.write("mine", "");
    database.exchange(5, "second");
    assert_eq!(project.previews(""), ["first", "done", "second", "done"]);
    assert_eq!(project.previews("--all").len(), 6);
    assert_eq!(changes(&project, "HEAD"), ["", "", "mine by User", ""]);
    assert_eq!(project.json("import --agent opencode")["change"], "unchanged");
}

#[test]
fn a_subagents_session_is_linked_and_is_no_second_agent() {
    let project = tracked();
    let database = Database::new(&project);
    database.hook("ses_1", "chat.message");
    database.say("ses_1", 1, "user", json!({"type": "text", "text": "delegate"}));
    database.hook("ses_1", "tool.execute.before");
    database.hook("ses_2", "chat.message");
    database.say("ses_2", 2, "user", json!({"type": "text", "text": "the subtask"}));
    project.write("a", "");
    database.hook("ses_2", "session.idle");
    assert_eq!(project.json("status")["agents"].as_array().unwrap().len(), 1);
    database.hook("ses_1", "tool.execute.after");
    let state = json!({"status": "completed", "output": "", "metadata": {"sessionId": "ses_2"}});
    let task = json!({"type": "tool", "tool": "task", "callID": "call", "state": state});
    database.say("ses_1", 3, "assistant", task);
    database.hook("ses_1", "session.idle");
    assert_eq!(changes(&project, "HEAD"), ["", "a by Agent"]);
    assert_eq!(project.previews("2@{link}"), ["the subtask"]);
}

#[test]
fn a_purged_secret_leaves_convos_own_files_and_recording_goes_on() {
    for secret in ["Zq81-a-secret-longer-than-its-placeholder", "Zq81-6"] {
        let project = tracked();
        let database = Database::new(&project);
        database.exchange(1, &format!("use {secret}"));
        database.exchange(3, &format!("{secret} again"));
        let handover = project.json("resume --print");
        let session = handover["session"].as_str().unwrap();
        database.import(&project.read(handover["commands"][0][2].as_str().unwrap()));
        let fail = || {
            project.pipe(json!({"session_id": format!("/{secret}")}).to_string(), "hook run codex")
        };
        fail();
        let holders = || project.sh("grep -rl Zq81 . ~ --exclude=opencode.db || true");
        assert!(holders().contains("ses_1.jsonl") && holders().contains("codex.log"));

        project.ok(&format!("purge --text {secret} --yes"));
        assert_eq!(holders(), "");
        let tip = project.id("HEAD");
        database.hook(session, "chat.message");
        database.say(session, 1 << 50, "user", json!({"type": "text", "text": secret}));
        database.hook(session, "session.idle");
        project.sh("rm .convo/opencode/ses_1.jsonl; convo import --agent opencode");
        assert_eq!(project.json("status")["hook_failures"].as_array().unwrap().len(), 1);
        fail();
        assert_eq!(holders(), "");
        let said = ["use [purged]", "done", "[purged] again", "done", "[purged]"];
        assert_eq!(project.previews("--all"), said);
        assert_eq!(project.id("HEAD^"), tip);
    }
}

#[test]
fn a_store_of_no_project_gets_no_transcripts_and_its_neighbours_are_not_purged() {
    let project = Project::empty();
    Database::new(&project).say("ses_1", 1, "user", json!({"type": "text", "text": "Zq81-leak"}));
    convo::Repo::create(&project.path("bare"), Default::default(), Default::default()).unwrap();
    assert!(project.fails(2, "--store bare import --agent opencode").contains("opencode export"));
    project.write("bare/serve.log", "Zq81-leak");
    project.ok("--store bare purge --text Zq81-leak --ahead --yes");
    assert_eq!(project.sh("ls -A; cat bare/serve.log"), "bare\nZq81-leak");
}
