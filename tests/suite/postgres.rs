//! The PostgreSQL engine, against the server that `CONVO_TEST_POSTGRES` names, as in
//! `postgres://user:password@127.0.0.1:5432/db`. Each test has a schema of its own.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use convo::store::Location;
use convo::store::engine::{Applied, Batch, Engine, Postgres, journal_key};
use convo::{Repo, store};

use crate::harness::{Project, skip};
use crate::store::{conversation, say};

/// A schema that is dropped with this.
pub struct Database {
    pub url: String,
    schema: String,
    server: String,
}

impl Database {
    /// Without a server, says that the test is skipped.
    pub fn new() -> Option<Self> {
        let server = std::env::var("CONVO_TEST_POSTGRES");
        let server = server.inspect_err(|_| skip("CONVO_TEST_POSTGRES is not set")).ok()?;
        let schema = format!("test_{:x}", fastrand::u64(..));
        Some(Self { url: format!("{server}?schema={schema}"), schema, server })
    }

    pub fn repo(&self) -> Repo {
        open(&self.url)
    }

    fn parsed(&self) -> store::Url {
        let Ok(Location::Postgres(url)) = self.url.parse() else { panic!("not a postgres:// URL") };
        url
    }

    /// A session of its own, in the schema.
    fn client(&self) -> postgres::Client {
        let mut client = postgres::Client::connect(&self.server, postgres::NoTls).unwrap();
        client.batch_execute(&format!("SET search_path = {}", self.schema)).unwrap();
        client
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        let sql = format!("DROP SCHEMA IF EXISTS {} CASCADE", self.schema);
        self.client().batch_execute(&sql).unwrap();
    }
}

fn open(url: &str) -> Repo {
    Repo::open_or_create(&url.parse().unwrap(), Default::default()).unwrap()
}

/// Stands between convo and the server, to count round trips and to lose answers.
#[derive(Default)]
struct Wire {
    round_trips: AtomicUsize,
    loses_next_write: AtomicBool,
}

impl Wire {
    /// The wire, and the URL that leads through it.
    fn to(database: &Database) -> (Arc<Self>, String) {
        let address = database.url.split_once('@').unwrap().1.split_once('/').unwrap().0.to_owned();
        let (wire, listener) =
            (Arc::new(Self::default()), TcpListener::bind("127.0.0.1:0").unwrap());
        let url = database.url.replace(&address, &listener.local_addr().unwrap().to_string());
        let shared = wire.clone();
        thread::spawn(move || {
            for client in listener.incoming() {
                let (wire, server) = (shared.clone(), TcpStream::connect(&address).unwrap());
                thread::spawn(move || wire.carry(&client.unwrap(), &server));
            }
        });
        (wire, url + "&sslmode=disable")
    }

    fn carry(&self, client: &TcpStream, server: &TcpStream) {
        let (is_answered, is_doomed) = (AtomicBool::new(false), AtomicBool::new(false));
        let pump = |mut from: &TcpStream, mut to: &TcpStream, passes: &dyn Fn(&[u8]) -> bool| {
            to.set_nodelay(true).unwrap();
            let mut buffer = vec![0; 1 << 16];
            while let Ok(length @ 1..) = from.read(&mut buffer)
                && passes(&buffer[..length])
                && to.write_all(&buffer[..length]).is_ok()
            {}
            let _ = to.shutdown(Shutdown::Both);
        };
        thread::scope(|scope| {
            scope.spawn(|| {
                pump(server, client, &|_| {
                    is_answered.store(true, SeqCst);
                    !is_doomed.load(SeqCst)
                })
            });
            pump(client, server, &|sent| {
                self.round_trips.fetch_add(is_answered.swap(false, SeqCst).into(), SeqCst);
                let is_write = memchr::memmem::find(sent, b"convo_apply").is_some();
                is_doomed.fetch_or(is_write && self.loses_next_write.swap(false, SeqCst), SeqCst);
                true
            });
        });
    }

    fn count<T>(&self, work: impl FnOnce() -> T) -> usize {
        self.round_trips.store(0, SeqCst);
        work();
        self.round_trips.load(SeqCst)
    }
}

#[test]
fn postgres_passes_the_engine_suite() {
    for test in crate::engines::SUITE {
        let Some(database) = Database::new() else { return };
        Postgres::create(&database.parsed()).unwrap();
        test(&|| Box::new(Postgres::open(&database.parsed()).unwrap()));
    }
}

#[test]
fn the_commands_work_on_a_url() {
    let Some(database) = Database::new() else { return };
    let (project, store) = (Project::empty(), format!("--store '{}'", database.url));
    assert!(project.fails(1, &format!("{store} log")).contains("is not a convo store"));
    assert_eq!(project.json(&format!("{store} init"))["engine"], "postgres");
    assert!(project.fails(1, &format!("{store} init")).contains("already a convo store"));
    project.sh(&format!(
        "export CONVO_STORE='{}'
        convo commit --user one --set n=1; convo commit --assistant two; convo add --user three
        convo commit; convo reset 1; convo undo; convo checkout -b side 2; convo commit --user other
        convo gc; convo gc --expire now --yes",
        database.url
    ));
    assert_eq!(project.previews(&format!("{store} main")), ["one", "two", "three"]);
    assert_eq!(project.previews(&store), ["one", "two", "other"]);
    assert_eq!(project.ok(&format!("{store} state --key n")).trim(), "1");
    project.fails(3, &format!("{store} --expect 0 commit --user late"));

    database.client().batch_execute("UPDATE convo_rows SET value = '7' WHERE key = 'v'").unwrap();
    assert!(project.fails(1, &format!("{store} log")).contains("this store has format 7"));
}

#[test]
fn a_commit_takes_three_round_trips_and_a_long_read_a_handful() {
    let Some(database) = Database::new() else { return };
    let (wire, url) = Wire::to(&database);
    let writer = database.repo();
    for turn in 0..1000 {
        say(&writer, &format!("turn {turn}"));
        if turn % 4 == 0 {
            say(&writer.on("other"), "between");
        }
    }
    for repo in [open(&url), open(&url).on("main")] {
        assert_eq!(wire.count(|| say(&repo, "from a process that has read nothing")), 3);
    }
    let repo = open(&url);
    let trips = wire.count(|| assert_eq!(conversation(&repo).len(), 1002));
    assert!(trips <= 6, "{trips}");
}

#[test]
fn a_lost_answer_or_connection_neither_loses_nor_doubles_a_turn() {
    let Some(database) = Database::new() else { return };
    let (wire, url) = Wire::to(&database);
    let repo = open(&format!("{url}&application_name={}", database.schema));
    let mut said = vec![say(&repo, "one")];
    wire.loses_next_write.store(true, SeqCst);
    said.push(say(&repo, "two"));
    assert!(!wire.loses_next_write.load(SeqCst));
    let end = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = $1";
    assert_eq!(database.client().execute(end, &[&database.schema]).unwrap(), 1);
    said.push(say(&repo, "three"));
    assert_eq!(conversation(&database.repo()), said);
}

#[test]
fn racing_hosts_and_gc_keep_every_turn() {
    let Some(database) = Database::new() else { return };
    thread::scope(|scope| {
        for host in 0..6 {
            let database = &database;
            scope.spawn(move || {
                let repo = database.repo();
                for turn in 0..30 {
                    say(&repo.on("shared"), &format!("{host} {turn}"));
                    say(&repo.on(&format!("own-{host}")), &format!("{turn}"));
                    if host == 0 && turn % 10 == 5 {
                        repo.gc(None).unwrap();
                    }
                }
            });
        }
    });
    let repo = database.repo();
    assert_eq!(conversation(&repo.on("shared")).len(), 180);
    (0..6).for_each(|host| assert_eq!(conversation(&repo.on(&format!("own-{host}"))).len(), 30));
    let view = repo.view().unwrap();
    let line = convo::repo::Line::Branch("shared".to_owned());
    assert_eq!(view.operations_on(&line).unwrap().count(), 180);
}

#[test]
fn a_stalled_writer_holds_up_only_its_own_branch() {
    let Some(database) = Database::new() else { return };
    let (repo, mut stalled) = (database.repo(), database.client());
    say(&repo.on("stuck"), "one");
    let locks = "BEGIN; SELECT FROM convo_rows WHERE key IN ('e', 'rconfig') FOR SHARE;
        SELECT FROM convo_rows WHERE key = 'rbranch/stuck' FOR UPDATE";
    stalled.batch_execute(locks).unwrap();
    say(&repo.on("free"), "passes");
    assert_eq!(conversation(&repo.on("stuck")).len(), 1);
}

#[test]
fn absence_holds_against_an_insert_that_has_not_committed() {
    let Some(database) = Database::new() else { return };
    let (engine, mut rival) = (Postgres::create(&database.parsed()).unwrap(), database.client());
    rival.batch_execute("BEGIN; INSERT INTO convo_rows VALUES ('k', 'theirs')").unwrap();
    let batch = Batch { expected: vec![(b"k".to_vec(), None)], ..Batch::default() };
    thread::scope(|scope| {
        let applied = scope.spawn(|| engine.apply(&batch).unwrap());
        thread::sleep(Duration::from_millis(100));
        rival.batch_execute("COMMIT").unwrap();
        assert_eq!(applied.join().unwrap(), Applied::Stale);
    });
}

#[test]
fn a_number_that_a_merged_run_passed_over_is_never_used() {
    let Some(database) = Database::new() else { return };
    let (repo, mut client) = (database.repo(), database.client());
    let late: i64 = client.query_one("SELECT nextval('convo_journal')", &[]).unwrap().get(0);
    say(&repo, "one");
    repo.store().pack_journal(store::journal::RUN).unwrap();
    // The next writer draws that number, as if it had been holding it all along.
    client.execute("SELECT setval('convo_journal', $1, false)", &[&late]).unwrap();
    say(&repo, "two");
    assert_eq!(repo.store().engine().get(&journal_key(late as u64)).unwrap(), None);
    assert_eq!(repo.view().unwrap().operations().count(), 3);
    assert!(repo.view().unwrap().operation(1).is_ok());
}

#[test]
fn a_password_is_in_no_error() {
    let (project, closed) = (Project::empty(), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = closed.local_addr().unwrap();
    drop(closed);
    for url in [
        format!("postgres://app:hunter2@{address}/db"),
        format!("postgresql://app:a@b/c?hunter2@{address}/db"),
        format!("postgres://app@{address}/db?password=hunter2&sslmode=require"),
        format!("postgres://app:hunter2@{address}/db?nonsense=1"),
        format!("mysql://app:hunter2@{address}/db"),
    ] {
        let ran = project.run(&format!("--store '{url}' log"));
        assert!(ran.code != 0 && !ran.stderr.contains("hunter2"), "{ran:?}");
    }
}

/// `CONVO_TEST_POSTGRES_ROOT` is the authority that signed the server's certificate for `localhost`.
#[test]
fn tls_checks_what_sslmode_asks() {
    let Some(database) = Database::new() else { return };
    let Ok(root) = std::env::var("CONVO_TEST_POSTGRES_ROOT") else {
        return skip("CONVO_TEST_POSTGRES_ROOT is not set");
    };
    database.repo();
    let connect = |host: &str, options: &str| {
        let url = format!("{}&{options}", database.url.replace("127.0.0.1", host));
        Repo::open_at(&url.parse().unwrap(), Default::default()).map_err(|error| error.to_string())
    };
    let full = format!("sslmode=verify-full&sslrootcert={root}");
    assert!(connect("localhost", &full).is_ok());
    assert!(connect("127.0.0.1", &full).err().unwrap().contains("not valid for name"));
    assert!(connect("127.0.0.1", &format!("sslmode=verify-ca&sslrootcert={root}")).is_ok());
    assert!(connect("localhost", "sslmode=verify-full").err().unwrap().contains("UnknownIssuer"));

    let options = format!("sslmode=require&application_name={}", database.schema);
    let _connected = connect("127.0.0.1", &options).unwrap();
    let sql =
        "SELECT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = $1";
    assert!(database.client().query_one(sql, &[&database.schema]).unwrap().get::<_, bool>(0));
}
