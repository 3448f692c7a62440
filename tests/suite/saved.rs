//! `saved@{N}`: the files that a command replaced can be read back, whatever has happened since.

use crate::harness::Project;

#[test]
fn saved_hand_edits_have_a_name_that_outlasts_later_work() {
    let project = Project::empty();
    project.sh(
        "echo 1 > a; echo 1 > other; convo init; convo commit --user one; echo mine | tee a notes",
    );
    assert!(project.json("reset --hard --dry-run")["saved"].is_null());
    assert!(project.run("reset --hard").stderr.contains("convo restore --from saved@{3} PATH"));
    project.sh("echo 2 | tee a other; convo commit --assistant two; convo gc; echo newer > a");

    assert!(project.ok("op show 3").contains("saved@{3}"));
    assert_eq!(project.ok("cat saved@{3}:notes"), "mine\n");
    assert_eq!(project.ok("diff saved@{3} --name-only"), "a\nnotes\n");
    assert!(project.ok("diff saved@{3} -- a").contains("-mine\n+newer\n"));
    assert!(project.ok("diff 2 saved@{3} -- a").contains("-2\n+mine\n"));

    project.ok("restore --from saved@{3} notes");
    assert_eq!(project.sh("cat a notes other"), "newer\nmine\n2\n");
    let again = project.json("restore --from saved@{3}");
    assert_eq!(project.sh("cat a notes other"), "mine\nmine\n2\n");
    assert_eq!(project.ok(&format!("cat {}:a", again["saved"].as_str().unwrap())), "newer\n");
    assert_eq!(project.json("status")["files"].as_array().unwrap().len(), 2);
    project.ok("undo");
    assert_eq!(project.read("a"), "newer\n");

    assert!(project.fails(1, "restore --from saved@{3} other").contains("has no file"));
    assert!(project.fails(1, "cat saved@{2}:a").contains("replaced or removed no file"));
    assert!(project.fails(1, "reset saved@{3}").contains("names files"));
}

#[test]
fn restoring_saved_files_spares_what_cannot_be_saved() {
    let project = Project::empty();
    project.sh("convo init; convo commit --user one; echo mine | tee big ignored folder; convo reset --hard");
    project.sh(
        "convo config files.max-size 1KB; seq 1000 > big; echo ignored | tee .gitignore ignored",
    );
    project.write("folder/inside", "kept");
    let before = project.sh("cat big ignored folder/inside");
    assert_eq!(project.json("restore --from saved@{3}")["skipped"].as_array().unwrap().len(), 3);
    assert_eq!(project.sh("cat big ignored folder/inside"), before);
}
