//! Replays the journal of a session into a tree of what was said.
//!
//! Gemini CLI rewrites its list of messages whenever it resumes or masks a long tool output: it
//! respells contents, drops what it does not send, and copies messages under new ids. None of that is
//! an edit. So a change counts only if it changes the words of the prompts and replies.

mod relist;

use foldhash::{HashMap, HashSet};

use super::{FORMAT, messages};
use crate::Result;
use crate::format::json::{self, Json, Object};
use crate::format::read::{Cut, Input, Item, Node, Position, Value, time};
use crate::message::{Message, Part, unanswered_calls};
use crate::object::Role;

/// How the messages start that the program writes in the user's name.
const CONTEXT: [&str; 2] = ["<session_context>", "<hook_context>"];

#[derive(Default)]
pub struct Journal {
    /// Every message there has been, and the latest to have each id.
    entries: Vec<Entry>,
    numbers: HashMap<String, usize>,
    /// The entries of the current path, and where in it the program's own list starts.
    path: Vec<usize>,
    listed_from: usize,
}

struct Entry {
    parent: Option<usize>,
    /// `None` if it proved to be no turn, but a copy or part of a compression.
    item: Option<Item>,
    /// Where it first appeared.
    at: Position,
    /// What it says, without white space. `None` if the program drops or renews it at will.
    words: Option<String>,
    /// For a message that a compression left: the entry of that compression.
    within: Option<usize>,
}

impl Journal {
    pub fn replay(&mut self, input: &mut Input, value: &Value) -> Result<()> {
        let record = value.json().object();
        let listed = record.get("$set").get("messages");
        if listed.is_array() || record.has_any(&["$patch", "$rewindTo", "messages"]) {
            input.require_start()?;
        }
        if let Some(id) = record.get("$rewindTo").str() {
            self.rewind(&id);
        } else if record.has("$patch") {
            self.patch(value, record.get("$patch"));
        } else if listed.is_array() {
            let listed = listed.items().into_iter().map(|message| self.restate(value, message));
            let listed = listed.collect();
            self.relist(listed);
        } else if record.has("id") {
            if self.may_restate_unread(&record) {
                input.require_start()?;
            }
            self.put(value, value.json());
        } else {
            for message in record.get("messages").items() {
                self.put(value, message);
            }
        }
        Ok(())
    }

    /// The nodes, and the id of the current one.
    pub fn into_tree(mut self) -> (Vec<Node>, String) {
        self.hold_back_compression();
        let current = self.path.last().map_or_else(String::new, usize::to_string);
        let start = self.path.is_empty().then(|| Node {
            id: String::new(),
            parent: None,
            items: Vec::new(),
        });
        let nodes = self.entries.into_iter().enumerate().map(|(number, entry)| Node {
            id: number.to_string(),
            parent: entry.parent.map(|parent| parent.to_string()),
            items: entry.item.into_iter().collect(),
        });
        (nodes.chain(start).collect(), current)
    }

    /// A message that is written again keeps its time, so one that is no later than the first that was
    /// read may stand before that.
    fn may_restate_unread(&self, message: &Object) -> bool {
        let first = self.entries.first().and_then(|first| first.item.as_ref());
        first.is_some_and(|first| time(message.get("timestamp")) <= first.time)
            && self.find(message.get("id")).is_none()
    }

    fn find(&self, id: Json) -> Option<usize> {
        self.numbers.get(&*id.str()?).copied()
    }

    /// Appends a message, or replaces the one with its id.
    fn put(&mut self, value: &Value, message: Json) -> usize {
        let id = message.get("id");
        let known = self.find(id).filter(|number| self.path.iter().rev().any(|one| one == number));
        let Some(number) = known else {
            self.numbers.extend(id.string().map(|id| (id, self.entries.len())));
            return self.append(self.entry(value, message, self.path.last().copied()));
        };
        self.replace(number, value, message);
        number
    }

    fn append(&mut self, entry: Entry) -> usize {
        self.entries.push(Entry { parent: self.path.last().copied(), ..entry });
        self.path.push(self.entries.len() - 1);
        self.entries.len() - 1
    }

    fn replace(&mut self, number: usize, value: &Value, message: Json) {
        let new = self.entry(value, message, self.entries[number].parent);
        let old = &mut self.entries[number];
        if old.item.is_some() {
            (old.item, old.words) = (new.item.map(|item| Item { at: old.at, ..item }), new.words);
        }
    }

    /// Takes a message from a list that replaces the whole.
    fn restate(&mut self, value: &Value, message: Json) -> usize {
        let Some(number) = self.find(message.get("id")) else { return self.put(value, message) };
        self.revise(number, value, message);
        number
    }

    /// Replaces a message if that changes its words, or answers one of its calls.
    fn revise(&mut self, number: usize, value: &Value, message: Json) {
        let Entry { item: Some(item), words: Some(_), .. } = &self.entries[number] else { return };
        let (old, new) = (said(Json::stored(&item.record.bytes)), said(message));
        let is_edit = new.first().map(words) != old.first().map(words);
        if is_edit || unanswered_calls(&new).len() < unanswered_calls(&old).len() {
            self.replace(number, value, message);
        }
    }

    fn entry(&self, value: &Value, message: Json, parent: Option<usize>) -> Entry {
        let fields = message.object();
        let said = messages(&fields).unwrap_or_default();
        let mut item = match said.first() {
            Some(first) if first.role != Role::Tool || self.awaits(parent, first) => {
                value.message(FORMAT.name, first.role, message)
            }
            _ => value.note(FORMAT.name, message),
        };
        let first = said.first().filter(|first| first.role != Role::Tool);
        let mut words = first.map(words).filter(|words| !words.is_empty());
        if first.is_some_and(|first| first.role == Role::User) {
            if words.take_if(|words| CONTEXT.iter().any(|tag| words.starts_with(tag))).is_some() {
                item = item.injected().with_cut(Cut::Leads);
            }
            // A resume takes these for commands, and drops them.
            words.take_if(|words| words.starts_with(['/', '?']));
        }
        let item = Some(item.at_time(time(fields.get("timestamp"))));
        Entry { parent, item, at: value.at, words, within: None }
    }

    /// Whether the turn that ends at `last` lacks one of these results. Most are written twice.
    fn awaits(&self, last: Option<usize>, results: &Message) -> bool {
        let mut turn = Vec::new();
        let earlier = std::iter::successors(last, |&number| self.entries[number].parent);
        for item in earlier.filter_map(|number| self.entries[number].item.as_ref()) {
            if item.record.kind.role().is_some() {
                turn.splice(..0, said(Json::stored(&item.record.bytes)));
            }
            if item.cut != Cut::Joins {
                break;
            }
        }
        let waiting = unanswered_calls(&turn).len();
        turn.push(results.clone());
        unanswered_calls(&turn).len() < waiting
    }

    /// Removes a message and all after it, or everything if the id is unknown.
    fn rewind(&mut self, id: &str) {
        let number = self.numbers.get(id).copied();
        self.cut(self.path.iter().rposition(|&one| Some(one) == number).unwrap_or(0));
    }

    fn patch(&mut self, value: &Value, patch: Json) {
        let fields = patch.object();
        for update in fields.get("updates").items().into_iter().chain([patch]) {
            let Some(number) = self.find(update.get("id")) else { continue };
            let Some(item) = &self.entries[number].item else { continue };
            let patched = patched(Json::stored(&item.record.bytes), update);
            self.revise(number, value, Json::stored(patched.as_bytes()));
        }
        let numbers = |key| fields.get(key).items().into_iter().filter_map(|id| self.find(id));
        let (removed, ordered): (HashSet<usize>, Vec<usize>) =
            (numbers("removeIds").collect(), numbers("orderIds").collect());
        if !removed.is_empty() || !ordered.is_empty() {
            let ranks: HashMap<usize, usize> = ordered.into_iter().zip(0..).collect();
            let mut listed = self.path[self.listed_from..].to_vec();
            listed.retain(|number| !removed.contains(number));
            listed.sort_by_key(|number| ranks.get(number));
            self.relist(listed);
        }
    }
}

fn said(message: Json) -> Vec<Message> {
    messages(&message.object()).unwrap_or_default()
}

/// The text of a message and the tools it calls, which are the same however it is spelled.
fn words(message: &Message) -> String {
    let texts = message.parts.iter().filter_map(Part::as_text);
    let tools = message.calls().map(|call| &*call.name);
    texts.chain(tools).flat_map(str::split_whitespace).collect()
}

/// A message with the content and the results of an update.
fn patched(message: Json, update: Json) -> String {
    let with = |object: Json, key: &str, value: &str| {
        let others = object.object().0.into_iter().filter(|(name, _)| name != key);
        json::object(others.map(|(name, json)| (name, json.raw())).chain([(key.into(), value)]))
    };
    let results = update.get("toolCalls").items();
    let calls = message.get("toolCalls").items().into_iter().map(|call| {
        match results.iter().find(|result| result.get("id") == call.get("id")) {
            Some(result) => with(call, "result", result.get("result").raw()),
            None => call.raw().to_owned(),
        }
    });
    let patched = with(message, "content", update.get("content").or(message.get("content")).raw());
    if results.is_empty() {
        return patched;
    }
    with(Json::stored(patched.as_bytes()), "toolCalls", &json::array(calls))
}
