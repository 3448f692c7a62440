//! pi. A record is one entry of a session file.

use foldhash::HashMap;

use super::json::{Json, Object};
use super::read::{Cut, Fork, Header, Input, Item, Place, Reader, Value, is_file_name, time};
use super::{Format, Provider, parts, parts_as_written, usage};
use crate::Result;
use crate::message::{Call, CallResult, Media, Message, Part, Signature};
use crate::object::{EntryKind, Role};

pub const FORMAT: Format = Format {
    name: "pi",
    view,
    provider: Provider::OpenAi,
    embedded: |_| Json::NULL,
    content: |record| record.get("message").or(record).object().either("content", "summary"),
};

pub const READER: Reader = Reader { name: FORMAT.name, detect, read };

pub fn view(record: Json) -> Option<Vec<Message>> {
    let entry = record.object();
    let message = if entry.has("message") { entry.get("message").object() } else { entry };
    let content = || parts(message.get("content"), block);
    Some(vec![match &*message.either("role", "type").str()? {
        "user" | "custom" | "hookMessage" | "custom_message" => Message::new(Role::User, content()),
        "assistant" => reply(&message),
        "toolResult" => Message::result(CallResult {
            id: call_id(message.get("toolCallId")),
            name: message.get("toolName").string(),
            content: content(),
            is_error: message.get("isError").is_true(),
        }),
        "system" => {
            let sections = message.get("sections").object().0.into_iter();
            let mut parts = content();
            parts.extend(sections.filter_map(|(_, text)| text.string()).map(Part::Text));
            parts.retain(|part| part.as_text() != Some(""));
            Message::new(Role::System, parts)
        }
        "bashExecution" => {
            let (command, output) = (message.str("command"), message.str("output"));
            let failure = message.get("exitCode").u64().filter(|&code| code != 0);
            let failure = failure.map(|code| format!("\n(exit code {code})")).unwrap_or_default();
            Message::text(Role::User, format!("$ {command}\n{output}{failure}"))
        }
        _ => Message::text(Role::User, message.get("summary").string()?),
    }])
}

fn reply(message: &Object) -> Message {
    let mut parts = Vec::new();
    for (mut part, json) in parts_as_written(message.get("content"), block) {
        match (&mut part, signature(message, &json.object())) {
            (Part::Thinking(thinking), signature) => thinking.signature = signature,
            (_, Some(signature @ Signature::Gemini(_))) => parts.push(Part::signature(signature)),
            _ => {}
        }
        parts.push(part);
    }
    Message { role: Role::Assistant, parts, usage: usage(message.get("usage").raw()) }
}

fn block(block: &Object) -> Option<Part> {
    Some(match &*block.str("type") {
        "text" => Part::Text(block.get("text").string()?),
        "image" => {
            Media::base64(block.get("mimeType").string(), block.get("data").string()?).into()
        }
        "thinking" => Part::thinking(block.get("thinking").text()),
        "toolCall" => Part::Call(Call {
            id: call_id(block.get("id")),
            name: block.get("name").text(),
            arguments: block.get("arguments").text(),
        }),
        _ => return None,
    })
}

/// For the Responses API pi joins a call's id to that of its item.
fn call_id(id: Json) -> String {
    id.text().split('|').next().unwrap_or_default().to_owned()
}

/// One key holds any provider's signature, so the message must say whose it is.
fn signature(message: &Object, block: &Object) -> Option<Signature> {
    let signature = block.either("thinkingSignature", "thoughtSignature");
    let signature = signature.string().filter(|signature| !signature.is_empty())?;
    let api = message.str("api");
    if api.ends_with("-responses") {
        let item = Json::parse(&signature).ok()?.object();
        let (id, encrypted) = (item.get("id").string(), item.get("encrypted_content").string());
        return Some(Signature::OpenAi { id, encrypted });
    }
    match (&*message.str("provider"), block.get("redacted").is_true()) {
        ("anthropic", false) => Some(Signature::Anthropic(signature)),
        ("anthropic", true) => Some(Signature::AnthropicRedacted(signature)),
        _ => (api.starts_with("google-") && message.str("model").contains("gemini"))
            .then_some(Signature::Gemini(signature)),
    }
}

fn detect(entry: &Object) -> bool {
    match &*entry.str("type") {
        "session" => entry.has("id") && (entry.has("cwd") || entry.has("version")),
        "message" => entry.get("message").get("role").is_string(),
        "compaction" | "branch_summary" => entry.get("summary").is_string(),
        "custom_message" => entry.has("customType"),
        _ => false,
    }
}

fn read(input: &mut Input) -> Result<()> {
    let Some(first) = input.peek(0)? else { return Ok(()) };
    let fields = first.json().object();
    if !detect(&fields) && !fields.has("type") {
        return Err(first.unexpected("a pi session"));
    }
    let id = fields.get("id").string().filter(|_| fields.str("type") == "session");
    let forked_from = origin(input, &fields)?;
    input.begin_transcript(Header { id, forked_from, ..Header::default() })?;
    let mut entries = Entries::default();
    while let Some(value) = input.next_value()? {
        entries.push(input, &value)?;
    }
    input.end().map(drop)
}

/// A fork names its origin by a path that may be another machine's, so it is looked for beside it.
fn origin(input: &mut Input, header: &Object) -> Result<Option<Fork>> {
    let path = header.either("parentSession", "branchedFrom").text();
    let Some(name) = path.rsplit(['/', '\\']).next().filter(|name| is_file_name(name)) else {
        return Ok(None);
    };
    let origin = input.related(&input.path().with_file_name(name))?;
    Ok(origin.and_then(|origin| origin.id).map(|id| Fork { id, after: None }))
}

/// The entries so far. Version 1 names them by their number in the file, and later ones by id.
#[derive(Default)]
struct Entries {
    /// The places before and after each.
    places: Vec<(Place, Place)>,
    numbers: HashMap<String, usize>,
}

impl Entries {
    fn push(&mut self, input: &mut Input, value: &Value) -> Result<()> {
        let entry = value.json().object();
        // Reading may go on from the middle of a file, with an entry whose parent is imported.
        if !self.places.is_empty() && entry.has_key("parentId") {
            match (entry.get("parentId").str(), self.find(entry.get("parentId"))) {
                (None, _) => {
                    input.require_start()?;
                    input.go_back(Place::START)?;
                }
                (_, Some((_, after))) => input.go_back(after)?,
                (Some(parent), None) => {
                    input.require_start()?;
                    input.warn(value.at, format_args!("the parent {parent:?} is missing"));
                }
            }
        }
        let before = input.here();
        let item = match &*entry.str("type") {
            "session" => None,
            "compaction" => {
                input.require_start()?;
                let by_number = entry
                    .get("firstKeptEntryIndex")
                    .read()
                    .and_then(|number: usize| self.places.get(number));
                let first = self.find(entry.get("firstKeptEntryId")).or(by_number.copied());
                let kept =
                    first.map_or(0, |(first, _)| before.messages.saturating_sub(first.messages));
                Some(value.item(FORMAT.name, EntryKind::Compaction { kept }, value.json()))
            }
            _ => Some(item(value, &entry)),
        };
        if let Some(item) = item {
            input.push(item.at_time(time(entry.get("timestamp"))))?;
        }
        self.numbers.extend(entry.get("id").string().map(|id| (id, self.places.len())));
        self.places.push((before, input.here()));
        Ok(())
    }

    fn find(&self, id: Json) -> Option<(Place, Place)> {
        self.numbers.get(&*id.str()?).map(|&number| self.places[number])
    }
}

fn item(value: &Value, entry: &Object) -> Item {
    let message = entry.get("message").object();
    let said = |role: Role| value.message(FORMAT.name, role, value.json());
    match &*message.get("role").or(entry.get("type")).str().unwrap_or_default() {
        "system" => said(Role::System),
        "user" => said(Role::User),
        "bashExecution" if !message.get("excludeFromContext").is_true() => said(Role::User),
        "assistant" => said(Role::Assistant),
        "toolResult" => said(Role::Tool),
        "custom" if entry.has("message") => said(Role::User).injected().with_cut(Cut::Leads),
        "hookMessage" | "custom_message" | "branch_summary" => {
            said(Role::User).injected().with_cut(Cut::Leads)
        }
        _ => value.note(FORMAT.name, value.json()),
    }
}
