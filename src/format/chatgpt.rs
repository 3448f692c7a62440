//! ChatGPT's data export. A record is the `message` of one node of a conversation.

use foldhash::HashMap;

use super::json::{Json, Object};
use super::read::{Cut, Header, Input, Item, Node, Reader, Value, time};
use super::{Format, Provider, role_named};
use crate::Result;
use crate::message::{Call, CallResult, Message, Part};
use crate::object::Role;

pub const FORMAT: Format = Format {
    name: "chatgpt",
    view,
    provider: Provider::OpenAi,
    embedded: |_| Json::NULL,
    content: |record| record.get("content").object().either("parts", "text"),
};

pub const READER: Reader = Reader { name: FORMAT.name, detect, read };

/// The keys that hold the text of custom instructions and memories.
const CONTEXT: [&str; 3] = ["user_profile", "user_instructions", "model_set_context"];

/// How many nodes that say nothing may stand between two messages of one reply.
const LONGEST_SILENCE: usize = 16;

pub fn view(record: Json) -> Option<Vec<Message>> {
    let message = record.object();
    let (author, content) = (message.get("author").object(), message.get("content").object());
    let role = role(&author, &content)?;
    let parts = parts(&content);
    Some(vec![match (role, &*message.str("recipient")) {
        (Role::Tool, _) => {
            let (name, is_error) =
                (author.get("name").string(), content.str("content_type") == "system_error");
            Message::result(CallResult { id: String::new(), name, content: parts, is_error })
        }
        (Role::Assistant, tool) if !matches!(tool, "" | "all" | "assistant") => {
            let arguments = parts.iter().filter_map(Part::as_text).collect();
            Message::new(
                role,
                vec![Part::Call(Call { id: String::new(), name: tool.to_owned(), arguments })],
            )
        }
        _ => Message::new(role, parts),
    }])
}

/// Custom instructions and memories are written in the user's or the model's name.
fn role(author: &Object, content: &Object) -> Option<Role> {
    let is_context = content.str("content_type").ends_with("_editable_context");
    if is_context { Some(Role::System) } else { role_named(&author.str("role")) }
}

fn parts(content: &Object) -> Vec<Part> {
    let text = |key: &&str| content.get(key).string().map(Part::Text);
    let mut parts = match &*content.str("content_type") {
        _ if content.has("parts") => {
            content.get("parts").one_or_many().into_iter().filter_map(part).collect()
        }
        "thoughts" => content.get("thoughts").items().into_iter().map(thought).collect(),
        "user_editable_context" | "model_editable_context" => {
            CONTEXT.iter().filter_map(text).collect()
        }
        kind => vec![["text", "result", "content"].iter().find_map(text).unwrap_or_else(|| {
            Part::Opaque { kind: kind.to_owned(), json: content.keeping(|_| true) }
        })],
    };
    parts.retain(|part| part.as_text() != Some(""));
    parts
}

/// An image or a recording is only a pointer to a file that the message does not hold.
fn part(json: Json) -> Option<Part> {
    let part = json.object();
    let opaque = || {
        Some(Part::Opaque { kind: part.get("content_type").string()?, json: json.raw().to_owned() })
    };
    part.get("text").or(json).string().map(Part::Text).or_else(opaque)
}

fn thought(json: Json) -> Part {
    let thought = json.object();
    let text = ["summary", "content"].map(|key| thought.str(key)).join("\n").trim().to_owned();
    Part::thinking(text)
}

fn detect(conversation: &Object) -> bool {
    conversation.get("mapping").is_object()
        && conversation.has_any(&["current_node", "title", "create_time", "conversation_id"])
}

fn read(input: &mut Input) -> Result<()> {
    while let Some(value) = input.next_value()? {
        let conversation = value.json().object();
        if !conversation.get("mapping").is_object() {
            return Err(value.unexpected("a ChatGPT conversation"));
        }
        let id = conversation.either("conversation_id", "id").string();
        input.begin(Header {
            id,
            title: conversation.get("title").string(),
            ..Header::default()
        })?;
        let node = |(id, node): (std::borrow::Cow<str>, Json)| {
            let node = node.object();
            let items = item(&value, node.get("message")).into_iter().collect();
            Node { id: id.into_owned(), parent: node.get("parent").string(), items }
        };
        let mut nodes: Vec<Node> =
            conversation.get("mapping").object().0.into_iter().map(node).collect();
        nodes.sort_by_key(|node| node.items.first().and_then(|item| item.time));
        join_replies(&mut nodes);
        input.push_tree(value.at, nodes, conversation.get("current_node").str().as_deref())?;
        input.end()?;
    }
    Ok(())
}

fn item(value: &Value, json: Json) -> Option<Item> {
    let message = Some(json).filter(|json| json.is_object())?.object();
    let content = message.get("content").object();
    let is_silent = |role: &Role| match role {
        Role::System => parts(&content).is_empty(),
        Role::Assistant => {
            content.str("content_type") == "reasoning_recap"
                || (content.get("parts").raw().len() <= r#"[ "" ]"#.len()
                    && content.has("parts")
                    && parts(&content).is_empty())
        }
        Role::User | Role::Tool => false,
    };
    let item = match role(&message.get("author").object(), &content).filter(|role| !is_silent(role))
    {
        Some(role) => value.message(FORMAT.name, role, json),
        None => value.note(FORMAT.name, json),
    };
    Some(item.at_time(time(message.get("create_time"))))
}

/// Thoughts, text and a call are a message each, but one reply.
fn join_replies(nodes: &mut [Node]) {
    let by_id: HashMap<&str, &Node> = nodes.iter().map(|node| (&*node.id, node)).collect();
    let role = |node: &Node| node.items.first()?.record.kind.role();
    let parent = |node: &&Node| by_id.get(node.parent.as_deref()?).copied();
    let continues = |node: &Node| {
        let mut earlier = std::iter::successors(parent(&node), parent).take(LONGEST_SILENCE);
        role(node) == Some(Role::Assistant) && earlier.find_map(role) == role(node)
    };
    let joined: Vec<usize> = (0..nodes.len()).filter(|&number| continues(&nodes[number])).collect();
    for number in joined {
        nodes[number].items[0].cut = Cut::Joins;
    }
}
