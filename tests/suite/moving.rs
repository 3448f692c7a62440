//! Naming turns, and branch, tag, checkout, reset and the operation log.

use convo::history::ResetMode;
use serde_json::json;

use crate::harness::Project;
use crate::store::say;

#[test]
fn every_way_of_naming_a_turn() {
    let project = Project::with_turns(4);
    project.sh("convo commit --user 'a refund, please' --meta sequence_id=5 --meta who=ana; convo commit --assistant done");
    project.sh("convo branch 42 2; convo tag v1 3; convo branch app/ana@example.com/1 4; convo branch 12345678 1");
    let third = project.json("show 3");
    let (id, change) = (third["id"].as_str().unwrap(), third["change"].as_str().unwrap());
    assert!(change.bytes().all(|letter| (b'k'..=b'z').contains(&letter)));
    let names = [
        ("HEAD", 6),
        ("main", 6),
        ("3", 3),
        ("main@3", 3),
        ("v1", 3),
        ("v1^", 2),
        ("42@", 2),
        ("42@1", 1),
        ("42@~1", 1),
        ("12345678", 1),
        (&id[..8], 3),
        (id, 3),
        (&change[..8], 3),
        ("HEAD~2^", 3),
        ("5~", 4),
        (":/refund", 5),
        (":/answer", 4),
        (":/refund~1", 4),
        ("main@{sequence_id=5}", 5),
        ("@{who=ana}^", 4),
        ("app/ana@example.com/1", 4),
        ("app/ana@example.com/1@2", 2),
    ];
    for (name, turn) in names {
        assert_eq!(project.json(&format!("rev-parse '{name}'"))["turn"], turn, "{name}");
    }
    let ran = project.run("log --oneline 2..4");
    assert_eq!(
        (ran.stdout.lines().count(), ran.stderr.as_str()),
        (2, "The range covers turns 3 to 4.\n")
    );
    assert_eq!(project.previews("v1.."), ["answer 4", "a refund, please", "done"]);
}

#[test]
fn a_bad_name_says_what_there_is() {
    let project = Project::with_turns(4);
    project.ok("branch 42");
    for (name, said) in [
        ("9", "there is no turn 9: main has 4 turns"),
        ("42", "the branch is `42@`"),
        ("HEAD~5", "main has 4 turns"),
        ("mian", "did you mean main?"),
        ("deadbeef", "there is no branch, tag or commit"),
        (":/nowhere", "has the text \"nowhere\""),
        ("0", "before the first turn"),
    ] {
        assert!(project.fails(1, &format!("show {name}")).contains(said), "{name}");
    }
    for name in ["'two words'", "a..b", "a@3", "HEAD", "x~1", "''"] {
        assert!(project.fails(1, &format!("branch {name}")).contains("cannot name"), "{name}");
    }
}

#[test]
fn twenty_rewinds_list_one_branch_and_keep_every_path() {
    let project = Project::with_turns(2);
    project.sh("for n in $(seq 20); do convo commit --user \"try $n\"; convo reset 2; done");
    assert_eq!(project.ok("branch"), "main\n");
    let abandoned: Vec<_> = project
        .json_lines("log --all")
        .into_iter()
        .filter(|turn| turn["abandoned"] == true)
        .collect();
    assert_eq!(abandoned.len(), 20);
    project.ok(&format!("reset {}", abandoned[0]["id"].as_str().unwrap()));
    assert_eq!(project.ok("log --all --oneline").matches("abandoned").count(), 19);
}

#[test]
fn a_soft_reset_puts_later_turns_ahead_of_the_queue() {
    let project = Project::with_turns(2);
    project.write("report.txt", "figures");
    project.sh("convo commit --user third --set n=3 --attach report=report.txt; convo add --user waiting; convo reset --soft 1");
    assert_eq!(project.ok("queue"), "1 assistant: answer 2\n2 user: third\n3 user: waiting\n");
    assert_eq!(project.json("state"), json!({}));
    assert_eq!(project.json("commit")["turn"], 2);
    assert_eq!(
        (project.json("state"), &project.json("show")["artifacts"]),
        (json!({"n": 3}), &json!(["report"]))
    );
}

#[test]
fn a_soft_reset_keeps_links_and_metadata_for_the_next_commit() {
    let project = Project::with_turns(1);
    project.sh(
        "convo --on scout commit --user find; convo commit --assistant a --link scout --meta run=1
        convo commit --user b --meta step=2",
    );
    let scout = project.id("scout");
    project.sh(&format!("convo reset --soft 1; convo branch -d scout; convo prune {scout}"));
    assert!(project.ok("status").contains("and 1 link\n    and 2 metadata keys"));
    project.sh("convo commit --channel ui --user aside; convo commit --meta step=3; convo fsck");
    assert_eq!(
        [project.id("@{run=1}"), project.id("@{step=3}")],
        [project.id("3"), project.id("3")]
    );
    assert_eq!(project.id("3@{link:scout}"), scout);
    project
        .sh("convo add --channel ui --user later; convo undo; convo commit; convo gc; convo fsck");
    assert_eq!((project.id("3@{link}"), project.id("@{step=2}")), (scout, project.id("3")));
}

#[test]
fn an_undo_keeps_what_others_queued_even_if_it_is_the_same() {
    let project = Project::new();
    project.sh("convo add --user same --user same; CONVO_AUTHOR=other convo add --user same
        convo add --channel ui --user same; convo undo");
    assert_eq!(project.ok("queue"), "1 user: same\n2 user #ui: same\n");
}

#[test]
fn a_dry_run_deletes_no_branch_tag_or_queued_message() {
    let project = Project::with_turns(1);
    project.sh("convo branch side; convo tag v1; convo add --user waiting");
    let operations = project.ok("op log");
    for command in ["branch -d side", "tag -d v1", "queue drop 1", "queue clear"] {
        assert!(project.ok(&format!("{command} --dry-run")).starts_with("Would d"), "{command}");
    }
    project.fails(1, "branch -d main --dry-run");
    project.fails(2, "branch -m new --dry-run");
    assert_eq!(project.ok("op log"), operations);
}

#[test]
fn a_detached_head_is_a_branch_without_a_name() {
    let project = Project::with_turns(3);
    project.sh("convo checkout 1; convo commit --assistant other");
    assert_eq!(
        (&project.json("status")["branch"], project.previews("")),
        (&json!(null), vec!["question 1".into(), "other".into()])
    );
    let left = project.id("HEAD");
    assert!(project.run("switch main").stderr.contains(&left[..8]));
    assert!(project.ok("log --all --oneline").contains("(abandoned) assistant: other"));
    project.sh("convo undo; convo add --user queued; convo checkout -b named");
    assert_eq!((project.id("named"), &project.json("status")["queued"]), (left, &json!(1)));
}

#[test]
fn branches_and_tags_move_only_when_told_to() {
    let project = Project::with_turns(3);
    project.sh("convo branch side 1; convo tag v1 2 -m checked");
    for refused in ["branch side", "tag v1", "tag side", "branch v1", "tag 7", "branch -d main"] {
        project.fails(1, refused);
    }
    assert_eq!(project.json("tag")["message"], "checked");
    project.sh(
        "convo tag -f v1; convo branch -f side 2; convo add --user queued; convo branch -m trunk",
    );
    assert_eq!(
        (&project.json("show")["branches"], &project.json("show")["tags"]),
        (&json!(["trunk"]), &json!(["v1"]))
    );
    assert_eq!(
        (&project.json("status")["branch"], &project.json("status")["queued"]),
        (&json!("trunk"), &json!(1))
    );

    project.sh("convo tag -d v1; convo checkout side");
    assert!(project.fails(1, "branch -d trunk").contains("queue"));
    project.ok("branch -d -f trunk");
    assert_eq!(
        (project.ok("branch"), project.ok("tag"), project.previews("--all").len()),
        ("side\n".into(), String::new(), 3)
    );
}

#[test]
fn undo_walks_back_on_its_own_branch_and_redo_walks_forward() {
    let project = Project::with_turns(3);
    let start = project.id("HEAD");
    project.sh("convo reset 1; convo --on other commit --user unrelated; convo commit --assistant new; convo checkout -b side");
    let end = project.id("HEAD");
    for command in ["checkout -b side", "commit", "reset to turn 1"] {
        assert_eq!(project.json("undo")["command"], command);
    }
    assert_eq!(
        (project.id("HEAD"), project.ok("branch"), project.previews("--all").len()),
        (start, "main\nother\n".into(), 4)
    );
    project.sh("convo redo; convo redo; convo redo");
    assert_eq!((project.id("HEAD"), &project.json("status")["branch"]), (end, &json!("side")));
    assert!(project.fails(1, "redo").contains("nothing to redo"));
    project.sh("convo undo; convo commit --user newer");
    project.fails(1, "redo");
    assert!(Project::new().fails(1, "undo").contains("nothing to undo"));
}

#[test]
fn undo_keeps_what_others_have_queued() {
    let project = Project::with_turns(1);
    project.sh("convo add --assistant mine; convo commit; convo add --channel events --user ping; CONVO_AUTHOR=bot convo add --user pong");
    assert_eq!(project.json("undo")["command"], "commit");
    assert_eq!(project.ok("queue"), "1 assistant: mine\n2 user #events: ping\n3 user: pong\n");
    assert_eq!(project.json("undo")["command"], "add");
    assert_eq!(project.ok("queue"), "1 user #events: ping\n2 user: pong\n");
}

#[test]
fn an_operation_is_taken_back_whole_or_not_at_all() {
    let project = Project::with_turns(2);
    project.sh("convo branch side; convo tag v1; convo --on side commit --user more");
    assert!(project.fails(3, "op revert 4").contains("branch side has moved since operation 4"));
    project.ok("op revert 5");
    assert_eq!(project.ok("tag"), "");
    assert_eq!(
        project.json("op show 6")["refs"],
        json!([{"name": "branch/side", "old": project.id("main"), "new": project.id("side")}])
    );

    project.ok("op restore 2");
    assert_eq!(project.previews("--all"), ["question 1"]);
    project.ok("undo");
    assert_eq!(project.previews("side").len(), 3);
    assert_eq!(project.json_lines("op log -n 1")[0]["undoes"], 8);
    project.fails(1, "op show 99");
}

#[test]
fn undoing_any_run_of_commands_passes_back_through_every_state() {
    for seed in 0..6 {
        let (project, mut random) = (Project::new(), fastrand::Rng::with_seed(seed));
        let repo = project.repo();
        let refs = || repo.view().unwrap().all_refs().unwrap();
        let mut states = vec![refs()];
        for step in 0..40 {
            let turn = random
                .u64(..=repo.view().unwrap().tip().unwrap().map_or(0, |tip| tip.number()))
                .to_string();
            let name = format!("b{}", random.u8(..3));
            // Some are refused, as a branch that is not there is. Those must change nothing.
            let is_done = match random.u8(..10) {
                0 => repo.reset(&turn, ResetMode::Chat).is_ok(),
                1 => repo.reset(&turn, ResetMode::Soft).is_ok(),
                2 => repo.checkout(if random.bool() { &turn } else { &name }).is_ok(),
                3 => repo.checkout_new(&name, &turn).is_ok(),
                4 => repo.delete_branch(&name, true).is_ok(),
                5 => repo.rename_branch(None, &name, random.bool()).is_ok(),
                6 => repo.create_tag("v", &turn, "", true, false).is_ok(),
                _ => !say(&repo, &format!("step {step}")).is_empty(),
            };
            if refs() != states[states.len() - 1] {
                assert!(is_done, "seed {seed}, step {step}");
                states.push(refs());
            }
        }
        for state in states.iter().rev().skip(1) {
            repo.undo().unwrap();
            assert_eq!(refs(), *state, "seed {seed}");
        }
        for state in &states[1..] {
            repo.redo().unwrap();
            assert_eq!(refs(), *state, "seed {seed}");
        }
    }
}

#[test]
fn a_detached_heads_queue_is_not_left_behind() {
    let project = Project::with_turns(2);
    project.sh("convo checkout 1; convo add --user waiting");
    assert!(project.fails(1, "checkout main").contains("has a queue"));
    project.sh("convo queue clear; convo checkout main");
}

#[test]
fn a_dry_run_neither_makes_nor_moves_a_tag() {
    let project = Project::with_turns(2);
    project.ok("tag old");
    let before = project.ok("op log");
    for arguments in ["new", "new -m text", "-f old 1"] {
        assert!(project.ok(&format!("tag {arguments} --dry-run")).contains("would be at"));
    }
    assert_eq!(project.ok("op log"), before);
}

#[test]
fn an_abandoned_path_stays_with_the_branch_that_left_it() {
    let project = Project::with_turns(2);
    let left = project.id("2");
    project.sh(&format!("convo reset 1; convo branch look {left}; convo branch -m better"));
    let repo = project.repo();
    let paths = repo.view().unwrap().abandoned().unwrap();
    assert_eq!(Vec::from_iter(paths.iter().map(|path| &*path.note)), ["better"]);
}

#[test]
fn a_deleted_branchs_path_goes_to_the_branch_that_picks_it_up() {
    let project = Project::new();
    project.ok("--on lost commit --user one");
    let tip = project.id("lost");
    project.sh(&format!(
        "convo branch -d lost; convo checkout -b found {tip}; convo edit 1 --text two"
    ));
    assert_eq!(project.previews("--all"), ["two"]);
}
