//! Large imports, beside the time that `jq -c .` takes to read the same files.
//!
//! `CONVO_BENCH_MB` sets the larger size, which is 1,000 MB unless given.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;

use serde_json::{Value, json};

use crate::messages::{self, TURNS};
use crate::race::{Bench, Contender, has, race, sizes};

type Writer = fn(&Path, &mut Messages, u64);

pub fn run(bench: &Bench) {
    let large: u64 = std::env::var("CONVO_BENCH_MB").map_or(1000, |size| size.parse().unwrap());
    let inputs: [(&str, Writer); 2] =
        [("Claude Code transcripts", transcripts), ("ChatGPT export", chatgpt)];
    for (number, (name, write)) in inputs.into_iter().enumerate() {
        for megabytes in [large / 10, large] {
            let folder = bench.folder(&format!("{number}-{megabytes}"));
            let input = folder.path.join("in");
            fs::create_dir(&input).unwrap();
            write(&input, &mut Messages::new(), megabytes * 1_000_000);
            let start_over = || {
                let _ = fs::remove_dir_all(folder.path.join(".convo"));
                folder.run("convo init --no-files");
            };
            let convo = Contender::new("convo", |_| {
                start_over();
                folder.time("convo import in")
            });
            let jq =
                has("jq").then(|| Contender::running("jq -c .", &folder, "sh -c 'jq -c . in/*'"));
            let label = format!("import {megabytes} MB, {name}");
            race(&label, if megabytes == large { 1 } else { 3 }, [convo].into_iter().chain(jq));
            sizes(
                &format!("{label}: store"),
                &[("convo", folder.size(".convo")), ("input", folder.size("in"))],
            );
            start_over();
            if let Some(bytes) = folder.peak_memory("convo import in") {
                sizes(&format!("{label}: memory"), &[("convo", bytes)]);
            }
            fs::remove_dir_all(&folder.path).unwrap();
        }
    }
}

/// The benchmark's messages without end, each made unlike any before it.
struct Messages {
    all: Vec<Value>,
    count: usize,
    random: fastrand::Rng,
}

impl Messages {
    fn new() -> Self {
        let lines = messages::conversation(TURNS).into_iter().flatten();
        let all = lines.map(|line| serde_json::from_str(&line).unwrap()).collect();
        Self { all, count: 0, random: fastrand::Rng::with_seed(1) }
    }

    /// A message, and its text.
    fn next(&mut self) -> (Value, String) {
        let message = self.all[self.count % self.all.len()].clone();
        self.count += 1;
        let text = format!("{} {}", self.count, message["content"].as_str().unwrap_or_default());
        (message, text)
    }

    fn uuid(&mut self) -> String {
        let digits = format!("{:032x}", self.random.u128(..));
        [&digits[..8], &digits[8..12], &digits[12..16], &digits[16..20], &digits[20..]].join("-")
    }
}

/// Sessions of 2 MB each.
fn transcripts(folder: &Path, messages: &mut Messages, bytes: u64) {
    for _ in 0..bytes.div_ceil(2_000_000) {
        let (session, mut parent, mut text) = (messages.uuid(), None, String::new());
        while text.len() < 2_000_000 {
            let ((message, said), uuid) = (messages.next(), messages.uuid());
            let call = &message["tool_calls"][0];
            let mut more = json!({});
            let (kind, content) = match message["role"].as_str().unwrap() {
                "user" => ("user", json!(said)),
                "tool" => {
                    more = json!({"toolUseResult": {"stdout": said, "stderr": "", "interrupted": false}});
                    (
                        "user",
                        json!([{"type": "tool_result", "tool_use_id": message["tool_call_id"], "content": said}]),
                    )
                }
                _ if call.is_null() => ("assistant", json!([{"type": "text", "text": said}])),
                _ => (
                    "assistant",
                    json!([{"type": "tool_use", "id": call["id"], "name": "Run", "input": call["function"]}]),
                ),
            };
            let mut record = json!({"parentUuid": parent, "isSidechain": false, "cwd": "/home/user/project",
                "sessionId": session, "version": "2.1.0", "gitBranch": "main", "type": kind,
                "message": {"role": kind, "content": content}, "uuid": uuid, "timestamp": "2026-01-01T00:00:00.000Z"});
            if kind == "assistant" {
                record["message"]["id"] = json!(format!("msg_{}", &uuid[24..]));
                record["message"]["usage"] =
                    json!({"input_tokens": text.len() / 20, "output_tokens": said.len() / 4});
            }
            record.as_object_mut().unwrap().append(more.as_object_mut().unwrap());
            text += &format!("{record}\n");
            parent = Some(uuid);
        }
        fs::write(folder.join(format!("{session}.jsonl")), text).unwrap();
    }
}

/// One document of conversations with 40 messages each.
fn chatgpt(folder: &Path, messages: &mut Messages, bytes: u64) {
    let mut file = BufWriter::new(File::create(folder.join("conversations.json")).unwrap());
    let mut written = 0;
    while written < bytes {
        let ids: Vec<String> = (0..=40).map(|_| messages.uuid()).collect();
        let mut mapping =
            json!({&ids[0]: {"id": ids[0], "message": null, "parent": null, "children": [ids[1]]}});
        for (at, id) in ids.iter().enumerate().skip(1) {
            let author = json!({"role": if at % 2 == 1 { "user" } else { "assistant" }, "name": null, "metadata": {}});
            let message = json!({"id": id, "author": author, "create_time": 1.7e9 + messages.count as f64 * 1.37,
                "update_time": null, "content": {"content_type": "text", "parts": [messages.next().1]},
                "status": "finished_successfully", "end_turn": true, "weight": 1.0,
                "metadata": {"model_slug": "model", "request_id": messages.uuid()}, "recipient": "all"});
            let children: Vec<_> = ids.get(at + 1).into_iter().collect();
            mapping[id] =
                json!({"id": id, "message": message, "parent": ids[at - 1], "children": children});
        }
        let conversation = json!({"title": format!("Chat {}", messages.count), "create_time": 1.7e9,
            "mapping": mapping, "current_node": ids[40], "conversation_id": messages.uuid()});
        let text = format!("{}{conversation}", if written == 0 { "[" } else { "," });
        file.write_all(text.as_bytes()).unwrap();
        written += text.len() as u64;
    }
    file.write_all(b"]").unwrap();
    file.flush().unwrap();
}
