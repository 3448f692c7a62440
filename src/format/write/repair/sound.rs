//! Tells from their shape alone that OpenAI messages need no repair, which makes the commonest
//! export little more than a copy. When in doubt it says no, and the full rules decide.

use serde::Deserialize;

use crate::format::json::{self, Json};

/// No id in ordinary use is longer than this, in bytes, and no message has more calls.
const USUAL: usize = 64;

/// The fields that the API checks. It ignores keys that it does not know.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Shape<'a> {
    role: Json<'a>,
    content: Json<'a>,
    tool_call_id: Json<'a>,
    tool_calls: Option<Vec<CallShape<'a>>>,
    function_call: Json<'a>,
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct CallShape<'a> {
    id: Json<'a>,
    r#type: Json<'a>,
    #[serde(alias = "custom")]
    function: FunctionShape<'a>,
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct FunctionShape<'a> {
    name: Json<'a>,
    #[serde(alias = "input")]
    arguments: Json<'a>,
}

impl Shape<'_> {
    fn is_well_formed(&self) -> bool {
        let content = self.content;
        let has_content = content.is_string() || content.is_array() && content.raw() != "[]";
        let is_call = |CallShape { id, r#type, function }: &CallShape| {
            [id, r#type, &function.name, &function.arguments].iter().all(|json| json.is_string())
        };
        let role = self.role.raw().trim_matches('"');
        self.function_call.is_null()
            && match (role, &self.tool_calls) {
                ("system" | "developer" | "user", None) => has_content,
                ("tool", None) => has_content && self.tool_call_id.is_string(),
                ("assistant", calls) => {
                    let are_calls = |calls: &Vec<_>| !calls.is_empty() && calls.iter().all(is_call);
                    (has_content || content.is_null()) && calls.iter().all(are_calls)
                }
                _ => false,
            }
    }
}

/// Whether the API takes a message in this shape.
pub fn is_well_formed_openai(message: Json) -> bool {
    message.read::<Shape>().is_some_and(|shape| shape.is_well_formed())
}

/// Whether these are all plain text, calls and results, with every call answered in its place.
pub fn is_sound_openai(messages: &[&str]) -> bool {
    let (mut waiting, mut answering) = (Vec::<String>::new(), false);
    let mut skeleton = String::new();
    for message in messages {
        skeleton.clear();
        json::skeleton(message, USUAL, &mut skeleton);
        let Ok(shape) = serde_json::from_str::<Shape>(&skeleton) else { return false };
        let is_plain =
            shape.content.is_string() || shape.content.is_null() && shape.tool_calls.is_some();
        if !is_plain || !shape.is_well_formed() || json::has_lone_surrogate(message.as_bytes()) {
            return false;
        }
        if shape.role.raw() == "\"tool\"" {
            let answered = waiting.iter().position(|id| id == shape.tool_call_id.raw());
            let Some(answered) = answered else { return false };
            waiting.swap_remove(answered);
            answering = !waiting.is_empty();
        } else if !waiting.is_empty() {
            return false;
        }
        for id in shape.tool_calls.iter().flatten().map(|call| call.id.raw().to_owned()) {
            // An id with an escape could be spelled in two ways, or have been elided.
            if id == "\"\"" || id.contains('\\') || waiting.contains(&id) || waiting.len() == USUAL
            {
                return false;
            }
            waiting.push(id);
        }
    }
    !answering
}
