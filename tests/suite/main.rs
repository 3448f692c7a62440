//! Behaviour, through the binary and the library. One test binary keeps the build short.

mod export;
#[allow(dead_code)]
mod harness;
mod messages;
mod providers;
mod validity;
