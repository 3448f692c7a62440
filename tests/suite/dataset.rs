//! `convo dataset`. ADK's own loader reads an eval set in tests/sdk.

use serde_json::{Value, json};

use crate::harness::Project;

/// Each pair as the last message of its input, the kept reply and the abandoned one.
fn pairs(project: &Project, arguments: &str) -> Vec<String> {
    let pair = |example: &Value| {
        let prompt = example["input"]["messages"].as_array().unwrap().last().unwrap();
        let texts = [prompt, &example["preferred_output"][0], &example["non_preferred_output"][0]];
        texts.map(|message| message["content"].as_str().unwrap()).join(" | ")
    };
    let examples = project.json_lines(&format!("dataset preference {arguments}"));
    let mut pairs: Vec<String> = examples.iter().map(pair).collect();
    pairs.sort();
    pairs
}

fn with_tool_call() -> Project {
    let project = Project::new();
    project.write("tools.json", r#"{"model":"m","tools":[{"name":"add","input_schema":{}}]}"#);
    project.ok("commit --tools tools.json --system Brief. --user '1+1?' --set seen=0");
    let reply = json!({"role": "assistant", "content": [
        {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"},
        {"type": "text", "text": "Adding."},
        {"type": "tool_use", "id": "t1", "name": "add", "input": {"a": 1}},
    ]});
    project.pipe(reply.to_string(), "commit -F -").ok();
    project.ok("commit --tool-result t1=2");
    let reply = json!({"role": "assistant", "content": "Two.", "refusal": null, "annotations": []});
    project.pipe(reply.to_string(), "commit --set seen=1 -F -").ok();
    project.ok("commit --user 'never answered'");
    project
}

#[test]
fn sft_has_what_fine_tuning_takes_and_ends_with_a_reply() {
    let call = json!({"name": "add", "arguments": r#"{"a":1}"#});
    let tool = json!({"name": "add", "parameters": {"type": "object", "properties": {}}});
    let expected = json!({
        "messages": [
            {"role": "system", "content": "Brief."},
            {"role": "user", "content": "1+1?"},
            {"role": "assistant", "content": "Adding.", "tool_calls": [{"id": "t1", "type": "function", "function": call}]},
            {"role": "tool", "content": "2", "tool_call_id": "t1"},
            {"role": "assistant", "content": "Two."},
        ],
        "tools": [{"type": "function", "function": tool}],
    });
    assert_eq!(with_tool_call().json_lines("dataset sft"), [expected]);
}

#[test]
fn an_eval_set_has_each_prompt_with_its_calls_and_response() {
    let project = with_tool_call();
    project.ok("branch shop/ann/7");
    assert_eq!(project.json("dataset adk-eval 'shop/*' -o sums.evalset.json")["examples"], 1);
    let set: Value = serde_json::from_str(&project.read("sums.evalset.json")).unwrap();
    let case = &set["eval_cases"][0];
    assert_eq!([&set["eval_set_id"], &case["eval_id"]], ["sums", "shop_ann_7"]);
    let input = json!({"app_name": "shop", "user_id": "ann", "state": {"seen": 0}});
    assert_eq!(case["session_input"], input);
    assert_eq!(case["final_session_state"], json!({"seen": 1}));
    let invocation = json!({
        "invocation_id": "invocation-1",
        "user_content": {"role": "user", "parts": [{"text": "1+1?"}]},
        "intermediate_data": {
            "tool_uses": [{"id": "t1", "name": "add", "args": {"a": 1}}],
            "tool_responses": [{"id": "t1", "name": "add", "response": {"output": "2"}}],
            "intermediate_responses": [["agent", [{"text": "Adding."}]]],
        },
        "final_response": {"role": "model", "parts": [{"text": "Two."}]},
    });
    assert_eq!(case["conversation"], json!([invocation]));
}

#[test]
fn conversations_are_selected_by_pattern_tag_and_label() {
    let project = Project::new();
    project.ok("--on a/1 commit --user q --assistant one --label good");
    project.ok("--on a/2 commit --user q --assistant two");
    project.ok("--on b commit --user q --assistant three --label good");
    project.ok("tag v1 b");
    let replies = |arguments: &str| {
        let examples = project.json_lines(&format!("dataset sft {arguments}"));
        Value::from_iter(examples.iter().map(|example| example["messages"][1]["content"].clone()))
    };
    assert_eq!(replies(""), json!(["one", "two", "three"]));
    assert_eq!(replies("'a/*' a/1"), json!(["one", "two"]));
    assert_eq!(replies("--tag 'v?'"), json!(["three"]));
    assert_eq!(replies("--label good"), json!(["one", "three"]));
    assert_eq!(replies("'a*' --label good"), json!(["one"]));
    assert!(project.fails(1, "dataset sft 'c*'").contains("no branch matches"));
    assert!(project.fails(1, "dataset sft --label bad").contains("label"));
}

#[test]
fn a_kept_reply_is_paired_with_each_abandoned_reply_to_its_context() {
    let project = Project::with_turns(4);
    project.sh("convo reset 3; convo commit --assistant second
        convo reset 2; convo commit --user 'another question'; convo commit --assistant unrelated
        convo reset 2; convo commit --user 'question 3' --assistant kept -m again
        convo --on stranger commit --user 'question 1' --assistant 'answer 2' --user 'question 3' --assistant own");
    assert_eq!(pairs(&project, ""), ["question 3 | kept | answer 4", "question 3 | kept | second"]);
    assert!(pairs(&project, "stranger").is_empty());
    let example = &project.json_lines("dataset preference")[0];
    assert_eq!(example["input"]["messages"].as_array().unwrap().len(), 3);
}

#[test]
fn a_reply_that_is_still_held_or_the_same_is_no_rival() {
    let project = Project::with_turns(2);
    project.sh("convo branch other; convo reset 1; convo commit --assistant new");
    assert!(pairs(&project, "main").is_empty());
    project.sh("convo branch -d other");
    assert_eq!(pairs(&project, ""), ["question 1 | new | answer 2"]);
    project.sh("convo reset 0; convo commit --user 'question 1' --assistant new");
    assert_eq!(pairs(&project, ""), ["question 1 | new | answer 2"]);
}
