//! Real files of agents, apps and frameworks.

use std::fs;

use super::*;
use crate::harness::corpus;

#[test]
fn every_file_comes_back_is_valid_to_send_and_changes_nothing_again() {
    let Some(corpus) = corpus() else { return };
    for format in ["gemini-cli", "opencode", "pi", "chatgpt", "claude-ai", "adk", "burr"] {
        for entry in fs::read_dir(corpus.join(format)).unwrap() {
            let path = entry.unwrap().path();
            let (project, import) = (Project::new(), format!("import '{}'", path.display()));
            let last = project.json_lines(&import).pop().unwrap();
            let branch = last["branch"].as_str().unwrap();
            assert_eq!(last["format"], format, "{path:?}");
            let path = if path.is_dir() { path.join("log.jsonl") } else { path };
            let (original, text) = (
                project.ok(&format!("export {branch} --original")),
                fs::read_to_string(&path).unwrap(),
            );
            let parse = |text| serde_json::from_str::<Value>(text).unwrap();
            assert!(original == text || parse(&original) == parse(&text), "{path:?}");
            project.ok(&import);
            assert_eq!(operations(&project), 2, "{path:?}");
            let forks = [("librechat-tree.json", 2), ("v3-branched.jsonl", 1)];
            let forks =
                forks.iter().find(|(name, _)| path.ends_with(name)).map_or(0, |(_, forks)| *forks);
            assert_eq!(abandoned(&project).len(), forks, "{path:?}");
            if exported(&project, &format!("{branch} --format openai")) != json!([]) {
                check_providers(&project, branch);
            }
            if let Some(state) = (format == "adk").then(|| parse(&text)) {
                let state = state.get("state").unwrap_or(&state["context"]);
                assert_eq!(&project.json(&format!("state {branch}")), state, "{path:?}");
            }
        }
    }
}
