//! What a client has asked for so far, and what it gets next.

use super::script::{Exchange, Script};
use super::stage::Stage;
use super::wire::{Answer, Request};
use super::{Departure, Outcome, ReplayOptions};
use crate::format::json::{self, Json};
use crate::format::{Outline, Provider, write};
use crate::message::{self, Call, CallResult, Message, Part, Usage};
use crate::object::{IdMap, IdSet};
use crate::{Error, Result};

/// Where a call stands in the script: its reply, and which of that reply's calls it is.
type CallPlace = (usize, usize);

pub struct Run {
    pub script: Script,
    options: ReplayOptions,
    pub stage: Option<Stage>,
    /// The reply after the one that was given last.
    next: usize,
    given: IdSet<usize>,
    /// The ids under which calls went out. A provider's writer may have replaced the recorded ones.
    call_ids: IdMap<String, CallPlace>,
    fetched: IdSet<CallPlace>,
    departures: Vec<Departure>,
    tolerated: usize,
}

/// How a client names the call whose result it wants.
pub enum Wanted {
    Id(String),
    Call(Call),
}

impl Run {
    pub fn new(script: Script, options: ReplayOptions) -> Self {
        let (given, call_ids, fetched, departures) = Default::default();
        Self {
            script,
            options,
            stage: None,
            next: 0,
            given,
            call_ids,
            fetched,
            departures,
            tolerated: 0,
        }
    }

    pub fn finish(&mut self) -> Result<Outcome> {
        let files = self.stage.take().map(Stage::finish).transpose()?.flatten();
        let replies = self.script.replies.iter().enumerate();
        let unasked = replies.filter(|(index, _)| !self.given.contains(index));
        Ok(Outcome {
            replies: self.script.replies.len(),
            unasked: unasked.map(|(_, reply)| reply.turn).collect(),
            departures: self.departures.clone(),
            tolerated: self.tolerated,
            files,
        })
    }

    /// The recorded reply to a request. A departure is an error of the kind `Conflict`.
    pub fn answer(&mut self, provider: Provider, body: &[u8]) -> Result<(Request, Answer)> {
        let read = self.incoming(body).and_then(|body| Request::read(provider, &body));
        let request = read.map_err(|error| self.refuse(Departure::unreadable(&error)))?;
        let messages = self.script.context_of(&request).map_err(|why| self.refuse(why))?;
        let index = self.choose(provider, &messages).map_err(|why| self.refuse(why))?;
        if let Some(stage) = &mut self.stage {
            stage.reach(index)?;
        }
        self.next = index + 1;
        self.given.insert(index);

        let reply = &self.script.replies[index];
        let written = write::reply(provider, &reply.said, reply.records_for(provider));
        let items: Vec<String> = written.iter().map(|item| self.outgoing(item)).collect();
        let view = |item: &String| (provider.format().view)(Json::stored(item.as_bytes()));
        let sent: Vec<Message> = items.iter().filter_map(view).flatten().collect();
        let calls = sent.iter().flat_map(Message::calls).enumerate();
        self.call_ids.extend(calls.map(|(position, call)| (call.id.clone(), (index, position))));
        let usage = reply.usage.unwrap_or_else(|| Usage {
            input: messages.iter().map(message::estimate_tokens).sum(),
            output: message::estimate_tokens(&reply.said),
        });
        let answer = Answer {
            number: index,
            items,
            has_calls: !reply.exchanges.is_empty(),
            stop_reason: reply.stop_reason(),
            seconds: reply.time.map_or(0, |time| time.0 / 1000),
            usage,
        };
        Ok((request, answer))
    }

    fn choose(&mut self, provider: Provider, messages: &[Message]) -> Result<usize, Departure> {
        let asked = &Outline::of(messages);
        let Self { script, next, .. } = &*self;
        if !self.options.loose {
            let found = script.reply_to(asked, *next);
            let found = found.or_else(|| script.reply_to_export(provider, messages));
            return found.ok_or_else(|| Departure::of(script, asked, *next));
        }
        let reply = script.replies.get(*next).ok_or_else(|| Departure::past_the_end(script))?;
        let differs = script.context(reply) != asked.text()
            && script.reply_to_export(provider, messages) != Some(*next);
        self.tolerated += usize::from(differs);
        Ok(self.next)
    }

    /// The recorded result of a call, as JSON.
    pub fn result(&mut self, wanted: &Wanted) -> Result<String> {
        let Some(place) = self.find_call(wanted) else {
            let call = match wanted {
                Wanted::Id(id) => format!("with the id {id:?}"),
                Wanted::Call(call) => Outline::of_call(call),
            };
            return Err(self.refuse(Departure::new(None, format!("the record has no call {call}"))));
        };
        self.fetched.insert(place);
        let reply = &self.script.replies[place.0];
        let Exchange { call, result } = &reply.exchanges[place.1];
        let Some(result) = result else {
            let cause = format!("the call of {} at turn {} has no result", call.name, reply.turn);
            return Err(self.refuse(Departure::new(Some(reply.turn), cause)));
        };
        let (media, content): (Vec<Part>, Vec<Part>) =
            result.content.iter().cloned().partition(Part::is_media);
        let urls = media.iter().filter_map(|part| match part {
            Part::Image(media) | Part::File(media) => Some(json::quote(&media.url())),
            _ => None,
        });
        let text = CallResult { content, ..CallResult::text("", "") }.plain_text();
        Ok(self.outgoing(&json::object([
            ("name", json::quote(&call.name)),
            ("turn", reply.turn.to_string()),
            ("content", json::quote(&text)),
            ("is_error", result.is_error.to_string()),
            ("attachments", json::array(urls)),
        ])))
    }

    /// Ids and whole calls repeat, so the search starts at the latest reply and ends before it.
    fn find_call(&self, wanted: &Wanted) -> Option<CallPlace> {
        let (id, outline) = match wanted {
            Wanted::Id(id) => (Some(id), None),
            Wanted::Call(call) => (None, Some(Outline::of_call(call))),
        };
        if let Some(&place) = id.and_then(|id| self.call_ids.get(id)) {
            return Some(place);
        }
        let is_wanted = |call: &Call| match &outline {
            Some(outline) => *outline == Outline::of_call(call),
            None => id == Some(&call.id),
        };
        let (replies, latest) = (&self.script.replies, self.next.saturating_sub(1));
        (latest..replies.len()).chain((0..latest).rev()).find_map(|index| {
            let exchanges = replies[index].exchanges.iter().enumerate();
            let places = exchanges.filter(|(_, exchange)| is_wanted(&exchange.call));
            places.map(|(at, _)| (index, at)).min_by_key(|place| self.fetched.contains(place))
        })
    }

    fn refuse(&mut self, departure: Departure) -> Error {
        self.options.on_departure.inspect(|hear| hear(&departure));
        let error = Error::conflict(&departure);
        self.departures.push(departure);
        error
    }

    /// A body as the record would have it.
    pub fn incoming(&self, body: &[u8]) -> Result<String> {
        let text = str::from_utf8(body).map_err(Error::invalid)?;
        Ok(self.stage.as_ref().map_or_else(|| text.to_owned(), |stage| stage.as_recorded(text)))
    }

    fn outgoing(&self, json: &str) -> String {
        self.stage.as_ref().map_or_else(|| json.to_owned(), |stage| stage.as_staged(json))
    }
}
