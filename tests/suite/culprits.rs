//! `blame` and `bisect`: which turn did this to the files.

use crate::harness::{ENGINES, Project, Ran};

fn tracking(script: &str) -> Project {
    let project = Project::empty();
    project.sh(script);
    project
}

/// Each line's text, and its turn or other origin.
#[track_caller]
fn blamed(project: &Project, arguments: &str) -> String {
    let line = |line: &serde_json::Value| {
        let origin = line["by"].as_str().map(|by| format!("{}{by}", line["turn"]));
        let text = |key: &str| line[key].as_str().unwrap().to_owned();
        format!("{}:{}", text("text"), origin.unwrap_or(text("origin")))
    };
    project.json_lines(&format!("blame {arguments}")).iter().map(line).collect::<Vec<_>>().join(" ")
}

#[test]
fn blame_names_the_turn_the_author_and_the_prompt() {
    let project = tracking(
        "printf 'a\\nb\\n' > f; convo init; convo commit --user 'Add c'
        echo c >> f; convo commit --assistant done
        sed -i s/a/A/ f; convo commit --user 'Move it'
        mkdir d; mv f d/g; convo commit --assistant moved
        printf '\\033[2Jd\\n' >> d/g",
    );
    assert_eq!(blamed(&project, "2 f"), "a:start b:start c:2agent");
    assert_eq!(
        project.sh("cd d; convo blame g"),
        "3 user  (by hand)            1│ A\n\
         -       (there at the start) 2│ b\n\
         2 agent Add c                3│ c\n\
         -       (not committed yet)  4│ \\u{1b}[2Jd\n"
    );
    project.write("binary", "\0");
    for (path, cause) in [("d", "is a folder"), ("f", "not among"), ("binary", "not text")] {
        assert!(project.fails(1, &format!("blame {path}")).contains(cause));
    }
}

#[test]
fn blame_sees_through_reverts_rewrites_and_other_conversations() {
    let project = tracking(
        "convo init; convo commit --user go
        printf 'a\\nb\\n' > f; convo commit --assistant two
        sed -i s/a/x/ f; convo commit --assistant three
        convo revert 3
        echo other >> f; convo --on other commit --assistant theirs
        echo c >> f; convo commit --assistant four",
    );
    assert_eq!(blamed(&project, "f"), "a:2agent b:2agent other:elsewhere c:4agent");
    project.ok("drop 2");
    assert_eq!(blamed(&project, "f"), "a:2agent b:2agent other:elsewhere c:3agent");
}

#[test]
fn blame_names_the_prompt_that_was_answered_whatever_was_dropped_since() {
    let project = tracking(
        "convo init; convo commit --user first; echo a > f; convo commit --assistant done
        convo commit --user second; echo b >> f; convo commit --assistant done
        convo commit --user third; echo c >> f; convo commit --assistant done",
    );
    for (rewrites, expected) in [
        ("convo drop 4", "1 first, 3 second, 4 third"),
        ("convo drop 2..4", "1 first, null second, 3 third"),
        ("convo drop 3", "1 first, null second, 4 third"),
        ("convo drop 4; convo drop 2; convo edit 1 --text 1st", "1 1st, 2 second, 3 third"),
        ("convo squash 0..4", "1 first, 1 second, 2 third"),
        ("convo squash 0..4 --summary all", "1 all, 1 second, 2 third"),
    ] {
        project.sh(&format!("convo branch -f trial; export CONVO_BRANCH=trial; {rewrites}"));
        let prompt = |line: &serde_json::Value| {
            format!("{} {}", line["prompt_turn"], line["prompt"].as_str().unwrap())
        };
        let prompts = Vec::from_iter(project.json_lines("--on trial blame f").iter().map(prompt));
        assert_eq!(prompts.join(", "), expected, "{rewrites}");
    }
    project.ok("drop 2..4");
    assert!(project.ok("blame f").contains("3 agent (left out) second 2│ b"));
}

#[test]
fn a_path_may_lead_into_the_project_through_a_link() {
    let project = tracking(
        "echo a > f; ln -s f alias; convo init; convo commit --user one; ln -s project ../link",
    );
    let link = project.dir().with_file_name("link");
    assert_eq!(blamed(&project, &format!("{}/f", link.display())), "a:start");
    assert_eq!(blamed(&project, "../link/alias"), "f:start");
    assert!(project.fails(1, "blame ../home/f").contains("outside the project"));
}

#[test]
fn blame_agrees_with_a_model_of_random_edits() {
    let (project, mut random) = (tracking("convo init"), fastrand::Rng::with_seed(7));
    let (repo, mut lines) = (project.repo(), Vec::new());
    for turn in 1..=40 {
        for line in 0..random.usize(..4) {
            lines.insert(random.usize(..=lines.len()), format!("{line}.{turn}"));
        }
        lines.retain(|_| random.u8(..12) > 0);
        project.write("f", lines.iter().map(|line| format!("{line}\n")).collect::<String>());
        repo.commit(&convo::history::NewTurn { allow_empty: true, ..Default::default() }).unwrap();
    }
    let expected = lines.iter().map(|line| format!("{line}:{}user", &line[2..]));
    assert!(lines.len() > 5);
    assert_eq!(blamed(&project, "f"), expected.collect::<Vec<_>>().join(" "));
}

/// Turn 2n writes n into `src/n`, and the odd turns change nothing.
fn counting(engine: &str) -> Project {
    tracking(&format!(
        "mkdir src deps; echo 0 > src/n; echo deps > .gitignore; echo here > deps/lib
        convo init --engine {engine}
        for n in 1 2 3 4 5 6; do convo commit --user more; echo $n > src/n; convo commit --assistant $n; done"
    ))
}

#[test]
fn bisect_finds_the_first_failure_without_touching_the_project() {
    for engine in ENGINES {
        let project = counting(engine);
        let (store, before) = (project.dir().display().to_string(), project.ok("op log"));
        let test = format!(
            "echo noise; convo -C {store} status; n=$(cat n); rm n ../deps/lib && test $n -lt 4"
        );
        let mut command = project.command(&format!(
            "-C src --json bisect --copy ../deps -- sh -ec '{test}; test $? = 0'"
        ));
        let found = Ran::of(command.env("TMPDIR", project.home()), b"").ok();
        let found: serde_json::Value = serde_json::from_str(&found).unwrap();
        assert_eq!((&found["turn"], &found["files"][0]["path"]), (&8.into(), &"src/n".into()));
        assert!(found["tests"].as_array().unwrap().len() <= 5);
        assert_eq!(project.sh("cat src/n deps/lib; ls ~"), "6\nhere\n");
        assert_eq!(project.ok("op log"), before);
    }
}

#[test]
fn bisect_checks_its_ends_and_reports_what_it_could_not_test() {
    let project = counting("sqlite");
    for (arguments, cause) in [
        ("-- test -e deps/lib", "does not pass at turn 0"),
        ("4..9 -- true", "does not fail at turn 9"),
        ("2..3 -- true", "no file changes in turn 3"),
        ("-- no-such-program", "cannot run no-such-program"),
        ("--copy nothing -- true", "nothing: No such file"),
    ] {
        assert!(project.fails(1, &format!("bisect {arguments}")).contains(cause), "{arguments}");
    }
    let found = project
        .json("bisect -- sh -c 'case $(cat src/n) in [01]) ;; [23]) exit 125;; *) exit 1;; esac'");
    assert_eq!((&found["turn"], &found["untested"]), (&8.into(), &serde_json::json!([4, 6])));
    assert!(Project::with_turns(2).fails(1, "bisect -- true").contains("no snapshot"));
}
