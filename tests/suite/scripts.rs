//! convo in shell scripts: many processes at once, pipelines, the documented examples, and the files
//! that are generated for shells and man.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::path::Path;

use serde_json::{Value, json};

use crate::harness::{ENGINES, Project, Ran, has};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The shell blocks of a page, joined.
pub fn shell_blocks(page: &str) -> String {
    let text = std::fs::read_to_string(Path::new(ROOT).join(page)).unwrap();
    text.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap()).collect()
}

fn in_parallel(writers: usize, write: impl Fn(usize) + Sync) {
    let write = &write;
    std::thread::scope(|scope| {
        (0..writers).for_each(|writer| drop(scope.spawn(move || write(writer))))
    });
}

#[test]
fn eight_writers_lose_nothing_on_one_branch_or_on_eight() {
    for (engine, commits) in [("sqlite", 25), ("sled", 4)] {
        let project = Project::on_engine(engine);
        in_parallel(8, |writer| {
            for commit in 0..commits {
                project.ok(&format!("commit --user {writer}-{commit}"));
                project.ok(&format!("--on own-{writer} commit --user {writer}-{commit}"));
            }
        });
        let shared = project.previews("");
        for writer in 0..8 {
            let own: Vec<_> = (0..commits).map(|commit| format!("{writer}-{commit}")).collect();
            assert_eq!(project.previews(&format!("own-{writer}")), own);
            assert!(shared.iter().filter(|text| own.contains(text)).eq(&own));
        }
    }
}

#[test]
fn nothing_queued_is_lost_to_a_race() {
    let project = Project::with_turns(1);
    in_parallel(5, |writer| {
        for round in 0..15 {
            project.ok(&match (writer, round % 3) {
                (0, 0) => "reset --soft 1".to_owned(),
                (0, _) => "commit --allow-empty --channel c1".to_owned(),
                _ => format!("add --channel c{writer} --user event-{writer}-{round}"),
            });
        }
    });
    project.ok("commit");
    let found = project.ok("grep event");
    let distinct: BTreeSet<_> = found.lines().map(|line| line.rsplit(' ').next()).collect();
    assert_eq!((found.lines().count(), distinct.len()), (60, 60));
}

#[test]
fn a_log_too_long_for_the_pipe_can_feed_other_commands() {
    for engine in ENGINES {
        let project = Project::on_engine(engine);
        // Forty lines of 8 KB fill every buffer between the two ends.
        project.sh(&format!(
            "for n in $(seq 40); do convo commit --user turn-$n -m {}; done",
            "x".repeat(8000)
        ));
        let shown = project.sh("convo log --json | while read -r line; do convo show \"$(echo \"$line\" | cut -d'\"' -f4)\"; done");
        assert_eq!(shown.matches("    turn-").count(), 40);
    }
}

/// Answers as a chat completions endpoint: a failure, a tool call, and then numbered replies.
fn mock_model(listener: TcpListener, requests: usize) -> Vec<Value> {
    let answer = |(number, stream): (usize, std::io::Result<std::net::TcpStream>)| {
        let mut stream = BufReader::new(stream.unwrap());
        let headers: Vec<_> =
            (&mut stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        let length = headers
            .iter()
            .find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
        let request = serde_json::from_reader((&mut stream).take(length.unwrap())).unwrap();
        let call = json!({"id": "c1", "type": "function", "function": {"name": "today", "arguments": "{}"}});
        let reply = |message| json!({"model": "mock", "choices": [{"message": message}]});
        let body = match number {
            0 => json!({"error": {"message": "overloaded"}}),
            1 => reply(json!({"role": "assistant", "content": null, "tool_calls": [call]})),
            _ => reply(json!({"role": "assistant", "content": format!("reply {number}")})),
        };
        write!(stream.get_mut(), "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n{body}").unwrap();
        request
    };
    listener.incoming().take(requests).enumerate().map(answer).collect()
}

#[test]
fn the_documented_chat_loop_runs() {
    if !has(&["curl", "jq"]) {
        return;
    }
    let (project, listener) = (Project::empty(), TcpListener::bind("127.0.0.1:0").unwrap());
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    let model = std::thread::spawn(move || mock_model(listener, 7));
    project.sh(&format!(
        "OPENAI_BASE_URL={url} OPENAI_API_KEY=none MODEL=mock\n{}",
        shell_blocks("docs/scripting.md")
    ));

    let requests = model.join().unwrap();
    assert_eq!(requests[0], requests[1], "the failed request is sent again");
    assert_eq!(requests[2]["messages"][3]["tool_call_id"], "c1");
    assert_eq!(requests[2], requests[3], "the retry starts from the same history");
    assert!(requests.iter().all(|request| request["tools"][0]["function"]["name"] == "today"));
    let kept = project.previews("");
    assert_eq!(
        (kept.len(), kept[2].as_str(), project.ok("branch").as_str()),
        (5, "reply 3", "main\n")
    );
    assert_eq!(
        project.ok("log --all --oneline").matches("(abandoned) assistant: reply").count(),
        3
    );
}

#[test]
fn the_man_pages_and_completions_are_up_to_date() {
    let project = Project::empty();
    project.sh("convo man man; mkdir completions");
    project.sh("convo completions bash > completions/convo.bash; convo completions zsh > completions/_convo");
    project.sh("convo completions fish > completions/convo.fish");
    let files = |folder: &Path| -> BTreeSet<_> {
        let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        paths
            .map(|path| (path.file_name().unwrap().to_owned(), std::fs::read(&path).unwrap()))
            .collect()
    };
    for folder in ["man", "completions"] {
        let (fresh, kept) = (files(&project.path(folder)), files(&Path::new(ROOT).join(folder)));
        let stale: BTreeSet<_> = fresh.symmetric_difference(&kept).map(|(name, _)| name).collect();
        assert!(
            stale.is_empty(),
            "stale in {folder}/: {stale:?}; CONTRIBUTING.md says how to generate them"
        );
    }
}

#[test]
fn branch_and_tag_names_complete() {
    let project = Project::with_turns(1);
    project.sh("convo branch retry; convo tag release");
    let complete = |words: &str| {
        Ran::of(project.command(&format!("-- convo {words}")).env("CONVO_COMPLETE", "fish"), b"")
            .ok()
    };
    assert_eq!(complete("checkout re"), "retry\nrelease\n");
    assert_eq!(complete("log --on re"), "retry\n");
    assert_eq!(complete("tag -d re"), "release\n");
    if has(&["bash"]) {
        let script = "source <(convo completions bash); COMP_WORDS=(convo reset ret); COMP_CWORD=2; COMP_TYPE=9
            $(complete -p convo | sed 's/.*-F \\([^ ]*\\).*/\\1/') convo ret reset 2>/dev/null; echo \"${COMPREPLY[@]}\"";
        assert_eq!(Ran::of(project.program("bash").args(["-c", script]), b"").ok(), "retry\n");
    }
}

#[test]
fn the_demo_and_the_documented_examples_run() {
    let demo =
        Project::empty().sh(&format!("CONVO=$(command -v convo) sh {ROOT}/examples/demo.sh"));
    let graph = demo.split("$ convo log --graph --all\n").nth(1).unwrap();
    assert!(
        std::fs::read_to_string(Path::new(ROOT).join("README.md")).unwrap().contains(graph),
        "{graph}"
    );

    let shown = Project::empty().sh(&shell_blocks("docs/tutorial.md"));
    assert!(
        shown.contains("print(\"hello, world\")\nmain is at turn 3")
            && shown.contains("Undid operation"),
        "{shown}"
    );

    let shown = Project::empty().sh(&shell_blocks("docs/state.md"));
    assert!(
        shown.contains(r#"{"cart":[],"currency":"EUR"}"#)
            && shown.contains("scout@2:assistant: Rooibos, 2.10."),
        "{shown}"
    );
}
