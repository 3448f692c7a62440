//! The secret that keeps the machine's other users out, and the two ways to bear it.

use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};

use super::failure::Failure;
use crate::{Error, Result};

const SHORTEST: usize = 16;

#[derive(Clone)]
pub struct Token(String);

impl Token {
    pub fn random() -> Result<Self> {
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes).map_err(Error::io)?;
        Ok(Self(format!("{:032x}", u128::from_be_bytes(bytes))))
    }

    /// Refuses one that could be guessed, or that a link or a header would have to escape.
    pub fn new(text: &str) -> Result<Self> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-._~".contains(c);
        if text.len() < SHORTEST || !text.chars().all(is_plain) {
            let cause =
                format!("a token is {SHORTEST} or more letters, digits, `-`, `.`, `_` or `~`");
            return Err(Error::usage(cause).with_hint("`openssl rand -hex 16` makes one"));
        }
        Ok(Self(text.to_owned()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Hashes are compared in constant time.
    fn is(&self, given: &str) -> bool {
        blake3::hash(given.as_bytes()) == blake3::hash(self.0.as_bytes())
    }
}

pub async fn in_header(State(token): State<Token>, request: Request) -> Result<Request, Response> {
    let given = request.headers().get(AUTHORIZATION).and_then(|given| given.to_str().ok());
    match given.and_then(|given| given.split_once(' ')) {
        Some((scheme, given)) if scheme.eq_ignore_ascii_case("bearer") && token.is(given) => {
            Ok(request)
        }
        _ => {
            let hint =
                "send `Authorization: Bearer TOKEN`, with the token that `convo serve` printed";
            Err(([(WWW_AUTHENTICATE, "Bearer")], refusal(hint)).into_response())
        }
    }
}

/// Takes the token off the start of the path. Any client can be given a base address, whatever it does
/// with keys and headers.
pub async fn in_path(State(token): State<Token>, mut request: Request) -> Result<Request, Failure> {
    let rest = |uri: &Uri| {
        let path = uri.path_and_query()?.as_str().strip_prefix('/')?;
        let (given, rest) = path.split_at(path.find('/')?);
        rest.parse().ok().filter(|_| token.is(given))
    };
    let hint = "use the whole address that convo printed: its path starts with the token";
    *request.uri_mut() = rest(request.uri()).ok_or_else(|| refusal(hint))?;
    Ok(request)
}

fn refusal(hint: &str) -> Failure {
    Failure::new(StatusCode::UNAUTHORIZED, "the token is missing or wrong").with_hint(hint)
}
