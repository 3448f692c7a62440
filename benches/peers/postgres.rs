//! LangGraph checkpoints on PostgreSQL, beside its own `PostgresSaver`.
//!
//! `CONVO_TEST_POSTGRES` names the server, and the `python` on the PATH must have convo's package.
//! `.ci/steps/postgres cargo bench -- postgres` starts a server for the run.

use std::process::Command;

use crate::race::Bench;

pub fn run(_: &Bench) {
    let Some(url) = std::env::var_os("CONVO_TEST_POSTGRES") else {
        return eprintln!("left out, since CONVO_TEST_POSTGRES is not set");
    };
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/python/benchmark_postgres.py");
    assert!(Command::new("python").arg(script).arg(url).status().unwrap().success());
}
