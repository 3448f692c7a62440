//! opencode.

use super::*;

fn message(id: &str, role: &str, parts: Value) -> Value {
    json!({"info": {"id": id, "sessionID": "ses_1", "role": role}, "parts": parts})
}

fn text(id: &str, role: &str, text: &str) -> Value {
    message(id, role, json!([{"type": "text", "text": text}]))
}

fn tool(id: &str, name: &str, state: Value) -> Value {
    json!({"type": "tool", "callID": id, "tool": name, "state": state})
}

fn session(info: Value, messages: &[Value]) -> String {
    format!("{:#}", json!({"info": info, "messages": messages}))
}

fn info() -> Value {
    json!({"id": "ses_1"})
}

#[test]
fn a_running_call_is_paused_and_then_grows() {
    let running = message(
        "m2",
        "assistant",
        json!([tool("c", "bash", json!({"status": "running", "input": {}}))]),
    );
    let project = imported("chat.json", session(info(), &[text("m1", "user", "run"), running]));
    assert_eq!(project.json("status")["pending_calls"][0]["name"], "bash");

    let mut prompt = text("m1", "user", "run");
    prompt["info"]["summary"] = json!({"title": "Written later"});
    let steps = json!([
        {"type": "step-start"},
        {"type": "reasoning", "text": "Hm.", "metadata": {"anthropic": {"signature": "signed"}}},
        tool("c", "bash", json!({"status": "completed", "input": {}, "output": "ok"})),
        tool("d", "read", json!({"status": "error", "input": {}, "error": "missing"})),
        {"type": "step-start"},
        {"type": "text", "text": "Done."},
    ]);
    project.write("chat.json", session(info(), &[prompt, message("m2", "assistant", steps)]));
    project.ok("import chat.json");
    assert_eq!(project.previews("--all").len(), 2);
    let sent = &exported(&project, "--format anthropic")["messages"];
    assert_eq!(sent[1]["content"][0]["signature"], "signed");
    assert_eq!(sent[2]["content"][1]["is_error"], true);
    assert_eq!(sent[3]["role"], "assistant");
    check_providers(&project, "chat");
}

#[test]
fn a_compaction_keeps_its_tail() {
    let mut summary = text("m6", "assistant", "summary");
    summary["info"]["summary"] = json!(true);
    let mut messages = vec![
        text("m1", "user", "old"),
        text("m2", "assistant", "older"),
        text("m3", "user", "recent"),
        text("m4", "assistant", "kept"),
        message("m5", "user", json!([{"type": "compaction", "tail_start_id": "m3"}])),
        summary,
    ];
    let project = imported("chat.json", session(info(), &messages));
    assert_eq!(exported(&project, ""), chat(&["old", "older", "recent", "kept"]));
    messages[5]["info"]["finish"] = json!("stop");
    project.write("chat.json", session(info(), &messages));
    project.ok("import chat.json");
    assert_eq!(
        exported(&project, ""),
        json!([said("user", "summary"), said("user", "recent"), said("assistant", "kept")])
    );
    assert!(abandoned(&project).is_empty());
}

#[test]
fn undone_messages_are_an_abandoned_path() {
    let messages =
        [text("m1", "user", "one"), text("m2", "assistant", "two"), text("m3", "user", "undone")];
    let project = imported("chat.json", session(info(), &messages));
    project.write(
        "chat.json",
        session(json!({"id": "ses_1", "revert": {"messageID": "m3"}}), &messages),
    );
    project.ok("import chat.json");
    assert_eq!(project.previews(""), ["one", "two"]);
    assert_eq!(abandoned(&project), ["undone"]);

    project.write(
        "server.json",
        json!([messages[0], messages[1], text("m4", "user", "three")]).to_string(),
    );
    project.ok("import server.json");
    assert_eq!(project.previews("chat"), ["one", "two", "three"]);
}

#[test]
fn a_subagent_exported_beside_its_parent_is_linked() {
    let state = json!({"status": "completed", "input": {}, "output": "ok", "metadata": {"sessionId": "ses_2"}});
    let project = Project::new();
    project.write(
        "ses_2.json",
        session(json!({"id": "ses_2", "parentID": "ses_1"}), &[text("m", "user", "the task")]),
    );
    let task = message("m2", "assistant", json!([tool("c", "task", state)]));
    project.write("chat.json", session(info(), &[text("m1", "user", "delegate"), task]));
    project.ok("import chat.json");
    assert_eq!(project.previews("'HEAD@{link}'"), ["the task"]);
}
