//! How much room a conversation takes, a commit a turn, beside the same transcript in git.

use crate::messages::{self, TURNS, Turn};
use crate::race::{Bench, Folder, sizes};
use crate::transcript;

const TRANSCRIPTS: [&str; 2] = ["claude-code/v2.1.129-rewind.jsonl", "pi/v1-large-session.jsonl"];

pub fn run(bench: &Bench) {
    let turns = messages::conversation(TURNS);
    let folder = store(bench, "chained");
    messages::commit_each(&folder.repo(), &turns);
    let mut totals = compare(bench, "3,944 turns, commit by commit", &folder, &turns);

    for (number, path) in TRANSCRIPTS.into_iter().filter_map(messages::corpus_file).enumerate() {
        let folder = store(bench, &format!("imported-{number}"));
        folder.run(&format!("convo import '{}'", path.display()));
        // git gets as many commits as convo made, with the file's lines spread evenly over them.
        let commits = folder.run("convo log --all --json").lines().count();
        let lines: Vec<_> =
            std::fs::read_to_string(&path).unwrap().lines().map(str::to_owned).collect();
        let turns: Vec<Turn> = (0..commits)
            .map(|n| lines[n * lines.len() / commits..(n + 1) * lines.len() / commits].to_vec())
            .collect();
        let [convo, git] =
            compare(bench, &format!("{}, imported", TRANSCRIPTS[number]), &folder, &turns);
        totals = [totals[0] + convo, totals[1] + git];
    }
    sizes("all of the above, after gc", &[("convo", totals[0]), ("git", totals[1])]);

    // The engine grows a page at a time, so one fork says nothing.
    let (before, repo) = (folder.size(".convo"), folder.repo());
    (1..=1000).for_each(|fork| {
        drop(repo.create_branch(&format!("fork-{fork}"), &fork.to_string(), false).unwrap())
    });
    drop(repo);
    sizes(
        "a fork, on average of 1,000, with no gc",
        &[("convo", (folder.size(".convo") - before) / 1000)],
    );
    image(bench);
    list(bench, 1000);
    list(bench, 10_000);
}

fn store(bench: &Bench, name: &str) -> Folder {
    let folder = bench.folder(name);
    folder.run("convo init --no-files");
    folder
}

fn compare(bench: &Bench, label: &str, folder: &Folder, turns: &[Turn]) -> [u64; 2] {
    let loose = folder.size(".convo");
    folder.run("convo gc");
    let git = transcript::in_git(bench, &format!("git-{}", turns.len()), turns);
    git.run("git gc -q --aggressive --prune=now");
    let sides = [folder.size(".convo"), git.size(".git")];
    sizes(
        &format!("{label}, after gc"),
        &[("convo", sides[0]), ("convo with no gc", loose), ("git", sides[1])],
    );
    sides
}

fn image(bench: &Bench) {
    let (folder, mut random) = (store(bench, "image"), fastrand::Rng::with_seed(2));
    let image: String = (0..1_000_000).map(|_| random.alphanumeric()).collect();
    let message = |number| {
        let parts = serde_json::json!([{"type": "text", "text": format!("Picture {number}")}, {"type": "image_url", "image_url": {"url": image}}]);
        vec![serde_json::json!({"role": "user", "content": parts}).to_string()]
    };
    messages::commit_each(&folder.repo(), &(0..100).map(message).collect::<Vec<_>>());
    sizes("a 1 MB image in 100 messages, with no gc", &[("convo", folder.size(".convo"))]);
}

/// The state holds the whole chat as a list, as frameworks keep it.
fn list(bench: &Bench, length: usize) {
    let (folder, mut chat) = (store(bench, &format!("list-{length}")), String::new());
    let repo = folder.repo();
    for (number, turn) in messages::conversation(length).iter().enumerate() {
        chat += &format!(r#",{{"n":{number},{}"#, &turn[0][1..]);
        let state = convo::history::StateUpdate {
            whole: None,
            keys: [("chat".into(), Some(format!("[{}]", &chat[1..])))].into(),
        };
        repo.commit(&convo::history::NewTurn { state, ..Default::default() }).unwrap();
    }
    drop(repo);
    sizes(
        &format!("a state list that grows for {length} turns, with no gc"),
        &[("convo", folder.size(".convo")), ("the last list alone", chat.len() as u64)],
    );
}
