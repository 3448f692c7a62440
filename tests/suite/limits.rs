//! Input past a limit is refused by name, in little memory, and changes nothing. Input at it is taken.

use std::io::{Cursor, Write};

use convo::format::read::READERS;
use convo::store::FORMAT_VERSION;
use convo::store::engine::{self, Batch, Range};

use crate::harness::{Project, Ran};

const MESSAGE: &str = r#"{"role":"user","content":"hi"}"#;

/// Runs each command with this much memory and a small stack.
#[track_caller]
fn refuses(project: &Project, mebibytes: u32, commands: &[&str], limit: &str) {
    let rows = || project.repo().store().engine().rows(Range::new(vec![], vec![0xFF])).unwrap();
    let before = rows();
    for command in commands {
        let script = format!("ulimit -d {}; ulimit -s 1024; convo {command}", mebibytes << 10);
        let error = Ran::of(project.program("sh").args(["-c", &script]), b"").fails(1);
        assert!(error.contains(limit), "{command:.80}: {error}");
    }
    assert!(rows() == before, "the store has changed");
}

/// A file that starts so and takes no space.
fn sparse(project: &Project, name: &str, start: &str, length: u64) {
    project.write(name, start);
    std::fs::File::options().write(true).open(project.path(name)).unwrap().set_len(length).unwrap();
}

/// A zstd frame that says how much it holds: so many runs of 128 KiB of spaces.
fn spaces(runs: usize) -> Vec<u8> {
    let header = [&b"\x28\xB5\x2F\xFD\xC0\x38"[..], &(runs as u64 * (128 << 10)).to_le_bytes()];
    [header.concat(), b"\x02\0\x10 ".repeat(runs - 1), b"\x03\0\x10 ".into()].concat()
}

fn nested(depth: usize) -> String {
    format!("{}0{}", r#"{"a":"#.repeat(depth), "}".repeat(depth))
}

#[test]
fn a_message_state_or_artifact_may_have_a_gibibyte() {
    let project = Project::with_turns(1);
    sparse(&project, "big", "", (1 << 30) + 1);
    let commands = [
        "commit -F big",
        "add -F big",
        "commit --user - < big",
        "commit --state big",
        "commit --tools big",
        "commit --attach big=big",
        "edit 1 --text - < big",
    ];
    refuses(&project, 200, &commands, "past the limit of 1 GiB");
    refuses(&project, 4000, &["commit --user - < /dev/zero"], "past the limit of 1 GiB");
}

#[test]
fn a_sidecar_past_the_limit_is_named_and_its_transcript_imported() {
    let project = Project::new();
    project
        .write("chat.jsonl", format!(r#"{{"type":"user","sessionId":"s","message":{MESSAGE}}}"#));
    sparse(&project, "chat/tool-results/big", "", (1 << 30) + 1);
    let said = project.sh("ulimit -d 200000; convo import chat.jsonl 2>&1");
    assert!(said.contains("big is not kept: it is past the limit of 1 GiB"), "{said}");
    assert_eq!(project.previews(""), ["hi"]);
}

#[test]
fn an_imported_value_may_have_512_mebibytes() {
    let project = Project::new();
    sparse(&project, "big.json", r#"{"messages":"#, 64 << 30);
    refuses(&project, 2000, &["import big.json"], "past the limit of 512 MiB");
}

#[test]
fn json_may_nest_120_deep() {
    let project = Project::with_turns(1);
    let write = |depth: usize| {
        project.write("deep", format!(r#"{{"role":"user","content":{}}}"#, nested(depth - 1)));
    };
    let commands = [
        "commit -F deep",
        "commit --state deep",
        "commit --tools deep",
        "commit --set key=\"$(head -c 100000 deep)\"",
        "import deep --into other",
        "import deep",
    ];
    for depth in [121, 100_000] {
        write(depth);
        refuses(&project, 200, &commands, "nested more than 120 deep");
    }
    for reader in READERS {
        let import = format!("import deep --format {}", reader.name);
        refuses(&project, 200, &[&import], "nested more than 120 deep");
    }
    write(120);
    commands.iter().for_each(|command| drop(project.sh(&format!("convo {command}"))));
    let export = project.ok("export deep --format openai-responses");
    assert!(serde_json::from_str::<&serde_json::value::RawValue>(&export).is_ok(), "{export}");
}

#[test]
fn a_transcript_loses_a_line_that_nests_too_deep_but_is_not_searched_line_by_line() {
    let project = Project::new();
    let record = format!("{{\"type\":\"user\",\"sessionId\":\"s\",\"message\":{MESSAGE}}}\n");
    project.write("open.jsonl", record.clone() + &"{\"a\":\n".repeat(50_000));
    refuses(&project, 200, &["import open.jsonl"], "nested more than 120 deep");
    project.write("deep.jsonl", format!("{record}{}\n{record}", nested(121)));
    assert!(project.run("import deep.jsonl").stderr.contains("nested more than 120 deep"));
    assert_eq!(project.previews(""), ["hi", "hi"]);
}

#[test]
fn json_inside_a_string_may_nest_to_any_depth() {
    let project = Project::new();
    let call = serde_json::json!({"id": "c", "name": "f", "arguments": nested(20_000)});
    project.write("deep", format!(r#"{MESSAGE}{{"role":"assistant","tool_calls":[{call}]}}"#));
    let exports =
        "for to in anthropic gemini sharegpt adk html; do convo export --format $to; done";
    project.sh(&format!("ulimit -s 1024; convo import deep; convo show; convo grep a; {exports}"));
}

#[test]
fn a_name_may_have_512_bytes_and_a_revision_4096() {
    let (project, name) = (Project::with_turns(1), "n".repeat(513));
    project.write("chat.json", MESSAGE);
    for command in [
        "branch",
        "branch -m",
        "tag",
        "checkout -b",
        "commit --user a --on",
        "import chat.json --into",
    ] {
        refuses(&project, 200, &[&format!("{command} {name}")], "past the limit of 512");
    }
    for command in ["show", "log", "reset", "export", "drop"] {
        refuses(&project, 200, &[&format!("{command} 1{}", "~0".repeat(2048))], "4096 bytes");
    }
    project.ok(&format!("branch {} 1{}~", &name[1..], "~0".repeat(2047)));
}

#[test]
fn a_name_made_from_a_file_is_cut_to_fit() {
    let (project, title) = (Project::new(), "𝒳".repeat(300));
    let chat = format!("{{\"title\":\"{title}\",\"messages\":[{MESSAGE}]}}\n");
    project.write(format!("in/{0}/{0}.jsonl", "𝒳".repeat(60)), chat.repeat(2));
    assert_eq!(project.json_lines("import in").len(), 2);
}

#[test]
fn a_packed_file_may_unpack_to_2000_times_its_size() {
    let project = Project::new();
    project.write("chat.zst", spaces(8_000));
    refuses(&project, 400, &["import chat.zst"], "limit of 64 MiB and 2000 times its size");

    // Deflate cannot reach that ratio, so an archive meets only the limits of what it holds.
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    archive.start_file("chat.json", zip::write::SimpleFileOptions::default()).unwrap();
    archive.write_all(nested(100_000).as_bytes()).unwrap();
    project.write("chat.zip", archive.finish().unwrap().into_inner());
    refuses(&project, 200, &["import chat.zip"], "nested more than 120 deep");
}

#[test]
fn a_bundle_may_unpack_to_64_times_its_size() {
    let (project, pack) = (Project::new(), spaces(8_000));
    let lengths = [FORMAT_VERSION, pack.len() as u32].map(u32::to_be_bytes).concat();
    project.write("bundle", [b"convo bundle\n", &lengths[..], &pack].concat());
    refuses(&project, 200, &["pull bundle", "clone bundle copy"], "limit of 64 times");
    assert!(!project.path("copy").exists());
}

#[test]
fn a_frame_may_unpack_to_a_gibibyte() {
    let project = Project::with_turns(1);
    let repo = project.repo();
    let frames = repo.store().engine().rows(Range::prefix(b"f")).unwrap().into_iter();
    let writes =
        frames.map(|(key, _)| (key, engine::Write::Put(spaces(8_193).repeat(3)))).collect();
    repo.store().engine().apply(&Batch { writes, ..Batch::default() }).unwrap();
    refuses(&project, 200, &["export", "log"], "limit of 1 GiB");
}
