//! `resume`: writes a history as a new session of an agent, whose later turns go on the same branch.
//!
//! The agent's own files are only ever added to, so its old session is there as it was.

use std::fs;
use std::path::PathBuf;

use super::draft::{self, Draft, Lines};
use super::ledger::typed_prompt;
use super::{AGENTS, Agent, Machine, known_agents};
use crate::format::write::{Line as Said, RepairKind, Repairs, Transcript};
use crate::format::{self, claude_code};
use crate::history::ExportOptions;
use crate::object::{EntryKind, Record, Role};
use crate::repo::{Line, Purpose, Session};
use crate::store::StoredCommit;
use crate::{Error, Repo, Result, View};

/// How to start an agent on a session.
#[derive(Clone, Debug)]
pub struct Launch {
    pub session: String,
    /// The session's transcript. An agent that is given no history makes that itself.
    pub file: Option<PathBuf>,
    /// Programs with their arguments, to run in the project's folder. The last is the agent at work.
    pub commands: Vec<Vec<String>>,
}

/// A session that is ready to start.
#[derive(Clone, Debug)]
pub struct Handover {
    pub launch: Launch,
    pub branch: String,
    pub tip: StoredCommit,
    /// The branch's old tip, if it had to leave that.
    pub abandoned: Option<StoredCommit>,
    /// The last turn, if it is a prompt with no reply. The command submits it.
    pub prompt: Option<String>,
    /// What could not be carried as it was.
    pub repairs: Repairs,
}

impl View<'_> {
    /// The agent that last took part in the conversation at `revision`.
    pub fn last_agent(&self, revision: &str) -> Result<&'static Agent> {
        let tip = self.resumable(revision)?;
        for commit in self.store().ancestors(Some(tip)) {
            let entries = self.store().get(commit?.turn_id()?)?.entries;
            let wrote = |agent: &&Agent| entries.iter().any(|entry| entry.format == agent.name);
            if let Some(agent) = AGENTS.iter().find(wrote) {
                return Ok(agent);
            }
        }
        let hint = format!("name one with --agent: {}", known_agents());
        Err(Error::invalid("no agent took part in this conversation").with_hint(hint))
    }

    fn resumable(&self, revision: &str) -> Result<StoredCommit> {
        self.resolve(revision)?.ok_or_else(|| {
            Error::not_found("there is no turn to resume from")
                .with_hint("start the agent as usual for a new conversation")
        })
    }

    /// The branch on which a turn goes on: the current one if it holds the turn, or one that ends there.
    fn home_of(&self, turn: &StoredCommit) -> Result<Option<String>> {
        match self.line().branch() {
            Some(name) if self.store().is_ancestor(turn, self.tip()?.as_ref())? => {
                Ok(Some(name.to_owned()))
            }
            _ => Ok(self.names().at(turn.id)?.branches.into_iter().next()),
        }
    }
}

impl Repo {
    /// Writes the conversation at `revision` as a new session, and makes its branch stand there and be
    /// the current one. A turn that is on no branch gets one. `arguments` are for the agent. A dry run
    /// writes and moves nothing.
    pub fn resume(
        &self,
        revision: &str,
        agent: &'static Agent,
        arguments: &[String],
        machine: Machine,
        dry_run: bool,
    ) -> Result<Handover> {
        let (project, _) = self.project_and_folder()?;
        let lock = self.lock_roster()?;
        let view = self.view()?;
        let (tip, named) = (view.resumable(revision)?, view.branch_in(revision)?);
        let branch = named.map_or_else(|| view.home_of(&tip), |name| Ok(Some(name.to_owned())))?;
        let (mut turns, mut repairs) =
            (view.store().turns_after(0, Some(&tip))?, Repairs::default());
        let mut transcript = view.export(Some(&tip), ExportOptions::default())?.transcript;
        drop_foreign_instructions(&mut transcript, agent, &mut repairs);
        let prompt = unanswered_prompt(&view.store().records(&tip)?);
        if prompt.is_some() {
            turns.pop();
            hold_back(&mut transcript, tip.number(), &mut repairs);
        } else if transcript.lines.is_empty() {
            return Err(Error::invalid(
                "this conversation has no message that an agent could take",
            ));
        }
        let title = view.store().turn_number(Some(&tip), 1)?.map(|first| first.summary.preview);
        let mut draft = Draft {
            store: view.store(),
            turns: &turns,
            transcript: &transcript,
            prompt: prompt.as_deref(),
            arguments,
            project,
            home: (agent.home)(machine)?,
            machine,
            now: self.now(),
            title: title.as_deref().unwrap_or_default(),
            repairs,
            lines: Lines::default(),
            others: Vec::new(),
        };
        let launch = (agent.write)(&mut draft)?;
        let mut session = Session { tip: Some(tip.id), ..Session::of(agent, &launch.session) };
        session.branch = branch.unwrap_or(session.branch);

        let marks: Vec<_> = turns.iter().map(|t| (draft.lines.end_of(t.number()), t.id)).collect();
        let Draft { lines, mut others, repairs, .. } = draft;
        others.extend(launch.file.clone().map(|file| (file, lines.text)));
        let history = launch.file.as_ref().filter(|_| !transcript.lines.is_empty());
        let (repo, line) = (
            named.map_or(self.clone(), |name| self.on(name)),
            Line::Branch(session.branch.clone()),
        );
        let command = format!("resume turn {} in {}", tip.number(), agent.name);
        let abandoned = creating(if dry_run { &[] } else { &others }, || {
            repo.transact_unless(dry_run, &command, |tx| {
                // With nothing moved there is nothing to undo, and `undo` should find the reset before it.
                if tx.tip_id(&line)? == Some(tip.id) {
                    tx.set_purpose(Purpose::Recording);
                }
                let abandoned = tx.move_line(&line, Some(&tip))?;
                if let Some(file) = history.filter(|_| !dry_run) {
                    tx.adopt(file, agent.reader(), &session.branch, &marks)?;
                }
                if prompt.is_some() {
                    tx.await_prompt(agent.reader(), &session.id, &session.branch, &tip)?;
                }
                tx.switch(line.clone(), Some(tip.clone()))?;
                Ok(abandoned)
            })
        })?;
        let (mut roster, branch) = (self.roster(), session.branch.clone());
        if !dry_run {
            roster.sessions.push(session);
            lock.save(&roster)?;
        }
        Ok(Handover { launch, branch, tip, abandoned, prompt, repairs })
    }
}

/// Makes files for `work`, and takes them away if it fails.
fn creating<T>(files: &[(PathBuf, String)], work: impl FnOnce() -> Result<T>) -> Result<T> {
    let Some(((path, text), rest)) = files.split_first() else { return work() };
    draft::create(path, text)?;
    creating(rest, work).inspect_err(|_| drop(fs::remove_file(path)))
}

fn unanswered_prompt(records: &[Record]) -> Option<String> {
    let is_more = |record: &Record| {
        matches!(record.kind, EntryKind::Compaction { .. })
            || matches!(record.kind.role(), Some(Role::Assistant | Role::Tool))
    };
    let prompt = typed_prompt(records).filter(|_| !records.iter().any(is_more));
    prompt.filter(|text| !text.trim().is_empty() && !claude_code::is_command(text))
}

/// Takes out the turn that will be submitted as a prompt, which carries only its text.
fn hold_back(transcript: &mut Transcript, turn: u64, repairs: &mut Repairs) {
    let unsent = transcript.lines.extract_if(.., |line| line.turn == turn);
    for message in unsent.flat_map(|line| format::view(&line.record)) {
        for part in message.parts.iter().filter(|part| part.is_media()) {
            repairs.note(RepairKind::UnsupportedPart, turn, &part.placeholder());
        }
    }
}

/// An agent brings its own system prompt and its own account of the project. What another told its model
/// is left out, and signatures that were made elsewhere are void.
fn drop_foreign_instructions(transcript: &mut Transcript, agent: &Agent, repairs: &mut Repairs) {
    let (mut spoken_in, mut displaced) = (0, false);
    transcript.lines.retain_mut(|Said { record, turn, displaced: is_void, .. }| {
        let is_own = record.format == agent.messages || record.format == agent.name;
        let leads = record.kind.is_injected() && spoken_in != *turn;
        let is_instruction = leads || record.kind.role() == Some(Role::System);
        if !is_instruction {
            spoken_in = *turn;
        } else if !is_own {
            repairs.note(RepairKind::Instructions, *turn, "");
            displaced = true;
        }
        *is_void |= displaced || !is_own;
        is_own || !is_instruction
    });
}
