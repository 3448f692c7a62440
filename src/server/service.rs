//! `convo serve`: the API and the web page for one repository, behind one token.

use std::sync::Arc;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::http::header::{self, HeaderName, HeaderValue};
use axum::middleware;
use axum::response::Response;

use super::failure::Failure;
use super::tips::Tips;
use super::token::{self, Token};
use super::{api, page, transfer};
use crate::{Error, Repo, Result};

/// What every reply says to a browser, unless it has its own word on the matter.
const CAUTIONS: [(HeaderName, &str); 4] = [
    (header::CONTENT_SECURITY_POLICY, "default-src 'none'; frame-ancestors 'none'; sandbox"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "no-referrer"),
    (header::CACHE_CONTROL, "no-store"),
];

/// What the handlers share.
#[derive(Clone)]
pub struct Service {
    repo: Arc<Repo>,
    pub(super) tips: Arc<Tips>,
}

impl Service {
    /// The repository's workspace is out of the service's reach.
    pub fn new(repo: &Repo) -> Self {
        let mut repo = repo.without_workspace();
        repo.settings.expect = None;
        repo.release();
        Self { repo: Arc::new(repo), tips: Arc::default() }
    }

    pub fn routes(self, token: &Token) -> Router {
        // One line a group of routes, with the most bytes that a request's body may have.
        let guarded = Router::new()
            .merge(api::routes().layer(DefaultBodyLimit::max(api::LARGEST_BODY)))
            .merge(page::data_routes().layer(DefaultBodyLimit::max(0)))
            .merge(transfer::routes())
            .method_not_allowed_fallback(async || {
                Failure::new(StatusCode::METHOD_NOT_ALLOWED, "this path takes other methods")
            })
            .fallback(async || {
                let hint = "/api/openapi.json lists them; a `/` in a name is written %2F";
                Failure::from(Error::not_found("there is no such path").with_hint(hint))
            })
            .layer(middleware::map_request_with_state(token.clone(), token::in_header));
        guarded.merge(page::files()).layer(middleware::map_response(add_cautions)).with_state(self)
    }

    /// Runs verbs where they may block, then lets other processes at a store that admits one at a time.
    pub(super) async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Repo) -> Result<T> + Send + 'static,
    ) -> Result<T, Failure> {
        let repo = Arc::clone(&self.repo);
        let outcome = tokio::task::spawn_blocking(move || {
            let outcome = work(&repo);
            repo.release();
            outcome
        });
        Ok(outcome.await.map_err(Error::io)??)
    }
}

async fn add_cautions(mut response: Response) -> Response {
    for (name, value) in CAUTIONS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}
