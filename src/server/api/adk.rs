//! The routes that a session service for Google's Agent Development Kit needs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::Result;
use crate::format::adk;
use crate::report::{PositionJson, raw};
use crate::server::route::Call;

/// An ADK event, in camel case or snake case. It is stored as written, and its state delta is applied.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("type" = "object", "required" = ["author"]))]
#[schemars(example = serde_json::json!({"author": "user", "invocationId": "e-1", "content": {"role": "user", "parts": [{"text": "Hello"}]}}))]
pub struct AdkEvent(Box<RawValue>);

/// An ADK session: `id`, `appName`, `userId`, `lastUpdateTime`, `state` and `events`.
#[derive(Serialize, JsonSchema)]
#[schemars(extend("type" = "object"))]
pub struct AdkSession(Box<RawValue>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Moment {
    /// The session as it was at this turn. By default it is as it is now, shared state included.
    at: Option<String>,
}

pub fn append(call: &Call, AdkEvent(event): AdkEvent) -> Result<PositionJson> {
    let (line, tip) = call.repo.append_adk_event(&adk::Event::read(event.get())?)?;
    PositionJson::new(&call.repo, &line, tip.as_ref(), None)
}

pub fn session(call: &Call, Moment { at }: Moment) -> Result<AdkSession> {
    let session = call.repo.view()?.adk_session(at.as_deref())?;
    Ok(AdkSession(raw(&adk::spelled_for_go(&session)?)))
}
