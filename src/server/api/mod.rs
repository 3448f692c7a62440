//! The JSON API: a route for each of the library's verbs. docs/http.md shows it in use.

mod adk;
mod branches;
mod openapi;
mod paging;
mod revision;
mod rewrite;
mod store;
mod turns;

use axum::Router;
use axum::http::Method;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;

pub use self::openapi::openapi;
pub use self::paging::Limit;
pub use self::turns::if_stored;
use super::Service;
use super::route::{Route, router};

pub const LARGEST_BODY: usize = 32 << 20;

pub fn routes() -> Router<Service> {
    let document = async || ([(CONTENT_TYPE, "application/json")], openapi());
    router(table()).route("/api/openapi.json", get(document))
}

#[rustfmt::skip]
fn table() -> Vec<Route> {
    vec![
        Route::read("/api/branches", branches::list)
            .named("listBranches", "List the branches"),
        Route::read("/api/branches/{branch}", branches::status)
            .named("status", "Get a branch's tip, queue and unanswered calls"),
        Route::write("/api/branches/{branch}", branches::fork).by(Method::PUT)
            .named("fork", "Make a branch at a turn of another"),
        Route::write("/api/branches/{branch}", branches::delete).by(Method::DELETE)
            .named("deleteBranch", "Delete a branch, and leave its turns as an abandoned path"),
        Route::write("/api/branches/{branch}/turns", branches::append)
            .named("append", "Make a turn of the queue and new messages; a new name starts a conversation"),
        Route::write("/api/branches/{branch}/queue", branches::queue)
            .named("queue", "Queue messages for the next turn"),
        Route::write("/api/branches/{branch}/reset", branches::reset)
            .named("reset", "Move a branch to another turn, and leave the later ones as an abandoned path"),
        Route::write("/api/branches/{branch}/rewrite", rewrite::rewrite)
            .named("rewrite", "Edit, drop, squash, describe, rebase, cherry-pick or merge"),
        Route::write("/api/branches/{branch}/undo", branches::undo)
            .named("undo", "Take back the latest operation on a branch"),
        Route::write("/api/branches/{branch}/redo", branches::redo)
            .named("redo", "Take back the latest undo"),
        Route::write("/api/branches/{branch}/adk", adk::append)
            .named("appendAdkEvent", "Append an event of Google's Agent Development Kit"),
        Route::read("/api/branches/{branch}/adk", adk::session)
            .named("adkSession", "Get a branch as an ADK session, spelled as ADK Go does"),
        Route::read("/api/turns/{rev}", turns::show)
            .named("show", "Get one turn in full"),
        Route::read("/api/turns/{rev}/log", turns::log)
            .named("log", "List a turn and those before it, newest first"),
        Route::read("/api/turns/{rev}/messages", turns::messages)
            .named("messages", "List the turns through this one with their messages as written, oldest first"),
        Route::read("/api/turns/{rev}/export", turns::export)
            .named("export", "Get what the model would see at a turn, valid to send to a provider"),
        Route::read("/api/turns/{rev}/state", turns::state)
            .named("state", "Get the state at a turn"),
        Route::read("/api/turns/{rev}/diff", turns::diff)
            .named("diff", "List what a turn changed, or how it differs from another"),
        Route::download("/api/turns/{rev}/artifacts/{name}", turns::artifact)
            .named("artifact", "Download an artifact as it was at a turn"),
        Route::write("/api/turns/{rev}/prune", turns::prune)
            .named("prune", "Drop from view the abandoned paths that hold a turn"),
        Route::read("/api/search", store::search)
            .named("search", "List the lines of messages that match"),
        Route::read("/api/operations", store::operations)
            .named("operations", "List the operations, newest first"),
    ]
}
