//! Claude Code transcripts.

use super::*;

const SESSION: &str = "5e551011-0000-4000-8000-000000000001";

fn record(kind: &str, uuid: &str, parent: &str, more: Value) -> Value {
    let parent = Some(parent).filter(|parent| !parent.is_empty());
    with(json!({"parentUuid": parent, "sessionId": SESSION, "type": kind, "uuid": uuid}), more)
}

fn with(mut record: Value, more: Value) -> Value {
    record.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    record
}

pub fn prompt(uuid: &str, parent: &str, text: &str) -> Value {
    record("user", uuid, parent, json!({"message": said("user", text)}))
}

fn block(uuid: &str, parent: &str, reply: &str, block: Value) -> Value {
    record(
        "assistant",
        uuid,
        parent,
        json!({"message": {"id": reply, "role": "assistant", "content": [block]}}),
    )
}

pub fn reply(uuid: &str, parent: &str, text: &str) -> Value {
    block(uuid, parent, uuid, json!({"type": "text", "text": text}))
}

pub fn call(uuid: &str, parent: &str, reply: &str) -> Value {
    block(uuid, parent, reply, json!({"type": "tool_use", "id": uuid, "name": "Run", "input": {}}))
}

pub fn result(uuid: &str, call: &str) -> Value {
    let content = json!([{"type": "tool_result", "tool_use_id": call, "content": "done"}]);
    record("user", uuid, call, json!({"message": {"role": "user", "content": content}}))
}

fn progress(uuid: &str, parent: &str) -> Value {
    record("progress", uuid, parent, json!({"data": {"type": "hook_progress"}}))
}

fn compaction(parent: &str, preserved: &[&str]) -> [Value; 2] {
    let metadata = json!({"preservedMessages": {"uuids": preserved}});
    let boundary = json!({"subtype": "compact_boundary", "logicalParentUuid": parent, "compactMetadata": metadata});
    [
        record("system", "boundary", "", boundary),
        with(prompt("summary", "boundary", "in short"), json!({"isCompactSummary": true})),
    ]
}

fn aside(record: Value) -> Value {
    with(record, json!({"isSidechain": true}))
}

/// Parallel calls whose lines and results interleave, with progress lines on the side.
fn parallel_calls() -> Vec<Value> {
    vec![
        json!({"type": "file-history-snapshot", "messageId": "p1"}),
        prompt("p1", "", "first"),
        call("c1", "p1", "m1"),
        call("c2", "c1", "m1"),
        progress("g1", "c1"),
        result("r2", "c2"),
        call("c3", "c2", "m1"),
        result("r1", "c1"),
        result("r3", "c3"),
        reply("a1", "r1", "one"),
        progress("g2", "c3"),
        prompt("p2", "g2", "second"),
    ]
}

#[test]
fn a_split_reply_and_its_results_are_one_turn_and_no_fork() {
    let project = imported("log.jsonl", lines(&parallel_calls()));
    assert_eq!(project.previews(""), ["first", "Run({})", "one", "second"]);
    assert!(abandoned(&project).is_empty());
    let messages = exported(&project, "")["messages"].clone();
    assert_eq!(
        [&messages[1], &messages[2]].map(|message| message["content"].as_array().unwrap().len()),
        [3, 3]
    );
}

#[test]
fn twenty_rewinds_list_one_branch_and_keep_every_path() {
    let mut records = vec![prompt("p", "", "start"), reply("a", "p", "ready")];
    for attempt in 10..=30 {
        let (asked, answered) = (format!("p{attempt}"), format!("a{attempt}"));
        records.extend([prompt(&asked, "a", &asked), reply(&answered, &asked, &answered)]);
    }
    let project = imported("log.jsonl", lines(&records));
    assert_eq!(branches(&project), ["log"]);
    assert_eq!(project.previews(""), ["start", "ready", "p30", "a30"]);
    assert_eq!(
        abandoned(&project),
        (10..30).map(|attempt| format!("a{attempt}")).collect::<Vec<_>>()
    );
}

#[test]
fn retyping_the_first_prompt_is_a_rewind_and_commands_on_one_parent_are_not() {
    let project = imported(
        "log.jsonl",
        lines(&[
            prompt("p1", "", "first try"),
            reply("a1", "p1", "one"),
            prompt("p2", "", "second try"),
            with(
                prompt("m", "p2", "Caveat: The messages below are local"),
                json!({"isMeta": true}),
            ),
            prompt("s1", "m", "<command-name>/a"),
            prompt("s2", "m", "<command-name>/b"),
        ]),
    );
    assert_eq!(project.previews(""), ["second try", "<command-name>/a", "<command-name>/b"]);
    assert_eq!(abandoned(&project), ["one"]);
}

fn tangled() -> Vec<Value> {
    vec![
        prompt("1", "never-written", "a"),
        prompt("3", "2", "c"),
        reply("2", "1", "b"),
        reply("4", "5", "d"),
        prompt("5", "4", "e"),
        prompt("5", "4", "e"),
        reply("6", "6", "f"),
        prompt("7", "", "g"),
    ]
}

#[test]
fn missing_late_and_circular_parents_drop_nothing_and_invent_no_branch() {
    let project = Project::new();
    project.write("log.jsonl", lines(&tangled()));
    assert!(
        project
            .run("import log.jsonl")
            .stderr
            .contains("line 1 (byte 0): the parent \"never-written\"")
    );
    assert_eq!(project.previews(""), ["a", "b", "c", "d", "e", "f", "g"]);
    assert!(abandoned(&project).is_empty());
}

#[test]
fn a_compaction_leaves_its_summary_and_what_it_preserved() {
    for (preserved, expected) in [(&[][..], "in short,c"), (&["2"], "in short,b,c")] {
        let start = [prompt("1", "", "a"), reply("2", "1", "b")];
        let records =
            [&start[..], &compaction("2", preserved), &[prompt("3", "summary", "c")]].concat();
        let project = imported("log.jsonl", lines(&records));
        assert_eq!(project.previews(""), ["a", "b", "in short", "c"]);
        let sent = exported(&project, "--format openai");
        let texts: Vec<_> = sent
            .as_array()
            .unwrap()
            .iter()
            .map(|message| message["content"].as_str().unwrap())
            .collect();
        assert_eq!(texts.join(","), expected);
    }
}

fn with_inline_subagent() -> Vec<Value> {
    let asked = [aside(prompt("s1", "", "look")), aside(reply("s2", "s1", "found"))];
    [
        &[prompt("1", "", "a"), call("2", "1", "m")][..],
        &asked,
        &[result("3", "2"), reply("4", "3", "b")],
    ]
    .concat()
}

#[test]
fn an_inline_subagent_is_linked_from_the_turn_that_ran_it() {
    let project = imported("log.jsonl", lines(&with_inline_subagent()));
    assert_eq!(project.previews(""), ["a", "Run({})", "b"]);
    assert_eq!(project.previews("2@{link}"), ["look", "found"]);
}

#[test]
fn sidecars_are_linked_and_outlive_their_files() {
    let ran = with(result("3", "2"), json!({"toolUseResult": {"agentId": "ab12"}}));
    let subagent = [prompt("s1", "", "look"), reply("s2", "s1", "found")];
    let files = [
        (format!("{SESSION}.jsonl"), lines(&[prompt("1", "", "a"), call("2", "1", "m"), ran])),
        (format!("{SESSION}/subagents/agent-ab12.jsonl"), lines(&subagent.map(aside))),
        (format!("{SESSION}/tool-results/long.json"), "not JSON".to_owned()),
    ];
    let project = Project::new();
    files.iter().for_each(|(name, text)| project.write(format!("in/{name}"), text));
    project.ok("import in");
    let before = operations(&project);
    project.ok("import in");
    assert_eq!(operations(&project), before);
    assert_eq!(branches(&project), ["claude-code/5e551011", "claude-code/5e551011/agent-ab12"]);
    assert_eq!(project.previews("2@{link}"), ["look", "found"]);

    std::fs::remove_dir_all(project.path("in")).unwrap();
    let export = format!("export --original -o out/{SESSION}.jsonl");
    project.ok(&export);
    files.iter().for_each(|(name, text)| assert_eq!(project.read(format!("out/{name}")), *text));
    project.ok(&export);
    for (name, text) in &files {
        project.write(format!("out/{name}"), format!("{text}more"));
        assert!(project.fails(1, &export).contains("there already"));
        project.ok(&format!("{export} --force"));
    }
    project.sh(&format!("ln -sf nowhere 'out/{}'", files[files.len() - 1].0));
    assert!(project.fails(1, &export).contains("there already"));
}

#[test]
fn a_session_is_known_by_its_id_in_any_file() {
    let project = imported("early.jsonl", lines(&parallel_calls()[..4]));
    project.write("later.jsonl", lines(&parallel_calls()));
    project.ok("import later.jsonl early.jsonl");
    assert_eq!(branches(&project), ["early"]);
    assert_eq!(project.ok("export --original"), lines(&parallel_calls()));
}

#[test]
fn one_image_in_a_hundred_records_is_stored_once() {
    let mut random = fastrand::Rng::with_seed(1);
    let data: String = (0..200_000).map(|_| random.alphanumeric()).collect();
    let image = json!([{"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}}]);
    let shown = |number: usize| {
        let message = json!({"message": {"role": "user", "content": image}});
        record("user", &number.to_string(), &(number - 1).to_string(), message)
    };
    let project = imported("log.jsonl", lines(&(1..=100).map(shown).collect::<Vec<_>>()));
    let files = std::fs::read_dir(project.path(".convo")).unwrap();
    let size: u64 = files.map(|file| file.unwrap().metadata().unwrap().len()).sum();
    assert!(size < 5 * data.len() as u64, "{size}");
}

#[test]
fn no_cut_makes_a_false_fork() {
    let rewinds = [
        reply("a2", "p2", "two"),
        progress("g3", "a1"),
        prompt("p3", "g3", "again"),
        reply("a3", "p3", "three"),
    ];
    let back = [prompt("p4", "a2", "back to the first path"), reply("a4", "p4", "four")];
    check_every_cut(&lines(
        &[&parallel_calls()[..], &rewinds, &back, &compaction("a4", &["a4"])].concat(),
    ));
    check_every_cut(&lines(&with_inline_subagent()));
    check_every_cut(&lines(&tangled()));
}

#[test]
fn a_compaction_that_is_written_again_is_said_once() {
    let boundary = record("system", "2", "", json!({"subtype": "compact_boundary"}));
    let summary = with(prompt("3", "2", "so far"), json!({"isCompactSummary": true}));
    let once = [prompt("1", "", "a"), boundary.clone(), summary.clone(), reply("4", "3", "b")];
    check_every_cut(&(lines(&once) + &lines(&[boundary, summary])));
}

#[test]
fn two_subagents_of_one_name_keep_their_links() {
    let asked = [aside(prompt("subagent-1", "", "look")), aside(prompt("subagent-2", "", "see"))];
    let project = imported("log.jsonl", lines(&[prompt("1", "", "a")]) + &lines(&asked));
    project.ok("import log.jsonl");
    assert_eq!(operations(&project), 2);
}

#[test]
fn a_uuid_that_comes_again_is_a_repeat_in_every_import() {
    let caveat = with(prompt("2", "1", "context"), json!({"isMeta": true}));
    let records = [prompt("1", "", "a"), reply("r", "1", "b"), caveat, prompt("1", "2", "again")];
    let project = imported("log.jsonl", lines(&records));
    assert_eq!(project.json("import log.jsonl")["change"], "unchanged");
}

#[test]
fn a_boundary_without_its_summary_keeps_nothing_for_a_later_one() {
    let kept = json!({"subtype": "compact_boundary", "compactMetadata": {"preservedMessages": {"uuids": ["a1"]}}});
    check_every_cut(&lines(&[
        prompt("p1", "", "first"),
        reply("a1", "p1", "one"),
        record("system", "boundary", "", kept),
        prompt("p2", "boundary", "second"),
        with(prompt("summary", "p2", "in short"), json!({"isCompactSummary": true})),
        reply("a2", "summary", "two"),
    ]));
}

#[test]
fn turns_stay_in_view_when_a_late_parent_moves_the_last_one_elsewhere() {
    let early = [prompt("p3", "a2", "again"), prompt("p1", "", "first"), reply("a1", "p1", "one")];
    let project = imported("log.jsonl", lines(&early));
    let before = project.id("HEAD");
    // The repeated record makes it read the whole file again.
    let late = [prompt("p2", "a1", "second"), reply("a2", "p2", "two"), early[1].clone()];
    project.write("log.jsonl", lines(&early) + &lines(&late));
    project.ok("import log.jsonl");
    assert_eq!(project.previews(""), ["first", "one", "second", "two", "again"]);
    assert!(project.json_lines("log --all").iter().any(|turn| turn["id"] == *before));
    assert_eq!(project.json("import log.jsonl")["change"], "unchanged");
}

#[test]
fn an_inline_subagent_is_left_alone_when_an_unchanged_file_is_read_from_its_start() {
    let early = lines(&[
        reply("a0", "", "zero"),
        with(prompt("s1", "", "look"), json!({"isSidechain": true})),
        prompt("p1", "a0", "first"),
        call("c1", "p1", "m1"),
    ]);
    let project = imported("log.jsonl", &early);
    // The reply goes on after a prompt, which its last turn alone cannot explain.
    let later = [prompt("p2", "c1", "second"), call("c2", "c1", "m1"), result("r1", "c1")];
    project.write("log.jsonl", early + &lines(&later));
    project.ok("import log.jsonl");
    let before = operations(&project);
    project.ok("import log.jsonl");
    assert_eq!(operations(&project), before);
}
