//! Runs contenders in turn, so that they share the machine's moods, and reports their medians.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

/// git as a careful user would run it: as durable as convo, and with no gc in the middle of a timing.
const GIT_CONFIG: &str = "[user]\nname = Bench\nemail = bench@example.com\n[init]\ndefaultBranch = main\n\
    [core]\nfsync = committed,reference\nuntrackedCache = true\n[gc]\nauto = 0\n[maintenance]\nauto = false\n";
const JJ_CONFIG: &str =
    "user.name = 'Bench'\nuser.email = 'bench@example.com'\nsnapshot.max-new-file-size = '100MB'\n";

/// A scratch folder on a real disk, with a home of its own.
pub struct Bench {
    root: TempDir,
}

/// A folder to run programs in.
#[derive(Clone)]
pub struct Folder {
    pub path: PathBuf,
    home: PathBuf,
}

/// One side of a race. Its function does a round, and returns the time of the part that counts.
pub struct Contender<'a> {
    name: String,
    round: Box<dyn FnMut(usize) -> Duration + 'a>,
}

impl Bench {
    pub fn new() -> Self {
        let root = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        fs::write(root.path().join(".gitconfig"), GIT_CONFIG).unwrap();
        fs::write(root.path().join(".jjconfig.toml"), JJ_CONFIG).unwrap();
        Self { root }
    }

    /// A new, empty folder.
    pub fn folder(&self, name: &str) -> Folder {
        let path = self.root.path().join(name);
        fs::create_dir(&path).unwrap();
        Folder { path, home: self.root.path().to_owned() }
    }
}

impl Folder {
    /// A command line, split as a shell would but run without one.
    pub fn command(&self, line: &str) -> Command {
        let words = shlex::split(line).unwrap();
        let program = match words[0].as_str() {
            "convo" => std::env::var_os("CONVO_BIN")
                .map_or(env!("CARGO_BIN_EXE_convo").into(), PathBuf::from),
            other => find(other).unwrap_or_else(|| panic!("{other} is not installed")),
        };
        let mut command = Command::new(program);
        command.args(&words[1..]).current_dir(&self.path).env_clear().stdin(Stdio::null());
        command.env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", &self.home);
        command.env("GIT_CEILING_DIRECTORIES", &self.home);
        command
    }

    /// Runs a command that must succeed, and returns its output.
    pub fn run(&self, line: &str) -> String {
        let output = self.command(line).output().unwrap();
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    /// How long a command takes, with its output discarded.
    pub fn time(&self, line: &str) -> Duration {
        time(self.command(line).stdout(Stdio::null()))
    }

    /// The most memory that a command takes, in bytes, by GNU time.
    pub fn peak_memory(&self, line: &str) -> Option<u64> {
        let (inner, mut command) =
            (self.command(line), has("time").then(|| self.command("time -f %M"))?);
        let output = command
            .arg(inner.get_program())
            .args(inner.get_args())
            .stdout(Stdio::null())
            .output()
            .unwrap();
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        Some(String::from_utf8_lossy(&output.stderr).lines().last()?.parse::<u64>().ok()? * 1024)
    }

    /// The store here, through the library, for building large ones quickly.
    pub fn repo(&self) -> convo::Repo {
        convo::Repo::discover(&self.path, Default::default()).unwrap()
    }

    /// The bytes of all the files at or under `name`.
    pub fn size(&self, name: &str) -> u64 {
        size(&self.path.join(name))
    }
}

/// How long a command that must succeed takes.
pub fn time(command: &mut Command) -> Duration {
    let start = Instant::now();
    let status = command.stderr(Stdio::null()).status().unwrap();
    let taken = start.elapsed();
    assert!(status.success(), "{command:?}: {status}");
    taken
}

pub fn has(program: &str) -> bool {
    find(program).is_some()
}

fn find(program: &str) -> Option<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH")?)
        .map(|folder| folder.join(program))
        .find(|path| path.is_file())
}

fn size(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| size(&entry.unwrap().path())).sum(),
        Err(_) => path.symlink_metadata().map_or(0, |file| file.len()),
    }
}

impl<'a> Contender<'a> {
    pub fn new(name: &str, round: impl FnMut(usize) -> Duration + 'a) -> Self {
        Self { name: name.to_owned(), round: Box::new(round) }
    }

    /// One command, the same in every round.
    pub fn running(name: &str, folder: &'a Folder, line: &'a str) -> Self {
        Self::new(name, move |_| folder.time(line))
    }
}

/// Prints a row of median times. The first contender is convo; any other named `convo…` is no peer.
pub fn race<'a>(
    label: &str,
    rounds: usize,
    contenders: impl IntoIterator<Item = Contender<'a>>,
) -> Duration {
    let medians = medians(rounds, contenders);
    let medians: Vec<_> = medians.iter().map(|(name, seconds)| (&**name, *seconds)).collect();
    row(label, &medians, |seconds| match seconds {
        ..0.1 => format!("{:.2} ms", seconds * 1e3),
        ..1.0 => format!("{:.0} ms", seconds * 1e3),
        _ => format!("{seconds:.2} s"),
    });
    Duration::from_secs_f64(medians[0].1)
}

/// Each contender's name and median time, in seconds.
pub fn medians<'a>(
    rounds: usize,
    contenders: impl IntoIterator<Item = Contender<'a>>,
) -> Vec<(String, f64)> {
    let mut contenders: Vec<_> =
        contenders.into_iter().map(|contender| (contender, Vec::new())).collect();
    // Whoever follows a heavy program finds the caches cold, so the order changes each round.
    let (mut order, mut random) =
        (Vec::from_iter(0..contenders.len()), fastrand::Rng::with_seed(1));
    for round in 0..rounds {
        for &at in &order {
            let (contender, times) = &mut contenders[at];
            times.push((contender.round)(round));
        }
        random.shuffle(&mut order);
    }
    let medians = contenders.into_iter().map(|(contender, mut times)| {
        times.sort();
        (contender.name, times[times.len() / 2].as_secs_f64())
    });
    medians.collect()
}

/// Prints a row of sizes, convo's first.
pub fn sizes(label: &str, bytes: &[(&str, u64)]) {
    let values: Vec<_> = bytes.iter().map(|&(name, bytes)| (name, bytes as f64)).collect();
    row(label, &values, |bytes| match bytes {
        ..1e4 => format!("{bytes:.0} B"),
        ..1e7 => format!("{:.0} KB", bytes / 1e3),
        _ => format!("{:.0} MB", bytes / 1e6),
    });
}

fn row(label: &str, values: &[(&str, f64)], show: impl Fn(f64) -> String) {
    let ((_, own), others) = values.split_first().unwrap();
    let best = others
        .iter()
        .filter(|(name, _)| !name.starts_with("convo"))
        .map(|(_, value)| *value)
        .reduce(f64::min);
    let others: Vec<_> =
        others.iter().map(|(name, value)| format!("{name} {}", show(*value))).collect();
    let ratio = best.map(|best| format!("{:.2}", best / own)).unwrap_or_default();
    println!("| {label} | {} | {} | {ratio} |", show(*own), others.join(", "));
}
