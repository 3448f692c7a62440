//! Importing what has been imported before.

use super::*;

fn rewrite(project: &Project, texts: &[&str]) -> Value {
    project.write("chat.json", chat(texts).to_string());
    project.json("import chat.json")
}

fn start(texts: &[&str]) -> Project {
    imported("chat.json", chat(texts).to_string())
}

#[test]
fn the_same_file_or_an_older_copy_changes_nothing() {
    let project = start(&["a", "b", "c"]);
    let before = operations(&project);
    for (texts, older) in [(&["a", "b", "c"][..], false), (&["a", "b"], true)] {
        let imported = rewrite(&project, texts);
        assert_eq!((&imported["change"], &imported["older"]), (&json!("unchanged"), &json!(older)));
    }
    assert_eq!(operations(&project), before);
    assert_eq!(project.previews(""), ["a", "b", "c"]);
}

#[test]
fn a_grown_file_adds_only_its_new_turns() {
    let project = start(&["a", "b"]);
    let second = project.id("2");
    assert_eq!(rewrite(&project, &["a", "b", "c", "d"])["added"], 2);
    assert_eq!(project.id("2"), second);
    assert_eq!(project.id("HEAD"), start(&["a", "b", "c", "d"]).id("HEAD"));
    assert!(abandoned(&project).is_empty());
}

#[test]
fn a_grown_tip_keeps_its_number_and_change_id() {
    let call = json!({"role": "assistant", "tool_calls": [{"id": "t", "function": {"name": "look", "arguments": "{}"}}]});
    let result = json!({"role": "tool", "tool_call_id": "t", "content": "sun"});
    let project = imported("run.jsonl", lines(&[said("user", "a"), call.clone()]));
    let paused = project.json("show");
    project.write("run.jsonl", lines(&[said("user", "a"), call, result]));
    project.ok("import run.jsonl");
    let grown = project.json("show");
    assert_ne!(grown["id"], paused["id"]);
    assert_eq!((&grown["change"], &grown["turn"]), (&paused["change"], &json!(2)));
    assert_eq!(project.json("status")["pending_calls"], json!([]));
    assert!(abandoned(&project).is_empty());
}

#[test]
fn a_changed_message_forks_and_another_conversation_gets_its_own_branch() {
    let project = start(&["a", "b", "c"]);
    rewrite(&project, &["a", "other", "c"]);
    assert_eq!(
        (project.previews("chat"), abandoned(&project)),
        (vec!["a".into(), "other".into(), "c".into()], vec!["c".into()])
    );
    assert_eq!(rewrite(&project, &["x", "y"])["branch"], "chat-2");
    assert_eq!(rewrite(&project, &["a", "other", "c", "d"])["branch"], "chat");
}

#[test]
fn a_reset_is_never_reversed() {
    let project = start(&["a", "b", "c"]);
    project.ok("reset 1");
    rewrite(&project, &["a", "b", "c"]);
    assert_eq!(
        (branches(&project), project.json("status")["side_branch"].clone()),
        (vec!["chat".into()], Value::Null)
    );

    assert_eq!(rewrite(&project, &["a", "b", "c", "d"])["diverted_from"], "chat");
    rewrite(&project, &["a", "b", "c", "d", "e"]);
    assert_eq!(project.previews("chat"), ["a"]);
    assert_eq!(project.previews("chat-continued"), ["a", "b", "c", "d", "e"]);
    assert!(project.ok("status").contains("chat-continued"));
    project.ok("branch -d chat-continued");
    assert!(!project.ok("status").contains("chat-continued"));
}

#[test]
fn a_turn_of_the_users_own_is_not_overwritten() {
    let project = start(&["a", "b"]);
    project.ok("commit --user mine");
    rewrite(&project, &["a", "b", "c"]);
    assert_eq!(project.previews("chat"), ["a", "b", "mine"]);
}

#[test]
fn a_source_follows_a_rename_and_does_not_revive_a_deleted_branch() {
    let project = start(&["a"]);
    project.ok("branch -m better");
    rewrite(&project, &["a", "b"]);
    assert_eq!(branches(&project), ["better"]);
    assert_eq!(project.previews("better"), ["a", "b"]);
    project.ok("checkout -b other 0");
    project.ok("branch -d better");
    assert_eq!(rewrite(&project, &["a", "b"])["change"], "deleted");
    assert_eq!(branches(&project), ["other"]);
}

#[test]
fn undo_takes_an_import_back_whole() {
    let project = start(&["a", "b"]);
    project.ok("undo");
    assert!(!branches(&project).contains(&"chat".to_owned()));
    assert_eq!(project.json("import chat.json")["change"], "new");
}

#[test]
fn the_original_needs_force_once_turns_are_taken_out() {
    let project = start(&["a", "secret"]);
    project.ok("commit --user more");
    assert_eq!(exported(&project, "--original"), chat(&["a", "secret"]));
    project.ok("reset 1");
    assert!(project.fails(1, "export chat --original").contains("--force"));
    assert_eq!(exported(&project, "chat --original --force"), chat(&["a", "secret"]));
    assert!(Project::with_turns(1).fails(1, "export --original").contains("not imported"));
}

#[test]
fn a_conversation_takes_the_name_of_an_empty_branch_that_stands_in_for_head() {
    let project = Project::new();
    project.write("chat.json", chat(&["a"]).to_string());
    assert_eq!(project.json("--on job import chat.json")["branch"], "job");
    rewrite(&project, &["a", "b"]);
    assert_eq!(project.previews("job"), ["a", "b"]);
    assert_eq!(project.json("status")["branch"], "main");
    assert!(!branches(&project).contains(&"chat".to_owned()));
}

#[test]
fn json_that_was_saved_another_way_is_no_fork() {
    let history = |input: &str| {
        let call = format!(r#"{{"type":"tool_use","id":"t","name":"look","input":{input}}}"#);
        let result = r#"{"type":"tool_result","tool_use_id":"t","content":"sun"}"#;
        format!(
            r#"[{},{{"role":"assistant","content":[{call}]}},{{"role":"user","content":[{result}]}},{}]"#,
            said("user", "a"),
            said("assistant", "b")
        )
    };
    let project = imported("chat.json", history(r#"{"b":"’","a":2}"#));
    project.write("chat.json", history(r#"{"a":2,"b":"\u2019"}"#));
    for command in ["import chat.json", "import chat.json --into chat"] {
        assert_eq!(project.json(command)["change"], "unchanged");
    }
    for number in ["100000000000000000001", "100000000000000000002"] {
        project.write("chat.json", history(&format!(r#"{{"a":{number},"b":"’"}}"#)));
        assert_eq!(project.json("import chat.json")["abandoned_paths"], 1);
    }
}

#[test]
fn the_original_does_not_overwrite_turns_that_were_never_imported() {
    let project = start(&["a", "b"]);
    project.write("chat.json", format!("{:#}", chat(&["a", "b"])));
    project.ok("export --original -o chat.json");
    let grown = chat(&["a", "b", "c"]).to_string();
    project.write("chat.json", &grown);
    assert!(project.fails(1, "export --original -o chat.json").contains("--force"));
    assert_eq!(project.read("chat.json"), grown);
}

#[test]
fn a_deleted_and_pruned_conversation_is_freed_with_its_source() {
    let project = Project::with_turns(1);
    let objects = || project.json("gc --expire now --yes")["objects"].clone();
    let before = objects();
    rewrite(&project, &["a", "b"]);
    let fork = project.id("chat");
    rewrite(&project, &["a", "other"]);
    let tip = project.id("chat");
    project.sh(&format!("convo branch -d chat; convo prune {tip}"));
    assert_eq!(project.json("import chat.json")["change"], "deleted");
    project.ok(&format!("prune {fork}"));
    assert_eq!(objects(), before);
    assert_eq!(project.json("import chat.json")["change"], "new");
}
