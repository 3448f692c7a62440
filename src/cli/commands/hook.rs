use std::env;
use std::path::Path;
use std::process::ExitCode;

use convo::agent::{AGENTS, Agent, Hooks, Installation, known_agents};
use convo::{Error, ErrorKind, Repo, Result};
use serde_json::json;

use crate::cli::agents::{self, MACHINE};
use crate::cli::rewriting::DryRun;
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
    Install(Change),
    /// Take them out again [default: for every agent]
    Uninstall(Change),
    /// Show which agents are recorded here
    Status(Which),
}

#[derive(clap::Args)]
struct Which {
    /// The agents that are meant
    #[arg(value_name = "AGENT", value_parser = agents::parser())]
    agents: Vec<&'static Agent>,
}

#[derive(clap::Args)]
struct Change {
    #[command(flatten)]
    which: Which,

    #[command(flatten)]
    run: DryRun,
}

pub fn run(Args { action }: Args, shell: &mut Shell) -> Result<()> {
    let repo = match shell.repo() {
        Err(error) if error.kind() == ErrorKind::NotFound && shell.store().is_none() => None,
        repo => Some(repo?),
    };
    let (which, dry_run) = match &action {
        Action::Install(change) | Action::Uninstall(change) => (&change.which, change.run.dry_run),
        Action::Status(which) => (which, false),
    };
    let is_install = matches!(action, Action::Install(_));
    let locate = if is_install { Hooks::to_install } else { Hooks::find };
    let mut hooks = locate(&env::current_dir()?, repo, MACHINE)?;
    let is_meant = |agent: &&Agent| match action {
        _ if !which.agents.is_empty() => which.agents.iter().any(|named| named.name == agent.name),
        Action::Install(_) => agent.is_found(&hooks.project, MACHINE),
        _ => true,
    };
    let agents: Vec<&Agent> = AGENTS.iter().filter(is_meant).collect();
    if agents.is_empty() {
        let hint = format!("name one, as in `convo hook install codex`: {}", known_agents());
        return Err(Error::not_found("found no agent on this machine").with_hint(hint));
    }
    match hooks.repo {
        None if is_install && dry_run => {
            shell.note(format_args!("Would make a convo store in {}.", hooks.project.display()));
        }
        None if is_install => hooks.repo = Some(make_store(&hooks.project, shell)?),
        _ => {}
    }
    let mut is_recording = false;
    for agent in agents {
        match act(&action, dry_run, agent, &hooks, shell) {
            Ok(state) => is_recording |= state != Installation::NotInstalled,
            Err(error) => {
                shell.report(&error);
                shell.exit_code = ExitCode::FAILURE;
            }
        }
    }
    if is_recording && !dry_run {
        warn_of_gaps(&hooks, shell)?;
    }
    match (action, &hooks.repo) {
        (Action::Status(_), Some(repo)) if !shell.wants_json() => shell.write_hook_failures(repo),
        _ => Ok(()),
    }
}

/// Says what would keep installed hooks from recording everything.
fn warn_of_gaps(hooks: &Hooks, shell: &Shell) -> Result<()> {
    match &hooks.repo {
        None => {
            shell.warn("this project has no store to record into");
            shell.hint("`convo hook install` makes one");
        }
        Some(repo) if !repo.view()?.tracks_files()? => {
            shell.warn("this store tracks no files, so turns are recorded without them");
            shell.hint("`convo config files.track true` changes that");
        }
        Some(_) => {}
    }
    if !MACHINE.has_program("convo") {
        shell.warn("the hooks record nothing until convo is on the PATH");
        if let Some(folder) = env::current_exe()?.parent() {
            shell.hint(format_args!("add {} to it", folder.display()));
        }
    }
    Ok(())
}

fn make_store(project: &Path, shell: &Shell) -> Result<Repo> {
    let (repo, captured) =
        super::init::create_tracking(project, Default::default(), shell.settings()?)?;
    shell.note(format_args!(
        "Made a convo store in {}, with a snapshot of the files.",
        project.display()
    ));
    shell.report_not_captured(&captured.not_captured);
    Ok(repo)
}

fn act(
    action: &Action,
    dry_run: bool,
    agent: &Agent,
    hooks: &Hooks,
    shell: &mut Shell,
) -> Result<Installation> {
    let has_changed = match action {
        Action::Install(_) => hooks.install(agent, dry_run)?,
        Action::Uninstall(_) => hooks.uninstall(agent, dry_run)?,
        Action::Status(_) => false,
    };
    let depth = env::current_dir()?.ancestors().position(|folder| folder == hooks.project);
    let (name, file) = (agent.name, "../".repeat(depth.unwrap_or(0)) + agent.settings_file);
    let state = agent.installation(&hooks.project, MACHINE)?;
    let text = match (state, action) {
        (_, Action::Install(_)) if dry_run && has_changed => format!("would install in {file}"),
        _ if dry_run && has_changed => format!("would remove from {file}"),
        (Installation::NotInstalled, _) if has_changed => format!("removed from {file}"),
        (Installation::NotInstalled, _) => "not installed".to_owned(),
        (Installation::Incomplete, _) => format!("incomplete or out of date in {file}"),
        (Installation::Untrusted, _) => format!("installed in {file}, but not trusted yet"),
        (_, Action::Install(_)) if !has_changed => format!("already installed in {file}"),
        _ => format!("installed in {file}"),
    };
    let failure =
        hooks.repo.iter().flat_map(Repo::hook_failures).find(|failure| failure.agent == name);
    let json = json!({
        "agent": name,
        "state": state,
        "file": file,
        "changed": has_changed,
        "dry_run": dry_run,
        "failure": failure,
    });
    shell.result(&json, format_args!("{name}: {text}"))?;
    hooks.repo.iter().for_each(Repo::release);
    shell.out.flush()?;
    if state != Installation::NotInstalled && !dry_run {
        shell.hint_at_installation(agent, state);
    }
    Ok(state)
}
