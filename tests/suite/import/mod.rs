//! `import` and `export --original`.

mod adk;
mod again;
mod app_corpus;
mod burr;
mod chat_exports;
pub mod claude_code;
mod codex;
mod corpus;
mod files;
mod gemini_cli;
mod into;
mod live;
mod opencode;
mod pi;
mod wrappers;

use convo::Repo;
use convo::history::import::{ImportOptions, Origin};
use convo::object::{CommitId, TurnId};
use serde_json::{Value, json};

use crate::harness::Project;

fn said(role: &str, text: &str) -> Value {
    json!({"role": role, "content": text})
}

/// Prompts and replies in turn, as a JSON array.
fn chat(texts: &[&str]) -> Value {
    ["user", "assistant"].iter().cycle().zip(texts).map(|(role, text)| said(role, text)).collect()
}

fn lines(records: &[Value]) -> String {
    records.iter().map(|record| format!("{record}\n")).collect()
}

/// A new project in which this file has been imported.
#[track_caller]
fn imported(name: &str, contents: impl AsRef<[u8]>) -> Project {
    let project = Project::new();
    project.write(name, contents);
    project.ok(&format!("import {name}"));
    project
}

fn branches(project: &Project) -> Vec<String> {
    project.ok("branch").lines().map(str::to_owned).collect()
}

/// The previews of the abandoned tips.
fn abandoned(project: &Project) -> Vec<String> {
    let repo = project.repo();
    let view = repo.view().unwrap();
    let tips = view.abandoned().unwrap().into_iter();
    let mut previews: Vec<_> =
        tips.map(|tip| view.store().commit(tip.tip.unwrap()).unwrap().summary.preview).collect();
    previews.sort();
    previews
}

fn operations(project: &Project) -> usize {
    project.json_lines("op log").len()
}

fn exported(project: &Project, arguments: &str) -> Value {
    serde_json::from_str(&project.ok(&format!("export {arguments}"))).unwrap()
}

/// The turns of each branch and each abandoned path: all that two ways of importing a file must agree on.
fn paths(repo: &Repo) -> [Vec<Vec<TurnId>>; 2] {
    let view = repo.view().unwrap();
    let turns = |tip: Option<CommitId>| {
        let commits = view.store().ancestors(view.store().tip(tip).unwrap());
        commits.map(|commit| commit.unwrap().turn_id().unwrap()).collect::<Vec<_>>()
    };
    [view.branches(), view.abandoned()].map(|tips| {
        let mut paths: Vec<_> = tips.unwrap().into_iter().map(|named| turns(named.tip)).collect();
        paths.retain(|path| !path.is_empty());
        paths.sort();
        paths
    })
}

/// Imports the text up to each of these offsets in turn, then whole, and checks that the result is that
/// of importing it once. Then takes the imports back.
#[track_caller]
fn check_growth(text: &[u8], runs: impl Iterator<Item = Vec<usize>>) {
    let project = Project::new();
    let (repo, origin) = (project.repo(), [Origin::Path(project.path("log.jsonl"))]);
    let import = |end: usize| {
        project.write("log.jsonl", &text[..end]);
        repo.import(&origin, ImportOptions::default()).unwrap()
    };
    let empty = repo.view().unwrap().all_refs().unwrap();
    let start_over = || {
        let cleared = repo.transact("start over", |tx| {
            tx.all_refs()?.into_iter().for_each(|(name, _)| tx.set(name, None));
            empty.iter().for_each(|(name, value)| tx.set(name.clone(), Some(value.clone())));
            Ok(())
        });
        cleared.unwrap();
    };
    import(text.len());
    let expected = paths(&repo);
    for cuts in runs {
        start_over();
        cuts.iter().for_each(|&end| drop(import(end)));
        let report = import(text.len());
        assert!(report.failures.is_empty(), "cut at {cuts:?}: {report:?}");
        assert!(
            paths(&repo) == expected,
            "cut at {cuts:?}:\n{}",
            project.ok("log --graph --all --oneline")
        );
        let (view, mut original) = (repo.view().unwrap(), Vec::new());
        let source = view.original("log", false).unwrap().source;
        view.read_source(source, |bytes| Ok(std::io::Write::write_all(&mut original, bytes)?))
            .unwrap();
        assert!(original == text, "cut at {cuts:?}: the original differs");
    }
}

/// Cuts a transcript once, around and in the middle of each line, and grows it by a few bytes at a time.
#[track_caller]
fn check_every_cut(text: &str) {
    let ends = text.match_indices('\n').map(|(at, _)| at);
    let closers = text.match_indices('}').map(|(at, _)| at + 1);
    let once = ends.flat_map(|at| [at - 20, at + 1]).chain(closers).map(|at| vec![at]);
    let byte_by_byte = (0..text.len()).step_by(11).collect();
    check_growth(text.as_bytes(), once.chain([byte_by_byte]));
}

/// Checks that a branch is valid to send to each provider.
#[track_caller]
fn check_providers(project: &Project, branch: &str) {
    for provider in ["openai", "openai-responses", "anthropic", "gemini"] {
        let export = project.ok(&format!("export {branch} --format {provider}"));
        crate::validity::assert_valid(provider, &export);
    }
}
