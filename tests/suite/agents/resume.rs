use serde_json::{Value, json};

use super::{Claude, changes, tracked};
use crate::harness::Project;

const AGENTS: [&str; 4] = ["claude-code", "codex", "gemini-cli", "opencode"];

fn two_exchanges(project: &Project) -> Claude<'_> {
    let mut claude = Claude::new(project, 'a');
    claude.make("a");
    claude.make("b");
    claude
}

fn written(project: &Project, handover: &Value) -> String {
    project.read(handover["file"].as_str().unwrap())
}

#[test]
fn later_turns_land_on_the_same_branch_after_any_rewrite() {
    let rewrites =
        ["reset --hard 3", "drop 0..3", "edit 1 --text other", "squash 1..5 --summary short"];
    for rewrite in rewrites {
        let project = tracked();
        let old = two_exchanges(&project);
        let original = project.read(&old.file);
        project.ok(rewrite);
        let (tip, turns) = (project.id("HEAD"), project.previews("").len());
        Claude::resumed(&project, "").make("c");
        assert_eq!(project.id("HEAD~3"), tip, "{rewrite}");
        assert_eq!(changes(&project, &old.branch())[turns..], ["", "c by Agent", ""]);
        assert_eq!(project.read(&old.file), original);
        assert!(!project.run("status").stderr.contains("convo resume"));
    }
}

#[test]
fn a_trailing_prompt_is_submitted_and_recorded_once() {
    for turn in [1, 4] {
        let project = tracked();
        let _old = two_exchanges(&project);
        project.ok(&format!("edit {turn} --text '-make c' --truncate"));
        let all = project.previews("--all").len();
        assert!(project.ok("resume --print").ends_with(" -- '-make c'\n"));
        let mut claude = Claude::resumed(&project, "");
        assert_eq!(project.previews("").len(), turn);
        claude.prompt("-make c");
        claude.answer("made c");
        assert_eq!(project.previews("")[turn - 1..], ["-make c", "made c"]);
        assert_eq!(project.previews("--all").len(), all + 1);
    }
}

#[test]
fn resuming_an_earlier_turn_moves_the_branch_and_can_be_undone() {
    let project = tracked();
    let old = two_exchanges(&project);
    project.ok("checkout -b other 0");
    let handover = project.json(&format!("resume --print {}@3", old.branch()));
    assert_eq!((&handover["branch"], &handover["turn"]), (&json!(old.branch()), &json!(3)));
    assert!(!written(&project, &handover).contains("make b"));
    project.ok("undo");
    assert_eq!(project.previews(&old.branch()).len(), 6);
}

#[test]
fn a_rewind_inside_a_resumed_session_forks_at_the_recorded_turn() {
    let project = tracked();
    let _old = two_exchanges(&project);
    let third = project.id("3");
    let mut claude = Claude::resumed(&project, "");
    let text = project.read(&claude.file);
    let answer: Value = text.lines().find(|line| line.contains("made a")).unwrap().parse().unwrap();
    claude.last = answer["uuid"].clone();
    claude.make("c");
    assert_eq!((project.id("HEAD~3"), project.previews("").len()), (third, 6));
}

#[test]
fn the_old_agent_closing_does_not_take_the_branch_from_the_new() {
    let project = tracked();
    let mut old = two_exchanges(&project);
    let mut new = Claude::resumed(&project, "");
    old.add(json!({"type": "system", "subtype": "goodbye"}));
    old.flush();
    old.hook("SessionEnd", json!({}));
    new.make("c");
    assert_eq!(project.previews(&old.branch()).len(), 9);
}

#[test]
fn attachments_stay_and_thinking_goes_once_its_context_has_changed() {
    let project = tracked();
    let mut claude = Claude::new(&project, 'a');
    claude.prompt("look");
    claude
        .add(json!({"type": "attachment", "attachment": {"type": "file", "content": "attached"}}));
    let thinking = json!({"type": "thinking", "thinking": "hm", "signature": "signed"});
    claude.say("assistant", json!([thinking, {"type": "text", "text": "a\u{2028}b"}]));
    claude.flush();
    claude.hook("Stop", json!({}));
    let text = written(&project, &project.json("resume --print"));
    assert!(["attached", "signed", r"a\u2028b"].iter().all(|part| text.contains(part)), "{text}");

    project.ok("edit 1 --text other");
    let handover = project.json("resume --print");
    assert!(!written(&project, &handover).contains("signed"));
    assert_eq!(handover["repairs"][0]["kind"], "displaced-thinking");
}

#[test]
fn every_agent_gets_what_was_said_and_is_told_what_was_not_carried() {
    let project = Project::new();
    let call =
        json!({"id": "c1", "type": "function", "function": {"name": "ls", "arguments": "{}"}});
    project.ok("commit --system 'be brief' --user 'list them'");
    project
        .pipe(json!({"role": "assistant", "tool_calls": [call]}).to_string(), "commit -F -")
        .ok();
    project.ok("commit --tool-result c1=three");
    project.ok("commit --assistant 'there are three'");
    assert!(project.fails(1, "resume --print").contains("--agent"));
    let without_system = project.json("export --format openai").as_array().unwrap()[1..].to_vec();
    for agent in AGENTS {
        let handover = project.json(&format!("resume --print --agent {agent}"));
        assert!(handover["repairs"].to_string().contains("instructions"), "{agent}");
        let fresh = Project::new();
        fresh.ok(&format!("import '{}'", handover["file"].as_str().unwrap()));
        assert_eq!(fresh.previews(""), project.previews(""), "{agent}");
        assert_eq!(fresh.json("export --format openai")[2], without_system[2], "{agent}");
    }
    assert_eq!(project.ok("branch"), "main\n");
}

#[test]
fn the_agent_starts_in_the_project_with_the_users_arguments() {
    let project = tracked();
    let _old = two_exchanges(&project);
    let bin = project.home().join("bin");
    let mut command = project.command("-C inner resume 3 -- --model m");
    command.env("PATH", &bin);
    project.write("inner/file", "");
    assert!(crate::harness::Ran::of(&mut command, b"").fails(1).contains("not on the PATH"));
    assert_eq!(project.previews("").len(), 6);

    project.sh(r#"mkdir ~/bin; printf '#!/bin/sh\necho "$PWD $1 $3 $4"; exit 7' > ~/bin/claude; chmod +x ~/bin/claude"#);
    let ran = crate::harness::Ran::of(&mut command, b"");
    assert_eq!(
        (ran.code, ran.stdout),
        (7, format!("{} --resume --model m\n", project.dir().display()))
    );
}

#[test]
fn a_dry_run_writes_no_session_and_moves_nothing() {
    let project = tracked();
    Claude::new(&project, 'a').make("a");
    let everything = || project.sh("convo op log; convo status; find ~");
    let before = everything();
    for agent in convo::agent::AGENTS {
        let plan = project.ok(&format!("resume 2 --dry-run --agent {}", agent.name));
        assert!(plan.contains("at turn 2, and leave turn 3"), "{plan}");
    }
    assert_eq!(everything(), before);
}

#[test]
fn an_agent_that_does_not_trust_its_hooks_is_not_sent_to_install_them() {
    let project = tracked();
    project.sh("convo hook install codex; convo commit --user hi --assistant yo");
    let said = project.run("resume --print --agent codex").stderr;
    assert!(said.contains("trust the folder") && !said.contains("hook install"), "{said}");
}
