//! init, add, queue, commit, status and config.

use serde_json::json;

use crate::harness::{Project, Ran};

pub const TWO_CALLS: &str = r#"{"role":"assistant","content":null,"tool_calls":[
    {"id":"a","type":"function","function":{"name":"weather","arguments":"{\"city\":\"Oslo\"}"}},
    {"id":"b","type":"function","function":{"name":"weather","arguments":"{\"city\":\"Rome\"}"}}]}"#;

fn texts(project: &Project, revision: &str) -> Vec<String> {
    let shown = project.json(&format!("show {revision}"));
    shown["messages"]
        .as_array()
        .unwrap()
        .iter()
        .map(|message| message["text"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn the_store_is_found_upwards_or_by_name() {
    let project = Project::with_turns(1);
    project.write("deep/down/file", "");
    assert_eq!(project.json("-C deep/down status")["turn"], 1);
    assert!(project.fails(1, "init --no-files").contains("already a convo store"));
    assert!(project.fails(1, "-C .. status").contains("hint: `convo init`"));

    project.ok("--store ../bare init");
    Ran::of(project.command("commit --user elsewhere").env("CONVO_STORE", "../bare"), b"").ok();
    assert_eq!(project.previews("--store ../bare"), ["elsewhere"]);
    assert!(project.fails(1, "--store deep init").contains("not empty"));
}

#[test]
fn messages_keep_the_order_given_after_the_queue() {
    let project = Project::new();
    project.ok("add --system rules");
    project.write(
        "two.jsonl",
        "{\"role\":\"user\",\"content\":\"b\"}\n{\"role\":\"assistant\",\"content\":\"c\"}\n",
    );
    project.pipe("from stdin", "commit --assistant a -F two.jsonl --user - --user '- a dash'").ok();
    assert_eq!(texts(&project, "1"), ["rules", "a", "b", "c", "from stdin", "- a dash"]);
    assert_eq!(project.json("status")["queued"], 0);
}

#[test]
fn bad_input_commits_nothing() {
    let project = Project::with_turns(1);
    for body in ["", "null", r#"{"error":{"message":"overloaded"}}"#, "{\"role\":\n\"user\",}"] {
        project.write("reply.json", body);
        assert!(project.fails(1, "commit --user fine -F reply.json").contains("reply.json"));
    }
    assert!(project.fails(1, "commit").contains("nothing to commit"));
    assert!(project.fails(1, "commit --set name=bare").contains("needs its quotes"));
    project.fails(2, "commit --user - --assistant -");
    project.fails(2, "commit --no-such-flag");
    assert_eq!(project.json_lines("op log").len(), 2);
}

#[test]
fn results_complete_the_paused_turn() {
    let project = Project::with_turns(1);
    project.pipe(TWO_CALLS, "commit -F -").ok();
    let paused = project.json("show");
    assert_eq!(
        project.json("status")["pending_calls"][1],
        json!({"id": "b", "name": "weather", "arguments": "{\"city\":\"Rome\"}"})
    );
    assert!(project.fails(1, "commit --tool-result c=rain").contains("these do: a, b"));
    assert!(project.fails(1, "add --tool-result c=rain").contains("these do: a, b"));

    project.ok("add --user 'are you there?'");
    let half = project.json("commit --tool-result b=sun");
    assert_eq!((&half["turn"], &half["change"]), (&paused["turn"], &paused["change"]));
    assert_eq!(
        project.json("status")["queued"],
        1,
        "the user's message waits for the other result"
    );
    project.fails(1, "commit --tool-result b=again");

    assert_eq!(project.json("commit --tool-result a=snow")["turn"], 3);
    assert_eq!(project.json("show 2")["change"], paused["change"]);
    assert_eq!(texts(&project, "2")[1..], ["← [b] sun", "← [a] snow"]);
    assert_eq!(project.previews("--all").len(), 3, "a turn that grew is no fork");
}

#[test]
fn amend_adds_to_the_last_turn() {
    let project = Project::with_turns(2);
    let before = project.json("show");
    assert_eq!(project.json("commit --amend --assistant never --dry-run")["turn"], 2);
    let after = project.json("commit --amend --assistant more -m why");
    assert_eq!(
        (&after["turn"], &after["change"], &after["description"]),
        (&json!(2), &before["change"], &json!("why"))
    );
    assert_eq!(texts(&project, "2"), ["answer 2", "more"]);
}

#[test]
fn a_join_leaves_each_message_on_its_channel() {
    let project = Project::new();
    project.sh("convo add --channel ui --user a --user b; convo add --channel mail --user c; convo commit --join");
    let messages = project.json("show")["messages"].as_array().unwrap().clone();
    assert!(messages.iter().map(|message| &message["channel"]).eq(["ui", "mail"]));
    assert_eq!(project.json("export --channel ui")[0]["content"].as_array().unwrap().len(), 2);
}

#[test]
fn the_queue_is_a_mailbox_with_channels() {
    let project = Project::new();
    project.sh("convo add --channel ui --label click --user one; convo add --channel mail --user two; convo add --channel ui --user three");
    project.ok("commit --channel ui --join");
    let message = &project.json("show")["messages"][0];
    assert_eq!(
        message["record"]["content"],
        json!([{"type": "text", "text": "one"}, {"type": "text", "text": "three"}])
    );
    assert_eq!((&message["channel"], &message["labels"]), (&json!("ui"), &json!(["click"])));
    assert_eq!(project.ok("queue"), "1 user #mail: two\n");

    project.sh("convo reset 0; convo undo; convo add --user four; convo queue drop 1");
    assert_eq!(project.ok("queue list"), "1 user: four\n");
    assert!(project.fails(1, "queue drop 2").contains("the queue has 1"));
    project.sh("convo queue clear; convo commit --assistant plain");
    assert_eq!(project.previews("--label click").len(), 1);
    assert_eq!(project.previews("--channel mail").len(), 0);
}

#[test]
fn on_and_expect_let_scripts_share_a_store() {
    let project = Project::with_turns(2);
    let ran = project.run("--on app/ana/1 commit --user hello --expect 0");
    assert!(ran.stderr.contains("new, empty conversation"), "{ran:?}");
    assert_eq!(project.json("status")["branch"], "main");
    assert_eq!(project.previews("--on app/ana/1"), ["hello"]);
    assert!(project.fails(1, "--on app/ana/2 log").contains("did you mean app/ana/1?"));

    let (first, tip) = (project.id("1"), project.id("2"));
    for command in ["commit --user late", "reset 1", "undo", "branch -f main 1"] {
        assert!(project.fails(3, &format!("{command} --expect {first}")).contains("was expected"));
    }
    project.fails(2, "commit --user late --expect ''");
    project.ok(&format!("commit --user timely --expect {}", &tip[..8]));
}

#[test]
fn a_providers_usage_is_the_token_count_until_more_is_said() {
    let project = Project::with_turns(1);
    let reply = json!({"model": "m", "choices": [{"message": {"role": "assistant", "content": "hi"}}], "usage": {"prompt_tokens": 900, "completion_tokens": 50}});
    project.pipe(reply.to_string(), "commit -F -").ok();
    assert_eq!(project.json("status")["tokens"], json!({"count": 950, "estimated": false}));
    assert_eq!(project.json("show")["metadata"]["model"], "m");
    project.ok("commit --user thanks");
    assert!(project.ok("status").contains("(estimate)"));
    assert!(project.ok("log --stat").contains("making 950 tokens"));
    assert_eq!(project.json("stats")["conversation"]["input_tokens"], 900);
}

#[test]
fn settings_are_checked_and_used() {
    let project = Project::new();
    project.ok("config user.name 'The Bot'");
    assert_eq!(project.json("commit --user hi")["author"], "The Bot");
    assert!(project.fails(1, "config files.max-size huge").contains("500KB"));
    assert!(project.fails(1, "config user.nmae x").contains("user.name"));
    project.ok("config --unset user.name");
    project.fails(1, "config user.name");
}

#[test]
fn state_alone_leaves_a_run_paused() {
    let project = Project::with_turns(1);
    project.pipe(TWO_CALLS, "commit -F -").ok();
    assert!(project.fails(1, "commit").contains("nothing to commit"));
    assert_eq!(project.json("commit --set approved=true")["turn"], 2);
    project.ok("commit --tool-result a=snow --tool-result b=sun");
    project.sh("convo export --format gemini | convo import - --into main");
    assert_eq!(
        (project.json("state"), project.previews("--all").len()),
        (json!({"approved": true}), 2)
    );
}

#[test]
fn further_choices_are_kept_and_arguments_are_searched_as_they_read() {
    let project = Project::new();
    let call = json!({"id": "c", "type": "function", "function": {"name": "f", "arguments": r#"{"q":"M\u00fcnchen\nfoo"}"#}});
    let choices = json!([{"message": {"role": "assistant", "tool_calls": [call]}}, {"message": {"role": "assistant", "content": "B"}}]);
    project.pipe(json!({"choices": choices}).to_string(), "commit -F -").ok();
    assert_eq!(project.json("show")["metadata"]["other_choices"][0], choices[1]);
    assert_eq!(
        (project.ok("grep -l München"), project.ok("grep -l '^foo'")),
        ("main@1\n".into(), "main@1\n".into())
    );
}

#[test]
fn a_turn_keeps_the_count_of_its_first_reply_however_that_came() {
    let response = |tokens: u32| {
        let message = json!({"role": "assistant", "content": "ok"});
        json!({"choices": [{"message": message}], "usage": {"prompt_tokens": tokens}}).to_string()
    };
    for script in [
        "convo add -F first; convo commit -F second",
        "convo commit -F first -F second",
        "convo commit -F first; convo commit --amend -F second",
    ] {
        let project = Project::new();
        project.write("first", response(100));
        project.write("second", response(900));
        project.sh(script);
        assert_eq!(project.json("show")["metadata"]["usage"]["prompt_tokens"], 100, "{script}");
    }
}

#[test]
fn a_responses_metadata_leaves_the_queue_with_it() {
    let project = Project::new();
    for model in ["first", "second"] {
        let choices = json!([{"message": {"role": "assistant", "content": model}}]);
        project.write(model, json!({"choices": choices, "model": model}).to_string());
    }
    project.sh("convo add -F first; convo add -F second; convo op revert 2; convo queue drop 1");
    assert!(project.fails(1, "commit").contains("nothing to commit"));
}

#[test]
fn a_preview_is_of_the_turns_first_speaker() {
    let project = Project::new();
    let call = json!({"id": "t", "function": {"name": "look", "arguments": "{}"}});
    project
        .pipe(json!({"role": "assistant", "tool_calls": [call]}).to_string(), "commit -F -")
        .ok();
    project.ok("commit --amend --tool-result t=sun --user more");
    assert_eq!(project.previews(""), ["look({})"]);
}
