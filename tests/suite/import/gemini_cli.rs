//! Gemini CLI.

use super::*;

fn header() -> Value {
    json!({"sessionId": "s1", "projectHash": "x"})
}

fn prompt(id: &str, text: &str) -> Value {
    json!({"id": id, "type": "user", "content": [{"text": text}]})
}

fn reply(id: &str, text: &str) -> Value {
    json!({"id": id, "type": "gemini", "content": text, "thoughts": []})
}

fn response(output: &str) -> Value {
    json!([{"functionResponse": {"id": "c", "name": "shell", "response": {"output": output}}}])
}

fn calling(result: Value) -> Value {
    let call = json!({"id": "c", "name": "shell", "args": {"command": "ls"}, "result": result});
    json!({"id": "call", "type": "gemini", "content": "", "toolCalls": [call]})
}

/// A prompt, a call that is written three times and answered twice, and a reply.
fn start() -> Vec<Value> {
    vec![
        header(),
        json!({"$set": {"messages": [prompt("context", "<session_context>Monday")]}}),
        prompt("p1", "list"),
        reply("call", ""),
        json!({"$set": {"lastUpdated": "2030-01-01T00:00:00Z"}}),
        calling(Value::Null),
        calling(response("a.txt")),
        json!({"id": "result", "type": "user", "content": response("a.txt")}),
        reply("r1", "One file."),
    ]
}

fn after_start(more: &[Value]) -> String {
    lines(&start()) + &lines(more)
}

fn texts(project: &Project) -> Vec<String> {
    let messages = exported(project, "--format openai");
    let contents = messages.as_array().unwrap().iter().map(|message| &message["content"]);
    contents.filter_map(Value::as_str).map(str::to_owned).collect()
}

const START: [&str; 4] = ["<session_context>Monday", "list", "a.txt", "One file."];

#[test]
fn a_journal_is_replayed_and_a_result_is_sent_once() {
    let project = imported("log.jsonl", after_start(&[]));
    assert_eq!(project.previews(""), ["list", r#"shell({"command":"ls"})"#, "One file."]);
    assert_eq!(texts(&project), START);
    check_providers(&project, "log");
}

#[test]
fn a_resume_is_no_edit() {
    let content =
        json!([{"functionCall": {"id": "c", "name": "shell", "args": {"command": "ls"}}}]);
    let resume = [
        json!({"id": "info", "type": "info", "content": "Update available"}),
        json!({"id": "call_response", "type": "user", "content": response("a.txt")}),
        json!({"$patch": {
            "updates": [
                {"id": "context", "content": [{"text": "<session_context>Tuesday"}]},
                {"id": "call", "content": content, "toolCalls": [{"id": "c", "result": response("masked")}]},
                {"id": "r1", "content": [{"text": "One file.\n"}]},
            ],
            "removeIds": ["info"],
            "orderIds": ["context", "p1", "call", "call_response", "result", "r1"],
        }}),
        prompt("p2", "thanks"),
    ];
    let project = imported("log.jsonl", after_start(&[]));
    let before = project.id("log@2");
    project.write("log.jsonl", after_start(&resume));
    project.ok("import log.jsonl");
    assert_eq!(texts(&project), [&START[..], &["thanks"]].concat());
    assert_eq!((project.id("log@2"), abandoned(&project).len()), (before, 0));
    check_every_cut(&after_start(&resume));
}

#[test]
fn a_patch_that_changes_words_or_removes_a_turn_is_applied() {
    let more = [
        prompt("p2", "detour"),
        reply("r2", "Lost."),
        prompt("p3", "typo"),
        json!({"$patch": {"id": "p3", "content": "mended", "removeIds": ["p2", "r2"]}}),
    ];
    let project = imported("log.jsonl", after_start(&more));
    assert_eq!(texts(&project), [&START[..], &["mended"]].concat());
    assert_eq!(abandoned(&project), ["Lost."]);
}

#[test]
fn a_rewind_is_a_fork() {
    for rewind in [
        json!({"$rewindTo": "p2"}),
        json!({"$set": {"messages": [prompt("p1", "list"), calling(response("a.txt")), reply("r1", "One file.")]}}),
    ] {
        let text = after_start(&[
            prompt("p2", "detour"),
            reply("r2", "Lost."),
            rewind,
            prompt("p3", "again"),
        ]);
        let project = imported("log.jsonl", &text);
        assert_eq!(texts(&project), [&START[..], &["again"]].concat());
        assert_eq!(abandoned(&project), ["Lost."]);
        check_every_cut(&text);
    }
    let project =
        imported("log.jsonl", after_start(&[json!({"$rewindTo": "unknown"}), prompt("p", "anew")]));
    assert_eq!(project.previews(""), ["anew"]);
}

#[test]
fn copies_under_new_ids_are_the_same_messages() {
    let copies = [prompt("p1b", "hello"), reply("r1b", "Hi.")];
    let mut records = vec![header(), prompt("p1", "hello"), reply("r1", "Hi.")];
    records.extend(copies.clone());
    records.extend([json!({"$set": {"messages": copies}}), prompt("p2", "more")]);
    assert_eq!(imported("log.jsonl", lines(&records)).previews("--all"), ["hello", "Hi.", "more"]);
    records.push(json!({"$rewindTo": "r1b"}));
    assert_eq!(imported("log.jsonl", lines(&records)).previews(""), ["hello"]);
}

#[test]
fn a_compression_is_a_compaction_that_a_rewind_can_enter() {
    let acknowledgement = "Got it. Thanks for the additional context!";
    let summary = "<state_snapshot>Listed.</state_snapshot>";
    let mut more = vec![
        prompt("p2", "recent"),
        reply("r2", "Kept."),
        prompt("summary", summary),
        reply("ack", acknowledgement),
        prompt("p2b", "recent"),
        reply("r2b", "Kept."),
        json!({"$patch": {"removeIds": ["p1", "call", "result", "r1", "p2", "r2"]}}),
        prompt("p3", "next"),
    ];
    let project = imported("log.jsonl", after_start(&more));
    assert_eq!(texts(&project), [summary, acknowledgement, "recent", "Kept.", "next"]);
    assert_eq!(project.previews("--all").len(), 7);
    check_every_cut(&after_start(&more));

    more.extend([json!({"$rewindTo": "p2b"}), prompt("p4", "instead")]);
    let project = imported("log.jsonl", after_start(&more));
    assert_eq!(texts(&project), [summary, acknowledgement, "instead"]);
}

#[test]
fn a_document_whose_last_reply_gains_a_call_does_not_fork() {
    let document = |messages: &[Value]| {
        format!("{:#}", json!({"sessionId": "s1", "projectHash": "x", "messages": messages}))
    };
    let early = document(&[prompt("p1", "list"), reply("call", "")]);
    let project = imported("chat.json", &early);
    project.write(
        "later.json",
        document(&[prompt("p1", "list"), calling(response("a.txt")), reply("r1", "One file.")]),
    );
    project.ok("import later.json");
    project.ok("import chat.json");
    assert_eq!(
        (texts(&project), abandoned(&project).len()),
        (START[1..].iter().map(|text| text.to_string()).collect(), 0)
    );
    assert_eq!(branches(&project).len(), 1);
}

#[test]
fn a_subagent_is_linked() {
    let mut call = calling(response("done"));
    call["toolCalls"][0]["agentId"] = json!("a1");
    let project = Project::new();
    project.write("chats/main.jsonl", lines(&[header(), prompt("p1", "delegate"), call]));
    let own = json!({"sessionId": "a1", "projectHash": "x", "kind": "subagent"});
    project.write("chats/s1/a1.jsonl", lines(&[own, prompt("p", "the task")]));
    project.ok("import chats/main.jsonl");
    assert_eq!(project.previews("'HEAD@{link}'"), ["the task"]);
}

#[test]
fn checkpoints_hold_api_contents() {
    let contents = json!([{"role": "user", "parts": [{"text": "hi"}]}, {"role": "model", "parts": [{"text": "Hello."}]}]);
    let restore = json!({"history": [{"type": "user", "text": "hi"}], "clientHistory": contents});
    for checkpoint in [contents.clone(), json!({"history": contents, "authType": "key"}), restore] {
        for format in ["", "--format gemini-cli"] {
            let project = Project::new();
            project.write("checkpoint.json", checkpoint.to_string());
            project.ok(&format!("import checkpoint.json {format}"));
            assert_eq!(exported(&project, "")["contents"], contents);
        }
    }
}

#[test]
fn a_message_that_is_written_again_after_a_later_one_is_said_once() {
    let at = |second: u32, mut message: Value| {
        message["timestamp"] = json!(second);
        message
    };
    let said = [at(1, prompt("p1", "a")), at(2, reply("r1", "b")), at(3, prompt("p2", "c"))];
    let earlier = lines(&[header()]) + &lines(&said);
    check_every_cut(&(earlier.clone() + &lines(&said[1..2])));

    let project = imported("log.jsonl", earlier + &lines(&[at(4, reply("r1", "b"))]));
    assert_eq!(project.json("import log.jsonl")["change"], "unchanged");
    assert_eq!(texts(&project), ["a", "b", "c"]);
}

#[test]
fn a_later_list_of_messages_repeats_none() {
    let context = prompt("context", "<session_context>Monday");
    let project = imported("log.jsonl", after_start(&[json!({"messages": [context]})]));
    assert_eq!(project.json("import log.jsonl")["change"], "unchanged");
}

#[test]
fn a_note_that_takes_the_id_of_an_earlier_turn_stays_where_it_was_first_put() {
    let note = json!({"id": "p2", "type": "info", "content": "Update available", "timestamp": 9});
    let said = [header(), prompt("p1", "a"), prompt("p2", "b"), reply("r1", "c"), note];
    let project = imported("log.jsonl", lines(&said));
    assert_eq!(project.json("import log.jsonl")["change"], "unchanged");
}

#[test]
fn a_reply_that_comes_twice_in_a_new_spelling_is_one_turn() {
    let project = imported(
        "log.jsonl",
        lines(&[header(), prompt("p1", "a"), reply("r1", "b"), prompt("p2", "c")]),
    );
    let respelled = json!({"id": "r1", "type": "gemini", "content": "b"});
    let again = |next| [respelled.clone(), prompt(next, next), json!({"$rewindTo": "r1"})];
    let mut said = vec![header(), prompt("p1", "a")];
    said.extend(again("d").into_iter().chain(again("e")).chain([reply("r2", "f")]));
    project.write("log.jsonl", lines(&said));
    project.ok("import log.jsonl");
    assert_eq!(project.previews("--all").iter().filter(|said| *said == "b").count(), 1);
    assert_eq!(project.json("import log.jsonl")["change"], "unchanged");
}

#[test]
fn an_unchanged_file_adds_nothing_although_its_paths_say_the_same() {
    let start = lines(&[prompt("p1", "a"), reply("r1", "b"), reply("r2", "c")]);
    let project = imported("log.jsonl", &start);
    let later = [
        json!({"id": "r1", "type": "gemini", "content": "b"}),
        json!({"$rewindTo": "p1"}),
        prompt("p1", "a"),
        reply("r1", "b"),
        json!({"id": "info", "type": "info", "content": "Update available"}),
    ];
    project.write("log.jsonl", start + &lines(&later));
    project.ok("import log.jsonl");
    let before = operations(&project);
    assert_eq!(project.json("import log.jsonl")["change"], "unchanged");
    assert_eq!(operations(&project), before);
}
