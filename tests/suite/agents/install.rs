use serde_json::{Value, json};

use super::{Claude, tracked};
use crate::harness::{BINARY, Project, Ran};

const FILE: &str = ".claude/settings.json";
const ALL: &str = "claude-code codex gemini-cli opencode";

#[test]
fn uninstalling_gives_back_the_same_bytes() {
    let theirs = r#"{"matcher": "Bash", "hooks": [{"type": "command", "command": "say \"}//\""}]}"#;
    let files = [
        String::new(),
        "{}".into(),
        "{ }\n".into(),
        r#"{"hooks":{}}"#.into(),
        r#"{"hooks":{"Stop":[ ]},"z":1.50}"#.into(),
        "\u{feff}{\r\n\t\"model\": \"é\"\r\n}\r\n".into(),
        "// mine\n{ /* none */ }".into(),
        format!("{{\n    \"hooks\": {{\n        \"Stop\": [{theirs}] // loud\n    }}\n}}"),
    ];
    let project = Project::new();
    for before in files {
        project.write(FILE, &before);
        assert_eq!(project.json("hook install claude-code")["state"], "installed", "{before}");
        let installed = project.read(FILE);
        if !before.contains(['/', '\u{feff}']) {
            assert_eq!(
                installed.parse::<Value>().unwrap()["hooks"]["Stop"].as_array().unwrap().len(),
                1
            );
        }
        assert_eq!(project.json("hook install claude-code")["changed"], false);
        assert_eq!(project.read(FILE), installed);
        project.ok("hook uninstall");
        assert_eq!(project.read(FILE), before);
    }
}

#[test]
fn what_install_made_goes_and_what_the_user_added_stays() {
    let project = Project::new();
    project.sh("mkdir .gemini");
    project.ok(&format!("hook install {ALL}"));
    let mut settings: Value = project.read(FILE).parse().unwrap();
    let theirs = json!({"type": "command", "command": "say done"});
    settings["hooks"]["Stop"][0]["hooks"].as_array_mut().unwrap().push(theirs.clone());
    settings["model"] = "m".into();
    project.write(FILE, settings.to_string());
    project.ok("hook uninstall");
    let left = json!({"hooks": {"Stop": [{"hooks": [theirs]}]}, "model": "m"});
    assert_eq!(project.read(FILE), left.to_string());
    assert_eq!(project.sh("ls -A . .gemini"), ".:\n.claude\n.convo\n.gemini\n\n.gemini:\n");
}

#[test]
fn settings_that_cannot_be_read_are_left_alone() {
    let project = Project::new();
    for broken in ["{", "[]", r#"{"hooks":[]}"#, r#"{"hooks":null}"#, r#"{"hooks":{"Stop":1}}"#] {
        project.write(FILE, broken);
        assert!(project.fails(1, "hook install claude-code").contains(FILE), "{broken}");
        assert_eq!(project.read(FILE), broken);
    }
    project.write(".opencode/plugins/convo.js", "mine");
    project.fails(1, "hook install opencode");
    project.ok("hook uninstall opencode");
    assert_eq!(project.read(".opencode/plugins/convo.js"), "mine");
}

#[test]
fn a_linked_file_keeps_its_link_and_mode() {
    let project = Project::new();
    project
        .sh("mkdir .claude; echo {} > real; chmod 600 real; ln -s ../real .claude/settings.json");
    project.ok("hook install claude-code");
    project
        .sh("test -L .claude/settings.json; grep -q convo real; ls -l real | grep -q ^-rw-------");
}

#[test]
fn with_no_agent_named_it_installs_for_those_found() {
    let project = Project::empty();
    let install = || {
        let mut command = project.command("hook install");
        Ran::of(command.env("PATH", std::path::Path::new(BINARY).parent().unwrap()), b"")
    };
    assert!(install().fails(1).contains("found no agent"));
    assert!(!project.path(".convo").exists());
    project.sh("mkdir ~/.gemini");
    assert_eq!(install().ok(), "gemini-cli: installed in .gemini/settings.json\n");
    assert!(project.path(".convo").exists());
}

#[test]
fn codex_hooks_are_untrusted_until_its_settings_say_otherwise() {
    let project = Project::new();
    assert_eq!(project.json("hook install codex")["state"], "untrusted");
    let events =
        ["user_prompt_submit", "pre_tool_use", "post_tool_use", "stop", "interrupt", "session_end"];
    let file = project.path(".codex/hooks.json");
    let table =
        |event| format!("[hooks.state.\"{}:{event}:0:0\"]\ntrusted_hash = \"x\"\n", file.display());
    project.write(project.home().join(".codex/config.toml"), events.map(table).concat());
    assert_eq!(project.json("hook status codex")["state"], "installed");
}

#[test]
fn going_back_to_the_start_leaves_the_hooks_in_place() {
    let project = tracked();
    project.ok("hook install claude-code");
    Claude::new(&project, 'a').make("a");
    project.ok("reset --hard 0");
    assert_eq!(project.json("hook status claude-code")["state"], "installed");
}

#[test]
fn nothing_is_recorded_after_uninstalling() {
    let project = tracked();
    let mut claude = Claude::new(&project, 'a');
    claude.make("a");
    project.ok("hook uninstall");
    claude.say("user", "private".into());
    claude.flush();
    assert_eq!(project.previews("").len(), 3);
}

#[test]
fn going_back_to_before_the_hooks_leaves_them_in_force() {
    let project = tracked();
    project.write(FILE, "{}");
    project.sh("mkdir .codex; echo {} > real; ln -s ../real .codex/hooks.json");
    project.ok("commit --user one");
    project.ok(&format!("hook install {ALL}"));
    let states = project.ok("hook status");
    project.write("notes.txt", "two\n");
    project.ok("commit --assistant two");
    let ran = project.run("reset --hard 1");
    assert_eq!(ran.stderr.matches("(holds convo's hooks)").count(), 4, "{ran:#?}");
    assert_eq!((project.ok("hook status"), project.read("notes.txt")), (states, "one\n".into()));
}

#[test]
fn other_changes_to_an_agents_settings_are_taken_back() {
    let project = tracked();
    project.ok("commit --user one");
    project.ok("hook install claude-code");
    project.ok("commit --user two");
    let installed = project.read(FILE);
    project.write(FILE, installed.replacen('{', r#"{"model": "m","#, 1));
    project.ok("commit --assistant three");
    project.ok("reset --hard 2");
    assert_eq!(project.read(FILE), installed);
    project.ok("reset --hard 1");
    assert!(!project.ok("status").contains("The files have moved on"));
}

#[test]
fn hooks_never_go_into_the_home_folder() {
    let project = Project::empty();
    project.sh("cd; convo init --no-files; mkdir -p app/src");
    let at = |folder: &str, arguments: &str| {
        Ran::of(project.command(arguments).current_dir(project.home().join(folder)), b"")
    };
    assert!(at("", "hook install claude-code").fails(1).contains("home folder"));
    at("app", "hook install claude-code").ok();
    project.sh("cd; test ! -e .claude; test -d app/.convo; test -f app/.claude/settings.json");
    let status = at("app/src", "hook status claude-code").ok();
    assert_eq!(status, format!("claude-code: installed in ../{FILE}\n"));
}

#[test]
fn hooks_do_not_follow_a_link_into_the_home_folder() {
    for link in ["ln -s ~/.claude .", "mkdir .claude; ln -s ~/.claude/settings.json .claude"] {
        let project = Project::new();
        project.sh(&format!("mkdir ~/.claude; echo {{}} > ~/.claude/settings.json; {link}"));
        assert!(project.fails(1, "hook install claude-code").contains("every project"));
        assert_eq!(project.sh("cat ~/.claude/settings.json"), "{}\n");
    }
}

#[test]
fn a_store_that_tracks_no_files_is_warned_of() {
    let warns = |project: Project| project.run("hook install codex").stderr.contains("no files");
    assert!(warns(Project::on_engine("sqlite")) && !warns(tracked()));
}

#[test]
fn status_and_uninstall_need_no_store() {
    let project = Project::empty();
    project.sh("convo hook install claude-code; rm -r .convo; mkdir src");
    let status = project.run("-C src hook status claude-code");
    assert!(status.stderr.contains("no store") && status.ok().contains(": installed"));
    project.ok("-C src hook uninstall");
    assert_eq!(project.sh("ls -A"), "src\n");
}

#[test]
fn a_dry_run_installs_and_removes_nothing() {
    let project = Project::empty();
    assert!(project.ok("hook install claude-code --dry-run").contains("would install"));
    assert_eq!(project.sh("ls -A"), "");
    project.ok("hook install claude-code");
    assert!(project.ok("hook uninstall claude-code --dry-run").contains("would remove"));
    assert_eq!(project.json("hook status claude-code")["state"], "installed");
}

#[test]
fn a_forced_undo_leaves_hooks_that_came_later() {
    let project = tracked();
    project.ok("commit --user one");
    project.write(FILE, "{}");
    project.sh("convo commit --user two; convo reset --hard 1; convo hook install claude-code");
    project.fails(3, "undo");
    assert!(project.run("undo --force").stderr.contains("(holds convo's hooks)"));
    assert_eq!(project.json("hook status claude-code")["state"], "installed");
    assert_eq!(project.previews(""), ["one", "two"]);
}
