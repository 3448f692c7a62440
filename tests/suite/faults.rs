//! Kills, failed writes, a full disk and a read-only folder: nothing acknowledged is lost.

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Stdio};
use std::sync::atomic::{AtomicIsize, Ordering};
use std::time::Duration;

use convo::history::{NewTurn, ResetMode};
use convo::repo::Secret;
use convo::store::Store;
use convo::store::engine::{Applied, Batch, Engine, EngineKind, Key, Range, Row};
use convo::{Error, Repo, Result};
use serde_json::json;

use crate::harness::{ENGINES, Project, Ran};
use crate::store::{conversation, say};

const WRITERS: usize = 8;
const STORE_FILES: [&str; 10] = [
    ".gitignore",
    "format",
    "purged",
    "stat-cache",
    "store.latest",
    "store.sqlite",
    "store.sqlite-shm",
    "store.sqlite-wal",
    "sled",
    "sled.lock",
];

/// `CONVO_KILLS` sets how many processes are killed on each engine.
#[test]
fn a_kill_at_any_moment_loses_no_acknowledged_turn() {
    let wanted = std::env::var("CONVO_KILLS").map_or(24, |kills| kills.parse().unwrap());
    for engine in ENGINES {
        let (project, mut random) = (Project::empty(), fastrand::Rng::with_seed(9));
        project
            .sh(&format!("echo 0 > file; convo init --engine {engine}; convo commit --user first"));
        let (mut acknowledged, mut kills, mut round, mut span) =
            (vec![Vec::new(); WRITERS], 0, 0, 0.05);
        while kills < wanted {
            round += 1;
            let start = |line: &str| {
                project.command(line).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap()
            };
            let (began, upkeep) = (std::time::Instant::now(), start(&disturbance(&project, round)));
            let writers = (0..WRITERS).map(|writer| {
                start(&format!("--store . --on w{writer} commit --user turn-{round}"))
            });
            let mut children: Vec<Child> = writers.chain([upkeep]).collect();
            for victim in [WRITERS, random.usize(..WRITERS), random.usize(..WRITERS)] {
                std::thread::sleep(Duration::from_secs_f64(random.f64() * span / 2.0));
                children[victim].kill().unwrap();
            }
            for (writer, child) in children.into_iter().enumerate() {
                let ended = child.wait_with_output().unwrap();
                assert!(
                    ended.status.success() || ended.status.signal() == Some(9),
                    "{engine}, round {round}: {ended:?}"
                );
                kills += usize::from(!ended.status.success());
                if ended.status.success() && writer < WRITERS {
                    acknowledged[writer].push(format!("turn-{round}"));
                }
            }
            // Moments are drawn from about the time that a round takes, however fast the machine is.
            span = (began.elapsed().as_secs_f64() * 0.8).min(0.5);
            project.ok("status");
            let left = project.sh("ls -A .convo; ls -A");
            let is_known = |name| {
                STORE_FILES.contains(&name) || [".convo", "file", "restoring"].contains(&name)
            };
            assert!(left.lines().all(is_known), "{engine}, round {round}: {left}");
        }
        assert_eq!(project.json("fsck")["repairs"], json!([]));
        for (writer, turns) in
            acknowledged.iter().enumerate().filter(|(_, turns)| !turns.is_empty())
        {
            assert!(
                project
                    .previews(&format!("w{writer}"))
                    .iter()
                    .filter(|turn| turns.contains(turn))
                    .eq(turns)
            );
        }
    }
}

fn disturbance(project: &Project, round: usize) -> String {
    project.write("file", format!("{round}\n"));
    let chat = (0..60).map(|turn| json!({"role": (["user", "assistant"][turn % 2]), "content": format!("leak-{round} {turn}")}));
    project.write(format!("../{round}.json"), serde_json::Value::from_iter(chat).to_string());
    match round % 7 {
        0 => format!("commit --assistant leak-{round}"),
        1 => format!("import ../{round}.json"),
        2 => format!("describe 1 -m round-{round}"),
        3 => "restore --from 1".to_owned(),
        4 => "gc".to_owned(),
        5 => "gc --expire now --yes".to_owned(),
        _ => format!("purge --text 'leak-{} 1' --ahead --yes", round - 5),
    }
}

/// Fails every call from the Nth on, as a dying disk would.
struct Failing(Box<dyn Engine>, AtomicIsize);

impl Failing {
    fn working(&self) -> Result<&dyn Engine> {
        if self.1.fetch_sub(1, Ordering::Relaxed) > 0 {
            Ok(&*self.0)
        } else {
            Err(Error::io("the disk is gone"))
        }
    }
}

impl Engine for Failing {
    fn get_many(&self, keys: &[Key]) -> Result<Vec<Option<Vec<u8>>>> {
        self.working()?.get_many(keys)
    }

    fn scan(&self, ranges: &[Range]) -> Result<Vec<Vec<Row>>> {
        self.working()?.scan(ranges)
    }

    fn apply(&self, batch: &Batch) -> Result<Applied> {
        self.working()?.apply(batch)
    }

    fn compact(&self) -> Result<()> {
        self.working()?.compact()
    }
}

#[test]
fn a_failure_at_the_nth_call_gives_an_error_and_the_state_from_before() {
    let verbs: [fn(&Repo) -> Result<()>; 5] = [
        |repo| repo.commit(&NewTurn { allow_empty: true, ..NewTurn::default() }).map(drop),
        |repo| repo.reset("2", ResetMode::Soft).map(drop),
        |repo| repo.undo().map(drop),
        |repo| repo.gc(None).map(drop),
        |repo| repo.purge(&repo.plan_purge(&Secret::Text("never said".into()))?),
    ];
    for verb in verbs {
        for calls in 0.. {
            let project = Project::empty();
            let repo =
                Repo::create_in(&project.dir(), EngineKind::Sqlite, Default::default()).unwrap();
            let before = ["one", "two", "three"].map(|text| say(&repo, text));
            let engine =
                Failing(EngineKind::Sqlite.open(repo.folder().unwrap()).unwrap(), calls.into());
            let Err(error) =
                verb(&Repo::with_store(Store::new(Box::new(engine)), Default::default()))
            else {
                assert!(calls > 1);
                break;
            };
            assert!(error.to_string().contains("the disk is gone"), "{error}");
            assert_eq!(conversation(&project.repo()), before);
            assert!(repo.view().unwrap().status().unwrap().queue.is_empty());
            assert!(project.repo().fsck().unwrap().damage.is_empty());
        }
    }
}

#[test]
fn a_full_disk_gives_an_error_and_the_state_from_before() {
    for engine in ENGINES {
        let (project, mut random) = (Project::on_engine(engine), fastrand::Rng::with_seed(10));
        project.ok("commit --user first");
        let big: String = (0..6_000_000).map(|_| random.alphanumeric()).collect();
        let mut limited = project.program("sh");
        limited.args(["-c", "trap '' XFSZ; ulimit -f 400; convo commit --user -"]);
        let error = Ran::of(&mut limited, big.as_bytes()).fails(1);
        assert!(error.starts_with("error: the store's database failed"), "{error}");
        project.sh("convo commit --user second; convo fsck");
        assert_eq!(project.previews(""), ["first", "second"]);
    }
}

#[test]
fn a_read_only_store_gives_an_error_and_stays_as_it_was() {
    let project = Project::with_turns(1);
    // Root may write anywhere, so it runs the command as nobody, from a copy that nobody can reach.
    project.sh("cp \"$(command -v convo)\" ..");
    let run = |arguments: &[&str]| {
        let mut command = project.program("../convo");
        if rustix::process::geteuid().is_root() {
            command.uid(65534);
        }
        Ran::of(command.args(["--store", ".convo"]).args(arguments), b"")
    };
    // The second time there is no WAL.
    for _ in 0..2 {
        project.sh("chmod -R a+rX ..; chmod -R a-w .convo");
        let ran = [&["commit", "--user", "hi"][..], &["export"], &["fsck"]].map(run);
        project.sh("chmod -R u+w .convo; convo gc");
        let [commit, export, fsck] = ran;
        assert!(commit.fails(1).contains("read-only"));
        assert!(export.ok().contains("question 1") && fsck.ok().contains("nothing is damaged"));
        assert_eq!(project.previews(""), ["question 1"]);
    }
}

#[test]
fn init_goes_on_after_a_disk_too_full_for_its_first_file() {
    let project = Project::empty();
    project.write(".convo/.gitignore", "");
    project.ok("init");
    assert_eq!(project.read(".convo/.gitignore"), "*\n");
}

#[test]
fn sled_opens_after_a_kill_while_it_wrote_a_snapshot() {
    let project = Project::on_engine("sled");
    project.ok("commit --user first");
    project.write(".convo/sled/snap.00000000FFFFFFFF.generating", "");
    assert_eq!(project.previews(""), ["first"]);
}
