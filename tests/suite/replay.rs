//! `convo replay`. What the providers' own clients make of it is checked in tests/sdk.

use std::io::{BufRead, BufReader};
use std::process::{Child, ChildStdout, Stdio};

use convo::format::write::{Target, Transcript};
use convo::format::{self, Outline, Provider};
use convo::object::{EntryKind, Record};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::harness::{ENGINES, Project, Ran, has};
use crate::served::Client;

const CHAT: &str = "POST /v1/chat/completions";
const ENDPOINTS: [(Provider, &str); 4] = [
    (Provider::OpenAi, CHAT),
    (Provider::OpenAiResponses, "POST /v1/responses"),
    (Provider::Anthropic, "POST /v1/messages?beta=true"),
    (Provider::Gemini, "POST /v1beta/models/any:generateContent"),
];

struct Endpoint {
    process: Child,
    stdout: BufReader<ChildStdout>,
    url: String,
}

impl Endpoint {
    fn start(project: &Project, arguments: &str) -> Self {
        let mut command = project.command(&format!("replay --json {arguments}"));
        let mut process = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let stdout = BufReader::new(process.stdout.take().unwrap());
        let mut endpoint = Self { process, stdout, url: String::new() };
        endpoint.url = endpoint.printed()["url"].as_str().unwrap().to_owned();
        endpoint
    }

    fn printed(&mut self) -> Value {
        let mut line = String::new();
        self.stdout.read_line(&mut line).unwrap();
        serde_json::from_str(&line).unwrap()
    }

    #[track_caller]
    fn send(&self, request: &str, body: impl ToString, status: u16) -> Value {
        Client::new(&self.url).send(request, &body.to_string()).json(status)
    }

    /// The answer to a chat whose messages alternate, starting with the user's.
    #[track_caller]
    fn chat(&self, texts: &[&str], status: u16) -> String {
        let roles = ["user", "assistant"].into_iter().cycle();
        let messages = texts.iter().zip(roles).map(|(t, role)| json!({"role": role, "content": t}));
        let body = self.send(CHAT, json!({"messages": Value::from_iter(messages)}), status);
        let said = body["choices"][0]["message"]["content"].as_str();
        said.or(body["error"]["message"].as_str()).unwrap().to_owned()
    }

    /// Interrupts it, and returns its report.
    #[track_caller]
    fn stop(mut self, code: i32) -> Value {
        kill_process(Pid::from_child(&self.process), Signal::INT).unwrap();
        let report = self.printed();
        assert_eq!(self.process.wait().unwrap().code(), Some(code), "{report}");
        report
    }
}

impl Drop for Endpoint {
    fn drop(&mut self) {
        drop(self.process.kill());
        drop(self.process.wait());
    }
}

fn call(id: &str, city: &str) -> Value {
    let arguments = json!({"city": city, "days": 2}).to_string();
    json!({"id": id, "type": "function", "function": {"name": "weather", "arguments": arguments}})
}

fn result(id: &str, text: &str) -> Value {
    json!({"role": "tool", "tool_call_id": id, "content": text})
}

fn forecast() -> Vec<Value> {
    vec![
        json!({"role": "system", "content": "Be brief."}),
        json!({"role": "user", "content": "Oslo or Rome?"}),
        json!({"role": "assistant", "content": "Looking.", "tool_calls": [call("a", "Oslo"), call("b", "Rome")]}),
        result("a", "snow"),
        result("b", r#"{"sky": "clear", "high": 21.0}"#),
        json!({"role": "assistant", "content": "Rome."}),
    ]
}

fn imported(messages: &[Value]) -> Project {
    let project = Project::new();
    project.pipe(json!(messages).to_string(), "import -").ok();
    project
}

fn records(json: &str) -> Vec<Record> {
    format::read_messages(json.as_bytes()).unwrap().records
}

fn outline(records: &[Record]) -> Outline {
    Outline::of(&Vec::from_iter(records.iter().flat_map(format::view)))
}

#[test]
fn any_record_answers_any_provider_at_any_reply() {
    let mut random = fastrand::Rng::with_seed(9);
    let mut messages = forecast();
    for round in 0..12 {
        let text = format!("  {round} \"é\"\n\n{} ", "word ".repeat(random.usize(..30)));
        messages.push(json!({"role": "user", "content": text}));
        for _ in 0..random.usize(..3) {
            let mut ids: Vec<_> = (0..random.usize(1..4)).map(|n| format!("call.{n}")).collect();
            let calls = Value::from_iter(ids.iter().map(|id| call(id, id)));
            messages.push(json!({"role": "assistant", "content": null, "tool_calls": calls}));
            random.shuffle(&mut ids);
            messages.extend(ids.iter().map(|id| result(id, &random.u8(..).to_string())));
        }
        messages.push(json!({"role": "assistant", "content": text}));
    }
    let all = records(&json!(messages).to_string());
    let written = |provider, records: &[Record]| {
        let request = Transcript { as_request: true, ..Transcript::of(records.to_vec()) };
        Target::of(provider).write(&request).text
    };
    for (source, _) in ENDPOINTS {
        let project = Project::new();
        project.pipe(written(source, &all), "commit -F -").ok();
        let endpoint = Endpoint::start(&project, "");
        for at in (0..all.len()).filter(|&at| messages[at]["role"] == "assistant") {
            for (provider, request) in ENDPOINTS {
                let response = endpoint.send(request, written(provider, &all[..at]), 200);
                assert_eq!(outline(&records(&response.to_string())), outline(&all[at..=at]));
            }
        }
        assert_eq!(endpoint.stop(0)["same"], true);
    }
}

#[test]
fn a_departure_gets_the_diff_and_exits_3() {
    let project = Project::with_turns(6);
    let endpoint = Endpoint::start(&project, "");
    assert_eq!(endpoint.chat(&["question 1", "answer 2", "question 3"], 200), "answer 4");
    assert_eq!(endpoint.chat(&["question 1"], 200), "answer 2");
    let error = endpoint.chat(&["question 1", "answer 2", "other", "answer 4", "question 5"], 400);
    assert!(error.contains("before turn 4"), "{error}");
    assert!(error.ends_with("\n-  question 3\n+  other"), "{error}");
    let error = endpoint.chat(&["question 1", "other", "question 3"], 400);
    assert!(error.contains("-assistant: answer 2\n+assistant: other"), "{error}");
    let error = endpoint.chat(&["question 1\nand more"], 400);
    assert!(error.contains("before turn 2") && error.ends_with("\n+  and more"), "{error}");
    let report = endpoint.stop(3);
    assert_eq!(report["departures"].as_array().unwrap().len(), 3);
    assert_eq!(report["unasked"], json!([6]));

    let endpoint = Endpoint::start(&project, "2");
    let error = endpoint.chat(&["question 1", "answer 2", "question 3"], 400);
    assert!(error.contains("no reply after the one at turn 2"), "{error}");
}

#[test]
fn what_the_model_would_notice_departs_and_spelling_does_not() {
    let endpoint = Endpoint::start(&imported(&forecast()), "");
    let ask = |status, change: &dyn Fn(&mut Vec<Value>)| {
        let mut messages = forecast()[..5].to_vec();
        change(&mut messages);
        endpoint.send(CHAT, json!({"messages": messages}), status);
    };
    ask(200, &|messages| messages.swap(3, 4));
    ask(200, &|messages| messages[4] = result("b", r#"{"high":21,"sky":"clear"}"#));
    ask(200, &|messages| messages[3] = result("a", r#"{"result": "snow"}"#));
    ask(400, &|messages| messages[0]["content"] = json!("Be long."));
    ask(400, &|messages| drop(messages.remove(0)));
    ask(400, &|messages| messages[2]["tool_calls"][0] = call("a", "Bergen"));
    ask(400, &|messages| {
        (messages[3]["tool_call_id"], messages[4]["tool_call_id"]) = (json!("b"), json!("a"));
    });

    let unprompted = Endpoint::start(&imported(&forecast()[1..]), "");
    unprompted.send(CHAT, json!({"messages": forecast()[..2]}), 200);
}

#[test]
fn a_history_that_an_export_repaired_is_still_the_record() {
    let mut messages = forecast();
    messages.splice(4..5, [json!({"role": "system", "content": "Hurry."})]);
    let project = imported(&messages);
    let endpoint = Endpoint::start(&project, "");
    for (provider, request) in ENDPOINTS {
        let export = format!("export --request --format {}", provider.name());
        let mut body: Value = serde_json::from_str(&project.ok(&export)).unwrap();
        assert!(body.to_string().contains("interrupted"));
        body[provider.messages_key()].as_array_mut().unwrap().pop();
        assert!(endpoint.send(request, &body, 200).to_string().contains("Rome."));
        endpoint.send(request, body.to_string().replace("Hurry", "Wait"), 400);
    }
}

#[test]
fn loose_answers_in_order_until_the_record_ends() {
    let project = Project::with_turns(4);
    let endpoint = Endpoint::start(&project, "--loose");
    assert_eq!(endpoint.chat(&["question 1"], 200), "answer 2");
    assert_eq!(endpoint.chat(&["question 1"], 200), "answer 4");
    let report = endpoint.stop(0);
    assert_eq!((&report["tolerated"], &report["same"]), (&json!(1), &json!(false)));

    let endpoint = Endpoint::start(&project, "2 --loose");
    endpoint.chat(&["anything"], 200);
    assert!(endpoint.chat(&["anything"], 400).contains("no reply after"));
    endpoint.stop(3);
}

#[test]
fn results_are_fetched_by_id_or_by_call() {
    let mut messages = forecast();
    messages.extend([
        json!({"role": "user", "content": "And now?"}),
        json!({"role": "assistant", "tool_calls": [call("a", "Oslo"), call("c", "Oslo")]}),
        result("a", "thaw"),
        result("c", "rain"),
    ]);
    let endpoint = Endpoint::start(&imported(&messages), "");
    let oslo = json!({"name": "weather", "arguments": {"days": 2, "city": "Oslo"}});
    assert_eq!(endpoint.send("GET /tool-results/a", "", 200)["content"], "snow");
    assert_eq!(endpoint.send("POST /tool-results", &oslo, 200)["content"], "snow");
    endpoint.send(CHAT, json!({"messages": messages[..7]}), 200);
    assert_eq!(endpoint.send("POST /tool-results", &oslo, 200)["content"], "thaw");
    assert_eq!(endpoint.send("POST /tool-results", &oslo, 200)["content"], "rain");
    assert_eq!(endpoint.send("GET /tool-results/a", "", 200)["content"], "thaw");
    endpoint.send("POST /tool-results", json!({"name": "weather", "arguments": {}}), 400);
    endpoint.stop(3);
}

#[test]
fn after_a_compaction_the_context_is_the_summary() {
    let project = Project::with_turns(2);
    let summary = json!({"role": "user", "content": "summary"}).to_string();
    let records = vec![Record::new("openai", EntryKind::Compaction { kept: 0 }, summary)];
    project.repo().commit(&convo::history::NewTurn { records, ..Default::default() }).unwrap();
    project.ok("commit --assistant later");
    let endpoint = Endpoint::start(&project, "");
    assert_eq!(endpoint.chat(&["question 1"], 200), "answer 2");
    assert_eq!(endpoint.chat(&["summary"], 200), "later");
    assert_eq!(endpoint.stop(0)["same"], true);
    assert_eq!(project.ok("dataset sft").lines().count(), 2);
}

#[test]
fn bad_requests_and_bad_usage_name_their_cause() {
    let project = Project::with_turns(2);
    let endpoint = Endpoint::start(&project, "");
    endpoint.send("GET /v1/models", "", 404);
    let deep = "[".repeat(5000);
    for (body, cause) in [
        ("{", "malformed JSON"),
        ("null", "no `messages`"),
        (r#"{"messages": [7]}"#, "expected a message"),
        (deep.as_str(), "nested"),
    ] {
        let error = endpoint.send(CHAT, body, 400).to_string();
        assert!(error.contains(cause), "{error}");
    }
    endpoint.send("POST /v1/responses", json!({"input": "x", "previous_response_id": "y"}), 400);
    assert_eq!(endpoint.chat(&["question 1"], 200), "answer 2");
    assert!(project.fails(1, "replay 1").contains("no reply to replay"));
    assert!(project.fails(1, "replay -- ./absent").contains("cannot run ./absent"));
}

#[test]
fn only_the_whole_address_gets_in() {
    let project = Project::with_turns(2);
    let endpoint = Endpoint::start(&project, "");
    let (server, token) = endpoint.url.rsplit_once('/').unwrap();
    let status = |url: &str, header: &str| {
        let mut client = Client::new(url);
        client.headers.extend(header.lines().map(str::to_owned));
        let reply = client.send(CHAT, r#"{"messages": []}"#);
        assert!(!String::from_utf8_lossy(&reply.body).contains("question 1"));
        reply.status
    };
    for path in ["", "/", &format!("/{token}0"), &format!("/{token:.31}"), &format!("/x/{token}")] {
        assert_eq!(status(&format!("{server}{path}"), ""), 401, "{path}");
    }
    assert_eq!(status(&endpoint.url, "Host: other.example"), 403);
    assert_eq!(status(&endpoint.url, "Origin: http://other.example"), 403);
    assert!(!Endpoint::start(&project, "").url.ends_with(token));
    assert_eq!(endpoint.chat(&["question 1"], 200), "answer 2");
    assert_eq!(endpoint.stop(0)["same"], true, "a stranger's requests are no departures");
}

/// An agent that asks twice. Its second prompt is the contents of a file that the user edited.
const AGENT: &str = r#"
ask() { curl -sf "$OPENAI_BASE_URL/chat/completions" -d "{\"messages\":[$1]}"; }
say() { printf '{"role":"%s","content":"%s"}' "$1" "$2"; }
first=$(say user "$(cat task)")
ask "$first" > /dev/null
echo one > made
ask "$first,$(say assistant made),$(say user go)" > /dev/null
reply=$(ask "$first,$(say assistant made),$(say user go),$(say assistant ready),$(say user "$(cat task)")")
path=${reply#*write }
cat task > "${path%%\"*}"
"#;

fn recorded_agent(engine: &str) -> Project {
    let project = Project::empty();
    project.write("agent.sh", AGENT);
    project.write("task", "draft");
    project.write(".git/info/exclude", "*.log");
    project.ok(&format!("init --engine {engine}"));
    project.write("task", "first");
    project.ok("commit --user first");
    project.write("made", "one\n");
    project.ok("commit --assistant made");
    project.ok("commit --user go");
    project.ok("commit --assistant ready");
    project.write("task", "second");
    project.write("by/hand", "new");
    project.ok("commit --user second");
    project.write("out", "second");
    project.ok(&format!("commit --assistant 'write {}'", project.path("out").display()));
    project.write("out", "changed since");
    project
}

#[test]
fn a_command_arrives_at_the_recorded_files_in_a_copy() {
    if !has(&["curl"]) {
        return;
    }
    for engine in ENGINES {
        let project = recorded_agent(engine);
        let operations = project.ok("op log");
        let script = "sh -e agent.sh; touch run.log; convo commit --user mine >&2";
        let mut command = project.command(&format!("replay -- sh -ec '{script}'"));
        command.env("CONVO_STORE", "").env("TMPDIR", project.home());
        assert_eq!(
            Ran::of(&mut command, b"").ok(),
            "Messages: as recorded (3 of 3 replies given)\nFiles: as recorded\n"
        );
        assert_eq!(project.read("out"), "changed since");
        assert_eq!(project.ok("op log"), operations);
        assert_eq!(std::fs::read_dir(project.home()).unwrap().count(), 0);
    }
}

#[test]
fn a_command_that_ends_elsewhere_is_reported() {
    if !has(&["curl"]) {
        return;
    }
    let project = recorded_agent("sqlite");
    project.write("brought", "");
    let script = "sh -e agent.sh; rm made brought; echo x > out; touch stray";
    let ran = project.run(&format!("--json replay --copy brought -- sh -ec '{script}'"));
    let report: Value = serde_json::from_str(&ran.stdout).unwrap();
    let files = report["files"].as_array().unwrap().iter();
    let files = Value::from_iter(files.map(|file| json!([file["change"], file["path"]])));
    assert_eq!(files, json!([["missing", "made"], ["different", "out"], ["extra", "stray"]]));
    assert_eq!(ran.code, 3);

    let idle = project.run("replay -- true");
    assert!(idle.code == 3 && idle.stdout.contains("turn 2 never asked for"), "{idle:?}");
    assert!(project.fails(1, "replay -- sh -c 'sh -e agent.sh; exit 7'").contains("failed"));
}

#[test]
fn a_command_gets_no_real_key_and_without_a_snapshot_no_files() {
    let project = Project::with_turns(2);
    project.write("private", "");
    let mut command = project.command("replay -- sh -c 'ls; echo $OPENAI_API_KEY'");
    let ran = Ran::of(command.env("OPENAI_API_KEY", "real"), b"");
    assert!(ran.stdout.starts_with("convo-replay\n"), "{ran:?}");
    assert!(project.run("replay --copy . -- ls").stdout.starts_with("private\n"));
}

#[test]
fn the_token_variable_fixes_the_address() {
    let project = Project::with_turns(2);
    let mut replay = project.command("replay -- printenv CONVO_REPLAY_URL");
    let ran = Ran::of(replay.env("CONVO_TOKEN", "0123456789abcdef"), b"");
    assert!(ran.stdout.lines().next().unwrap().ends_with("/0123456789abcdef"), "{ran:#?}");
}
