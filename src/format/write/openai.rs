//! Writes OpenAI Chat Completions: an array of messages.

use std::borrow::Cow;

use super::piece::{self, Dissected, Piece};
use super::{Line, Repairs, Transcript, repair, rows, settings};
use crate::format::json::{self, Json, object, quote};
use crate::format::{Provider, openai};
use crate::message::{Call, CallResult, MediaSource, Message, Part};
use crate::object::Role;
use crate::store::threads;

const PROVIDER: Provider = Provider::OpenAi;
/// In messages.
const WORTH_A_THREAD: usize = 500;

pub(super) fn export(transcript: &Transcript, repairs: &mut Repairs) -> String {
    let messages = copy(transcript).unwrap_or_else(|| convert(transcript, repairs));
    if !transcript.as_request {
        return messages + "\n";
    }
    settings::request(transcript, PROVIDER, vec![("messages", messages)], repairs)
}

/// The records as they are, if they are all OpenAI's and need no repair.
fn copy(transcript: &Transcript) -> Option<String> {
    let mut messages = Vec::with_capacity(transcript.lines.len());
    for Line { record, .. } in &transcript.lines {
        let is_own = record.format == PROVIDER.name();
        messages.push(is_own.then(|| Json::stored(&record.bytes).raw())?);
    }
    // No call is open where a prompt follows, so a long list can be checked in parts.
    let is_prompt = |at: &usize| transcript.lines[*at].record.kind.role() == Some(Role::User);
    let cuts = (WORTH_A_THREAD..messages.len()).step_by(WORTH_A_THREAD);
    let cuts = cuts.filter_map(|from| (from..messages.len()).take(WORTH_A_THREAD).find(is_prompt));
    let edges = Vec::from_iter([0].into_iter().chain(cuts).chain([messages.len()]));
    let check = |is_sound: &mut bool, &[start, end]: &[usize; 2]| {
        let part = &messages[start..messages.len().min(end + 1)];
        *is_sound = *is_sound && repair::is_sound_openai(part);
        Ok(())
    };
    let verdicts =
        threads::share(threads::for_jobs(edges.len() - 1), edges.array_windows(), || true, check);
    verdicts.is_ok_and(|all| !all.contains(&false)).then(|| rows(&messages))
}

fn convert(transcript: &Transcript, repairs: &mut Repairs) -> String {
    let pieces = piece::cut(transcript, PROVIDER, dissect, repairs);
    let pieces = repair::repair(pieces, PROVIDER, repairs);
    let groups = piece::group(&pieces, PROVIDER, repairs, |last, next, has_call| {
        let converted_call = !next.native && matches!(next.part, Part::Call(_));
        let one_message = last.message == next.message || has_call || converted_call;
        last.role == next.role && next.role != Role::Tool && one_message
    });
    let write = |pieces: &[Piece]| match piece::intact(pieces) {
        Some(whole) => whole.to_owned(),
        None => message(pieces[0].role, pieces.iter().map(|piece| &piece.part)),
    };
    let mut messages = rows(&groups.into_iter().map(write).collect::<Vec<String>>());
    json::mend_surrogates(&mut messages);
    messages
}

pub(super) fn dissect(json: Json<'_>, _: Option<Role>) -> Option<Dissected<'_>> {
    let whole = repair::is_well_formed_openai(json).then_some(Cow::Borrowed(json.raw()));
    Some(Dissected::whole(openai::view(json)?, whole))
}

/// A neutral message as one message for each of its tool results, or else one in all.
pub fn messages(neutral: &Message) -> Vec<String> {
    match neutral.role {
        Role::Tool => neutral.results().map(result).collect(),
        role => vec![message(role, neutral.parts.iter())],
    }
}

fn message<'p>(role: Role, parts: impl Iterator<Item = &'p Part>) -> String {
    let (mut calls, mut said) = (Vec::new(), Vec::new());
    let mut members = vec![("role", quote(role.name()))];
    let mut reasoning = String::new();
    for part in parts {
        match part {
            Part::Result(one) => return result(one),
            Part::Call(one) => calls.push(call(one)),
            Part::Thinking(thinking) => reasoning += &thinking.text,
            _ => said.push(part),
        }
    }
    let is_silent = said.is_empty() && !calls.is_empty();
    members.push(("content", if is_silent { "null".to_owned() } else { content(role, &said) }));
    members.extend((!reasoning.is_empty()).then(|| ("reasoning_content", quote(&reasoning))));
    members.extend((!calls.is_empty()).then(|| ("tool_calls", json::array(calls))));
    object(members)
}

fn result(result: &CallResult) -> String {
    let (id, content) = (quote(&result.id), quote(&result.plain_text()));
    object([("role", "\"tool\""), ("tool_call_id", &id), ("content", &content)])
}

fn call(call: &Call) -> String {
    let function = object([("name", quote(&call.name)), ("arguments", quote(&call.arguments))]);
    object([("id", &*quote(&call.id)), ("type", "\"function\""), ("function", &function)])
}

/// A string where that loses nothing, since not every compatible server takes an array.
fn content(role: Role, parts: &[&Part]) -> String {
    let texts: Vec<&str> = parts.iter().filter_map(|part| part.as_text()).collect();
    if texts.len() == parts.len() && (texts.len() < 2 || role != Role::User) {
        return quote(&texts.join("\n\n"));
    }
    json::array(parts.iter().map(|one| part(one)))
}

fn part(part: &Part) -> String {
    let (kind, value) = match part {
        Part::Opaque { json, .. } => return json.clone(),
        Part::Image(image) => ("image_url", object([("url", quote(&image.url()))])),
        Part::File(file) => match (file.media_type().strip_prefix("audio/"), &file.source) {
            (Some(format), MediaSource::Base64(data)) => {
                ("input_audio", object([("data", quote(data)), ("format", quote(format))]))
            }
            _ => {
                let (name, data) = (quote(file.file_name()), quote(&file.url()));
                ("file", object([("filename", name), ("file_data", data)]))
            }
        },
        _ => ("text", quote(&part.plain_text())),
    };
    object([("type", quote(kind)), (kind, value)])
}
