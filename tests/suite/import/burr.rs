//! Burr's tracker folders.

use super::*;

fn step(number: usize, history: &Value) -> String {
    lines(&[
        json!({"type": "begin_entry", "action": "talk", "inputs": {}, "sequence_id": number}),
        json!({"type": "end_entry", "action": "talk", "state": {"chat_history": history, "step": number}, "sequence_id": number}),
    ])
}

/// A step for each text from the one numbered `first`.
fn log(first: usize, texts: &[&str]) -> String {
    (first..texts.len()).map(|number| step(number, &chat(&texts[..=number]))).collect()
}

#[test]
fn a_growing_history_becomes_messages_wherever_it_is_cut() {
    let texts = ["hi", "Hello.", "hi", "Hello."];
    let project = imported("chat/log.jsonl", log(0, &texts));
    assert_eq!(exported(&project, "chat"), chat(&texts));
    assert_eq!(
        project.json("state 'chat@{sequence_id=1}'"),
        json!({"chat_history": chat(&texts[..2]), "step": 1})
    );
    for text in [
        log(0, &texts),
        log(0, &texts).replace("},{", "} , {"),
        log(0, &texts).replacen("},{", "}, {", 2),
    ] {
        assert_eq!(imported("chat/log.jsonl", &text).ok("export chat --original"), text);
    }
    let project = Project::new();
    let text = log(0, &texts);
    for end in (100..text.len()).step_by(97).chain([text.len()]) {
        project.write("chat/log.jsonl", &text[..end]);
        project.ok("import chat");
    }
    assert_eq!(project.previews("--all"), texts);
    assert_eq!(project.ok("export chat --original"), text);
}

#[test]
fn forks_and_spawned_runs_hang_on_their_steps() {
    let project = Project::new();
    project.write("runs/parent/log.jsonl", log(0, &["one", "two", "three"]));
    let spawn =
        json!({"child": {"app_id": "helper"}, "event_type": "spawn_start", "sequence_id": 2});
    project.write("runs/parent/children.jsonl", lines(&[spawn]));
    project.write("runs/helper/log.jsonl", log(0, &["the task"]));
    project.write("runs/child/log.jsonl", log(2, &["one", "two", "other"]));
    let pointer = json!({"parent_pointer": {"app_id": "parent", "sequence_id": null}}).to_string();
    project.write("runs/child/metadata.json", &pointer);
    project.ok("import runs");
    assert_eq!(project.previews("child"), ["one", "two", "other"]);
    assert_eq!(project.id("child@2"), project.id("parent@2"));
    assert_eq!(project.previews("'parent@{link}'"), ["the task"]);

    project.write("runs/child/log.jsonl", log(2, &["one", "two", "other", "more"]));
    project.ok("import runs");
    assert_eq!(project.previews("child"), ["one", "two", "other", "more"]);
    assert!(abandoned(&project).is_empty());
    project.write("out/keep", "");
    project.ok("export child --original -o out/log.jsonl");
    assert_eq!(project.read("out/metadata.json"), pointer);

    let alone = imported("child/log.jsonl", log(2, &["one", "two", "other"]));
    assert_eq!(alone.previews("child"), ["one", "two", "other"]);
}

#[test]
fn a_run_started_again_from_an_earlier_step_forks() {
    let project = imported(
        "chat/log.jsonl",
        log(0, &["one", "two", "lost"]) + &log(2, &["one", "two", "found"]),
    );
    assert_eq!(project.previews("chat"), ["one", "two", "found"]);
    assert_eq!(abandoned(&project), ["lost"]);
}

#[test]
fn a_window_of_strings_or_langchain_messages_is_followed() {
    let call = json!({"type": "ai", "data": {"content": "", "tool_calls": [{"id": "c", "name": "look", "args": {}}]}});
    let result = json!({"type": "tool", "data": {"content": "seen", "tool_call_id": "c"}});
    let all = [json!("Human: yes"), json!("AI: Sure?"), json!("Human: yes"), call, result];
    let window = |end: usize| step(end, &json!(all[end.saturating_sub(2)..=end]));
    let project = imported("chat/log.jsonl", (0..all.len()).map(window).collect::<String>());
    assert_eq!(project.previews("chat")[..4], ["yes", "Sure?", "yes", "look({})"]);
    assert_eq!(exported(&project, "chat")[4]["content"], "seen");
    check_providers(&project, "chat");
}

#[test]
fn a_log_takes_space_in_proportion_to_its_chat() {
    let mut random = fastrand::Rng::with_seed(1);
    let texts: Vec<String> =
        (0..150).map(|_| (0..600).map(|_| random.alphanumeric()).collect()).collect();
    let project =
        imported("chat/log.jsonl", log(0, &texts.iter().map(String::as_str).collect::<Vec<_>>()));
    let files = std::fs::read_dir(project.path(".convo")).unwrap();
    let size: u64 = files.map(|file| file.unwrap().metadata().unwrap().len()).sum();
    assert!(size < 3 * 150 * 600, "{size}");
}

#[test]
fn a_step_that_is_run_again_with_another_state_is_known_the_next_time() {
    let run = |state: &str| step(0, &chat(&["hi"])).replace("\"step\"", state);
    let project =
        imported("chat/log.jsonl", ["\"a\"", "\"b\"", "\"a\"", "\"c\""].map(run).concat());
    project.ok("import chat/log.jsonl");
    assert_eq!((abandoned(&project).len(), operations(&project)), (2, 2));
}

#[test]
fn a_step_that_is_run_again_alike_is_one_turn_even_if_the_first_has_grown() {
    let run = log(0, &["hi"]);
    let project = imported("chat/log.jsonl", run.split_inclusive('\n').next().unwrap());
    project.write("chat/log.jsonl", run.repeat(2));
    project.sh("convo import chat/log.jsonl; convo import chat/log.jsonl");
    assert_eq!((abandoned(&project).len(), operations(&project)), (0, 3));
}
