//! Writing conversations for providers: copies, conversions and repairs.

use convo::format::write::{RepairKind, Target, Transcript};
use convo::format::{self, read_messages};
use convo::message::{Message, Part};
use convo::object::{EntryKind, Record, Role};
use serde_json::{Value, json};

use crate::validity::{PROVIDERS, assert_valid};

use RepairKind::*;

fn transcript(source: impl ToString) -> Transcript {
    let records = read_messages(source.to_string().as_bytes()).unwrap().records;
    let (mut setups, messages): (Vec<_>, Vec<_>) =
        records.into_iter().partition(|r| r.kind == EntryKind::Setup);
    Transcript { setup: setups.pop(), ..Transcript::of(messages) }
}

/// The text of an export, checked if it is for a provider, and its repairs.
#[track_caller]
fn text(transcript: &Transcript, target: &str) -> (String, Vec<RepairKind>) {
    let written = Target::named(target).unwrap().write(transcript);
    if PROVIDERS.contains(&target) {
        assert_valid(target, &written.text);
    }
    (written.text, written.repairs.iter().map(|repair| repair.kind).collect())
}

#[track_caller]
fn write(transcript: &Transcript, target: &str) -> (Value, Vec<RepairKind>) {
    let (text, repairs) = text(transcript, target);
    (serde_json::from_str(&text).unwrap(), repairs)
}

fn displaced_from(mut transcript: Transcript, line: usize) -> Transcript {
    transcript.lines[line..].iter_mut().for_each(|line| line.displaced = true);
    transcript
}

fn user(text: &str) -> Value {
    json!({"role": "user", "content": text})
}

fn reply(content: Value) -> Value {
    json!({"role": "assistant", "content": content})
}

fn calls(ids: &[&str]) -> Value {
    let function = json!({"name": "weather", "arguments": "{\"city\":\"Oslo\"}"});
    let calls: Vec<_> =
        ids.iter().map(|id| json!({"id": id, "type": "function", "function": function})).collect();
    json!({"role": "assistant", "content": null, "tool_calls": calls})
}

fn result(id: &str, text: &str) -> Value {
    json!({"role": "tool", "tool_call_id": id, "content": text})
}

fn block(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn thinking(text: &str, signature: &str) -> Value {
    json!({"type": "thinking", "thinking": text, "signature": signature})
}

fn forecast() -> Value {
    let image = json!({"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}});
    json!([
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": [block("Weather here?"), image]},
        calls(&["a", "b"]),
        result("a", "rain"),
        result("b", "wind"),
        reply(json!("Wet.")),
        user("Thanks"),
    ])
}

#[test]
fn a_conversation_survives_every_pair_of_providers() {
    for first in PROVIDERS {
        for second in PROVIDERS {
            let once = text(&transcript(forecast()), first).0;
            let twice = text(&transcript(once), second).0;
            assert_eq!(
                write(&transcript(twice), "openai"),
                (forecast(), vec![]),
                "{first}, then {second}"
            );
        }
    }
}

#[test]
fn a_providers_own_messages_are_copied_byte_for_byte() {
    let sources = [
        (
            "openai",
            vec![r#"{ "content": "\u003c\ud83d\ude00", "role": "developer", "x": 1.0e-06}"#],
        ),
        ("openai", vec![r#"{"role":"user","content":[{"type":"new_kind","n":1.0}]}"#]),
        (
            "openai-responses",
            vec![
                r#"{"role": "user", "content": [{"type": "input_text", "text": "\u0041"}]}"#,
                r#"{"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "e"}"#,
                r#"{"type": "custom_tool_call", "id": "ctc_1", "call_id": "c", "name": "patch", "input": "*** Begin"}"#,
                r#"{"type": "custom_tool_call_output", "call_id": "c", "output": "ok"}"#,
            ],
        ),
        (
            "anthropic",
            vec![
                r#"{"content": "one", "role": "user"}"#,
                r#"{"role": "user", "content": [{"type": "text", "text": "two", "cache_control": {"type": "ephemeral"}}]}"#,
                r#"{"role": "assistant", "content": [{"type": "tool_use", "id": "t", "name": "f", "input": {"n": 1.0}}]}"#,
                r#"{"role": "user", "content": [{"type": "tool_result", "tool_use_id": "t"}, {"type": "text", "text": "go"}]}"#,
            ],
        ),
        (
            "gemini",
            vec![
                r#"{"role": "user", "parts": [{"text": "hi"}]}"#,
                r#"{"parts": [{"function_call": {"name": "f"}, "thought_signature": "c2ln"}], "role": "model"}"#,
                r#"{"role": "user", "parts": [{"function_response": {"name": "f", "response": {"n": 1.0}}}]}"#,
                r#"{"role": "model", "parts": [{"text": "done"}, {"text": "", "thoughtSignature": "ZW5k"}]}"#,
            ],
        ),
    ];
    for (provider, messages) in sources {
        let (export, repairs) = text(&transcript(messages.join("\n")), provider);
        assert!(export.contains(&format!("[\n{}\n]", messages.join(",\n"))), "{export}");
        assert_eq!(repairs, []);
    }
}

#[test]
fn no_cut_among_parallel_calls_leaves_an_orphan() {
    let whole = transcript(forecast());
    for kept in 0..1_u32 << whole.lines.len() {
        let lines = whole.lines.iter().enumerate().filter(|(at, _)| kept >> at & 1 == 1);
        let cut =
            Transcript { lines: lines.map(|(_, line)| line.clone()).collect(), ..whole.clone() };
        for provider in PROVIDERS {
            let export = text(&cut, provider).0;
            assert_eq!(export.contains("rain"), kept >> 3 & 1 == 1, "{export}");
        }
    }
}

#[test]
fn calls_and_results_are_brought_together() {
    let source = json!([
        user("go"),
        calls(&["a", "b"]),
        user("wait"),
        result("b", "late"),
        result("z", "stray")
    ]);
    let (export, repairs) = write(&transcript(source), "openai");
    let expected = json!([
        user("go"),
        calls(&["a", "b"]),
        result("b", "late"),
        result("a", "The tool call was interrupted before it returned a result."),
        user("wait"),
        user("[Result of an earlier tool call]\nstray"),
    ]);
    assert_eq!((export, repairs), (expected, vec![UnansweredCall, OrphanResult, LateResult]));
}

#[test]
fn a_paused_run_stays_paused() {
    let paused = transcript(json!([user("go"), calls(&["a"])]));
    for provider in PROVIDERS {
        assert!(!text(&paused, provider).0.contains("interrupted"));
    }
}

#[test]
fn ids_are_replaced_only_where_the_provider_minds() {
    let round = |id| [calls(&[id]), result(id, "ok")];
    let rounds = [round("same"), round("same"), round("fn.weather:0"), round("same_2")];
    let source = Value::from([vec![user("go")], rounds.concat()].concat());
    assert_eq!(write(&transcript(&source), "openai"), (source.clone(), vec![]));
    let (export, repairs) = write(&transcript(&source), "anthropic");
    let ids = [1, 3, 5, 7].map(|at| export["messages"][at]["content"][0]["id"].clone());
    assert_eq!(
        (ids, repairs),
        (["same", "same_2", "fn_weather_0_3", "same_2_4"].map(Value::from), vec![CallId])
    );
}

#[test]
fn server_tools_and_unknown_result_blocks_are_paired() {
    let search = json!({"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}});
    let found = json!({"type": "future_tool_result", "tool_use_id": "s", "content": []});
    let call = json!({"type": "tool_use", "id": "t", "name": "f", "input": {}});
    let answer = json!({"role": "user", "content": [{"type": "novel_result", "tool_use_id": "t"}]});
    let source = json!([user("go"), reply(json!([search, found, call])), answer]);
    assert_eq!(write(&transcript(&source), "anthropic"), (json!({"messages": source}), vec![]));
    assert_eq!(write(&transcript(&source), "openai").1, [UnsupportedPart]);

    for half in [search, found] {
        let source = json!([user("go"), reply(json!([half, block("so")])), user("and?")]);
        let (export, repairs) = write(&transcript(source), "anthropic");
        assert_eq!(
            (&export["messages"][1], repairs),
            (&reply(json!([block("so")])), vec![UnsupportedPart])
        );
    }
}

#[test]
fn signed_thinking_keeps_its_order_until_its_context_changes() {
    let redacted =
        json!({"type": "redacted_thinking", "data": "sk-ant-api03-AKIAIOSFODNN7EXAMPLE"});
    let first =
        reply(json!([thinking("", "s1"), block("a"), redacted, thinking("hm", "s2"), block("b")]));
    let source =
        json!([user("1"), first, user("2"), reply(json!([thinking("so", "s3"), block("c")]))]);
    assert_eq!(write(&transcript(&source), "anthropic"), (json!({"messages": source}), vec![]));

    let (export, repairs) = write(&displaced_from(transcript(&source), 2), "anthropic");
    assert_eq!(
        export["messages"],
        json!([user("1"), first, user("2"), reply(json!([block("c")]))])
    );
    assert_eq!(repairs, [DisplacedThinking]);
    for provider in ["openai", "openai-responses", "gemini"] {
        let (export, repairs) = text(&transcript(&source), provider);
        assert!(
            !export.contains("s3") && !export.contains("hm") && repairs == [ForeignThinking],
            "{export}"
        );
    }
}

#[test]
fn an_open_tool_loop_that_lost_its_thinking_turns_thinking_off() {
    let call = json!({"type": "tool_use", "id": "t", "name": "f", "input": {}});
    let answer = json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": "t"}]});
    let messages = json!([user("go"), reply(json!([thinking("hm", "s"), call])), answer]);
    let source =
        json!({"thinking": {"type": "enabled", "budget_tokens": 1024}, "messages": messages});
    let request = Transcript { as_request: true, ..transcript(&source) };
    assert_eq!(write(&request, "anthropic"), (source, vec![]));
    let (export, repairs) = write(&displaced_from(request, 0), "anthropic");
    assert_eq!(export["thinking"], json!({"type": "disabled"}));
    assert_eq!(repairs, [DisplacedThinking, ThinkingOff]);
}

#[test]
fn a_reasoning_item_goes_with_the_item_after_it() {
    let reasoning =
        json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "e"});
    let call = json!({"type": "function_call", "id": "fc_1", "call_id": "c", "name": "f", "arguments": "{}"});
    let source = json!([user("go"), reasoning, call]);
    assert_eq!(write(&transcript(&source), "openai-responses"), (source.clone(), vec![]));

    let export = write(&displaced_from(transcript(source), 0), "openai-responses").0;
    assert_eq!(
        export,
        json!([user("go"), {"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}"}])
    );

    let cut_short = transcript(json!([user("go"), reasoning, user("stop")]));
    assert_eq!(
        write(&cut_short, "openai-responses"),
        (json!([user("go"), user("stop")]), vec![DanglingThinking])
    );
}

#[test]
fn gemini_gets_results_in_call_order_and_a_signature_on_the_first_call() {
    let source = json!([user("go"), calls(&["a", "b"]), result("b", "2"), result("a", "1")]);
    let (export, repairs) = write(&transcript(source), "gemini");
    let (asked, answered) = (&export["contents"][1]["parts"], &export["contents"][2]["parts"]);
    assert_eq!(asked[0]["thoughtSignature"], "skip_thought_signature_validator");
    assert!(asked[1].get("thoughtSignature").is_none());
    assert_eq!(
        answered[0]["functionResponse"],
        json!({"id": "a", "name": "weather", "response": {"output": "1"}})
    );
    assert_eq!(repairs, [UnsignedCall]);

    let signed = export.to_string().replace("skip_thought_signature_validator", "c2ln");
    assert_eq!(
        write(&displaced_from(transcript(signed), 0), "gemini"),
        (export, vec![DisplacedThinking, UnsignedCall])
    );
}

#[test]
fn a_lone_surrogate_is_replaced_and_nothing_else() {
    let source = transcript(r#"{"role":"user","content":"\ud83d\ude00 \\ud83d cut \ud83d"}"#);
    for provider in PROVIDERS {
        let (export, repairs) = write(&source, provider);
        assert!(export.to_string().contains("😀 \\\\ud83d cut \u{FFFD}"), "{export}");
        assert_eq!(repairs, [LoneSurrogate]);
    }
}

#[test]
fn an_image_in_a_result_reaches_every_provider() {
    let image = json!({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "PIXELS"}});
    let call = reply(json!([{"type": "tool_use", "id": "t", "name": "look", "input": {}}]));
    let seen = json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": "t", "content": [image]}]});
    let source = transcript(json!([user("look"), call, seen]));
    for provider in PROVIDERS {
        assert!(text(&source, provider).0.contains("PIXELS"), "{provider}");
    }
}

#[test]
fn anthropic_gets_no_extra_keys_and_at_most_four_cache_marks() {
    let marked = json!({"role": "user", "ts": 1, "content": [{"type": "text", "text": "x", "mine": 1, "cache_control": {}}]});
    let (export, repairs) = write(&transcript(Value::from(vec![marked; 6])), "anthropic");
    assert_eq!(export["messages"][1], json!({"role": "user", "content": [block("x")]}));
    assert_eq!(
        export["messages"][2]["content"][0],
        json!({"type": "text", "text": "x", "cache_control": {}})
    );
    assert_eq!(repairs, [Reshaped]);
}

#[test]
fn only_the_opening_system_messages_are_lifted() {
    let system = |text| json!({"role": "system", "content": text});
    let source = json!([system("a"), user("hi"), system("b"), reply(json!("yes")), system("c")]);
    let (export, repairs) = write(&transcript(source), "anthropic");
    let expected = json!({"system": [block("a"), block("b")], "messages": [user("hi"), reply(json!("yes")), user("c")]});
    assert_eq!((export, repairs), (expected, vec![LateSystem]));
}

#[test]
fn tools_and_settings_are_converted() {
    let schema = json!({"type": "object", "properties": {"city": {"type": "string"}}});
    let tools = json!([{"type": "function", "function": {"name": "weather", "description": "Looks", "parameters": schema}}]);
    let source = json!({"temperature": 0.5, "max_completion_tokens": 9, "tools": tools, "messages": [user("hi")]});
    let request = |source: &Value, target| {
        write(&Transcript { as_request: true, ..transcript(source) }, target)
    };
    for provider in PROVIDERS {
        assert_eq!(
            request(&request(&source, provider).0, "openai"),
            (source.clone(), vec![]),
            "{provider}"
        );
    }
    assert_eq!(request(&source, "anthropic").0["tools"][0]["input_schema"], schema);
    assert_eq!(request(&source, "gemini").0["generationConfig"]["maxOutputTokens"], 9);

    let schema_in_capitals = json!({"type": "OBJECT", "properties": {"city": {"type": "STRING"}}});
    let declared = json!([{"functionDeclarations": [{"name": "weather", "parameters": schema_in_capitals}]}, {"googleSearch": {}}]);
    let (export, repairs) = request(
        &json!({"tools": declared, "contents": [{"parts": [{"text": "hi"}]}]}),
        "anthropic",
    );
    assert_eq!(
        (&export["tools"], repairs),
        (&json!([{"name": "weather", "input_schema": schema}]), vec![Setting])
    );
}

#[test]
fn sharegpt_keeps_calls_and_reads_back() {
    let export = write(&transcript(forecast()), "sharegpt").0;
    let turns = export[0]["conversations"].as_array().unwrap();
    let speakers: Vec<_> = turns.iter().map(|turn| turn["from"].as_str().unwrap()).collect();
    assert_eq!(
        speakers,
        ["system", "human", "function_call", "observation", "observation", "gpt", "human"]
    );

    let record = |turn: &Value| turn.to_string();
    let records = turns
        .iter()
        .map(record)
        .map(|json| Record::message("sharegpt", format::role("sharegpt", json.as_bytes()), json));
    let (back, repairs) = write(&Transcript::of(records), "openai");
    assert_eq!(back[2], calls(&["call_1", "call_2"]));
    assert_eq!((&back[4], repairs), (&result("call_2", "wind"), vec![CallId]));
}

#[test]
fn text_stays_text_in_a_page() {
    let hostile = "</p><script>alert(1)</script> \u{1b}[2J";
    let mut call = calls(&["a"]);
    call["tool_calls"][0]["function"]["name"] = hostile.into();
    let source = json!([
        user(hostile),
        user("```\nopen"),
        user("![](http://example.com/x)"),
        call,
        result("a", "```"),
        user("**fine**")
    ]);
    let source = Transcript { title: hostile.into(), ..transcript(source) };

    let page = text(&source, "html").0;
    assert!(
        page.contains("&lt;script&gt;") && !page.contains("<script") && !page.contains('\u{1b}')
    );

    let markdown = text(&source, "markdown").0;
    let mut rendered = String::new();
    pulldown_cmark::html::push_html(&mut rendered, pulldown_cmark::Parser::new(&markdown));
    assert!(
        !rendered.contains("<script") && !rendered.contains("<img") && !rendered.contains('\u{1b}'),
        "{rendered}"
    );
    assert!(
        rendered.ends_with("<h2>User (turn 6)</h2>\n<p><strong>fine</strong></p>\n"),
        "{rendered}"
    );
}

/// Messages of every provider, some malformed, with few ids so that they collide.
fn any_record(rng: &mut fastrand::Rng, formats: usize) -> Record {
    let id = ["a", "b", "c.d", ""][rng.usize(..4)];
    let said = ["hello", "hello", "", " "][rng.usize(..4)];
    let tool_use = json!({"type": "tool_use", "id": id, "name": "f", "input": {}});
    let pools = [
        (
            "openai",
            json!([
                user(said), reply(json!(said)), reply(Value::Null), {"role": "system", "content": said},
                calls(&[id]), calls(&["a", id]), calls(&[]), result(id, said), result("a", "ok"),
            ]),
        ),
        (
            "anthropic",
            json!([
                reply(json!([thinking(said, id), block(said), tool_use])), reply(json!([thinking("t", "s")])),
                {"role": "user", "content": [block(said), {"type": "tool_result", "tool_use_id": id, "content": [block(said)]}]},
                reply(json!([{"type": "server_tool_use", "id": id}, {"type": "x_tool_result", "tool_use_id": "a"}])),
            ]),
        ),
        (
            "openai-responses",
            json!([
                {"type": "reasoning", "id": id, "content": [block(said)]}, {"type": "web_search_call", "id": "w"},
                {"type": "custom_tool_call", "call_id": id, "name": "p", "input": said},
                {"type": "custom_tool_call_output", "call_id": id, "output": said},
            ]),
        ),
        (
            "gemini",
            json!([
                {"role": "model", "parts": [{"text": said, "thoughtSignature": "c2ln"}, {"functionCall": {"id": id, "name": "g"}}]},
                {"role": "model", "parts": [{"text": "t", "thought": true}]},
                {"role": "user", "parts": [{"functionResponse": {"id": id, "name": "g", "response": {}}}, {"text": said}]},
            ]),
        ),
    ];
    let (name, pool) = &pools[rng.usize(..formats)];
    let json = rng.choice(pool.as_array().unwrap()).unwrap().to_string();
    Record::message(name, format::role(name, json.as_bytes()), json)
}

#[test]
fn any_mix_of_messages_exports_valid() {
    for seed in 0..1_500 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (count, formats) = (rng.usize(1..9), rng.usize(1..=4));
        let source = Transcript::of((0..count).map(|_| any_record(&mut rng, formats)));
        let source = displaced_from(source, rng.usize(..=count));
        for provider in PROVIDERS {
            let export = Target::named(provider).unwrap().write(&source).text;
            if let Err(why) = crate::validity::check(provider, &export) {
                let records: Vec<_> = source
                    .lines
                    .iter()
                    .map(|line| str::from_utf8(&line.record.bytes).unwrap())
                    .collect();
                panic!("seed {seed}, {provider}: {why}\n{}\n{export}", records.join("\n"));
            }
        }
    }
}

#[test]
fn an_edit_replaces_only_the_text() {
    let cases = [
        (
            "openai",
            r#"{"content": "old", "role": "user", "n": 1.0}"#,
            r#"{"content": "new", "role": "user", "n": 1.0}"#,
        ),
        (
            "openai",
            r#"{"role":"tool","tool_call_id":"a","content":"old"}"#,
            r#"{"role":"tool","tool_call_id":"a","content":"new"}"#,
        ),
        (
            "anthropic",
            r#"{"role":"user","content":[{"type":"text","text":"a"},{"type":"image", "x": 1.0},{"type":"text","text":"b"}]}"#,
            r#"{"role":"user","content":[{"type":"text","text":"new"},{"type":"image", "x": 1.0}]}"#,
        ),
        (
            "gemini",
            r#"{"role":"model","parts":[{"text":"t","thought":true},{"text":"old"}]}"#,
            r#"{"role":"model","parts":[{"text":"t","thought":true},{"text":"new"}]}"#,
        ),
    ];
    for (name, before, after) in cases {
        let record = Record::message(name, format::role(name, before.as_bytes()), before);
        assert_eq!(
            format::with_text(&record, "new").unwrap(),
            Record { bytes: after.into(), ..record }
        );
    }
    let silent = Record::message(
        "openai",
        Role::Assistant,
        r#"{"role":"assistant","tool_calls":[{"id":"a","function":{"name":"f"}}]}"#,
    );
    let edited: Vec<Message> = format::view(&format::with_text(&silent, "new").unwrap());
    assert!(
        matches!(&edited[0].parts[..], [Part::Text(text), Part::Call(call)] if text == "new" && call.id == "a")
    );
}
