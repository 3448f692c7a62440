//! Files that a transfer did not write, or did not send, are not files that somebody removed.

use crate::harness::Project;

/// A project with the files `a` and `b`, and one turn.
fn origin() -> Project {
    let project = Project::empty();
    project.sh("echo a > a; echo b > b; convo init; convo commit --user one");
    project
}

#[test]
fn a_turn_made_where_the_files_were_never_written_keeps_them() {
    for arrive in [
        "convo clone ../project .",
        "convo clone --mirror ../project .",
        "convo init; convo pull ../project",
        "convo init; convo -C ../project push --files ../copy",
        "convo clone --no-files ../project .; convo pull --files; convo config files.track true",
    ] {
        let project = origin();
        project.sh(&format!("mkdir ../copy; cd ../copy; {arrive}"));
        let status = project.ok("-C ../copy status");
        assert!(
            status.contains("never written") && !status.contains("removed"),
            "{arrive}: {status}"
        );
        let said = project.run("-C ../copy commit --user two").stderr;
        assert!(said.contains("never written here"), "{arrive}: {said}");
        project.sh("convo -C ../copy push ../project; convo reset --hard HEAD");
        assert_eq!(project.sh("ls"), "a\nb\n", "{arrive}");

        project.sh(
            "cd ../copy; touch c d; convo commit --assistant three; rm d; convo commit --user four",
        );
        assert_eq!(project.ok("-C ../copy diff --name-only 1 3"), "c\nd\n", "{arrive}");
        project.sh("convo -C ../copy push --files ../project; convo reset --hard HEAD");
        assert_eq!(project.sh("ls"), "a\nb\nc\n", "{arrive}");

        // Once they are written, a removal is a removal.
        project.sh(
            "cd ../copy; convo restore --from HEAD; rm a b; convo commit --user five; convo fsck",
        );
        assert_eq!(project.ok("-C ../copy diff --name-only 4 5"), "a\nb\n", "{arrive}");
    }
}

#[test]
fn files_that_come_by_other_means_end_the_wait() {
    let project = origin();
    project.sh("convo clone . ../copy; cp a b ../copy; cd ../copy; convo commit --assistant two");
    project.sh("cd ../copy; rm a b; convo commit --user three");
    assert_eq!(project.ok("-C ../copy diff --name-only 2 3"), "a\nb\n");
    assert_eq!(
        project.sh("cd ../copy; convo reset --hard 2 >&2; convo reset --keep 1 >&2; ls"),
        "a\nb\n"
    );
}

#[test]
fn a_mirror_that_takes_the_stores_place_goes_on_recording_changes() {
    let project = origin();
    project.sh("convo clone --mirror . ../new; rm -r .convo; mv ../new/.convo .; echo 2 > a");
    assert_eq!(project.run("commit --assistant two").fails(0), "");
    project.ok("revert 2");
    assert_eq!(project.read("a"), "a\n");
}

#[test]
fn a_clone_that_got_no_snapshots_records_none_of_its_empty_folder() {
    let project = origin();
    project.sh("convo bundle create ../out; convo clone ../out ../copy; cd ../copy");
    project.sh("convo -C ../copy commit --user two; convo -C ../copy push --files ../project");
    assert!(project.run("reset --hard").stderr.contains("turn 2 has no snapshot"));
    assert_eq!(project.sh("ls"), "a\nb\n");
}

#[test]
fn a_snapshot_that_was_not_sent_acts_as_none() {
    let project = origin();
    project.sh("convo clone . ../copy; cd ../copy; convo restore --from HEAD; echo c > c");
    project.sh("cd ../copy; convo commit --assistant two; convo push");
    assert!(project.fails(1, "restore --from 2").contains("not in this store"));
    assert!(project.fails(1, "log -- c").contains("not in this store"));
    assert!(!project.ok("status").contains("moved on"));
    for command in ["reset --hard 2", "checkout main --files", "reset --keep 1"] {
        let ran = project.run(command);
        assert!(ran.code == 0 && ran.stderr.contains("were left alone"), "{command}: {ran:?}");
    }
    assert_eq!(project.sh("ls"), "a\nb\n");
}

#[test]
fn a_file_that_was_written_and_then_removed_counts_as_removed() {
    let project = origin();
    project.sh("echo c > c; convo commit --assistant c; convo clone . ../copy; cd ../copy
        convo restore a; convo commit --user look; rm a; convo commit --assistant gone");
    assert_eq!(project.sh("cd ../copy; convo restore --from HEAD > /dev/null; ls"), "b\nc\n");
}

#[test]
fn blame_passes_over_snapshots_that_were_not_sent() {
    let project = origin();
    project.sh("convo bundle create ../bare; convo clone ../bare ../copy; cd ../copy
        echo line > own; convo commit --assistant wrote");
    assert!(project.ok("-C ../copy blame own").ends_with("line\n"));
}

#[test]
fn a_pull_says_when_it_leaves_the_files_behind() {
    let project = origin();
    project.sh("convo clone . ../copy; convo -C ../copy restore --from HEAD");
    project.sh("echo new > a; convo commit --assistant two");
    assert!(project.run("-C ../copy pull").stderr.contains("restore --from HEAD"));
}
