//! What an event's turn is found by, and a session as ADK Go reads it.

use crate::Result;
use crate::format::json::{self, Json, Object};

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
        let key = json::camel_case(&key);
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
