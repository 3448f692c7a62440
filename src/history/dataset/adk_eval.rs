//! An eval set of Google's Agent Development Kit: a case for each conversation, in which each prompt
//! has the tool calls and the final response that it led to.

use super::{Conversation, Dataset};
use crate::format::json::{self, Json, Object, object, quote};
use crate::format::write::{Line, Target};
use crate::object::{IdSet, Role};
use crate::{Result, View};

/// A prompt and all that the agent did about it. Everything in it is JSON as an event had it.
#[derive(Default)]
struct Invocation<'a> {
    id: Json<'a>,
    prompt: Vec<&'a str>,
    calls: Vec<&'a str>,
    results: Vec<&'a str>,
    /// Each author's text on the way to the final response.
    remarks: Vec<String>,
    /// The author and the parts of the latest text, unless a call has followed it.
    response: Option<(Json<'a>, Vec<&'a str>)>,
}

impl View<'_> {
    /// The eval set with this name.
    pub fn adk_eval(&self, conversations: &[Conversation], name: &str) -> Result<Dataset> {
        let (mut dataset, mut cases, mut ids) = (Dataset::default(), Vec::new(), IdSet::default());
        for Conversation { name, tip } in conversations {
            let turns = self.store().turns_after(0, Some(tip))?;
            let mut transcript = self.transcript(name.clone(), &turns)?;
            // An eval plays the user's part, so what the agent adds or compacts is left to it.
            transcript.lines.retain(|Line { record, .. }| {
                record.kind.role().is_some() && !record.kind.is_injected()
            });
            let session = dataset.export(Target::named("adk")?, &transcript, name);
            let session = Json::stored(session.as_bytes()).object();
            let invocations = invocations(&session);
            if invocations.is_empty() {
                continue;
            }
            let opening = turns.iter().take_while(|t| !t.summary.roles.contains(&Role::Assistant));
            let input = object([
                ("app_name", session.get("app_name").raw()),
                ("user_id", session.get("user_id").raw()),
                ("state", &object(self.state(opening.last())?)),
            ]);
            let mut id = identifier(name);
            if !ids.insert(id.clone()) {
                id = format!("{id}_{}", tip.id.short());
            }
            cases.push(object([
                ("eval_id", quote(&id)),
                ("conversation", json::array(invocations)),
                ("session_input", input),
                ("final_session_state", object(self.state(Some(tip))?)),
            ]));
        }
        let mut text = object([
            ("eval_set_id", quote(&identifier(name))),
            ("name", quote(name)),
            ("eval_cases", format!("[\n{}\n]", cases.join(",\n"))),
        ]);
        json::mend_surrogates(&mut text);
        Ok(Dataset { text: text + "\n", examples: cases.len(), ..dataset })
    }
}

/// ADK takes only letters, digits and `_` in the id of a set, and splits lists of cases at `,` and `:`.
fn identifier(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}

/// The prompts of a session that were answered.
fn invocations(session: &Object) -> Vec<String> {
    let mut all: Vec<Invocation> = Vec::new();
    for event in session.get("events").items() {
        let event = event.object();
        let (author, mut said) = (event.get("author"), Vec::new());
        let (mut calls, mut results) = (Vec::new(), Vec::new());
        for json in event.get("content").get("parts").items() {
            let part = json.object();
            let call = part.either("functionCall", "function_call");
            let result = part.either("functionResponse", "function_response");
            if !call.is_null() {
                calls.push(call.raw());
            } else if !result.is_null() {
                results.push(result.raw());
            } else if !part.get("thought").is_true() {
                said.push(json.raw());
            }
        }
        let is_prompt = event.str("author") == "user" && !said.is_empty();
        if is_prompt && all.last().is_none_or(Invocation::is_answered) {
            let id = event.either("invocation_id", "invocationId");
            all.push(Invocation { id, ..Invocation::default() });
        }
        let Some(current) = all.last_mut() else { continue };
        if is_prompt {
            current.prompt.extend(said);
        } else if !said.is_empty() {
            current.retire_response();
            current.response = Some((author, said));
        }
        if !calls.is_empty() {
            current.retire_response();
        }
        current.calls.extend(calls);
        current.results.extend(results);
    }
    all.iter().filter(|one| one.is_answered()).map(Invocation::write).collect()
}

impl Invocation<'_> {
    fn is_answered(&self) -> bool {
        self.response.is_some() || !self.calls.is_empty()
    }

    /// More has followed, so the latest text was not the final response.
    fn retire_response(&mut self) {
        if let Some((author, parts)) = self.response.take() {
            self.remarks.push(json::array([quote(&author.text()), json::array(parts)]));
        }
    }

    fn write(&self) -> String {
        let content = |role: &str, parts: &[&str]| {
            object([("role", quote(role)), ("parts", json::array(parts))])
        };
        let steps = object([
            ("tool_uses", json::array(&self.calls)),
            ("tool_responses", json::array(&self.results)),
            ("intermediate_responses", json::array(&self.remarks)),
        ]);
        let mut members = vec![
            ("invocation_id", quote(&self.id.text())),
            ("user_content", content("user", &self.prompt)),
            ("intermediate_data", steps),
        ];
        let response = self.response.iter();
        members.extend(response.map(|(_, parts)| ("final_response", content("model", parts))));
        object(members)
    }
}
