//! log, show, diff and grep, as people see them.

use std::io::Read;
use std::process::Stdio;

use convo::message::Pattern;
use insta::assert_snapshot;

use crate::harness::{Project, Ran};
use crate::record::TWO_CALLS;
use crate::store::say;

#[test]
fn the_graph_draws_forks_abandoned_paths_and_separate_conversations() {
    let project = Project::with_turns(4);
    project.sh("convo branch kept; convo tag v1 2; convo reset 1; convo commit --assistant 'second try'; convo commit --user 'go on'");
    project.sh("convo reset 2; convo --on other commit --user unrelated");
    assert_snapshot!(project.ok("log --graph --all"), @"
    ×  3 b386fdf1 (abandoned) user: go on
    @  2 fef2e0cb (HEAD -> main) assistant: second try
    │ ○  4 48e5214d (kept) assistant: answer 4
    │ ○  3 33cb6f65 user: question 3
    │ ○  2 599377aa (tag: v1) assistant: answer 2
    ├─╯
    ○  1 1f0f12e3 user: question 1

    ○  1 c66f3381 (other) user: unrelated
    ");
    assert_snapshot!(project.ok("log -n 1 kept"), @"
    turn 4 48e5214d vrluxyvm (kept) 2030-01-02 03:04:05
        assistant: answer 4
    ");
    assert_eq!(project.previews("--prompts kept"), ["question 1", "question 3"]);
}

#[test]
fn fifty_forks_take_two_columns() {
    let project = Project::with_turns(6);
    let repo = project.repo();
    for fork in 0..50 {
        repo.create_branch(&format!("fork-{fork}"), &(1 + fork % 5).to_string(), false).unwrap();
        say(&repo.on(&format!("fork-{fork}")), &format!("try {fork}"));
    }
    let graph = project.ok("log --graph --all");
    assert_eq!(
        (graph.matches("│ ○").count(), graph.matches("├─╯").count(), graph.matches("│ │").count()),
        (50, 50, 0)
    );
    assert_eq!(graph.matches("(fork-").count(), 50);
}

#[test]
fn show_and_diff_write_calls_as_calls_and_mark_changed_words() {
    let project = Project::new();
    project.ok("commit --system 'Be brief.' --user 'How warm is it in Oslo and Rome today?'");
    project
        .pipe(
            TWO_CALLS,
            "commit -F - --tool-result a=snow --tool-result b=sun -m 'looked it up' --set cities=2",
        )
        .ok();
    assert_snapshot!(project.ok("show"), @r#"
    turn 2 625a2170 txupxysz (HEAD -> main) 2030-01-02 03:04:05
        looked it up

    assistant
        → weather(city: "Oslo")  [a]
        → weather(city: "Rome")  [b]

    tool
        ← [a] snow

    tool
        ← [b] sun

    + state cities = 2
    "#);

    project.ok(
        "--on other commit --system 'Be brief.' --user 'How warm is it in Oslo and Lima today?'",
    );
    project
        .pipe(TWO_CALLS.replace("Rome", "Lima"), "--on other commit -F - --tool-result a=snow")
        .ok();
    assert_snapshot!(project.ok("diff main other"), @r#"
    ~ turn 1, user
    ~   How warm is it in Oslo and [-Rome-]{+Lima+} today?
    ~ turn 2, assistant
    ~   → weather(city: "Oslo")  [a]
    ~   → weather(city: [-"Rome")-]{+"Lima")+}  [b]
    - turn 2, tool
    -   ← [b] sun
    - state cities = 2
    "#);
    assert_snapshot!(project.ok("diff main other --stat"), @"0 messages added, 1 removed, 2 changed; 1 state key and 0 artifacts changed");
    assert_eq!(project.json_lines("diff main other --state")[0]["before"], 2);
    project.fails(1, "diff main other --exit-code");
    assert_eq!(project.ok("diff --exit-code"), "");
}

#[test]
fn control_characters_are_shown_as_text() {
    let project = Project::new();
    let hostile = "\x1b]0;title\x07 \x1b[2J \u{9b}1m \r \u{202e}";
    project.ok(&format!("commit --user '{hostile}' -m '{hostile}' --label '{hostile}' --meta '{hostile}=1' --set '{hostile}=1'"));
    project.ok(&format!("add --user '{hostile}'"));
    for command in
        ["log", "log --graph", "show", "diff 0", "status", "queue", "grep title", "branch -v"]
    {
        let shown = project.ok(command);
        assert!(
            shown.contains("title")
                && !shown.contains(['\x1b', '\x07', '\u{9b}', '\r', '\u{202e}']),
            "{command}: {shown:?}"
        );
    }
}

#[test]
fn colour_is_for_terminals() {
    let project = Project::with_turns(1);
    let is_coloured = |variables: &[(&str, &str)]| {
        Ran::of(project.command("log").envs(variables.iter().copied()), b"").ok().contains('\x1b')
    };
    assert!(!is_coloured(&[]));
    assert!(is_coloured(&[("CLICOLOR_FORCE", "1")]));
    assert!(!is_coloured(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]));
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let project = Project::new();
    say(&project.repo(), &"a long line\n".repeat(100_000));
    let mut child =
        project.command("show").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}

#[test]
fn grep_names_each_turn_once_in_a_way_that_commands_take() {
    let project = Project::with_turns(3);
    project.sh("convo branch side; convo --on side commit --assistant 'one\nQuestion four'; convo commit --user 'question lost'");
    let lost = project.id("HEAD");
    project.ok("reset 3");
    assert_eq!(
        project.ok("grep 'question \\d'"),
        "main@1:user: question 1\nmain@3:user: question 3\n"
    );
    assert_eq!(
        project.ok("grep -il question --all"),
        format!("main@1\nmain@3\nside@4\n{}\n", &lost[..8])
    );
    assert_eq!(project.json("grep -i question --all --role assistant")["line"], "Question four");
    assert_eq!(project.fails(1, "grep content"), "", "keys of the JSON are not text");
    project.fails(2, "grep '('");
}

#[test]
fn no_way_of_escaping_hides_a_match() {
    let mut random = fastrand::Rng::with_seed(5);
    let alphabet: Vec<char> = "abK\u{212a}é/\"\\< _\t😀".chars().collect();
    for _ in 0..300 {
        let text: Vec<char> = (0..8).map(|_| *random.choice(&alphabet).unwrap()).collect();
        let spell = |c: &char| match random.u8(..4) {
            0 => c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect(),
            _ => serde_json::to_string(c)
                .map(|quoted| quoted[1..quoted.len() - 1].to_owned())
                .unwrap(),
        };
        let json: String = text.iter().map(spell).collect();
        let (sought, ignore_case) = (String::from_iter(&text[2..7]), random.bool());
        let sought = if ignore_case { sought.to_lowercase() } else { sought };
        assert!(
            Pattern::literal(&sought, ignore_case).unwrap().may_match(json.as_bytes()),
            "{sought:?} in {json}"
        );
    }
    assert!(
        !Pattern::new("re(fund|book)", true).unwrap().may_match(br#"{"content":"a caf\u00e9"}"#)
    );
}

#[test]
fn a_conversation_that_threads_share_is_exported_and_searched_in_order() {
    let project = Project::new();
    let role = |turn: usize| ["assistant", "user"][turn % 2];
    let message = |turn| serde_json::json!({"role": role(turn), "content": format!("text {turn}")});
    let messages = Vec::from_iter((1..=2100).map(message));
    project.write("chat.json", serde_json::Value::from(messages.clone()).to_string());
    project.ok("import chat.json --into main");
    for turns in [1023, 1024, 1025, 2100] {
        let exported: Vec<serde_json::Value> =
            serde_json::from_str(&project.ok(&format!("export {turns}"))).unwrap();
        assert!(exported == messages[..turns], "{turns}");
    }

    project.sh("convo branch fork 600; convo --on fork commit --user 'text 00'");
    let found = project.ok("grep --all -l '00$'");
    let on_main = (1..=21).map(|hundreds| format!("main@{hundreds}00"));
    assert_eq!(Vec::from_iter(found.lines()), Vec::from_iter(on_main.chain(["fork@601".into()])));

    let pattern = convo::message::Pattern::literal("text 100", false).unwrap();
    let (repo, revisions) = (project.repo(), ["fork".to_owned(), "main".to_owned()]);
    let search = |enough| {
        repo.view().unwrap().grep(&pattern, &revisions, false, &Default::default(), enough).unwrap()
    };
    assert_eq!([search(0).len(), search(usize::MAX).len()], [0, 11]);
}
