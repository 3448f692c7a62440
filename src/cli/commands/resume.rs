use std::borrow::Cow;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use convo::agent::{Agent, Handover, Installation};
use convo::{Context, Error, Result};
use serde_json::json;

use crate::cli::agents::{self, MACHINE};
use crate::cli::rewriting::DryRun;
use crate::cli::shell::Shell;

#[derive(clap::Args)]
pub struct Args {
    /// The turn to go on from; its branch moves there, and the files are left alone
    #[arg(value_name = "REV", default_value = "HEAD")]
    revision: String,

    /// The agent to start [default: the one that last took part]
    #[arg(long, value_parser = agents::parser())]
    agent: Option<&'static Agent>,

    /// Write the session, and print the command instead of running it
    #[arg(long)]
    print: bool,

    #[command(flatten)]
    run: DryRun,

    /// More arguments for the agent
    #[arg(last = true, value_name = "ARG")]
    arguments: Vec<String>,
}

pub fn run(args: Args, shell: &mut Shell) -> Result<()> {
    let repo = shell.repo()?;
    let project = repo.project_and_folder()?.0.to_owned();
    let agent = args.agent.map_or_else(|| repo.view()?.last_agent(&args.revision), Ok)?;
    let dry_run = args.run.dry_run;
    if !args.print && !dry_run && !MACHINE.has_program(agent.program) {
        let cause = format!("{} is not on the PATH", agent.program);
        return Err(Error::not_found(cause).with_hint("--print shows the command instead"));
    }
    let handover = repo.resume(&args.revision, agent, &args.arguments, MACHINE, dry_run)?;
    let has_other_files = repo.view()?.files_differ_from(Some(&handover.tip))?;
    drop(repo);

    let Handover { launch, branch, tip, abandoned, prompt, repairs, .. } = &handover;
    let submitted = if prompt.is_some() { ", which it will answer" } else { "" };
    let what = format!("{branch} to {} at turn {}{submitted}", agent.name, tip.number());
    if !dry_run {
        shell.note(format_args!("Handing {what}."));
        abandoned.iter().for_each(|left| shell.note_left_behind(left));
    } else if !shell.wants_json() {
        let left = abandoned.as_ref().map(|left| format!(", and leave {left:?} behind"));
        writeln!(shell.out, "Would hand {what}{}", left.unwrap_or_default())?;
    }
    repairs.iter().for_each(|repair| shell.warn(repair));
    if has_other_files {
        shell.hint("the files differ from this turn's; `convo restore --from HEAD` brings those");
    }
    let state = agent.installation(&project, MACHINE).unwrap_or(Installation::Incomplete);
    if state != Installation::Installed {
        shell.warn(format_args!("{} is not being recorded here", agent.name));
        shell.hint_at_installation(agent, state);
    }
    let command = command_line(&launch.commands, &project)?;
    if args.print && !dry_run || shell.wants_json() {
        let json = json!({
            "agent": agent.name,
            "session": launch.session,
            "file": launch.file.as_deref().map(Path::to_string_lossy),
            "branch": branch,
            "id": tip.id,
            "turn": tip.number(),
            "prompt": prompt,
            "command": command,
            "commands": launch.commands,
            "dry_run": dry_run,
            "repairs": repairs.iter().collect::<Vec<_>>(),
        });
        shell.result(&json, &command)?;
    }
    if args.print || dry_run {
        return Ok(());
    }
    shell.out.flush()?;
    start(&launch.commands, &project)
}

/// As it would be typed here.
fn command_line(commands: &[Vec<String>], project: &Path) -> Result<String> {
    let folder = project.to_string_lossy();
    let enter = (std::env::current_dir()? != project).then(|| vec!["cd".to_owned(), folder.into()]);
    let line = |words: &Vec<String>| {
        let words = words.iter().map(|word| shlex::try_quote(word).map_err(Error::invalid));
        Ok(words.collect::<Result<Vec<Cow<str>>>>()?.join(" "))
    };
    Ok(enter.iter().chain(commands).map(line).collect::<Result<Vec<_>>>()?.join(" && "))
}

/// The agent takes this process's place, so it returns only with an error.
fn start(commands: &[Vec<String>], project: &Path) -> Result<()> {
    for (number, words) in (1..).zip(commands) {
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).current_dir(project).env("PWD", project);
        if number == commands.len() {
            return Err(command.exec()).context(&words[0]);
        }
        let status = command.stdout(io::stderr()).status().context(&words[0])?;
        if !status.success() {
            return Err(Error::io(format!("`{}` failed: {status}", words[..2].join(" "))));
        }
    }
    Ok(())
}
