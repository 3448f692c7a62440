//! Files as people save them, and bad ones.

use std::io::{Cursor, Write};

use super::claude_code::{prompt, reply};
use super::*;

fn utf16(text: &str, spell: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{FEFF}{text}").encode_utf16().flat_map(spell).collect()
}

fn transcript() -> String {
    lines(&[
        prompt("1", "", "héllo\u{2028}wörld\u{85}🙂"),
        reply("2", "1", "b"),
        prompt("3", "2", "c"),
    ])
}

fn original(project: &Project) -> Vec<u8> {
    project.ok("export --original -o copy");
    std::fs::read(project.path("copy")).unwrap()
}

#[test]
fn however_json_lines_are_saved_they_give_the_same_commits_and_come_back_as_saved() {
    for text in [transcript(), lines(chat(&["é🙂", "b"]).as_array().unwrap())] {
        let clean = imported("log.jsonl", &text).id("HEAD");
        let variants = [
            format!("\u{FEFF}{text}").into_bytes(),
            text.replace('\n', "\r\n").into_bytes(),
            format!("\n{}", text.replace('\n', "  \n\n")).into_bytes(),
            text.trim_end().into(),
            text.replacen('\n', "", 1).into_bytes(),
            utf16(&text.replace('\n', "\r\n"), u16::to_le_bytes),
            utf16(&text, u16::to_be_bytes),
        ];
        for variant in variants {
            let project = Project::new();
            project.write("log.txt", &variant);
            assert!(!project.run("import log.txt").stderr.contains("warning"));
            assert_eq!(project.id("HEAD"), clean);
            assert_eq!(original(&project), variant);
        }
    }
}

#[test]
fn compressed_files_and_archives_are_opened() {
    let packed = zstd::encode_all(transcript().as_bytes(), 1).unwrap();
    assert_eq!(imported("log.jsonl.zst", packed).ok("export log --original"), transcript());

    let mut packed = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    packed.write_all(transcript().as_bytes()).unwrap();
    let project = imported("log.jsonl.gz", packed.finish().unwrap());
    assert_eq!(project.ok("export log --original"), transcript());

    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let chats = json!([chat(&["a"]), chat(&["b"])]).to_string();
    for (name, text) in [
        ("user.json", "{}"),
        ("chat.html", "<p>"),
        ("other.json", "{\"a\":1}"),
        ("data/chats.json", &chats),
    ] {
        archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(text.as_bytes()).unwrap();
    }
    let archive = archive.finish().unwrap().into_inner();
    assert_eq!(branches(&imported("export.zip", &archive)), ["chats/001", "chats/002"]);
    assert!(Project::new().pipe(&archive[..90], "import -").fails(1).contains("zip archive"));
}

#[test]
fn into_passes_over_the_other_files_of_an_archive() {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, json) in [("chat.json", chat(&["a"])), ("upload.json", json!({"a": 1}))] {
        archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(json.to_string().as_bytes()).unwrap();
    }
    let project = Project::new();
    project.pipe(archive.finish().unwrap().into_inner(), "import - --into chat").ok();
    assert_eq!(project.previews("chat"), ["a"]);
}

#[test]
fn a_damaged_original_overwrites_no_file() {
    use convo::store::engine::{Batch, Range, Write};
    let project = imported("log.jsonl", transcript());
    let repo = project.repo();
    let mut frames = repo.store().engine().rows(Range::prefix(b"f")).unwrap();
    frames.iter_mut().for_each(|(_, frame)| *frame.last_mut().unwrap() ^= 1);
    let writes = frames.into_iter().map(|(key, frame)| (key, Write::Put(frame))).collect();
    repo.store().engine().apply(&Batch { writes, ..Batch::default() }).unwrap();
    assert!(project.fails(1, "export --original -o log.jsonl").contains("fails its check"));
    assert_eq!(project.read("log.jsonl"), transcript());
}

#[test]
fn a_malformed_document_is_named_and_nothing_of_it_imported() {
    let row = json!({"messages": chat(&["a"])});
    let cases = [
        (format!("[\n{row},\n{{\"messages\": [}}\n]"), "line 3", "expected value"),
        (format!("[\n{row},\n]"), "line 3", "trailing comma"),
        (format!("[\n{row}"), "line 2", "never closed"),
        (format!("{row}\n{row}\n{{\"messages\":[{{\"role\":\"us"), "line 3", "middle of a value"),
        (format!("{row}\n{{\"other\":1}}\n"), "line 2", "expected a conversation"),
        (
            "{\n\"messages\": [\n{\"role\":\"user\",\"content\":\"a\"}\n{}]}".to_owned(),
            "line 4",
            "expected `,`",
        ),
        (format!("{row}\n{{\"a\":{}{}}}", "[".repeat(500), "]".repeat(500)), "line 2", "deep"),
    ];
    let project = Project::new();
    for (text, line, cause) in cases {
        project.write("bad.json", &text);
        let error = project.fails(1, "import bad.json");
        assert!(
            ["bad.json", line, cause].iter().all(|part| error.contains(part)),
            "{text}: {error}"
        );
    }
    project.write("bad.json", b"[{\"role\":\"user\",\"content\":\"caf\xE9\"}]");
    assert!(project.fails(1, "import bad.json").contains("UTF-8"));
    assert_eq!(operations(&project), 1);
}

#[test]
fn an_unknown_format_says_what_was_seen_and_which_exist() {
    let project = Project::new();
    for (text, seen) in [("{\"colour\":1}", "\"colour\""), ("name,age\n", "name,age")] {
        let error = project.pipe(text, "import -").fails(1);
        assert!(error.contains(seen) && error.contains("claude-code, codex"), "{error}");
    }
    assert!(project.pipe("", "import -").fails(1).contains("no conversation"));
    assert!(project.fails(1, "import absent.json").contains("absent.json"));
}

#[test]
fn a_damaged_transcript_gives_every_good_record_and_names_each_bad_place() {
    let [a, b, c, d] =
        [prompt("1", "", "a"), reply("2", "1", "b"), prompt("3", "2", "c"), reply("4", "3", "d")];
    let torn = &b.to_string()[..70];
    let text = format!("{a}\n\0\0\0\0{b}\n{torn}{c}\n{d}\n{torn}");
    let project = Project::new();
    project.write("log.jsonl", &text);
    let ran = project.run("import log.jsonl");
    let nul = format!("line 2 (byte {})", text.find('\0').unwrap());
    assert!([&nul, "line 3 ", "line 5 "].iter().all(|place| ran.stderr.contains(place)), "{ran:?}");
    assert_eq!((ran.code, ran.stderr.matches("warning").count()), (0, 3));
    assert_eq!(project.previews(""), ["a", "b", "c", "d"]);
    assert_eq!(original(&project), text.as_bytes());
}

#[test]
fn a_lone_surrogate_is_kept_and_mended_only_for_a_provider() {
    let text = lines(&[prompt("1", "", "cut HALF")]).replace("HALF", "\\ud83d");
    let project = imported("log.jsonl", &text);
    assert_eq!(original(&project), text.as_bytes());
    assert!(exported(&project, "")["messages"][0].to_string().contains("cut \u{FFFD}"));
}

#[test]
fn one_bad_file_does_not_stop_a_folder() {
    let project = Project::new();
    project.write("in/a.json", chat(&["a"]).to_string());
    project.write("in/b.json", format!("[{}, oops", chat(&["b"])));
    project.write("in/deeper/c.jsonl", transcript());
    project.write("in/empty.jsonl", "");
    project.write("in/README.md", "# Notes");
    let error = project.fails(1, "import in");
    assert!(error.contains("in/b.json") && error.matches("error:").count() == 1, "{error}");
    assert_eq!(branches(&project), ["a", "deeper/c"]);
}

#[test]
fn standard_input_and_pipes_are_known_by_their_content() {
    let project = Project::new();
    for texts in [["a", "b"], ["a", "c"], ["a", "b"]] {
        project.pipe(chat(&texts).to_string(), "import -").ok();
    }
    project.pipe(chat(&["a", "c"]).to_string(), "import /dev/stdin").ok();
    assert_eq!(branches(&project), ["stdin", "stdin-2"]);
}

#[test]
fn a_file_of_another_format_than_the_named_one_is_refused() {
    let project = Project::new();
    let chat = r#"{"type":"user","uuid":"u","parentUuid":null,"sessionId":"s","message":{"role":"user","content":"hi"}}"#;
    assert!(
        project
            .pipe(chat, "import - --format codex")
            .fails(1)
            .contains("it is not codex: it reads as claude-code")
    );
    project.pipe(chat, "import - --format claude-code").ok();
}

#[test]
fn an_empty_folder_and_a_bundle_are_named_as_such() {
    let project = Project::with_turns(1);
    project.sh("mkdir empty; convo bundle create chat.convo");
    assert!(project.fails(1, "import empty").contains("no conversation was found in empty"));
    for command in ["import chat.convo", "import chat.convo --into other"] {
        assert!(project.fails(1, command).contains("convo pull"));
    }
}
