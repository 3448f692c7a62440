//! ADK sessions: their events, with state deltas, rewinds and compactions applied.

use std::iter::successors;

use foldhash::{HashMap, HashSet};

use super::event::metadata;
use super::{FORMAT, compaction, messages};
use crate::Result;
use crate::format::json::{self, Json, Object};
use crate::format::read::{Cut, Header, Input, Item, Place, Reader, StateChange, Value, time};
use crate::message::unanswered_calls;
use crate::object::{EntryKind, Record};

pub const READER: Reader = Reader { name: FORMAT.name, detect, read };

/// Keys that start so belong to an app or a user, and no rewind takes them back.
const SHARED: [&str; 2] = ["app:", "user:"];

fn detect(session: &Object) -> bool {
    let is_named = !session.either("app_name", "appName").is_null()
        && !session.either("user_id", "userId").is_null();
    let is_event =
        |event: Json| event.get("author").is_string() && !invocation(&event.object()).is_null();
    (is_named && session.has_any(&["events", "state", "id"]))
        || is_event(session.get("events").first())
}

fn read(input: &mut Input) -> Result<()> {
    while let Some(value) = input.next_value()? {
        let session = value.json().object();
        if !session.get("events").is_array() && !detect(&session) {
            return Err(value.unexpected("an ADK session"));
        }
        let names = [
            session.either("app_name", "appName"),
            session.either("user_id", "userId"),
            session.get("id"),
        ];
        let branch = names
            .map(Json::string)
            .into_iter()
            .collect::<Option<Vec<_>>>()
            .map(|names| names.join("/"));
        input.begin(Header {
            id: branch.clone().or(session.get("id").string()),
            branch,
            ..Header::default()
        })?;
        read_events(input, &value, &session)?;
        input.end()?;
    }
    Ok(())
}

fn read_events(input: &mut Input, value: &Value, session: &Object) -> Result<()> {
    let events = ["past_events", "events"].into_iter().flat_map(|key| session.get(key).items());
    let events: Vec<Event> = events.map(Event::new).collect();
    let set = |(key, json): &(std::borrow::Cow<str>, Json)| {
        StateChange::Set(key.to_string(), value.cut(*json))
    };

    // A session has only its last state. What no event changed has been there from the start.
    let state = session.either("state", "context").object().0;
    let changed: HashSet<_> =
        events.iter().flat_map(|event| event.delta().0).map(|(key, _)| key).collect();
    let mut pending: Vec<StateChange> =
        state.iter().filter(|(key, _)| !changed.contains(key)).map(set).collect();
    if events.is_empty() {
        let names = session.keeping(|key| !matches!(key, "state" | "context"));
        let start = value.note(FORMAT.name, Json::stored(names.as_bytes())).with_cut(Cut::Starts);
        return input.push(Item { state: pending, ..start }).map(drop);
    }
    let seeded = pending.clone();

    let mut path = Path::default();
    let mut invocations: HashMap<String, (usize, Place, Option<usize>)> = HashMap::default();
    let mut is_waiting = false;
    for (number, event) in events.iter().enumerate() {
        let actions = event.fields.get("actions").object();
        let rewind = actions.either("rewind_before_invocation_id", "rewindBeforeInvocationId");
        if let Some(id) = rewind.str() {
            if let Some(&(first, place, last)) = invocations.get(&*id) {
                input.go_back(place)?;
                (path.last, is_waiting) = (last, false);
                if place == Place::START {
                    pending.clone_from(&seeded);
                }
                let deltas = events[first..number].iter().flat_map(|event| event.delta().0);
                pending.extend(
                    deltas
                        .filter(|(key, _)| SHARED.iter().any(|scope| key.starts_with(scope)))
                        .map(|member| set(&member)),
                );
                if place != Place::START || number + 1 < events.len() {
                    continue;
                }
            } else {
                input.warn(value.at, format_args!("the invocation {id:?} to rewind to is missing"));
            }
        }
        invocations.entry(invocation(&event.fields).text()).or_insert((
            number,
            input.here(),
            path.last,
        ));
        if rewind.is_null() {
            pending.extend(event.delta().0.iter().map(set));
        }
        if number + 1 == events.len() {
            pending.extend(state.iter().filter(|(_, json)| !json.is_null()).map(set));
        }
        let artifacts = actions.either("artifact_delta", "artifactDelta").object().0;
        let said = if event.fields.get("partial").is_true() {
            Vec::new()
        } else {
            messages(&event.fields)
        };
        let mut item = if let Some(first) = said.first() {
            is_waiting = !unanswered_calls(&said).is_empty();
            value.message(FORMAT.name, first.role, event.json)
        } else if let Some(span) = event.span {
            Item::new(path.compaction(&events, number, span), value.at)
        } else if is_waiting || (pending.is_empty() && artifacts.is_empty()) {
            value.note(FORMAT.name, event.json)
        } else {
            value.note(FORMAT.name, event.json).with_cut(Cut::Starts)
        };
        item.author = event.fields.get("author").string();
        item.state = std::mem::take(&mut pending);
        item.metadata.extend(metadata(&event.fields));
        path.add(number, &item.record.kind);
        input.push(item.at_time(time(event.fields.get("timestamp"))))?;
    }
    Ok(())
}

/// The record for `event` after these records, if the event is a compaction.
pub fn compaction_after(
    event: Json,
    earlier: impl FnOnce() -> Result<Vec<Record>>,
) -> Result<Option<Record>> {
    let Some(span) = Event::new(event).span else { return Ok(None) };
    let (earlier, mut path) = (earlier()?, Path::default());
    earlier.iter().enumerate().for_each(|(number, record)| path.add(number, &record.kind));
    let events = earlier.iter().map(super::event).chain([event]);
    Ok(Some(path.compaction(&events.map(Event::new).collect::<Vec<_>>(), earlier.len(), span)))
}

struct Event<'a> {
    json: Json<'a>,
    fields: Object<'a>,
    time: f64,
    span: Option<Span>,
}

/// The times of the first and last events that a compaction stands for.
type Span = (f64, f64);

impl<'a> Event<'a> {
    fn delta(&self) -> Object<'a> {
        let delta = self.fields.get("actions").object().either("state_delta", "stateDelta");
        delta.or(self.fields.get("options").get("update_context")).object()
    }

    fn new(json: Json<'a>) -> Self {
        let fields = json.object();
        let compaction = compaction(&fields);
        let start = compaction.either("start_timestamp", "startTimestamp").read();
        let span = start.zip(compaction.either("end_timestamp", "endTimestamp").read());
        Self { json, time: fields.get("timestamp").read().unwrap_or_default(), fields, span }
    }
}

fn invocation<'a>(event: &Object<'a>) -> Json<'a> {
    event.either("invocation_id", "invocationId")
}

/// The messages and compactions of the current path, by the numbers of their events.
#[derive(Default)]
struct Path {
    last: Option<usize>,
    before: HashMap<usize, usize>,
}

impl Path {
    fn add(&mut self, number: usize, kind: &EntryKind) {
        if *kind != EntryKind::Note {
            self.before.extend(self.last.replace(number).map(|last| (number, last)));
        }
    }

    /// A compaction replaces only its own span, so earlier summaries outside it stay in force.
    fn compaction(&self, events: &[Event], number: usize, (mut start, end): Span) -> Record {
        let (mut summaries, mut kept) = (vec![events[number].json.raw()], 0);
        for number in successors(self.last, |number| self.before.get(number).copied()) {
            let event = &events[number];
            match event.span {
                Some((earlier, _)) if earlier < start => {
                    summaries.push(event.json.raw());
                    start = earlier;
                }
                Some(_) => {}
                None => kept += u32::from(event.time > end),
            }
        }
        Record::new(
            FORMAT.name,
            EntryKind::Compaction { kept },
            json::array(summaries.iter().rev()),
        )
    }
}
