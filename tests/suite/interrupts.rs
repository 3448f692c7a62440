//! Ctrl-C, SIGTERM and SIGHUP leave the state from before or the finished one, and no temporary file.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, Output, Stdio};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use serde_json::json;

use crate::harness::Project;

const SIGNALS: [Signal; 3] = [Signal::INT, Signal::TERM, Signal::HUP];

/// Starts a command as a shell starts a job, whatever signals the test runner ignores.
/// Its temporary files go into the home folder, which is otherwise empty.
fn start(project: &Project, mut command: Command) -> Child {
    let heed = || {
        for signal in SIGNALS {
            unsafe { libc::signal(signal.as_raw(), libc::SIG_DFL) };
        }
        Ok(())
    };
    command
        .env("TMPDIR", project.home())
        .process_group(0)
        .stdout(Stdio::null())
        .stderr(Stdio::piped());
    unsafe { command.pre_exec(heed) }.spawn().unwrap()
}

/// Waits until the condition holds, or the command has ended.
fn wait_until(child: &mut Child, condition: impl Fn() -> bool) {
    while !condition() && child.try_wait().unwrap().is_none() {
        std::thread::sleep(std::time::Duration::from_micros(200));
    }
}

/// Signals convo alone. Where a test cannot hold it still, it may have finished by then.
fn interrupt(mut child: Child, signal: Signal) -> Output {
    if child.try_wait().unwrap().is_none() {
        kill_process(Pid::from_child(&child), signal).unwrap();
    }
    let ended = child.wait_with_output().unwrap();
    assert!(ended.status.success() || ended.status.signal() == Some(signal.as_raw()), "{ended:?}");
    ended
}

fn has_entries(folder: &Path) -> bool {
    fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some())
}

#[track_caller]
fn assert_sound(project: &Project) {
    assert!(!has_entries(&project.home()) && !has_entries(&project.path(".convo/restoring")));
    let left = project.sh("ls .convo");
    let is_known = |name: &str| {
        name.starts_with("store.") || ["format", "stat-cache", "restoring"].contains(&name)
    };
    assert!(left.lines().all(is_known), "{left}");
    let checked = project.json("fsck");
    assert_eq!([&checked["damage"], &checked["repairs"]], [&json!([]), &json!([])]);
}

/// A store, and beside its project the file `chat.jsonl` of 600 turns.
fn with_long_chat() -> Project {
    let project = Project::on_engine("sqlite");
    let line = |turn: usize| {
        format!(
            "{}\n",
            json!({"role": (["user", "assistant"][turn % 2]), "content": format!("text {turn}")})
        )
    };
    project.write("../chat.jsonl", (0..600).map(line).collect::<String>());
    project
}

#[test]
fn an_import_a_rewrite_or_a_gc_happens_whole_or_not_at_all() {
    let project = with_long_chat();
    let turns = || project.json("status")["turn"].as_u64().unwrap();
    let journal = || {
        fs::metadata(project.path(".convo/store.sqlite-wal")).and_then(|file| file.modified()).ok()
    };
    let commands = [("import ../chat.jsonl", [0, 600]), ("drop 1", [600, 599]), ("gc", [599, 599])];
    for ((command, [before, after]), signal) in commands.into_iter().zip(SIGNALS) {
        let (untouched, mut child) = (journal(), start(&project, project.command(command)));
        wait_until(&mut child, || journal() != untouched);
        interrupt(child, signal);
        assert_sound(&project);
        if turns() == before {
            project.ok(command);
        }
        assert_eq!(turns(), after, "{command}");
    }
}

#[test]
fn a_restore_that_has_begun_to_write_finishes() {
    let project = Project::empty();
    let write = |text| (0..60).for_each(|file| project.write(format!("{file}.txt"), text));
    write("old\n");
    project.sh("convo init; convo commit --user one");
    for signal in SIGNALS {
        write("new\n");
        let mut child = start(&project, project.command("restore --from 1"));
        wait_until(&mut child, || has_entries(&project.path(".convo/restoring")));
        interrupt(child, signal);
        assert_eq!(project.sh("sort -u *.txt"), "old\n");
        assert_sound(&project);
    }
}

#[test]
fn a_clone_leaves_no_folder_and_even_a_killed_one_does_not_block_the_next() {
    let project = with_long_chat();
    project.sh("convo import ../chat.jsonl; convo bundle create ../chat.convo");
    let copy = project.path("chat");
    for signal in SIGNALS.into_iter().chain([Signal::KILL]) {
        let mut child = start(&project, project.command("clone ../chat.convo"));
        wait_until(&mut child, || copy.join(".convo/store.sqlite").exists());
        interrupt(child, signal);
        if !copy.join(".convo/format").exists() {
            assert_eq!(copy.exists(), signal == Signal::KILL);
            if signal != Signal::KILL {
                continue;
            }
            project.ok("clone ../chat.convo");
        }
        assert_eq!(project.json("-C chat status")["turn"], 600);
        fs::remove_dir_all(&copy).unwrap();
    }

    let mut child = start(&project, project.command("bundle create out"));
    wait_until(&mut child, || fs::read_dir(project.dir()).unwrap().count() > 1);
    interrupt(child, Signal::INT);
    assert!(["", "out\n"].contains(&project.sh("ls").as_str()));
}

#[test]
fn a_first_snapshot_leaves_a_whole_store_or_none() {
    let project = Project::empty();
    (0..300).for_each(|file| project.write(file.to_string(), file.to_string()));
    let mut child = start(&project, project.command("init"));
    wait_until(&mut child, || project.path(".convo/store.sqlite").exists());
    interrupt(child, Signal::INT);
    assert_eq!(project.path(".convo").exists(), project.path(".convo/format").exists());
    assert!(project.path("299").exists());
}

#[test]
fn bisect_and_replay_end_their_command_and_remove_their_scratch_copy() {
    let project = Project::empty();
    project.sh("convo init; convo commit --user one; touch file; convo commit --assistant two");
    let started = project.path("../started");
    for (verb, signal) in
        ["bisect", "replay"].into_iter().flat_map(|verb| SIGNALS.map(|signal| (verb, signal)))
    {
        let command = format!("{verb} -- sh -c 'touch {}; exec sleep 100'", started.display());
        let mut child = start(&project, project.command(&command));
        wait_until(&mut child, || started.exists());
        assert!(has_entries(&project.home()));
        let ended = interrupt(child, signal);
        assert!(!ended.status.success() && ended.stderr.is_empty(), "{ended:?}");
        assert_sound(&project);
        fs::remove_file(&started).unwrap();
    }
}

#[test]
fn a_signal_that_was_ignored_at_the_start_stays_ignored() {
    let project = Project::empty();
    project.sh("convo init; convo commit --user one; touch file; convo commit --assistant two");
    let found = project.sh("trap '' HUP; convo bisect -- sh -c 'kill -HUP $PPID; test ! -e file'");
    assert!(found.contains("turn 2"), "{found}");
}

#[test]
fn an_editor_has_ctrl_c_to_itself_and_other_signals_change_nothing() {
    let project = Project::on_engine("sqlite");
    project.ok("commit --user old");
    let edit = |script: &str| {
        project.write("editor", script);
        let mut command = project.command("edit 1");
        command.env("EDITOR", "exec sh editor");
        start(&project, command)
    };
    for signal in SIGNALS {
        let mut child = edit("touch started; exec sleep 100");
        wait_until(&mut child, || fs::remove_file(project.path("started")).is_ok());
        kill_process_group(Pid::from_child(&child), signal).unwrap();
        assert_eq!(child.wait().unwrap().code(), Some(1));
        assert_sound(&project);
    }
    let told = edit("kill -TERM $PPID; echo typed > $1").wait_with_output().unwrap();
    let told = String::from_utf8(told.stderr).unwrap();
    assert_eq!(project.read(told.trim().rsplit(' ').next().unwrap()), "typed\n");
    assert_eq!(project.previews(""), ["old"]);

    assert!(edit("kill -INT $PPID; echo new > $1").wait().unwrap().success());
    assert_eq!(project.previews(""), ["new"]);
}

#[test]
fn ctrl_c_at_a_question_changes_nothing() {
    let project = Project::on_engine("sqlite");
    project.ok("commit --user 'a secret'");
    let (mut outer, mut inner) = (0, 0);
    let none = std::ptr::null_mut;
    assert_eq!(
        unsafe { libc::openpty(&mut outer, &mut inner, none(), none().cast(), none().cast()) },
        0
    );
    let [mut keyboard, terminal] =
        [outer, inner].map(|end| unsafe { <File as std::os::fd::FromRawFd>::from_raw_fd(end) });
    let mut command = project.command("purge --text secret");
    command.stdin(terminal);
    let mut child = start(&project, command);
    let mut question = [0; 9];
    child.stderr.as_mut().unwrap().read_exact(&mut question).unwrap();
    assert_eq!(&question, b"This will");
    keyboard.write_all(b"y").unwrap();
    assert!(!interrupt(child, Signal::INT).status.success());
    assert_eq!(project.previews(""), ["a secret"]);
    assert_sound(&project);
}

#[test]
fn an_import_from_a_pipe_leaves_no_copy_of_it() {
    let project = Project::on_engine("sqlite");
    let mut command = project.command("import -");
    command.stdin(Stdio::piped());
    let mut child = start(&project, command);
    // More than a pipe holds, so convo has begun to save it.
    let mut pipe = child.stdin.take().unwrap();
    pipe.write_all(&[b' '; 1 << 20]).unwrap();
    interrupt(child, Signal::INT);
    assert_sound(&project);
}
