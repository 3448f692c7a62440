//! Claude Code transcripts: one session a file, with its subagents inline or in files of their own.

use std::collections::VecDeque;
use std::path::Path;

use foldhash::HashMap;
use memchr::memmem;

use super::thread::Thread;
use super::{FORMAT, branch};
use crate::Result;
use crate::format::json::Object;
use crate::format::read::{Fork, Header, Input, Reader, Value, file_name, is_file_name};

pub const READER: Reader = Reader { name: FORMAT.name, detect, read };

/// How far to look for the first record of the tree, and for a parent that was written after its child.
const LOOKAHEAD: usize = 64;

/// Records outside the tree, each with a key that it has. A file may hold nothing else.
const OUTSIDE_THE_TREE: [(&str, &str); 3] =
    [("summary", "leafUuid"), ("file-history-snapshot", "messageId"), ("last-prompt", "leafUuid")];

fn detect(record: &Object) -> bool {
    let kind = record.str("type");
    let is_outside = |(name, key): &(&str, &str)| kind == *name && record.has(key);
    !kind.is_empty()
        && (record.has_key("parentUuid")
            || record.has("sessionId")
            || OUTSIDE_THE_TREE.iter().any(is_outside))
}

fn read(input: &mut Input) -> Result<()> {
    let (header, session) = identify(input)?;
    input.begin_transcript(header)?;
    let mut reading =
        Reading { main: Thread::new(input.is_partial()), session, ..Reading::default() };
    while let Some(value) = input.next_value()? {
        reading.take(input, value)?;
    }
    while let Some(held) = reading.held.pop_front() {
        reading.add(input, &held.value, &held.value.json().object())?;
    }
    reading.link_sidechains(input)?;
    keep_sidecars(input, &reading.session)?;
    input.end().map(drop)
}

/// What the head of a file says of it.
#[derive(Default)]
struct Session {
    id: String,
    /// What the branches of its subagents start with.
    branch: String,
    /// The file is a subagent's, so being in a sidechain sets no record apart.
    is_agent: bool,
}

fn identify(input: &mut Input) -> Result<(Header, Session)> {
    let (mut id, mut agent, mut forked_from) = (None, None, None);
    let stem = file_name(&input.path().with_extension(""));
    for skip in 0..LOOKAHEAD {
        let Some(value) = input.peek(skip)? else { break };
        let record = value.json().object();
        id = id.or(record.get("sessionId").string());
        if record.has("uuid") {
            let named =
                record.get("agentId").string().or(stem.strip_prefix("agent-").map(str::to_owned));
            agent = named.filter(|_| record.get("isSidechain").is_true());
            forked_from = record.get("forkedFrom").get("sessionId").string();
            break;
        }
    }
    // A resumed session starts with copies of records that still name the old one.
    let id = Some(stem.clone()).filter(|stem| is_uuid(stem)).or(id);
    let folder = input.path().parent().filter(|folder| folder.ends_with("subagents"));
    let known_as =
        if agent.is_some() { folder.and_then(Path::parent).map(file_name) } else { Some(stem) };
    let native = id.as_deref().map(branch);
    // A hidden name is a temporary file's.
    let given = known_as.filter(|name| !is_uuid(name) && !name.starts_with('.'));
    let session = Session {
        id: id.clone().unwrap_or_default(),
        branch: given.clone().or(native.clone()).unwrap_or_default(),
        is_agent: agent.is_some(),
    };
    let header = match &agent {
        Some(agent) => session.subagent(agent),
        None => Header {
            id,
            branch: native.filter(|_| given.is_none()),
            forked_from: forked_from.map(|id| Fork { id, after: None }),
            ..Header::default()
        },
    };
    Ok((header, session))
}

impl Session {
    fn subagent(&self, agent: &str) -> Header {
        Header {
            id: Some(format!("{}/agent-{agent}", self.id)),
            branch: Some(format!("{}/agent-{agent}", self.branch)),
            ..Header::default()
        }
    }
}

fn is_uuid(text: &str) -> bool {
    let mut groups = text.split('-');
    groups.clone().map(str::len).eq([8, 4, 4, 4, 12])
        && groups.all(|group| group.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

/// A record that waits for its parent.
struct Held {
    value: Value,
    uuid: String,
    parent: String,
}

#[derive(Default)]
struct Reading {
    session: Session,
    main: Thread,
    held: VecDeque<Held>,
    /// The inline subagents of the open turn, and which of them each record belongs to.
    sidechains: Vec<Vec<Value>>,
    sidechain_of: HashMap<String, usize>,
}

impl Reading {
    fn take(&mut self, input: &mut Input, value: Value) -> Result<()> {
        let record = value.json().object();
        let (uuid, parent) = (record.str("uuid"), record.str("parentUuid"));
        if record.get("isSidechain").is_true() && !self.session.is_agent {
            let number = self.sidechain_of.get(&*parent).copied().unwrap_or(self.sidechains.len());
            self.sidechains.resize(self.sidechains.len().max(number + 1), Vec::new());
            self.sidechains[number].push(value.clone());
            self.sidechain_of.insert(uuid.into_owned(), number);
            return Ok(());
        }
        if self.held.is_empty() && (parent.is_empty() || self.main.has(&parent)) {
            return self.add(input, &value, &record);
        }
        self.held.push_back(Held {
            uuid: uuid.into(),
            parent: parent.into(),
            value: value.clone(),
        });
        while let Some(held) = self.next_ready(input)?.and_then(|at| self.held.remove(at)) {
            self.add(input, &held.value, &held.value.json().object())?;
        }
        Ok(())
    }

    /// The first held record whose parent is not yet to come, or else one of a cycle.
    fn next_ready(&self, input: &mut Input) -> Result<Option<usize>> {
        let mut is_waiting = false;
        for (at, Held { parent, .. }) in self.held.iter().enumerate() {
            if parent.is_empty() || self.main.has(parent) {
                return Ok(Some(at));
            }
            if !self.held.iter().any(|other| other.uuid == *parent) {
                if !is_ahead(input, parent)? {
                    return Ok(Some(at));
                }
                is_waiting = true;
            }
        }
        Ok((!self.held.is_empty() && (!is_waiting || self.held.len() > LOOKAHEAD)).then_some(0))
    }

    fn add(&mut self, input: &mut Input, value: &Value, record: &Object) -> Result<()> {
        let meaning = self.main.meaning(value, record);
        if meaning.ends_turn() {
            self.link_sidechains(input)?;
        }
        self.main.add(input, meaning, record)?;
        let result = record.get("toolUseResult");
        let names_agent = memmem::find(result.raw().as_bytes(), b"\"agentId\"").is_some();
        let agent = names_agent.then(|| result.get("agentId").string()).flatten();
        if let Some(name) = agent.map(|id| format!("agent-{id}")).filter(|name| is_file_name(name))
        {
            let (path, file) = (input.path(), format!("{name}.jsonl"));
            for path in
                [path.with_extension("").join("subagents").join(&file), path.with_file_name(&file)]
            {
                if let Some(subagent) = input.related(&path)? {
                    input.link_subagent(Some(name), &subagent);
                    break;
                }
            }
        }
        Ok(())
    }

    fn link_sidechains(&mut self, input: &mut Input) -> Result<()> {
        self.sidechain_of.clear();
        for values in self.sidechains.drain(..) {
            let agent = format!("{:.8}", values[0].json().get("uuid").text());
            input.begin(self.session.subagent(&agent))?;
            let mut thread = Thread::new(false);
            for value in &values {
                let record = value.json().object();
                let meaning = thread.meaning(value, &record);
                thread.add(input, meaning, &record)?;
            }
            let subagent = input.end()?;
            input.link_subagent(Some(format!("agent-{agent}")), &subagent);
        }
        Ok(())
    }
}

fn is_ahead(input: &mut Input, uuid: &str) -> Result<bool> {
    for skip in 0..LOOKAHEAD {
        let Some(value) = input.peek(skip)? else { break };
        if memmem::find(&value.bytes, uuid.as_bytes()).is_some()
            && value.json().object().str("uuid") == uuid
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Keeps all in the session's own folder: subagents, and tool results too long for the transcript.
fn keep_sidecars(input: &mut Input, session: &Session) -> Result<()> {
    let folder = input.path().with_extension("");
    // A folder that only happens to share the name of a renamed transcript is none of its business.
    let is_own = file_name(&folder) == session.id
        || ["subagents", "tool-results"].iter().any(|kind| folder.join(kind).is_dir());
    if input.wants_sidecars() && is_own {
        for entry in walkdir::WalkDir::new(&folder).sort_by_file_name().into_iter().flatten() {
            let name = entry.path().strip_prefix(&folder).expect("it was found in the folder");
            if name.starts_with("subagents")
                && name.extension().is_some_and(|extension| extension == "jsonl")
            {
                input.keep_related(&folder, name)?;
            } else {
                input.keep(&folder, name)?;
            }
        }
    }
    Ok(())
}
