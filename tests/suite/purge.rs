//! `purge` leaves no trace of a secret, keeps the rest usable, and keeps the secret out.

use bstr::ByteSlice;
use convo::store::engine::Range;
use serde_json::json;

use crate::harness::{ENGINES, Project};

const SECRET: &str = "tok/Zq81xLeak0042";

/// Looks in the store's files as they are, and inside every zstd frame of every row.
fn store_holds(project: &Project, text: &str) -> bool {
    let files = walkdir::WalkDir::new(project.path(".convo")).into_iter().map(Result::unwrap);
    let mut places: Vec<_> = files.filter_map(|file| std::fs::read(file.path()).ok()).collect();
    let rows = project.repo().store().engine().rows(Range::new(vec![], vec![255])).unwrap();
    places.extend(rows.iter().filter_map(|(_, value)| zstd::decode_all(&value[..]).ok()));
    places.iter().any(|bytes| bytes.contains_str(text))
}

#[test]
fn a_secret_goes_from_everywhere_and_stays_out() {
    for engine in ENGINES {
        let project = Project::empty();
        project.write("notes.txt", "fine\n");
        project.write("config.py", format!("KEY = '{SECRET}'\n"));
        project.ok(&format!("init --engine {engine}"));
        let escaped = r#"{"role":"assistant","content":"it is tok\/Zq81x\u004ceak0042","n":1.0}"#;
        let call = json!({"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "f", "arguments": json!({"key": SECRET}).to_string()}}]});
        project.write(
            "../chat.jsonl",
            format!(
                "{}\n{escaped}\n{call}\n",
                json!({"role": "user", "content": format!("{} {SECRET}", "cut here ".repeat(5))})
            ),
        );
        project.write("../big.txt", format!("{0}{SECRET}{0}", "filler words 123 ".repeat(9000)));
        project.sh(&format!(
            "convo commit --user 'use {SECRET}' -m 'has {SECRET}' --set 'list=[\"{SECRET}\"]' --set 'app:key=\"{SECRET}\"' \
               --meta key={SECRET} --attach big=../big.txt --label {SECRET}
             convo tag v1 -m {SECRET}; convo branch {SECRET}; convo branch -d {SECRET}
             convo commit --assistant 'undone {SECRET}'; convo undo; convo add --user 'queued {SECRET}'
             convo import ../chat.jsonl"
        ));
        let tip = project.id("main");
        assert!(project.pipe(SECRET, "purge --text -").fails(1).contains("--yes"));
        assert!(store_holds(&project, SECRET));

        let said = project.pipe(format!("{SECRET}\n"), "purge --text - --yes").ok();
        assert!(said.contains("Still in the workspace: config.py"), "{said}");
        assert!(!store_holds(&project, "Zq81"));
        project.ok("fsck");
        assert_eq!(
            (project.id("main"), project.previews("")),
            (tip, vec!["use [purged]".to_owned()])
        );
        assert_eq!(project.json("state"), json!({"app:key": "[purged]", "list": ["[purged]"]}));
        assert!(
            project
                .ok("export chat")
                .contains(r#"{"role":"assistant","content":"it is [purged]","n":1.0}"#)
        );
        assert_eq!(project.ok("cat 1:notes.txt"), "fine\n");
        project.fails(1, "cat 1:config.py");

        // Neither a snapshot, a commit nor an import brings it back, and the file is never overwritten.
        project.sh(&format!("convo commit --assistant 'again {SECRET}' -m {SECRET}; cp ../chat.jsonl ../copy.jsonl; echo more >> config.py"));
        project.sh("convo import ../copy.jsonl; convo commit --user next; convo reset --hard 1; convo gc; convo fsck");
        assert!(!store_holds(&project, "Zq81"));
        assert_eq!(project.read("config.py"), format!("KEY = '{SECRET}'\nmore\n"));
    }
}

#[test]
fn a_file_goes_in_every_version_and_from_messages_that_quote_it() {
    let project = Project::empty();
    project.write("keys/.env", "PASSWORD=first-Zq81\n");
    project.write("main.py", "print(1)\n");
    project.sh("convo init; convo commit --user \"here: $(cat keys/.env)\"; echo PASSWORD=second-Zq81 > keys/.env; convo commit --assistant ok");
    assert!(project.fails(1, "purge --path nowhere --yes").contains("no snapshot holds"));
    project.ok("remote add backup ../backup");
    assert_eq!(project.json("purge --path keys --dry-run")["remotes"], json!(["backup"]));
    assert!(store_holds(&project, "Zq81"));

    assert_eq!(project.json("purge --path keys --yes")["workspace_files"], json!(["keys/.env"]));
    project.sh("echo PASSWORD=third-Zq81 > keys/.env; echo 'print(2)' > main.py; convo commit --user more; convo reset --hard 1; convo fsck");
    assert!(!store_holds(&project, "Zq81"));
    assert_eq!(project.previews(""), ["here: [purged]"]);
    assert_eq!(
        (project.read("main.py"), project.read("keys/.env")),
        ("print(1)\n".into(), "PASSWORD=third-Zq81\n".into())
    );
}

#[test]
fn what_cannot_be_purged_safely_is_refused() {
    let project = Project::with_turns(1);
    assert!(project.fails(1, "purge --text abc --yes").contains("at least 6 bytes"));
    project.ok("branch leaked-name");
    assert!(project.fails(1, "purge --text ch/leaked-name --yes").contains("name of a branch"));
    assert!(project.fails(1, "purge --text leaked-name --yes").contains("name of a branch"));
    project.sh("convo branch -m leaked-name safe; convo purge --text leaked-name --yes");
    assert!(project.fails(1, "branch leaked-name").contains("purged"));
}

#[test]
fn words_that_messages_and_stores_are_built_from_are_refused() {
    let project = Project::with_turns(2);
    for word in ["branch", "openai", "content", "tool_calls", "'\"user\",\"content\"'"] {
        assert!(
            project.fails(1, &format!("purge --text {word} --yes")).contains("would destroy"),
            "{word}"
        );
    }
    assert_eq!(project.previews(""), ["question 1", "answer 2"]);
}

#[test]
fn a_purged_path_spares_what_only_happens_to_be_equal() {
    let project = Project::empty();
    let shared = "DB_HOST=db.example.com\n";
    for (name, text) in
        [("keys/flag", "true"), ("keys/pin", "Zq81"), ("on", "true"), ("example", shared)]
    {
        project.write(name, text);
    }
    project.write("keys/.env", format!("{shared}DB_PASS=Zq81-and-more\n"));
    project.sh("convo init; convo commit --user \"$(cat -n keys/.env)\" --set on=true; convo purge --path keys --yes");
    assert!(!store_holds(&project, "Zq81"));
    project.ok("commit --set later=true");
    assert_eq!(project.json("state"), json!({"later": true, "on": true}));
    assert_eq!(
        (project.ok("cat 1:on"), project.ok("cat 1:example")),
        ("true".into(), shared.into())
    );
}

#[test]
fn a_secret_goes_from_file_names_loose_json_and_resent_histories() {
    let project = Project::empty();
    project.write("key-Zq81-ä", "1");
    let thinking = json!({"type": "thinking", "thinking": "hm", "signature": "SIGNED"});
    let history = json!([
        {"role": "user", "content": "Output:\n{\"p\": \"Zq81-\\u00e4\"} Zq81-ä"},
        {"role": "assistant", "content": [thinking, {"type": "text", "text": "ok"}]},
    ]);
    project.write("../history.json", history.to_string());
    project.sh("convo init; convo import ../history.json --into main; convo commit --user go; convo purge --text Zq81-ä --yes");
    assert_eq!(project.json("import ../history.json --into main")["change"], "unchanged");
    project.ok("commit --user more");
    assert!(!store_holds(&project, "Zq81"));
    assert!(!project.ok("export --format anthropic").contains("SIGNED"));
    assert!(
        !project
            .sh("convo clone . ../copy; convo -C ../copy export --format anthropic")
            .contains("SIGNED")
    );
    assert_eq!(project.sh("rm key-*; convo reset --hard 3 > /dev/null; ls"), "");
}

#[test]
fn a_pull_does_not_bring_a_purged_path_back() {
    let project = Project::empty();
    project.sh("echo old-Zq81 > .env; convo init; convo commit --user a; convo clone . ../copy; convo -C ../copy purge --path .env --yes");
    project.sh("echo new-Zq81 > .env; echo plan > plan; convo commit --user b --attach plan=plan; convo -C ../copy pull; convo -C ../copy fsck");
    project.fails(1, "-C ../copy cat 2:.env");
    assert_eq!(project.ok("-C ../copy cat 2 --artifact plan"), "plan\n");
}

#[test]
fn kept_drafts_are_purged_and_a_mirror_keeps_the_secret_out_of_its_own() {
    let project = Project::on_engine("sqlite");
    let editor = "#!/bin/sh\necho 'my hunter2hunter2' > \"$1\"";
    project.write(project.home().join("editor"), editor);
    // The list that it leaves is no list, so the rebase fails.
    let fail = "! EDITOR='sh ~/editor' convo rebase -i 0; cat .convo/draft-*";
    assert_eq!(project.sh(&format!("convo commit --user hi >&2; {fail}")), "my hunter2hunter2\n");
    project.ok("purge --text hunter2hunter2 --yes");
    assert_eq!(project.sh("cat .convo/draft-*").trim(), "my [purged]");
    let copy = project.sh(&format!("convo clone --mirror . ~/copy >&2; cd ~/copy; {fail}"));
    assert_eq!(copy.trim(), "my [purged]");
}

#[test]
fn a_secret_goes_from_attachments_in_base64() {
    use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE, Engine};
    let (project, picture) = (Project::empty(), b"\x89PNG\xff\xfe a picture of a key");
    project.write("key.png", picture);
    let attached = |data: &str| {
        let source = json!({"type": "base64", "media_type": "application/pdf", "data": data});
        json!({"role": "user", "content": [{"type": "document", "source": source}]})
    };
    let page = |key: &str| format!("???>>>\nKEY={key}\n");
    let sent =
        [BASE64_URL_SAFE.encode(page(SECRET)), BASE64_STANDARD.encode(picture), "c3RheXM=".into()];
    project.ok("init");
    project.pipe(json!(sent.map(|data| attached(&data))).to_string(), "commit -F -").ok();
    let thinking = json!({"type": "thinking", "thinking": "hm", "signature": "SIGNED"});
    project
        .pipe(json!({"role": "assistant", "content": [thinking]}).to_string(), "commit -F -")
        .ok();
    project.sh(&format!("convo purge --text {SECRET} --yes; convo purge --path key.png --yes"));
    project.ok(&format!(
        "commit --assistant 'Basic {}'",
        BASE64_STANDARD.encode(format!("me:{SECRET}"))
    ));

    let export = project.ok("export --format anthropic");
    assert!(!export.contains("SIGNED"));
    assert!(export.contains(&BASE64_URL_SAFE.encode(page("[purged]"))), "{export}");
    for kept in ["[purged]", "stays", "me:[purged]"] {
        assert!(
            export.contains(&format!("{}\"", BASE64_STANDARD.encode(kept))),
            "{kept}: {export}"
        );
    }
}

#[test]
fn a_secret_goes_from_twice_escaped_json_and_from_what_an_earlier_purge_left() {
    let project = Project::new();
    project.pipe(r#"200 {"body":"{\"pw\":\"p\\u00e4ss-Zq81\"}"}"#, "commit --user -").ok();
    project.ok("commit --assistant 'sk-live-and-Zq81-tail' -m sk-live-and-Zq81-tail");
    for text in ["päss-Zq81", "sk-live-and", "sk-live-and-Zq81-tail"] {
        project.ok(&format!("purge --text {text} --yes"));
    }
    assert!(!store_holds(&project, "Zq81"));
}

#[test]
fn a_secret_goes_from_names_that_the_user_did_not_choose() {
    let project = Project::new();
    let secret = "alice-Zq81xyz-0042";
    let rows = json!([{"title": secret, "messages": [{"role": "user", "content": "a"}]}, {"messages": []}]);
    project.write("s.jsonl", format!("{}\n", crate::import::claude_code::prompt("p", "", "hi")));
    project.write(format!("s/tool-results/{secret}.txt"), "long");
    project.write("rows.json", rows.to_string());
    project.sh(&format!(
        "convo --on shop/{secret}/1 commit --user hi --set 'user:lang=1'; convo branch -m shop/{secret}/1 shop/anon/1
         convo import s.jsonl rows.json; convo remote add r 'http://127.0.0.1:9/#token={secret}'"
    ));
    assert!(
        project.fails(1, &format!("purge --text {secret} --yes")).contains("branch/rows/001-*")
    );
    project.sh(&format!(
        "convo branch -m rows/001-alice-zq81xyz-0042 safe; convo purge --text {secret} --yes"
    ));
    project.sh("cp rows.json more.json; convo import s.jsonl more.json; convo fsck");
    assert!(!store_holds(&project, "Zq81") && !store_holds(&project, "zq81"));
    assert_eq!(
        project.json("export s --original -o out.jsonl")["sidecars"].as_array().unwrap().len(),
        1
    );
}

#[test]
fn purged_keys_stay_distinct() {
    let project = Project::new();
    project.sh("convo commit --set tok-AAAAAA=1 --set tok-BBBBBB=2");
    project.sh("convo purge --text tok-AAAAAA --yes; convo purge --text tok-BBBBBB --yes");
    assert_eq!(project.json("state"), json!({"**********": 1, "*********1": 2}));
}

#[test]
fn a_purged_file_goes_from_the_state_and_its_short_lines_are_counted() {
    let project = Project::empty();
    project.write("sa.json", "{\n  \"client_secret\": \"Zq81-aaaaaaaaaa\",\n  \"pin\": 1234\n}\n");
    project.sh("convo init; convo commit --set \"creds=$(cat sa.json)\"");
    assert_eq!(project.json("purge --path sa.json --yes")["lines_left"], 1);
    assert!(!store_holds(&project, "Zq81"));
}
