//! What the commands say of coding agents, and the way in for their hooks.

use std::env;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use convo::agent::{AGENTS, Agent, Event, Installation, Machine, guarded};
use convo::object::Time;
use convo::repo::{Line, Process, STORE_FOLDER, Session};
use convo::store::LARGEST_BLOB;
use convo::{Error, Repo, Result, Settings};
use serde_json::{Value, json};

use super::confirm;
use super::render::{Safe, style};
use super::shell::{GlobalArgs, Shell};

pub const MACHINE: Machine = Machine(|name| env::var_os(name));

/// How long a hook may keep its agent waiting. What it leaves undone, the next one records.
fn patience() -> Duration {
    let seconds = env::var("CONVO_HOOK_TIMEOUT").ok().and_then(|text| text.parse().ok());
    let chosen = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    chosen.unwrap_or(Duration::from_secs(20))
}

pub fn parser() -> impl TypedValueParser<Value = &'static Agent> {
    PossibleValuesParser::new(AGENTS.iter().map(|agent| agent.name))
        .try_map(|name| Agent::named(&name))
}

/// Serves `convo hook run AGENT`, if that is the command. An agent may obey what a hook prints or exits
/// with, so this comes before anything that could do either.
pub fn answer_hook() -> bool {
    let mut words = env::args_os().skip(1);
    if !["hook", "run"].iter().all(|wanted| words.next().is_some_and(|word| word == *wanted)) {
        return false;
    }
    std::panic::set_hook(Box::new(|_| {}));
    let mut input = Vec::new();
    let _ = io::stdin().take(LARGEST_BLOB as u64).read_to_end(&mut input);
    if let Some(agent) = words.next().and_then(|name| Agent::named(name.to_str()?).ok()) {
        run_hook(agent, &input);
    }
    true
}

fn run_hook(agent: &'static Agent, input: &[u8]) {
    let Some(event) = agent.event(input).transpose() else { return };
    // An agent's working folder follows its shell, which may have left the project.
    let named = event.as_ref().ok().and_then(|event| event.folder.clone());
    let starts = [MACHINE.path("CLAUDE_PROJECT_DIR"), named, env::current_dir().ok()];
    let Some(project) = starts.into_iter().flatten().find_map(|start| project_of(&start)) else {
        return;
    };
    let folder = project.join(STORE_FOLDER);
    let outcome = guarded(patience(), move || record(agent, event?, &project));
    agent.log(&folder, Time::now(), &outcome);
}

fn project_of(start: &Path) -> Option<PathBuf> {
    let start = start.canonicalize().ok()?;
    start.ancestors().find(|folder| folder.join(STORE_FOLDER).is_dir()).map(Path::to_owned)
}

fn record(agent: &Agent, mut event: Event, project: &Path) -> Result<()> {
    let named = env::var("CONVO_AGENT_PID").ok().and_then(|id| id.parse().ok());
    event.process = Process::find(named.unwrap_or(std::os::unix::process::parent_id() as i32));
    let settings = Settings { progress: None, ..Shell::new(GlobalArgs::default()).settings()? };
    Repo::discover(project, settings)?.record(agent, event, MACHINE)
}

fn state(session: &Session) -> &'static str {
    match session {
        _ if !session.calls.is_empty() => "calling",
        Session { is_busy: true, .. } => "working",
        _ => "idle",
    }
}

/// The keys of `status` that tell of agents.
pub fn to_json(repo: &Repo) -> Value {
    let live = |one: &Session| json!({"agent": one.agent, "session": one.id, "branch": one.branch, "state": state(one)});
    let live: Value = repo.roster().live().into_iter().map(live).collect();
    json!({"agents": live, "hook_failures": repo.hook_failures()})
}

impl Shell {
    /// The live agents, and those whose recording is failing.
    pub fn write_agents(&mut self, repo: &Repo) -> Result<()> {
        let roster = repo.roster();
        for (number, session) in roster.live().into_iter().enumerate() {
            let heading = if number == 0 { "\nLive agents:\n" } else { "" };
            let branch = self.out.palette.paint(style::NAME, &session.branch);
            writeln!(self.out, "{heading}    {} on {branch} ({})", session.agent, state(session))?;
        }
        self.write_hook_failures(repo)
    }

    pub fn write_hook_failures(&mut self, repo: &Repo) -> Result<()> {
        repo.hook_failures().iter().try_for_each(|failure| {
            let heading = format!("Recording {} failed", failure.agent);
            let heading = self.out.palette.paint(style::ERROR, heading);
            let (cause, log) = (Safe::line(&failure.cause), Safe::line(&failure.log));
            writeln!(
                self.out,
                "\n{heading} at {}:\n    {cause}\n    (logged in {log})",
                failure.time
            )
        })
    }

    /// The branch of the live agent that the user picks.
    pub fn ask_which_agent(&self, repo: &Repo) -> Result<String> {
        let (roster, view) = (repo.roster(), repo.view()?);
        let (live, mut question) = (roster.live(), "Several agents are live here:".to_owned());
        for (number, Session { branch, .. }) in (1..).zip(&live) {
            let tip = view.tip_of(&Line::Branch(branch.clone()))?;
            let preview = tip.map(|tip| tip.summary.preview).unwrap_or_default();
            question += &format!("\n    {number}  {branch}  {preview}");
        }
        self.note(question);
        let answer = confirm::answer(repo, &format!("Which one? [1-{}] ", live.len()))?;
        let chosen =
            answer.parse::<usize>().ok().and_then(|number| live.get(number.checked_sub(1)?));
        Ok(chosen
            .ok_or_else(|| Error::invalid("none was picked, so nothing was changed"))?
            .branch
            .clone())
    }

    /// Says what remains to be done before an agent is recorded.
    pub fn hint_at_installation(&self, Agent { name, program, .. }: &Agent, state: Installation) {
        match state {
            Installation::NotInstalled | Installation::Incomplete => {
                self.hint(format_args!("`convo hook install {name}` sees to that"));
            }
            Installation::Untrusted => self.hint(format_args!(
                "nothing is recorded until you start `{program}` here, and trust the folder and its hooks"
            )),
            Installation::Installed => {}
        }
    }

    pub fn hint_at_resume(&self, repo: &Repo, line: &Line) -> Result<()> {
        if let Some(agent) = repo.outdated_agent(line)? {
            let branch =
                if repo.view()?.head()? == *line { String::new() } else { format!(" {line}") };
            self.hint(format_args!(
                "{agent} still has the old history; `convo resume{branch}` starts it on this one"
            ));
        }
        Ok(())
    }
}
