//! A conversation as people keep one without convo: a JSON Lines file in git or jj, a commit a turn.

use std::fs::OpenOptions;
use std::io::Write;
use std::process::Stdio;

use crate::messages::{Turn, json_lines};
use crate::race::{Bench, Folder, has};

pub const FILE: &str = "chat.jsonl";

/// A packed git repository with the transcript checked out.
pub fn in_git(bench: &Bench, name: &str, turns: &[Turn]) -> Folder {
    branches_in_git(bench, name, [("main", turns)])
}

/// The same, with a branch for each conversation.
pub fn branches_in_git<'a>(
    bench: &Bench,
    name: &str,
    branches: impl IntoIterator<Item = (&'a str, &'a [Turn])>,
) -> Folder {
    let folder = bench.folder(name);
    folder.run("git init -q --template=");
    let mut import =
        folder.command("git fast-import --quiet").stdin(Stdio::piped()).spawn().unwrap();
    let mut stream = std::io::BufWriter::new(import.stdin.take().unwrap());
    for (branch, turns) in branches {
        let mut text = String::new();
        for (number, turn) in turns.iter().enumerate() {
            text += &json_lines(std::slice::from_ref(turn));
            let commit = format!(
                "commit refs/heads/{branch}\ncommitter Bench <bench@example.com> {} +0000",
                1_700_000_000 + number
            );
            writeln!(
                stream,
                "{commit}\ndata <<END\nturn {number}\nEND\nM 644 inline {FILE}\ndata {}\n{text}",
                text.len()
            )
            .unwrap();
        }
    }
    drop(stream);
    assert!(import.wait().unwrap().success());
    folder.run("git reset -q --hard");
    // fast-import leaves the newest version at the end of a chain of deltas, where a repack puts it first.
    folder.run("git repack -adfq --window=2");
    folder.run("git gc -q");
    folder
}

/// A jj repository with the history of a git one, if jj is installed.
pub fn in_jj(bench: &Bench, name: &str, git: &Folder) -> Option<Folder> {
    let folder = has("jj").then(|| bench.folder(name))?;
    folder.run(&format!("cp -a '{}/.' .", git.path.display()));
    folder.run("jj git init --colocate");
    Some(folder)
}

pub fn append(folder: &Folder, turn: &Turn) {
    let mut file = OpenOptions::new().append(true).open(folder.path.join(FILE)).unwrap();
    file.write_all(json_lines(std::slice::from_ref(turn)).as_bytes()).unwrap();
}
