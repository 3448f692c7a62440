//! What convo offers over HTTP. This is the only module that is async, and no caller needs to be.

mod api;
mod failure;
mod listener;
mod origin;
mod page;
pub mod replay;
mod route;
mod service;
mod tips;
mod token;
mod transfer;

pub use self::api::openapi;
pub use self::listener::{Listener, Running};
pub use self::service::Service;
pub use self::token::Token;
