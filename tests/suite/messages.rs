//! Reading messages as users supply them, and the rules of the neutral view.

use convo::format::{read_messages, read_tools, usage, view};
use convo::message::{Message, Part, Usage, preview, unanswered_calls};
use convo::object::{EntryKind, Record, Role};

fn messages(input: &str) -> Vec<Message> {
    read_messages(input.as_bytes()).unwrap().records.iter().flat_map(view).collect()
}

#[test]
fn a_whole_response_gives_its_reply_model_and_usage() {
    let responses = [
        (
            "openai",
            r#"{"model":"m","choices":[{"message":{"role":"assistant","content":"hi"}}],"usage":{"prompt_tokens":7,"completion_tokens":2}}"#,
        ),
        (
            "anthropic",
            r#"{"type":"message","role":"assistant","model":"m","content":[{"type":"text","text":"hi"}],"usage":{"input_tokens":3,"cache_read_input_tokens":4,"output_tokens":2}}"#,
        ),
        (
            "openai-responses",
            r#"{"model":"m","error":null,"output":[{"type":"message","role":"assistant","content":[{"type":"output_text","text":"hi"}]}],"usage":{"input_tokens":7,"output_tokens":2}}"#,
        ),
        (
            "gemini",
            r#"{"modelVersion":"m","candidates":[{"content":{"role":"model","parts":[{"text":"hi"}]}}],"usageMetadata":{"promptTokenCount":7,"candidatesTokenCount":1,"thoughtsTokenCount":1}}"#,
        ),
    ];
    for (format, response) in responses {
        let supplied = read_messages(response.as_bytes()).unwrap();
        let [record] = &supplied.records[..] else { panic!("{supplied:?}") };
        assert_eq!((&*record.format, record.kind.role()), (format, Some(Role::Assistant)));
        assert_eq!(view(record)[0].prose(), "hi");
        assert_eq!(supplied.metadata["model"], "\"m\"");
        assert_eq!(usage(&supplied.metadata["usage"]), Some(Usage { input: 7, output: 2 }));
    }
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let clean = r#"{"role":"user","content":"é \u003c \" b"}"#;
    let pretty = "[\r\n  {\r\n    \"role\": \"user\",\r\n    \"content\": \"é \\u003c \\\" b\"\r\n  }\r\n]\r\n";
    let utf16: Vec<u8> =
        format!("\u{FEFF}{pretty}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for input in [pretty.into(), format!("\u{FEFF}{clean}\n\n").into_bytes(), utf16] {
        assert_eq!(
            read_messages(&input).unwrap().records,
            [Record::message("openai", Role::User, clean)]
        );
    }
}

#[test]
fn what_is_no_message_is_refused_with_the_cause() {
    let deep = "[".repeat(100_000);
    let cases = [
        (" \n", "empty"),
        ("null", "found null"),
        ("[]", "no messages"),
        (r#"{"error":{"message":"Rate limit reached"}}"#, "Rate limit reached"),
        (r#"{"type":"error","error":{"message":"Overloaded"}}"#, "Overloaded"),
        (r#"{"choices":[]}"#, "holds no message"),
        (r#"{"role":"wizard","content":"hi"}"#, "wizard"),
        (r#"{"role":"user"}"#, "no content"),
        (r#"{"type":"about:blank","title":"Bad Gateway"}"#, "expected a message"),
        ("{\"role\":\"user\",\n\"content\":}", "line 2"),
        (&deep, "nested"),
    ];
    for (input, cause) in cases {
        let error = read_messages(input.as_bytes()).unwrap_err().to_string();
        assert!(error.contains(cause), "{input:.60}: {error}");
    }
    assert!(read_messages(b"{\"role\":\"user\",\"content\":\"\xE9\"}").is_err());
}

#[test]
fn tools_show_whose_they_are() {
    let setup = read_tools(br#"[{"name":"f","input_schema":{}}]"#).unwrap();
    assert_eq!(
        setup,
        Record::new("anthropic", EntryKind::Setup, r#"{"tools":[{"name":"f","input_schema":{}}]}"#)
    );
    assert!(read_tools(b"null").is_err());
}

#[test]
fn a_result_is_never_a_user_message() {
    let read = messages(
        r#"{"role":"user","content":[{"type":"text","text":"\ud83d"},{"type":"tool_result","tool_use_id":"t"}]}"#,
    );
    assert_eq!(read[0].role, Role::Tool);
    assert_eq!(read[1], Message::text(Role::User, "\u{FFFD}"));
}

#[test]
fn an_unreadable_record_is_opaque() {
    for (format, bytes) in [("openai", "{torn"), ("from-the-future", "{}")] {
        let read = view(&Record::message(format, Role::Assistant, bytes));
        let opaque = Part::Opaque { kind: format.into(), json: bytes.into() };
        assert_eq!(read, [Message::new(Role::Assistant, vec![opaque])]);
    }
}

#[test]
fn a_result_answers_the_nearest_call_with_its_id() {
    let call = |name| {
        format!(
            r#"{{"role":"assistant","tool_calls":[{{"id":"a","function":{{"name":"{name}"}}}}]}}"#
        )
    };
    let (user, result) =
        (r#"{"role":"user","content":"?"}"#, r#"{"role":"tool","tool_call_id":"a","content":""}"#);
    let open =
        unanswered_calls(&messages(&format!("{}{user}{}{result}", call("old"), call("new"))));
    assert_eq!(open.iter().map(|call| &call.name).collect::<Vec<_>>(), ["old"]);
}

#[test]
fn a_preview_is_one_short_line() {
    let prompt =
        [Message::text(Role::System, "rules"), Message::text(Role::User, " two\n  lines ")];
    assert_eq!(preview(&prompt), "two lines");
    let call = format!(
        r#"{{"type":"function_call","call_id":"c","name":"find","arguments":"{}"}}"#,
        "é".repeat(99)
    );
    assert_eq!(preview(&messages(&call)), format!("find({}…)", "é".repeat(53)));
}

#[test]
fn minifying_finds_the_end_of_every_string() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..2_000 {
        let alphabet = &['a', ' ', '"', 'é', '\\'][..rng.usize(1..=5)];
        let mut text =
            || (0..rng.usize(..150)).map(|_| *rng.choice(alphabet).unwrap()).collect::<String>();
        let value = serde_json::json!([text(), [text(), 1], text()]);
        assert_eq!(convo::format::json::minify(&format!("{value:#}")), value.to_string());
    }
}
