//! The files of Gemini CLI: a session as one document or as a journal, and saved checkpoints.

use std::path::Path;

use super::journal::Journal;
use super::{FORMAT, branch};
use crate::Result;
use crate::format::json::{Json, Object};
use crate::format::read::{Header, Input, Item, Reader, Value, is_file_name};
use crate::format::{gemini, role};

pub const READER: Reader = Reader { name: FORMAT.name, detect, read };

/// The keys of the journal's records that change earlier ones.
const CHANGES: [&str; 3] = ["$set", "$patch", "$rewindTo"];

fn detect(value: &Object) -> bool {
    is_header(value) || is_entry(value) || value.get("clientHistory").is_array()
}

fn is_header(value: &Object) -> bool {
    value.has("sessionId") && (value.has("projectHash") || value.has("startTime"))
}

fn is_entry(value: &Object) -> bool {
    let is_typed = matches!(&*value.str("type"), "user" | "gemini" | "info" | "warning" | "error");
    (is_typed && value.has("id") && value.has("content") && !value.has("role"))
        || value.has_any(&CHANGES)
}

fn read(input: &mut Input) -> Result<()> {
    while let Some(first) = input.peek(0)? {
        let fields = first.json().object();
        let is_native = input.path().parent().is_some_and(|folder| folder.ends_with("chats"));
        let header = Header {
            id: fields.get("sessionId").string(),
            branch: fields.get("sessionId").str().filter(|_| is_native).map(|id| branch(&id)),
            title: fields.get("summary").string(),
            is_subagent: fields.str("kind") == "subagent",
            ..Header::default()
        };
        let is_continued = input.peek(1)?.is_some_and(|next| is_entry(&next.json().object()));
        let mut journal = Journal::default();
        if fields.has("messages") && !is_continued {
            input.begin(header)?;
            input.next_value()?;
            journal.replay(input, &first)?;
        } else if is_header(&fields) || is_entry(&fields) || is_continued {
            input.begin_transcript(header)?;
            while let Some(value) = input.next_value()? {
                journal.replay(input, &value)?;
            }
        } else {
            read_checkpoint(input, &first)?;
            continue;
        }
        let (mut nodes, current) = journal.into_tree();
        for item in nodes.iter_mut().flat_map(|node| &mut node.items) {
            link_subagents(input, &fields.str("sessionId"), item)?;
        }
        input.push_tree(first.at, nodes, Some(&current))?;
        input.end()?;
    }
    Ok(())
}

/// A subagent's session is the file `SESSION/AGENT.jsonl` beside its parent's.
fn link_subagents(input: &mut Input, session: &str, item: &mut Item) -> Result<()> {
    let (Some(folder), bytes) = (input.path().parent(), item.record.bytes.clone()) else {
        return Ok(());
    };
    let calls = Json::stored(&bytes).get("toolCalls").items().into_iter();
    for agent in calls.filter_map(|call| call.get("agentId").string()) {
        if is_file_name(session) && is_file_name(&agent) {
            let name = Path::new(session).join(format!("{agent}.jsonl"));
            input.keep_related(folder, &name)?;
            item.links.extend(input.related(&folder.join(name))?.map(|tie| tie.link(Some(agent))));
        }
    }
    Ok(())
}

/// A checkpoint holds the API's own contents: under a key, or in early versions as a bare array.
fn read_checkpoint(input: &mut Input, first: &Value) -> Result<()> {
    input.begin(Header::default())?;
    while let Some(value) = input.next_value()? {
        let json = value.json();
        for content in json.object().either("clientHistory", "history").or(json).one_or_many() {
            let content = content.get("content").or(content);
            if !content.get("parts").is_array() {
                return Err(first.unexpected("a Gemini CLI session"));
            }
            let format = gemini::FORMAT.name;
            input.push(value.message(format, role(format, content.raw().as_bytes()), content))?;
        }
    }
    input.end().map(drop)
}
