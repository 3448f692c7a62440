//! What one record means for the conversation, given those just before it.

use super::{FORMAT, is_command, queued_prompt};
use crate::format::json::{Json, Object};
use crate::format::read::{Cut, Item, Value};
use crate::object::{EntryKind, Role};

/// How user records begin that nobody typed as a prompt.
const AFTERWORDS: [&str; 4] = [
    "<local-command-std",
    "<bash-std",
    "[Request interrupted by user",
    "<user-prompt-submit-hook>",
];
const CAVEATS: [&str; 2] = ["<local-command-caveat>", "Caveat: The messages below"];

pub struct Meaning {
    pub item: Item,
    pub kind: Kind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// A prompt, or the first reply to a slash command: what a user can rewind past.
    Exchange,
    /// The line that comes before a compaction's summary.
    Boundary,
    Other,
}

impl Meaning {
    pub fn ends_turn(&self) -> bool {
        self.item.cut != Cut::Joins
    }
}

/// The last message, as far as it bears on the next.
#[derive(Default, PartialEq, Eq)]
enum Last {
    #[default]
    Reply,
    Call,
    Result,
    Prompt,
    Command,
}

#[derive(Default)]
pub struct Context {
    last: Last,
    /// The id of the open turn's reply, which is written as one line for each block.
    reply: Option<String>,
}

impl Context {
    pub fn meaning(&mut self, value: &Value, record: &Object) -> Meaning {
        let message = record.get("message").object();
        let note = || value.note(FORMAT.name, value.json());
        let (item, kind) = match &*record.str("type") {
            "assistant" if record.get("isApiErrorMessage").is_true() => (note(), Kind::Other),
            "assistant" if message.has("role") => self.reply(value, &message),
            "user" if record.get("isCompactSummary").is_true() => {
                self.last = Last::Reply;
                (
                    value.item(FORMAT.name, EntryKind::Compaction { kept: 0 }, value.json()),
                    Kind::Other,
                )
            }
            "user" if message.has("role") => self.user(value, record, message.get("content")),
            "attachment" if !queued_prompt(value.json()).is_null() => {
                let cut = if self.last == Last::Call { Cut::Joins } else { Cut::Starts };
                (value.message(FORMAT.name, Role::User, value.json()).with_cut(cut), Kind::Other)
            }
            "system" if record.str("subtype") == "compact_boundary" => {
                (note().with_cut(Cut::Leads), Kind::Boundary)
            }
            _ => (note(), Kind::Other),
        };
        if item.cut != Cut::Joins && item.record.kind.role() != Some(Role::Assistant) {
            self.reply = None;
        }
        Meaning { item, kind }
    }

    fn reply(&mut self, value: &Value, message: &Object) -> (Item, Kind) {
        let id = message.get("id").text();
        // Some gateways give each block an id of its own, but no reply follows a call without its result.
        let is_same = self.reply.as_ref().is_some_and(|open| {
            self.last == Last::Call || (*open == id && (!id.is_empty() || self.last == Last::Reply))
        });
        let kind = if self.last == Last::Command { Kind::Exchange } else { Kind::Other };
        let blocks = message.get("content").items();
        let calls = blocks.iter().any(|block| block.object().str("type") == "tool_use");
        if calls || !is_same {
            self.last = if calls { Last::Call } else { Last::Reply };
        }
        self.reply = Some(id);
        let mut item = value.message(FORMAT.name, Role::Assistant, value.json());
        item.precedes_results = true;
        (item.with_cut(if is_same { Cut::Joins } else { Cut::Starts }), kind)
    }

    fn user(&mut self, value: &Value, record: &Object, content: Json) -> (Item, Kind) {
        let blocks: Vec<Object> = content.items().into_iter().map(Json::object).collect();
        if blocks.iter().any(|block| block.has("tool_use_id")) {
            self.last = Last::Result;
            return (value.message(FORMAT.name, Role::Tool, value.json()), Kind::Other);
        }
        let item = value.message(FORMAT.name, Role::User, value.json());
        let text =
            blocks.first().map_or(content, |block| block.get("text")).str().unwrap_or_default();
        let starts = |any: &[&str]| any.iter().any(|start| text.starts_with(start));
        let cut = if starts(&AFTERWORDS) {
            Cut::Joins
        } else if starts(&CAVEATS) {
            Cut::Leads
        } else if record.get("isMeta").is_true() {
            if self.last == Last::Reply { Cut::Leads } else { Cut::Joins }
        } else {
            let is_command = is_command(&text);
            self.last = if is_command { Last::Command } else { Last::Prompt };
            return (item, if is_command { Kind::Other } else { Kind::Exchange });
        };
        (item.injected().with_cut(cut), Kind::Other)
    }
}
