//! Writes a session of Google's Agent Development Kit. Its own events are copied, and any other
//! message becomes one. A session may be paused or open with a reply, so nothing is repaired.

use super::{Line, RepairKind, Repairs, Transcript, document, gemini, rows};
use crate::format::json::{self, Json, object, quote};
use crate::format::{adk, view};
use crate::message::{CallResult, Message, OpenCalls, Part};
use crate::object::{Role, Time};

/// The names that a session gets unless its branch is called `app/user/id`.
const APP: &str = "convo";
const USER: &str = "user";

/// The author of the replies of another format.
const AGENT: &str = "agent";

pub fn export(transcript: &Transcript, repairs: &mut Repairs) -> String {
    let is_own = |line: &Line| line.record.format == adk::FORMAT.name;
    // Its own events are read only for the calls that another format's results may answer.
    let read = if transcript.lines.iter().all(is_own) { |_: &_| Vec::new() } else { view };
    let views: Vec<Vec<Message>> = transcript.lines.iter().map(|line| read(&line.record)).collect();
    let (mut events, mut open, mut invocation) = (Vec::new(), OpenCalls::default(), 0);
    for (line, messages) in transcript.lines.iter().zip(&views) {
        let is_own = is_own(line);
        if is_own {
            let own = Json::stored(&line.record.bytes).one_or_many();
            events.extend(own.iter().map(|event| event.raw().to_owned()));
        }
        for message in messages {
            message.calls().for_each(|call| open.open(call, line.turn as usize, call));
            let mut parts = Vec::new();
            for part in &message.parts {
                match part {
                    // A response must name its tool.
                    Part::Result(result) => {
                        let name = open.answer(result).map(|call| call.name.clone());
                        let name = name.or(result.name.clone());
                        parts.push(gemini::part(&Part::Result(CallResult {
                            name,
                            ..result.clone()
                        })));
                    }
                    _ if is_own => {}
                    Part::Thinking(_) => repairs.note(RepairKind::ForeignThinking, line.turn, ""),
                    Part::Opaque { kind, .. } => {
                        repairs.note(RepairKind::UnsupportedPart, line.turn, kind)
                    }
                    _ if message.role == Role::System => {
                        repairs.note(RepairKind::UnsupportedPart, line.turn, "system prompt")
                    }
                    _ if part.as_text() == Some("") => {}
                    _ => parts.push(gemini::part(part)),
                }
            }
            if !is_own && !parts.is_empty() {
                invocation += usize::from(message.role == Role::User);
                events.push(event(line, message.role, parts, (invocation, events.len())));
            }
        }
    }
    let [app, user, id] = match transcript.title.splitn(3, '/').collect::<Vec<_>>()[..] {
        [app, user, id] => [app, user, id].map(quote),
        _ => [APP, USER, &transcript.title.replace('/', "-")].map(quote),
    };
    let updated = transcript.lines.iter().filter_map(|line| line.time).max();
    document(object([
        ("id", id),
        ("app_name", app),
        ("user_id", user),
        ("state", object(&transcript.state)),
        ("events", rows(&events)),
        ("last_update_time", seconds(updated)),
    ]))
}

fn event(
    line: &Line,
    role: Role,
    parts: Vec<String>,
    (invocation, number): (usize, usize),
) -> String {
    let author = if role == Role::User { "user" } else { AGENT };
    let role = if role == Role::Assistant { "model" } else { "user" };
    object([
        ("id", quote(&format!("event-{number}"))),
        ("invocation_id", quote(&format!("invocation-{invocation}"))),
        ("author", quote(author)),
        ("timestamp", seconds(line.time)),
        ("content", object([("role", quote(role)), ("parts", json::array(parts))])),
    ])
}

fn seconds(time: Option<Time>) -> String {
    format!("{:.3}", time.map_or(0.0, |time| time.0 as f64 / 1e3))
}
