//! What it means when the program's list of messages changes: a fork, a compression, or nothing.

use foldhash::{HashMap, HashSet};

use super::{Entry, Journal};
use crate::format::gemini_cli::FORMAT;
use crate::format::json::{self, Json};
use crate::format::read::Item;
use crate::object::{EntryKind, Record};

/// The summary that a compression starts with holds this tag.
const SUMMARY: &str = "<state_snapshot>";

/// The words of the reply that the program puts after it.
const ACKNOWLEDGEMENT: &str = "Gotit.Thanksfortheadditionalcontext!";

impl Journal {
    /// Makes the path say what these entries say, and leaves it only where they differ.
    pub(super) fn relist(&mut self, mut listed: Vec<usize>) {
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

    /// Ends the path before this position. If that is among what a compression left, the compression
    /// is made again with the messages before it.
    pub(super) fn cut(&mut self, position: usize) {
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

    /// Leaves out a compression whose messages are written, but not yet the removal of the old ones.
    pub(super) fn hold_back_compression(&mut self) {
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
}
