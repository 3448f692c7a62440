//! The providers' rules for a conversation, checked on exported JSON.
//!
//! This shares no code with the exporter. It allows one thing that an API would refuse: the calls of
//! the very last reply may be unanswered, as they are in a paused run.

use std::collections::HashSet;

use serde_json::Value;

pub const PROVIDERS: [&str; 4] = ["openai", "openai-responses", "anthropic", "gemini"];

type Verdict = Result<(), String>;

macro_rules! require {
    ($condition:expr, $($why:tt)+) => {
        if !$condition {
            return Err(format!($($why)+));
        }
    };
}

#[track_caller]
pub fn assert_valid(provider: &str, export: &str) {
    if let Err(why) = check(provider, export) {
        panic!("not valid for {provider}: {why}\n{export:.4000}");
    }
}

/// Takes an export with or without `--request`.
pub fn check(provider: &str, export: &str) -> Verdict {
    // Parsing into a `Value` also refuses lone surrogates.
    let body: Value = serde_json::from_str(export).map_err(|error| error.to_string())?;
    let under = |key| body.as_array().or(body[key].as_array()).ok_or(format!("no {key}"));
    match provider {
        "openai" => openai(under("messages")?),
        "openai-responses" => responses(under("input")?),
        "anthropic" => anthropic(&body["system"], under("messages")?),
        "gemini" => gemini(under("contents")?),
        _ => panic!("{provider} is no provider"),
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn has_only(object: &Value, keys: &[&str]) -> bool {
    object.as_object().is_some_and(|object| object.keys().all(|key| keys.contains(&key.as_str())))
}

fn is_identifier(value: &Value) -> bool {
    let allowed = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    (1..=64).contains(&text(value).len()) && text(value).chars().all(allowed)
}

fn openai(messages: &[Value]) -> Verdict {
    let mut waiting = HashSet::new();
    for message in messages {
        let (role, content) = (text(&message["role"]), &message["content"]);
        if role == "tool" {
            require!(waiting.remove(text(&message["tool_call_id"])), "no call for {message}");
        } else {
            require!(["system", "developer", "user", "assistant"].contains(&role), "role {role:?}");
            require!(waiting.is_empty(), "{waiting:?} unanswered before {message}");
        }
        let calls = &message["tool_calls"];
        require!(
            calls.is_null() || role == "assistant" && !list(calls).is_empty(),
            "calls of {message}"
        );
        require!(
            content.is_string() || !list(content).is_empty() || calls.is_array(),
            "empty {message}"
        );
        let may_be_sent =
            |part: &Value| role == "user" || part["type"] == "text" || part["type"] == "refusal";
        require!(list(content).iter().all(may_be_sent), "only a user sends media: {message}");
        for call in list(calls) {
            let id = text(&call["id"]);
            require!(!id.is_empty() && waiting.insert(id), "id of {call}");
            let function = &call["function"];
            let sound = is_identifier(&function["name"]) && function["arguments"].is_string();
            require!(sound || call["type"] == "custom", "shape of {call}");
        }
    }
    let is_paused = messages.last().is_some_and(|last| last["role"] == "assistant");
    require!(waiting.is_empty() || is_paused, "{waiting:?} unanswered at the end");
    Ok(())
}

fn responses(items: &[Value]) -> Verdict {
    let is_output = |item: &Value| text(&item["type"]).ends_with("_output");
    let is_reply =
        |item: &Value| item["role"] == "assistant" || item["role"].is_null() && !is_output(item);
    let (mut waiting, mut used, mut item_ids) = (HashSet::new(), HashSet::new(), HashSet::new());
    for (at, item) in items.iter().enumerate() {
        let id = text(&item["call_id"]);
        if is_output(item) {
            require!(waiting.remove(id), "no call for {item}");
        } else if item["call_id"].is_string() || item["type"] == "function_call" {
            require!((1..=64).contains(&id.len()) && used.insert(id), "call_id of {item}");
            require!(item["type"] != "function_call" || item["arguments"].is_string(), "{item}");
            waiting.insert(id);
        } else if item["type"] == "reasoning" {
            let next = items[at..].iter().find(|next| next["type"] != "reasoning");
            require!(next.is_some_and(is_reply), "nothing follows {item}");
            require!(
                item["summary"].is_array() && list(&item["content"]).is_empty(),
                "shape of {item}"
            );
            require!(
                item["id"].is_string() || item["encrypted_content"].is_string(),
                "unsigned {item}"
            );
            require!(item["id"].is_null() || item_ids.insert(text(&item["id"])), "repeated {item}");
        } else if !is_reply(item) {
            require!(waiting.is_empty(), "{waiting:?} unanswered before {item}");
        }
    }
    for item in items.iter().rev().take_while(|item| is_reply(item)) {
        waiting.remove(text(&item["call_id"]));
    }
    require!(waiting.is_empty(), "{waiting:?} unanswered");
    Ok(())
}

fn anthropic(system: &Value, messages: &[Value]) -> Verdict {
    anthropic_text(system)?;
    require!(list(system).iter().all(|block| block["type"] == "text"), "system is not text");
    require!(messages.first().is_none_or(|first| first["role"] == "user"), "a reply comes first");
    let (mut waiting, mut used, mut running) = (HashSet::new(), HashSet::new(), HashSet::new());
    for (at, message) in messages.iter().enumerate() {
        let (role, blocks) = (text(&message["role"]), list(&message["content"]));
        require!(["user", "assistant"].contains(&role), "role {role:?}");
        require!(has_only(message, &["role", "content"]), "extra keys in {message}");
        require!(message["content"].is_string() || !blocks.is_empty(), "empty {message}");
        anthropic_text(&message["content"])?;
        let results =
            blocks.iter().take_while(|block| role == "user" && block["tool_use_id"].is_string());
        for result in results.clone() {
            require!(waiting.remove(text(&result["tool_use_id"])), "no call for {result}");
            if result["content"].is_array() {
                anthropic_text(&result["content"])?;
            }
        }
        require!(waiting.is_empty(), "{waiting:?} unanswered in {message}");
        for block in &blocks[results.count()..] {
            let id = text(&block["id"]);
            match text(&block["type"]) {
                "tool_use" => {
                    require!(role == "assistant" && block["input"].is_object(), "shape of {block}");
                    require!(is_identifier(&block["id"]) && used.insert(id), "id of {block}");
                    waiting.insert(id);
                }
                "server_tool_use" | "mcp_tool_use" => drop(running.insert(id)),
                "thinking" => require!(!text(&block["signature"]).is_empty(), "unsigned {block}"),
                _ if block["tool_use_id"].is_string() => {
                    require!(running.remove(text(&block["tool_use_id"])), "misplaced {block}");
                }
                _ => {}
            }
        }
        let ends_reply = messages.get(at + 1).is_none_or(|next| next["role"] == "user");
        let ends_thinking =
            blocks.last().is_some_and(|last| text(&last["type"]).ends_with("thinking"));
        require!(!(ends_reply && ends_thinking), "thinking ends {message}");
    }
    let blocks = messages.iter().flat_map(|message| list(&message["content"])).chain(list(system));
    require!(blocks.filter(|block| block["cache_control"].is_object()).count() <= 4, "cache marks");
    Ok(())
}

fn anthropic_text(content: &Value) -> Verdict {
    let blocks = list(content).iter().filter(|block| block["type"] == "text");
    for said in blocks.map(|block| text(&block["text"])).chain(content.as_str()) {
        require!(!said.trim().is_empty(), "empty text in {content}");
    }
    Ok(())
}

fn gemini(contents: &[Value]) -> Verdict {
    let field =
        |part: &Value, camel: &str, snake: &str| part.get(camel).or(part.get(snake)).cloned();
    let call = |part: &Value| field(part, "functionCall", "function_call");
    let response = |part: &Value| field(part, "functionResponse", "function_response");
    let is_prompt = |content: &Value| {
        content["role"] == "user"
            && list(&content["parts"]).iter().any(|part| part["text"].is_string())
    };
    let current_turn = contents.iter().rposition(is_prompt).unwrap_or(0);
    // Once the model has had the last word only a prompt can follow, and no signature is checked.
    let is_over = contents.last().is_some_and(|last| {
        last["role"] == "model" && list(&last["parts"]).iter().all(|part| call(part).is_none())
    });
    let mut waiting: Vec<Value> = Vec::new();
    for (at, content) in contents.iter().enumerate() {
        let parts = list(&content["parts"]);
        require!(
            content["role"] == ["user", "model"][at % 2],
            "roles do not alternate at {content}"
        );
        require!(has_only(content, &["role", "parts"]) && !parts.is_empty(), "shape of {content}");
        let answers: Vec<Value> = parts.iter().map_while(response).collect();
        require!(
            parts[answers.len()..].iter().all(|part| response(part).is_none()),
            "text first: {content}"
        );
        require!(answers.len() == waiting.len(), "{} calls, but {content}", waiting.len());
        for (answer, asked) in answers.iter().zip(&waiting) {
            let same_id = text(&answer["id"]).is_empty() || answer["id"] == asked["id"];
            require!(
                answer["name"] == asked["name"] && same_id,
                "{answer} does not answer {asked}"
            );
            require!(answer["response"].is_object(), "shape of {answer}");
        }
        let signature = |part: &Value| field(part, "thoughtSignature", "thought_signature");
        require!(
            parts.iter().all(|part| part["text"] != "" || signature(part).is_some()),
            "empty text"
        );
        if let Some(first) = parts.iter().find(|part| call(part).is_some()) {
            require!(
                at < current_turn || is_over || signature(first).is_some(),
                "unsigned {first}"
            );
        }
        waiting = parts.iter().filter_map(call).collect();
        require!(
            waiting.iter().all(|call| call["args"].is_object() || call["args"].is_null()),
            "args"
        );
    }
    Ok(())
}

#[test]
fn the_checker_refuses_what_providers_refuse() {
    let call = r#"{"role":"assistant","tool_calls":[{"id":"a","type":"function","function":{"name":"f","arguments":"{}"}}]}"#;
    let user = r#"{"role":"user","content":"hi"}"#;
    let model = r#"{"role":"user","parts":[{"text":"hi"}]},{"role":"model","parts":[{"functionCall":{"name":"f"}}]}"#;
    let cases = [
        ("openai", format!("[{call},{user}]"), "unanswered"),
        ("openai", r#"[{"role":"tool","tool_call_id":"a","content":""}]"#.into(), "no call"),
        ("openai", r#"[{"role":"user","content":"\ud83d"}]"#.into(), "hex escape"),
        (
            "openai-responses",
            format!(r#"[{{"type":"reasoning","id":"r","summary":[]}},{user}]"#),
            "nothing follows",
        ),
        (
            "anthropic",
            r#"[{"role":"user","content":[{"type":"tool_result","tool_use_id":"a"}]}]"#.into(),
            "no call",
        ),
        (
            "anthropic",
            r#"[{"role":"user","content":[{"type":"text","text":" "}]}]"#.into(),
            "empty text",
        ),
        ("gemini", format!("[{model}]"), "unsigned"),
        ("gemini", format!(r#"[{model},{{"role":"user","parts":[{{"text":"?"}}]}}]"#), "1 calls"),
    ];
    for (provider, export, why) in cases {
        let verdict = check(provider, &export).unwrap_err();
        assert!(verdict.contains(why), "{export}: {verdict}");
    }
}
