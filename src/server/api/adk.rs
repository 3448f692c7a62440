//! The routes that a session service for Google's Agent Development Kit needs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::Result;
use crate::app::adk::{Point, Session};
use crate::format::adk;
use crate::repo::Line;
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
    let branch = call.part("branch");
    let tip = Session::on(&call.repo, branch).append_or_start(event.get())?;
    PositionJson::new(&call.repo, &Line::Branch(branch.to_owned()), tip.as_ref(), None)
}

pub fn session(call: &Call, Moment { at }: Moment) -> Result<AdkSession> {
    let at = at.as_deref().map_or(Point::Latest, Point::Revision);
    let session = Session::on(&call.repo, call.part("branch")).require(at)?;
    Ok(AdkSession(raw(&adk::spelled_for_go(&session.json)?)))
}
