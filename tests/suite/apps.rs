//! What the Python package builds on. Its own tests run the real frameworks.

use convo::app::name;
use convo::format;
use convo::message::Part;
use convo::object::{Record, Role};
use convo::repo::check_name;

#[test]
fn any_ids_make_a_valid_name_that_gives_them_back() {
    let pieces = ["a", "7", "-", ".", "@", "{", "/", "%", "%2F", " ", ":", "~", "\n", "é", "HEAD"];
    let mut dice = fastrand::Rng::with_seed(1);
    for _ in 0..5000 {
        let count = dice.usize(1..4);
        let mut id =
            || (0..dice.usize(..5)).map(|_| dice.choice(pieces).unwrap()).collect::<String>();
        let ids: Vec<String> = (0..count).map(|_| id()).collect();
        let branch = name::of(&ids.iter().map(String::as_str).collect::<Vec<_>>());
        check_name(&branch).unwrap();
        assert_eq!(name::ids(&branch), Some(ids));
    }
    assert_eq!(name::of(&["app", "ada@example.org", "chat-1"]), "app/ada@example.org/chat-1");
    assert_eq!(name::ids("50%off"), None);
}

#[test]
fn a_langchain_reply_has_each_call_once() {
    let reply = r#"{"type": "AIMessageChunk", "content": [
        {"type": "reasoning", "reasoning": "hm"},
        {"type": "image", "base64": "AAAA", "mime_type": "image/png"},
        {"type": "tool_use", "id": "c1", "name": "look", "input": {}}],
        "tool_calls": [{"id": "c1", "name": "look", "args": {}}],
        "usage_metadata": {"input_tokens": 5, "output_tokens": 2}}"#;
    let message = format::view(&Record::message("langchain", Role::Assistant, reply)).remove(0);
    assert!(matches!(message.parts[..], [Part::Thinking(_), Part::Image(_), Part::Call(_)]));
    assert_eq!((message.role, message.usage.unwrap().input), (Role::Assistant, 5));
}
