//! Packing, sharing and collecting change how objects are stored, and never what is read.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use convo::Repo;
use convo::history::{NewTurn, ResetMode};
use convo::message::Message;
use convo::object::{Object, Record, Role, Turn};
use convo::store::engine::Range;

use crate::harness::{ENGINES, Project};

pub fn say(repo: &Repo, text: &str) -> Vec<Record> {
    let records = convo::format::compose(&Message::text(Role::User, text));
    repo.commit(&NewTurn { records: records.clone(), ..NewTurn::default() }).unwrap();
    records
}

pub fn conversation(repo: &Repo) -> Vec<Vec<Record>> {
    let view = repo.view().unwrap();
    let turns = view.store().turns_after(0, view.tip().unwrap().as_ref()).unwrap();
    let read = |commit| {
        let records = view.store().records(commit).unwrap();
        assert_eq!(Turn::of(&records).id(), commit.turn_id().unwrap());
        records
    };
    turns.iter().map(read).collect()
}

fn noise(random: &mut fastrand::Rng, length: usize) -> String {
    (0..length).map(|_| random.alphanumeric()).collect()
}

/// The bytes in the engine's rows, which leaves out its own slack.
fn stored_bytes(repo: &Repo) -> usize {
    let rows = repo.store().engine().rows(Range::new(vec![], vec![255])).unwrap();
    rows.iter().map(|(key, value)| key.len() + value.len()).sum()
}

#[test]
fn turns_of_every_size_read_back_loose_packed_and_collected() {
    let (project, mut random) = (Project::new(), fastrand::Rng::with_seed(1));
    let mut said = [Vec::new(), Vec::new()];
    let repo = project.repo();
    for _ in 0..400 {
        let length = if random.u8(..40) == 0 {
            random.usize(20_000..300_000)
        } else {
            random.usize(0..3) * 700
        };
        let branch = usize::from(random.u8(..4) == 0);
        said[branch].push(say(&repo.on(["main", "side"][branch]), &noise(&mut random, length)));
    }
    let frames = repo.store().engine().rows(Range::prefix(b"f")).unwrap().len();
    assert!(frames < 100, "{frames} frames were left for 400 commits");
    let check = || {
        let repo = project.repo();
        assert_eq!([conversation(&repo), conversation(&repo.on("side"))], said);
        let numbers: Vec<_> =
            repo.view().unwrap().operations().map(|operation| operation.unwrap().number).collect();
        assert!(numbers.into_iter().eq((1..=401).rev()));
    };
    check();
    repo.gc(None).unwrap();
    check();
    (0..said[1].len()).for_each(|_| drop(repo.on("side").undo().unwrap()));
    assert!(!repo.view().unwrap().has_branch("side").unwrap());
}

#[test]
fn any_turn_and_any_fork_point_is_found_in_a_long_history() {
    let (project, mut random) = (Project::new(), fastrand::Rng::with_seed(2));
    let repo = project.repo();
    let grow = |from: Option<convo::store::StoredCommit>, turns: u64, description: &str| {
        let facts =
            convo::object::Facts { description: description.to_owned(), ..Default::default() };
        let work = |tx: &mut convo::repo::Transaction| {
            let tip = (0..turns).try_fold(from.clone(), |tip, _| {
                tx.append(tip.as_ref(), &[], facts.clone()).map(Some)
            })?;
            tx.set_tip(
                &convo::repo::Line::Branch(description.to_owned()),
                tip.as_ref().map(|tip| tip.id),
            )?;
            Ok(tip)
        };
        repo.transact("grow", work).unwrap()
    };
    let tip = grow(None, 3000, "trunk");
    let all = repo.store().turns_after(0, tip.as_ref()).unwrap();
    for number in [1, 31, 32, 33, 1023, 1024, 1025, 2048, 3000]
        .into_iter()
        .chain([(); 8].map(|()| random.usize(1..3000)))
    {
        let turn = repo.store().turn_number(tip.as_ref(), number as u64).unwrap();
        assert_eq!(turn.as_ref().unwrap().id, all[number - 1].id);
        let side = grow(turn, random.u64(1..1200), "side");
        assert_eq!(
            repo.store().fork_point(tip.as_ref(), side.as_ref()).unwrap().unwrap().id,
            all[number - 1].id
        );
    }
}

#[test]
fn an_image_in_many_records_is_stored_once_and_a_fork_is_nearly_free() {
    let (project, mut random) = (Project::new(), fastrand::Rng::with_seed(3));
    let (repo, image) = (project.repo(), noise(&mut random, 1_000_000));
    for number in 0..30 {
        let parts = serde_json::json!([{"type": "text", "text": "x".repeat(number)}, {"type": "image_url", "image_url": {"url": image}}]);
        let record = Record::message(
            "openai",
            Role::User,
            format!(r#"{{"role":"user","content":{parts},"n":{number}}}"#),
        );
        repo.commit(&NewTurn { records: vec![record], ..NewTurn::default() }).unwrap();
    }
    let before = stored_bytes(&repo);
    assert!(before < 900_000, "{before}");
    repo.create_branch("fork", "20", false).unwrap();
    assert!(stored_bytes(&repo).saturating_sub(before) < 1000);
}

#[test]
fn gc_destroys_nothing_until_operations_expire() {
    for engine in ENGINES {
        let project = Project::on_engine(engine);
        project.sh("for word in one two three; do convo commit --user $word; done; convo reset 2; convo commit --user undone");
        let (undone, abandoned) = (
            project.id("HEAD"),
            project.json_lines("log --all")[1]["id"].as_str().unwrap().to_owned(),
        );
        project.sh("convo undo; convo gc; convo gc --expire 30d --yes");
        assert!(project.ok(&format!("show {undone}")).contains("undone"));

        assert!(project.fails(1, "gc --expire now").contains("--yes"));
        assert_eq!(project.json("gc --expire now --dry-run")["expired_operations"], 7);
        project.ok("gc --expire now --yes");
        project.fails(1, &format!("show {undone}"));
        assert!(project.ok(&format!("show {abandoned}")).contains("three"));
        assert!(project.fails(1, "undo").contains("nothing to undo"));

        assert!(project.fails(1, "prune 2").contains("turn 2 of main"));
        project.ok(&format!("prune {abandoned}"));
        assert_eq!(project.previews("--all"), ["one", "two"]);
        project.ok("gc --expire now --yes");
        project.fails(1, &format!("show {abandoned}"));
        assert_eq!(project.json("commit --user again")["turn"], 3);
    }
}

#[test]
fn gc_frees_nothing_that_a_racing_writer_reuses() {
    let (project, is_done) = (Project::new(), AtomicBool::new(false));
    let text = noise(&mut fastrand::Rng::with_seed(4), 5000);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Ordering::Relaxed) {
                project.repo().gc(Some(Duration::ZERO)).unwrap();
            }
        });
        let write = std::panic::catch_unwind(|| {
            for _ in 0..40 {
                // The same large message becomes garbage, and is then said again.
                let repo = project.repo();
                let said = say(&repo, &text);
                assert_eq!(conversation(&project.repo()), [said]);
                let left = repo.reset("0", ResetMode::Chat).unwrap().abandoned.unwrap();
                repo.prune(&left.id.to_string(), false).unwrap();
            }
        });
        is_done.store(true, Ordering::Relaxed);
        write.unwrap();
    });
}

#[test]
fn a_newer_format_is_refused_by_name_and_left_untouched() {
    let project = Project::with_turns(1);
    project.write(".convo/format", "convo 7 sqlite\n");
    let fingerprint = || project.sh("cksum .convo/*");
    let before = fingerprint();
    for command in ["log", "commit --user hi", "gc"] {
        assert!(
            project
                .fails(1, command)
                .contains("this store has format 7, and this convo reads format 1")
        );
    }
    assert_eq!(fingerprint(), before);
}

#[test]
fn another_conversations_files_are_spared_after_its_operations_expire() {
    let project = Project::empty();
    project.sh("convo init; for chat in a b; do convo --on $chat commit --user $chat; done");
    project.sh("for chat in a b; do echo 1 > $chat; convo --on $chat commit --assistant wrote; done; convo gc --expire now --yes");
    assert_eq!(project.sh("convo --on a reset --hard 1 > /dev/null; ls"), "b\n");
}

/// The fixture was written by the first release, and must never be written again.
#[test]
fn a_store_of_format_1_opens_whole() {
    let (project, fixture) =
        (Project::empty(), concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1"));
    project.sh(&format!("mkdir .convo; cp '{fixture}/format' '{fixture}/store.sqlite' .convo; cp '{fixture}/all.convo' ."));
    assert_eq!(
        project.sh(include_str!("../fixtures/format-1/read.sh")),
        include_str!("../fixtures/format-1/expected.txt")
    );
    assert_eq!(project.json("fsck")["damage"], serde_json::json!([]));
}

#[test]
fn a_transaction_larger_than_a_spill_reads_its_own_objects_throughout() {
    let (project, mut random) = (Project::new(), fastrand::Rng::with_seed(11));
    let blobs: Vec<Vec<u8>> =
        (0..2000).map(|_| random.u64(..).to_le_bytes().repeat(2500)).collect();
    let write = |tx: &mut convo::repo::Transaction| {
        let mut ids = Vec::new();
        for blob in &blobs {
            ids.push(tx.objects().put_blob(blob.clone())?);
            assert_eq!(tx.store().blob(ids[ids.len() * 9 / 10])?, blobs[ids.len() * 9 / 10]);
        }
        tx.set_tip(&tx.line().clone(), None).map(|()| ids)
    };
    let (ids, reopened) = (project.repo().transact("fill", write).unwrap(), project.repo());
    assert!(ids.into_iter().map(|id| reopened.store().blob(id).unwrap()).eq(&blobs));
}
