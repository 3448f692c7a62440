//! Two agents in one folder, and the rules that keep commands out of their way.

use serde_json::json;

use super::{Claude, changes, tracked};
use crate::harness::{ENGINES, Project, has};
use crate::picker::Terminal;

#[test]
fn head_follows_the_last_prompt_and_moving_a_branch_needs_on() {
    let project = tracked();
    let (mut a, mut b) = (Claude::new(&project, 'a'), Claude::new(&project, 'b'));
    a.prompt("slow");
    a.write("a", "1");
    b.make("b");
    a.answer("at last");
    let status = project.json("status");
    assert_eq!(status["branch"], b.branch());
    assert_eq!(status["agents"].as_array().unwrap().len(), 2);

    for command in
        ["reset 1", "commit --user hello", "drop 3", "edit 1 --text new", "resume --print 1"]
    {
        assert!(project.fails(3, command).contains("--on BRANCH"), "{command}");
    }
    project.ok("tag fine");
    project.ok(&format!("--on {} reset --hard 1", a.branch()));
    assert_eq!(project.sh("ls"), "b\nnotes.txt\n");
    a.hook("SessionEnd", json!({}));
    project.ok("reset 1");
}

#[test]
fn rewind_asks_which_agent_is_meant() {
    let Some(project) = has(&["tmux"]).then(tracked) else { return };
    let (mut a, mut b) = (Claude::new(&project, 'a'), Claude::new(&project, 'b'));
    a.make("a1");
    a.make("a2");
    b.make("b");
    let terminal = Terminal::rewind_until(&project, "", "Which one?");
    terminal.press("2 Enter", "enter rewind");
    terminal.press("Enter Enter", "exit 0");
    assert_eq!([&a, &b].map(|claude| project.previews(&claude.branch()).len()), [3, 3]);
    assert_eq!(project.sh("ls"), "a1\nb\nnotes.txt\n");
}

#[test]
fn changes_are_unknown_only_while_calls_overlap() {
    let project = tracked();
    let (mut a, mut b) = (Claude::new(&project, 'a'), Claude::new(&project, 'b'));
    a.prompt("one");
    a.begin("a");
    project.write("before", "");
    b.prompt("two");
    b.begin("b");
    project.write("during", "");
    a.end("a");
    project.write("after", "");
    a.answer("done");
    b.end("b");
    b.answer("done");
    assert_eq!(changes(&project, &a.branch()), ["", "before by Agent, during by Unknown", ""]);
    assert_eq!(changes(&project, &b.branch()), ["", "after by Agent", ""]);
}

#[test]
fn writing_files_in_mid_call_needs_force() {
    let project = tracked();
    let mut claude = Claude::new(&project, 'a');
    claude.make("a");
    claude.prompt("more");
    claude.begin("long");
    for command in ["reset --hard 1", "restore --from 1", "revert 2", "checkout 1 --files"] {
        assert!(project.fails(3, command).contains("--force"), "{command}");
    }
    project.ok("reset --hard 1 --dry-run");
    assert!(project.path("a").exists());
    project.ok("restore --from 1 --force");
    assert!(!project.path("a").exists());
}

#[test]
fn a_killed_agent_leaves_no_rule_in_force() {
    let project = tracked();
    let (mut a, mut b) = (Claude::new(&project, 'a'), Claude::new(&project, 'b'));
    b.make("b");
    a.prompt("go");
    a.begin("fatal");
    a.flush();
    project.write("half", "done");
    project.fails(3, "reset --hard 1");
    drop(a);
    assert_eq!(project.json("status")["agents"].as_array().unwrap().len(), 1);
    assert_eq!(changes(&project, "HEAD"), ["", "half by Unknown"]);
    project.ok("reset --hard 1");
    assert_eq!(project.sh("ls"), "b\nnotes.txt\n");
}

#[test]
fn agents_that_work_at_once_lose_no_turn_on_any_engine() {
    for engine in ENGINES {
        let project = Project::empty();
        project.ok(&format!("init --engine {engine}"));
        std::thread::scope(|scope| {
            for digit in ['a', 'b', 'c'] {
                let mut claude = Claude::new(&project, digit);
                scope.spawn(move || {
                    (0..2).for_each(|number| claude.make(&format!("{digit}{number}")));
                    assert_eq!(claude.project.previews(&claude.branch()).len(), 6);
                });
            }
        });
        assert_eq!(project.json("status")["hook_failures"], json!([]));
    }
}
