//! opencode. It has plugins instead of hooks, and a database instead of transcripts.

mod mirror;
mod write;

use super::{Agent, Kind, Wiring};
use crate::format::opencode::{FORMAT, branch};
use crate::workspace::hooks;

pub const AGENT: Agent = Agent {
    name: FORMAT.name,
    program: "opencode",
    messages: FORMAT.name,
    settings_file: hooks::OPENCODE,
    wiring: Wiring::Plugin(include_str!("plugin.js")),
    events: &[
        ("chat.message", Kind::Prompt),
        ("tool.execute.before", Kind::BeforeCall),
        ("tool.execute.after", Kind::AfterCall),
        ("session.idle", Kind::Idle),
        ("dispose", Kind::End),
    ],
    is_punctual: false,
    switches_silently: true,
    branch,
    home: |machine| Ok(machine.folder("XDG_DATA_HOME", ".local/share")?.join("opencode")),
    mirror: Some(mirror::update_root),
    transcripts: mirror::update_project,
    write: write::write,
};
