//! Following a transcript while an agent writes it.

use std::io::Write;

use convo::format::read::Reader;

use super::claude_code::{call, prompt, reply, result};
use super::*;

fn append(project: &Project, records: &[Value]) -> u64 {
    let mut options = std::fs::OpenOptions::new();
    let mut file = options.create(true).append(true).open(project.path("log.jsonl")).unwrap();
    file.write_all(lines(records).as_bytes()).unwrap();
    file.metadata().unwrap().len()
}

/// Records the transcript, and describes its last turn.
fn follow(project: &Project, description: &str) {
    let (path, format) = (project.path("log.jsonl"), Reader::named("claude-code").unwrap());
    let recorded = project.repo().transact("record", |tx| {
        tx.follow(&path, format, false, &mut |_, turn| {
            if turn.is_last {
                turn.facts.description = description.to_owned();
            }
            Ok(())
        })
    });
    assert_eq!(recorded.unwrap().warnings, [""; 0]);
}

fn descriptions(project: &Project) -> Vec<Value> {
    project.json_lines("log log").iter().rev().map(|turn| turn["description"].clone()).collect()
}

#[test]
fn what_was_attached_to_turns_survives_growth_rewinds_and_imports() {
    let project = Project::new();
    let steps = [
        (prompt("1", "", "a"), "asked"),
        (call("2", "1", "m"), "before the tool"),
        (result("3", "2"), "after the tool"),
        (prompt("4", "3", "detour"), "asked again"),
        (prompt("5", "3", "instead"), "rewound"),
    ];
    for (record, description) in steps {
        append(&project, &[record]);
        follow(&project, description);
    }
    assert_eq!(descriptions(&project), ["asked", "after the tool", "rewound"]);
    assert_eq!(abandoned(&project), ["detour"]);
    let before = operations(&project);
    follow(&project, "rewound");
    project.ok("import log.jsonl");
    assert_eq!(operations(&project), before);
}

#[test]
fn only_the_last_turn_is_read_again() {
    let project = Project::new();
    append(
        &project,
        &[prompt("1", "", "a"), reply("2", "1", "first reply"), prompt("3", "2", "c")],
    );
    follow(&project, "");
    project.write("log.jsonl", project.read("log.jsonl").replace("first reply", "\"not JSON.."));
    append(&project, &[reply("4", "3", "d")]);
    follow(&project, "");
    assert_eq!(project.previews("log"), ["a", "first reply", "c", "d"]);
}

#[test]
fn an_adopted_transcript_goes_on_from_its_branch_without_duplicates() {
    let project = Project::with_turns(4);
    let written =
        [prompt("1", "", "q"), reply("2", "1", "a"), prompt("3", "2", "q"), reply("4", "3", "a")];
    let mark = |(record, turn): (&Value, u32)| {
        (
            append(&project, std::slice::from_ref(record)),
            project.id(&turn.to_string()).parse().unwrap(),
        )
    };
    let marks: Vec<_> = written.iter().zip(1..).map(mark).collect();
    let (path, format) = (project.path("log.jsonl"), Reader::named("claude-code").unwrap());
    project.repo().transact("resume", |tx| tx.adopt(&path, format, "main", &marks)).unwrap();

    append(&project, &[json!({"type": "mode"})]);
    follow(&project, "");
    for record in [prompt("5", "4", "next"), reply("6", "5", "done")] {
        append(&project, &[record]);
        follow(&project, "");
    }
    assert_eq!(project.id("4"), marks[3].1.to_string());
    assert_eq!(project.previews("")[3..], ["answer 4", "next", "done"]);

    append(&project, &[prompt("7", "2", "instead")]);
    follow(&project, "");
    assert_eq!(project.previews(""), ["question 1", "answer 2", "instead"]);
    assert_eq!(
        (branches(&project), abandoned(&project)),
        (vec!["main".into()], vec!["done".into()])
    );
}

#[test]
fn a_transcript_with_no_whole_line_yet_is_no_failure() {
    let project = Project::new();
    for text in ["", "{\"parentUuid\":nu"] {
        project.write("log.jsonl", text);
        follow(&project, "");
    }
    assert_eq!(operations(&project), 1);
}
