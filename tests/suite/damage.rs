//! Damage is an error and never content, and `fsck` names it or mends it.

use bstr::ByteSlice;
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
    project.sh("convo init ../new; convo push ../new other; convo -C ../new fsck");
    assert!(project.ok("-C ../new export other").contains("whole"));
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

/// A project whose turns after the first are only in the WAL, which `damage` then changes.
fn with_damaged_wal(damage: impl FnOnce(&mut Vec<u8>)) -> Project {
    let project = Project::empty();
    project.sh("convo init; convo commit --user kept; mkdir src; echo text > src/file; convo gc");
    project.sh("convo commit --user late; convo commit --user later");
    let mut wal = std::fs::read(project.path(".convo/store.sqlite-wal")).unwrap();
    damage(&mut wal);
    project.write(".convo/store.sqlite-wal", wal);
    project
}

#[test]
fn turns_that_went_with_the_wal_are_never_passed_over_in_silence() {
    let project = with_damaged_wal(Vec::clear);
    for command in ["export", "commit --user more"] {
        assert!(project.fails(1, command).contains("operations after 2, through 4, are missing"));
    }
    let checked = project.run("fsck");
    assert!(checked.stdout.contains("damaged: the operations after 2"), "{checked:?}");
    checked.fails(1);
    project.sh("convo commit --user more; convo fsck");
    assert_eq!(project.previews(""), ["kept", "more"]);
}

#[test]
fn fsck_gets_back_the_turns_behind_a_flipped_bit_in_the_wal() {
    let (mut random, mut whole) = (fastrand::Rng::with_seed(5), 0);
    let said = ["kept", "late", "later"].map(|text| json!({"role": "user", "content": text}));
    for _ in 0..12 {
        let project = with_damaged_wal(|wal| {
            let at = random.usize(..wal.len());
            wal[at] ^= 1 << random.u8(..8);
        });
        assert!(project.fails(1, "export").contains("convo fsck"));
        let checked = project.run("fsck");
        assert!(!project.path(".convo/store.salvage").exists());
        if !checked.stdout.contains("damaged: ") {
            assert!(checked.ok().contains("rebuilt: operations"));
            assert_eq!(project.json("export"), json!(said));
            project.sh("convo commit --user more; convo gc; convo fsck");
            whole += 1;
        }
    }
    assert!(whole >= 8, "only {whole} stores came back whole");
}

#[test]
fn a_new_store_opens_without_its_wal_and_keeps_it_if_the_database_is_empty() {
    let project = Project::with_turns(1);
    project.sh("cp .convo/store.sqlite ../good; : > .convo/store.sqlite");
    assert!(project.fails(1, "status").contains("missing or empty"));
    project.sh("cp ../good .convo/store.sqlite");
    assert_eq!(project.previews(""), ["question 1"]);
    project.sh("rm .convo/store.sqlite-wal");
    assert!(project.fails(1, "status").contains("operations after 1, through 2, are missing"));
}

/// Flips a bit at the end of a row, which in a frame is where the messages and files are.
fn damage(repo: &Repo, (key, mut value): Row) {
    *value.last_mut().unwrap() ^= 1;
    write(repo, &key, Write::Put(value));
}

fn damage_frames_of(project: &Project, script: &str) {
    let repo = project.repo();
    let before = rows(&repo, b"f");
    project.sh(script);
    let written = rows(&repo, b"f").into_iter().filter(|row| !before.contains(row));
    written.for_each(|frame| damage(&repo, frame));
}

#[test]
fn a_file_is_never_saved_by_naming_a_damaged_copy() {
    let project = Project::empty();
    project.sh("convo init; convo commit --user one");
    damage_frames_of(&project, "seq 60000 > work; convo commit --assistant two");
    project.sh("echo edit >> work; convo --on other commit --user three; echo by hand >> work");
    let work = project.read("work");
    project.sh("convo --on other reset --hard main@1; test ! -e work; convo --on other undo");
    assert!(project.read("work") == work);
}

#[test]
fn fsck_takes_damaged_files_from_the_workspace() {
    let project = Project::empty();
    project.sh("seq 60000 > work; convo init");
    rows(&project.repo(), b"f").into_iter().for_each(|frame| damage(&project.repo(), frame));
    project.ok("commit --user one");
    project.fails(1, "cat 1:work");
    assert!(project.ok("fsck").contains("from sound copies"));
    assert_eq!(project.ok("cat 1:work"), project.read("work"));
    project.sh("convo gc; convo fsck");
}

#[test]
fn fsck_takes_damaged_turns_from_a_backup() {
    for backup in ["clone --mirror . ../backup", "bundle create ../backup"] {
        let project = Project::with_turns(1);
        let script = "convo commit --assistant draft; convo edit 2 --text mended";
        damage_frames_of(&project, &format!("{script}; convo {backup}"));
        project.ok("commit --user later");
        assert!(project.fails(1, "fsck").contains("--from"));
        // A bundle lacks the version before the edit, which only the operations lead to.
        project.run("fsck --from ../backup");
        assert_eq!(project.json("export")[1]["content"], "mended");
        if backup.starts_with("bundle") {
            project.ok("gc --expire now --yes");
        }
        assert_eq!(project.json("fsck")["repairs"], json!([]));
        project.ok("gc");
    }
}

#[test]
fn a_store_is_sound_again_once_its_damaged_turns_are_given_up() {
    let project = Project::with_turns(1);
    damage_frames_of(&project, "convo commit --assistant lost");
    let lost = project.id("HEAD");
    project
        .sh(&format!("convo reset 1; convo prune {lost}; convo gc --expire now --yes; convo fsck"));
    assert_eq!(project.previews(""), ["question 1"]);
}

#[test]
fn fsck_puts_back_a_ref_whose_name_or_number_is_damaged() {
    let project = Project::with_turns(2);
    project.sh("convo config user.name Ada; convo add --user queued");
    let repo = project.repo();
    let sound = rows(&repo, b"r");
    for (key, value) in &sound {
        write(&repo, key, Write::Delete);
        write(&repo, &[key, &b"x"[..]].concat(), Write::Put(value.clone()));
        if !key.starts_with(b"rqueue") {
            assert!(project.fails(1, "export").contains("is damaged"));
        }
        project.fails(1, "fsck");
        assert_eq!(rows(&repo, b"r"), sound);

        let mut renumbered = value.clone();
        *renumbered.last_mut().unwrap() ^= 2;
        write(&repo, key, Write::Put(renumbered));
        project.ok("fsck");
        assert_eq!(rows(&repo, b"r"), sound);
    }
}

#[test]
fn a_store_goes_on_without_a_damaged_operation() {
    let project = Project::with_turns(1);
    project.sh("convo tag gone; convo tag -d gone; convo commit --assistant hunter2hunter2");
    let repo = project.repo();
    damage(&repo, rows(&repo, b"o").swap_remove(3));
    assert!(project.fails(1, "op log").contains("convo fsck"));
    assert!(project.run("fsck").stdout.contains("damaged: operation 4"));

    assert_eq!((project.json_lines("op log").len(), project.ok("tag")), (4, String::new()));
    assert!(project.fails(1, "op restore 2").contains("lost to damage"));
    project.sh("convo purge --text hunter2hunter2 --yes; convo clone --mirror . ../copy; convo undo; convo fsck");
    assert_eq!(
        (project.previews(""), project.ok("tag")),
        (vec!["question 1".into()], String::new())
    );
}

#[test]
fn fsck_and_a_backup_mend_a_flipped_bit_among_the_databases_own_structures() {
    const PAGE: usize = 4096;
    let (project, mut random) = (Project::with_turns(8), fastrand::Rng::with_seed(3));
    project.sh("convo gc; convo clone --mirror . ../backup");
    let (sound, said) =
        (std::fs::read(project.path(".convo/store.sqlite")).unwrap(), project.ok("export"));
    let mut rebuilt = 0;
    for _ in 0..12 {
        // The second page holds the rows, and starts with where each of them is.
        let mut flipped = sound.clone();
        flipped[PAGE + random.usize(8..48)] ^= 1 << random.u8(..8);
        project.sh("rm .convo/store.* .convo/purged -f");
        project.write(".convo/store.sqlite", flipped);
        rebuilt += usize::from(project.run("fsck").stdout.contains("rebuilt: the database"));
        project.run("fsck --from ../backup");
        project.sh(
            "convo fsck; convo gc; test ! -e .convo/store.salvage; convo purge --text not-in-here --ahead --yes; test ! -e .convo/store.damaged",
        );
        assert_eq!(project.ok("export"), said);
    }
    assert!(rebuilt >= 10, "only {rebuilt} flips were noticed");
}

#[test]
fn two_checks_at_once_mend_what_one_would() {
    let project = with_damaged_wal(|wal| wal[5000] ^= 1);
    project.sh("for i in 1 2 3 4 5 6; do convo fsck & done; wait");
    assert_eq!(project.previews(""), ["kept", "late", "later"]);
}

#[test]
fn no_turn_goes_with_a_damaged_ref_whose_operations_have_expired() {
    let project = Project::with_turns(2);
    project.sh("convo --on side commit --user aside; convo reset 1; convo gc --expire now --yes");
    let (repo, log) = (project.repo(), project.ok("log --all --oneline"));
    for (key, mut value) in rows(&repo, b"r") {
        value[1] ^= 1;
        write(&repo, &key, Write::Put(value));
        project.run("fsck");
        project.sh("convo fsck; convo gc");
        assert_eq!(project.ok("log --all --oneline"), log, "{}", String::from_utf8_lossy(&key));
    }
}

#[test]
fn a_damaged_epoch_does_not_let_a_secret_in_again() {
    let project = Project::with_turns(1);
    project.ok("purge --text hunter2hunter2 --ahead --yes");
    let repo = project.repo();
    damage(&repo, rows(&repo, b"e").remove(0));
    assert!(project.fails(1, "commit --user hunter2hunter2").contains("convo fsck"));
    project.ok("fsck");
    write(&repo, b"e", Write::Delete);
    project.sh("convo fsck; convo commit --assistant hunter2hunter2");
    assert_eq!(project.previews(""), ["question 1", "[purged]"]);
}

#[test]
fn branches_come_back_when_a_whole_page_of_refs_is_lost() {
    let project = Project::new();
    let row = |number| {
        format!("{}\n", json!({"messages": [{"role": "user", "content": format!("{number}")}]}))
    };
    project.write("rows.jsonl", (0..300).map(row).collect::<String>());
    project.sh("convo import rows.jsonl; convo gc --expire now --yes");
    let (branches, mut bytes) =
        (project.ok("branch -v"), std::fs::read(project.path(".convo/store.sqlite")).unwrap());
    // A leaf with these keys, but none of the index of names, where an id stands before each.
    let is_refs = |page: &[u8]| {
        page[0] == 10
            && page.contains_str("rbranch/rows/150")
            && page.contains_str("rbranch/rows/151")
    };
    bytes.chunks_mut(4096).filter(|page| is_refs(page)).for_each(|page| page[0] = 0);
    project.write(".convo/store.sqlite", bytes);
    assert!(project.run("fsck").stdout.contains("damaged: some rows"));
    project.sh("convo fsck; convo gc");
    assert_eq!(project.ok("branch -v"), branches);
}

#[test]
fn fsck_takes_purged_turns_from_a_mirror_too() {
    let project = Project::with_turns(1);
    project.sh("convo commit --assistant hunter2hunter2; convo purge --text hunter2hunter2 --yes");
    damage_frames_of(&project, "convo clone --mirror . ../backup; convo gc");
    project.sh("convo fsck --from ../backup; convo gc");
    assert_eq!(project.json("export")[1]["content"], "[purged]");
}
