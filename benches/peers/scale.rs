//! Commands in large stores, beside the same commands in a small one. A ratio near 1 means that size is free.

use std::time::Duration;

use convo::repo::Line;

use crate::messages::{self, TURNS, Turn};
use crate::race::{Bench, Contender, Folder, race, sizes};
use crate::turns::committing;

const ROUNDS: usize = 101;
const SMALL: &str = "in a small store";

pub fn run(bench: &Bench) {
    let turns = messages::conversation(TURNS);
    for (label, length, branches) in
        [("at turn 10,000", 10_000, 0), ("among 10,000 branches", 10, 10_000)]
    {
        let (large, small) =
            (store(bench, &format!("large {label}"), length, branches), store(bench, label, 10, 0));
        race(
            &format!("commit {label}"),
            ROUNDS,
            [committing("convo", &large, &turns), committing(SMALL, &small, &turns)],
        );
    }

    let (large, small) =
        (store(bench, "million", 1000, 100_000), store(bench, "thousand", 1000, 0));
    let label = |what| format!("{what}, among 1,000,000 turns in 100,000 branches");
    race(
        &label("commit"),
        ROUNDS,
        [committing("convo", &large, &turns), committing(SMALL, &small, &turns)],
    );
    for (what, line) in
        [("`log -n 20`", "convo log -n 20"), ("`show main@500`", "convo show main@500")]
    {
        race(
            &label(what),
            ROUNDS,
            [Contender::running("convo", &large, line), Contender::running(SMALL, &small, line)],
        );
    }
    let sides = [("convo", &large), (SMALL, &small)];
    race(
        &label("reset"),
        ROUNDS,
        sides.map(|(name, side)| {
            Contender::new(name, |_| (side.time("convo reset 500"), side.run("convo undo")).0)
        }),
    );
    race(
        &label("undo"),
        ROUNDS,
        sides.map(|(name, side)| {
            Contender::new(name, |_| (side.run("convo reset 500"), side.time("convo undo")).1)
        }),
    );

    let lines = [
        "convo commit --user hello",
        "convo log -n 20",
        "convo show main@500",
        "convo reset 500",
        "convo undo",
    ];
    if let Some(most) = lines.map(|line| large.peak_memory(line)).into_iter().flatten().max() {
        sizes(&label("the most memory of these"), &[("convo", most)]);
    }
    let slowest = |_| {
        (0..600)
            .map(|n| large.time(&format!("convo --on busy-{} commit --user {n}", n % 40)))
            .max()
            .unwrap_or(Duration::ZERO)
    };
    race(&label("the slowest of 600 commits"), 1, [Contender::new("convo", slowest)]);
}

/// `main` with so many turns, made commit by commit, among other branches of ten turns each.
fn store(bench: &Bench, name: &str, length: usize, branches: usize) -> Folder {
    let (folder, turns) = (bench.folder(name), messages::conversation(TURNS));
    folder.run("convo init --no-files");
    let repo = folder.repo();
    for batch in Vec::from_iter(0..branches).chunks(5000) {
        let others = repo.on("filler");
        others
            .transact("fill", |tx| {
                batch.iter().try_for_each(|&number| {
                    fill(tx, number, &turns[number * 10 % (TURNS - 10)..][..10])
                })
            })
            .unwrap();
    }
    messages::commit_each(&repo, &messages::conversation(length));
    folder
}

pub fn fill(tx: &mut convo::repo::Transaction, number: usize, turns: &[Turn]) -> convo::Result<()> {
    let facts = convo::object::Facts {
        time: Some(convo::object::Time(number as i64)),
        ..Default::default()
    };
    let append = |tip: Option<_>, turn| {
        tx.append(tip.as_ref(), &messages::records(turn), facts.clone()).map(Some)
    };
    let tip = turns.iter().try_fold(None, append)?;
    tx.set_tip(&Line::Branch(format!("other/{number}")), tip.map(|tip| tip.id))
}
