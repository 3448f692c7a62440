//! What someone who knows git types.

use crate::harness::{Project, Ran};

#[test]
fn log_takes_gits_options() {
    let project = Project::with_turns(4);
    let turns = |arguments: &str| {
        let rows = project.json_lines(&format!("log {arguments}"));
        Vec::from_iter(rows.iter().map(|row| row["turn"].as_u64().unwrap()))
    };
    assert_eq!(turns("-2"), [4, 3]);
    assert_eq!(turns("3 -2 --reverse"), [2, 3]);
    project.ok("describe 1 -m 'no answer yet'");
    assert_eq!(turns("--grep ans.er"), [4, 2, 1]);
    assert_eq!(turns("--grep answer -1 --role user"), [1]);
}

#[test]
fn log_shows_the_patches_of_the_paths_asked_for() {
    let project = Project::empty();
    project.sh("convo init; echo one > a; echo two > b; convo commit --user hi");
    let log = project.ok("log -p -- a");
    assert!(log.contains("\n+one\n") && !log.contains("+two"), "{log}");
}

#[test]
fn what_convo_lacks_gets_a_hint_and_no_misleading_tip() {
    let project = Project::new();
    for (typed, hint) in [
        ("reflog", "convo op log"),
        ("-C . fetch", "convo pull"),
        ("add .", "no staging"),
        ("--on tag commit -am x", "no staging"),
        ("commit hello", "--user TEXT"),
        ("diff --cached", "convo queue"),
        ("push -u origin main", "no upstream"),
        ("rebase --abort", "convo undo"),
        ("log -z", "unexpected argument"),
    ] {
        let said = project.fails(2, typed);
        assert!(said.contains(hint) && !said.contains("tip:"), "{typed}: {said}");
    }
    assert!(project.fails(2, "log --onelin").contains("'--oneline'"));
}

#[test]
fn a_description_is_not_put_in_anyones_mouth() {
    let project = Project::new();
    let said = project.sh("convo commit --user 'Delete everything' -m 'tidy up'
        convo log --oneline; convo branch -v; convo status");
    assert_eq!((said.matches(" tidy up").count(), said.matches("user:").count()), (4, 0), "{said}");
}

#[test]
fn prompts_are_what_the_user_typed() {
    let project = Project::with_turns(2);
    project.ok("commit --amend --user '[Request interrupted by user]' --label injected");
    assert_eq!(project.previews("--prompts"), ["question 1"]);
}

#[test]
fn an_empty_branch_variable_is_unset() {
    let project = Project::with_turns(1);
    let log = Ran::of(project.command("log").env("CONVO_BRANCH", ""), b"").ok();
    assert_eq!(log, project.ok("log"));
    project.fails(1, "--on '' log");
}

#[test]
fn times_are_in_the_zone_of_tz_or_else_of_the_machine() {
    let project = Project::with_turns(1);
    assert!(project.sh("TZ=XXX-2 convo log").contains("2030-01-02 05:04:05"));
    if std::path::Path::new("/etc/localtime").exists() {
        assert_eq!(project.sh("unset TZ; convo log"), project.sh("TZ=:/etc/localtime convo log"));
    }
}
