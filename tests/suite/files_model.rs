//! Random edits and commands, against a model that knows only what was on disk at each turn.

use std::collections::HashMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use convo::history::{NewTurn, ResetMode, Scope};
use convo::message::Message;
use convo::object::{CommitId, Role, TreeId};
use convo::repo::{FileOptions, Purpose, Transaction, config};
use convo::workspace::{OnConflict, write_scratch};
use convo::{ErrorKind, Repo, format};
use fastrand::Rng;

use crate::disk::{Files, Item, files_in};
use crate::harness::Project;

const NAMES: [&str; 5] = ["a", "b", "c", "data", "x.log"];
const RULES: [&str; 2] = ["*.log\n", "data/\n"];
const LIMIT: usize = 400;

struct World {
    project: Project,
    repo: Repo,
    random: Rng,
    /// All that was on disk at each turn, ignored or not.
    turns: HashMap<CommitId, Files>,
}

fn is_ignored(path: &Path, disk: &Files) -> bool {
    let has = |rule: &str| matches!(disk.get(Path::new(".gitignore")), Some(Item::File(text)) if text.to_string().contains(rule));
    has(RULES[0]) && path.iter().any(|name| name == "x.log")
        || has(RULES[1]) && path.parent().unwrap().iter().any(|name| name == "data")
}

fn is_large(item: &Item) -> bool {
    matches!(item, Item::File(bytes) | Item::Executable(bytes) if bytes.len() > LIMIT)
}

fn capturable(disk: &Files) -> Files {
    disk.clone()
        .into_iter()
        .filter(|(path, item)| !is_ignored(path, disk) && !is_large(item))
        .collect()
}

impl World {
    fn edit(&mut self) {
        let random = &mut self.random;
        if random.u8(..8) == 0 {
            return self.project.write(
                ".gitignore",
                String::from_iter(RULES.into_iter().filter(|_| random.bool())),
            );
        }
        let mut path = self.project.dir();
        for _ in 0..random.choice([0, 0, 1, 1, 2]).unwrap() {
            path.push(random.choice(NAMES).unwrap());
            if !path.symlink_metadata().is_ok_and(|found| found.is_dir()) {
                _ = fs::remove_file(&path);
                fs::create_dir(&path).unwrap();
            }
        }
        path.push(random.choice(NAMES).unwrap());
        let is_file = path.symlink_metadata().is_ok_and(|found| found.is_file());
        let choice = random.u8(..10);
        if is_file && choice == 0 {
            return fs::set_permissions(
                &path,
                Permissions::from_mode(random.choice([0o644, 0o755]).unwrap()),
            )
            .unwrap();
        }
        if is_file && choice < 6 {
            let mut lines: Vec<_> = fs::read_to_string(&path)
                .unwrap()
                .lines()
                .map(|line| format!("{line}\n"))
                .collect();
            let line = random.usize(..lines.len());
            lines[line] = format!("{:08x}\n", random.u32(..));
            return fs::write(&path, lines.concat()).unwrap();
        }
        _ = fs::remove_dir_all(&path).or_else(|_| fs::remove_file(&path));
        let count = if random.u8(..12) == 0 { 60 } else { 9 };
        match choice {
            6 => {}
            7 => symlink(if random.bool() { self.project.home() } else { "a".into() }, &path)
                .unwrap(),
            _ => fs::write(
                &path,
                String::from_iter((0..count).map(|_| format!("{:08x}\n", random.u32(..)))),
            )
            .unwrap(),
        }
    }

    fn commit(&mut self) {
        let role = if self.random.bool() { Role::User } else { Role::Assistant };
        let records = format::compose(&Message::text(role, "text"));
        let disk = self.project.files();
        let commit = self.repo.commit(&NewTurn { records, ..NewTurn::default() }).unwrap().commit;
        assert_eq!(self.project.files(), disk);
        assert_eq!(self.stored(commit.facts.snapshot.unwrap().files), capturable(&disk));
        self.turns.insert(commit.id, disk);
    }

    fn stored(&self, tree: TreeId) -> Files {
        let folder = tempfile::tempdir().unwrap();
        write_scratch(self.repo.store(), tree, folder.path()).unwrap();
        files_in(folder.path())
    }

    fn command(&mut self) {
        let view = self.repo.view().unwrap();
        let last = view.operations().next().unwrap().unwrap().number;
        let turns = view.tip().unwrap().map_or(0, |tip| tip.number());
        let turn = self.random.u64(1..=turns.max(1)).to_string();
        let target = view.resolve_commit(&turn).ok().map(|commit| &self.turns[&commit.id]);
        let (choice, path) = (self.random.u8(..9), [self.random.choice(NAMES).unwrap().into()]);
        let on_conflict = self
            .random
            .choice([OnConflict::Refuse, OnConflict::Markers, OnConflict::Overwrite])
            .unwrap();
        let work = |tx: &mut Transaction| match choice {
            0 | 1 => tx.reset(&turn, ResetMode::Hard).map(drop),
            2 => tx.restore(&turn, Scope::Own),
            3 => tx.restore(&turn, Scope::Paths(&path)),
            4 => tx.reset(&turn, ResetMode::Keep).map(drop),
            5 => tx.reset(&turn, ResetMode::Chat).map(drop),
            6 => tx.revert(&turn).map(drop),
            7 => tx.undo().map(drop),
            _ => tx.redo().map(drop),
        };
        let before = self.project.files();
        let outcome = self.repo.transact_files(
            "any",
            FileOptions { on_conflict, ..Default::default() },
            work,
        );
        let after = self.project.files();
        let operation = self.repo.view().unwrap().operations().next().unwrap().unwrap();
        if let Err(error) = &outcome {
            assert!(matches!(error.kind(), ErrorKind::Conflict | ErrorKind::NotFound), "{error}");
            assert_eq!(operation.number, last);
        } else if choice <= 2 {
            check_restored(&before, target.unwrap(), &after);
        }
        let Some(written) = operation.files.filter(|_| operation.number > last) else {
            return assert_eq!(after, before);
        };
        let saved = self.stored(written.before);
        for (path, item) in &before {
            assert!(
                after.get(path) == Some(item) || saved.get(path) == Some(item),
                "{path:?} is lost"
            );
        }
        if self.random.bool() {
            self.repo.revert_operation(operation.number).unwrap();
            assert_eq!(self.project.files(), before);
        }
    }
}

/// The disk must be as it was at the turn, but for what convo could not save or must not touch.
fn check_restored(before: &Files, then: &Files, after: &Files) {
    let (saved, wanted) = (capturable(before), capturable(then));
    let mut expected = before.clone();
    expected.retain(|path, _| {
        let was_unknown = path
            .ancestors()
            .any(|place| then.get(place).is_some_and(is_large) && !is_ignored(place, then));
        !saved.contains_key(path) || was_unknown || is_ignored(path, then)
    });
    let staying = expected.clone();
    let is_free = |path: &Path| {
        !staying.keys().any(|other| other.starts_with(path) || path.starts_with(other))
    };
    expected.extend(wanted.into_iter().filter(|(path, _)| is_free(path)));
    assert_eq!(*after, expected);
}

/// `CONVO_SEEDS` asks for a longer run.
#[test]
fn no_byte_on_disk_is_ever_lost() {
    for seed in 0..std::env::var("CONVO_SEEDS").map_or(8, |seeds| seeds.parse().unwrap()) {
        println!("seed {seed}");
        let project = Project::empty();
        project.ok("init");
        // As part of making the store, which no undo takes back.
        let limited = project.repo().transact("init", |tx| {
            tx.set_purpose(Purpose::Init);
            tx.configure(&config::FILES_MAX_SIZE, Some(&LIMIT.to_string()))
        });
        limited.unwrap();
        let mut world = World {
            repo: project.repo(),
            project,
            random: Rng::with_seed(seed),
            turns: HashMap::new(),
        };
        for _ in 0..200 {
            match world.random.u8(..10) {
                ..6 => world.edit(),
                6 | 7 => world.commit(),
                _ => world.command(),
            }
        }
        assert!(files_in(&world.project.home()).is_empty());
    }
}
