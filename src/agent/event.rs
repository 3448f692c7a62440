//! What a hook is told. All the agents spell it alike, but for the names of their events.

use std::path::PathBuf;

use super::Agent;
use crate::format::json::Json;
use crate::message::Call;
use crate::repo::Process;
use crate::{Context, Error, Result};

const LONGEST_SESSION_ID: usize = 100;

/// What one of an agent's events means.
#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Prompt,
    BeforeCall,
    AfterCall,
    Idle,
    End,
}

/// A point in a session at which to record.
#[derive(Clone, Debug)]
pub enum Moment {
    Prompt(String),
    BeforeCall(Call),
    /// With the call's id.
    AfterCall(String),
    /// The agent has answered, or been interrupted.
    Idle,
    End,
    /// Another agent is about to take a snapshot, and what has changed so far is this one's work.
    MidCall,
    /// No hook has fired, but the transcript has grown.
    CatchUp,
}

#[derive(Clone, Debug)]
pub struct Event {
    pub(super) session: String,
    pub(super) transcript: Option<PathBuf>,
    pub(super) moment: Moment,
    /// It comes from a subagent of the session.
    pub(super) is_nested: bool,
    /// The agent's working folder.
    pub folder: Option<PathBuf>,
    /// The agent's process, which the caller fills in.
    pub process: Option<Process>,
}

impl Moment {
    pub fn is_call(&self) -> bool {
        matches!(self, Self::BeforeCall(_) | Self::AfterCall(_))
    }
}

impl Agent {
    /// Reads a hook's standard input. `None` for an event that is no reason to record.
    pub fn event(&self, input: &[u8]) -> Result<Option<Event>> {
        let input = String::from_utf8_lossy(input);
        let fields = Json::parse(input.trim()).context("the hook's input")?.object();
        let session = fields.get("session_id").text();
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
        if !(1..=LONGEST_SESSION_ID).contains(&session.len()) || !session.bytes().all(is_plain) {
            let cause = format!("the hook's input has no usable session_id: {session:.40?}");
            return Err(Error::invalid(cause));
        }
        let name = fields.str("hook_event_name");
        let Some((_, kind)) = self.events.iter().find(|(known, _)| *known == name) else {
            return Ok(None);
        };
        // Where calls have no ids, the tool's name has to do.
        let id = fields.get("tool_use_id").or(fields.get("tool_name")).text();
        let moment = match kind {
            Kind::Prompt => Moment::Prompt(fields.get("prompt").text()),
            Kind::BeforeCall => {
                let (name, arguments) = (fields.get("tool_name"), fields.get("tool_input"));
                Moment::BeforeCall(Call { id, name: name.text(), arguments: arguments.text() })
            }
            Kind::AfterCall => Moment::AfterCall(id),
            Kind::Idle => Moment::Idle,
            Kind::End => Moment::End,
        };
        let path =
            |key| fields.get(key).string().filter(|path| !path.is_empty()).map(PathBuf::from);
        let is_nested = fields.has("agent_id");
        let transcript = path("transcript_path").filter(|_| !is_nested);
        Ok(Some(Event {
            session,
            transcript,
            moment,
            is_nested,
            folder: path("cwd"),
            process: None,
        }))
    }
}
