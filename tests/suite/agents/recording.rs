use std::time::Duration;

use convo::agent::guarded;
use serde_json::json;

use super::{Claude, changes, tracked};
use crate::harness::{Project, Ran};

#[test]
fn changes_reach_their_turns_however_late_the_transcript_is() {
    for seed in 0..6 {
        let (project, mut random) = (tracked(), fastrand::Rng::with_seed(seed));
        let mut claude = Claude::new(&project, 'a');
        let steps: [&dyn Fn(&mut Claude); 9] = [
            &|claude| claude.prompt("first"),
            &|claude| claude.write("a", "1"),
            &|claude| claude.begin("two"),
            &|claude| (project.write("b", "2"), claude.end("two")).1,
            &|claude| claude.say("assistant", "done".into()),
            &|claude| (claude.hook("Stop", json!({})), claude.flush()).1,
            &|claude| (project.write("mine", "3"), claude.prompt("second")).1,
            &|claude| claude.write("a", "4"),
            &|claude| claude.answer("done again"),
        ];
        for step in steps {
            step(&mut claude);
            if seed > 0 && random.bool() {
                claude.flush();
            }
        }
        let expected = ["", "a by Agent", "b by Agent", "", "mine by User", "a by Agent", ""];
        assert_eq!(changes(&project, "HEAD"), expected, "seed {seed}");
        assert_eq!(project.ok("cat 4:b") + &project.ok("cat 5:mine"), "23");
        project.ok("reset --hard 2");
        assert_eq!(project.sh("ls; cat a"), "a\nnotes.txt\n1", "seed {seed}");
    }
}

#[test]
fn a_hand_edit_between_calls_is_the_users() {
    let project = tracked();
    let mut claude = Claude::new(&project, 'a');
    claude.prompt("go");
    project.write("mine", "by hand");
    claude.write("a", "1");
    claude.answer("done");
    project.ok("reset --keep 1");
    assert_eq!(project.sh("ls"), "mine\nnotes.txt\n");
}

#[test]
fn the_call_about_to_run_is_kept_before_the_transcript_has_it() {
    let project = tracked();
    let mut claude = Claude::new(&project, 'a');
    claude.prompt("go");
    claude.flush();
    claude.begin("risky");
    let call = json!([{"id": "risky", "name": "Bash", "arguments": r#"{"command":"risky"}"#}]);
    assert_eq!(project.json("status")["pending_calls"], call);
    claude.flush();
    let status = project.json("status");
    assert_eq!((&status["turn"], &status["pending_calls"]), (&json!(2), &call));
}

#[test]
fn a_command_catches_up_after_an_interrupt() {
    let project = tracked();
    let mut claude = Claude::new(&project, 'a');
    claude.make("a");
    claude.prompt("again");
    claude.begin("refused");
    claude.result("refused");
    claude.say("user", "[Request interrupted by user for tool use]".into());
    claude.flush();
    assert_eq!(project.previews("").len(), 5);
    project.ok("reset --hard 1");
    assert!(!project.path("a").exists());
}

#[test]
fn a_rewind_inside_the_agent_is_a_fork() {
    let project = tracked();
    let mut claude = Claude::new(&project, 'a');
    claude.make("a");
    let before = claude.last.clone();
    claude.make("b");
    claude.last = before;
    claude.make("c");
    assert_eq!(project.previews("--prompts"), ["make a", "make c"]);
    assert!(project.previews("--all").contains(&"made b".to_owned()));
    assert_eq!(changes(&project, "HEAD"), ["", "a by Agent", "", "", "c by Agent", ""]);
}

#[test]
fn an_agent_left_running_does_not_reverse_a_reset() {
    let project = tracked();
    let mut claude = Claude::new(&project, 'a');
    claude.make("a");
    claude.make("b");
    assert!(project.run("reset --hard 3").stderr.contains("convo resume"));
    claude.make("c");
    assert_eq!(project.previews(&format!("--prompts {}", claude.branch())), ["make a"]);
    assert_eq!(project.json("status")["branch"], claude.branch() + "-continued");
    assert_eq!(changes(&project, "HEAD")[6..], ["", "c by Agent", ""]);
}

#[test]
fn undo_passes_over_recordings() {
    let project = tracked();
    let mut claude = Claude::new(&project, 'a');
    claude.make("a");
    project.ok("tag kept");
    claude.make("b");
    project.ok("undo");
    assert_eq!((project.ok("tag"), project.previews("").len()), (String::new(), 6));
}

#[test]
fn turns_from_before_the_hooks_have_no_snapshot() {
    let project = tracked();
    let mut claude = Claude::new(&project, 'a');
    claude.say("user", "make a".into());
    claude.say("assistant", "no".into());
    claude.flush();
    claude.make("a");
    assert!(project.fails(1, "restore --from 2").contains("no snapshot"));
    project.ok("restore --from 3");
    assert!(!project.path("a").exists());
}

#[test]
fn a_subagent_is_linked_and_its_changes_go_to_the_call_that_ran_it() {
    let project = tracked();
    let mut claude = Claude::new(&project, 'a');
    claude.prompt("delegate");
    claude.begin("task");
    let inner = json!({"tool_use_id": "inner", "agent_id": "x1"});
    claude.hook("PreToolUse", inner.clone());
    project.write("a", "1");
    claude.hook("PostToolUse", inner);
    let file = claude.file.with_extension("").join("subagents/agent-x1.jsonl");
    let message = json!({"role": "user", "content": "the subtask"});
    let first = json!({"type": "user", "uuid": "s", "parentUuid": null, "isSidechain": true,
        "agentId": "x1", "sessionId": claude.id, "message": message});
    project.write(file, format!("{first}\n"));
    claude.hook("PostToolUse", json!({"tool_use_id": "task"}));
    let content = json!([{"type": "tool_result", "tool_use_id": "task", "content": "done"}]);
    claude.add(json!({"type": "user", "toolUseResult": {"agentId": "x1"},
        "message": {"role": "user", "content": content}}));
    claude.answer("done");
    assert_eq!(changes(&project, "HEAD"), ["", "a by Agent", ""]);
    assert_eq!(project.previews("2@{link}"), ["the subtask"]);
}

#[test]
fn a_failure_is_silent_and_shown_until_it_is_mended() {
    let project = tracked();
    for input in ["", "{", "[]", r#"{"session_id":"../x"}"#, "\u{0}"] {
        for words in ["claude-code", "nobody", "", "--help", "codex --what"] {
            let ran = project.pipe(input, &format!("hook run {words}"));
            assert_eq!((ran.code, &*ran.stdout, &*ran.stderr), (0, "", ""));
        }
    }
    project.ok("hook uninstall codex");
    assert!(project.ok("status").contains("Recording claude-code failed"));
    let mut claude = Claude::new(&project, 'a');
    claude.hook("Stop", json!({}));
    assert!(project.ok("hook status").contains("is not there"));
    claude.make("a");
    assert_eq!(project.json("status")["hook_failures"], json!([]));
}

#[test]
fn a_hook_that_is_kept_waiting_gives_up_and_the_next_records_its_turns() {
    let project = tracked();
    let mut claude = Claude::new(&project, 'a');
    claude.say("user", "first".into());
    claude.flush();
    let lock = project.repo().lock_roster().unwrap();
    let input =
        json!({"hook_event_name": "Stop", "session_id": claude.id, "transcript_path": claude.file});
    let mut command = project.command("hook run claude-code");
    let ran = Ran::of(command.env("CONVO_HOOK_TIMEOUT", "0.05"), input.to_string().as_bytes());
    assert_eq!((ran.code, &*ran.stdout, &*ran.stderr), (0, "", ""));
    drop(lock);
    assert!(project.ok("status").contains("gave up after 50ms"));
    claude.answer("done");
    assert_eq!(project.previews(&claude.branch()), ["first", "done"]);
}

#[test]
fn a_panic_in_a_hook_is_a_failure_like_any_other() {
    let cause = |work: fn() -> _| guarded(Duration::MAX, work).unwrap_err().to_string();
    assert_eq!(cause(|| panic!("as written")), "convo panicked: as written");
    assert!(cause(|| Vec::new().remove(0)).contains("index"));
    assert_eq!(cause(|| Err(convo::Error::io("disk full"))), "disk full");
}

#[test]
fn a_failure_is_not_logged_through_a_link() {
    let project = tracked();
    project.sh("ln -s ../notes.txt .convo/codex.log; echo { | convo hook run codex");
    assert_eq!(project.read("notes.txt"), "one\n");
}

#[test]
fn the_installed_command_succeeds_in_silence_without_convo_or_a_store() {
    let project = Project::new();
    project.ok("hook install gemini-cli");
    let settings: serde_json::Value = project.read(".gemini/settings.json").parse().unwrap();
    let command = settings["hooks"]["AfterAgent"][0]["hooks"][0]["command"].as_str().unwrap();
    std::fs::remove_dir_all(project.path(".convo")).unwrap();
    for script in [command.to_owned(), format!("PATH=/nowhere; {command}")] {
        let ran = Ran::of(project.program("sh").args(["-c", &script]), b"{}");
        assert_eq!((ran.code, &*ran.stdout, &*ran.stderr), (0, "", ""));
    }
}

#[test]
fn import_finds_only_this_projects_sessions() {
    let project = tracked();
    assert!(project.fails(1, "import --agent claude-code").contains("has no session"));
    let mut claude = Claude::new(&project, 'a');
    claude.say("user", "ours".into());
    claude.flush();
    // `project-2` has a folder whose name starts as this one's does.
    let ours = project.dir().display().to_string();
    let other =
        project.read(&claude.file).replace(&ours, &format!("{ours}-2")).replace("aaaa", "bbbb");
    project.write(format!("{}-2/other.jsonl", claude.file.parent().unwrap().display()), other);
    assert_eq!(project.json("import --agent claude-code")["branch"], claude.branch());
}

#[test]
fn turns_that_op_restore_went_back_past_keep_their_snapshots() {
    let project = tracked();
    let mut claude = Claude::new(&project, 'a');
    claude.make("a");
    let operation = project.json("op log -n 1")["id"].clone();
    claude.make("b");
    project.ok(&format!("op restore {operation}"));
    assert_eq!(project.json_lines("log --all").len(), 6);
    claude.make("c");
    assert_eq!(project.previews(&claude.branch()).len(), 3);
    let continued = changes(&project, &format!("{}-continued", claude.branch()));
    assert_eq!(continued[3..], ["", "b by Agent", "", "", "c by Agent", ""]);
}

#[test]
fn a_call_that_holds_a_purged_secret_keeps_its_changes() {
    let project = tracked();
    project.ok("purge --text hunter2hunter2 --ahead --yes");
    let mut claude = Claude::new(&project, 'a');
    claude.prompt("go");
    let input = json!({"command": "login hunter2hunter2"});
    claude
        .say("assistant", json!([{"type": "tool_use", "id": "t", "name": "Bash", "input": input}]));
    claude.flush();
    claude
        .hook("PreToolUse", json!({"tool_use_id": "t", "tool_name": "Bash", "tool_input": input}));
    project.write("made", "");
    claude.end("t");
    claude.answer("done");
    assert_eq!(changes(&project, "HEAD"), ["", "made by Agent", ""]);
    assert_eq!(project.json_lines("log --all").len(), 3);
}

#[test]
fn a_copy_of_the_project_does_not_follow_the_originals_agent() {
    let project = tracked();
    let mut claude = Claude::new(&project, 'a');
    claude.make("a");
    project.sh("cp -a . ../copy");
    claude.make("b");
    assert_eq!(project.json("-C ../copy status")["turn"], 3);
}

#[test]
fn a_pruned_conversation_stays_gone() {
    let project = tracked();
    let mut claude = Claude::new(&project, 'a');
    claude.make("a");
    let prune = format!("prune {}", project.id("HEAD"));
    project.sh(&format!("convo checkout -b other 0; convo branch -d {}", claude.branch()));
    assert!(project.fails(3, &prune).contains("still at work"));
    claude.hook("SessionEnd", json!({}));
    project.ok(&prune);
    claude.add(json!({"type": "ai-title"}));
    claude.flush();
    assert_eq!(project.ok("log --all"), "");
}
