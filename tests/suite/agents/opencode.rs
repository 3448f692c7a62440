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

    fn say(&self, session: &str, number: u32, role: &str, part: Value) {
        let info = json!({"role": role, "time": {"created": number, "completed": number}});
        self.run(&format!(
            "INSERT INTO message VALUES ('msg_{number}', '{session}', {number}, '{info}');
             INSERT INTO part VALUES ('prt_{number}', 'msg_{number}', '{part}')"
        ));
    }

    fn hook(&self, session: &str, event: &str) {
        let input = json!({"session_id": session, "hook_event_name": event, "tool_use_id": "call"});
        self.0.pipe(input.to_string(), "hook run opencode").ok();
    }

    fn exchange(&self, number: u32, prompt: &str) {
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
