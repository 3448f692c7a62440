//! The endpoints. A model's is known by how its path ends, since clients disagree on the rest.

use axum::Router;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Path, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::{Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};

use super::Replay;
use super::run::{Run, Wanted};
use super::wire::{self, Body, Endpoint};
use crate::format::json::Json;
use crate::message::Call;
use crate::{Error, ErrorKind, Result};

/// More than any provider takes.
const LARGEST_REQUEST: usize = 128 << 20;

pub fn router(replay: Replay) -> Router {
    Router::new()
        .route("/tool-results", post(result_by_call))
        .route("/tool-results/{*id}", get(result_by_id))
        .fallback(model)
        .layer(DefaultBodyLimit::max(LARGEST_REQUEST))
        .with_state(replay)
}

async fn model(State(replay): State<Replay>, method: Method, uri: Uri, body: Bytes) -> Response {
    respond(replay, move |run| {
        let endpoint = Endpoint::at(&uri).filter(|_| method == Method::POST);
        let unknown = || Error::not_found(format!("{method} {} is not replayed", uri.path()));
        let endpoint = endpoint.ok_or_else(unknown)?;
        let (request, answer) = run.answer(endpoint.provider, &body)?;
        Ok(endpoint.write(&request, &answer))
    })
    .await
}

async fn result_by_id(State(replay): State<Replay>, Path(id): Path<String>) -> Response {
    respond(replay, |run| run.result(&Wanted::Id(id)).map(Body::Json)).await
}

async fn result_by_call(State(replay): State<Replay>, body: Bytes) -> Response {
    respond(replay, move |run| {
        let body = run.incoming(&body)?;
        let call = Json::parse(&body)?.object();
        let nameless = || Error::invalid("expected the `name` and the `arguments` of a call");
        let name = call.get("name").string().ok_or_else(nameless)?;
        let call = Call { id: String::new(), name, arguments: call.get("arguments").text() };
        run.result(&Wanted::Call(call)).map(Body::Json)
    })
    .await
}

async fn respond(
    replay: Replay,
    work: impl FnOnce(&mut Run) -> Result<Body> + Send + 'static,
) -> Response {
    let done = tokio::task::spawn_blocking(move || work(&mut replay.run())).await;
    let (status, body) = match done.unwrap_or_else(|panic| Err(Error::io(panic))) {
        Ok(body) => (StatusCode::OK, body),
        Err(error) => {
            let status = match error.kind() {
                ErrorKind::NotFound => StatusCode::NOT_FOUND,
                ErrorKind::Damaged | ErrorKind::Io => StatusCode::INTERNAL_SERVER_ERROR,
                // Clients would try again after a 409.
                _ => StatusCode::BAD_REQUEST,
            };
            (status, Body::Json(wire::error(status, &format!("convo replay: {error}"))))
        }
    };
    let (kind, text) = match body {
        Body::Json(text) => ("application/json", text),
        Body::Events(text) => ("text/event-stream", text),
    };
    (status, [(CONTENT_TYPE, kind)], [("x-should-retry", "false")], text).into_response()
}
