//! Damage is an error and never content, and `fsck` names it or mends it.

use convo::Repo;
use convo::store::engine::{Batch, Range, Row, Write};
use serde_json::json;

use crate::harness::Project;
use crate::store::{conversation, say};

fn rows(repo: &Repo, prefix: &[u8]) -> Vec<Row> {
    repo.store().engine().rows(Range::prefix(prefix)).unwrap()
}

fn write(repo: &Repo, key: &[u8], write: Write) {
    repo.store()
        .engine()
        .apply(&Batch { writes: vec![(key.to_vec(), write)], ..Batch::default() })
        .unwrap();
}

#[test]
fn no_flipped_bit_is_ever_returned_as_content() {
    let (project, mut random) = (Project::new(), fastrand::Rng::with_seed(8));
    let repo = project.repo();
    let said: Vec<_> = (0..40).map(|turn| say(&repo, &format!("turn {turn} of a chat"))).collect();
    let read = || -> convo::Result<Vec<_>> {
        let repo = project.repo();
        let view = repo.view()?;
        view.store()
            .turns_after(0, view.tip()?.as_ref())?
            .iter()
            .map(|commit| view.store().records(commit))
            .collect()
    };
    let (stored, mut noticed) = ([rows(&repo, b"f"), rows(&repo, b"r")].concat(), 0);
    for _ in 0..150 {
        let (key, value) = random.choice(&stored).unwrap();
        let mut flipped = value.clone();
        flipped[random.usize(..value.len())] ^= 1 << random.u8(..8);
        write(&repo, key, Write::Put(flipped));
        match read() {
            Ok(turns) => assert_eq!(turns, said),
            Err(_) => noticed += 1,
        }
        write(&repo, key, Write::Put(value.clone()));
    }
    assert!(noticed > 100, "only {noticed} flips were noticed");
}

#[test]
fn fsck_names_the_turns_that_damage_touches_and_the_rest_still_exports() {
    let project = Project::with_turns(1);
    let repo = project.repo();
    let before = rows(&repo, b"f");
    project.ok("commit --assistant 'soon lost'");
    let (key, mut value) = rows(&repo, b"f").into_iter().find(|row| !before.contains(row)).unwrap();
    project.sh("convo commit --user later; convo --on other commit --user whole; convo fsck");
    *value.last_mut().unwrap() ^= 1;
    write(&repo, &key, Write::Put(value));

    let ran = project.run("fsck");
    assert!(
        ran.stdout.contains("affected: branch main, turn 2 (messages)")
            && !ran.stdout.contains("other"),
        "{ran:?}"
    );
    ran.fails(1);
    assert!(project.fails(1, "export").contains("fails its check"));
    project.fails(1, "gc");
    assert_eq!(project.json("export other"), json!([{"role": "user", "content": "whole"}]));
    assert!(project.ok("export 1").contains("question 1"));

    write(&repo, &key, Write::Delete);
    assert!(project.run("fsck").stdout.contains("affected: branch main, turns 1 to 2 (commit)"));
}

#[test]
fn fsck_rebuilds_the_indexes_and_a_damaged_ref() {
    let project = Project::with_turns(3);
    let (repo, said) = (project.repo(), conversation(&project.repo()));
    let derived = [rows(&repo, b"i"), rows(&repo, b"n")].concat();
    derived.iter().for_each(|(key, _)| write(&repo, key, Write::Delete));
    write(&repo, b"iwrong-row", Write::Put(Vec::new()));
    write(&repo, b"rbranch/main", Write::Put(b"scribbled over, and long enough".to_vec()));
    project.fails(1, "log");

    assert_eq!(project.json("fsck")["repairs"].as_array().unwrap().len(), 3);
    assert_eq!(
        ([rows(&repo, b"i"), rows(&repo, b"n")].concat(), conversation(&project.repo())),
        (derived, said)
    );
    assert_eq!(project.json("fsck")["repairs"], json!([]));
    assert_eq!(project.json("undo")["id"], 4);
}

#[test]
fn fsck_rebuilds_a_wrong_summary() {
    let project = Project::with_turns(1);
    let misdescribe = |tx: &mut convo::repo::Transaction| {
        let (tip, turn) = (tx.tip()?.unwrap(), tx.objects().put_turn(&[])?);
        let mut summary = convo::store::Summary::after(Some(&tip));
        summary.preview = "wrong".into();
        let commit =
            convo::object::Commit { turn, parent: Some(tip.id), facts: Default::default() };
        let id = tx.objects().put_commit(commit, summary)?.id;
        tx.set_tip(&tx.line().clone(), Some(id))
    };
    project.repo().transact("test", misdescribe).unwrap();
    assert_eq!(project.json("fsck")["repairs"], json!(["summaries of turns: 1"]));
    assert_eq!(project.previews(""), ["question 1", ""]);
}

#[test]
fn turns_that_a_damaged_wal_has_lost_are_never_passed_over_in_silence() {
    let damages: [fn(&mut Vec<u8>); 3] =
        [|wal| wal[40] ^= 1, |wal| *wal.last_mut().unwrap() ^= 1, Vec::clear];
    for damage in damages {
        let project = Project::empty();
        project
            .sh("convo init; convo commit --user kept; mkdir src; echo text > src/file; convo gc");
        project.ok("commit --user lost");
        let mut wal = std::fs::read(project.path(".convo/store.sqlite-wal")).unwrap();
        damage(&mut wal);
        project.write(".convo/store.sqlite-wal", wal);

        for command in ["export", "commit --user more"] {
            assert!(project.fails(1, command).contains("operations after 2, through 3, are lost"));
        }
        let checked = project.run("fsck");
        assert!(checked.stdout.contains("damaged: the operations after 2"), "{checked:?}");
        checked.fails(1);
        project.sh("convo commit --user more; convo fsck");
        assert_eq!(project.previews(""), ["kept", "more"]);
    }
}
