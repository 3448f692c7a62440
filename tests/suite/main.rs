//! Behaviour, through the binary and the library. One test binary keeps the build short.

#[allow(dead_code)]
mod harness;
