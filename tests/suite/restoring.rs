//! The commands that write files, and the ways in which other tools have lost their users' work.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::process::Stdio;

use convo::object::{BlobId, Facts, Node, Object, Snapshot, Tree};
use convo::repo::Transaction;
use serde_json::json;

use crate::disk::files_in;
use crate::harness::{Project, Ran, has};

/// Runs a command that writes files. Its dry run must write none and foretell it, and undo and redo
/// must go exactly back and forth.
#[track_caller]
fn reversibly(project: &Project, command: &str) -> Ran {
    let state = || (project.files(), project.json("status"));
    let before = state();
    let foretold = project.json(&format!("{command} --dry-run"));
    assert_eq!(state(), before);
    let ran = project.run(command);
    assert_eq!(ran.code, 0, "{ran:#?}");
    let after = state();
    project.ok("undo");
    assert_eq!(state(), before);
    assert_eq!(project.json("redo")["files"], foretold["files"]);
    assert_eq!(state(), after);
    ran
}

/// The error of a command that must fail with nothing changed.
#[track_caller]
fn refused(project: &Project, code: i32, command: &str) -> String {
    let state = || (project.files(), project.ok("op log"));
    let before = state();
    let error = project.fails(code, command);
    assert_eq!(state(), before);
    assert_eq!(project.run("log").stderr, "");
    error
}

/// Adds a turn whose snapshot holds `entries`, as one from another store might.
fn plant(project: &Project, entries: impl Fn(&mut Transaction) -> Vec<(&'static str, Node)>) {
    let planted = project.repo().transact("plant", |tx| {
        let tree = Tree {
            entries: entries(tx).into_iter().map(|(name, node)| (name.into(), node)).collect(),
        };
        let snapshot = Snapshot {
            files: tx.objects().put(&tree)?,
            ignore_rules: tx.objects().put(&Tree::default())?,
        };
        append(tx, Some(snapshot))
    });
    planted.unwrap();
}

fn append(tx: &mut Transaction, snapshot: Option<Snapshot>) -> convo::Result<()> {
    let commit = tx.append(tx.tip()?.as_ref(), &[], Facts { snapshot, ..Facts::default() })?;
    tx.set_tip(&tx.line().clone(), Some(commit.id))
}

#[test]
fn shell_edits_are_reversed_and_other_files_are_not_touched() {
    let project =
        Project::tracking("mkdir d; echo a > a; echo b > b; echo c > d/c; echo same > same");
    let (before, same) = (project.files(), project.path("same").metadata().unwrap());
    project.agent("rm -r d; mkdir -p e/f; mv a e/f/a; sed -i.bak s/b/x/ b");
    reversibly(&project, "reset --hard 1");
    assert_eq!(project.files(), before);
    assert!(!project.path("e").exists());
    let now = project.path("same").metadata().unwrap();
    assert_eq!(
        (now.ino(), now.ctime(), now.ctime_nsec()),
        (same.ino(), same.ctime(), same.ctime_nsec())
    );
    assert_eq!(project.json("status")["files"], json!([]));
}

#[test]
fn hand_edits_are_saved_and_listed() {
    let project = Project::tracking("echo 1 > a");
    project.agent("echo 2 > a; touch b");
    project.sh("echo mine > a; echo mine > notes");
    assert!(
        reversibly(&project, "reset --hard 1").stderr.contains("bring back:\n    a\n    notes\n")
    );
    assert_eq!(project.listing(), "a");
}

#[test]
fn a_file_over_the_limit_is_never_deleted_or_overwritten() {
    let project = Project::tracking("echo small > grows");
    project.ok("config files.max-size 1KB");
    project.sh("seq 1000 > big; seq 1000 > grows; touch new");
    assert!(project.run("commit --assistant done").stderr.contains("big (larger than"));
    assert!(reversibly(&project, "reset --hard 1").stderr.contains("grows (larger than"));
    assert_eq!(project.listing(), "big grows");
    assert!(project.read("grows").ends_with("1000\n"));

    project.sh("convo undo; echo shrunk > big");
    assert!(project.run("restore --from 2").stderr.contains("big (not captured)"));
    assert_eq!(project.read("big"), "shrunk\n");
}

#[test]
fn what_the_new_rules_ignore_is_left() {
    let project = Project::tracking("mkdir data; echo old > data/a");
    project.agent("echo data/ > .gitignore; echo new > data/a; echo new > data/b");
    project.ok("reset --hard 1");
    assert_eq!(project.listing(), "data/a data/b");
    assert_eq!(project.read("data/a"), "new\n");
}

#[test]
fn what_the_old_rules_ignored_is_left() {
    for command in
        ["reset --hard 1", "reset --hard 0", "reset --keep 1", "revert 2", "restore --from 1 data"]
    {
        let project = Project::tracking("mkdir data; echo data/ > .gitignore; touch data/a");
        project.agent("rm .gitignore");
        project.ok(command);
        assert!(project.path("data/a").exists(), "{command}");
    }
}

#[test]
fn git_is_left_byte_for_byte_and_nested_files_are_restored() {
    if !has(&["git"]) {
        return;
    }
    let commit = "git add a; git -c user.name=A -c user.email=a@example.com commit -qm x";
    let project = Project::tracking(&format!(
        "git init -q . ; git init -q sub; echo 1 > a; echo 1 > sub/a; {commit}"
    ));
    assert_eq!(project.sh("git status --porcelain"), "?? sub/\n");
    project.agent(&format!(
        "echo 2 > a; echo 2 > sub/a; {commit}; git init -q new; touch new/a; cd sub; {commit}"
    ));
    let repositories =
        || [".git", "sub/.git", "new/.git"].map(|name| files_in(&project.path(name)));
    let before = repositories();
    reversibly(&project, "reset --hard 1");
    assert_eq!(repositories(), before);
    assert_eq!([project.read("a"), project.read("sub/a")], ["1\n", "1\n"]);
}

#[test]
fn no_snapshot_is_not_an_empty_one() {
    let project = Project::tracking("");
    project.repo().transact("import", |tx| append(tx, None)).unwrap();
    project.agent("touch a");
    assert!(refused(&project, 1, "restore --from 2").contains("no snapshot"));
    assert!(refused(&project, 1, "revert 2").contains("no snapshot"));
    assert!(project.run("reset --hard 2").stderr.contains("left alone: turn 2 has no snapshot"));
    assert_eq!(project.listing(), "a");
    reversibly(&project, "reset --hard 1");
    assert_eq!(project.listing(), "");
}

#[test]
fn a_missing_object_stops_a_restore_before_any_file_changes() {
    let project = Project::tracking("echo 1 > a");
    plant(&project, |tx| {
        vec![
            ("a", Node::File(tx.objects().put_blob("2").unwrap())),
            ("z", Node::File(BlobId::of(b"lost"))),
        ]
    });
    assert!(refused(&project, 1, "restore --from 2").contains("z: object"));

    let left_out = Tree { entries: [(b"x".to_vec(), Node::NotCaptured)].into() }.id();
    let snapshot = Snapshot { files: left_out, ignore_rules: left_out };
    project.repo().transact("pull", |tx| append(tx, Some(snapshot))).unwrap();
    assert!(refused(&project, 1, "reset --hard 3").contains("not in this store"));
}

#[test]
fn a_tree_cannot_name_what_is_outside_the_workspace() {
    let project = Project::tracking("touch a");
    let names = [
        "..",
        ".",
        "",
        "a/b",
        "/",
        "a\0",
        ".git",
        ".GIT",
        ".git. ",
        ".g\u{200c}it",
        "GIT~1",
        ".jj",
        ".Convo",
    ];
    for name in names {
        plant(&project, |tx| {
            let file = Node::File(tx.objects().put_blob("x").unwrap());
            let inner =
                tx.objects().put(&Tree { entries: [(b"x".to_vec(), file)].into() }).unwrap();
            vec![(name, Node::Tree(inner))]
        });
        assert!(refused(&project, 1, "restore --from HEAD").contains("may be called"), "{name}");
    }
}

#[test]
fn odd_names_and_line_endings_come_back_exactly() {
    let project = Project::empty();
    let long = "n".repeat(255);
    let mut names =
        ["-rf", " ", "a\nb", "é", "*", "a\\b", "\"", "\x1b[2J", &long].map(str::as_bytes).to_vec();
    names.extend(cfg!(target_os = "linux").then_some(&b"\xff\xfe"[..]));
    names.iter().for_each(|name| project.write(OsStr::from_bytes(name), b"a\r\nb\n\r\xff"));
    project.sh("echo '* text eol=lf' > .gitattributes; convo init");
    let before = project.files();
    project.agent("rm ./*");
    assert!(!reversibly(&project, "reset --hard 0").stdout.contains('\x1b'));
    assert_eq!(project.files(), before);
}

#[test]
fn kinds_and_modes_are_restored_and_no_link_is_followed() {
    let project = Project::tracking(
        "mkdir d e; echo x > d/x; echo x > e/x; echo x > f; echo x > g; echo x > run; chmod +x run; ln -s f link
        echo key > private; chmod 600 private; echo outside > ../home/x",
    );
    let (before, outside) = (project.files(), files_in(&project.home()));
    project.agent(
        "rm -r d e f g link; ln -s ../home d; echo x > e; ln -s ../home/x f; mkdir -p g/empty; echo x > g/x
        chmod -x run; echo x > link; echo other > private",
    );
    reversibly(&project, "reset --hard 1");
    assert_eq!((project.files(), files_in(&project.home())), (before, outside));
    assert_eq!(project.path("private").metadata().unwrap().mode() & 0o777, 0o600);
}

#[test]
fn what_is_ignored_is_not_pushed_aside() {
    let project = Project::tracking("mkdir d; touch d/x f");
    project.agent(
        r"rm -r d f; printf 'd\n*.log\n' > .gitignore; ln -s ../home d; mkdir f; touch f/x.log",
    );
    assert!(refused(&project, 3, "revert 2").contains("d/x"));
    assert!(project.run("reset --hard 1").stderr.contains("in its way"));
    assert_eq!(project.listing(), "d f/x.log");
    assert!(files_in(&project.home()).is_empty());
}

#[test]
fn the_current_folder_outlives_its_files() {
    let project = Project::tracking("");
    project.agent("mkdir new; touch new/a");
    project.sh("cd new; convo reset --hard 1; convo undo; test -f a");
}

#[test]
fn another_conversations_files_are_left() {
    let project = Project::tracking("echo 1 > mine; echo 1 > theirs");
    project.agent("echo 2 > mine");
    project.sh("echo 2 > theirs; touch new; convo --on other commit --assistant done");
    project.agent("echo 3 > mine");
    for command in ["restore --from 1", "reset --hard 2", "reset --hard 1"] {
        assert!(
            reversibly(&project, command)
                .stderr
                .contains("theirs (changed by the conversation on other)")
        );
    }
    assert_eq!([project.read("mine"), project.read("theirs")], ["1\n", "2\n"]);
    reversibly(&project, "reset --hard --exact 1");
    assert_eq!((project.listing(), project.read("theirs")), ("mine theirs".into(), "1\n".into()));
}

#[test]
fn a_file_that_two_conversations_changed_is_a_conflict() {
    let project = Project::tracking("seq 9 > shared");
    project.agent("echo mine >> shared");
    project
        .sh("(echo theirs; seq 9; echo mine) > shared; convo --on other commit --assistant done");
    assert!(refused(&project, 3, "reset --hard 1").contains("\n    shared\n"));
    reversibly(&project, "reset --hard 1 --markers");
    assert_eq!(project.read("shared"), project.sh("echo theirs; seq 9"));
}

#[test]
fn forks_and_subagents_are_the_same_conversation() {
    let project = Project::tracking("");
    project.sh("convo branch fork; touch a; convo --on fork commit --assistant done");
    project.sh("touch b; convo --on helper commit --assistant found; convo commit --assistant done --link helper");
    project.ok("reset --hard 1");
    assert_eq!(project.listing(), "");
}

#[test]
fn keep_takes_back_only_the_agents_lines() {
    let project = Project::tracking(r"printf 'a\nb\nc\nd\ne\n' > f");
    project.agent(r"printf 'A\nb\nc\nd\ne\n' > f; touch agents");
    project.sh(r"printf 'A\nb\nC\nd\ne\n' > f; touch mine; convo commit --user more");
    project.sh(r"printf 'A\nb\nC\nd\nE\n' > f");
    reversibly(&project, "reset --keep 1");
    assert_eq!((project.listing(), project.read("f")), ("f mine".into(), "a\nb\nC\nd\nE\n".into()));
    assert_eq!(project.json("status")["files"], json!([{"path": "f", "change": "changed"}]));
}

#[test]
fn revert_takes_back_one_turn_and_conflicts_where_later_ones_overlap() {
    let project = Project::tracking(r"printf 'a\nb\nc\n' > f");
    project.agent(r"printf 'A\nb\nc\n' > f; touch two");
    project.agent(r"printf 'A\nb\nC\n' > f");
    project.agent(r"printf 'A\nb\nC!\n' > f; chmod +x f");
    assert!(refused(&project, 3, "revert 3").contains("\n    f\n"));
    reversibly(&project, "revert 2");
    assert_eq!((project.listing(), project.read("f")), ("f".into(), "a\nb\nC!\n".into()));
    assert_eq!(project.json("status")["turn"], 4);
    reversibly(&project, "revert 3 --markers");
    assert_eq!(project.read("f"), "a\nb\n<<<<<<< on disk\nC!\n=======\nc\n>>>>>>> incoming\n");
    project.ok("undo");
    reversibly(&project, "revert 2..4");
    assert_eq!(project.read("f"), "a\nb\nc\n");
}

#[test]
fn restore_takes_paths_and_leaves_other_hand_edits_for_the_next_turn() {
    let project = Project::tracking("mkdir d; echo 1 > d/a; echo 1 > b");
    project.agent("echo 2 > d/a; touch d/new; echo 2 > b");
    project.sh("echo mine > b");
    reversibly(&project, "-C d restore --from 1 .");
    assert_eq!(
        [project.listing(), project.read("d/a"), project.read("b")],
        ["b d/a", "1\n", "mine\n"]
    );
    assert_eq!(project.json("status")["files"], json!([{"path": "b", "change": "changed"}]));
    refused(&project, 1, "restore --from 1 nowhere");
}

#[test]
fn checkout_brings_files_only_when_asked() {
    let project = Project::tracking("echo 1 > a");
    project.ok("branch early");
    project.agent("echo 2 > a");
    assert!(project.run("checkout early").stderr.contains("--files"));
    project.sh("test $(cat a) = 2; convo checkout main; echo mine > a");
    reversibly(&project, "checkout early --files");
    assert_eq!(project.read("a"), "1\n");
}

#[test]
fn undo_merges_later_edits_and_force_saves_an_overlap() {
    let project = Project::tracking(r"printf 'a\nb\nc\n' > f");
    project.agent(r"printf 'A\nb\nc\n' > f");
    project.sh(r"convo reset --hard 1; printf 'a\nb\nC\n' > f; touch other; convo undo");
    assert_eq!((project.listing(), project.read("f")), ("f other".into(), "A\nb\nC\n".into()));
    project.sh("convo redo; echo overlap > f");
    assert!(refused(&project, 3, "undo").contains("--force"));
    project.ok("undo --force");
    assert_eq!(project.read("f"), "A\nb\nc\n");
    project.ok("redo");
    assert_eq!(project.read("f"), "overlap\n");
}

#[test]
fn undo_is_not_stopped_by_another_branchs_commit() {
    let project = Project::tracking("echo 1 > a");
    project.agent("echo 2 > a");
    project.sh("convo reset --hard 1; touch b; convo --on other commit --user go; convo undo");
    assert_eq!(project.json("status")["files"], json!([]));
    assert_eq!(project.json("undo")["files"], json!([]));
    assert_eq!((project.listing(), project.read("a")), ("a b".into(), "2\n".into()));
}

#[test]
fn operations_take_their_files_with_them() {
    let project = Project::tracking("echo 1 > a; echo 1 > b");
    project.agent("echo 2 > a; echo 2 > b");
    project.sh("convo restore --from 1 a; convo restore --from 1 b");
    assert_eq!(project.json("op show 4")["files"], json!([{"path": "a", "change": "changed"}]));
    reversibly(&project, "op revert 4");
    assert_eq!([project.read("a"), project.read("b")], ["2\n", "1\n"]);
    assert!(refused(&project, 1, "--store .convo undo").contains("without --store"));
    reversibly(&project, "op restore 3");
    assert_eq!([project.read("a"), project.read("b")], ["2\n", "2\n"]);
}

#[test]
fn a_kill_in_mid_restore_is_reported_and_undone() {
    let project = Project::empty();
    let write_all =
        |text: &str| (1000..1400).for_each(|name| project.write(name.to_string(), text));
    write_all("old");
    project.ok("init");
    write_all("new");
    project.ok("commit --assistant done");
    project.write("1399", "mine");
    let before = project.files();
    let was_interrupted = (0..20).any(|_| {
        let mut command = project.command("reset --hard 0");
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        while project.read("1000") == "new" && child.try_wait().unwrap().is_none() {}
        child.kill().unwrap();
        child.wait().unwrap();
        let (is_partial, warning) = (project.read("1399") == "mine", project.run("log").stderr);
        assert!(!is_partial || warning.contains("was interrupted"), "{warning}");
        assert!(
            project.files().keys().eq(before.keys())
                && fs::read_dir(project.path(".convo/restoring")).unwrap().count() <= 1
        );
        project.ok("undo");
        assert_eq!((project.files(), project.run("log").stderr), (before.clone(), String::new()));
        is_partial
    });
    assert!(was_interrupted);
}

#[test]
fn eight_writers_with_one_killed_keep_every_acknowledged_turn() {
    let project = Project::tracking("");
    std::thread::scope(|scope| {
        for writer in 0..8 {
            let project = &project;
            scope.spawn(move || {
                for turn in 0..4 {
                    project.write(format!("{writer}/{turn}"), "x");
                    let commit = format!("--on w{writer} commit --assistant {turn}");
                    if writer > 0 {
                        project.ok(&commit);
                        continue;
                    }
                    let mut child = project
                        .command(&commit)
                        .stdout(Stdio::null())
                        .stderr(Stdio::null())
                        .spawn()
                        .unwrap();
                    std::thread::sleep(std::time::Duration::from_millis(3 * turn));
                    child.kill().unwrap();
                    child.wait().unwrap();
                }
            });
        }
    });
    (1..8).for_each(|writer| assert_eq!(project.ok(&format!("cat w{writer}@4:{writer}/3")), "x"));
    project.ok("commit --user after");
    assert_eq!(project.files().len(), 32);
    let names =
        fs::read_dir(project.path(".convo")).unwrap().map(|entry| entry.unwrap().file_name());
    let is_known = |name: &str| {
        [".gitignore", "format", "stat-cache"].contains(&name) || name.starts_with("store.")
    };
    names.for_each(|name| assert!(is_known(name.to_str().unwrap()), "{name:?}"));
}

#[test]
fn turn_0_of_another_branch_has_that_branchs_first_files() {
    let project = Project::tracking("echo 0 > a");
    project.agent("echo 1 > a");
    project
        .sh("convo --on other commit --user x; echo 2 > a; convo --on other commit --assistant y");
    assert_eq!(
        (project.ok("cat other@0:a"), project.ok("--on other cat main@0:a")),
        ("1\n".into(), "0\n".into())
    );
    for sides in ["other@0 other", "other@0..other"] {
        assert!(project.ok(&format!("diff {sides} --files")).contains("-1\n+2"));
    }
    project.ok("restore --from other@0 a");
    assert_eq!(project.read("a"), "1\n");
}
