//! `convo export`: which turns are written, and what the user is told.

use convo::format::write::{Target, Transcript};
use convo::history::{ExportOptions, context};
use convo::object::{EntryKind, Facts, Record, Rewrite, Role};
use serde_json::{Value, json};

use crate::harness::{Project, corpus};
use crate::validity::{PROVIDERS, assert_valid};

/// The text of each message of an `openai` export.
#[track_caller]
fn said(project: &Project, arguments: &str) -> Vec<String> {
    let export = project.json(&format!("export --format openai {arguments}"));
    let texts = export.as_array().unwrap().iter().map(|message| message["content"].as_str());
    texts.map(|text| text.unwrap_or("(calls)").to_owned()).collect()
}

fn commit_json(project: &Project, messages: Value, arguments: &str) {
    project.pipe(messages.to_string(), &format!("commit -F - {arguments}")).ok();
}

/// Adds a turn that no command would make.
fn append(project: &Project, record: Record, facts: Facts) {
    let repo = project.repo();
    repo.transact("test", |tx| {
        let (line, tip) = (tx.line().clone(), tx.tip()?);
        let commit = tx.append(tip.as_ref(), std::slice::from_ref(&record), facts.clone())?;
        tx.set(line.tip_ref(), Some(convo::repo::RefValue::to(commit.id)));
        Ok(())
    })
    .unwrap();
}

fn thoughtful(signature: &str) -> Value {
    let thinking = json!({"type": "thinking", "thinking": "hm", "signature": signature});
    json!({"role": "assistant", "content": [thinking, {"type": "text", "text": "so"}]})
}

fn call(id: &str) -> Value {
    let call = json!({"id": id, "type": "function", "function": {"name": "f", "arguments": "{}"}});
    json!({"role": "assistant", "tool_calls": [call]})
}

#[test]
fn any_turn_can_be_exported() {
    let project = Project::with_turns(3);
    assert_eq!(said(&project, ""), ["question 1", "answer 2", "question 3"]);
    assert_eq!(said(&project, "main@1"), ["question 1"]);
    assert_eq!(project.ok("export 0"), "[]\n");
    assert!(project.fails(2, "export --format yaml").contains("openai-responses"));
    project.fails(1, "--on mian export");
}

#[test]
fn the_default_format_is_that_of_the_source() {
    let project = Project::with_turns(1);
    commit_json(&project, thoughtful("s"), "");
    project.ok("commit --user more");
    assert_eq!(project.json("export")["messages"][1], thoughtful("s"));

    let project = Project::with_turns(3);
    commit_json(&project, thoughtful("s"), "");
    assert!(project.json("export").is_array());
}

#[test]
fn the_queue_is_mentioned_or_added() {
    let project = Project::with_turns(2);
    project.ok("add --user next");
    assert!(project.run("export").stderr.contains("1 queued message"));
    assert_eq!(said(&project, "--queued"), ["question 1", "answer 2", "next"]);
    assert_eq!(project.run("export main --queued").stderr, "");
    project.fails(2, "export 1 --queued");
}

#[test]
fn a_request_has_the_tools_then_in_force() {
    let project = Project::new();
    for name in ["old", "new"] {
        project.write(
            "tools.json",
            json!([{"type": "function", "function": {"name": name}}]).to_string(),
        );
        project.ok("commit --user hi --tools tools.json");
        project.ok("commit --assistant hello");
    }
    assert_eq!(project.json("export 2 --request")["tools"][0]["function"]["name"], "old");
    assert_eq!(project.json("export --request --format anthropic")["tools"][0]["name"], "new");
    assert!(project.json("export --format anthropic").get("tools").is_none());
}

#[test]
fn repairs_are_named_on_stderr_and_the_store_keeps_the_original() {
    let project = Project::with_turns(1);
    commit_json(&project, call("lost"), "");
    project.ok("commit --user 'never mind'");
    let ran = project.run("export");
    assert_eq!(
        ran.stderr,
        "repair: gave an \"interrupted\" result to each unanswered tool call: turn 2 (lost)\n"
    );
    assert_valid("openai", &ran.stdout);
    assert_eq!(project.json("export 2")[1], call("lost"));
}

#[test]
fn a_compaction_replaces_all_but_the_system_prompt_and_what_it_kept() {
    let project = Project::new();
    project.ok("commit --system rules --user go");
    commit_json(&project, call("a"), "");
    project.ok("commit --tool-result a=found");
    commit_json(&project, thoughtful("before"), "");
    let summary =
        json!([{"role": "user", "content": "go"}, {"role": "user", "content": "summary"}]);
    append(
        &project,
        Record::new("openai", EntryKind::Compaction { kept: 2 }, summary.to_string()),
        Facts::default(),
    );
    project.ok("commit --user on");
    commit_json(&project, thoughtful("after"), "");

    let orphan = "[Result of an earlier tool call]\nfound";
    assert_eq!(said(&project, ""), ["rules", "go", "summary", orphan, "so", "on", "so"]);
    assert_eq!(
        said(&project, "--full"),
        ["rules", "go", "(calls)", "found", "so", "summary", "on", "so"]
    );
    for provider in PROVIDERS {
        assert_valid(provider, &project.ok(&format!("export --format {provider}")));
    }
    let signatures = |arguments| {
        ["\"before\"", "\"after\""].map(|signature| project.ok(arguments).contains(signature))
    };
    assert_eq!(signatures("export --format anthropic"), [false, true]);
    assert_eq!(signatures("export --format anthropic --full"), [true, false]);
}

#[test]
fn thinking_is_left_out_of_each_turn_that_follows_another_context() {
    let project = Project::with_turns(1);
    let moved = |signature, context| {
        let rewrite =
            Some(Rewrite { change: None, predecessors: Vec::new(), context: Some(context) });
        let record =
            Record::message("anthropic", Role::Assistant, thoughtful(signature).to_string());
        append(&project, record, Facts { rewrite, ..Facts::default() });
        project.ok("commit --user and");
    };
    let here = || {
        let repo = project.repo();
        context::at(repo.store(), repo.view().unwrap().tip().unwrap().as_ref()).unwrap()
    };
    moved("in-place", here());
    moved("elsewhere", context::EMPTY);
    moved("later", here());
    let ran = project.run("export");
    assert_eq!(
        ["in-place", "elsewhere", "later"].map(|signature| ran.stdout.contains(signature)),
        [true, false, true]
    );
    assert!(ran.stderr.contains("context has changed: turn 4"), "{ran:?}");
}

#[test]
fn a_token_limit_keeps_the_system_prompt_and_cuts_between_turns() {
    let project = Project::new();
    let long = "word ".repeat(100);
    project.ok(&format!("commit --system rules --user '{long}'"));
    project.ok(&format!("commit --assistant '{long}'"));
    project.ok("commit --user short");
    commit_json(&project, call("a"), "");
    project.ok("commit --tool-result a=found");
    commit_json(&project, thoughtful("signed"), "");

    assert_eq!(said(&project, "--max-tokens 1000").len(), 7);
    // Turn 2 would fit, but it answers a prompt that does not.
    assert_eq!(said(&project, "--max-tokens 180"), ["rules", "short", "(calls)", "found", "so"]);
    assert_eq!(said(&project, "--max-tokens 18"), ["rules", "so"]);
    let ran = project.run("export --format anthropic --max-tokens 180");
    assert!(!ran.stdout.contains("signed") && ran.stderr.contains("2 early turns"), "{ran:?}");
    assert!(project.fails(1, "export --max-tokens 5").contains("more than 5"));
}

#[test]
fn a_channel_keeps_its_messages_and_their_results() {
    let project = Project::new();
    project.ok("commit --channel chat --user hello");
    project.ok("commit --channel mail --user letter");
    commit_json(&project, call("a"), "--channel chat");
    project.ok("commit --tool-result a=found");
    assert_eq!(said(&project, "--channel chat"), ["hello", "(calls)", "found"]);
    assert_eq!(said(&project, "--channel mail"), ["letter"]);
    assert!(project.run("export --channel chta").stderr.contains("no message is on"));
}

#[test]
fn a_file_name_can_choose_the_format() {
    let project = Project::with_turns(2);
    assert_eq!(project.ok("export -o chat.md"), "");
    assert_eq!(
        project.read("chat.md"),
        "# main\n\n## User (turn 1)\n\nquestion 1\n\n## Assistant (turn 2)\n\nanswer 2\n"
    );
    project.ok("export --format openai -o chat.md");
    assert_eq!(project.read("chat.md"), project.ok("export"));
    project.fails(1, "export 9 -o chat.md");
    assert_eq!(project.read("chat.md"), project.ok("export"));
}

/// Every branch of a project, ready to write.
fn transcripts(project: &Project, options: ExportOptions) -> Vec<Transcript> {
    let repo = project.repo();
    let view = repo.view().unwrap();
    let tips =
        view.branches().unwrap().into_iter().map(|branch| view.store().tip(branch.tip).unwrap());
    tips.map(|tip| view.export(tip.as_ref(), options.clone()).unwrap().transcript).collect()
}

#[test]
fn real_agent_runs_export_equal_to_their_source() {
    let Some(corpus) = corpus() else { return };
    let path = corpus.join("openai/tau-bench-gpt-4o-airline.json");
    let project = Project::new();
    project.ok(&format!("import '{}'", path.display()));
    let runs: Vec<Value> = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let mut expected: Vec<_> = runs.iter().map(|run| run["traj"].to_string()).collect();
    let write = |transcript| Target::named("openai").unwrap().write(transcript).text;
    let transcripts = transcripts(&project, ExportOptions::default());
    let mut exported: Vec<_> =
        transcripts.iter().map(|one| write(one).parse::<Value>().unwrap().to_string()).collect();
    expected.sort();
    exported.sort();
    assert!(exported.len() == 200 && exported == expected);
}

#[test]
fn real_conversations_export_valid_for_every_provider() {
    let Some(corpus) = corpus() else { return };
    let folders = std::fs::read_dir(corpus).unwrap().map(|entry| entry.unwrap().path());
    // Each folder is named after the format of its files.
    let is_format = |folder: &std::path::PathBuf| {
        convo::format::read::Reader::named(folder.file_name().unwrap().to_str().unwrap()).is_ok()
    };
    for folder in folders.filter(is_format) {
        let project = Project::new();
        // Some of the files are damaged, and what can be read of those counts too.
        project.run(&format!("import '{}'", folder.display()));
        let all = [false, true].map(|full| {
            transcripts(&project, ExportOptions { full, request: true, ..Default::default() })
        });
        assert!(!all[0].is_empty(), "nothing came of {folder:?}");
        let compacted =
            all[0].iter().zip(&all[1]).filter(|(one, full)| one.lines.len() != full.lines.len());
        for transcript in all[0].iter().chain(compacted.map(|(_, full)| full)) {
            for provider in PROVIDERS {
                assert_valid(provider, &Target::named(provider).unwrap().write(transcript).text);
            }
        }
    }
}
