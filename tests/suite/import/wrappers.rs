//! Provider messages in each thing that holds them.

use super::*;

fn tool_run() -> Vec<Value> {
    let call =
        |id| json!({"id": id, "type": "function", "function": {"name": "look", "arguments": "{}"}});
    vec![
        said("system", "Be brief"),
        said("user", "Weather?"),
        json!({"role": "assistant", "content": null, "tool_calls": [call("a"), call("b")]}),
        json!({"role": "tool", "tool_call_id": "a", "content": "sun"}),
        json!({"role": "tool", "tool_call_id": "b", "content": "wind"}),
        said("assistant", "Sunny"),
    ]
}

fn roles(project: &Project) -> Vec<String> {
    let words = |turn: &Value| {
        turn["roles"]
            .as_array()
            .unwrap()
            .iter()
            .map(|role| role.as_str().unwrap())
            .collect::<Vec<_>>()
            .join(" ")
    };
    project.json_lines("log").iter().rev().map(words).collect()
}

#[test]
fn every_wrapper_gives_the_same_turns() {
    let messages = tool_run();
    let files = [
        json!(messages).to_string(),
        format!("{:#}", json!(messages)),
        lines(&messages),
        json!({"model": "m", "messages": messages}).to_string(),
        json!({"custom_id": "1", "body": {"model": "m", "messages": messages}}).to_string(),
        json!([{"task_id": 3, "traj": messages}]).to_string(),
        json!({"trajectory": [{"action": "ls"}], "history": messages}).to_string(),
        json!([messages]).to_string(),
    ];
    for file in files {
        let project = imported("run.json", &file);
        assert_eq!(branches(&project), ["run"], "{file}");
        assert_eq!(roles(&project), ["system user", "assistant tool", "assistant"], "{file}");
        assert_eq!(exported(&project, ""), json!(messages), "{file}");
    }
}

#[test]
fn a_request_comes_back_whole_in_its_own_format() {
    let call = json!({"type": "tool_use", "id": "t", "name": "look", "input": {}});
    let result = json!({"type": "tool_result", "tool_use_id": "t", "content": "sun"});
    let anthropic = json!({"model": "m", "max_tokens": 9, "system": "Be brief", "messages": [
        said("user", "Weather?"), {"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]});
    let gemini = json!({"generationConfig": {"temperature": 1.0}, "systemInstruction": {"parts": [{"text": "Be brief"}]},
        "contents": [{"role": "user", "parts": [{"text": "Weather?"}]},
        {"role": "model", "parts": [{"functionCall": {"name": "look", "args": {}}, "thoughtSignature": "c2ln"}]},
        {"role": "user", "parts": [{"functionResponse": {"name": "look", "response": {"sky": "sun"}}}]}]});
    let responses = json!({"model": "m", "instructions": "Be brief", "input": [said("user", "Weather?"),
        {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "x"},
        {"type": "function_call", "call_id": "t", "name": "look", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "t", "output": "sun"}]});
    for (format, request) in
        [("anthropic", anthropic), ("gemini", gemini), ("openai-responses", responses)]
    {
        let project = Project::new();
        project.write("request.json", request.to_string());
        assert_eq!(project.json("import request.json")["format"], format);
        assert_eq!(roles(&project), ["system user", "assistant tool"], "{format}");
        assert_eq!(exported(&project, "--request"), request, "{format}");
    }
}

#[test]
fn sharegpt_keeps_its_system_prompt_and_tools() {
    let row = json!({"system": "Be brief", "tools": "[{\"name\": \"look\"}]", "conversations": [
        {"from": "human", "value": "Weather?"},
        {"from": "function_call", "value": "{\"name\": \"look\", \"arguments\": {}}"},
        {"from": "observation", "value": "sun"}, {"from": "gpt", "value": "Sunny"}]});
    let project = imported("set.json", json!([row]).to_string());
    assert_eq!(roles(&project), ["system user", "assistant tool", "assistant"]);
    assert_eq!(exported(&project, "--format sharegpt"), json!([row]));
}

#[test]
fn a_named_format_settles_plain_text() {
    let project = Project::new();
    project.write("plain.json", chat(&["a", "b"]).to_string());
    assert_eq!(project.json("import plain.json --format anthropic")["format"], "anthropic");
    assert_eq!(exported(&project, ""), json!({"messages": chat(&["a", "b"])}));
}

#[test]
fn twins_stay_apart_and_branches_list_in_file_order() {
    let rows: Vec<_> =
        (0..12).map(|score| json!({"reward": score, "messages": chat(&["a", "b"])})).collect();
    let project = imported("my_runs.jsonl", lines(&rows));
    let expected: Vec<_> = (1..=12).map(|number| format!("my_runs/{number:03}")).collect();
    assert_eq!(branches(&project), expected);
    assert_eq!(project.id("my_runs/011@{reward=10}"), project.id("my_runs/011"));
    assert_eq!(project.json("status")["branch"], "main");
}

#[test]
fn names_need_no_quotes_and_take_no_existing_one() {
    let project = Project::with_turns(1);
    for name in ["main.json", "7.json", "a b~c..d.json", "HEAD.json", "-.json"] {
        project.write(format!("in/{name}"), chat(&[name]).to_string());
    }
    project.ok("import in");
    assert_eq!(branches(&project), ["a-b-c.d", "chat", "chat-7", "chat-HEAD", "main", "main-2"]);
    assert_eq!(project.previews("main"), ["question 1"]);
}

#[test]
fn unknown_records_and_odd_spellings_are_kept() {
    let text = "{\"role\": \"user\", \"content\": \"\\u003cb\\u003e\", \"cost\": 5e-06}\n{\"role\":\"exit\",\"content\":\"done\"}\n";
    let project = Project::new();
    project.write("odd.jsonl", text);
    assert!(project.run("import odd.jsonl").stderr.contains("unknown role \"exit\""));
    assert!(project.ok("export").contains(text.lines().next().unwrap()));
    assert!(!project.ok("export").contains("done"));
    assert_eq!(project.ok("export odd --original"), text);
}

#[test]
fn ids_do_not_depend_on_the_place_the_clock_or_the_user() {
    let here = imported("a.json", json!(tool_run()).to_string());
    let there = Project::new();
    let mut import = there.command("import -");
    import.env("CONVO_TIME", "2001-01-01T00:00:00Z").env("CONVO_AUTHOR", "someone");
    crate::harness::Ran::of(&mut import, lines(&tool_run()).as_bytes()).ok();
    assert_eq!(here.id("HEAD"), there.id("HEAD"));
}

#[test]
fn a_body_without_messages_is_no_wrapper() {
    let row = json!({"messages": chat(&["a", "b"]), "body": {"ticket": 7}});
    assert_eq!(imported("row.json", row.to_string()).previews(""), ["a", "b"]);
}

#[test]
fn a_named_provider_that_would_miss_something_is_refused() {
    let project = Project::new();
    let with_system = json!({"system": "Be brief", "messages": chat(&["a"])});
    for (file, named, found) in [
        (json!(tool_run()), "anthropic", "openai"),
        (json!(tool_run()), "openai-responses", "openai"),
        (chat(&["a"]), "gemini", "openai"),
        (chat(&["a"]), "sharegpt", "openai"),
        (with_system, "openai", "anthropic"),
    ] {
        let error = project.pipe(file.to_string(), &format!("import - --format {named}")).fails(1);
        assert!(error.contains(&format!("it is not {named}: it reads as {found}")), "{error}");
    }
    project.pipe(chat(&["a"]).to_string(), "import - --format anthropic").ok();
}

#[test]
fn calls_survive_among_another_providers_spellings() {
    let mut messages = tool_run();
    let cached =
        json!({"type": "text", "text": "Weather?", "cache_control": {"type": "ephemeral"}});
    messages[1] = json!({"role": "user", "content": [cached]});
    for file in [json!({"messages": messages}).to_string(), lines(&messages)] {
        let project = imported("run.json", file);
        assert_eq!(roles(&project), ["system user", "assistant tool", "assistant"]);
        assert_eq!(exported(&project, "--format openai").as_array().unwrap()[2..], messages[2..]);
    }
}
