//! Snapshots and restores of a project's files, beside a shadow git repository and jj.
//!
//! `CONVO_LINUX` names a folder with the Linux source, which is copied and timed too. Debian's has a
//! `/*` rule in its `.gitignore`, which must be removed first.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::race::{Bench, Contender, Folder, has, race, sizes};

/// How one program does each job. It has a copy of the project to itself.
struct Tool {
    name: &'static str,
    store: &'static str,
    first: &'static [&'static str],
    snapshot: &'static [&'static str],
    commit: &'static [&'static str],
    back: &'static str,
    forth: &'static str,
}

const TOOLS: [Tool; 3] = [
    Tool {
        name: "convo",
        store: ".convo",
        first: &["convo init"],
        snapshot: &["convo commit --assistant done"],
        commit: &["convo commit --assistant done"],
        back: "convo reset --hard HEAD~1",
        forth: "convo undo",
    },
    Tool {
        name: "git",
        store: ".git",
        first: &["git init -q --template=", "git add -A", "git write-tree"],
        snapshot: &["git add -A", "git write-tree"],
        commit: &["git add -A", "git commit -qm turn"],
        back: "git reset -q --hard HEAD~1",
        forth: "git reset -q --hard ORIG_HEAD",
    },
    Tool {
        name: "jj",
        store: ".jj",
        first: &["jj git init --no-colocate", "jj util snapshot"],
        snapshot: &["jj util snapshot"],
        commit: &["jj commit -m turn"],
        back: "jj new @--",
        forth: "jj undo",
    },
];

struct Copies(Vec<(&'static Tool, Folder)>);

pub fn run(bench: &Bench) {
    for (label, count) in [("100 files", 100), ("5,000 files", 5000)] {
        let copies = Copies::new(bench, label, |folder| make_up(folder, "src", count));
        let edited: Vec<_> = (0..10).map(|tenth| made_up_path("src", tenth * count / 10)).collect();
        copies.time(label, 21, 5, &edited);
        if count == 100 {
            for (_, folder) in &copies.0 {
                fs::write(folder.path.join(".gitignore"), "node_modules/\n").unwrap();
                for number in 0..200_000 {
                    write(folder, &made_up_path("node_modules", number), "");
                }
            }
            copies.snapshot("100 files and 200,000 ignored", 21, &edited[0]);
        }
    }
    if let Some(linux) = std::env::var_os("CONVO_LINUX") {
        let source = shlex::try_quote(linux.to_str().unwrap()).unwrap();
        let copies = Copies::new(bench, "Linux", |folder| {
            drop(folder.run(&format!("cp -PRp {source}/. .")))
        });
        let folders =
            ["ipc", "block", "crypto", "drivers", "fs", "init", "kernel", "lib", "mm", "net"];
        copies.time("Linux", 11, 1, &folders.map(|folder| format!("{folder}/Makefile").into()));
    }
}

impl Copies {
    fn new(bench: &Bench, label: &str, fill: impl Fn(&Folder)) -> Self {
        let tools = TOOLS.iter().filter(|tool| tool.name == "convo" || has(tool.name));
        Self(
            tools
                .map(|tool| (tool, bench.folder(&format!("{} {label}", tool.name))))
                .inspect(|(_, folder)| fill(folder))
                .collect(),
        )
    }

    fn time(&self, label: &str, rounds: usize, first_rounds: usize, edited: &[PathBuf]) {
        let own = &self.0[0].1;
        if let Some(bytes) = own.peak_memory("convo init") {
            sizes(&format!("{label}: memory for the first snapshot"), &[("convo", bytes)]);
        }
        self.race(&format!("{label}: first snapshot"), first_rounds, |tool, folder| {
            _ = fs::remove_dir_all(folder.path.join(tool.store));
            // Or one tool would wait for what another has left unwritten.
            folder.run("sync");
            time_all(folder, tool.first)
        });
        let stores: Vec<_> =
            self.0.iter().map(|(tool, folder)| (tool.name, folder.size(tool.store))).collect();
        sizes(&format!("{label}: store"), &stores);
        self.snapshot(label, rounds, &edited[0]);

        for (tool, folder) in &self.0 {
            for _ in 0..2 {
                edited.iter().for_each(|path| edit(folder, path));
                time_all(folder, tool.commit);
            }
        }
        self.race(&format!("{label}: `reset --hard` of 10"), rounds, |tool, folder| {
            let read = || fs::read(folder.path.join(&edited[9])).unwrap();
            let (before, taken) = (read(), folder.time(tool.back));
            assert_ne!(read(), before, "{} restored nothing", tool.name);
            folder.run(tool.forth);
            taken
        });
    }

    fn snapshot(&self, label: &str, rounds: usize, edited: &Path) {
        self.0[0].1.run("sync");
        self.race(&format!("{label}: snapshot after one edit"), rounds, |tool, folder| {
            edit(folder, edited);
            time_all(folder, tool.snapshot)
        });
    }

    fn race(&self, label: &str, rounds: usize, round: impl Fn(&Tool, &Folder) -> Duration + Copy) {
        race(
            label,
            rounds,
            self.0
                .iter()
                .map(|(tool, folder)| Contender::new(tool.name, move |_| round(tool, folder))),
        );
    }
}

fn time_all(folder: &Folder, lines: &[&str]) -> Duration {
    lines.iter().map(|line| folder.time(line)).sum()
}

pub fn edit(folder: &Folder, path: &Path) {
    let mut file = fs::File::options().append(true).open(folder.path.join(path)).unwrap();
    writeln!(file, "# {}", fastrand::u64(..)).unwrap();
}

/// Files of about 8 KB, cut from this benchmark's own source, twelve to a folder.
pub fn make_up(folder: &Folder, top: &str, count: usize) {
    let lines: Vec<_> = [include_str!("files.rs"), include_str!("race.rs")]
        .iter()
        .flat_map(|text| text.lines())
        .collect();
    let mut random = fastrand::Rng::with_seed(1);
    for number in 0..count {
        let text =
            (0..random.usize(10..400)).map(|_| format!("{}\n", random.choice(&lines).unwrap()));
        write(folder, &made_up_path(top, number), &text.collect::<String>());
    }
}

pub fn made_up_path(top: &str, number: usize) -> PathBuf {
    format!("{top}/{}/{}/{number}.rs", number / 240, number / 12).into()
}

fn write(folder: &Folder, path: &Path, text: &str) {
    let path = folder.path.join(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}
