//! Durable appends over HTTP from many clients at once, beside one caller of the library.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::messages::{self, TURNS, Turn};
use crate::race::{Bench, Contender, Folder, race};
use crate::served::{Client, Served};

const CLIENTS: usize = 32;
const TURNS_EACH: usize = TURNS / CLIENTS;
const ROUNDS: usize = 3;
/// The reader's pause between requests.
const READ_PAUSE: Duration = Duration::from_millis(2);

#[derive(Default)]
struct Waits {
    appends: Vec<Duration>,
    reads: Vec<Duration>,
}

pub fn run(bench: &Bench) {
    let turns = messages::conversation(CLIENTS * TURNS_EACH);
    let store = |name: String| {
        let folder = bench.folder(&name);
        folder.run("convo init --no-files");
        folder
    };
    let mut waits = Waits::default();
    let http = Contender::new("convo", |round| {
        over_http(&store(format!("http-{round}")), &turns, &mut waits)
    });
    let library = Contender::new("one library caller", |round| {
        let (repo, start) = (store(format!("library-{round}")).repo(), Instant::now());
        for (client, turns) in turns.chunks(TURNS_EACH).enumerate() {
            messages::commit_each(&repo.on(&format!("chat-{client}")), turns);
        }
        start.elapsed()
    });
    race(&format!("{} appends from {CLIENTS} HTTP clients", turns.len()), ROUNDS, [http, library]);
    for (label, mut times) in
        [("one of those appends", waits.appends), ("a read meanwhile", waits.reads)]
    {
        times.sort();
        let [p50, p99] = [50, 99].map(|rank| times[times.len() * rank / 100].as_secs_f64() * 1e3);
        println!("| {label} | p50 {p50:.2} ms, p99 {p99:.2} ms | | |");
    }
}

fn over_http(folder: &Folder, turns: &[Turn], waits: &mut Waits) -> Duration {
    let (served, is_over) = (&Served::start(folder.command("convo")), AtomicBool::new(false));
    let taken = std::thread::scope(|scope| {
        let reader = scope.spawn(|| read(served.client(), &is_over));
        let start = Instant::now();
        let clients = turns.chunks(TURNS_EACH).enumerate();
        let clients: Vec<_> = clients
            .map(|(number, turns)| scope.spawn(move || append(served.client(), number, turns)))
            .collect();
        let appends: Vec<_> = clients.into_iter().map(|client| client.join()).collect();
        let taken = start.elapsed();
        is_over.store(true, Ordering::Relaxed);
        waits.appends.extend(appends.into_iter().flat_map(Result::unwrap));
        waits.reads.extend(reader.join().unwrap());
        taken
    });
    assert_eq!(
        folder.run("convo log --all --json").lines().count(),
        turns.len(),
        "turns were lost"
    );
    taken
}

/// Each append expects the tip that the one before it returned.
fn append(mut client: Client, number: usize, turns: &[Turn]) -> Vec<Duration> {
    let mut tip = "0".to_owned();
    let time = |turn: &Turn| {
        let start = Instant::now();
        let request = format!("POST /api/branches/chat-{number}/turns?expect={tip}");
        let reply = client.send(&request, &format!("{{\"messages\": [{}]}}", turn.join(",")));
        tip = reply.json(200)["id"].as_str().unwrap().to_owned();
        start.elapsed()
    };
    turns.iter().map(time).collect()
}

/// Reads the end of a conversation that is growing, once there is one.
fn read(mut client: Client, is_over: &AtomicBool) -> Vec<Duration> {
    let mut times = Vec::new();
    while !is_over.load(Ordering::Relaxed) {
        let start = Instant::now();
        let reply = client.send("GET /api/turns/chat-0/log?limit=10", "");
        if reply.status != 404 || !times.is_empty() {
            reply.json(200);
            times.push(start.elapsed());
        }
        std::thread::sleep(READ_PAUSE);
    }
    times
}
