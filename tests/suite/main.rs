//! Behaviour, through the binary and the library. One test binary keeps the build short.

mod agents;
mod apps;
mod culprits;
mod damage;
mod dataset;
mod disk;
mod engines;
mod export;
#[allow(dead_code)]
mod faults;
mod files_model;
mod harness;
mod import;
mod looking;
mod messages;
mod model;
mod moving;
mod objects;
mod picker;
mod postgres;
mod providers;
mod purge;
mod record;
mod replay;
mod restoring;
mod rewrite;
mod rewrite_property;
mod scripts;
mod serve;
mod served;
mod sharing;
mod snapshots;
mod state;
mod store;
mod validity;
