//! What a newcomer meets: git's habits work, errors name their cause, and nothing is left unsaid.

use crate::harness::{ENGINES, Project};

/// `app.py` is edited at turn 2, and replaced by `factory.py` at turn 4.
fn tutorial() -> Project {
    let project = Project::empty();
    project.sh("echo 1 > app.py; convo init; convo commit --user greet
        echo 2 > app.py; convo commit --assistant done; convo commit --user more
        rm app.py; echo 3 > factory.py; convo commit --assistant replaced");
    project
}

/// What a command that must succeed says beside its result.
#[track_caller]
fn said(project: &Project, arguments: &str) -> String {
    project.run(arguments).fails(0)
}

#[test]
fn reset_keep_names_the_changes_that_no_turn_holds() {
    for lose in ["convo drop 4", "convo reset --soft 2; convo commit", "convo drop 2..4"] {
        let project = tutorial();
        project.sh(lose);
        let said = said(&project, "reset --keep 2");
        assert!(said.contains("factory.py (changed, but not by") && said.contains("convo restore"));
    }
    let project = tutorial();
    project.sh("echo mine > notes; convo commit --user edit");
    assert!(!said(&project, "reset --keep 2").contains("notes"));
}

#[test]
fn a_merge_says_that_it_left_the_files_out() {
    let project = tutorial();
    project.sh("convo checkout -b b 2 --files; echo B > b; convo commit --assistant y; convo checkout main --files");
    assert!(said(&project, "merge b").contains("did to 1 file is not in the workspace"));
    assert!(said(&project, "merge b --files").contains("`convo undo` that merge"));
    project.ok("undo");
    assert_eq!(said(&project, "merge b --files"), "");
    assert_eq!(project.read("b"), "B\n");
    assert_eq!(said(&project, "cherry-pick b"), "");
}

#[test]
fn a_rebase_names_the_turns_that_it_drops() {
    let ran = Project::with_turns(6).pipe("pick 1\npick 5", "rebase 0 --todo -");
    assert!(ran.stderr.contains("drops turns 2 to 4, 6; `convo undo`"), "{ran:?}");
}

#[test]
fn a_purge_that_finds_nothing_fails_unless_it_is_ahead_or_a_repeat() {
    let project = Project::empty();
    project.sh("convo init --no-files; echo hunter2hunter2 > .env; convo commit --user 'pw hunter2hunter2'");
    assert!(project.ok("purge --text hunter2hunter2 --yes").contains("workspace: .env"));
    assert!(project.fails(1, "purge --text hunter2hunter3 --yes").contains("nothing was purged"));
    assert_eq!(project.json("commit --user hunter2hunter3")["preview"], "hunter2hunter3");
    let ahead = project.ok("purge --text not-yet-leaked --ahead --yes");
    assert_eq!(ahead, "No stored object held it; it is kept out of later writes\n");
    assert_eq!(project.json("commit --user not-yet-leaked")["preview"], "[purged]");
    project.sh("rm .env; convo tag v1 -m only-in-a-tag; convo purge --text only-in-a-tag --yes");
    assert!(project.ok("purge --text hunter2hunter2 --yes").contains("purged before"));
}

#[test]
fn a_new_conversation_other_conversations_and_an_outer_store_are_mentioned() {
    let project = Project::on_engine("sqlite");
    assert_eq!(said(&project, "status") + &said(&project, "--on main add --user a"), "");
    assert!(said(&project, "--on mian add --user a").contains("new, empty conversation on mian"));
    assert_eq!(said(&project, "--on mian add --user b"), "");
    project.ok("--on mian commit");
    assert!(said(&project, "status").contains("1 other conversation;"));
    assert!(said(&project, "init src").contains(&format!("inside {},", project.dir().display())));
}

#[test]
fn dry_runs_of_pull_and_branch_move_nothing() {
    let project = tutorial();
    project.sh("convo branch old 3; convo clone . ../copy; echo 5 > new; convo commit --user five");
    let log = project.ok("-C ../copy op log");
    assert_eq!(project.json("-C ../copy pull --dry-run")["outcome"], "advanced");
    assert_eq!(
        project.json("-C ../copy branch -f old 1 --dry-run")["left_behind"],
        project.id("3")
    );
    assert_eq!(project.ok("-C ../copy op log"), log);
    project.ok("-C ../copy pull");
    assert_eq!(project.ok("-C ../copy cat 5:new"), "5\n");
}

#[test]
fn a_second_gc_starts_at_the_size_where_the_first_ended() {
    let project = tutorial();
    let first = project.ok("gc");
    let size = first.trim().rsplit_once(" to ").unwrap().1;
    assert!(project.ok("gc").contains(&format!("from {size} to")), "{first}");
}

#[test]
fn errors_name_their_cause() {
    let project = tutorial();
    project
        .sh("mkdir sub; echo a > sub/a; convo commit --user five; convo add --user a --channel c");
    for (command, cause) in [
        ("config files.max-size 5GB", "limit of 1 GiB"),
        ("blame app.py", "turn 3 was the last to have it"),
        ("blame never.py", "no turn has it"),
        ("commit --channel d", "nothing is queued on the channel \"d\""),
        ("--on new commit --detach nope", "no artifact \"nope\""),
        ("--on new commit --unset nope", "no key \"nope\""),
        ("--store .convo restore --from 2", "--store has no workspace"),
        ("-C sub cat 5:a", "`5:./a`"),
        ("show HEAD@{1}", "convo op log"),
        ("show 2:app.py", "convo cat 2:app.py"),
        ("diff factory.py", "after `--`"),
        ("checkout -- factory.py", "convo restore factory.py"),
        ("show 4f28", "at least 8 characters"),
        ("log main...main", "two dots"),
        ("checkout -", "not been anywhere else"),
    ] {
        let error = project.fails(1, command);
        assert!(error.contains(cause), "{command}: {error}");
    }
    for engine in ENGINES {
        let project = Project::on_engine(engine);
        project.sh("rm -rf .convo/store.sqlite* .convo/sled");
        assert!(project.fails(1, "status").contains("is missing or empty\nhint: put it back"));
        assert!(project.fails(1, "init").contains("move that folder aside"));
    }
}

#[test]
fn habits_from_git_work() {
    let project = tutorial();
    project.sh("convo tag v1; convo branch a; convo checkout -b b 2; convo commit --user x; convo checkout -");
    assert_eq!(project.ok("branch --show-current"), "main\n");
    assert_eq!(project.json("checkout -")["branch"], "b");
    project.sh("convo checkout 1; convo commit --user detached");
    assert_eq!(project.ok("branch --show-current"), "");
    assert_eq!(project.json("checkout -")["branch"], "b");
    assert_eq!(project.json("checkout -")["preview"], "detached");
    project.ok("checkout main");
    assert_eq!(project.ok("branch -a") + &project.ok("tag -l"), "a\nb\nmain\nv1\n");
    assert_eq!(project.ok("diff b...main --name-only"), "app.py\nfactory.py\n");

    project.fails(1, "branch -d a nope");
    let tip = project.id("a");
    assert_eq!(
        project.json_lines("branch -d a b")[0],
        serde_json::json!({"branch": "a", "id": tip})
    );
    assert_eq!(project.ok("branch"), "main\n");

    project.sh("echo mine | tee factory.py notes; convo restore factory.py");
    assert_eq!(project.sh("cat factory.py notes"), "3\nmine\n");
    project.fails(2, "restore");
    project.ok("reset --hard");
    assert_eq!(project.sh("ls"), "factory.py\n");
}

#[test]
fn log_of_a_path_follows_it_through_folders_that_come_and_go() {
    let project = Project::empty();
    project.sh("convo init; mkdir -p a/b; echo 1 > a/b/c; convo commit --user made
        echo 1 > a/b/d; convo commit --user sibling; echo 1 > e; convo commit --user elsewhere
        rm -r a/b; echo 1 > a/b; convo commit --user replaced; echo 2 > a/b; convo commit --user file");
    assert_eq!(project.previews("-- a/b/c"), ["made", "replaced"]);
    assert_eq!(project.previews("-- a"), ["made", "sibling", "replaced", "file"]);
}
