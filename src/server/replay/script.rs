//! A conversation cut into its replies, each with the context that it was given in.

use super::Departure;
use super::wire::Request;
use crate::format::json::Json;
use crate::format::write::{Line, Target, Transcript};
use crate::format::{self, Format, Outline, Provider};
use crate::history::Stretch;
use crate::message::{Call, CallResult, Message, OpenCalls, Part, Usage};
use crate::object::{Record, Role, Time};
use crate::store::StoredCommit;
use crate::{Result, View};

pub struct Script {
    /// Every turn, oldest first.
    pub turns: Vec<StoredCommit>,
    pub replies: Vec<Reply>,
    /// One for each stretch between compactions.
    pub scenes: Vec<Scene>,
    /// Many records lack the system prompt that their requests had.
    has_system_prompt: bool,
}

#[derive(Default)]
pub struct Scene {
    pub outline: Outline,
    messages: Vec<Message>,
    transcript: Transcript,
}

/// All that the model gave for one request.
pub struct Reply {
    pub turn: u64,
    pub time: Option<Time>,
    pub scene: usize,
    /// How much of the scene's outline is its context.
    pub context_length: usize,
    /// Where it starts and ends among the scene's messages.
    start: usize,
    end: usize,
    pub said: Message,
    /// The records of `said`. None if one of them also holds something else.
    records: Vec<Record>,
    pub exchanges: Vec<Exchange>,
    pub usage: Option<Usage>,
}

pub struct Exchange {
    pub call: Call,
    pub result: Option<CallResult>,
}

impl Script {
    pub fn read(view: &View, tip: &StoredCommit) -> Result<Self> {
        let turns = view.store().turns_after(0, Some(tip))?;
        let mut script =
            Self { turns, replies: Vec::new(), scenes: Vec::new(), has_system_prompt: false };
        view.stretches(tip)?.into_iter().for_each(|stretch| script.add(stretch));
        let mut opening = script.scenes[0].messages.iter().take_while(|one| !is_reply(one));
        script.has_system_prompt = opening.any(|message| message.role == Role::System);
        Ok(script)
    }

    /// The outline of what a reply answered.
    pub fn context(&self, reply: &Reply) -> &str {
        &self.scenes[reply.scene].outline.text()[..reply.context_length]
    }

    /// The reply to this context. Of several, it is the first from `next` on.
    pub fn reply_to(&self, asked: &Outline, next: usize) -> Option<usize> {
        let mut order = (next..self.replies.len()).chain((0..next).rev());
        order.find(|&index| self.context(&self.replies[index]) == asked.text())
    }

    /// The reply to a context that was sent as an export has it, with the repairs for this provider.
    pub fn reply_to_export(&self, provider: Provider, asked: &[Message]) -> Option<usize> {
        let outline = Outline::of(asked);
        let (index, scene) = self.scenes.iter().enumerate().find(|(_, scene)| {
            let request = Transcript { as_request: true, ..scene.transcript.clone() };
            let written = Target::of(provider).write(&request).text;
            Request::read(provider, &written).is_ok_and(|Request { system, messages, .. }| {
                let whole = Outline::of(&[system, messages].concat());
                let rest = whole.text().strip_prefix(outline.text());
                rest.is_some_and(|rest| rest.starts_with(Outline::REPLY))
            })
        })?;
        // Repairs move and add messages, but leave what the model said, so that gives the place.
        let (heard, mut said): (usize, usize) = (asked.iter().map(words_and_calls).sum(), 0);
        let at = scene.messages.iter().position(|message| {
            said += words_and_calls(message);
            said > heard
        })?;
        let holds = |reply: &Reply| reply.scene == index && (reply.start..reply.end).contains(&at);
        self.replies.iter().position(holds)
    }

    /// The messages of a request that can be compared with the record, after those that it refers to.
    pub fn context_of(&self, request: &Request) -> Result<Vec<Message>, Departure> {
        let mut messages = request.system.clone();
        if let Some(id) = &request.follows {
            let earlier = super::wire::number_of_response(id).and_then(|n| self.replies.get(n));
            let unknown = || Departure::new(None, format!("no response had the id {id:?}"));
            let earlier = earlier.ok_or_else(unknown)?;
            let history = &self.scenes[earlier.scene].messages[..earlier.end];
            // Instructions are sent anew with each request.
            let is_repeated = !messages.is_empty() && history[0].role == Role::System;
            messages.extend_from_slice(&history[usize::from(is_repeated)..]);
        }
        messages.extend_from_slice(&request.messages);
        let mut is_opening = !self.has_system_prompt;
        messages.retain(|message| {
            is_opening &= !is_reply(message);
            !(is_opening && message.role == Role::System)
        });
        Ok(messages)
    }

    fn add(&mut self, Stretch { transcript, inherited }: Stretch) {
        let (first_reply, mut scene) = (self.replies.len(), Scene::default());
        for (position, line) in transcript.lines.iter().enumerate() {
            let messages = format::view(&line.record);
            let is_all_reply = messages.iter().all(is_reply);
            for (index, message) in messages.into_iter().enumerate() {
                let at = scene.messages.len();
                if is_reply(&message) && position >= inherited && line.record.kind.role().is_some()
                {
                    let last = self.replies[first_reply..].last();
                    if last.is_none_or(|last| (last.turn, last.end) != (line.turn, at)) {
                        self.replies.push(self.reply_at(line, at));
                    }
                    let reply = self.replies.last_mut().expect("there was one, or it was made");
                    let is_whole = reply.said.parts.is_empty() || !reply.records.is_empty();
                    if !(is_all_reply && is_whole) {
                        reply.records.clear();
                    } else if index == 0 {
                        reply.records.push(line.record.clone());
                    }
                    reply.said.parts.extend_from_slice(&message.parts);
                    reply.usage = message.usage.or(reply.usage);
                    reply.end = at + 1;
                }
                scene.messages.push(message);
            }
        }
        let mut outlined = 0;
        for reply in &mut self.replies[first_reply..] {
            scene.outline.extend(&scene.messages[outlined..reply.start]);
            outlined = reply.start;
            reply.context_length = scene.outline.text().len();
        }
        scene.outline.extend(&scene.messages[outlined..]);
        pair_calls(&scene.messages, &mut self.replies[first_reply..]);
        (first_reply..).zip(&mut self.replies[first_reply..]).for_each(name_calls);
        self.scenes.push(Scene { transcript, ..scene });
    }

    fn reply_at(&self, line: &Line, start: usize) -> Reply {
        let metadata = &self.turns[line.turn as usize - 1].facts.metadata;
        Reply {
            turn: line.turn,
            time: line.time,
            scene: self.scenes.len(),
            context_length: 0,
            start,
            end: start,
            said: Message::new(Role::Assistant, Vec::new()),
            records: Vec::new(),
            exchanges: Vec::new(),
            usage: metadata.get(format::USAGE).and_then(|json| format::usage(json)),
        }
    }
}

impl Reply {
    /// The records to write it from. Only Gemini's clients can do without call ids.
    pub fn records_for(&self, provider: Provider) -> &[Record] {
        let lacks_ids = self.exchanges.iter().any(|exchange| exchange.call.id.is_empty());
        if lacks_ids && provider != Provider::Gemini { &[] } else { &self.records }
    }

    /// Why Anthropic's model stopped, if that was recorded.
    pub fn stop_reason(&self) -> Option<String> {
        let last = self.records.last()?;
        let message = (Format::named(&last.format)?.embedded)(Json::stored(&last.bytes));
        message.get("stop_reason").string()
    }
}

fn is_reply(message: &Message) -> bool {
    message.role == Role::Assistant
}

/// How much the model says in a message.
fn words_and_calls(message: &Message) -> usize {
    let texts = message.parts.iter().filter_map(Part::as_text).filter(|_| is_reply(message));
    texts.flat_map(str::split_whitespace).count() + message.calls().count()
}

/// Gives each reply its calls, with their results.
fn pair_calls(messages: &[Message], replies: &mut [Reply]) {
    let mut open = OpenCalls::default();
    for (at, message) in messages.iter().enumerate() {
        let Some(index) = replies.partition_point(|reply| reply.start <= at).checked_sub(1) else {
            continue;
        };
        let Reply { exchanges, end, .. } = &mut replies[index];
        for call in message.calls().filter(|_| at < *end) {
            open.open(call, index, (index, exchanges.len()));
            exchanges.push(Exchange { call: call.clone(), result: None });
        }
        for result in message.results() {
            if let Some((index, position)) = open.answer(result) {
                replies[index].exchanges[position].result = Some(result.clone());
            }
        }
    }
}

/// Gives each call without an id one that no other reply has.
fn name_calls((index, reply): (usize, &mut Reply)) {
    for (position, part) in reply.said.parts.iter_mut().enumerate() {
        if let Part::Call(call) = part
            && call.id.is_empty()
        {
            call.id = format!("call_{index}_{position}");
        }
    }
}
