//! Keeps the pages of other sites away from a server on the user's machine.
//!
//! Such a page can send a request here, but then its `Origin` is not this server. Or it can point its own
//! name at this machine, but then `Host` is that name.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode};

use super::failure::Failure;

pub async fn check(
    State(names): State<Arc<Vec<String>>>,
    request: Request,
) -> Result<Request, Failure> {
    match refusal(request.headers(), &names) {
        Some(cause) => Err(Failure::new(StatusCode::FORBIDDEN, cause)),
        None => Ok(request),
    }
}

fn refusal(headers: &HeaderMap, names: &[String]) -> Option<String> {
    let host = headers.get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let Some(host) = host else { return Some("the request names no host".to_owned()) };
    let name = host.host();
    let is_known = name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
        || name.eq_ignore_ascii_case("localhost")
        || names.iter().any(|known| name.eq_ignore_ascii_case(known));
    if !is_known {
        return Some(format!("this server does not answer to the name {name}"));
    }
    let origin = headers.get(ORIGIN)?.to_str().unwrap_or_default();
    let is_own = origin.split_once("://").is_some_and(|(_, authority)| host == authority);
    (!is_own).then(|| format!("a page from {origin} may not call this server"))
}
