//! `convo serve`: the API and the web page for one repository, behind one token.

use std::sync::Arc;

use axum::Router;
use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::StatusCode;
use axum::http::header::{self, HeaderName, HeaderValue};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};

use super::failure::Failure;
use super::tips::Tips;
use super::{api, page, transfer};
use crate::{Error, Repo, Result};

const SHORTEST_TOKEN: usize = 16;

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

/// The secret that a request must bear.
#[derive(Clone)]
pub struct Token(String);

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
            .layer(middleware::from_fn_with_state(blake3::hash(token.0.as_bytes()), check_token));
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

impl Token {
    pub fn random() -> Result<Self> {
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes).map_err(Error::io)?;
        Ok(Self(format!("{:032x}", u128::from_be_bytes(bytes))))
    }

    /// Refuses one that could be guessed, or that a link or a header would have to escape.
    pub fn new(text: &str) -> Result<Self> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-._~".contains(c);
        if text.len() < SHORTEST_TOKEN || !text.chars().all(is_plain) {
            let cause = format!(
                "a token is {SHORTEST_TOKEN} or more letters, digits, `-`, `.`, `_` or `~`"
            );
            return Err(Error::usage(cause).with_hint("`openssl rand -hex 16` makes one"));
        }
        Ok(Self(text.to_owned()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// Hashes are compared in constant time.
async fn check_token(State(token): State<blake3::Hash>, request: Request, next: Next) -> Response {
    let given = request.headers().get(header::AUTHORIZATION).and_then(|given| given.to_str().ok());
    match given.and_then(|given| given.split_once(' ')) {
        Some((scheme, given))
            if scheme.eq_ignore_ascii_case("bearer") && blake3::hash(given.as_bytes()) == token =>
        {
            next.run(request).await
        }
        _ => {
            let failure = Failure::new(StatusCode::UNAUTHORIZED, "the token is missing or wrong")
                .with_hint(
                    "send `Authorization: Bearer TOKEN`, with the token that `convo serve` printed",
                );
            ([(header::WWW_AUTHENTICATE, "Bearer")], failure).into_response()
        }
    }
}

async fn add_cautions(mut response: Response) -> Response {
    for (name, value) in CAUTIONS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}
