//! What the fuzz targets share: stores in memory, and ways to change and to read them.

mod memory;

use std::fs::File;
use std::path::PathBuf;
use std::sync::LazyLock;

use convo::format::json::Json;
use convo::format::write::TARGETS;
use convo::history::{ExportOptions, NewTurn, StateUpdate};
use convo::message::Message;
use convo::object::{CommitId, Role, Time};
use convo::store::Store;
use convo::{Repo, Result, Settings, format};
pub use memory::Memory;
use tempfile::TempDir;

pub fn open(engine: Memory) -> Repo {
    let settings = Settings { time: Some(Time(0)), ..Settings::default() };
    Repo::with_store(Store::new(Box::new(engine)), settings)
}

pub fn empty() -> Repo {
    let repo = open(Memory::default());
    repo.start().unwrap();
    repo
}

/// A small history with state, artifacts, a subagent, a tag and an abandoned tip, packed by `gc`.
pub static SAMPLE: LazyLock<Memory> = LazyLock::new(|| {
    let engine = Memory::default();
    let repo = open(engine.clone());
    let said = |role, text| NewTurn {
        records: format::compose(&Message::text(role, text)),
        ..NewTurn::default()
    };
    repo.start().unwrap();
    repo.on("42").commit(&said(Role::User, "Look it up")).unwrap();
    for (role, list) in [(Role::User, "[1,2]"), (Role::Assistant, "[1,2,3]"), (Role::User, "[]")] {
        let turn = NewTurn {
            state: StateUpdate { keys: [("list".into(), Some(list.into()))].into(), whole: None },
            artifacts: [("plan.txt".into(), Some(list.into()))].into(),
            metadata: [("step".into(), list.len().to_string())].into(),
            links: vec!["42@".into()],
            ..said(role, "Refund my flight")
        };
        repo.commit(&turn).unwrap();
    }
    repo.reset("2", convo::history::ResetMode::Chat).unwrap();
    repo.create_tag("v1", "1", "", false, false).unwrap();
    repo.gc(None).unwrap();
    engine
});

/// A file with these bytes, alone in its folder.
pub fn file(bytes: &[u8]) -> PathBuf {
    static FOLDER: LazyLock<TempDir> = LazyLock::new(|| TempDir::new().unwrap());
    let path = FOLDER.path().join("log.jsonl");
    std::io::Write::write_all(&mut File::create(&path).unwrap(), bytes).unwrap();
    path
}

/// Which piece, where in it, how many bytes to take out, and what to put in.
pub type Edit = (u8, u16, u8, Vec<u8>);

/// Checksums would stop almost any input. So the fuzzer edits sound data, and its target seals it.
pub fn apply(edits: &[Edit], pieces: &mut [Vec<u8>]) {
    for (piece, at, removed, added) in edits {
        let piece = usize::from(*piece) % pieces.len();
        let piece = &mut pieces[piece];
        let start = usize::from(*at) % (piece.len() + 1);
        // Most edits keep the length, which the data around them relies on.
        let removed = if *removed < 64 { usize::from(*removed) } else { added.len() };
        piece.splice(start..piece.len().min(start + removed), added.iter().copied());
    }
}

/// Writes a conversation in every format, and gives the texts that are meant as JSON.
pub fn export(repo: &Repo, tip: Option<CommitId>) -> Result<Vec<String>> {
    let view = repo.view()?;
    let tip = view.store().tip(tip)?;
    let full = tip.as_ref().is_some_and(|tip| tip.number().is_multiple_of(2));
    let options = ExportOptions { full, request: true, ..ExportOptions::default() };
    let transcript = view.export(tip.as_ref(), options)?.transcript;
    let written = TARGETS.iter().map(|target| target.write(&transcript));
    Ok(written.filter(|written| written.is_json()).map(|written| written.text).collect())
}

pub fn is_json(text: &[u8]) -> bool {
    str::from_utf8(text).is_ok_and(|text| Json::parse(text).is_ok())
}

pub fn assert_sound(repo: &Repo) {
    let checked = repo.fsck().unwrap();
    assert!(checked.damage.is_empty() && checked.repairs.is_empty(), "{checked:?}");
}
