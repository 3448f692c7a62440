//! Real files.

use std::fs;
use std::path::PathBuf;

use super::*;
use crate::harness::corpus;

fn files(folders: &[&str]) -> Vec<PathBuf> {
    let Some(corpus) = corpus() else { return Vec::new() };
    let entries = folders.iter().flat_map(|folder| fs::read_dir(corpus.join(folder)).unwrap());
    entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_file()).collect()
}

#[test]
fn every_file_is_detected_comes_back_and_changes_nothing_again() {
    for path in files(&["openai", "anthropic", "sharegpt", "claude-code", "codex"]) {
        let (project, import) = (Project::new(), format!("import '{}'", path.display()));
        let last = project.json_lines(&import).pop().unwrap();
        assert!(path.parent().unwrap().ends_with(last["format"].as_str().unwrap()), "{path:?}");
        let original = project.ok(&format!("export {} --original", last["branch"]));
        let text = fs::read_to_string(&path).unwrap();
        let parse = |text| serde_json::from_str::<Value>(text).unwrap();
        let is_lines = path.extension().unwrap() == "jsonl";
        assert!(original == text || (!is_lines && parse(&original) == parse(&text)), "{path:?}");
        project.ok(&import);
        assert_eq!(operations(&project), 2, "{path:?}");
        assert_eq!(
            abandoned(&project).len(),
            usize::from(path.to_str().unwrap().contains("-rewind")),
            "{path:?}"
        );
    }
}

#[test]
fn two_hundred_agent_runs_export_equal_to_their_source() {
    let Some(corpus) = corpus() else { return };
    let text = fs::read_to_string(corpus.join("openai/tau-bench-gpt-4o-airline.json")).unwrap();
    let (project, runs) =
        (imported("tau.json", &text), serde_json::from_str::<Vec<Value>>(&text).unwrap());
    assert_eq!(branches(&project).len(), 200);
    for (branch, run) in branches(&project).iter().zip(runs) {
        assert_eq!(exported(&project, branch), run["traj"], "{branch}");
    }
}

#[test]
fn real_transcripts_grow_without_a_false_fork() {
    let mut random = fastrand::Rng::with_seed(1);
    for path in files(&["claude-code", "codex"]) {
        let text = fs::read(&path).unwrap();
        if text.len() < 1 << 20 {
            let mut cuts: Vec<_> = (0..40).map(|_| random.usize(..text.len())).collect();
            cuts.sort();
            check_growth(&text, [cuts].into_iter());
        }
    }
}
