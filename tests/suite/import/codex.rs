//! Codex rollouts.

use super::*;

fn line(kind: &str, payload: Value) -> Value {
    json!({"timestamp": "2026-01-01T00:00:00Z", "type": kind, "payload": payload})
}

fn message(role: &str, text: &str) -> Value {
    let kind = if role == "assistant" { "output_text" } else { "input_text" };
    json!({"type": "message", "role": role, "content": [{"type": kind, "text": text}]})
}

fn item(payload: Value) -> Value {
    line("response_item", payload)
}

fn event(kind: &str) -> Value {
    line("event_msg", json!({"type": kind, "num_turns": 1}))
}

fn exchange(prompt: &str, reply: &str) -> Vec<Value> {
    let said = [item(message("user", prompt)), item(message("assistant", reply))];
    [&[event("task_started")][..], &said, &[event("agent_message")]].concat()
}

fn call(id: &str) -> Value {
    item(json!({"type": "function_call", "call_id": id, "name": "run", "arguments": "{}"}))
}

fn output(id: &str, text: &str) -> Value {
    item(json!({"type": "function_call_output", "call_id": id, "output": text}))
}

fn opening(id: &str) -> Vec<Value> {
    vec![
        line("session_meta", json!({"id": id})),
        item(message("developer", "rules")),
        item(message("user", "<environment_context>here")),
        item(message("user", "first")),
        item(json!({"type": "reasoning", "summary": [], "encrypted_content": "x"})),
        call("a"),
        call("b"),
        output("a", "done"),
        call("c"),
        output("b", "done"),
        output("c", "done"),
        item(message("assistant", "one")),
    ]
}

#[test]
fn context_leads_the_prompt_and_items_group_into_replies() {
    let project = imported("rollout-x.jsonl", lines(&opening("019a0000-1111-7000")));
    assert_eq!(branches(&project), ["codex/019a0000-1111"]);
    assert_eq!(project.previews(""), ["first", "run({})", "one"]);
}

#[test]
fn a_rollback_is_a_fork_even_at_the_end_of_the_file() {
    let mut records = [
        opening("s"),
        exchange("second", "two"),
        vec![event("thread_rolled_back"), event("token_count")],
    ]
    .concat();
    let project = imported("log.jsonl", lines(&records));
    assert_eq!(project.previews(""), ["first", "run({})", "one"]);
    records.extend(exchange("instead", "three"));
    project.write("log.jsonl", lines(&records));
    project.ok("import log.jsonl");
    assert_eq!(project.previews(""), ["first", "run({})", "one", "instead", "three"]);
    assert_eq!(abandoned(&project), ["two"]);
}

#[test]
fn a_compaction_replaces_the_history() {
    let history =
        [message("developer", "rules"), message("user", "first"), message("user", "in short")];
    let compacted = line("compacted", json!({"message": "", "replacement_history": history}));
    let project = imported("log.jsonl", lines(&[opening("s"), vec![compacted]].concat()));
    assert_eq!(exported(&project, "--request")["input"], json!(history));
}

#[test]
fn a_fork_shares_its_origins_turns_and_a_subagent_is_linked() {
    let spawn = [call("d"), output("d", "{\"agent_id\":\"child\"}")];
    let header = line("session_meta", json!({"id": "child", "forked_from_id": "parent"}));
    let child = lines(&[vec![header], opening("parent"), exchange("help", "helped")].concat());
    let project = Project::new();
    project.write(
        "in/rollout-1-parent.jsonl",
        lines(&[opening("parent"), exchange("go", "on"), spawn.into()].concat()),
    );
    project.write("in/rollout-2-child.jsonl", child.replace("2026", "2027"));
    project.ok("import in");
    assert_eq!(project.id("codex/child@3"), project.id("codex/parent@3"));
    assert_eq!(project.id("codex/parent@{link}"), project.id("codex/child"));
    assert_eq!(project.previews("codex/child")[3..], ["help", "helped"]);
    let before = operations(&project);
    project.ok("import in");
    assert_eq!(operations(&project), before);
}

#[test]
fn the_first_versions_bare_items_are_read() {
    let header = json!({"id": "old", "timestamp": "2025-05-01T00:00:00Z", "instructions": null});
    let records =
        [header, json!({"record_type": "state"}), message("user", "a"), message("assistant", "b")];
    assert_eq!(imported("log.jsonl", lines(&records)).previews(""), ["a", "b"]);
}

#[test]
fn no_cut_makes_a_false_fork() {
    let back = || vec![event("thread_rolled_back")];
    check_every_cut(&lines(
        &[opening("s"), exchange("b", "2"), back(), back(), exchange("c", "3")].concat(),
    ));
}

#[test]
fn a_fork_that_is_read_during_its_first_turn_keeps_its_settings() {
    let header = line("session_meta", json!({"id": "child", "forked_from_id": "parent"}));
    check_every_cut(&lines(&[vec![header], opening("parent")].concat()));
}
