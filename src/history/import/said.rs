//! What records say, apart from how they are written. Two versions of a turn are compared by this.

use crate::format;
use crate::format::json::Json;
use crate::message::{Call, Message, Part};
use crate::object::{Record, Role};

/// What the model sees of these records, wherever one message ends and the next begins.
pub fn said(records: &[Record]) -> Vec<(Role, Part)> {
    let messages = records.iter().flat_map(format::view);
    let parts = |Message { role, parts, .. }| parts.into_iter().map(move |part| (role, part));
    let mut said = Vec::from_iter(messages.flat_map(parts));
    said.iter_mut().for_each(|(_, part)| respell(part));
    said
}

/// Spells the JSON within a part in one way, since saving a file may reorder its keys or change its escapes.
fn respell(part: &mut Part) {
    let canonical = |json: &mut String| {
        if let Some(value) = Json::parse(json).ok().filter(|one| one.is_object() || one.is_array())
        {
            *json = value.canonical();
        }
    };
    match part {
        Part::Call(Call { arguments: json, .. }) | Part::Opaque { json, .. } => canonical(json),
        Part::Result(result) => result.content.iter_mut().for_each(|part| match part {
            Part::Text(text) => canonical(text),
            part => respell(part),
        }),
        _ => {}
    }
}

/// Whether `early` could be `late` caught while it was written: parts are missing or a reply stops short.
pub fn is_start_of(early: &[(Role, Part)], late: &[(Role, Part)]) -> bool {
    let mut late = late.iter();
    early.iter().all(|(role, early)| {
        late.any(|(late_role, late)| match (early, late) {
            _ if role != late_role => false,
            (Part::Text(early), Part::Text(late)) if *role == Role::Assistant => {
                late.starts_with(early)
            }
            (Part::Thinking(early), Part::Thinking(late)) => late.text.starts_with(&early.text),
            (Part::Call(early), Part::Call(late)) if !early.id.is_empty() => {
                (&early.id, &early.name) == (&late.id, &late.name)
                    && (early.arguments == late.arguments || early.arguments.len() <= "{}".len())
            }
            _ => early == late,
        })
    })
}
