//! The folders of Burr's local tracker: one for each run, named after its app id.
//!
//! Each step logs the whole state. A step becomes a turn, which holds the messages that the state's
//! list has gained.

use std::fs::File;
use std::path::Path;

use foldhash::{HashMap, HashSet};

use super::{FORMAT, history, speaker};
use crate::format::json::{self, Json, Object};
use crate::format::read::{
    Cut, Fork, Header, Input, Item, Place, Position, Reader, StateChange, Tie, Value, file_name,
    is_file_name, time,
};
use crate::format::{decode, read_whole};
use crate::object::Link;
use crate::{Context, Result};

pub const READER: Reader = Reader { name: FORMAT.name, detect, read };

const LOG: &str = "log.jsonl";
const METADATA: &str = "metadata.json";
const CHILDREN: &str = "children.jsonl";

/// The key of a step's number, in the log and in a turn's metadata.
const STEP: &str = "sequence_id";

fn detect(entry: &Object) -> bool {
    matches!(&*entry.str("type"), "begin_entry" | "end_entry") && entry.has(STEP)
}

fn read(input: &mut Input) -> Result<()> {
    let Some(first) = input.peek(0)? else { return Ok(()) };
    if !first.json().get("type").is_string() {
        return Err(first.unexpected("a Burr log"));
    }
    let folder = input.path().parent().filter(|_| input.path().ends_with(LOG));
    let header = folder.map(|folder| header(input, folder, &first)).transpose()?;
    input.begin_transcript(header.unwrap_or_default())?;
    // What a step has added shows only beside the step before it.
    input.require_start()?;
    let mut run = Run { history: said(input)?, ..Run::default() };
    if let Some(folder) = folder {
        run.spawned = spawned(input, folder)?;
        for name in ["graph.json", METADATA, CHILDREN] {
            input.keep(folder, Path::new(name))?;
        }
    }
    while let Some(value) = input.next_value()? {
        run.push(input, &value)?;
    }
    input.end().map(drop)
}

fn header(input: &mut Input, folder: &Path, first: &Value) -> Result<Header> {
    let project = folder.parent().map(file_name).unwrap_or_default();
    let metadata = sidecar(input, &folder.join(METADATA));
    let metadata = Json::stored(metadata.first().map_or(&[], |json| json.as_bytes())).object();
    let parent = metadata.get("parent_pointer").object();
    let mut forked_from = None;
    if let Some(id) = related(input, folder, &parent)?.and_then(|origin| origin.id) {
        // A fork from the latest step does not say which that was.
        let last_shared =
            parent.get(STEP).u64().or_else(|| first.json().get(STEP).u64()?.checked_sub(1));
        forked_from =
            last_shared.map(|step| Fork { id, after: Some((STEP.to_owned(), step.to_string())) });
    }
    Ok(Header {
        id: Some(format!("{project}/{}", file_name(folder))),
        branch: Some(file_name(folder)),
        forked_from,
        is_subagent: metadata.has("spawning_parent_pointer"),
        ..Header::default()
    })
}

/// The values in a file of the run's folder. One that cannot be read is named, and the log is imported
/// without it.
fn sidecar(input: &mut Input, path: &Path) -> Vec<String> {
    let read = || -> Result<Vec<String>> {
        let text = decode(&read_whole(File::open(path)?)?)?;
        Ok(json::values(&text)?.iter().map(|json| json.raw().to_owned()).collect())
    };
    if !path.is_file() {
        return Vec::new();
    }
    read().context(path.display()).unwrap_or_else(|error| {
        input.warn(Position::START, error);
        Vec::new()
    })
}

/// Imports the run that a pointer names.
fn related(input: &mut Input, folder: &Path, pointer: &Object) -> Result<Option<Tie>> {
    let app = pointer.str("app_id");
    if is_file_name(&app) {
        input.related(&folder.with_file_name(&*app).join(LOG))
    } else {
        Ok(None)
    }
}

/// The applications that this one started, by the step that did.
fn spawned(input: &mut Input, folder: &Path) -> Result<HashMap<u64, Vec<Link>>> {
    let mut links: HashMap<u64, Vec<Link>> = HashMap::default();
    for event in sidecar(input, &folder.join(CHILDREN)) {
        let event = Json::stored(event.as_bytes()).object();
        let child = event.get("child").object();
        if let Some(step) =
            event.get(STEP).u64().filter(|_| event.str("event_type") == "spawn_start")
        {
            let link =
                related(input, folder, &child)?.map(|tie| tie.link(child.get("app_id").string()));
            links.entry(step).or_default().extend(link);
        }
    }
    Ok(links)
}

#[derive(Default)]
struct Run {
    /// The state's messages after the last step.
    history: Vec<String>,
    /// The steps of the current path, and the place after each.
    steps: Vec<(u64, Place)>,
    spawned: HashMap<u64, Vec<Link>>,
}

impl Run {
    fn push(&mut self, input: &mut Input, value: &Value) -> Result<()> {
        let entry = value.json().object();
        let note = value.note(FORMAT.name, value.json());
        if !detect(&entry) {
            return input.push(note).map(drop);
        }
        let unnumbered = || value.unexpected_part("a whole number as sequence_id", entry.get(STEP));
        let step = entry.get(STEP).u64().ok_or_else(unnumbered)?;
        // An application that is started again from an earlier step goes on in the same log.
        if self.steps.last().is_some_and(|&(last, _)| last >= step) {
            self.steps.truncate(self.steps.partition_point(|&(earlier, _)| earlier < step));
            input.go_back(self.steps.last().map_or(Place::START, |(_, place)| place.turn_end()))?;
            self.history = said(input)?;
        }
        if entry.str("type") == "begin_entry" {
            return input.push(note.with_cut(Cut::Leads)).map(drop);
        }

        let state = entry.get("state").object();
        for (key, json) in &state.0 {
            input.repeats(key, *json)?;
        }
        let history = history(&state);
        let gained = gained(&mut self.history, &history).into_iter();
        let messages = gained.filter_map(|json| {
            speaker(json).map(|(format, role)| value.message(format, role, json))
        });
        let mut items: Vec<Item> = messages.collect();
        let outcome = entry.keeping(|key| key != "state");
        items.push(Item {
            state: vec![StateChange::Replace(value.cut(entry.get("state")))],
            links: self.spawned.get(&step).cloned().unwrap_or_default(),
            ..value.note(FORMAT.name, Json::stored(outcome.as_bytes()))
        });
        // A fork may start after any step, so even one that only adds a tool result is a turn.
        if !items
            .iter()
            .take_while(|item| item.cut != Cut::Joins)
            .any(|item| item.cut == Cut::Starts)
        {
            items[0].cut = Cut::Starts;
        }
        for mut item in items {
            item.metadata.extend(
                [STEP, "action"].map(|key| (key.to_owned(), entry.get(key).raw().to_owned())),
            );
            input.push(item.at_time(time(entry.get("end_time"))))?;
        }
        self.steps.push((step, input.here()));
        Ok(())
    }
}

fn said(input: &mut Input) -> Result<Vec<String>> {
    let records = input.earlier_messages()?;
    Ok(records.iter().map(|record| Json::stored(&record.bytes).raw().to_owned()).collect())
}

/// The messages that `new` has beyond `old`, which it then replaces. The list may also have lost
/// some, as when an application keeps only the latest.
fn gained<'a>(old: &mut Vec<String>, new: &[Json<'a>]) -> Vec<Json<'a>> {
    let is_same = |(old, new): &(&String, &Json)| *old == new.raw();
    let shared = old.iter().zip(new).take_while(is_same).count();
    let (lost, rest) = (old.split_off(shared), &new[shared..]);
    old.extend(rest.iter().map(|json| json.raw().to_owned()));
    let overlaps =
        |&length: &usize| lost[lost.len() - length..].iter().zip(rest).all(|pair| is_same(&pair));
    if let Some(overlap) = (1..=lost.len().min(rest.len())).rfind(overlaps) {
        return rest[overlap..].to_vec();
    }
    let lost: HashSet<&str> = lost.iter().map(String::as_str).collect();
    rest.iter().copied().filter(|json| !lost.contains(json.raw())).collect()
}
