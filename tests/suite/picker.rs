//! `convo rewind`, in a real terminal.

use std::time::{Duration, Instant};

use crate::harness::{Project, Ran, has};

/// A tmux server of its own, with the picker in its one window.
pub struct Terminal<'a>(&'a Project);

impl<'a> Terminal<'a> {
    fn rewind(project: &'a Project, prefix: &str) -> Self {
        Self::rewind_until(project, prefix, "enter rewind")
    }

    pub fn rewind_until(project: &'a Project, prefix: &str, expected: &str) -> Self {
        let terminal = Self(project);
        let script =
            format!("{prefix} convo rewind; echo exit $?; stty -a | grep -c ' icanon'; read line");
        terminal.tmux(&["new-session", "-d", "-x", "80", "-y", "24", "sh", "-c", &script]);
        terminal.shows(expected);
        terminal
    }

    #[track_caller]
    fn tmux(&self, arguments: &[&str]) -> String {
        self.try_tmux(arguments).ok()
    }

    fn try_tmux(&self, arguments: &[&str]) -> Ran {
        let mut tmux = self.0.program("tmux");
        tmux.env("LANG", "C.UTF-8").args(["-u", "-f", "/dev/null", "-S"]);
        Ran::of(tmux.arg(self.0.home().join("tmux")).args(arguments), b"")
    }

    /// Presses keys, and returns the screen once it shows `expected`.
    #[track_caller]
    pub fn press(&self, keys: &str, expected: &str) -> String {
        self.tmux(&[&["send-keys"], &keys.split(' ').collect::<Vec<_>>()[..]].concat());
        self.shows(expected)
    }

    /// Runs of spaces count as one.
    #[track_caller]
    fn shows(&self, expected: &str) -> String {
        let start = Instant::now();
        loop {
            let screen = self.tmux(&["capture-pane", "-p"]);
            let lines =
                screen.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
            let text = lines.collect::<Vec<_>>().join("\n");
            if text.contains(expected) {
                return text;
            }
            assert!(start.elapsed() < Duration::from_secs(20), "no {expected:?} in\n{screen}");
            std::thread::sleep(Duration::from_millis(20));
        }
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        self.try_tmux(&["kill-server"]);
        let _ = std::fs::remove_file(self.0.home().join("tmux"));
    }
}

/// Three prompts. The user edits `notes` by hand before the second.
fn worked_in(engine: &str) -> Option<Project> {
    let project = has(&["tmux"]).then(Project::empty)?;
    project.sh(&format!(
        "echo 0 > code; convo init --engine {engine}
        convo commit --user 'Write it'; echo 1 > code; convo commit --assistant Written
        echo mine > notes; convo commit --user 'Test it'
        echo 2 > code; convo commit --assistant 'Running the Zebra suite'
        echo t > test; convo commit --assistant Tested
        convo commit --user \"$(printf 'Ship \\033[2J it')\"; convo commit --assistant Shipped"
    ));
    Some(project)
}

#[test]
fn moving_shows_what_would_go_and_escape_changes_nothing() {
    let Some(project) = worked_in("sled") else { return };
    let (log, terminal) = (project.ok("op log"), Terminal::rewind(&project, ""));
    assert!(terminal.shows("Files no change").contains("❯ 6 ▸ Ship \\u{1b}[2J it"));
    let screen = terminal.press("Up", "Files 2 would change\nchange code +1 -1\nremove test -1");
    assert!(screen.contains("drops 5 turns · frees ~") && !screen.contains("Zebra"), "{screen}");
    let coloured = terminal.tmux(&["capture-pane", "-p", "-e"]);
    // The last style that is set before a row's mark is the one that it has.
    let (before, _) = coloured.split_once('┊').unwrap();
    let dim = regex::Regex::new(r"\x1b\[(0;)?2m(\x1b\[[34]9m)* $").unwrap();
    assert!(dim.is_match(before) && before.contains("Test it"), "{coloured:?}");

    terminal.press("Right Down Down", "❯ 5 └ Tested");
    assert!(!terminal.press("Left", "❯ 3 ▸ Test it").contains("Tested"));
    terminal.press("Home / zebra", "❯ 4 ├ Running the Zebra suite");
    terminal.press("s", "No match");
    terminal.press("Escape", "❯ 1 ▸ Write it");
    assert_eq!(project.ok("op log"), log, "the store is free while the picker waits");

    for (width, height, expected) in [
        ("130", "30", "│ Chat drops 7 turns"),
        ("30", "6", "❯ 1 ▸ Write it"),
        ("2", "1", ""),
        ("80", "24", "esc quit"),
    ] {
        terminal.tmux(&["resize-window", "-x", width, "-y", height]);
        terminal.shows(expected);
    }
    terminal.press("Enter", "Chat and files");
    terminal.press("Escape", "esc quit");
    terminal.press("Escape", "Nothing was changed.\nexit 0\n1");
    assert_eq!(project.ok("op log"), log);
}

#[test]
fn each_choice_does_what_it_says_and_one_undo_takes_it_back() {
    let Some(project) = worked_in("sqlite") else { return };
    let (tip, files) = (project.id("main"), || project.sh("cat *").replace('\n', " "));
    for (keys, branch, last, expected) in [
        ("Enter", "main", "Written", "1 mine "),
        ("Down Enter", "main", "Written", "2 mine t "),
        ("3", "main", "Shipped", "1 mine "),
        ("4", "main", "Prove it", "1 mine "),
        ("5", "main", "Prove it", "2 mine t "),
        ("Tab 1 Enter", "main-2", "Written", "1 mine "),
        ("Tab 5 C-u main Enter BSpace Enter", "mai", "Prove it", "2 mine t "),
    ] {
        let terminal = Terminal::rewind(&project, "EDITOR='sed -i s/Test/Prove/'");
        terminal.press(&format!("Up Enter {keys}"), "exit 0");
        assert_eq!(project.json("status")["branch"], branch);
        assert_eq!(
            (project.previews("-n 1")[0].as_str(), files().as_str()),
            (last, expected),
            "{keys}"
        );
        assert!(branch == "main" || project.id("main") == tip);
        project.ok("undo");
        assert_eq!((project.id("HEAD"), files().as_str()), (tip.clone(), "2 mine t "));
    }
}

#[test]
fn a_path_that_was_left_can_be_returned_to() {
    let Some(project) = worked_in("sqlite") else { return };
    let old = project.id("main");
    project.sh("convo reset --hard 2; convo commit --user 'Try again'");
    let terminal = Terminal::rewind(&project, "");
    terminal.shows("❯ 3 Try again × 1 path");
    terminal.press("Tab", "❯ × turns 3-7 Test it");
    let screen = terminal.press("Enter", "restore test +1");
    assert!(screen.contains("drops 1 turn · brings back 5 turns · adds"), "{screen}");
    terminal.press("Enter Enter", "exit 0");
    assert_eq!((project.id("main"), project.read("code").as_str()), (old, "2\n"));
}

#[test]
fn a_choice_made_before_the_branch_moved_is_refused() {
    let Some(project) = worked_in("sqlite") else { return };
    let terminal = Terminal::rewind(&project, "");
    project.sh("echo 3 > code; convo commit --assistant Later");
    terminal.press("Enter Enter", "exit 3");
    assert_eq!(project.read("code"), "3\n");
}

#[test]
fn without_a_terminal_it_names_the_commands_for_scripts() {
    assert!(Project::with_turns(1).fails(2, "rewind").contains("convo reset"));
}

#[test]
fn the_graph_is_cut_to_the_terminals_width() {
    if !has(&["tmux"]) {
        return;
    }
    let (project, long) = (Project::new(), "長い".repeat(20));
    project.sh(&format!(
        "convo commit --user {long}; convo branch b; convo commit --assistant {long}
        convo --on b commit --assistant {long}!"
    ));
    let terminal = Terminal(&project);
    let script = "CONVO_PAGER=cat convo log --graph --all; echo end; read line";
    terminal.tmux(&["new-session", "-d", "-x", "40", "-y", "24", "sh", "-c", script]);
    let screen = terminal.shows("end");
    assert_eq!((screen.trim().lines().count(), screen.matches("…\n").count()), (5, 3), "{screen}");
}
