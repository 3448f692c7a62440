//! What a snapshot captures, and how files are shown.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;

use convo::workspace::{diff, empty_tree};
use serde_json::json;

use crate::harness::{BINARY, ENGINES, Project, Ran, has};

/// The paths in the last turn's snapshot, with spaces between them.
fn captured(project: &Project) -> String {
    let repo = project.repo();
    let view = repo.view().unwrap();
    let snapshot = view.tip().unwrap().unwrap().facts.snapshot.unwrap();
    let files = diff(view.store(), empty_tree(), snapshot.files).unwrap();
    Vec::from_iter(files.iter().map(|file| file.path.to_string())).join(" ")
}

#[test]
fn files_are_tracked_on_every_engine() {
    for engine in ENGINES {
        let project = Project::empty();
        project.write("a", "old");
        project.ok(&format!("init --engine {engine}"));
        project.agent("echo new > a");
        project.ok("reset --hard 0");
        assert_eq!(project.read("a"), "old");
        assert_eq!(project.path(".convo").metadata().unwrap().mode() & 0o077, 0);
    }
}

#[test]
fn the_home_folder_is_refused_with_a_reason() {
    let project = Project::empty();
    assert!(project.fails(1, "init ../home").contains("your home folder"));
    assert!(!project.home().join(".convo").exists());
    project.ok("init ../home --no-files");
    assert!(project.fails(1, "-C ../home config files.track true").contains("your home folder"));
}

#[test]
fn stores_and_repositories_are_never_captured() {
    let project = Project::tracking(
        "mkdir -p .git .jj sub/.git sub/.convo; touch a .git/x .jj/x sub/.git/x sub/.convo/x sub/b
        convo init --store other; mkfifo pipe",
    );
    assert_eq!(captured(&project), "a sub/b");
}

#[test]
fn what_git_would_ignore_is_ignored_without_git() {
    let project = Project::tracking(
        r"mkdir -p build sub/build nested/.git .git/info ../home/.config/git
        printf '\357\273\277*.log\r\n/build/\r\n{a,b}\r\n' > .gitignore; echo '!kept.log' > sub/.gitignore
        echo local > .git/info/exclude; echo global > ../home/.config/git/ignore
        touch a '{a,b}' x.log build/x sub/build/x sub/kept.log sub/x.log local global .hidden
        touch nested/x.log nested/global",
    );
    assert_eq!(
        captured(&project),
        ".gitignore .hidden a nested/x.log sub/.gitignore sub/build/x sub/kept.log"
    );
}

#[test]
fn the_excludes_file_is_the_one_that_git_is_set_to() {
    let project = Project::tracking(
        r#"printf '[core]\n\texcludesFile = "~/my rules" # mine\n' > ~/.gitconfig; echo a > ~/'my rules'; touch a b"#,
    );
    assert_eq!(captured(&project), "b");
    project.agent(
        r"mkdir .git; printf '[core]\nexcludesfile=~/other\n' > .git/config; echo b > ~/other",
    );
    assert_eq!(captured(&project), "a");
}

#[test]
fn convoignore_has_the_last_word() {
    let project = Project::tracking(
        r"mkdir -p data/deep; printf 'data/\n.env\n.key\n' > .gitignore
        printf '!.env\n!data/deep/seed.csv\nnotes\n' > .convoignore
        touch .env .key notes data/big data/deep/big data/deep/seed.csv",
    );
    assert_eq!(captured(&project), ".convoignore .env .gitignore data/deep/seed.csv");
}

#[test]
fn a_surrounding_repository_counts_unless_it_ignores_the_whole_project() {
    let project = Project::tracking(
        r"mkdir ../.git; printf '*.log\n/project/b\n' > ../.gitignore; touch a b x.log",
    );
    assert_eq!(captured(&project), "a");
    project.agent("echo '*' > ../.gitignore");
    assert_eq!(captured(&project), "a b x.log");
}

#[test]
fn an_edit_that_keeps_the_size_and_the_time_is_seen() {
    let project = Project::tracking("echo one > a; touch -t 202001010000 a; sleep 0.05");
    project.agent("echo two > a; touch -t 202001010000 a");
    assert_eq!(project.ok("cat 2:a"), "two\n");
}

#[test]
fn a_damaged_stat_cache_costs_only_time() {
    let project = Project::tracking("mkdir d; echo 1 > a; echo 2 > d/b; sleep 0.05");
    let (cache, repo) = (project.path(".convo/stat-cache"), project.repo());
    let whole = fs::read(&cache).unwrap();
    for at in (0..whole.len()).step_by(3) {
        let mut flipped = whole.clone();
        flipped[at] ^= 1 << (at % 8);
        for damaged in [&flipped[..], &whole[..at]] {
            fs::write(&cache, damaged).unwrap();
            assert_eq!(repo.view().unwrap().file_status().unwrap().changed, []);
        }
    }
}

#[test]
fn an_unreadable_file_is_named_and_never_taken_for_its_old_self_or_for_absent() {
    let project = Project::empty();
    project.sh(&format!("mkdir d; echo old > a; echo old > d/b; cp '{BINARY}' ../home/convo"));
    // Nothing is unreadable to root.
    let user = rustix::process::geteuid().is_root().then_some(65534);
    user.inspect(|user| drop(project.sh(&format!("chown -R {user} .."))));
    let sh = |script: &str| {
        let mut command = project.program("sh");
        user.inspect(|&user| _ = command.uid(user));
        Ran::of(command.args(["-ec", &format!("PATH=$HOME:$PATH; {script}")]), b"")
    };
    sh("convo init; convo commit --user go").ok();
    let commit = sh("echo new > a; chmod 0 a d; convo commit --assistant done");
    assert!(
        commit.stderr.contains("a (cannot be read") && commit.stderr.contains("d (cannot be read"),
        "{commit:?}"
    );
    assert!(sh("convo cat 2:a").fails(1).contains("not captured"));
    sh("convo restore --from 1; chmod 700 a d; convo restore --from 2").ok();
    assert_eq!((project.read("a"), project.read("d/b")), ("new\n".into(), "old\n".into()));

    let before = project.files();
    let refused = sh("echo new > d/b; chmod 500 d; convo reset --hard 1").fails(1);
    assert!(refused.contains("cannot write in"), "{refused}");
    sh("chmod 700 d; echo old > d/b").ok();
    assert_eq!(project.files(), before);
}

#[test]
fn changed_files_alone_make_a_turn() {
    let project = Project::tracking("echo 1 > a; touch b");
    project.fails(1, "commit");
    project.sh("echo 2 > a; rm b; touch c");
    let changes = json!([
        {"path": "a", "change": "changed"}, {"path": "b", "change": "removed"}, {"path": "c", "change": "added"}
    ]);
    assert_eq!(project.json("status")["files"], changes);
    project.ok("commit");
    assert_eq!(project.json("status")["files"], json!([]));
    assert!(project.ok("show").contains("Files changed by hand"));
}

#[test]
fn a_turn_has_only_its_own_changes() {
    let project = Project::tracking("");
    project.agent("touch a");
    project.ok("reset 1");
    project.sh("touch b; convo --on other commit --assistant done");
    project.agent("touch c");
    assert_eq!(
        project.json("show")["files"],
        json!([{"path": "c", "change": "added", "lines": {"added": 0, "removed": 0}}])
    );
}

#[test]
fn what_a_tool_changed_goes_with_its_call() {
    let project = Project::tracking("");
    let call = r#"{"role":"assistant","tool_calls":[{"id":"c","type":"function","function":{"name":"sh","arguments":"{}"}}]}"#;
    project.pipe(call, "commit -F -").ok();
    project.sh("touch a; convo commit --tool-result c=ok --user next");
    assert_eq!(project.json("log -- a")["turn"], 2);
    assert!(project.ok("show 2").contains("by the agent"));
}

#[test]
fn join_tells_the_model_of_hand_edits() {
    let project = Project::tracking("touch a");
    project.sh("echo edit > a; convo add --user first; convo commit --join --user second");
    let messages = project.json("show")["messages"].clone();
    assert_eq!(messages.as_array().unwrap().len(), 1);
    assert!(messages.to_string().contains("a (changed)"), "{messages}");
}

#[test]
fn log_and_cat_follow_paths() {
    let project = Project::tracking("mkdir src; echo 1 > src/a:b");
    project.agent("echo 2 > src/a:b");
    project.sh("echo report > other; convo commit --user 'the refund' --attach r=other");
    assert_eq!(project.json("log -- src")["turn"], 2);
    assert_eq!(project.json("-C src log -- ../other")["turn"], 3);
    assert!(project.ok("log --stat").contains("src/a:b | 2 +-"));
    assert_eq!(project.ok("cat 1:src/a:b"), "1\n");
    assert_eq!(project.ok("-C src cat :/refund:./a:b"), "2\n");
    assert_eq!(project.ok("cat 3 --artifact r"), "report\n");
    assert!(project.fails(1, "cat 1:other").contains("has no file"));
    assert!(project.fails(1, "cat 1:src").contains("is a folder"));
    assert!(project.fails(1, "log -- ../elsewhere").contains("outside the project"));
    project.fails(2, "cat 1");
}

#[test]
fn git_applies_the_patch() {
    if !has(&["git"]) {
        return;
    }
    let project = Project::tracking(
        r#"seq 40 > text; printf 'no end' > open; printf 'a\r\nb\rc\r\n' > crlf; printf '\0old' > binary
        touch gone-empty mode; echo x > gone; echo x > to-link; ln -s text link; echo x > to-folder
        mkdir to-file; echo x > to-file/x; echo x > 'a space'; echo x > both; printf '\0' > gone-binary"#,
    );
    let copy = Project::empty();
    copy.sh(&format!("cp -PRp '{}/.' .; rm -r .convo", project.dir().display()));
    let before = copy.files();
    project.agent(
        r#"seq 40 | sed '1d; s/^20$/twenty/; $s/$/!/' > text; echo 'no end' > open; printf 'a\r\nb\rd\r\n' > crlf
        (printf '\0'; seq 500) > binary; rm -r gone* to-* link; chmod +x mode both; echo y >> both; touch new-empty
        ln -s text to-link; ln -s open link; mkdir to-folder; echo x > to-folder/x; echo x > to-file; echo y > 'a space'
        printf '\033[31m\351' > "$(printf 'tab\t"new\nline\\ é')"; printf '\0new' > new-binary"#,
    );
    for options in ["--files 1 2", "1..2", "1"] {
        project.sh(&format!("convo diff {options} > '{}/patch'", copy.home().display()));
        copy.sh("git apply ~/patch");
        assert_eq!(copy.files(), project.files());
        copy.sh("git apply -R ~/patch");
        assert_eq!(copy.files(), before);
    }
    project.ok("diff --files --exit-code");
    project.sh("echo more >> text");
    project.fails(1, "diff --files --exit-code");
    assert_eq!(project.ok("diff 1 --stat -- text"), "text | 6 +++---\n1 file changed\n");
}
