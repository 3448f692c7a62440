//! Google ADK, in and out.

use super::*;

const BRANCH: &str = "app/ann/s1";

fn event(invocation: &str, role: &str, part: Value, actions: Value) -> Value {
    let author = if role == "user" { "user" } else { "agent" };
    json!({"invocation_id": invocation, "author": author, "content": {"role": role, "parts": [part]}, "actions": actions})
}

fn text(invocation: &str, role: &str, text: &str) -> Value {
    event(invocation, role, json!({"text": text}), json!({}))
}

fn actions(actions: Value) -> Value {
    json!({"invocation_id": "other", "author": "user", "actions": actions})
}

fn session(state: Value, events: &[Value]) -> String {
    let mut events = events.to_vec();
    events.iter_mut().zip(1..).for_each(|(event, time)| event["timestamp"] = json!(time));
    json!({"id": "s1", "app_name": "app", "user_id": "ann", "state": state, "events": events})
        .to_string()
}

fn camel_case(text: &str) -> String {
    let underscored = regex::Regex::new("_([a-z])").unwrap();
    underscored.replace_all(text, |found: &regex::Captures| found[1].to_uppercase()).into_owned()
}

fn rewound() -> String {
    let saved = json!({"state_delta": {"step": 1}, "artifact_delta": {"plan.txt": 0}});
    let events = [
        text("i1", "user", "plan"),
        event("i1", "model", json!({"function_call": {"name": "save", "args": {}}}), json!({})),
        actions(json!({"state_delta": {"busy": true}})),
        event("i1", "user", json!({"function_response": {"name": "save", "response": {}}}), saved),
        text("i2", "user", "detour"),
        event(
            "i2",
            "model",
            json!({"text": "Lost."}),
            json!({"state_delta": {"step": 2, "gone": 1, "user:seen": 1}}),
        ),
        actions(
            json!({"rewind_before_invocation_id": "i2", "state_delta": {"step": 1, "gone": null}}),
        ),
        text("i3", "user", "again"),
        text("i3", "model", "Found."),
    ];
    session(json!({"seed": 1.0, "busy": true, "step": 1, "gone": null, "user:seen": 1}), &events)
}

#[test]
fn state_and_rewinds_are_applied_in_either_case() {
    for text in [rewound(), camel_case(&rewound())] {
        let project = imported("session.json", text);
        assert_eq!(project.previews(BRANCH), ["plan", "save({})", "again", "Found."]);
        assert_eq!(abandoned(&project), ["Lost."]);
        assert_eq!(project.ok("state 1").trim(), r#"{"seed":1.0}"#);
        assert_eq!(
            project.json("state 3"),
            json!({"busy": true, "seed": 1.0, "step": 1, "user:seen": 1})
        );
        assert_eq!(project.json("state"), project.json("state 3"));
        assert_eq!(project.id("HEAD@{artifact:plan.txt=0}"), project.id("2"));
        check_providers(&project, BRANCH);
    }
}

#[test]
fn a_rewind_at_the_end_moves_the_branch_back() {
    let mut events = vec![text("i1", "user", "one"), text("i2", "user", "two")];
    let project = imported("session.json", session(json!({"seed": 1}), &events));
    for (invocation, left) in [("i2", chat(&["one"])), ("i1", chat(&[]))] {
        events.push(actions(json!({"rewind_before_invocation_id": invocation})));
        project.write("session.json", session(json!({"seed": 1}), &events));
        project.ok("import session.json");
        assert_eq!(exported(&project, &format!("{BRANCH} --format openai")), left);
        assert_eq!(project.json("state"), json!({"seed": 1}));
    }
}

#[test]
fn every_summary_that_no_later_one_covers_stays_in_force() {
    let compaction = |start: u32, end: u32, summary: &str| {
        let content = json!({"role": "model", "parts": [{"text": summary}]});
        actions(
            json!({"compaction": {"start_timestamp": start, "end_timestamp": end, "compacted_content": content}}),
        )
    };
    let events = [
        text("i1", "user", "one"),
        compaction(1, 1, "first"),
        text("i2", "user", "two"),
        compaction(3, 3, "covered"),
        text("i3", "user", "three"),
        text("i4", "user", "kept"),
        compaction(3, 5, "second"),
    ];
    let project = imported("session.json", session(json!({}), &events));
    assert_eq!(
        exported(&project, "--format openai"),
        json!(["first", "second", "kept"].map(|text| said("user", text)))
    );
}

#[test]
fn the_legacy_layout_has_a_context() {
    let mut update = text("i1", "model", "Saved.");
    update["options"] = json!({"update_context": {"list": [1]}});
    let legacy = json!({"id": "old", "context": {"list": [1]}, "events": [text("i1", "user", "save"), update]});
    let project = imported("old.json", legacy.to_string());
    assert_eq!(
        [project.json("state 1"), project.json("state 2")],
        [json!({}), json!({"list": [1]})]
    );
}

/// A session that began in ADK and went on elsewhere.
fn mixed() -> Project {
    let project = imported("session.json", rewound());
    let call = json!({"role": "assistant", "content": null, "tool_calls": [{"id": "c", "type": "function", "function": {"name": "look", "arguments": "{}"}}]});
    project.ok("commit --user more --set step=3");
    project.pipe(call.to_string(), "commit -F -").ok();
    project.ok("commit --tool-result c=seen");
    project.ok("export --format adk -o written.json");
    project
}

#[test]
fn an_export_copies_events_converts_messages_and_reads_back() {
    let project = mixed();
    let (written, source) = (project.read("written.json"), rewound());
    let [session, source] =
        [&written, &source].map(|text| serde_json::from_str::<Value>(text).unwrap());
    assert_eq!([&session["app_name"], &session["user_id"], &session["id"]], ["app", "ann", "s1"]);
    assert_eq!(session["events"][0], source["events"][0]);
    assert_eq!(session["events"][7]["content"]["parts"][0]["functionResponse"]["name"], "look");
    let back = imported("written.json", written);
    assert_eq!(exported(&back, "--format openai"), exported(&project, "--format openai"));
    assert_eq!(back.json("state"), project.json("state"));
}
