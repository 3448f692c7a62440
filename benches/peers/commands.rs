//! Every other command on one table: in small and large stores, made by commits and by import, beside
//! the nearest thing in git.

use crate::messages::{self, TURNS, Turn};
use crate::race::{Bench, Contender, Folder, medians};
use crate::scale::fill;
use crate::transcript;

const BRANCHES: usize = 10_000;
/// A cell gets as many rounds as fit in this time. One that is too slow for three is timed once.
const PATIENCE_SECONDS: f64 = 1.5;
const MOST_ROUNDS: usize = 21;

/// What is timed, and what then takes it back. Either may be empty.
type Job = (&'static str, &'static str);

const UNDO: &str = "convo undo";
const GIT_BACK: &str = "git reset -q --hard tip";
const NO_PEER: Job = ("", "");
const REMOVE_COPY: &str = "rm -rf ../copy";

const ON_TURNS: &[(Job, Job)] = &[
    (("convo status", ""), ("git status", "")),
    (("convo log -n 20", ""), ("git log -n 20", "")),
    (("convo log", ""), ("git log", "")),
    (("convo log --json", ""), ("git log --format=raw", "")),
    (("convo log --all --graph", ""), ("git log --all --graph --oneline", "")),
    (("convo log --all -n 20", ""), ("git log --all -n 20", "")),
    (("convo show", ""), ("git show", "")),
    (("convo show 5", ""), ("git show fifth", "")),
    (("convo rev-parse HEAD~50", ""), ("git rev-parse HEAD~50", "")),
    (("convo diff side", ""), ("git diff side", "")),
    (("convo grep reservation", ""), ("git grep reservation HEAD", "")),
    (("convo export --format anthropic", ""), NO_PEER),
    (("convo export --format markdown", ""), NO_PEER),
    (("convo branch", ""), ("git branch", "")),
    (("convo branch -v", ""), ("git branch -v", "")),
    (("convo op log -n 20", ""), ("git reflog -n 20", "")),
    (("convo evolog", ""), NO_PEER),
    (("convo stats", ""), ("git rev-list --all --count", "")),
    (("convo dataset sft", ""), NO_PEER),
    (("convo add --user hello", UNDO), NO_PEER),
    (("convo branch new", UNDO), ("git branch new", "git branch -D new")),
    (("convo tag new", UNDO), ("git tag new", "git tag -d new")),
    (("convo checkout side", UNDO), ("git checkout -q side", "git checkout -q main")),
    (("convo reset --soft HEAD~5", UNDO), ("git reset --soft HEAD~5", GIT_BACK)),
    (("convo describe HEAD -m new", UNDO), ("git commit -q --amend -m new", GIT_BACK)),
    (("convo squash HEAD~5..HEAD", UNDO), NO_PEER),
    (("convo cherry-pick side", UNDO), NO_PEER),
    (("convo merge side", UNDO), NO_PEER),
    (("convo rebase side", UNDO), NO_PEER),
    (("convo edit 1 --text new", UNDO), NO_PEER),
    (
        ("convo bundle create ../copy --all", REMOVE_COPY),
        ("git bundle create -q ../copy --all", REMOVE_COPY),
    ),
    (("convo fsck", ""), ("git fsck", "")),
    (("convo gc", ""), ("git gc -q", "")),
];

const ON_FILES: &[(Job, Job)] = &[
    (("convo status", ""), ("git status", "")),
    (("convo log --stat -n 20", ""), ("git log --stat -n 20", "")),
    (("convo log -- src/0/0/0.rs", ""), ("git log -- src/0/0/0.rs", "")),
    (("convo diff --files HEAD~50 HEAD", ""), ("git diff HEAD~50 HEAD", "")),
    (("convo cat 5:src/0/0/0.rs", ""), ("git show fifth:src/0/0/0.rs", "")),
    (("convo blame src/0/0/0.rs", ""), ("git blame src/0/0/0.rs", "")),
    (("convo restore --from HEAD~5", UNDO), ("git restore --source HEAD~5 .", GIT_BACK)),
    (("convo revert HEAD", UNDO), ("git revert --no-edit HEAD", GIT_BACK)),
    (("convo reset --keep HEAD~5", UNDO), ("git reset -q --keep HEAD~5", GIT_BACK)),
];

/// The same history in convo and in git.
struct Pair(Folder, Folder);

pub fn run(bench: &Bench) {
    let turns = messages::conversation(TURNS);
    let pairs = [
        ("100 turns", Pair::committed(bench, "short", &turns[..100], 0)),
        ("3,944 turns", Pair::committed(bench, "long", &turns, 0)),
        ("3,944, imported", Pair::imported(bench, &turns)),
        ("100, among 10,000 branches", Pair::committed(bench, "wide", &turns[..100], BRANCHES)),
    ];
    table(&pairs, ON_TURNS);
    let pairs = [
        ("100 files, 100 turns", Pair::with_files(bench, 100, 100)),
        ("5,000 files, 1,000 turns", Pair::with_files(bench, 5000, 1000)),
    ];
    table(&pairs, ON_FILES);
}

fn table(pairs: &[(&str, Pair)], jobs: &[(Job, Job)]) {
    let names = Vec::from_iter(pairs.iter().map(|(name, _)| *name));
    println!(
        "\n| convo / git, ms | {} |\n| --- |{}",
        names.join(" | "),
        " --- |".repeat(names.len())
    );
    for &(own, peer) in jobs {
        let cells = Vec::from_iter(pairs.iter().map(|(_, pair)| pair.cell(own, peer)));
        println!("| `{}` | {} |", own.0.trim_start_matches("convo "), cells.join(" | "));
    }
}

impl Pair {
    fn committed(bench: &Bench, name: &str, turns: &[Turn], branches: usize) -> Self {
        let all = messages::conversation(TURNS);
        let others = Vec::from_iter((0..branches).map(|number| {
            let first = vec![format!(r#"{{"role":"user","content":"This is chat {number}."}}"#)];
            let rest = all[number * 10 % (TURNS - 10)..][..9].iter().cloned();
            (format!("other/{number}"), Vec::from_iter([first].into_iter().chain(rest)))
        }));
        let convo = bench.folder(name);
        convo.run("convo init --no-files");
        let repo = convo.repo();
        let filled = repo.transact("fill", |tx| {
            others.iter().enumerate().try_for_each(|(number, (_, turns))| fill(tx, number, turns))
        });
        filled.unwrap();
        messages::commit_each(&repo, turns);
        let others = others.iter().map(|(name, turns)| (&**name, &**turns));
        let git = transcript::branches_in_git(
            bench,
            &format!("git-{name}"),
            others.chain([("main", turns)]),
        );
        Self(convo, git).with_side(turns.len())
    }

    fn imported(bench: &Bench, turns: &[Turn]) -> Self {
        let (convo, git) =
            (bench.folder("imported"), transcript::in_git(bench, "git-imported", turns));
        convo.run("convo init --no-files");
        convo.run(&format!("convo import ../git-imported/{}", transcript::FILE));
        Self(convo, git).with_side(turns.len())
    }

    /// Each turn edits one file, and every tenth the first file.
    fn with_files(bench: &Bench, files: usize, turns: usize) -> Self {
        let sides = [
            ("convo", "convo init", "convo commit --assistant done"),
            ("git", "sh -c 'git init -q --template= && git add -A'", "git commit -qam done"),
        ];
        let [convo, git] = sides.map(|(name, start, commit)| {
            let folder = bench.folder(&format!("{name}-{files}-files"));
            crate::files::make_up(&folder, "src", files);
            folder.run(start);
            for turn in 0..turns {
                let number = if turn % 10 == 0 { 0 } else { turn * 37 % files };
                crate::files::edit(&folder, &crate::files::made_up_path("src", number));
                folder.run(commit);
            }
            folder
        });
        git.run("git gc -q");
        Self(convo, git).with_tags(turns)
    }

    /// Adds a branch that left the current one five turns ago.
    fn with_side(self, turns: usize) -> Self {
        let Self(convo, git) = &self;
        convo.run("convo branch side HEAD~5");
        convo.run("convo --on side commit --user 'Another way?' --assistant Yes.");
        git.run("git checkout -qb side HEAD~5");
        transcript::append(git, &vec![r#"{"role":"user","content":"Another way?"}"#.to_owned()]);
        git.run("git commit -qam side");
        git.run("git checkout -q main");
        self.with_tags(turns)
    }

    /// git has no turn numbers.
    fn with_tags(self, turns: usize) -> Self {
        self.1.run("git tag tip");
        self.1.run(&format!("git tag fifth HEAD~{}", turns - 5));
        self
    }

    fn cell(&self, own: Job, peer: Job) -> String {
        let round = |folder: &Folder, (line, back): Job| {
            let taken = folder.time(line);
            if !back.is_empty() {
                folder.run(back);
            }
            taken
        };
        let sides =
            [(&self.0, own), (&self.1, peer)].into_iter().filter(|(_, job)| *job != NO_PEER);
        let contenders = || {
            sides.clone().map(|(folder, job)| Contender::new(job.0, move |_| round(folder, job)))
        };
        let first = medians(1, contenders());
        let rounds = PATIENCE_SECONDS / first.iter().map(|(_, seconds)| seconds).sum::<f64>();
        let times = match MOST_ROUNDS.min(rounds as usize) {
            ..3 => first,
            rounds => medians(rounds, contenders()),
        };
        let show = |(_, seconds): (String, f64)| match seconds * 1e3 {
            ms @ ..20.0 => format!("{ms:.1}"),
            ms => format!("{ms:.0}"),
        };
        Vec::from_iter(times.into_iter().map(show)).join(" / ")
    }
}
