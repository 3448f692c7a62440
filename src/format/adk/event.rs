//! One event as a running agent hands it over, and a session as ADK Go reads it.

use std::collections::BTreeMap;

use super::{FORMAT, compaction, messages};
use crate::format::json::{self, Json, Object};
use crate::object::{EntryKind, Record};
use crate::{Error, Result};

/// The members whose own keys are the application's, not ADK's.
const APP_DATA: [&str; 10] = [
    "state",
    "stateDelta",
    "artifactDelta",
    "args",
    "response",
    "customMetadata",
    "partMetadata",
    "agentState",
    "requestedAuthConfigs",
    "requestedToolConfirmations",
];

#[derive(Clone, Debug)]
pub struct Event {
    /// A message, or a note if the event only carries actions.
    pub record: Record,
    /// State keys to raw JSON.
    pub delta: BTreeMap<String, String>,
    /// What its turn is found by.
    pub metadata: BTreeMap<String, String>,
    /// A piece of a streamed reply, which a session does not keep.
    pub is_partial: bool,
}

impl Event {
    pub fn read(text: &str) -> Result<Self> {
        let text = Json::parse(text)?.on_one_line();
        let event = Json::stored(text.as_bytes()).object();
        if !event.get("author").is_string() {
            return Err(Error::invalid(
                "an ADK event is an object with an `author`, and this is not one",
            ));
        }
        let actions = event.get("actions").object();
        let rewind = actions.either("rewind_before_invocation_id", "rewindBeforeInvocationId");
        if !rewind.text().is_empty() || !compaction(&event).0.is_empty() {
            return Err(Error::invalid(
                "an event that rewinds or compacts cannot be appended alone",
            )
            .with_hint("reset or squash the branch instead, or import the whole session"));
        }
        let delta = actions.either("state_delta", "stateDelta").object().0.into_iter();
        let bytes = text.to_string();
        Ok(Self {
            record: match messages(&event).first() {
                Some(first) => Record::message(FORMAT.name, first.role, bytes),
                None => Record::new(FORMAT.name, EntryKind::Note, bytes),
            },
            delta: delta.map(|(key, json)| (key.into_owned(), json.raw().to_owned())).collect(),
            metadata: metadata(&event).collect(),
            is_partial: event.get("partial").is_true(),
        })
    }
}

/// The versions of the artifacts that an event saved, and its invocation.
pub(super) fn metadata(event: &Object) -> impl Iterator<Item = (String, String)> {
    let artifacts = event.get("actions").object().either("artifact_delta", "artifactDelta");
    let versions =
        artifacts.object().0.into_iter().map(|(name, v)| (format!("artifact:{name}"), v));
    let id = Some(event.either("invocation_id", "invocationId")).filter(|id| !id.is_null());
    let all = versions.chain(id.map(|id| ("invocation_id".to_owned(), id)));
    all.map(|(key, json)| (key, json.raw().to_owned()))
}

/// A session in camel case, with its time in whole seconds and its bytes in the standard base64.
pub fn spelled_for_go(session: &str) -> Result<String> {
    json::check_depth(session.as_bytes())?;
    Ok(respell(Json::stored(session.as_bytes())))
}

fn respell(json: Json) -> String {
    if json.is_array() {
        return json::array(json.items().into_iter().map(respell));
    } else if !json.is_object() {
        return json.raw().to_owned();
    }
    json::object(json.object().0.into_iter().map(|(key, value)| {
        let key = camel_case(&key);
        let value = match &*key {
            "lastUpdateTime" => (value.read::<f64>().unwrap_or_default() as i64).to_string(),
            "data" | "thoughtSignature" if value.is_string() => {
                value.raw().replace('-', "+").replace('_', "/")
            }
            key if APP_DATA.contains(&key) => value.raw().to_owned(),
            _ => respell(value),
        };
        (key, value)
    }))
}

fn camel_case(key: &str) -> String {
    let mut words = key.split('_').map(str::chars);
    let first = words.next().into_iter().flatten();
    let capitalized = words
        .flat_map(|mut word| word.next().map(|c| c.to_ascii_uppercase()).into_iter().chain(word));
    first.chain(capitalized).collect()
}
