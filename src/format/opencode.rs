//! opencode. A record is one message: its `info` and its `parts`.

use foldhash::HashMap;

use super::json::{Json, Object};
use super::read::{Cut, Header, Input, Item, Place, Reader, Value, is_file_name, time};
use super::{Format, Provider, reply, usage};
use crate::Result;
use crate::message::{Call, CallResult, Media, Message, Part, Signature, Thinking};
use crate::object::{EntryKind, Role};

pub const FORMAT: Format = Format {
    name: "opencode",
    view,
    provider: Provider::OpenAi,
    embedded: |_| Json::NULL,
    content: |record| record.get("parts"),
};

pub const READER: Reader = Reader { name: FORMAT.name, detect, read };

/// The name of a session's branch. An id starts with its time, and ends at random.
pub fn branch(id: &str) -> String {
    format!("{}/{}", FORMAT.name, &id[id.ceil_char_boundary(id.len().saturating_sub(8))..])
}

pub fn view(record: Json) -> Option<Vec<Message>> {
    let message = record.object();
    let info = message.get("info").object();
    let mut parts: Vec<(Object, Json)> =
        message.get("parts").items().into_iter().map(|json| (json.object(), json)).collect();
    // Some exports list the parts in any order. Their ids ascend.
    if parts.iter().all(|(part, _)| part.has("id")) {
        parts.sort_by_key(|(part, _)| part.get("id").raw());
    }
    let (mut said, mut results) = (Vec::new(), Vec::new());
    for (part, json) in &parts {
        if part.str("type") == "step-start" {
            said.append(&mut results);
        }
        let signature = part.get("metadata").get("google").get("thoughtSignature").string();
        said.extend(signature.map(Signature::Gemini).map(Part::signature));
        said.extend(read_part(part, *json));
        results.extend(result(part).map(Part::Result));
    }
    said.append(&mut results);
    match &*info.str("role") {
        "user" => Some(vec![Message::new(Role::User, said)]),
        "assistant" if info.get("summary").is_true() => {
            said.retain(|part| part.as_text().is_some());
            Some(vec![Message::new(Role::User, said)])
        }
        "assistant" => Some(reply::messages(said, usage(info.get("tokens").raw()))),
        _ => None,
    }
}

/// `None` for what the model never sees.
fn read_part(part: &Object, json: Json) -> Option<Part> {
    Some(match &*part.str("type") {
        "text" if part.get("ignored").is_true() || part.str("text").is_empty() => return None,
        "text" => Part::Text(part.get("text").text()),
        "reasoning" => {
            let signature = signature(&part.get("metadata").object());
            Part::Thinking(Thinking { text: part.get("text").text(), signature })
        }
        "tool" => Part::Call(Call {
            id: part.get("callID").text(),
            name: part.get("tool").text(),
            arguments: part.get("state").get("input").text(),
        }),
        "file" => file(part)?,
        "subtask" => Part::Text(part.get("prompt").text()),
        "step-start" | "step-finish" | "snapshot" | "patch" | "agent" | "retry" | "compaction" => {
            return None;
        }
        kind => Part::Opaque { kind: kind.to_owned(), json: json.raw().to_owned() },
    })
}

/// A text file or a folder also stands in the message as text.
fn file(part: &Object) -> Option<Part> {
    let is_repeated = matches!(&*part.str("mime"), "text/plain" | "application/x-directory");
    let media = Media::at(part.get("url").string().filter(|_| !is_repeated)?);
    let (media_type, name) = (part.get("mime").string(), part.get("filename").string());
    Some(Media { media_type, name, ..media }.into())
}

fn signature(metadata: &Object) -> Option<Signature> {
    let (anthropic, openai) = (metadata.get("anthropic").object(), metadata.get("openai").object());
    let signed = anthropic.get("signature").string().map(Signature::Anthropic);
    let redacted = anthropic.get("redactedData").string().map(Signature::AnthropicRedacted);
    let encrypted = openai.get("reasoningEncryptedContent").string();
    let id = openai.get("itemId").string();
    signed.or(redacted).or(encrypted.is_some().then_some(Signature::OpenAi { id, encrypted }))
}

fn result(part: &Object) -> Option<CallResult> {
    let state = part.get("state").object();
    let (text, is_error) = match &*state.str("status") {
        "completed" => (state.get("output"), false),
        "error" => (state.get("error"), true),
        _ => return None,
    };
    let mut content = vec![Part::Text(text.text())];
    content.extend(state.get("attachments").items().iter().filter_map(|one| file(&one.object())));
    Some(CallResult {
        id: part.get("callID").text(),
        name: part.get("tool").string(),
        content,
        is_error,
    })
}

fn detect(value: &Object) -> bool {
    is_session(value) || is_message(value) || value.get("revert").get("messageID").is_string()
}

fn is_session(value: &Object) -> bool {
    value.get("info").get("id").is_string() && value.get("messages").is_array()
}

fn is_message(value: &Object) -> bool {
    value.get("info").get("role").is_string() && value.get("parts").is_array()
}

/// Reads what `opencode export` prints, or the bare array of messages that its server returns.
fn read(input: &mut Input) -> Result<()> {
    let first = input.peek(0)?.filter(|first| !first.opens_array);
    if let Some(id) = first.and_then(|first| first.json().get("info").get("sessionID").string())
        && input.path().ends_with(format!("{id}.jsonl"))
    {
        return read_transcript(input, id);
    }
    while let Some(value) = input.next_value()? {
        let fields = value.json().object();
        let info = fields.get("info").object();
        let mut session = Session::default();
        if is_session(&fields) {
            let (id, title) = (info.get("id").string(), info.get("title").string());
            input.begin(Header {
                id,
                title,
                is_subagent: info.has("parentID"),
                ..Header::default()
            })?;
            for message in fields.get("messages").items() {
                session.push(input, &value, message)?;
            }
            // Messages that were undone stay in the export until the next prompt.
            let revert = info.get("revert").object();
            if let Some(place) =
                session.before.get(&*revert.str("messageID")).filter(|_| !revert.has("partID"))
            {
                input.go_back(*place)?;
            }
        } else if is_message(&fields) {
            input.begin(Header { id: info.get("sessionID").string(), ..Header::default() })?;
            session.push(input, &value, value.json())?;
            while let Some(next) =
                input.peek(0)?.filter(|next| !next.opens_array && is_message(&next.json().object()))
            {
                input.next_value()?;
                session.push(input, &next, next.json())?;
            }
        } else {
            return Err(value.unexpected("an opencode session"));
        }
        input.end()?;
    }
    Ok(())
}

/// Reads a session as it is recorded live: a message a line, and a line for each time that some are undone.
fn read_transcript(input: &mut Input, id: String) -> Result<()> {
    input.begin_transcript(Header {
        branch: Some(branch(&id)),
        id: Some(id),
        ..Header::default()
    })?;
    let mut session = Session::default();
    while let Some(value) = input.next_value()? {
        match value.json().get("revert").get("messageID").str() {
            None => session.push(input, &value, value.json())?,
            Some(first_undone) => {
                input.require_start()?;
                session.before.get(&*first_undone).map_or(Ok(()), |place| input.go_back(*place))?;
            }
        }
    }
    input.end().map(drop)
}

#[derive(Default)]
struct Session {
    /// The place before each message.
    before: HashMap<String, Place>,
    /// The first message that the compaction last asked for will keep.
    first_kept: Option<Place>,
}

impl Session {
    fn push(&mut self, input: &mut Input, value: &Value, message: Json) -> Result<()> {
        let fields = message.object();
        let info = fields.get("info").object();
        let parts: Vec<Object> =
            fields.get("parts").items().into_iter().map(Json::object).collect();
        let here = input.here();
        self.before.insert(info.get("id").text(), here);
        let request = parts.iter().find(|part| part.str("type") == "compaction");
        let item = match (&*info.str("role"), request) {
            (_, Some(request)) => {
                input.require_start()?;
                self.first_kept = self
                    .before
                    .get(&*request.str("tail_start_id"))
                    .copied()
                    .filter(|_| request.has("tail_start_id"));
                value.note(FORMAT.name, message).with_cut(Cut::Leads)
            }
            ("user", _) => value.message(FORMAT.name, Role::User, message),
            ("assistant", _) if !info.get("summary").is_true() => {
                value.message(FORMAT.name, Role::Assistant, message)
            }
            ("assistant", _)
                if !info.has("error")
                    && (info.has("finish") || !info.get("time").get("completed").is_null()) =>
            {
                let kept = self
                    .first_kept
                    .take()
                    .map_or(0, |first| here.messages.saturating_sub(first.messages));
                value.item(FORMAT.name, EntryKind::Compaction { kept }, message)
            }
            _ => value.note(FORMAT.name, message).with_cut(Cut::Leads),
        };
        let mut item = item.at_time(time(info.get("time").get("created")));
        for part in parts.iter().filter(|part| part.str("tool") == "task") {
            link_subagent(input, part, &mut item)?;
        }
        input.push(item).map(drop)
    }
}

/// An export only names a subagent's session. It is linked if it lies beside it, named by its id.
fn link_subagent(input: &mut Input, task: &Object, item: &mut Item) -> Result<()> {
    let id = task.get("state").get("metadata").get("sessionId").string();
    if let Some(id) = id.filter(|id| is_file_name(id)) {
        let path = input.path().with_file_name(&id);
        let path = path.with_added_extension(input.path().extension().unwrap_or("json".as_ref()));
        item.links.extend(input.related(&path)?.map(|tie| tie.link(Some(id))));
    }
    Ok(())
}
