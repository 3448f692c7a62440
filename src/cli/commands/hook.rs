use std::env;
use std::path::Path;
use std::process::ExitCode;

use convo::agent::{AGENTS, Agent, Installation, known_agents};
use convo::{Error, ErrorKind, Repo, Result};
use serde_json::json;

use crate::cli::agents::{self, MACHINE};
use crate::cli::render::Safe;
use crate::cli::shell::Shell;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

// `hook run AGENT`, which the hooks call, is served before any arguments are parsed.
#[derive(clap::Subcommand)]
enum Action {
    /// Add convo's hooks to the project's settings [default: for each agent found]
    Install(Which),
    /// Take them out again [default: for every agent]
    Uninstall(Which),
    /// Show which agents are recorded here
    Status(Which),
}

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
struct Which {
    #[arg(value_name = "AGENT", value_parser = agents::parser())]
    agents: Vec<&'static Agent>,
}

pub fn run(Args { action }: Args, shell: &mut Shell) -> Result<()> {
    let repo = match shell.repo() {
        Err(error)
            if error.kind() == ErrorKind::NotFound
                && shell.store().is_none()
                && matches!(action, Action::Install(_)) =>
        {
            None
        }
        repo => Some(repo?),
    };
    let here = env::current_dir()?;
    let project = repo.as_ref().and_then(Repo::project).unwrap_or(&here);
    let (Action::Install(which) | Action::Uninstall(which) | Action::Status(which)) = &action;
    let is_meant = |agent: &&Agent| match action {
        _ if !which.agents.is_empty() => which.agents.iter().any(|named| named.name == agent.name),
        Action::Install(_) => agent.is_found(project, MACHINE),
        _ => true,
    };
    let agents: Vec<&Agent> = AGENTS.iter().filter(is_meant).collect();
    if agents.is_empty() {
        let hint = format!("name one, as in `convo hook install codex`: {}", known_agents());
        return Err(Error::not_found("found no agent on this machine").with_hint(hint));
    }
    let repo = repo.map_or_else(|| make_store(&here, shell), Ok)?;
    let mut is_recording = false;
    for agent in agents {
        match act(&action, agent, &repo, shell) {
            Ok(state) => is_recording |= state != Installation::NotInstalled,
            Err(error) => {
                shell.report(&error);
                shell.exit_code = ExitCode::FAILURE;
            }
        }
    }
    if is_recording && !MACHINE.has_program("convo") {
        shell.warn("the hooks record nothing until convo is on the PATH");
        if let Some(folder) = env::current_exe()?.parent() {
            shell.hint(format_args!("add {} to it", folder.display()));
        }
    }
    match action {
        Action::Status(_) if !shell.wants_json() => shell.write_hook_failures(&repo),
        _ => Ok(()),
    }
}

fn make_store(project: &Path, shell: &Shell) -> Result<Repo> {
    let (repo, captured) = Repo::create_tracking(project, Default::default(), shell.settings()?)?;
    shell.note(format_args!(
        "Made a convo store in {}, with a snapshot of the files.",
        project.display()
    ));
    shell.report_not_captured(&captured.not_captured);
    Ok(repo)
}

fn act(action: &Action, agent: &Agent, repo: &Repo, shell: &mut Shell) -> Result<Installation> {
    let has_changed = match action {
        Action::Install(_) => repo.install_hooks(agent)?,
        Action::Uninstall(_) => repo.uninstall_hooks(agent)?,
        Action::Status(_) => false,
    };
    let (name, file) = (agent.name, Safe::line(agent.settings_file));
    let state = agent.installation(repo.project_and_folder()?.0, MACHINE)?;
    let text = match (state, action) {
        (Installation::NotInstalled, _) if has_changed => format!("removed from {file}"),
        (Installation::NotInstalled, _) => "not installed".to_owned(),
        (Installation::Incomplete, _) => format!("incomplete or out of date in {file}"),
        (Installation::Untrusted, _) => format!("installed in {file}, but not trusted yet"),
        (_, Action::Install(_)) if !has_changed => format!("already installed in {file}"),
        _ => format!("installed in {file}"),
    };
    let failure = repo.hook_failures().into_iter().find(|failure| failure.agent == name);
    let json = json!({
        "agent": name,
        "state": state,
        "file": agent.settings_file,
        "changed": has_changed,
        "failure": failure,
    });
    shell.result(&json, format_args!("{name}: {text}"))?;
    repo.release();
    shell.out.flush()?;
    match state {
        Installation::Incomplete => {
            shell.hint(format_args!("`convo hook install {name}` mends it"))
        }
        Installation::Untrusted => shell.hint(format_args!(
            "nothing is recorded until you start `{}` here, and trust the folder and its hooks",
            agent.program
        )),
        _ => {}
    }
    Ok(state)
}
