//! The data exports of ChatGPT and Claude.ai.

use std::io::{Cursor, Write};

use super::*;

fn text(role: &str, text: &str) -> Value {
    json!({"author": {"role": role}, "content": {"content_type": "text", "parts": [text]}, "recipient": "all"})
}

/// Each message with its id and its parent's. The root comes last.
fn chatgpt(id: &str, current: &str, messages: &[(&str, &str, Value)]) -> Value {
    let mut mapping = json!({});
    for (id, parent, message) in messages {
        mapping[id] = json!({"id": id, "parent": parent, "message": message});
    }
    mapping["root"] = json!({"id": "root", "parent": null, "message": null});
    json!({"id": id, "title": "Same title", "current_node": current, "mapping": mapping})
}

fn forked() -> Vec<(&'static str, &'static str, Value)> {
    vec![
        ("hidden", "root", text("system", "")),
        ("q", "hidden", text("user", "question")),
        ("a1", "q", text("assistant", "first try")),
        ("a2", "q", text("assistant", "second try")),
        ("edit", "hidden", text("user", "edited")),
    ]
}

fn zip(members: &[(&str, String)]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, contents) in members {
        zip.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(contents.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

#[test]
fn edits_and_regenerations_are_forks_and_a_later_export_adds_to_them() {
    let project =
        imported("conversations.json", json!([chatgpt("c1", "a2", &forked())]).to_string());
    assert_eq!(exported(&project, ""), chat(&["question", "second try"]));
    assert_eq!(abandoned(&project), ["edited", "first try"]);

    let later = [forked(), vec![("more", "a1", text("user", "go on"))]].concat();
    project.write("later.json", json!([chatgpt("c1", "more", &later)]).to_string());
    project.ok("import later.json");
    assert_eq!(project.previews(""), ["question", "first try", "go on"]);
    assert_eq!(abandoned(&project), ["edited", "second try"]);
}

#[test]
fn a_download_is_read_in_all_its_parts() {
    let conversations = |id| json!([chatgpt(id, "a1", &forked())]).to_string();
    let download = zip(&[
        ("chat.html", "<html>".into()),
        ("conversations-000.json", conversations("c1")),
        ("conversations-001.json", conversations("c2")),
        ("user.json", json!({"id": "user-1"}).to_string()),
        ("file-123-upload.json", json!({"some": "data"}).to_string()),
    ]);
    for format in ["", "--format chatgpt"] {
        let project = Project::new();
        project.write("export.zip", &download);
        project.ok(&format!("import export.zip {format}"));
        assert_eq!(project.ok("export conversations-001 --original"), conversations("c2"));
        assert_eq!(project.previews("conversations-000"), ["question", "first try"]);
    }
}

#[test]
fn thoughts_calls_images_and_instructions_are_read() {
    let message =
        |role: &str, content: Value| json!({"author": {"role": role}, "content": content});
    let mut call = message("assistant", json!({"content_type": "code", "text": "1 + 1"}));
    call["recipient"] = json!("python");
    let image =
        json!({"content_type": "image_asset_pointer", "asset_pointer": "sediment://file_1"});
    let messages = [
        (
            "0",
            "root",
            message(
                "user",
                json!({"content_type": "user_editable_context", "user_instructions": "Be brief."}),
            ),
        ),
        (
            "1",
            "0",
            message(
                "user",
                json!({"content_type": "multimodal_text", "parts": [image, "Add these."]}),
            ),
        ),
        (
            "2",
            "1",
            message(
                "assistant",
                json!({"content_type": "thoughts", "thoughts": [{"summary": "Sum", "content": "Easy."}]}),
            ),
        ),
        (
            "3",
            "2",
            message(
                "assistant",
                json!({"content_type": "reasoning_recap", "content": "Thought for 2s"}),
            ),
        ),
        ("4", "3", call),
        ("5", "4", message("tool", json!({"content_type": "execution_output", "text": "2"}))),
        ("6", "5", text("assistant", "Two.")),
    ];
    let project = imported("chat.json", chatgpt("c1", "6", &messages).to_string());
    assert_eq!(project.previews("").len(), 3);
    assert!(project.ok("show 2").contains("Easy."));
    let sent = exported(&project, "");
    assert_eq!([&sent[0], &sent[1]], [&said("system", "Be brief."), &said("user", "Add these.")]);
    assert_eq!(sent[2]["tool_calls"][0]["function"]["name"], "python");
    assert_eq!(
        [&sent[3]["tool_call_id"], &sent[3]["content"]],
        [&sent[2]["tool_calls"][0]["id"], &json!("2")]
    );
    check_providers(&project, "chat");
}

fn claude(id: &str, sender: &str, text: &str, parent: Option<&str>) -> Value {
    json!({"uuid": id, "sender": sender, "text": text, "content": [], "parent_message_uuid": parent})
}

#[test]
fn claude_conversations_with_the_same_text_stay_apart() {
    let messages = [claude("1", "human", "hi", None), claude("2", "assistant", "Hello.", None)];
    let conversation =
        |id, messages: &[Value]| json!({"uuid": id, "name": "", "chat_messages": messages});
    let all =
        json!([conversation("a", &messages), conversation("b", &messages), conversation("c", &[])]);
    let project = imported(
        "data.zip",
        zip(&[("conversations.json", all.to_string()), ("users.json", "[{}]".into())]),
    );
    for branch in ["conversations/001", "conversations/002"] {
        assert_eq!(project.previews(branch), ["hi", "Hello."]);
    }
    assert_eq!(exported(&project, "conversations/003 --format openai"), json!([]));
}

#[test]
fn claude_parents_make_forks_and_a_reply_holds_its_results() {
    let root = Some("00000000-0000-4000-8000-000000000000");
    let mut prompt = claude("3", "human", "edited", root);
    prompt["attachments"] = json!([{"file_name": "a.txt", "extracted_content": "attached"}]);
    let mut reply = claude("4", "assistant", "This block is not supported", Some("3"));
    reply["content"] = json!([
        {"type": "tool_use", "name": "web_search", "input": {"query": "q"}},
        {"type": "tool_result", "name": "web_search", "content": [{"type": "knowledge", "title": "A page"}]},
        {"type": "text", "text": "Found."},
    ]);
    let messages = [
        claude("1", "human", "first", root),
        claude("2", "assistant", "Left.", Some("1")),
        prompt,
        reply,
    ];
    let project =
        imported("chat.json", json!([{"uuid": "a", "chat_messages": messages}]).to_string());
    assert_eq!(abandoned(&project), ["Left."]);
    let sent = exported(&project, "--format openai");
    assert!(sent[0].to_string().contains("attached"));
    assert_eq!([&sent[2]["content"], &sent[3]["content"]], ["A page", "Found."]);
    check_providers(&project, "chat");
}

#[test]
fn twin_replies_are_one_turn_however_often_they_are_imported() {
    let node = |parent: Option<&str>, role: &str, text: &str| {
        let message = json!({"author": {"role": role}, "content": {"parts": [text]}});
        json!({"parent": parent, "message": message})
    };
    let twin = node(Some("q"), "assistant", "Two.");
    let longer = node(Some("q"), "assistant", "Two. Or three.");
    let mapping = json!({"q": node(None, "user", "?"), "a": twin, "b": twin, "c": longer});
    let project = imported("chat.json", json!({"title": "t", "mapping": mapping}).to_string());
    assert_eq!(project.json("import chat.json")["change"], "unchanged");
    assert_eq!((abandoned(&project), operations(&project)), (vec!["Two.".to_owned()], 2));
}
