//! Claude.ai's data export. A record is one of a conversation's `chat_messages`.

use super::json::{Json, Object};
use super::read::{Header, Input, Node, Reader, time};
use super::{Format, Provider, call, parts, reply, role_named};
use crate::Result;
use crate::message::{CallResult, Message, Part};
use crate::object::Role;

pub const FORMAT: Format = Format {
    name: "claude-ai",
    view,
    provider: Provider::Anthropic,
    embedded: |_| Json::NULL,
    content: |record| {
        let content = record.get("content");
        if content.items().is_empty() { record.get("text") } else { content }
    },
};

pub const READER: Reader = Reader { name: FORMAT.name, detect, read };

/// What a first message gives as its parent.
const ROOT: &str = "00000000-0000-4000-8000-000000000000";

pub fn view(record: Json) -> Option<Vec<Message>> {
    let message = record.object();
    let role = role_named(&message.str("sender"))?;
    let is_blank = |part: &Part| match part {
        Part::Opaque { kind, .. } => kind == "token_budget",
        _ => part.as_text() == Some(""),
    };
    let mut said = parts(message.get("content"), block);
    said.retain(|part| !is_blank(part));
    if said.is_empty() {
        said.extend(message.get("text").string().map(Part::Text).filter(|text| !is_blank(text)));
    }
    if role == Role::Assistant {
        return Some(reply::messages(said, None));
    }
    said.extend(message.get("attachments").items().into_iter().map(attachment));
    said.extend(message.get("files").items().into_iter().map(attachment));
    Some(Message::split(role, said))
}

/// A reply holds its calls and their results, which in older exports have no ids.
fn block(block: &Object) -> Option<Part> {
    Some(match &*block.str("type") {
        "thinking" => Part::thinking(block.get("thinking").text()),
        "tool_use" => call(block, ["id", "name", "input"]),
        "tool_result" => Part::Result(CallResult {
            id: block.get("tool_use_id").text(),
            name: block.get("name").string(),
            content: parts(block.get("content"), self::block),
            is_error: block.get("is_error").is_true(),
        }),
        "knowledge" => {
            let lines = ["title", "url", "text"].map(|key| block.str(key));
            Part::Text(lines.join("\n").trim().to_owned())
        }
        _ => Part::Text(block.get("text").string()?),
    })
}

/// The export has the text that was extracted from a document, and of other files only the name.
fn attachment(json: Json) -> Part {
    let file = json.object();
    match file.get("extracted_content").str() {
        Some(text) => Part::Text(format!("[attachment: {}]\n{text}", file.str("file_name"))),
        None => Part::Opaque { kind: "file".to_owned(), json: json.raw().to_owned() },
    }
}

fn detect(conversation: &Object) -> bool {
    conversation.get("chat_messages").is_array()
}

fn read(input: &mut Input) -> Result<()> {
    while let Some(value) = input.next_value()? {
        let conversation = value.json().object();
        if !detect(&conversation) {
            return Err(value.unexpected("a Claude.ai conversation"));
        }
        let (id, title) = (conversation.get("uuid").string(), conversation.get("name").string());
        input.begin(Header { id, title, ..Header::default() })?;
        let mut nodes: Vec<Node> = Vec::new();
        for json in conversation.get("chat_messages").items() {
            let message = json.object();
            let item = match role_named(&message.str("sender")) {
                Some(role) => value.message(FORMAT.name, role, json),
                None => value.note(FORMAT.name, json),
            };
            nodes.push(Node {
                id: message.get("uuid").string().unwrap_or_else(|| nodes.len().to_string()),
                parent: message.get("parent_message_uuid").string(),
                items: vec![item.at_time(time(message.get("created_at")))],
            });
        }
        if nodes.iter().any(|node| node.parent.is_some()) {
            nodes.iter_mut().for_each(|node| drop(node.parent.take_if(|parent| parent == ROOT)));
            let current = conversation.get("current_leaf_message_uuid").str();
            input.push_tree(value.at, nodes, current.as_deref())?;
        } else {
            for item in nodes.into_iter().flat_map(|node| node.items) {
                input.push(item)?;
            }
        }
        input.end()?;
    }
    Ok(())
}
