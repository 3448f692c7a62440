//! Clone and push, beside the same conversations in git.
//!
//! Given a path, git links its files and checks nothing. `--no-local` makes it do what it does between
//! machines, and what convo always does.

use convo::repo::Line;

use crate::messages::{self, TURNS, Turn};
use crate::race::{Bench, Contender, Folder, race};
use crate::transcript;

const CONVERSATIONS: usize = 10_000;
const LENGTH: usize = 10;

pub fn run(bench: &Bench) {
    let turns = messages::conversation(TURNS);
    let one = [("main".to_owned(), turns[..1000].to_vec())];
    cloning(
        "clone 1,000 turns",
        11,
        &in_convo(bench, "one", &one),
        &transcript::in_git(bench, "git-one", &one[0].1),
    );

    let many: Vec<_> = (0..CONVERSATIONS).map(|number| conversation(number, &turns)).collect();
    let (convo, git) = (
        in_convo(bench, "many", &many),
        transcript::branches_in_git(
            bench,
            "git-many",
            many.iter().map(|(name, turns)| (&**name, &**turns)),
        ),
    );
    cloning("clone 100,000 turns in 10,000 branches", 3, &convo, &git);

    let (own, peer) = (bench.folder("pusher"), bench.folder("git-pusher"));
    own.run("convo clone --no-files ../many .");
    peer.run("git clone -q ../git-many .");
    git.run("git config receive.denyCurrentBranch ignore");
    let contenders = [
        Contender::new("convo", |round| {
            messages::commit_each(&own.repo(), &turns[round..=round]);
            own.time("convo push")
        }),
        Contender::new("git", |round| {
            transcript::append(&peer, &turns[round]);
            peer.run("git commit -qam turn");
            peer.time("git push -q")
        }),
    ];
    race("push one turn into a store of 100,000", 21, contenders);
}

fn cloning(label: &str, rounds: usize, convo: &Folder, git: &Folder) {
    let clone = |name, folder: &Folder, line: &'static str| {
        let folder = folder.clone();
        Contender::new(name, move |_| (folder.time(line), folder.run("rm -rf ../copy")).0)
    };
    for (how, line) in [
        ("git checking them", "git clone -q --template= --no-local . ../copy"),
        ("git linking its files", "git clone -q --template= . ../copy"),
    ] {
        let contenders = [clone("convo", convo, "convo clone . ../copy"), clone("git", git, line)];
        race(&format!("{label}, {how}"), rounds, contenders);
    }
}

/// Its first turn is its own, so that no two share a commit.
fn conversation(number: usize, turns: &[Turn]) -> (String, Vec<Turn>) {
    let name = if number == 0 { "main".to_owned() } else { format!("chat-{number}") };
    let first = vec![format!(r#"{{"role":"user","content":"This is {name}."}}"#)];
    let rest = turns.iter().cycle().skip(number * LENGTH % turns.len()).take(LENGTH - 1).cloned();
    (name, [first].into_iter().chain(rest).collect())
}

fn in_convo(bench: &Bench, name: &str, branches: &[(String, Vec<Turn>)]) -> Folder {
    let folder = bench.folder(name);
    folder.run("convo init --no-files");
    let fill = |tx: &mut convo::repo::Transaction| {
        for (name, turns) in branches {
            let tip = turns.iter().try_fold(None, |tip, turn| {
                tx.append(tip.as_ref(), &messages::records(turn), Default::default()).map(Some)
            })?;
            tx.set_tip(&Line::Branch(name.clone()), tip.map(|tip| tip.id))?;
        }
        Ok(())
    };
    folder.repo().transact("fill", fill).unwrap();
    folder
}
