//! Turns a plain function into a route. Its types say how to read the request, how to write the reply,
//! and what the OpenAPI document says of both, so the three cannot drift apart.

use std::collections::HashMap;
use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::extract::rejection::{BytesRejection, PathRejection};
use axum::extract::{Path, Query, State};
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::http::{Method, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, on};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Service;
use super::failure::Failure;
use super::tips::Tips;
use crate::store::StoredCommit;
use crate::{Context, Error, Repo, Result, View, format};

pub struct Route {
    pub method: Method,
    pub path: &'static str,
    pub name: &'static str,
    pub summary: &'static str,
    pub query: Describe,
    pub body: Option<Describe>,
    /// `None` for a download.
    pub reply: Option<Describe>,
    handler: Arc<Handler>,
}

type Handler = dyn Fn(Call, &Uri, &[u8]) -> Result<Response> + Send + Sync;

pub type Describe = fn(&mut SchemaGenerator) -> Schema;

/// What a handler works on.
pub struct Call {
    /// On the path's `{branch}`, if it has one, and held to the query's `expect`.
    pub repo: Repo,
    pub tips: Arc<Tips>,
    path: HashMap<String, String>,
}

/// A query or a body with nothing in it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Nothing {}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Expectation {
    /// Fail with 409, and change nothing, unless the branch is at this commit. `0` is no turns.
    #[schemars(pattern(r"^(0+|[0-9a-f]{8,64})$"))]
    expect: Option<String>,
}

impl Call {
    /// A `{name}` of the route's path.
    pub fn part(&self, name: &str) -> &str {
        &self.path[name]
    }

    /// The turn that the path's `{rev}` names, and a view to read it through.
    pub fn turn(&self) -> Result<(View<'_>, Option<StoredCommit>)> {
        let view = self.repo.view()?;
        view.resolve(self.part("rev")).map(|turn| (view, turn))
    }
}

impl Route {
    /// A `GET`, whose handler takes the query.
    pub fn read<Q: DeserializeOwned + JsonSchema + 'static, R: Serialize + JsonSchema + 'static>(
        path: &'static str,
        handler: fn(&Call, Q) -> Result<R>,
    ) -> Self {
        let route = Self::new(path, move |call, uri, _| json(&handler(&call, query(uri)?)?));
        Self { query: Q::json_schema, reply: Some(SchemaGenerator::subschema_for::<R>), ..route }
    }

    /// A `POST`, whose handler takes the body.
    pub fn write<
        B: DeserializeOwned + JsonSchema + 'static,
        R: Serialize + JsonSchema + 'static,
    >(
        path: &'static str,
        handler: fn(&Call, B) -> Result<R>,
    ) -> Self {
        let route = Self::new(path, move |mut call, uri, bytes| {
            call.repo.settings.expect = query::<Expectation>(uri)?.expect;
            json(&handler(&call, body(bytes)?)?)
        });
        let has_body = B::schema_id() != Nothing::schema_id();
        Self {
            method: Method::POST,
            query: Expectation::json_schema,
            body: has_body.then_some(SchemaGenerator::subschema_for::<B>),
            reply: Some(SchemaGenerator::subschema_for::<R>),
            ..route
        }
    }

    /// A `GET` of bytes, which a browser saves and never shows.
    pub fn download(path: &'static str, handler: fn(&Call) -> Result<Bytes>) -> Self {
        Self::new(path, move |call, uri, _| {
            query::<Nothing>(uri)?;
            Ok(([(CONTENT_DISPOSITION, "attachment")], handler(&call)?).into_response())
        })
    }

    pub fn by(self, method: Method) -> Self {
        Self { method, ..self }
    }

    /// Gives the OpenAPI document the operation's id and summary.
    pub fn named(self, name: &'static str, summary: &'static str) -> Self {
        Self { name, summary, ..self }
    }

    fn new(
        path: &'static str,
        handler: impl Fn(Call, &Uri, &[u8]) -> Result<Response> + Send + Sync + 'static,
    ) -> Self {
        let (method, query, handler) = (Method::GET, Nothing::json_schema, Arc::new(handler));
        Self { method, path, name: "", summary: "", query, body: None, reply: None, handler }
    }
}

pub fn router(routes: impl IntoIterator<Item = Route>) -> Router<Service> {
    routes.into_iter().fold(Router::new(), |router, Route { method, path, handler, .. }| {
        let answer = move |State(service): State<Service>,
                           path: Result<Path<HashMap<String, String>>, PathRejection>,
                           uri: Uri,
                           body: Result<Bytes, BytesRejection>| async move {
            let Path(mut path) =
                path.map_err(|error| Failure::new(error.status(), error.body_text()))?;
            let body = body.map_err(|error| Failure::new(error.status(), error.body_text()))?;
            // As in a revision, `42@` is the branch `42`.
            if let Some(name) = path.get_mut("branch").filter(|name| name.ends_with('@')) {
                name.pop();
            }
            let tips = Arc::clone(&service.tips);
            let work = move |repo: &Repo| {
                let repo = path.get("branch").map_or_else(|| repo.clone(), |name| repo.on(name));
                handler(Call { repo, tips, path }, &uri, &body)
            };
            service.run(work).await.map_err(Failure::hinting_at_routes)
        };
        let method = MethodFilter::try_from(method).expect("routes have the usual methods");
        router.route(path, on(method, answer))
    })
}

fn query<Q: DeserializeOwned>(uri: &Uri) -> Result<Q> {
    Ok(Query::try_from_uri(uri).map_err(|error| malformed("the query", &error))?.0)
}

/// Whatever the request calls its content, it is read as a JSON object.
fn body<B: DeserializeOwned>(bytes: &[u8]) -> Result<B> {
    let text = format::decode(if bytes.is_empty() { b"{}" } else { bytes }).context("the body")?;
    if !text.trim_start().starts_with('{') {
        return Err(Error::usage("the body is not a JSON object"));
    }
    Ok(axum::Json::from_bytes(text.as_bytes()).map_err(|error| malformed("the body", &error))?.0)
}

/// A rejection's own words are about Rust's types. Its source names the key, and what is wrong with it.
fn malformed(part: &str, rejection: &dyn std::error::Error) -> Error {
    Error::usage(format!("{part}: {}", rejection.source().unwrap_or(rejection)))
}

fn json(reply: &impl Serialize) -> Result<Response> {
    let mut bytes = serde_json::to_vec(reply)?;
    bytes.push(b'\n');
    Ok(([(CONTENT_TYPE, "application/json")], bytes).into_response())
}
