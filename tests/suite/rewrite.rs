//! `rebase`, `cherry-pick`, `merge`, `edit`, `drop`, `squash`, `describe` and `evolog`.

use convo::history::NewTurn;
use convo::object::{EntryKind, Record};
use serde_json::{Value, json};

use crate::harness::{ENGINES, Project, Ran};

/// A conversation with a user's turn for each word.
fn saying(words: &str) -> Project {
    let project = Project::new();
    say(&project, "main", words);
    project
}

fn say(project: &Project, branch: &str, words: &str) {
    for word in words.split(' ') {
        project.ok(&format!("--on {branch} commit --user {word}"));
    }
}

/// The messages that a model would be sent, as words.
#[track_caller]
fn sent(project: &Project) -> String {
    let export = project.json("export --format openai");
    let texts =
        export.as_array().unwrap().iter().map(|message| message["content"].as_str().unwrap());
    texts.collect::<Vec<_>>().join(" ")
}

/// Runs a command with a shell script for its editor. The file is `$1`.
fn with_editor(project: &Project, script: &str, arguments: &str) -> Ran {
    project.write("editor.sh", script);
    let mut command = project.command(arguments);
    Ran::of(command.env("EDITOR", "sh -e editor.sh").env("TMPDIR", project.home()), b"")
}

fn change(project: &Project, revision: &str) -> Value {
    project.json_lines(&format!("log -n 1 {revision}"))[0]["change"].clone()
}

fn think(project: &Project, signature: &str, arguments: &str) {
    let thinking = json!({"type": "thinking", "thinking": "hm", "signature": signature});
    let reply = json!({"role": "assistant", "content": [thinking, {"type": "text", "text": "so"}]});
    project.pipe(reply.to_string(), &format!("commit {arguments} -F -")).ok();
}

#[track_caller]
fn signatures(project: &Project) -> Vec<String> {
    let export = project.json("export --format anthropic");
    let blocks =
        export["messages"].as_array().unwrap().iter().flat_map(|m| m["content"].as_array());
    blocks.flatten().filter_map(|block| Some(block["signature"].as_str()?.to_owned())).collect()
}

fn compact(project: &Project, text: &str, kept: u32) {
    let message = json!({"role": "user", "content": text}).to_string();
    let records = vec![Record::new("openai", EntryKind::Compaction { kept }, message)];
    project.repo().commit(&NewTurn { records, ..Default::default() }).unwrap();
}

#[test]
fn every_rewrite_is_one_operation_and_honours_dry_run_and_expect() {
    let project = saying("a b");
    project.ok("branch side");
    say(&project, "main", "c d");
    say(&project, "side", "x y");
    project.write("todo", "pick 4\npick 3\n");
    let (before, side) = (project.id("main"), project.id("side"));
    for (command, expected) in [
        ("drop 1 2..3", "b d"),
        ("squash 1..3", "a b c d"),
        ("squash 1..3 --summary s", "a s d"),
        ("edit 2 --text e", "a e c d"),
        ("edit 2 --text e --truncate", "a e"),
        ("describe 2 -m note", "a b c d"),
        ("cherry-pick side side~", "a b c d y x"),
        ("merge side", "a b c d x y"),
        ("merge side --summary s", "a b c d s"),
        ("rebase side", "a b x y c d"),
        ("rebase 3 --onto side", "a b x y d"),
        ("rebase 3 --onto 1", "a d"),
        ("rebase 2 --todo todo", "a b d c"),
    ] {
        project.fails(3, &format!("{command} --expect {side}"));
        project.fails(3, &format!("{command} --expect {side} --dry-run"));
        let planned = project.json(&format!("{command} --dry-run"));
        assert_eq!(project.id("main"), before, "{command}");
        let done = project.json(&format!("{command} --expect {before}"));
        assert_eq!(sent(&project), expected, "{command}");
        assert_eq!((&done["id"], &done["steps"]), (&planned["id"], &planned["steps"]));
        assert_eq!([&done["id"], &done["previous"]], [&project.id("main"), &before]);
        assert_ne!(done["id"], before);
        assert_eq!(project.id("side"), side);
        project.ok("undo");
        assert_eq!(project.id("main"), before, "{command}");
    }
}

#[test]
fn a_dry_run_prints_the_plan() {
    let project = Project::with_turns(5);
    project.write("todo", "\u{feff}pick 2\r\n\r\n# why\r\ns 3 whatever\r\npick 5\r\n");
    let plan = project.ok("rebase 1 --todo todo --dry-run");
    let rows: Vec<_> = plan.lines().map(|row| row.chars().take(14).collect::<String>()).collect();
    assert_eq!(
        rows,
        ["pick     2 → 2", "squash   3 → 2", "drop     4    ", "pick     5 → 3", "main would be "]
    );
}

#[test]
fn what_changes_nothing_is_no_operation() {
    let project = saying("a b");
    project.ok("branch old 1");
    project.write("todo", "pick 1\npick 2\n");
    let log = project.ok("op log");
    for command in
        ["edit 1 --text a", "describe -m ''", "merge old", "rebase old", "rebase 0 --todo todo"]
    {
        assert!(project.run(command).stderr.contains("nothing to change"), "{command}");
    }
    assert_eq!(project.ok("op log"), log);
}

#[test]
fn mistakes_are_named() {
    let project = saying("a b c");
    say(&project, "other", "x");
    for (command, cause) in [
        ("drop 3..1", "covers no turns"),
        ("drop 0", "before the first"),
        ("drop other", "other is not on main"),
        ("squash 2", "`0..2` takes the turn before"),
        ("squash 1..3 --summary ' '", "summary is empty"),
        ("edit 2 --text ''", "text is empty"),
        ("edit 2 --message 2 --text x", "turn 2 has 1 message"),
        ("--on mian merge other", "did you mean main"),
    ] {
        assert!(project.fails(1, command).contains(cause), "{command}");
    }
    assert!(project.fails(2, "edit 2").contains("EDITOR"));
    for (todo, cause) in [
        ("pick 2\nfix 3", "line 2: \"fix\" is not a verb"),
        ("pick 2\npick 2", "listed twice"),
        ("pick", "no turn follows"),
        ("drop 2\nsquash 3", "no turn is picked before"),
        ("# pick 2", "the list is empty"),
    ] {
        assert!(project.pipe(todo, "rebase 1 --todo -").fails(1).contains(cause), "{todo}");
    }
    assert_eq!(sent(&project), "a b c");
}

#[test]
fn change_ids_survive_and_evolog_lists_the_versions() {
    let project = saying("a b c");
    let (first, id) = (project.id("3"), change(&project, "3"));
    project.ok("edit 3 --text d");
    project.ok("drop 1");
    project.ok("commit --amend --user e");
    assert_eq!(project.id(id.as_str().unwrap()), project.id("2"));
    let versions = project.json_lines("evolog");
    let told: Vec<_> =
        versions.iter().map(|it| format!("{} {}", it["turn"], it["preview"])).collect();
    assert_eq!(told, ["2 \"d\"", "2 \"d\"", "3 \"d\"", "3 \"c\""]);
    assert_eq!(project.previews(&first), ["a", "b", "c"]);
    project.ok("cherry-pick 2");
    assert_ne!(change(&project, "3"), id);
}

#[test]
fn only_a_truncating_edit_leaves_an_abandoned_tip() {
    let project = Project::new();
    project.ok("commit --user a --assistant b");
    say(&project, "main", "c");
    assert_eq!(project.json("edit 1 --message 2 --text B")["left_behind"], Value::Null);
    let old = project.id("main");
    assert_eq!(project.json("edit 1 --text A --truncate")["left_behind"], old);
    assert_eq!(sent(&project), "A");
    assert_eq!(project.previews("--all").len(), 3);
}

#[test]
fn the_system_prompt_and_the_tools_stay_in_force() {
    let project = Project::new();
    project.write("tools.json", r#"[{"type": "function", "function": {"name": "f"}}]"#);
    project.ok("commit --tools tools.json --system S --user a");
    say(&project, "main", "b c");
    project.write("todo", "pick 3\npick 1\n");
    for (command, expected) in [
        ("drop 1", "S b c"),
        ("drop 0..3", "S"),
        ("squash 0..2 --summary s", "S s c"),
        ("rebase 2 --onto 0", "S c"),
        ("rebase 0 --todo todo", "S c a"),
    ] {
        assert!(project.run(command).stderr.contains("stay in force"), "{command}");
        assert_eq!(sent(&project), expected);
        assert_eq!(project.json("export --request")["tools"][0]["function"]["name"], "f");
        project.ok("undo");
    }
    project.ok("--on new commit --system T");
    project.ok("rebase new");
    assert_eq!(sent(&project), "T a b c");
    assert!(project.json("export --request")["tools"].is_array());
    project.ok("drop 1");
    assert_eq!(sent(&project), "a b c");
    for (text, expected) in [("U", "U a b c"), ("V", "V a b c"), ("''", "a b c")] {
        project.ok(&format!("edit {} --system --text {text}", if text == "U" { 1 } else { 3 }));
        assert_eq!(sent(&project), expected);
    }
}

#[test]
fn a_rebase_onto_another_base_brings_the_instructions_that_were_in_force() {
    let project = Project::new();
    for name in ["f", "g"] {
        project.write(name, json!([{"type": "function", "function": {"name": name}}]).to_string());
    }
    project.ok("commit --tools f --system S --user a");
    project.ok("branch fork");
    project.ok("commit --tools g --user b");
    say(&project, "main", "c d");
    say(&project, "fork", "x");
    say(&project, "bare", "y");
    project.ok("--on own commit --tools f --system T --user z");
    project.write("todo", "pick 4\npick 3\n");
    for (arguments, expected, tool, notice) in [
        ("bare", "y S c d", "g", "stay in force"),
        ("bare --todo todo", "y S d c", "g", "stay in force"),
        ("fork", "S a x c d", "g", "stay in force"),
        ("own", "T z c d", "f", "has its own"),
    ] {
        assert!(project.run(&format!("rebase 2 --onto {arguments}")).stderr.contains(notice));
        assert_eq!(sent(&project), expected);
        assert_eq!(project.json("export --request")["tools"][0]["function"]["name"], tool);
        project.ok("undo");
    }
}

#[test]
fn a_compaction_keeps_the_same_messages_and_hides_no_others() {
    let project = saying("a b c d");
    compact(&project, "C", 3);
    say(&project, "main", "e");
    assert_eq!(sent(&project), "C b c d e");
    for (command, expected) in [
        ("drop 3", "C b d e"),
        ("drop 2", "C c d e"),
        ("drop 1", "C b c d e"),
        ("edit 3 --text x", "C b x d e"),
        ("squash 0..3", "C b c d e"),
        ("squash 2..4 --summary s", "C b s e"),
        ("squash 3..6 --summary s", "C b c s"),
        ("drop 3..5", "C b c e"),
        ("drop 5", "a b c d e"),
    ] {
        project.ok(command);
        assert_eq!(sent(&project), expected, "{command}");
        project.ok("undo");
    }
    say(&project, "other", "x");
    project.ok("checkout other");
    assert!(project.run("merge main").stderr.contains("compaction is left out"));
    assert_eq!(sent(&project), "x a b c d e");
}

#[test]
fn thinking_is_sent_just_where_its_context_is_unchanged() {
    let project = saying("a");
    think(&project, "one", "");
    say(&project, "main", "b");
    think(&project, "two", "--amend");
    say(&project, "main", "c");
    think(&project, "three", "");
    for (commands, expected) in [
        (&["describe 1 -m note", "squash 0..3"][..], &["one", "two", "three"][..]),
        (&["drop 4"], &["one", "two"]),
        (&["edit 3 --text x"], &["one"]),
        (&["edit 1 --text x", "describe 2 -m note"], &[]),
        (&["edit 1 --text x", "edit 1 --text a"], &["one", "two", "three"]),
    ] {
        commands.iter().for_each(|command| drop(project.ok(command)));
        assert_eq!(signatures(&project), expected, "{commands:?}");
        commands.iter().for_each(|_| drop(project.ok("undo")));
    }
    project.ok("drop 4");
    say(&project, "main", "d");
    think(&project, "four", "");
    assert_eq!(signatures(&project), ["one", "two", "four"]);
}

#[test]
fn state_artifacts_and_links_are_replayed_and_shared_keys_left_alone() {
    let project = Project::new();
    say(&project, "helper", "h");
    project.write("file", "bytes");
    project.ok("commit --user a --set kept=1 --set both=1");
    project.ok("commit --user b --set lost=2 --set both=2 --set app:x=2 --attach lost=file");
    project.ok("commit --user c --set both=3 --attach kept=file --link helper");
    let state = project.json("state");
    project.ok("squash 0..3 --summary s");
    assert_eq!(project.json("state"), state);
    assert_eq!(project.id("HEAD@{link}"), project.id("helper"));
    project.ok("undo");
    assert!(project.run("drop 2").stderr.contains("state changes with it: lost."));
    assert_eq!(project.json("state"), json!({"kept": 1, "both": 3, "app:x": 2}));
    let repo = project.repo();
    let view = repo.view().unwrap();
    assert_eq!(view.artifact_names(view.tip().unwrap().as_ref()).unwrap(), ["kept"]);
}

#[test]
fn a_paused_run_stays_paused_or_is_said_to_end() {
    let project = saying("a b");
    let call =
        json!({"id": "c1", "type": "function", "function": {"name": "f", "arguments": "{}"}});
    project
        .pipe(json!({"role": "assistant", "tool_calls": [call]}).to_string(), "commit -F -")
        .ok();
    assert!(project.run("cherry-pick 1").stderr.contains("paused run has ended"));
    project.ok("undo");
    assert_eq!(project.run("drop 1").stderr, "");
    assert_eq!(project.json("commit --tool-result c1=done")["turn"], 2);
}

#[test]
fn merging_and_rebasing_bring_no_turn_twice() {
    let project = saying("a b");
    project.ok("branch side");
    say(&project, "side", "x");
    project.ok("merge side");
    assert_eq!(project.id("main"), project.id("side"));
    say(&project, "side", "y");
    project.ok("merge side --summary s");
    say(&project, "side", "z");
    assert_eq!(project.json("merge side")["links"][0]["kind"], "merged");
    project.ok("merge side");
    assert_eq!(sent(&project), "a b x s z");

    project.ok("edit 1 --text A");
    project.ok("checkout side");
    say(&project, "side", "w");
    project.ok("edit 2 --text B");
    assert!(project.run("rebase main").stderr.contains("4 turns are already there"));
    assert_eq!(sent(&project), "A b x s z B w");
    assert_ne!(change(&project, "2"), change(&project, "6"));
}

#[test]
fn a_summarizer_reads_the_range_and_a_failed_one_changes_nothing() {
    let project = Project::with_turns(6);
    for (command, cause) in [("echo half; exit 7", "exit status: 7"), ("true", "printed nothing")] {
        let error = project.fails(1, &format!("squash 2..5 --summarize-with '{command}'"));
        assert!(error.contains(cause), "{error}");
    }
    project.ok("squash 2..5 --summarize-with 'touch ran' --dry-run");
    assert!(!project.path("ran").exists());
    let ran = project.run("squash 2..5 --summarize-with 'grep ^[qa] | tr -dc 0-9'");
    assert!(ran.stderr.contains("turns 3 to 5") && ran.stdout.contains("Saved about 1"), "{ran:?}");
    assert_eq!(project.previews(""), ["question 1", "answer 2", "345", "answer 6"]);
    assert_eq!(project.previews("--label summary"), ["345"]);
}

#[test]
fn an_interactive_rebase_runs_every_verb() {
    let project = saying("a b c d e");
    let script = r#"case $1 in
        *todo) grep -q '^pick 2 .*user *b$' "$1"; printf 'e 5\nr 2\nsquash 3\n' > "$1";;
        *turn-5.md) printf 'E\r\n' > "$1";;
        *) echo why > "$1";;
    esac"#;
    with_editor(&project, script, "rebase -i 1").ok();
    assert_eq!(sent(&project), "a E b c");
    assert_eq!(project.json_lines("log")[0]["description"], "why");
    assert!(with_editor(&project, "echo x > $1; exit 1", "edit 1").fails(1).contains("failed"));
    assert_eq!(sent(&project), "a E b c");
}

#[test]
fn what_is_committed_while_an_editor_or_a_summarizer_runs_is_kept() {
    for engine in ENGINES {
        let project = Project::on_engine(engine);
        say(&project, "main", "a b c");
        with_editor(&project, "convo commit --user d; echo A > $1", "edit 1").ok();
        with_editor(&project, "convo commit --user e; echo pick 4 > $1", "rebase -i HEAD~2").ok();
        project.ok("squash 1.. --summarize-with 'convo commit --user f >&2; convo checkout -b x >&2; echo s'");
        assert_eq!(project.previews("main"), ["A", "s", "f"]);
        assert_eq!(sent(&project), "A b d e f");

        let error = with_editor(&project, "convo drop 1; echo typed > $1", "edit 2").fails(3);
        let (_, path) = error.trim_end().rsplit_once(" is in ").unwrap();
        assert_eq!(std::fs::read_to_string(path).unwrap(), "typed\n");
        assert_eq!(sent(&project), "b d e f");
    }
}

/// `main` and `side` each change one end of a file, and the workspace is `main`'s.
fn with_forked_files(ours: &str) -> Project {
    let project = Project::empty();
    project.write("poem", "1\n2\n3\n4\n5\n");
    project.sh("convo init; convo commit --user a; convo checkout -b side
        sed -i s/1/one/ poem; convo commit --assistant x; echo new > new; convo commit --assistant y
        convo checkout main --files");
    project.sh(&format!("sed -i {ours} poem; convo commit --assistant b"));
    project
}

#[test]
fn files_follow_only_when_asked_and_keep_hand_edits() {
    let project = with_forked_files("s/5/five/");
    project.sh("sed -i s/five/FIVE/ poem");
    for command in ["merge side", "merge side --summary s", "cherry-pick ..side", "rebase side"] {
        project.ok(command);
        assert!(project.fails(1, "cat HEAD:poem").contains("no snapshot"));
        project.ok("undo");
        assert_eq!(
            project.json(&format!("{command} --files --dry-run"))["files"][1]["path"],
            "poem"
        );
        assert_eq!(project.sh("ls; cat poem"), "poem\n1\n2\n3\n4\nFIVE\n", "{command}");
        project.ok(&format!("{command} --files"));
        assert_eq!(project.sh("cat new poem"), "new\none\n2\n3\n4\nFIVE\n", "{command}");
        assert_eq!(project.ok("cat HEAD:poem"), "one\n2\n3\n4\nfive\n");
        project.ok("undo");
    }
    project.ok("edit 1 --text again --truncate --files");
    assert_eq!(project.read("poem"), "1\n2\n3\n4\n5\n");
}

#[test]
fn a_file_conflict_changes_nothing() {
    let project = with_forked_files("s/1/uno/");
    for command in ["merge side", "cherry-pick side~", "rebase side"] {
        assert!(project.fails(3, &format!("{command} --files")).contains("poem"));
        assert_eq!(
            (sent(&project).as_str(), project.sh("ls; head -1 poem").as_str()),
            ("a b", "poem\nuno\n")
        );
    }
    project.fails(2, "merge side --markers");
    project.ok("merge side --files --markers");
    assert!(project.read("poem").starts_with("<<<<<<<"));
}

#[test]
fn a_detour_leaves_the_context_and_its_file_changes_stay() {
    let project = with_forked_files("s/5/five/");
    project.ok("checkout side --files");
    for command in ["squash 1..3 --summary s", "drop 2"] {
        project.ok(command);
        assert_eq!(project.ok("cat 2:poem"), project.read("poem"));
        project.ok("revert 2");
        assert_eq!(project.sh("ls; head -1 poem"), "poem\n1\n", "{command}");
        project.sh("convo undo; convo undo");
    }
    project.ok("rebase 2 --onto 1 --files");
    assert_eq!(project.sh("ls; head -1 poem"), "new\npoem\n1\n");
}
