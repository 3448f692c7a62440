//! The HTTP API, through `convo serve`. tests/web has the page, in a browser.

use std::fs;

use serde_json::{Value, json};

use crate::harness::{ENGINES, Project, Ran};
use crate::served::{Client, Served};

fn serve(project: &Project) -> (Served, Client) {
    let served = Served::start(project.command(""));
    let client = served.client();
    (served, client)
}

impl Client {
    #[track_caller]
    fn get(&mut self, path: &str) -> Value {
        self.send(&format!("GET /api/{path}"), "").json(200)
    }

    #[track_caller]
    fn post(&mut self, path: &str, body: Value) -> Value {
        self.send(&format!("POST /api/{path}"), &body.to_string()).json(200)
    }

    /// The cause of a request's failure.
    #[track_caller]
    fn fails(&mut self, status: u16, request: &str, body: &str) -> String {
        self.send(request, body).json(status)["error"].as_str().unwrap().to_owned()
    }

    /// Every item of a list, fetched two at a time.
    fn all(&mut self, path: &str) -> Vec<Value> {
        let (mut items, mut cursor) = (Vec::new(), String::new());
        loop {
            let page = self.get(&format!("{path}limit=2{cursor}"));
            assert!(page["items"].as_array().unwrap().len() <= 2);
            items.extend(page["items"].as_array().unwrap().clone());
            let Some(next) = page["next"].as_str() else { return items };
            cursor = format!("&cursor={next}");
        }
    }
}

fn says(text: &str) -> Value {
    json!({"messages": {"role": "user", "content": text}})
}

fn each<'a>(items: &'a [Value], key: &str) -> Vec<&'a Value> {
    items.iter().map(|item| &item[key]).collect()
}

#[test]
fn the_back_button_keeps_the_name_and_deletes_nothing() {
    for engine in ENGINES {
        let project = Project::on_engine(engine);
        let (_served, mut api) = serve(&project);
        let ids = ["one", "two", "three"]
            .map(|text| api.post("branches/a%2Fb/turns", says(text))["id"].clone());
        let back = api.post("branches/a%2Fb/reset", json!({"to": "1"}));
        assert_eq!((&back["id"], &back["left_behind"]), (&ids[0], &ids[2]));
        api.post("branches/a%2Fb/turns", says("again"));
        // On sled, these would wait for ever on a server that held the store.
        assert_eq!(project.previews("a/b"), ["one", "again"]);
        assert_eq!(project.previews(ids[2].as_str().unwrap()), ["one", "two", "three"]);

        api.post("branches/a%2Fb/undo", json!({}));
        let undone = api.post("branches/a%2Fb/undo", json!({}));
        assert_eq!(
            (&undone["id"], &undone["operation"]["command"]),
            (&ids[2], &json!("reset to turn 1"))
        );
        assert_eq!(api.post("branches/a%2Fb/redo", json!({}))["id"], ids[0]);
        let pruned = api.post(&format!("turns/{}/prune", ids[1].as_str().unwrap()), json!({}));
        assert_eq!(pruned, json!([{"id": ids[2], "turn": 3}]));
    }
}

#[test]
fn a_write_that_expects_another_tip_changes_nothing() {
    let project = Project::with_turns(2);
    let (_served, mut api) = serve(&project);
    let (stale, tip, before) = (project.id("1"), project.id("2"), project.ok("op log"));
    let writes = [
        ("turns", says("late")),
        ("queue", says("late")),
        ("reset", json!({"to": "1"})),
        ("rewrite", json!({"verb": "drop", "turns": ["2"]})),
        ("adk", json!({"author": "user"})),
        ("undo", json!({})),
    ];
    for (verb, body) in writes {
        let request = format!("POST /api/branches/main/{verb}?expect={stale}");
        assert!(api.fails(409, &request, &body.to_string()).contains(&tip[..8]), "{verb}");
    }
    for mistake in ["expect=", "expected=0", "expect=main"] {
        api.fails(400, &format!("POST /api/branches/main/turns?{mistake}"), &says("x").to_string());
    }
    assert_eq!(project.ok("op log"), before);
    assert_eq!(api.post(&format!("branches/main/undo?expect={tip}"), json!({}))["turn"], 1);
    assert_eq!(api.post("branches/new/turns?expect=0", says("first"))["turn"], 1);
}

#[test]
fn it_answers_as_the_command_line_does() {
    let project = Project::empty();
    project.ok("init");
    for turn in 1..=5 {
        project.write("notes.txt", format!("version {turn}\n"));
        project
            .ok(&format!("commit --user 'question {turn}' --set step={turn} --attach a=notes.txt"));
        project.ok(&format!("branch fork-{turn}"));
    }
    let (_served, mut api) = serve(&project);
    assert_eq!(api.get("turns/main@3"), project.json("show 3"));
    assert_eq!(api.get("turns/main@3/state"), project.json("state 3"));
    assert_eq!(
        api.get("turns/main@3/export?format=gemini")["conversation"],
        project.json("export 3 --format gemini")
    );
    assert_eq!(api.all("turns/main/messages?"), project.json_lines("show 0..5"));
    assert_eq!(api.all("turns/main/diff?from=main@2&"), project.json_lines("diff 2 5"));
    assert_eq!(api.all("turns/main@4/diff?"), project.json_lines("diff 3 4"));
    assert_eq!(api.all("branches?"), project.json_lines("branch"));
    assert_eq!(api.all("operations?"), project.json_lines("op log"));
    assert_eq!(api.all("search?text=QUESTION&rev=main&"), project.json_lines("grep question"));
    assert_eq!(each(&api.all("turns/main/log?"), "id"), each(&project.json_lines("log"), "id"));
    assert_eq!(each(&api.all("branches?prefix=fork&contains=K-4&"), "name"), ["fork-4"]);
    assert_eq!(api.all("branches?recent=true&").len(), 6);
}

#[test]
fn messages_state_and_artifacts_come_back_as_they_were_sent() {
    let project = Project::new();
    let (_served, mut api) = serve(&project);
    let message = r#"{"content":"caf\u00e9", "role":"user","weight":1.50}"#;
    let body = format!(
        r#"{{"messages": [{message}], "set": {{"n": 12345678901234567890123, "none": null}},
            "artifacts": {{"a/page.html": "PHNjcmlwdD4A/w=="}}}}"#
    );
    api.send("POST /api/branches/main/turns", &format!("\u{feff}{body}")).json(200);
    let mut text = |path: &str| String::from_utf8(api.send(path, "").body).unwrap();
    assert!(text("GET /api/turns/main").contains(message));
    assert_eq!(
        text("GET /api/turns/main/state"),
        "{\"n\":12345678901234567890123,\"none\":null}\n"
    );

    api.post("branches/main/turns", json!({"artifacts": {"a/page.html": null}, "unset": ["n"]}));
    assert_eq!(api.get("turns/main/state"), json!({"none": null}));
    api.fails(404, "GET /api/turns/main/artifacts/a%2Fpage.html", "");
    let saved = api.send("GET /api/turns/main@1/artifacts/a%2Fpage.html", "");
    assert_eq!(saved.body, b"<script>\0\xff");
    for caution in ["application/octet-stream", "attachment", "nosniff", "sandbox"] {
        assert!(format!("{:?}", saved.headers).contains(caution), "{:?}", saved.headers);
    }
}

#[test]
fn it_forks_rewrites_and_queues() {
    let project = Project::with_turns(4);
    let (_served, mut api) = serve(&project);
    assert_eq!(api.send("PUT /api/branches/retry", r#"{"from": "main@3"}"#).json(200)["turn"], 3);
    assert!(api.fails(422, "PUT /api/branches/retry", r#"{"from": "main"}"#).contains("exists"));
    for rewrite in [
        json!({"verb": "edit", "turn": "3", "text": "better"}),
        json!({"verb": "cherry-pick", "turns": ["main@4"]}),
        json!({"verb": "drop", "turns": ["2"]}),
    ] {
        api.post("branches/retry/rewrite", rewrite);
    }
    assert_eq!(project.previews("retry"), ["question 1", "better", "answer 4"]);
    assert_eq!(project.previews("main").len(), 4);

    assert_eq!(api.post("branches/retry/queue", says("waiting"))["queued"], 1);
    assert_eq!(api.get("turns/retry/export?queued=true")["conversation"][3]["content"], "waiting");
    assert_eq!(api.post("branches/retry/turns", json!({}))["preview"], "waiting");
    api.send("DELETE /api/branches/retry", "").json(200);
    api.fails(404, "GET /api/branches/retry", "");
}

#[test]
fn adk_events_go_in_and_come_out_as_go_spells_them() {
    let project = Project::new();
    let (_served, mut api) = serve(&project);
    let event = |id: &str, content: Value, delta: Value| {
        json!({"id": id, "invocationId": "e-1", "author": "shop", "content": content,
               "groundingMetadata": null, "actions": {"stateDelta": delta, "artifactDelta": {}}})
    };
    let part = |role: &str, part: Value| json!({"role": role, "parts": [part]});
    let call = json!({"functionCall": {"id": "c", "name": "find_order", "args": {"order_id": 7}}});
    let response = json!({"functionResponse": {"id": "c", "name": "find_order", "response": {"is_late": true}}});
    let events = [
        event("1", part("user", json!({"text": "Where is it?"})), json!({"user:full_name": "Ana"})),
        event("2", part("model", call), json!({"temp:scratch": 1})),
        event("3", Value::Null, json!({"order_id": 7})),
        event("4", part("user", response.clone()), json!({})),
        event("5", part("user", response), json!({})),
    ];
    let path = "branches/shop%2Fana%2Fs1/adk";
    let turns = events.clone().map(|event| api.post(path, event)["turn"].clone());
    assert_eq!(turns, [1, 2, 2, 2, 3], "a call, what came meanwhile and its result are one turn");
    let piece =
        json!({"author": "shop", "partial": true, "content": part("model", json!({"text": "It"}))});
    assert_eq!(api.post(path, piece)["turn"], 3);
    let state = json!({"order_id": 7, "user:full_name": "Ana"});
    let session = json!({"id": "s1", "appName": "shop", "userId": "ana", "state": state,
                         "events": events, "lastUpdateTime": 1893553445});
    assert_eq!(api.get(path), session);
    assert_eq!(api.get(&format!("{path}?at=1"))["state"], json!({"user:full_name": "Ana"}));

    let image = json!({"inline_data": {"mime_type": "image/png", "data": "-_8="}});
    api.post(
        path,
        json!({"author": "user", "invocation_id": "e-2", "content": part("user", image)}),
    );
    let image = json!({"inlineData": {"mimeType": "image/png", "data": "+/8="}});
    assert_eq!(
        api.get(path)["events"][5],
        json!({"author": "user", "invocationId": "e-2", "content": part("user", image)})
    );
    api.fails(422, &format!("POST /api/{path}"), r#"{"role": "user", "content": "no event"}"#);
    let stale = format!("POST /api/{path}?expect={}", project.id("shop/ana/s1@1"));
    api.fails(409, &stale, &events[0].to_string());

    let actions = json!({"rewindBeforeInvocationId": "e-2", "artifactDelta": {"plan.txt": 0}});
    api.post(path, json!({"author": "user", "invocationId": "e-3", "actions": actions}));
    assert_eq!(api.get(path)["events"].as_array().unwrap().len(), 7);
    assert!(!project.ok("export shop/ana/s1").contains("image/png"), "the model no longer sees it");
    assert_eq!(project.id("shop/ana/s1@{artifact:plan.txt=0}"), project.id("shop/ana/s1"));
}

#[test]
fn only_the_token_and_this_origin_get_in() {
    let project = Project::with_turns(1);
    let (served, _) = serve(&project);
    let Served { host, token, .. } = &served;
    assert!(host.starts_with("127.0.0.1:"));
    let status = |headers: &str, request: &str| {
        let mut client = served.client();
        client.headers = headers.lines().map(str::to_owned).collect();
        client.send(request, "").status
    };
    let document: Value = serde_json::from_str(&project.ok("serve --openapi")).unwrap();
    let mut requests = vec![
        "GET /page/main/tree".to_owned(),
        "GET /page/latest".to_owned(),
        "GET /unknown".to_owned(),
    ];
    for (path, methods) in document["paths"].as_object().unwrap() {
        let path = path.replace(['{', '}'], "");
        requests.extend(
            methods
                .as_object()
                .unwrap()
                .keys()
                .map(|method| format!("{} {path}", method.to_uppercase())),
        );
    }
    for request in &requests {
        assert_eq!(status(&format!("Host: {host}"), request), 401, "{request}");
    }
    let (bearer, list) = (format!("Authorization: Bearer {token}"), "GET /api/branches");
    assert_eq!(status(&format!("Host: {host}\n{bearer}0"), list), 401);
    assert_eq!(status(&format!("Host: {host}\n{bearer}\nOrigin: http://{host}"), list), 200);
    assert_eq!(status(&format!("Host: localhost:80\n{bearer}"), list), 200);
    for origin in ["null", "http://other.example", "http://127.0.0.1:1"] {
        assert_eq!(status(&format!("Host: {host}\n{bearer}\nOrigin: {origin}"), list), 403);
    }
    assert_eq!(status(&format!("Host: other.example\n{bearer}"), list), 403);
    assert_eq!(status("Host: localhost.other.example", "GET /"), 403);
    assert_eq!(status(&format!("Host: {host}"), "GET /"), 200);

    assert_ne!(serve(&project).0.token, *token);
    let weak = Ran::of(project.command("serve --listen 0").env("CONVO_TOKEN", "secret"), b"");
    assert!(weak.fails(2).contains("16 or more"));
}

#[test]
fn a_bad_request_is_named_and_commits_nothing() {
    let project = Project::with_turns(1);
    let (_served, mut api) = serve(&project);
    let (append, before) = ("POST /api/branches/main/turns", project.ok("op log"));
    for (status, body, cause) in [
        (400, "{\"messages\": ", "EOF"),
        (400, "[]", "not a JSON object"),
        (400, r#"{"mesages": []}"#, "mesages"),
        (400, r#"{"amend": "yes"}"#, "amend"),
        (422, "", "nothing to commit"),
        (422, r#"{"messages": {"error": {"message": "overloaded"}}}"#, "overloaded"),
        (422, r#"{"artifacts": {"a": "not base64"}}"#, "base64"),
    ] {
        assert!(api.fails(status, append, body).contains(cause), "{body}");
    }
    assert!(api.fails(404, "GET /api/turns/main@9", "").contains('9'));
    assert!(api.fails(400, "GET /api/branches?limit=0", "").contains("1 to 1000"));
    api.fails(405, "PUT /api/search", "");
    api.fails(413, append, &says(&"x".repeat(32 << 20)).to_string());
    assert_eq!(project.ok("op log"), before);
}

#[test]
fn it_neither_reads_nor_writes_the_workspace() {
    let project = Project::empty();
    project.ok("init");
    for version in ["one", "two"] {
        project.write("notes.txt", version);
        project.ok(&format!("commit --assistant {version}"));
    }
    project.ok("reset --hard 1");
    project.write("private.txt", "not for the API");
    let (_served, mut api) = serve(&project);
    assert!(api.fails(422, "POST /api/branches/main/undo", "").contains("files"));
    api.post("branches/main/turns", says("next"));
    assert_eq!(api.get("turns/main")["files"], json!([]));
    api.post("branches/main/reset", json!({"to": "0"}));
    assert_eq!(project.read("notes.txt"), "one");
    assert_eq!(
        project.json("status")["files"],
        json!([{"path": "private.txt", "change": "added"}])
    );
}

#[test]
fn racing_appends_are_each_judged_alone_and_survive_a_kill() {
    let project = Project::new();
    let (served, _) = serve(&project);
    // Two clients a branch, so batches that share an fsync also compete for a tip.
    let append = |client: usize| {
        let (mut api, branch, mut won) = (served.client(), client / 2, Vec::new());
        let mut tip =
            api.post(&format!("branches/b{branch}/turns"), says(&format!("{client}")))["id"]
                .clone();
        won.push(tip.clone());
        for round in 0..20 {
            let request =
                format!("POST /api/branches/b{branch}/turns?expect={}", tip.as_str().unwrap());
            let reply = api.send(&request, &says(&format!("{client}.{round}")).to_string());
            if reply.status == 409 {
                tip = api.get(&format!("branches/b{branch}"))["id"].clone();
                continue;
            }
            assert_eq!(reply.json(200)["parent"], tip);
            tip = reply.json(200)["id"].clone();
            won.push(tip.clone());
        }
        won
    };
    let mut acknowledged: Vec<Value> = std::thread::scope(|scope| {
        let clients: Vec<_> = (0..16).map(|client| scope.spawn(move || append(client))).collect();
        clients.into_iter().flat_map(|client| client.join().unwrap()).collect()
    });
    drop(served);
    let mut stored: Vec<Value> =
        each(&project.json_lines("log --all"), "id").into_iter().cloned().collect();
    acknowledged.sort_by_key(Value::to_string);
    stored.sort_by_key(Value::to_string);
    assert_eq!(stored, acknowledged);
    assert_eq!(project.json_lines("op log").len(), stored.len() + 1);
    project.ok("fsck");
}

#[test]
fn the_tree_holds_every_fork_of_one_conversation_and_no_other() {
    let project = Project::with_turns(3);
    project.sh("convo branch side 1; convo --on side commit --assistant aside; convo --on other commit --user apart
        convo reset 2; convo commit --user anew");
    let rows = serve(&project).1.send("GET /page/main/tree", "").json(200);
    let drawn = rows.as_array().unwrap().iter().map(|row| {
        format!("{} {} {}", row["column"], row["text"].as_str().unwrap(), row["abandoned"] == true)
    });
    let expected = [
        "0 question 1 false",
        "1 aside false",
        "0 answer 2 false",
        "1 question 3 true",
        "0 anew false",
    ];
    assert_eq!(drawn.collect::<Vec<_>>(), expected);
}

#[test]
fn the_openapi_document_is_current() {
    let saved =
        fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/openapi.json")).unwrap();
    let is_current = saved == Project::empty().ok("serve --openapi");
    assert!(is_current, "run `cargo run -- serve --openapi > docs/openapi.json`");
}

#[test]
fn a_turn_may_be_a_number_and_errors_speak_of_the_api() {
    let project = Project::new();
    let (_served, mut api) = serve(&project);
    let turns = ["one", "two", "three"].map(|text| api.post("branches/42@/turns", says(text)));
    api.post("branches/42/reset", json!({"to": turns[1]["turn"]}));
    api.post("branches/42@/rewrite", json!({"verb": "drop", "turns": [1]}));
    assert_eq!(project.previews("42@"), ["two"]);

    let cause = api.fails(400, "POST /api/branches/42/reset", r#"{"to": true}"#);
    assert!(cause.starts_with("the body: to: expected a turn's number"), "{cause}");
    assert!(api.fails(400, "GET /api/branches?recent=2", "").starts_with("the query: recent"));
    for (request, body, status, hint) in [
        ("POST /api/branches/42/reset", r#"{"to": 9}"#, 404, "GET /api/turns/{rev}/log"),
        ("PUT /api/branches/42", r#"{"from": 0}"#, 422, r#""force": true"#),
        ("POST /api/branches/42/redo", "", 404, "GET /api/operations"),
    ] {
        let failure = api.send(request, body).json(status);
        assert!(failure["hint"].as_str().unwrap().contains(hint), "{failure}");
    }
}
