//! Clone, push, pull and bundles: what travels, what must not, and what is refused.

use std::fs;

use convo::object::{Commit, EntryKind, Facts, Node, Record, Snapshot, Tree};
use convo::repo::Line;

use crate::harness::{ENGINES, Project};
use crate::postgres::Database;
use crate::served::Served;

/// Put together here, so that this file holds no key.
fn key() -> String {
    format!("sk-ant-{}", "api03-Zq7x".repeat(5))
}

fn clone_of(source: impl AsRef<std::path::Path>, options: &str) -> Project {
    let copy = Project::empty();
    copy.ok(&format!("clone {options} '{}' .", source.as_ref().display()));
    copy
}

/// Whether any object in the store, reachable or not, has this text.
fn holds(project: &Project, text: &str) -> bool {
    let mut sought = convo::store::purged::Purged::default();
    sought.add_text(text);
    project.repo().store().count_holders(&sought).unwrap() > 0
}

/// Two users take turns on `main` of the empty store at `hub`, and then both at once.
fn collaborate_through(hub: &str) {
    let ann = Project::with_turns(40);
    ann.ok(&format!("remote add hub '{hub}'"));
    assert_eq!(ann.json("push")["outcome"], "new");
    let bob = clone_of(hub, "");
    assert_eq!(bob.ok("--json log --all"), ann.ok("--json log --all"));

    bob.sh("convo commit --user 'from bob' --set list=[1,2]; convo tag v1");
    assert!(bob.run("push").stderr.contains("Sending 1 turn."));
    assert_eq!(bob.json("push origin v1")["is_tag"], true);
    assert_eq!(ann.json("pull")["outcome"], "advanced");
    assert_eq!((ann.id("HEAD"), ann.ok("state")), (bob.id("HEAD"), bob.ok("state")));
    assert_eq!(ann.json("push")["outcome"], "up-to-date");

    bob.sh("convo commit --user 'bob again'; convo push");
    ann.ok("commit --user 'ann meanwhile'");
    assert!(ann.fails(3, "push").contains("would drop turns"));
    let pulled = ann.run("pull");
    assert!(pulled.stderr.contains("convo rebase hub/main"), "{pulled:?}");
    assert_eq!(ann.previews("-n 1 hub/main"), ["bob again"]);
    assert_eq!(ann.previews("-n 1"), ["ann meanwhile"]);
    ann.sh("convo rebase hub/main; convo push");
    bob.ok("pull");
    assert_eq!(bob.previews("-n 2"), ["bob again", "ann meanwhile"]);

    bob.ok("reset 3");
    assert_eq!(bob.json("push --force")["outcome"], "forced");
    assert_eq!(ann.json("pull")["outcome"], "ahead");
    let backup = clone_of(hub, "--mirror");
    assert_eq!((backup.previews("").len(), backup.previews("--all").len()), (3, 43));
    for project in [ann, bob, backup] {
        project.ok("fsck");
    }
}

#[test]
fn history_moves_between_folders() {
    for engine in ENGINES {
        let hub = Project::on_engine(engine);
        collaborate_through(hub.dir().to_str().unwrap());
        assert!(hub.fails(2, "pull .").contains("this very store"));
        hub.ok("undo");
        assert_eq!(hub.previews("").len(), 43);
    }
}

#[test]
fn history_moves_through_a_server_with_its_token() {
    let (hub, user) = (Project::new(), Project::with_turns(1));
    let served = Served::start(hub.program(crate::harness::BINARY));
    collaborate_through(&format!("http://{}/#token={}", served.host, served.token));
    assert!(user.fails(2, &format!("push http://{}", served.host)).contains("needs its token"));
    let error = user.fails(1, &format!("push 'http://{}/#token=not-the-token'", served.host));
    assert!(error.contains("refuses this token") && !error.contains("not-the"));
    for method in ["offer", "outline", "holds", "send", "receive"] {
        let reply = served.client().send(&format!("POST /api/transfer/{method}"), "nonsense");
        assert_eq!(reply.status, 422);
    }
}

#[test]
fn history_moves_through_postgres_and_its_password_is_never_shown() {
    let Some(database) = Database::new() else { return };
    database.repo();
    collaborate_through(&database.url);
    let password = database.url.split([':', '@']).nth(2).unwrap();
    let copy = clone_of(&database.url, "");
    assert!(!copy.sh("convo remote; convo --json op log; convo op show 1").contains(password));
    assert!(clone_of(copy.dir(), "--mirror").fails(1, "pull").contains("password missing"));
}

#[test]
fn a_mirror_in_postgres_goes_on_where_the_original_was() {
    let Some(database) = Database::new() else { return };
    let (project, store) = (Project::with_turns(5), format!("--store '{}'", database.url));
    project.ok(&format!("clone --mirror . '{}'", database.url));
    assert_eq!(project.ok(&format!("{store} op log")), project.ok("op log"));
    project.sh(&format!("convo {store} commit --user six; convo {store} undo; convo {store} undo"));
    assert_eq!(project.previews(&store).len(), 4);
    project.ok(&format!("{store} fsck"));
}

#[test]
fn a_mirror_has_everything() {
    let project = Project::empty();
    project.write("a.txt", "first");
    project.write("chat.jsonl", "{\"role\": \"user\",  \"content\": \"imported\"}\n");
    project.sh("convo init; convo config user.name Ann; convo commit --user one --set user:name=1
        echo second > a.txt; convo commit --assistant two; convo edit 1 --text uno
        convo commit --user three; convo reset 2; convo tag v1 -m note; convo add --user queued
        convo import chat.jsonl --into imported; convo import chat.jsonl");
    let mirror = Project::empty();
    ["a.txt", "chat.jsonl"].iter().for_each(|name| mirror.write(name, project.read(name)));
    mirror.ok(&format!("clone --mirror --engine sled '{}' .", project.dir().display()));
    for command in [
        "--json log --all",
        "--json op log",
        "queue",
        "config",
        "tag -v",
        "evolog 1",
        "cat 2:a.txt",
        "export chat --original",
    ] {
        assert_eq!(mirror.ok(command), project.ok(command), "{command}");
    }
    mirror.sh("convo fsck; convo undo; convo gc; convo fsck");
}

#[test]
fn only_the_branch_itself_travels() {
    let project = Project::empty();
    project.write("notes.txt", "text-of-a-file");
    project.sh(r#"convo init; convo commit --user text-edited-out --set 'list=["kept"]'
        convo commit --assistant reply --set 'list=["kept","text-amended-out"]'
        convo commit --amend --set 'list=["kept","other"]'
        convo --on side commit --user text-of-a-neighbour
        convo commit --user text-reset-away; convo reset 2; convo add --user text-in-the-queue
        convo edit 1 --text polite; convo gc; convo bundle create out.bundle"#);
    let hub = Project::new();
    let push = format!("push '{}'", hub.dir().display());
    assert!(project.run(&push).stderr.contains("--files sends them"));
    for copy in [&clone_of(project.path("out.bundle"), ""), &hub] {
        assert_eq!(copy.id("HEAD"), project.id("HEAD"));
        assert_eq!(copy.ok("state"), project.ok("state"));
        assert!(holds(copy, "polite") && !holds(copy, "text-of"));
        for text in ["text-edited", "text-amended", "text-reset", "text-in"] {
            assert!(holds(&project, text) && !holds(copy, text), "{text}");
        }
        assert!(copy.fails(1, "cat 2:notes.txt").contains("not in this store"));
        copy.sh("convo fsck; convo gc; convo fsck");
    }
    project.ok(&format!("{push} --files"));
    assert_eq!(hub.ok("cat 2:notes.txt"), "text-of-a-file");
}

#[test]
fn a_push_sends_only_what_is_missing() {
    let (project, hub) = (Project::empty(), Project::new());
    (0..20).for_each(|number| project.write(format!("src/{number}"), number.to_string()));
    project.sh("convo init; convo commit --user one; convo commit --assistant two");
    let push = |what| project.run(&format!("push '{}' --files {what}", hub.dir().display())).stderr;
    assert!(push("").contains("Sending 2 turns, with 20 files"));
    project.sh("convo checkout -b fork 1; echo new > src/3; convo commit --assistant other");
    assert!(push("--dry-run").contains("Would send 1 turn, with 1 file "));
    assert_eq!(hub.ok("branch"), "main\n");
    push("");
    assert_eq!(push("--all"), "");

    let copy = Project::empty();
    assert!(
        copy.run(&format!("clone '{}' .", hub.dir().display())).stderr.contains("convo restore")
    );
    copy.ok("restore --from fork");
    assert_eq!((copy.read("src/3"), copy.read("src/4")), ("new\n".into(), "4".into()));
}

#[test]
fn a_turn_that_has_only_grown_is_no_fork() {
    let project = Project::with_turns(1);
    let call = r#"{"role":"assistant","tool_calls":[{"id":"c","type":"function","function":{"name":"f","arguments":"{}"}}]}"#;
    project.pipe(call, "commit -F -").ok();
    let (hub, reader) = (clone_of(project.dir(), ""), clone_of(project.dir(), ""));
    project.sh("convo commit --tool-result c=done; convo commit --assistant finished");
    assert_eq!(project.json(&format!("push '{}'", hub.dir().display()))["outcome"], "advanced");
    assert_eq!(reader.json("pull")["outcome"], "advanced");
    project.ok("edit 3 --text changed");
    assert_eq!(reader.json("pull")["outcome"], "diverged");
}

#[test]
fn private_matter_is_announced() {
    let project = Project::new();
    project.sh("convo --on helper commit --user task; convo commit --user hi --link helper --set user:email=1");
    let records = vec![Record::new("claude-code", EntryKind::Note, r#"{"type":"summary"}"#)];
    project.repo().commit(&convo::history::NewTurn { records, ..Default::default() }).unwrap();
    assert_eq!(
        project.run("bundle create out").stderr,
        "Sending 3 turns, with 1 note that the model never saw; 1 shared state key (user:email); \
         1 linked conversation.\n"
    );
}

#[test]
fn a_credential_stops_a_push_or_a_bundle_and_its_turn_is_named() {
    let (project, hub, key) = (Project::empty(), Project::new(), key());
    project.sh("convo init; convo commit --user one");
    project.write("app/keys.txt", format!("KEY={key}"));
    project.ok("commit --assistant two");
    project.ok("bundle create without-files");
    let error = project.fails(1, "bundle create out --files");
    assert!(error.contains("turn 2 (") && error.contains("an Anthropic key in app/keys.txt"));

    project.ok(&format!("commit --user 'use\n{key}'"));
    let push = format!("push '{}'", hub.dir().display());
    let error = project.fails(1, &push);
    assert!(error.contains("turn 3 (") && !error.contains(&key), "{error}");
    assert!(!project.path("out").exists() && !holds(&hub, "content"));
    project.ok(&format!("{push} --allow-secrets"));
    project.sh(&format!("convo commit --assistant four; convo {push}"));
}

#[test]
fn signatures_and_embedded_data_are_not_taken_for_credentials() {
    let aws = format!("AKIA{}", "Q7ZX".repeat(4));
    let (data, key) = ("iVBORw0KGgo+AAAA/".repeat(20), key());
    let project = Project::new();
    let stops = |content: serde_json::Value| {
        let message = serde_json::json!({"role": "assistant", "content": content});
        project.sh("convo reset 0");
        project.pipe(message.to_string(), "commit -F -").ok();
        project.run("bundle create out").code != 0
    };
    let thinking = |signature: String| serde_json::json!([{"type": "thinking", "thinking": "hm", "signature": signature}]);
    assert!(!stops(thinking(key.clone())) && !stops(thinking(format!("{data}{aws}/{data}"))));
    for text in [
        format!("data:image/png;base64,{data}{aws}+{data}"),
        format!("{data}-{key}"),
        "a task-management-system-for-everyone, with sk-learn-and-other-libraries".to_owned(),
        "postgres://user:password@localhost/db and http://localhost:8080/a@b".to_owned(),
    ] {
        assert!(!stops(text.as_str().into()), "{text}");
    }
    for text in [
        format!("id={aws}"),
        format!("{{\"token\": \"ghp_{}\"}}", "a1B".repeat(12)),
        format!("-----BEGIN RSA {} KEY-----\n{data}", "PRIVATE"),
        format!("postgres://app:{}@db.internal/app", "h4rd2guess"),
    ] {
        assert!(stops(text.as_str().into()), "{text}");
    }
}

#[test]
fn a_bundle_of_a_range_needs_the_turns_before_it() {
    let project = Project::with_turns(6);
    project.sh("convo bundle create start main@4:chat; convo bundle create rest 4..6:chat");
    let (copy, path) = (Project::new(), |name| project.path(name).display().to_string());
    assert!(copy.fails(1, &format!("pull {}", path("rest"))).contains("the turns before it"));
    copy.sh(&format!("convo pull {}; convo pull {}", path("start"), path("rest")));
    assert_eq!(
        (copy.json("status")["branch"].as_str(), copy.id("HEAD")),
        (Some("chat"), project.id("HEAD"))
    );
}

#[test]
fn a_damaged_or_cut_bundle_changes_nothing() {
    let (project, copy, mut random) =
        (Project::with_turns(4), Project::new(), fastrand::Rng::with_seed(1));
    project.ok("bundle create out");
    let whole = fs::read(project.path("out")).unwrap();
    for round in 0..40 {
        let (mut bytes, at) = (whole.clone(), random.usize(..whole.len()));
        if round % 2 == 0 {
            bytes.truncate(at)
        } else {
            bytes[at] ^= 0x55
        }
        copy.write("bad", bytes);
        copy.fails(1, "pull bad");
    }
    copy.fails(1, "clone bad fresh");
    assert!(!copy.path("fresh").exists() && copy.json_lines("op log").len() == 1);
    copy.ok("fsck");
}

/// The first pack of `bundle`, which is its header, and then a pack of these bytes.
fn with_pack(bundle: &[u8], bytes: &[u8]) -> Vec<u8> {
    let header_end = 21 + u32::from_be_bytes(bundle[17..21].try_into().unwrap()) as usize;
    let pack = zstd::bulk::compress(bytes, 1).unwrap();
    [&bundle[..header_end], &(pack.len() as u32).to_be_bytes(), &pack, &[0; 4]].concat()
}

fn objects_of(bundle: &[u8]) -> Vec<u8> {
    let start = with_pack(bundle, b"").len() - zstd::bulk::compress(b"", 1).unwrap().len() - 4;
    zstd::decode_all(&bundle[start..bundle.len() - 4]).unwrap()
}

#[test]
fn a_forged_or_swollen_bundle_is_refused() {
    let (project, copy) = (Project::with_turns(2), Project::new());
    project.ok("bundle create out");
    let bundle = fs::read(project.path("out")).unwrap();
    let forged = bstr::ByteSlice::replace(&objects_of(&bundle)[..], "answer 2", "answer 9");
    copy.write("forged", with_pack(&bundle, &forged));
    assert!(copy.fails(1, "pull forged").contains("it needs object"));
    copy.write("swollen", with_pack(&bundle, &vec![0; 50 << 20]));
    assert!(copy.fails(1, "pull swollen").contains("limit of 64 times"));

    // What compresses as well as that still travels when convo packs it.
    project.write("zeros", vec![0; 5 << 20]);
    project.sh("convo commit --attach zeros=zeros; convo bundle create out");
    assert_eq!(clone_of(project.path("out"), "").ok("cat HEAD --artifact zeros").len(), 5 << 20);
}

#[test]
fn a_bundle_that_repeats_one_value_without_end_is_refused() {
    use convo::object::List;
    for shape in ["items", "keys", "lists", "artifacts"] {
        let project = Project::new();
        let swell = |tx: &mut convo::repo::Transaction| {
            let value = tx.objects().put_blob(vec![b'1'; 300_000])?;
            let appended = vec![value; if shape == "items" { 2000 } else { 1 }];
            let list = tx.objects().put(&List { appended, ..List::default() })?;
            let mut tree = Tree::default();
            for key in 0..if shape == "items" { 1 } else { 2000 } {
                let appended = vec![tx.objects().put_blob(key.to_string())?];
                let node = match shape {
                    "keys" | "artifacts" => Node::File(value),
                    _ => Node::List(tx.objects().put(&List {
                        previous: Some(list),
                        kept: 2000,
                        appended,
                    })?),
                };
                tree.entries.insert(key.to_string().into(), node);
            }
            let mut facts = Facts::default();
            *if shape == "artifacts" { &mut facts.artifacts } else { &mut facts.state } =
                Some(tx.objects().put(&tree)?);
            let commit = tx.append(None, &[], facts)?;
            tx.set_tip(&Line::Branch("main".to_owned()), Some(commit.id))
        };
        project.repo().transact("swell", swell).unwrap();
        project.ok("bundle create out");
        assert!(project.fails(1, "clone out copy").contains("repeats its content"), "{shape}");
    }
}

#[test]
fn a_colon_inside_a_revision_gives_it_no_name() {
    let project = Project::new();
    project.sh(
        "convo --on scout commit --user find; convo commit --user go --link scout --meta at=12:30",
    );
    for (revision, name) in
        [("main@{at=12:30}", "main"), ("main@{link:scout}:found", "found"), ("0..:/go", "main")]
    {
        assert_eq!(project.json(&format!("bundle create out '{revision}'"))["names"][0], name);
    }
}

#[test]
fn a_clone_goes_on_from_the_latest_shared_state() {
    let project = Project::new();
    project.sh("convo --on shop/ann/2 commit --user a --set app:tax=1 --set user:name=2
        CONVO_TIME=2031-01-01T00:00:00Z convo --on shop/ann/1 commit --user b --set user:name=3
        CONVO_TIME=2032-01-01T00:00:00Z convo --on shop/bob/1 commit --user c --set app:tax=4");
    let copy = clone_of(project.dir(), "");
    copy.ok("--on shop/ann/2 commit --user d");
    assert_eq!(copy.ok("state shop/ann/2"), "{\"app:tax\":4,\"user:name\":3}\n");
    assert_eq!(copy.ok("--on shop/bob/1 state --live"), "{\"app:tax\":4}\n");
}

#[test]
fn a_pulled_file_whose_name_was_purged_is_not_captured() {
    let (project, copy) = (Project::empty(), Project::empty());
    project.sh("echo x > secret-name; echo y > plain; convo init; convo commit --user one");
    copy.sh("convo init; convo purge --text secret-name --ahead --yes");
    copy.ok(&format!("pull '{}'", project.dir().display()));
    assert_eq!(copy.sh("convo restore --from 1 --exact > /dev/null; ls"), "plain\n");
}

#[test]
fn a_bundle_writes_no_file_and_no_snapshot_of_it_escapes() {
    for name in ["../escaped", ".git", "/tmp/escaped", ".convo"] {
        let project = Project::new();
        let plant = |tx: &mut convo::repo::Transaction| {
            let file = Node::File(tx.objects().put_blob("planted")?);
            let files = tx.objects().put(&Tree { entries: [(name.into(), file)].into() })?;
            let snapshot =
                Some(Snapshot { files, ignore_rules: tx.objects().put(&Tree::default())? });
            let commit = tx.append(None, &[], Facts { snapshot, ..Facts::default() })?;
            tx.set_tip(&Line::Branch("main".to_owned()), Some(commit.id))
        };
        project.repo().transact("plant", plant).unwrap();
        project.ok("bundle create out --files");
        let copy = clone_of(project.path("out"), "");
        assert!(copy.fails(1, "restore --from HEAD").contains("may be called"));
        assert_eq!(copy.sh("ls -A . ..").split_whitespace().count(), 5);
    }
}

#[test]
fn a_senders_summary_is_not_believed() {
    let project = Project::new();
    let lie = |tx: &mut convo::repo::Transaction| {
        let records = convo::format::compose(&convo::message::Message::text(
            convo::object::Role::User,
            "true",
        ));
        let commit = Commit {
            turn: tx.objects().put_turn(&records)?,
            parent: None,
            facts: Facts::default(),
        };
        let summary = convo::store::Summary::after(None);
        let id = tx.objects().put_commit(commit, summary)?.id;
        tx.set_tip(&Line::Branch("main".to_owned()), Some(id))
    };
    project.repo().transact("lie", lie).unwrap();
    assert_eq!(clone_of(project.dir(), "").previews(""), ["true"]);
}

#[test]
fn purged_history_travels_and_purged_text_does_not_come_back() {
    let project = Project::empty();
    project.write("a.txt", "hunter2hunter2");
    project.sh("convo init; convo commit --user 'say hunter2hunter2'; convo commit --assistant ok");
    let before = clone_of(project.dir(), "");
    project.ok("purge --text hunter2hunter2 --yes");

    let after = clone_of(project.dir(), "");
    assert_eq!((after.id("HEAD"), after.previews("")), (project.id("HEAD"), project.previews("")));
    after.sh("convo fsck; convo commit --user more; convo push");
    let trusting = clone_of(project.dir(), "");
    trusting.sh("convo commit --user 'say hunter2hunter2'; convo gc");
    assert!(trusting.ok("show").contains("say hunter2hunter2"));

    before.write("b.txt", "again hunter2hunter2");
    before.sh("convo checkout -b late; convo commit --user 'repeat hunter2hunter2'");
    project.ok(&format!("pull '{}' late", before.dir().display()));
    assert_eq!(project.previews("-n 1 late"), ["repeat [purged]"]);
    for file in ["a.txt", "b.txt"] {
        assert!(project.fails(1, &format!("cat late:{file}")).contains("not captured"));
    }
    let mirror = clone_of(project.dir(), "--mirror");
    mirror.ok("commit --user hunter2hunter2");
    assert!([&project, &after, &mirror].iter().all(|copy| !holds(copy, "hunter2hunter2")));
    project.ok("fsck");

    // A store that has the real turn keeps it, and a bundle cannot lend its id to other content.
    project.ok("bundle create out");
    before.ok(&format!("pull '{}'", project.path("out").display()));
    assert_eq!(before.previews("main"), ["say hunter2hunter2", "ok", "more"]);
    let stranger = clone_of(project.path("out"), "");
    assert_eq!(stranger.previews(""), ["say [purged]", "ok", "more"]);
    assert_ne!(stranger.id("1"), project.id("1"));
    stranger.sh("convo fsck; convo commit --user 'say hunter2hunter2'");
    assert_eq!(stranger.previews("-n 1"), ["say hunter2hunter2"]);
}

#[test]
fn remotes_are_added_listed_changed_and_removed() {
    let project = Project::with_turns(1);
    assert!(project.fails(1, "push").contains("convo remote add"));
    project.ok("remote add web 'http://127.0.0.1:9/#token=0123456789abcdef'");
    assert!(project.fails(1, "remote add web ..").contains("already exists"));
    assert_eq!(project.ok("remote"), "web  http://127.0.0.1:9/\n");
    project.ok("remote set-url web postgres://app:hunter2@127.0.0.1:9/db");
    assert!(!project.sh("convo remote; convo --json op log; convo op show 4").contains("hunter2"));
    project.ok("remote remove web");
    assert!(project.fails(1, "pull web").contains("neither a remote nor a path"));
}

#[test]
fn an_escape_before_a_credential_does_not_hide_it() {
    let token = format!("ghp_{}", "a1".repeat(18));
    for text in [
        format!(r"\u001b[32m{token}"),
        format!(r"\u201c{token}"),
        format!("?t%3D{token}"),
        r"pg:\/\/u:s3cr3t@db.example".into(),
    ] {
        let project = Project::new();
        project.pipe(format!(r#"{{"role":"user","content":"{text}"}}"#), "commit -F -").ok();
        assert!(project.fails(1, "bundle create out").contains("--allow-secrets"), "{text}");
    }
}

#[test]
fn a_bundle_replaces_nothing_but_a_bundle() {
    let project = Project::with_turns(1);
    assert!(project.fails(1, "bundle create .convo/store.sqlite").contains("is not a bundle"));
    project.sh("convo bundle create out; convo bundle create out; convo fsck");
}
