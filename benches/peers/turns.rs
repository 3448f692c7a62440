//! The everyday commands on one conversation, beside the same transcript in git and in jj.

use crate::messages::{self, TURNS, Turn};
use crate::race::{Bench, Contender, Folder, race};
use crate::transcript;

const ROUNDS: usize = 41;

struct Stores {
    convo: Folder,
    sled: Folder,
    git: Folder,
    jj: Option<Folder>,
}

pub fn run(bench: &Bench) {
    let turns = messages::conversation(TURNS);
    Stores::new(bench, &turns[..100]).commit("commit at turn 100", &turns[100..]);

    let long = Stores::new(bench, &turns);
    long.read(
        "`log --oneline`, 3,944 turns",
        "convo log --oneline",
        "git log --oneline",
        "jj log --no-graph -r :: -T builtin_log_oneline",
    );
    long.read(
        "`log --graph`, 3,944 turns",
        "convo log --graph",
        "git log --graph --oneline",
        "jj log -r :: -T builtin_log_oneline",
    );
    long.read(
        "diff across 50 turns",
        "convo diff HEAD~50 HEAD",
        "git diff HEAD~50 HEAD",
        "jj diff --git --from 'parents(@, 51)' --to @-",
    );
    long.read(
        "export 3,944 turns",
        "convo export",
        "git cat-file blob HEAD:chat.jsonl",
        "jj file show -r @- chat.jsonl",
    );
    long.reset();
    long.commit("commit at turn 3,944", &turns);
}

/// Times `convo commit` of one turn after another.
pub fn committing<'a>(name: &str, folder: &'a Folder, turns: &'a [Turn]) -> Contender<'a> {
    Contender::new(name, move |round| {
        std::fs::write(folder.path.join("turn.jsonl"), messages::json_lines(&turns[round..=round]))
            .unwrap();
        folder.time("convo commit -F turn.jsonl")
    })
}

impl Stores {
    fn new(bench: &Bench, turns: &[Turn]) -> Self {
        let [convo, sled] = ["sqlite", "sled"].map(|engine| {
            let folder = bench.folder(&format!("{engine}-{}", turns.len()));
            folder.run(&format!("convo init --no-files --engine {engine}"));
            messages::commit_each(&folder.repo(), turns);
            folder
        });
        let git = transcript::in_git(bench, &format!("git-{}", turns.len()), turns);
        Self {
            jj: transcript::in_jj(bench, &format!("jj-{}", turns.len()), &git),
            convo,
            sled,
            git,
        }
    }

    fn read(&self, label: &str, convo: &str, git: &str, jj: &str) {
        let own = [
            Contender::running("convo", &self.convo, convo),
            Contender::running("convo on sled", &self.sled, convo),
        ];
        let jj = self.jj.as_ref().map(|folder| Contender::running("jj", folder, jj));
        race(
            label,
            ROUNDS,
            own.into_iter().chain([Contender::running("git", &self.git, git)]).chain(jj),
        );
    }

    fn commit(&self, label: &str, turns: &[Turn]) {
        let peers = [
            ("git", Some(&self.git), "git commit -qam turn"),
            ("jj", self.jj.as_ref(), "jj commit -m turn"),
        ];
        let peers = peers.into_iter().filter_map(|(name, folder, line)| {
            let folder = folder?;
            Some(Contender::new(name, move |round| {
                transcript::append(folder, &turns[round]);
                folder.time(line)
            }))
        });
        let own = [
            committing("convo", &self.convo, turns),
            committing("convo on sled", &self.sled, turns),
        ];
        race(label, ROUNDS, own.into_iter().chain(peers));
    }

    fn reset(&self) {
        let sides = [
            ("convo", Some(&self.convo), "convo reset --hard HEAD~50", "convo undo"),
            ("convo on sled", Some(&self.sled), "convo reset --hard HEAD~50", "convo undo"),
            (
                "git",
                Some(&self.git),
                "git reset -q --hard HEAD~50",
                "git reset -q --hard ORIG_HEAD",
            ),
            ("jj", self.jj.as_ref(), "jj new 'parents(@, 51)'", "jj undo"),
        ];
        let sides = sides.into_iter().filter_map(|(name, folder, back, forth)| {
            let folder = folder?;
            Some(Contender::new(name, move |_| (folder.time(back), folder.run(forth)).0))
        });
        race("`reset --hard` 50 turns back", ROUNDS, sides);
    }
}
