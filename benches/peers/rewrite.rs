//! Drops one turn under 1,000 later ones. The peers keep a file a turn: in one transcript file, every
//! later commit would conflict.

use std::fs::{self, File};

use crate::messages::{self, Turn};
use crate::race::{Bench, Contender, Folder, race, time};
use crate::transcript;

const EARLIER: usize = 10;
const LATER: usize = 1000;
const ROUNDS: usize = 5;

pub fn run(bench: &Bench) {
    // Each round drops another turn, so no side finds its work already stored.
    let turns = messages::conversation(EARLIER + ROUNDS + LATER);
    let convo = bench.folder("convo");
    convo.run("convo init --no-files");
    messages::commit_each(&convo.repo(), &turns);
    let [replay, rebase] = ["replay", "rebase"].map(|name| in_git(bench, name, &turns));
    let jj = transcript::in_jj(bench, "jj", &replay);

    let (dropped, before) = (format!("main~{LATER}"), format!("main~{}", LATER + 1));
    let sides = [
        ("convo", Some(&convo), format!("convo drop {dropped}")),
        ("git rebase", Some(&rebase), format!("git rebase -q --onto {before} {dropped}")),
        ("jj", jj.as_ref(), format!("jj abandon 'parents(main, {LATER})'")),
    ];
    let sides = sides.into_iter().filter_map(|(name, folder, line)| {
        let folder = folder?;
        Some(Contender::new(name, move |_| folder.time(&line)))
    });
    let has_replay = replay.run("git --list-cmds=builtins").lines().any(|name| name == "replay");
    let replaying = has_replay.then(|| {
        Contender::new("git replay", |_| {
            // An older git only prints the move of the branch, which is not timed.
            let start = std::time::Instant::now();
            let moves = replay.run(&format!("git replay --onto {before} {dropped}..main"));
            let taken = start.elapsed();
            if let Some(tip) = moves.split_whitespace().nth(2) {
                replay.run(&format!("git update-ref refs/heads/main {tip}"));
            }
            taken
        })
    });
    race("drop one turn under 1,000 later ones", ROUNDS, sides.chain(replaying));

    let left = (EARLIER + LATER).to_string();
    assert_eq!(convo.run("convo log --oneline").lines().count().to_string(), left);
    for git in [Some(&rebase), has_replay.then_some(&replay), jj.as_ref()].into_iter().flatten() {
        assert_eq!(git.run("git rev-list --count main").trim(), left);
    }
}

fn in_git(bench: &Bench, name: &str, turns: &[Turn]) -> Folder {
    let folder = bench.folder(name);
    folder.run("git init -q --template=");
    let mut stream = String::new();
    for (number, turn) in turns.iter().enumerate() {
        let text = messages::json_lines(std::slice::from_ref(turn));
        stream += "commit refs/heads/main\ncommitter Bench <bench@example.com> 1700000000 +0000\n";
        stream += &format!("data 4\nturn\nM 644 inline {number:05}\ndata {}\n{text}\n", text.len());
    }
    let path = folder.path.with_extension("stream");
    fs::write(&path, stream).unwrap();
    time(folder.command("git fast-import --quiet").stdin(File::open(path).unwrap()));
    folder.run("git reset -q --hard");
    folder.run("git gc -q");
    folder
}
