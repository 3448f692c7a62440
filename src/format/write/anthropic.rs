//! Writes Anthropic Messages: an object with `system` and `messages`.

use std::borrow::Cow;

use super::piece::{self, Block, Dissected, Piece};
use super::{RepairKind, Repairs, Transcript, repair, rows, settings};
use crate::format::json::{self, Json, object, quote};
use crate::format::{Provider, anthropic, role_named};
use crate::message::{Media, MediaSource, Part, Signature, Thinking};
use crate::object::Role;

const PROVIDER: Provider = Provider::Anthropic;

/// The most blocks of a request that may have `cache_control`.
const CACHE_MARKS: usize = 4;

pub fn export(transcript: &Transcript, repairs: &mut Repairs) -> String {
    let pieces = piece::cut(transcript, PROVIDER, dissect, repairs);
    let mut pieces = repair::repair(pieces, PROVIDER, repairs);
    drop_early_cache_marks(&mut pieces, transcript, repairs);
    let (system, pieces) = piece::split_system(&pieces);
    let groups = piece::group(pieces, PROVIDER, repairs, |last, next, has_call| {
        let apart = last.message != next.message
            && [last, next].iter().all(|piece| piece.native && piece.stands_alone(PROVIDER));
        let one_side = (last.role == Role::Assistant) == (next.role == Role::Assistant);
        one_side && (!apart || has_call || next.role == Role::Tool)
    });
    let write = |pieces: &[Piece]| {
        piece::intact(pieces).map(str::to_owned).unwrap_or_else(|| {
            let role = if pieces[0].role == Role::Assistant { "assistant" } else { "user" };
            object([("role", quote(role)), ("content", content(pieces))])
        })
    };
    let messages = rows(&groups.into_iter().map(write).collect::<Vec<String>>());
    let system = (!system.is_empty()).then(|| ("system", content(system)));
    let thinking = thinking_off(pieces, transcript, repairs);
    let members = thinking.into_iter().chain(system).chain([("messages", messages)]).collect();
    settings::request(transcript, PROVIDER, members, repairs)
}

/// With thinking enabled, an open tool loop must begin with its thinking. Where that had to be left
/// out, the request turns thinking off until the loop ends.
fn thinking_off(
    pieces: &[Piece],
    transcript: &Transcript,
    repairs: &mut Repairs,
) -> Option<(&'static str, String)> {
    let setup = transcript.setup.as_ref().filter(|_| transcript.as_request)?;
    let is_enabled = Json::stored(&setup.bytes).get("thinking").object().str("type") == "enabled";
    let open_loop = pieces.rsplit(|piece| piece.role == Role::User).next()?;
    let is_unthought = !matches!(open_loop.first()?.part, Part::Thinking(_));
    (is_enabled && is_unthought && open_loop.last()?.role == Role::Tool).then(|| {
        open_loop[0].note(repairs, RepairKind::ThinkingOff, "");
        ("thinking", object([("type", quote("disabled"))]))
    })
}

pub fn dissect(json: Json<'_>, _: Option<Role>) -> Option<Dissected<'_>> {
    let message = json.object();
    let (role, content) = if json.is_object() {
        (role_named(&message.str("role"))?, message.get("content"))
    } else {
        (Role::System, json)
    };
    let mut reshaped = false;
    let blocks = anthropic::blocks(role, content).map(|(part, block)| {
        let json = block.is_object().then(|| tidy(block, &part)).flatten();
        reshaped |= !content.is_string() && !matches!(json, Some(Cow::Borrowed(_)));
        let role = match part {
            Part::Result(_) => Role::Tool,
            _ if role == Role::Tool => Role::User,
            _ => role,
        };
        Block { role, part, json }
    });
    let blocks: Vec<Block> = blocks.collect();
    let is_field = |key: &str| matches!(key, "role" | "content");
    let is_bare = message.0.iter().all(|(key, _)| is_field(key));
    let whole = match &*message.str("role") {
        "user" | "assistant" if !reshaped && !content.is_object() => {
            Some(if is_bare { json.raw().into() } else { message.keeping(is_field).into() })
        }
        _ => None,
    };
    // A response has an id, a model and so on around its message, which is no fault of it.
    reshaped |= !is_bare && !message.has("model");
    Some(Dissected { blocks, whole, reshaped })
}

/// A block without the keys that the API refuses, or `None` if it has to be written anew.
fn tidy<'a>(json: Json<'a>, part: &Part) -> Option<Cow<'a, str>> {
    let block = json.object();
    let fields: &[&str] = match (&*block.str("type"), part) {
        ("text", _) => &["text", "citations"],
        ("thinking", _) => &["thinking", "signature"],
        ("tool_use", _) => &["id", "name", "input", "caller", "toolset_name"],
        ("tool_result", Part::Result(result)) => {
            let content = block.get("content");
            let has_blank = result.content.iter().any(is_blank);
            let says_nothing = result.content.iter().all(is_blank);
            let is_misshapen = content.is_object() || content.is_array() && has_blank;
            if is_misshapen || result.is_error && says_nothing {
                return None;
            }
            &["tool_use_id", "content", "is_error", "status", "toolset_name"]
        }
        ("", _) => return None,
        _ => return Some(json.raw().into()),
    };
    let is_field = |key: &str| matches!(key, "type" | "cache_control") || fields.contains(&key);
    let is_clean = block.0.iter().all(|(key, _)| is_field(key));
    Some(if is_clean { json.raw().into() } else { block.keeping(is_field).into() })
}

fn is_blank(part: &Part) -> bool {
    part.as_text().is_some_and(|text| text.trim_start().is_empty())
}

/// An app that marks each new message piles up more marks than one request may have.
fn drop_early_cache_marks(pieces: &mut [Piece], transcript: &Transcript, repairs: &mut Repairs) {
    const MARK: &str = "\"cache_control\"";
    let setup = transcript.setup.iter().filter(|_| transcript.as_request);
    let mut marks: usize =
        setup.map(|setup| memchr::memmem::find_iter(&setup.bytes, MARK).count()).sum();
    for piece in pieces.iter_mut().rev() {
        let Some(block) = piece.block().filter(|block| block.contains(MARK)) else { continue };
        let block = Json::stored(block.as_bytes()).object();
        marks += usize::from(block.has("cache_control"));
        if marks > CACHE_MARKS && block.has("cache_control") {
            let unmarked = block.keeping(|key| key != "cache_control");
            piece.note(repairs, RepairKind::Reshaped, "cache_control");
            piece.replace_block(unmarked);
        }
    }
}

pub fn content(pieces: &[Piece]) -> String {
    match pieces {
        [only @ Piece { part: Part::Text(text), .. }] if only.block().is_none() => quote(text),
        _ => json::array(pieces.iter().map(|piece| match piece.block() {
            Some(written) => Cow::from(written),
            None => block(&piece.part).into(),
        })),
    }
}

fn block(part: &Part) -> String {
    let (kind, mut members) = match part {
        Part::Opaque { json, .. } => return json.clone(),
        Part::Text(text) => ("text", vec![("text", quote(text))]),
        Part::Image(image) => ("image", vec![("source", source(image))]),
        Part::File(file) => {
            let title = file.name.iter().map(|name| ("title", quote(name)));
            ("document", title.chain([("source", source(file))]).collect())
        }
        Part::Thinking(Thinking { text, signature }) => match signature {
            Some(Signature::AnthropicRedacted(data)) => {
                ("redacted_thinking", vec![("data", quote(data))])
            }
            Some(Signature::Anthropic(signature)) => {
                ("thinking", vec![("thinking", quote(text)), ("signature", quote(signature))])
            }
            _ => ("text", vec![("text", quote(text))]),
        },
        Part::Call(call) => {
            let input = Json::stored(call.arguments.as_bytes()).on_one_line().into_owned();
            (
                "tool_use",
                vec![("id", quote(&call.id)), ("name", quote(&call.name)), ("input", input)],
            )
        }
        Part::Result(result) => {
            let said: Vec<&Part> = result.content.iter().filter(|part| !is_blank(part)).collect();
            let inner = |part: &&Part| match part {
                Part::Image(_) | Part::File(_) => block(part),
                _ => block(&Part::Text(part.plain_text().into_owned())),
            };
            let content = match said[..] {
                [] => quote(if result.is_error { "The tool failed." } else { "" }),
                [Part::Text(text)] => quote(text),
                _ => json::array(said.iter().map(inner)),
            };
            let mut members = vec![("tool_use_id", quote(&result.id)), ("content", content)];
            members.extend(result.is_error.then(|| ("is_error", "true".to_owned())));
            ("tool_result", members)
        }
    };
    members.insert(0, ("type", quote(kind)));
    object(members)
}

fn source(media: &Media) -> String {
    match &media.source {
        MediaSource::Url(url) => object([("type", quote("url")), ("url", quote(url))]),
        MediaSource::Base64(data) => object([
            ("type", quote("base64")),
            ("media_type", quote(media.media_type())),
            ("data", quote(data)),
        ]),
    }
}
