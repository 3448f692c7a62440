//! Any sequence of rewrites leaves a conversation that can be sent, and can be undone.
//!
//! The model here signs its thinking as Anthropic's do: over all that it was sent before it.

use std::hash::{DefaultHasher, Hash, Hasher};

use convo::format::write::Target;
use convo::history::rewrite::{Rewriting, Which};
use convo::history::{ExportOptions, NewTurn};
use convo::{ErrorKind, Repo, format};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::harness::Project;
use crate::validity::{PROVIDERS, assert_valid};

fn export(repo: &Repo, provider: &str) -> String {
    let view = repo.view().unwrap();
    let options = ExportOptions { request: true, ..Default::default() };
    let export = view.export(view.tip().unwrap().as_ref(), options).unwrap();
    Target::named(provider).unwrap().write(&export.transcript).text
}

/// Checks each signature in the conversation. Returns how many there are, and the next one.
fn verify(repo: &Repo) -> (usize, String) {
    let request: Value = serde_json::from_str(&export(repo, "anthropic")).unwrap();
    let (mut hasher, mut count) = (DefaultHasher::new(), 0);
    (request["system"].to_string(), request["tools"].to_string()).hash(&mut hasher);
    for message in request["messages"].as_array().unwrap() {
        let as_text = vec![json!({"type": "text", "text": message["content"]})];
        for block in message["content"].as_array().unwrap_or(&as_text) {
            if block["type"] == "thinking" {
                assert_eq!(block["signature"], hasher.finish().to_string(), "{request:#}");
                count += 1;
            }
            (message["role"].as_str(), block.to_string()).hash(&mut hasher);
        }
    }
    (count, hasher.finish().to_string())
}

fn commit(repo: &Repo, messages: Value, amend: bool) {
    let records = format::read_messages(messages.to_string().as_bytes()).unwrap().records;
    repo.commit(&NewTurn { records, amend, ..Default::default() }).unwrap();
}

/// A prompt, some replies with parallel calls, and an answer.
fn exchange(repo: &Repo, random: &mut Rng) {
    commit(repo, json!({"role": "user", "content": format!("prompt {}", random.u32(..))}), false);
    for calls_left in (0..random.usize(1..4)).rev() {
        let ids: Vec<_> = (0..calls_left * 2).map(|_| format!("call{}", random.u32(..))).collect();
        let thinking = json!({"type": "thinking", "thinking": "hm", "signature": verify(repo).1});
        let text = json!({"type": "text", "text": format!("reply {}", random.u32(..))});
        let calls =
            ids.iter().map(|id| json!({"type": "tool_use", "id": id, "name": "f", "input": {}}));
        let content: Vec<_> = [thinking, text].into_iter().chain(calls).collect();
        commit(repo, json!({"role": "assistant", "content": content}), random.u8(..5) == 0);
        let result = |id| json!({"type": "tool_result", "tool_use_id": id, "content": "done"});
        if !ids.is_empty() {
            commit(
                repo,
                json!({"role": "user", "content": ids.iter().map(result).collect::<Value>()}),
                false,
            );
        }
    }
}

fn any_rewriting(repo: &Repo, random: &mut Rng) -> Rewriting {
    let turns = |revision| repo.view().unwrap().resolve_commit(revision).unwrap().number();
    let (ours, theirs) = (turns("main"), turns("side"));
    let first = random.u64(1..=ours);
    let (revision, range) =
        (first.to_string(), format!("{}..{}", first - 1, random.u64(first..=ours.min(first + 3))));
    let text = format!("text {}", random.u8(..2));
    let summary = random.bool().then(|| text.clone());
    match random.u8(..10) {
        0 => Rewriting::Drop { ranges: vec![range] },
        1 => Rewriting::Squash { range, summary },
        2 => Rewriting::Describe { revision, description: text },
        3 | 4 => {
            let which = random.choice([Which::Main, Which::Main, Which::System, Which::Number(2)]);
            Rewriting::Edit { revision, which: which.unwrap(), text, truncate: random.u8(..4) == 0 }
        }
        5 => Rewriting::CherryPick {
            ranges: vec![format!("side@{}", random.u64(1..=theirs)), range],
        },
        6 => Rewriting::Merge { branch: "side".into(), summary },
        7 => {
            let onto = random.bool().then(|| format!("side@{}", random.u64(1..=theirs)));
            Rewriting::Rebase { upstream: "side".into(), onto, todo: None }
        }
        _ => {
            let mut order: Vec<u64> = (first..=ours).collect();
            order.swap(random.usize(..=(ours - first) as usize), 0);
            let verbs = ["pick", "pick", "pick", "pick", "squash", "drop"];
            let lines =
                order.iter().map(|turn| format!("{} {turn}\n", random.choice(verbs).unwrap()));
            let todo = repo.view().unwrap().read_todo(&lines.collect::<String>()).unwrap();
            Rewriting::Rebase { upstream: (first - 1).to_string(), onto: None, todo: Some(todo) }
        }
    }
}

#[test]
fn rewrites_stay_valid_to_send_and_can_all_be_undone() {
    let (mut rewrites, mut signatures) = (0, 0);
    for seed in 0..20 {
        let (project, random) = (Project::new(), &mut Rng::with_seed(seed));
        let repo = project.repo();
        let tools = json!([{"name": "f", "input_schema": {"type": "object"}}]);
        let opening = json!([{"role": "user", "content": "Hello"}]);
        commit(&repo, json!({"system": "Be brief", "tools": tools, "messages": opening}), false);
        exchange(&repo, random);
        repo.create_branch("side", "HEAD", false).unwrap();
        for branch in ["side", "main", "side", "main"] {
            exchange(&repo.on(branch), random);
        }
        let tip = || repo.view().unwrap().tip().unwrap().unwrap().id;
        let latest = || repo.view().unwrap().operations().next().unwrap().unwrap().number;
        let (start, first_operation) = (tip(), latest());
        for _ in 0..12 {
            let rewriting = any_rewriting(&repo, random);
            match repo.rewrite(&rewriting, Default::default()) {
                Ok(done) if done.tip.is_none() => drop(repo.undo().unwrap()),
                Ok(_) => rewrites += 1,
                Err(error) => {
                    assert!(matches!(error.kind(), ErrorKind::Invalid | ErrorKind::NotFound))
                }
            }
            if random.u8(..4) == 0 {
                exchange(&repo, random);
            }
            PROVIDERS.iter().for_each(|provider| assert_valid(provider, &export(&repo, provider)));
            signatures += verify(&repo).0;
            let request: Value = serde_json::from_str(&export(&repo, "anthropic")).unwrap();
            let is_bare = request["messages"] == json!([]);
            assert!(is_bare || request["tools"] == tools, "seed {seed}: {rewriting:?}");
        }
        while repo.undo().unwrap().number > first_operation {}
        repo.redo().unwrap();
        assert_eq!(tip(), start, "seed {seed}");
    }
    assert!(rewrites > 150 && signatures > 150, "{rewrites} rewrites, {signatures} signatures");
}
