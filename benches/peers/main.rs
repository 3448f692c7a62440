//! Times whole convo processes beside git, jj and other peers, and prints the tables of docs/performance.md.
//!
//! `cargo bench` runs every section; `cargo bench -- NAME...` runs some. A peer that is not on the PATH
//! is left out. `CONVO_CORPUS` names a folder of real conversations; without it the messages are made up.
//! `CONVO_BIN` names another convo binary to time.

mod commands;
mod files;
mod grep;
mod hooks;
mod import;
mod messages;
mod postgres;
mod race;
mod rewrite;
mod scale;
mod serve;
#[path = "../../tests/suite/served.rs"]
mod served;
mod size;
mod transcript;
mod transfer;
mod turns;

use race::Bench;

type Section = (&'static str, fn(&Bench));

const SECTIONS: &[Section] = &[
    // One line a section.
    ("turns", turns::run),
    ("commands", commands::run),
    ("size", size::run),
    ("scale", scale::run),
    ("grep", grep::run),
    ("import", import::run),
    ("rewrite", rewrite::run),
    ("files", files::run),
    ("serve", serve::run),
    ("hooks", hooks::run),
    ("transfer", transfer::run),
    ("postgres", postgres::run),
];

fn main() {
    let wanted: Vec<String> =
        std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let names: Vec<_> = SECTIONS.iter().map(|(name, _)| *name).collect();
    if let Some(unknown) = wanted.iter().find(|name| !names.contains(&name.as_str())) {
        panic!("there is no section {unknown}; there are {}", names.join(", "));
    }
    for (name, run) in
        SECTIONS.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|w| w == name))
    {
        println!("\n## {name}");
        if *name != "commands" {
            println!("\n| | convo | peers | best peer ÷ convo |\n| --- | --- | --- | --- |");
        }
        run(&Bench::new());
    }
}
