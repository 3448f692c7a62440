//! The web page. Its files are public and hold nothing of the store. Its data needs the token, and
//! comes from the API and from a few routes that are shaped for this page alone.

mod chat;
mod markdown;
mod tree;

use axum::Router;
use axum::http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use axum::routing::get;

use super::Service;
use super::route::{Call, Nothing, Route, router};
use crate::Result;

/// Only these files may run, and nothing may be loaded from anywhere else.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
    img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

macro_rules! assets {
    ($($name:literal),*) => { [$((concat!("/", $name), include_str!(concat!("assets/", $name)))),*] };
}

pub fn files() -> Router<Service> {
    let assets = assets!(
        "index.html",
        "icon.svg",
        "style.css",
        "actions.js",
        "api.js",
        "chat.js",
        "conversations.js",
        "dom.js",
        "main.js",
        "place.js",
        "tree.js",
        "turn.js"
    );
    assets.into_iter().fold(Router::new(), |router, (path, text)| {
        let (path, media_type) = match path.rsplit('.').next() {
            Some("html") => ("/", "text/html; charset=utf-8"),
            Some("css") => (path, "text/css; charset=utf-8"),
            Some("svg") => (path, "image/svg+xml"),
            _ => (path, "text/javascript; charset=utf-8"),
        };
        let headers = [(CONTENT_TYPE, media_type), (CONTENT_SECURITY_POLICY, POLICY)];
        router.route(path, get(async move || (headers, text)))
    })
}

pub fn data_routes() -> Router<Service> {
    router([
        Route::read("/page/latest", latest_operation),
        Route::read("/page/{rev}/chat", chat::chat),
        Route::read("/page/{rev}/parting", chat::parting),
        Route::read("/page/{rev}/text", chat::editable_text),
        Route::read("/page/{rev}/tree", tree::tree),
    ])
}

/// Only its number, since the page asks twice a second and an import may have moved thousands of refs.
fn latest_operation(call: &Call, _: Nothing) -> Result<Option<u64>> {
    Ok(call.repo.store().journal().next().transpose()?.map(|(number, _)| number))
}
