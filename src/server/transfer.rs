//! The routes behind `clone`, `push` and `pull`. Their bodies are as large as a history, so they pass
//! through temporary files.

use std::io::{self, Read, Write};

use axum::Router;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::routing::post;
use futures_util::{StreamExt, stream};

use super::Service;
use super::failure::Failure;
use crate::Error;
use crate::repo::transfer::PATH;

const CHUNK_BYTES: u64 = 256 << 10;

pub fn routes() -> Router<Service> {
    Router::new().route(&format!("{PATH}/{{method}}"), post(answer))
}

async fn answer(
    State(service): State<Service>,
    Path(method): Path<String>,
    body: Body,
) -> Result<Body, Failure> {
    let (mut request, mut chunks) =
        (tempfile::tempfile().map_err(Error::io)?, body.into_data_stream());
    while let Some(chunk) = chunks.next().await {
        request.write_all(&chunk.map_err(Error::invalid)?).map_err(Error::io)?;
    }
    let reply = service.run(move |repo| repo.answer_transfer(&method, request)).await?;
    let next_chunk = move || -> io::Result<_> {
        let mut chunk = Vec::new();
        Ok(((&reply).take(CHUNK_BYTES).read_to_end(&mut chunk)? > 0).then_some(chunk))
    };
    Ok(Body::from_stream(stream::iter(std::iter::from_fn(move || next_chunk().transpose()))))
}
