//! The items of the OpenAI Responses API, where one reply is any number of records.

use foldhash::HashSet;

use super::{Cut, Item, Value};
use crate::format::json::{Json, Object};
use crate::format::{openai_responses, role_named};
use crate::object::Role;

/// Groups items into replies: reasoning, text and calls, up to the last of their results.
#[derive(Default)]
pub struct Replies {
    is_replying: bool,
    unanswered: HashSet<String>,
}

impl Replies {
    /// The item for a user message that no user wrote. It does not part calls from their results.
    pub fn context(&mut self, value: &Value, json: Json) -> Item {
        self.is_replying = false;
        let cut = if self.unanswered.is_empty() { Cut::Leads } else { Cut::Joins };
        value.message(openai_responses::FORMAT.name, Role::User, json).with_cut(cut)
    }

    /// The item for `json`, whose members are `fields`.
    pub fn item(&mut self, value: &Value, json: Json, fields: &Object) -> Item {
        let format = openai_responses::FORMAT.name;
        let call = fields.get("call_id").string();
        let role = match (fields.get("role").str(), fields.str("type")) {
            (Some(role), _) => role_named(&role),
            (_, kind) if kind.ends_with("_output") && call.is_some() => Some(Role::Tool),
            (_, kind) => (!kind.is_empty()).then_some(Role::Assistant),
        };
        let Some(role) = role else { return value.note(format, json) };
        let mut item = value.message(format, role, json);
        let is_waiting = !self.unanswered.is_empty();
        match role {
            Role::Assistant => {
                if self.is_replying || is_waiting {
                    item.cut = Cut::Joins;
                }
                self.unanswered.extend(call);
            }
            Role::Tool => drop(self.unanswered.remove(&call.unwrap_or_default())),
            Role::System if is_waiting => item.cut = Cut::Joins,
            Role::System | Role::User => self.unanswered.clear(),
        }
        self.is_replying = role == Role::Assistant;
        item
    }
}
