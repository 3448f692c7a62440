//! `export`: what the model would see at a turn, ready for a writer.

use foldhash::HashSet;

use super::context;
use crate::format::write::{Line, Target, Transcript};
use crate::format::{self, Format, Provider};
use crate::message::{self, Message};
use crate::object::{EntryKind, Facts, Record, Role};
use crate::store::StoredCommit;
use crate::{Error, Result, View, repo};

/// What to take of a conversation.
#[derive(Clone, Debug, Default)]
pub struct ExportOptions {
    /// Every turn, also those that a compaction replaced.
    pub full: bool,
    /// For a provider, a whole request with the tools and settings in force.
    pub request: bool,
    /// Records to add as a last turn, such as a branch's queue.
    pub queued: Vec<Record>,
    /// Only the messages on this channel.
    pub channel: Option<String>,
    /// Leave out the oldest turns until the estimate is within this. The system prompt stays.
    pub max_tokens: Option<u64>,
}

/// A conversation, ready for [`Target::write`].
#[derive(Clone, Debug)]
pub struct Export {
    pub transcript: Transcript,
    /// The provider format of the conversation's source.
    pub default_target: &'static Target,
    /// How many turns `max_tokens` left out.
    pub turns_cut: usize,
}

impl Export {
    /// What `options` take of a conversation's records. It has no title and no state.
    pub(super) fn of(mut lines: Vec<Line>, options: &ExportOptions) -> Result<Self> {
        let default_target = Target::of(source_provider(&lines));
        let setup = lines.iter().rfind(|line| line.record.kind == EntryKind::Setup);
        let setup = setup.map(|line| line.record.clone());
        lines.retain(|line| !matches!(line.record.kind, EntryKind::Setup | EntryKind::Note));
        if lines.iter().any(is_compaction) {
            lines = if options.full { without_repeats(lines) } else { compacted(lines) };
        }
        if let Some(channel) = &options.channel {
            keep_channel(&mut lines, channel);
        }
        let turns_cut = options.max_tokens.map_or(Ok(0), |limit| fit(&mut lines, limit))?;
        let transcript =
            Transcript { lines, setup, as_request: options.request, ..Transcript::default() };
        Ok(Self { transcript, default_target, turns_cut })
    }
}

impl View<'_> {
    /// The conversation that ends at `tip`.
    pub fn export(&self, tip: Option<&StoredCommit>, mut options: ExportOptions) -> Result<Export> {
        let lines = self.lines(tip, std::mem::take(&mut options.queued))?;
        let mut export = Export::of(lines, &options)?;
        export.transcript.state = self.state(tip)?;
        Ok(export)
    }

    /// The conversation at a revision, titled after it. With `queued`, its branch's queue comes last.
    pub fn export_named(
        &self,
        revision: &str,
        queued: bool,
        mut options: ExportOptions,
    ) -> Result<Export> {
        let (tip, line) = (self.resolve(revision)?, self.line_named(revision)?);
        if queued {
            let not_one =
                || Error::usage(format!("only a branch has a queue, and {revision} is a turn"));
            options.queued =
                self.queue(line.as_ref().ok_or_else(not_one)?)?.records(self.store())?;
        }
        let mut export = self.export(tip.as_ref(), options)?;
        export.transcript.title = line.map_or(revision.to_owned(), |line| line.to_string());
        Ok(export)
    }

    /// The branch that a revision names, if it names one and not just a turn.
    pub fn line_named(&self, revision: &str) -> Result<Option<repo::Line>> {
        if revision == "HEAD" {
            self.check_line()?;
            return Ok(Some(self.line().clone()));
        }
        Ok(self.branch_named(revision)?.map(|name| repo::Line::Branch(name.to_owned())))
    }

    /// Every record. Those of a turn that a rewrite put after another context are displaced. A turn
    /// made since is not: it was signed over an export that already left their thinking out.
    pub(super) fn lines(
        &self,
        tip: Option<&StoredCommit>,
        queued: Vec<Record>,
    ) -> Result<Vec<Line>> {
        let last_turn = tip.map_or(0, StoredCommit::number);
        let mut lines = Vec::with_capacity(last_turn as usize * 3 / 2);
        // The rewritten turns, with the context that each was made in.
        let mut rewritten = Vec::new();
        let store = self.store();
        let read = store.each_turn_of(tip, |commit| {
            let Facts { time, rewrite, .. } = &commit.facts;
            let made_in = rewrite.as_ref().and_then(|rewrite| rewrite.context);
            Ok((commit.number(), *time, made_in, store.records(commit)?))
        });
        for (turn, time, made_in, records) in read? {
            let line = |record| Line { record, turn, time, displaced: false };
            lines.extend(records.into_iter().map(line));
            rewritten.extend(made_in.map(|made_in| (turn, made_in)));
        }
        let (mut seen, mut hashed, mut displaced) = (context::EMPTY, 0, false);
        for (turn, made_in) in rewritten {
            let start = lines.partition_point(|line| line.turn < turn);
            for line in &lines[std::mem::replace(&mut hashed, start)..start] {
                seen = context::after(seen, std::slice::from_ref(&line.record));
            }
            let own = lines[start..].iter_mut().take_while(|line| line.turn == turn);
            own.for_each(|line| line.displaced = seen != made_in);
            displaced |= seen != made_in;
        }
        // A purge changes a message under its old id, and with it the context of all that follows.
        if let Some(first) = self.purged().first_cleaned(lines.iter().map(|line| &line.record)) {
            lines[first..].iter_mut().for_each(|line| line.displaced = true);
        }
        let turn = last_turn + 1;
        lines.extend(queued.into_iter().map(|record| Line { record, turn, time: None, displaced }));
        Ok(lines)
    }
}

/// Text from the command line is stored as `openai`, so any other format up to the first reply wins.
fn source_provider(lines: &[Line]) -> Provider {
    let first_reply = lines.iter().position(|line| has_role(line, Role::Assistant));
    let opening = lines.iter().take(first_reply.map_or(usize::MAX, |at| at + 1));
    let mut providers =
        opening.filter_map(|line| Some(Format::named(&line.record.format)?.provider));
    providers.find(|provider| *provider != Provider::OpenAi).unwrap_or(Provider::OpenAi)
}

fn has_role(line: &Line, role: Role) -> bool {
    line.record.kind.role() == Some(role)
}

fn is_compaction(line: &Line) -> bool {
    matches!(line.record.kind, EntryKind::Compaction { .. })
}

fn system_prompt_length(lines: &[Line]) -> usize {
    lines.iter().take_while(|line| has_role(line, Role::System)).count()
}

/// The system prompt, the last compaction, what it kept, and all that came after it.
fn compacted(mut lines: Vec<Line>) -> Vec<Line> {
    let at = lines.iter().rposition(is_compaction).expect("the caller found a compaction");
    let later = lines.split_off(at + 1);
    let compaction = lines.pop().expect("it ends with the compaction");
    let EntryKind::Compaction { kept } = compaction.record.kind else { unreachable!() };
    lines.retain(|line| !is_compaction(line));
    // An application's list of messages has its system prompt in it, if it still has one.
    let is_whole = compaction.record.format == format::burr::FORMAT.name;
    let system = if is_whole { 0 } else { system_prompt_length(&lines) };
    let first_kept = lines.len().saturating_sub(kept as usize).max(system);
    let mut kept = lines.split_off(first_kept);
    kept.iter_mut().for_each(|line| line.displaced = true);
    let replacement = format::view(&compaction.record);
    lines.truncate(system);
    lines.retain(|line| !format::view(&line.record).iter().all(|one| replacement.contains(one)));
    lines.into_iter().chain([compaction]).chain(kept).chain(later).collect()
}

/// Every line, but of a compaction that repeats earlier messages only its new text.
fn without_repeats(lines: Vec<Line>) -> Vec<Line> {
    let (mut said, mut displaced) = (HashSet::default(), false);
    let mut all = Vec::with_capacity(lines.len());
    for line in lines {
        // What follows a compaction was made without the turns before it.
        displaced |= line.displaced || is_compaction(&line);
        let messages = format::view(&line.record);
        let count = messages.len();
        let new: Vec<Message> =
            messages.into_iter().filter(|one| said.insert(one.prose())).collect();
        if is_compaction(&line) && new.len() < count {
            let texts = new.iter().map(|one| Message::text(one.role, one.prose()));
            let records =
                texts.filter(|one| !one.prose().is_empty()).flat_map(|one| format::compose(&one));
            all.extend(records.map(|record| Line { record, displaced, ..line }));
        } else {
            all.push(Line { displaced, ..line });
        }
    }
    all
}

/// A result that names no channel stays with the reply that called for it.
fn keep_channel(lines: &mut Vec<Line>, channel: &str) {
    let (mut kept, mut displaced) = (false, false);
    lines.retain_mut(|line| {
        let own = line.record.kind.channel();
        kept = own == Some(channel) || kept && own.is_none() && has_role(line, Role::Tool);
        displaced |= !kept;
        line.displaced |= displaced;
        kept
    });
}

/// Cuts the oldest turns after the system prompt until the rest is within `limit`, and returns how
/// many it cut. The rest opens with a prompt if any prompt is within reach.
fn fit(lines: &mut Vec<Line>, limit: u64) -> Result<usize> {
    let tokens = |lines: &[Line]| -> u64 {
        let messages = lines.iter().flat_map(|line| format::view(&line.record));
        messages.map(|one| message::estimate_tokens(&one)).sum()
    };
    let system = system_prompt_length(lines);
    let one_turn = |last: &Line, next: &Line| last.turn == next.turn || has_role(next, Role::Tool);
    let turns: Vec<&[Line]> = lines[system..].chunk_by(one_turn).collect();
    let mut total = tokens(&lines[..system]);
    let fits = |turn: &&&[Line]| {
        total += tokens(turn);
        total <= limit
    };
    let fitting = turns.iter().rev().take_while(fits).count();
    if fitting == 0 && total > limit {
        let cause = format!(
            "the system prompt and the last turn alone take about {total} tokens, more than {limit}"
        );
        return Err(
            Error::invalid(cause).with_hint("raise --max-tokens, or export an earlier turn")
        );
    }
    let mut cut = turns.len() - fitting;
    if cut > 0 {
        let is_prompt = |turn: &&[Line]| turn.iter().any(|line| has_role(line, Role::User));
        cut += turns[cut..].iter().position(is_prompt).unwrap_or(0);
        let lines_cut: usize = turns[..cut].iter().map(|turn| turn.len()).sum();
        lines.drain(system..system + lines_cut);
        lines.iter_mut().for_each(|line| line.displaced = true);
    }
    Ok(cut)
}
