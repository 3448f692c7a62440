//! pi.

use super::*;

fn header(id: &str) -> Value {
    json!({"type": "session", "version": 3, "id": id, "cwd": "/project"})
}

fn entry(id: &str, parent: Option<&str>, message: Value) -> Value {
    json!({"type": "message", "id": id, "parentId": parent, "message": message})
}

fn tree() -> Vec<Value> {
    let call = json!({"role": "assistant", "provider": "anthropic", "content": [
        {"type": "thinking", "thinking": "Hm.", "thinkingSignature": "signed"},
        {"type": "toolCall", "id": "call|item", "name": "bash", "arguments": {}},
    ]});
    vec![
        header("s1"),
        json!({"type": "model_change", "id": "0", "parentId": null, "modelId": "m"}),
        entry(
            "1",
            Some("0"),
            json!({"role": "system", "content": "", "sections": {"rules": "Be brief."}}),
        ),
        entry("2", Some("1"), said("user", "run")),
        entry("3", Some("2"), call),
        entry(
            "4",
            Some("3"),
            json!({"role": "toolResult", "toolCallId": "call|item", "content": "ok"}),
        ),
        entry("5", Some("4"), said("assistant", "Done.")),
        entry("6", Some("5"), said("user", "detour")),
        entry("7", Some("6"), said("assistant", "Lost.")),
        json!({"type": "branch_summary", "id": "8", "parentId": "5", "summary": "It led nowhere."}),
        entry("9", Some("8"), said("user", "again")),
        entry(
            "10",
            Some("9"),
            json!({"role": "bashExecution", "command": "secret", "excludeFromContext": true}),
        ),
        entry("11", Some("10"), said("assistant", "Found.")),
    ]
}

#[test]
fn a_tree_has_forks_wherever_it_is_cut() {
    let project = imported("log.jsonl", lines(&tree()));
    assert_eq!(project.previews(""), ["run", "bash({})", "Done.", "again", "Found."]);
    assert_eq!(abandoned(&project), ["Lost."]);
    let sent = project.ok("export --format anthropic");
    assert!(
        ["Be brief.", "signed", "It led nowhere."].iter().all(|text| sent.contains(text)),
        "{sent}"
    );
    assert!(!sent.contains("secret"));
    check_providers(&project, "log");
    check_every_cut(&lines(&tree()));
}

#[test]
fn a_compaction_names_what_it_keeps_by_number_or_by_id() {
    let texts = chat(&["old", "older", "recent", "kept"]);
    let ids = ["a", "b", "c", "d"];
    let (mut first, mut third) =
        (vec![json!({"type": "session", "id": "s1", "cwd": "/"})], vec![header("s1")]);
    for (number, message) in texts.as_array().unwrap().iter().enumerate() {
        first.push(json!({"type": "message", "message": message}));
        third.push(entry(
            ids[number],
            number.checked_sub(1).map(|parent| ids[parent]),
            message.clone(),
        ));
    }
    first.push(json!({"type": "compaction", "summary": "summary", "firstKeptEntryIndex": 3}));
    third.push(json!({"type": "compaction", "id": "e", "parentId": "d", "summary": "summary", "firstKeptEntryId": "c"}));
    let context = json!([said("user", "summary"), texts[2], texts[3]]);
    for records in [&first, &third] {
        assert_eq!(exported(&imported("log.jsonl", lines(records)), ""), context);
        check_every_cut(&lines(records));
    }

    // pi rewrites an old file when it opens it.
    let project = imported("log.jsonl", lines(&first));
    project.write("log.jsonl", lines(&third));
    project.ok("import log.jsonl");
    assert_eq!((project.previews("--all").len(), branches(&project).len()), (5, 1));
}

#[test]
fn a_forked_file_shares_the_turns_of_its_origin() {
    let mut fork = tree()[..7].to_vec();
    fork[0] = json!({"type": "session", "version": 3, "id": "s2", "parentSession": r"C:\elsewhere\origin.jsonl"});
    fork.push(entry("x", Some("5"), said("user", "forked")));
    let project = Project::new();
    project.write("origin.jsonl", lines(&tree()));
    project.write("fork.jsonl", lines(&fork));
    project.ok("import fork.jsonl");
    assert_eq!(project.id("fork@3"), project.id("origin@3"));
}

#[test]
fn a_missing_parent_is_named_and_drops_nothing() {
    let project = Project::new();
    project.write(
        "log.jsonl",
        lines(&[
            header("s1"),
            entry("1", None, said("user", "one")),
            entry("3", Some("2"), said("user", "three")),
        ]),
    );
    assert!(project.run("import log.jsonl").stderr.contains(r#"the parent "2" is missing"#));
    assert_eq!(project.previews("log"), ["one", "three"]);
}
