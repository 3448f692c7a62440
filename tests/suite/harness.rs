//! Runs the binary as a user would, in a folder and a home of its own, with the clock stopped.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

use crate::postgres::Database;

pub const BINARY: &str = env!("CARGO_BIN_EXE_convo");
pub const ENGINES: [&str; 2] = ["sqlite", "sled"];

pub struct Project {
    root: TempDir,
    database: Option<Database>,
}

/// What a command did.
#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Project {
    /// An empty folder with no store.
    pub fn empty() -> Self {
        let project = Self { root: TempDir::new().unwrap(), database: None };
        fs::create_dir(project.dir()).unwrap();
        fs::create_dir(project.home()).unwrap();
        project
    }

    /// A store that tracks no files. With `CONVO_TEST_ENGINE=postgres`, it is in that server.
    pub fn new() -> Self {
        if std::env::var_os("CONVO_TEST_ENGINE").is_some_and(|engine| engine == "postgres") {
            let project = Self { database: Some(Database::new().unwrap()), ..Self::empty() };
            project.ok("init");
            return project;
        }
        Self::on_engine("sqlite")
    }

    pub fn on_engine(engine: &str) -> Self {
        let project = Self::empty();
        project.ok(&format!("init --no-files --engine {engine}"));
        project
    }

    /// A conversation of "question 1", "answer 2", "question 3" and so on.
    pub fn with_turns(turns: usize) -> Self {
        let project = Self::new();
        for turn in 1..=turns {
            let (role, word) =
                if turn % 2 == 1 { ("user", "question") } else { ("assistant", "answer") };
            project.ok(&format!("commit --{role} '{word} {turn}'"));
        }
        project
    }

    pub fn dir(&self) -> PathBuf {
        self.root.path().canonicalize().unwrap().join("project")
    }

    pub fn home(&self) -> PathBuf {
        self.root.path().canonicalize().unwrap().join("home")
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.dir().join(name)
    }

    pub fn write(&self, name: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    pub fn read(&self, name: impl AsRef<Path>) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The same store, through the library.
    pub fn repo(&self) -> convo::Repo {
        let discover = || convo::Repo::discover(&self.dir(), Default::default()).unwrap();
        self.database.as_ref().map_or_else(discover, Database::repo)
    }

    /// Any program, in the project's folder and environment, with convo on its PATH.
    pub fn program(&self, program: &str) -> Command {
        let path = format!(
            "{}:{}",
            Path::new(BINARY).parent().unwrap().display(),
            std::env::var("PATH").unwrap()
        );
        let mut command = Command::new(program);
        command.current_dir(self.dir()).env_clear().stdin(Stdio::null());
        command.envs(self.database.iter().map(|database| ("CONVO_STORE", &database.url)));
        command
            .env("PATH", path)
            .env("HOME", self.home())
            .env("TZ", "UTC")
            .env("CONVO_TIME", "2030-01-02T03:04:05Z");
        command
    }

    /// convo with these arguments, which are split as a shell would.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.program(BINARY);
        command.args(shlex::split(arguments).unwrap());
        command
    }

    pub fn run(&self, arguments: &str) -> Ran {
        Ran::of(&mut self.command(arguments), b"")
    }

    pub fn pipe(&self, input: impl AsRef<[u8]>, arguments: &str) -> Ran {
        Ran::of(&mut self.command(arguments), input.as_ref())
    }

    /// The output of a command that must succeed.
    #[track_caller]
    pub fn ok(&self, arguments: &str) -> String {
        self.run(arguments).ok()
    }

    /// The error of a command that must exit with `code`.
    #[track_caller]
    pub fn fails(&self, code: i32, arguments: &str) -> String {
        self.run(arguments).fails(code)
    }

    /// The output of a shell script that must succeed.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        Ran::of(self.program("sh").args(["-ec", script]), b"").ok()
    }

    /// The result of a command, run with `--json`.
    #[track_caller]
    pub fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("--json {arguments}"))).unwrap()
    }

    #[track_caller]
    pub fn json_lines(&self, arguments: &str) -> Vec<Value> {
        self.ok(&format!("--json {arguments}"))
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    #[track_caller]
    pub fn id(&self, revision: &str) -> String {
        self.ok(&format!("rev-parse '{revision}'")).trim().to_owned()
    }

    /// The previews of the turns that `log` lists with these arguments, oldest first.
    #[track_caller]
    pub fn previews(&self, arguments: &str) -> Vec<String> {
        let turns = self.json_lines(&format!("log {arguments}"));
        turns.iter().rev().map(|turn| turn["preview"].as_str().unwrap().to_owned()).collect()
    }
}

impl Ran {
    pub fn of(command: &mut Command, input: &[u8]) -> Self {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut stdin = child.stdin.take().unwrap();
        let output = std::thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(input));
            child.wait_with_output().unwrap()
        });
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code().unwrap_or(-1),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, 0, "{self:#?}");
        self.stdout
    }

    #[track_caller]
    pub fn fails(self, code: i32) -> String {
        assert_eq!(self.code, code, "{self:#?}");
        self.stderr
    }
}

/// Whether these programs are installed. If one is not, says that the test is skipped.
pub fn has(programs: &[&str]) -> bool {
    let path = std::env::var_os("PATH").unwrap();
    let is_installed =
        |program: &&&str| std::env::split_paths(&path).any(|folder| folder.join(program).is_file());
    programs
        .iter()
        .find(|program| !is_installed(program))
        .inspect(|missing| skip(&format!("{missing} is not installed")))
        .is_none()
}

/// The folder of real conversations that `CONVO_CORPUS` names. Without one, says that the test is skipped.
pub fn corpus() -> Option<PathBuf> {
    let folder = std::env::var_os("CONVO_CORPUS").map(|folder| fs::canonicalize(folder).unwrap());
    if folder.is_none() {
        skip("CONVO_CORPUS is not set");
    }
    folder
}

/// Writes past the test runner's capture, so that a skip is seen.
pub fn skip(reason: &str) {
    let test = std::thread::current().name().unwrap_or_default().to_owned();
    std::io::stderr().write_all(format!("skipped {test}: {reason}\n").as_bytes()).unwrap();
}
