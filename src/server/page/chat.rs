//! Turns as the page draws them: the neutral view, with Markdown rendered.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::markdown;
use crate::history::keyed;
use crate::history::rewrite::Which;
use crate::message::{MediaSource, Part};
use crate::object::{EntryKind, Record};
use crate::report::{CommitJson, FileJson};
use crate::server::api::{Limit, if_stored};
use crate::server::route::{Call, Nothing};
use crate::store::StoredCommit;
use crate::{Result, View, format};

/// A longer text is a pasted log rather than prose, and would take a browser long to lay out.
const LONGEST_MARKDOWN: usize = 64 << 10;

#[derive(Deserialize, JsonSchema)]
pub struct Window {
    first: u64,
    limit: Limit,
}

#[derive(Serialize, JsonSchema)]
pub struct Turn {
    #[serde(flatten)]
    commit: CommitJson,
    messages: Vec<Value>,
    /// Only the names of what changed. The page asks for the rest when it is unfolded.
    state: Vec<String>,
    artifacts: Vec<String>,
    files: Vec<FileJson>,
}

pub fn chat(call: &Call, Window { first, limit }: Window) -> Result<Vec<Turn>> {
    let (view, tip) = call.turn()?;
    let turns = view.store().turns_from(first, limit.0, tip.as_ref())?;
    turns.iter().map(|commit| turn(&view, commit)).collect()
}

#[derive(Deserialize, JsonSchema)]
pub struct Other {
    from: String,
}

/// How many turns two conversations share, and where the other one ends.
pub fn parting(call: &Call, Other { from }: Other) -> Result<Value> {
    let (view, tip) = call.turn()?;
    let other = view.resolve(&from)?;
    let shared = view.store().fork_point(tip.as_ref(), other.as_ref())?;
    let [shared, other] = [shared, other].map(|turn| {
        json!({"id": turn.as_ref().map(|turn| turn.id), "turn": turn.map_or(0, |turn| turn.number())})
    });
    Ok(json!({"shared": shared, "other": other}))
}

pub fn editable_text(call: &Call, _: Nothing) -> Result<String> {
    let view = call.repo.view()?;
    view.editable_text(&view.resolve_commit(call.part("rev"))?, Which::Main)
}

fn turn(view: &View, commit: &StoredCommit) -> Result<Turn> {
    let (store, parent) = (view.store(), view.store().parent(commit)?);
    let before = parent.as_ref().and_then(|parent| parent.facts.artifacts);
    let artifacts = keyed::changes(store, before, commit.facts.artifacts)?.into_keys();
    Ok(Turn {
        commit: CommitJson::named(view, commit)?,
        messages: store.records(commit)?.iter().flat_map(messages).collect(),
        state: view.changed_state_keys(parent.as_ref(), Some(commit))?,
        artifacts: artifacts.map(|key| String::from_utf8_lossy(&key).into_owned()).collect(),
        files: FileJson::each(&if_stored(view.changed_files(commit))?),
    })
}

fn messages(record: &Record) -> Vec<Value> {
    let kind = &record.kind;
    let message = |role: &str, parts: Vec<Value>| json!({"role": role, "channel": kind.channel(), "labels": kind.labels(), "parts": parts});
    if *kind == EntryKind::Setup {
        let settings = json!({"type": "code", "text": String::from_utf8_lossy(&record.bytes)});
        return vec![message(kind.name(), vec![settings])];
    }
    let said = format::view(record).into_iter().map(|said| {
        let role = kind.role().map_or(kind.name(), |_| said.role.name());
        message(role, said.parts.iter().map(part).collect())
    });
    said.collect()
}

fn part(part: &Part) -> Value {
    match part {
        Part::Text(text) if text.len() <= LONGEST_MARKDOWN => {
            json!({"type": "prose", "html": markdown::to_html(text)})
        }
        Part::Text(text) => json!({"type": "code", "text": text}),
        Part::Image(image) if matches!(image.source, MediaSource::Base64(_)) => {
            json!({"type": "image", "name": part.placeholder(), "url": image.url()})
        }
        Part::Image(_) | Part::File(_) => json!({"type": "attachment", "name": part.placeholder()}),
        Part::Thinking(thinking) => json!({"type": "thinking", "text": thinking.text}),
        Part::Call(call) => {
            json!({"type": "call", "id": call.id, "name": call.name, "text": call.arguments})
        }
        Part::Result(result) => {
            let output = |part: &Part| match part {
                Part::Text(text) => json!({"type": "code", "text": text}),
                other => self::part(other),
            };
            let parts: Value = result.content.iter().map(output).collect();
            json!({"type": "result", "id": result.id, "name": result.name, "failed": result.is_error, "parts": parts})
        }
        Part::Opaque { kind, json } => json!({"type": "opaque", "name": kind, "text": json}),
    }
}
