//! What convo offers over HTTP. This is the only module that is async, and no caller needs to be.

mod listener;
mod origin;

pub use self::listener::{Listener, Running};
