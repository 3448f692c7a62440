//! Replays the journal of a session into a tree of what was said.
//!
//! Gemini CLI rewrites its list of messages whenever it resumes or masks a long tool output: it
//! respells contents, drops what it does not send, and copies messages under new ids. None of that is
//! an edit. So a change counts only if it changes the words of the prompts and replies.

use foldhash::{HashMap, HashSet};

use super::{FORMAT, messages};
use crate::Result;
use crate::format::json::{self, Json};
use crate::format::read::{Cut, Input, Item, Node, Position, Value, time};
use crate::message::{Message, Part, unanswered_calls};
use crate::object::{EntryKind, Record, Role};

/// How the messages start that the program writes in the user's name.
const CONTEXT: [&str; 2] = ["<session_context>", "<hook_context>"];

/// The summary that a compression starts with holds this tag.
const SUMMARY: &str = "<state_snapshot>";

/// The words of the reply that the program puts after it.
const ACKNOWLEDGEMENT: &str = "Gotit.Thanksfortheadditionalcontext!";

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
        if listed.is_array() || record.has("$patch") || record.has("$rewindTo") {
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

    /// Leaves out a compression whose messages are written, but not yet the removal of the old ones.
    fn hold_back_compression(&mut self) {
        let words =
            |at: usize| self.path.get(at).map(|&number| self.entries[number].words.as_deref());
        let starts = |&at: &usize| {
            words(at).flatten().is_some_and(|words| words.contains(SUMMARY))
                && words(at + 1).is_none_or(|words| words == Some(ACKNOWLEDGEMENT))
        };
        let spoken =
            (self.listed_from..self.path.len()).filter(|&at| words(at).flatten().is_some());
        if let Some(start) = spoken.skip(1).find(starts) {
            for number in self.path.split_off(start) {
                self.entries[number].item = None;
            }
        }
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

    /// Ends the path before this position. If that is among what a compression left, the compression
    /// is made again with the messages before it.
    fn cut(&mut self, position: usize) {
        let within = self.path.get(position).and_then(|&number| self.entries[number].within);
        let start = within.and_then(|within| self.path.iter().rposition(|&one| one == within));
        self.path.truncate(position);
        self.listed_from = self.listed_from.min(position);
        if let (Some(within), Some(start)) = (within, start) {
            let left = self.path.split_off(start + 1);
            self.path.pop();
            let item = self.entries[within].item.clone().expect("a compression keeps its item");
            let records = Json::stored(&item.record.bytes).items();
            let records = json::array(records.iter().take(left.len()).map(|json| json.raw()));
            self.listed_from = 0;
            if !left.is_empty() {
                self.append_compression(item, records, left);
            }
        }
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

    /// Makes the path say what these entries say, and leaves it only where they differ.
    fn relist(&mut self, mut listed: Vec<usize>) {
        let is_listed: HashSet<usize> = listed.iter().copied().collect();
        let words = |number: usize| self.entries[number].words.as_ref();
        let spoken =
            (self.listed_from..self.path.len()).filter(|&at| words(self.path[at]).is_some());
        let old: Vec<usize> = spoken.collect();
        let new: Vec<usize> = listed.iter().copied().filter(|&one| words(one).is_some()).collect();
        let shared =
            old.iter().zip(&new).take_while(|&(&at, &one)| words(self.path[at]) == words(one));
        let shared = shared.count();
        if shared == old.len() && shared == new.len() {
            return;
        }
        let is_compression = new
            .get(shared)
            .and_then(|&one| words(one))
            .is_some_and(|words| words.contains(SUMMARY));
        let left = new.get(shared).and_then(|first| listed.iter().position(|one| one == first));
        let left = listed.split_off(left.unwrap_or(listed.len()));
        let copies: HashMap<usize, usize> =
            new.iter().zip(&old[..shared]).map(|(&copy, &at)| (copy, self.path[at])).collect();
        for number in self.numbers.values_mut() {
            *number = copies.get(number).copied().unwrap_or(*number);
        }

        // The program appends the messages of a new list before it removes those of the old.
        let removed = old.iter().rfind(|&&at| !is_listed.contains(&self.path[at]));
        let appended = match is_compression {
            true => old.iter().find(|&&at| self.path[at] == new[shared]),
            false => removed.and_then(|removed| old.iter().find(|&at| at > removed)),
        };
        let appended = self.path.split_off(appended.copied().unwrap_or(self.path.len()));
        let mut moved: HashMap<usize, Item> = HashMap::default();
        for number in appended.into_iter().filter(|number| is_listed.contains(number)) {
            moved.extend(self.entries[number].item.take().map(|item| (number, item)));
        }
        if !is_compression {
            self.cut(old.get(shared).map_or(usize::MAX, |&at| at));
        }
        let left = left.into_iter().filter_map(|number| {
            let item = moved.remove(&number).or_else(|| self.entries[number].item.clone())?;
            Some((number, item))
        });
        let left: Vec<(usize, Item)> = left.collect();
        if is_compression {
            self.compress(left);
        } else {
            self.append_again(left);
        }
    }

    fn append_again(&mut self, items: Vec<(usize, Item)>) {
        for (number, item) in items {
            let id = Json::stored(&item.record.bytes).get("id").string();
            self.numbers.extend(id.map(|id| (id, self.entries.len())));
            let Entry { at, words, .. } = &self.entries[number];
            self.append(Entry {
                parent: None,
                item: Some(item),
                at: *at,
                words: words.clone(),
                within: None,
            });
        }
    }

    /// `left` is the summary, and copies of the messages that were too recent to be summarised.
    fn compress(&mut self, mut left: Vec<(usize, Item)>) {
        left.retain(|(_, item)| item.record.kind.role().is_some());
        let records =
            json::array(left.iter().map(|(_, item)| Json::stored(&item.record.bytes).raw()));
        let Some((_, summary)) = left.first().cloned() else { return };
        let start = self.path.len();
        self.append_again(left);
        let left = self.path.split_off(start);
        self.append_compression(summary, records, left);
    }

    /// The entries `left` stay on the path, without items, so that a rewind can name them.
    fn append_compression(&mut self, like: Item, records: String, left: Vec<usize>) {
        let record = Record::new(FORMAT.name, EntryKind::Compaction { kept: 0 }, records);
        let item = Some(Item::new(record, like.at).at_time(like.time));
        let compression =
            self.append(Entry { parent: None, item, at: like.at, words: None, within: None });
        self.listed_from = self.path.len();
        for number in left {
            let entry = &mut self.entries[number];
            entry.item = None;
            (entry.parent, entry.within) = (Some(compression), Some(compression));
            self.path.push(number);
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
