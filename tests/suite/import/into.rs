//! `import --into`.

use super::*;

fn send(project: &Project, history: Value) -> Value {
    serde_json::from_str(&project.pipe(history.to_string(), "--json import - --into main").ok())
        .unwrap()
}

#[test]
fn a_history_appends_changes_nothing_or_forks() {
    let project = Project::new();
    send(&project, chat(&["a", "b"]));
    assert_eq!(send(&project, chat(&["a", "b", "c", "d"]))["added"], 2);
    let before = operations(&project);
    assert_eq!(send(&project, chat(&["a", "b", "c"]))["change"], "unchanged");
    assert_eq!(operations(&project), before);
    send(&project, chat(&["a", "b", "edited"]));
    assert_eq!(project.previews(""), ["a", "b", "edited"]);
    assert_eq!(abandoned(&project), ["d"]);
}

#[test]
fn an_unrelated_history_needs_force() {
    let project = Project::with_turns(2);
    project.write("other.json", chat(&["x"]).to_string());
    assert!(project.fails(1, "import other.json --into main").contains("shares no turn"));
    project.ok("import other.json --into main --force");
    assert_eq!(
        (project.previews(""), abandoned(&project)),
        (vec!["x".into()], vec!["answer 2".into()])
    );
    project.write("two.json", json!([chat(&["a"]), chat(&["b"])]).to_string());
    assert!(project.fails(1, "import two.json --into main").contains("several conversations"));
}

#[test]
fn committed_turns_are_recognised_however_they_were_cut_and_spelled() {
    let project = Project::new();
    project.ok("commit --user a --assistant b");
    let first = project.id("1");
    send(
        &project,
        json!([{"content": [{"type": "text", "text": "a"}], "role": "user"}, said("assistant", "b"), said("user", "c")]),
    );
    assert_eq!((project.id("1"), project.previews("")), (first, vec!["a".into(), "c".into()]));
}

#[test]
fn results_complete_the_paused_turn() {
    let call = json!({"role": "assistant", "tool_calls": [{"id": "t", "function": {"name": "look", "arguments": "{}"}}]});
    let project = Project::new();
    send(&project, json!([said("user", "a"), call]));
    let paused = project.json("show 2");
    send(
        &project,
        json!([said("user", "a"), call, {"role": "tool", "tool_call_id": "t", "content": "sun"}, said("assistant", "b")]),
    );
    assert_eq!(project.json("show 2")["change"], paused["change"]);
    assert_eq!(project.json("show 2")["roles"], json!(["assistant", "tool"]));
    assert_eq!(project.json("status")["turn"], 3);
    assert!(abandoned(&project).is_empty());
}

#[test]
fn new_settings_come_into_force_without_a_fork() {
    let project = Project::new();
    send(&project, json!({"model": "small", "messages": chat(&["a", "b"])}));
    send(&project, json!({"model": "large", "messages": chat(&["a", "b", "c"])}));
    assert_eq!(exported(&project, "2 --request")["model"], "small");
    assert_eq!(exported(&project, "3 --request")["model"], "large");
    assert!(abandoned(&project).is_empty());
}
