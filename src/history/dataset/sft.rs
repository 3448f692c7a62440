//! OpenAI's format for supervised fine-tuning: a conversation a line.

use super::{Conversation, Dataset};
use crate::format::Provider;
use crate::format::json::{self, Json};
use crate::format::write::{Target, Transcript};
use crate::history::Stretch;
use crate::object::Role;
use crate::{Result, View};

/// Fine-tuning refuses a message with any other key, such as a response's `annotations`.
const MESSAGE_KEYS: [&str; 6] =
    ["role", "name", "tool_calls", "tool_call_id", "function_call", "weight"];
const SETTINGS: [&str; 3] = ["tools", "functions", "parallel_tool_calls"];

impl View<'_> {
    /// An example for each conversation, through its last reply. One that was compacted gives an
    /// example for each context that its model had.
    pub fn sft(&self, conversations: &[Conversation]) -> Result<Dataset> {
        let mut dataset = Dataset::default();
        for Conversation { name, tip } in conversations {
            for Stretch { transcript, inherited } in self.stretches(tip)? {
                let mut roles = transcript.lines[inherited..].iter().map(|l| l.record.kind.role());
                if !roles.any(|role| role == Some(Role::Assistant)) {
                    continue;
                }
                let request = dataset.openai_request(transcript, name);
                let (messages, settings) = take_apart(&request);
                let is_reply = |message: &Json| message.object().str("role") == "assistant";
                if let Some(last) = messages.iter().rposition(is_reply) {
                    dataset.add_line(&example(&messages[..=last], &settings));
                }
            }
        }
        Ok(dataset)
    }
}

impl Dataset {
    pub(super) fn openai_request(&mut self, transcript: Transcript, name: &str) -> String {
        let request = Transcript { as_request: true, ..transcript };
        self.export(Target::of(Provider::OpenAi), &request, name)
    }
}

/// A request's messages, and those of its settings that an example may have.
pub(super) fn take_apart(request: &str) -> (Vec<Json<'_>>, Vec<(&'static str, String)>) {
    let request = Json::stored(request.as_bytes()).object();
    let settings = SETTINGS.into_iter().filter(|key| request.has(key));
    let settings = settings.map(|key| (key, request.get(key).on_one_line().into_owned()));
    (request.get("messages").items(), settings.collect())
}

pub(super) fn example(messages: &[Json], settings: &[(&'static str, String)]) -> String {
    let messages = ("messages", trainable(messages));
    json::object([messages].into_iter().chain(settings.iter().cloned()))
}

/// An array of these messages, without what fine-tuning refuses.
pub(super) fn trainable(messages: &[Json]) -> String {
    json::array(messages.iter().map(|message| {
        let message = message.object();
        let kept = MESSAGE_KEYS.into_iter().filter(|key| message.has(key));
        let mut members: Vec<_> = kept.map(|key| (key, message.get(key).on_one_line())).collect();
        let content = message.either("content", "refusal").on_one_line();
        members.insert(members.len().min(1), ("content", content));
        json::object(members)
    }))
}
