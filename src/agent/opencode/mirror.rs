//! A transcript for each opencode session: its finished messages, copied from the database to
//! `opencode/ID.jsonl` in the project's store folder, where `purge` reaches them. The database is only
//! read, and the file is only appended to, so that opencode is followed as the other agents are. Taking
//! messages back adds a line that says so.

use std::fs::{DirBuilder, File};
use std::io::Read;
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rusqlite::{Connection, OpenFlags, Params};
use serde_json::json;

use crate::agent::is_within;
use crate::format::json::{self, Json, quote, with};
use crate::format::read::is_file_name;
use crate::repo::{STORE_FOLDER, side_files};
use crate::{Context, Error, Result};

const DATABASE: &str = "opencode.db";
/// How many subagents may stand between a session and its root.
const DEEPEST_NESTING: usize = 32;

pub fn path(project: &Path, session: &str) -> PathBuf {
    project.join(STORE_FOLDER).join(format!("opencode/{session}.jsonl"))
}

/// Updates the transcript of a session or, for a subagent's, of the one that the user started.
pub fn update_root(home: &Path, project: &Path, session: &str) -> Result<(String, PathBuf)> {
    let (database, mut root) = (Database::open(home, project)?, session.to_owned());
    for _ in 0..DEEPEST_NESTING {
        let parent = "SELECT parent_id, '' FROM session WHERE id = ? AND parent_id IS NOT NULL";
        let Some((parent, _)) = database.pairs(parent, [&root])?.pop() else { break };
        root = parent;
    }
    database.update(&root, 0).map(|path| (root, path))
}

pub fn update_project(home: &Path, project: &Path) -> Result<Vec<PathBuf>> {
    if !home.join(DATABASE).exists() {
        return Ok(Vec::new());
    }
    if !project.join(STORE_FOLDER).is_dir() {
        return Err(Error::usage(
            "opencode's sessions are read only into their project's own store",
        )
        .with_hint("`opencode export ID | convo import -` brings one into any other"));
    }
    let database = Database::open(home, project)?;
    let sessions = "SELECT id, directory FROM session WHERE parent_id IS NULL \
        AND EXISTS (SELECT 1 FROM message WHERE session_id = session.id)";
    let sessions = database.pairs(sessions, [])?.into_iter();
    let own = sessions.filter(|(_, folder)| is_within(project, folder));
    own.map(|(id, _)| database.update(&id, 0)).collect()
}

/// The model of the latest prompt in any session, as JSON.
pub fn last_model(home: &Path, project: &Path) -> Option<String> {
    let latest = "SELECT id, data ->> 'model' FROM message WHERE data ->> 'role' = 'user' \
        ORDER BY rowid DESC LIMIT 1";
    Some(Database::open(home, project).ok()?.pairs(latest, []).ok()?.pop()?.1)
}

struct Database<'a> {
    connection: Connection,
    file: PathBuf,
    project: &'a Path,
}

impl<'a> Database<'a> {
    fn open(home: &Path, project: &'a Path) -> Result<Self> {
        let file = home.join(DATABASE);
        let connection = Connection::open_with_flags(&file, OpenFlags::SQLITE_OPEN_READ_ONLY);
        let connection = connection.map_err(Error::io).context(file.display())?;
        Ok(Self { connection, file, project })
    }

    fn pairs(&self, query: &str, parameters: impl Params) -> Result<Vec<(String, String)>> {
        let rows = self.connection.prepare_cached(query).and_then(|mut statement| {
            statement.query_map(parameters, |row| Ok((row.get(0)?, row.get(1)?)))?.collect()
        });
        rows.map_err(Error::io).context(self.file.display())
    }

    fn has(&self, message: &str) -> Result<bool> {
        Ok(!self.pairs("SELECT id, '' FROM message WHERE id = ?", [message])?.is_empty())
    }

    fn update(&self, session: &str, depth: usize) -> Result<PathBuf> {
        if !is_file_name(session) {
            return Err(Error::invalid(format!("{session:.40?} is no id of a session")));
        }
        let path = path(self.project, session);
        self.append(session, &path, depth).context(path.display())?;
        Ok(path)
    }

    fn append(&self, session: &str, path: &Path, depth: usize) -> Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(path.with_file_name(""))?;
        let mut file =
            File::options().read(true).append(true).create(true).mode(0o600).open(path)?;
        file.lock()?;
        let last_line = last_line(&file)?;
        let is_torn = last_line.last().is_some_and(|byte| *byte != b'\n');
        let mut text = String::from(if is_torn { "\n" } else { "" });
        let mut last = Json::stored(last_line.trim_ascii()).get("info").get("id").text();
        if !last_line.is_empty() && !self.has(&last)? {
            let mut kept = standing(&mut file)?;
            let mut first_gone = None;
            while kept.last().map(|id| self.has(id)).transpose()? == Some(false) {
                first_gone = kept.pop();
            }
            text.extend(first_gone.map(|id| format!("{}\n", json!({"revert": {"messageID": id}}))));
            last = kept.pop().unwrap_or_default();
        }
        let later = "SELECT id, data FROM message WHERE session_id = ?1 \
            AND time_created >= coalesce((SELECT time_created FROM message WHERE id = ?2), 0) \
            ORDER BY time_created, id";
        let mut messages = self.pairs(later, [session, &last])?;
        messages.drain(..messages.iter().position(|(id, _)| *id == last).map_or(0, |at| at + 1));
        // A reply is finished once it says so or another has begun, and a prompt once it has its parts.
        let is_reply =
            |data: &str| Json::stored(data.as_bytes()).object().str("role") == "assistant";
        let last_reply = messages.iter().rposition(|(_, data)| is_reply(data));
        for (at, (id, data)) in messages.iter().enumerate() {
            let info = Json::stored(data.as_bytes()).object();
            let parts =
                self.pairs("SELECT id, data FROM part WHERE message_id = ? ORDER BY id", [id])?;
            let is_running = Some(at) == last_reply && !info.get("time").object().has("completed");
            if is_running || (parts.is_empty() && at + 1 == messages.len()) {
                break;
            }
            text += &self.line(session, id, data, &parts, depth)?;
        }
        side_files::append(&self.project.join(STORE_FOLDER), &file, &text)
    }

    /// A message as `opencode export` spells it. Its subagents get their own transcripts first.
    fn line(
        &self,
        session: &str,
        id: &str,
        data: &str,
        parts: &[(String, String)],
        depth: usize,
    ) -> Result<String> {
        let mut written = Vec::new();
        for (part_id, data) in parts {
            let part = Json::stored(data.as_bytes()).object();
            let subagent = part.get("state").get("metadata").get("sessionId").string();
            if let Some(subagent) =
                subagent.filter(|id| part.str("tool") == "task" && id != session)
                && depth < DEEPEST_NESTING
            {
                self.update(&subagent, depth + 1)?;
            }
            let ids = [("id", &**part_id), ("sessionID", session), ("messageID", id)];
            written.push(with(&part, &ids.map(|(key, id)| (key, quote(id)))));
        }
        let ids = [("id", quote(id)), ("sessionID", quote(session))];
        let info = with(&Json::stored(data.as_bytes()).object(), &ids);
        Ok(json::object([("info", info), ("parts", json::array(written))]) + "\n")
    }
}

/// The ids of the messages in a transcript that have not been taken back.
fn standing(file: &mut File) -> Result<Vec<String>> {
    let (mut text, mut ids) = (Vec::new(), Vec::new());
    file.read_to_end(&mut text)?;
    for line in text.split(|byte| *byte == b'\n').map(|line| Json::stored(line).object()) {
        if let Some(reverted) = line.get("revert").get("messageID").string() {
            ids.truncate(ids.iter().rposition(|id| *id == reverted).unwrap_or(usize::MAX));
        }
        ids.extend(line.get("info").get("id").string());
    }
    Ok(ids)
}

fn last_line(file: &File) -> Result<Vec<u8>> {
    let (length, mut wanted) = (file.metadata()?.len(), 16 << 10);
    loop {
        let start = length.saturating_sub(wanted);
        let mut tail = vec![0; (length - start) as usize];
        file.read_exact_at(&mut tail, start)?;
        match memchr::memrchr(b'\n', &tail[..tail.len().saturating_sub(1)]) {
            Some(end) => return Ok(tail.split_off(end + 1)),
            None if start == 0 => return Ok(tail),
            None => wanted *= 4,
        }
    }
}
