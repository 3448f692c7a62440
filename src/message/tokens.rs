//! A guess at token counts, for messages whose provider reported none.

use super::{Message, Part};

/// What a role and its delimiters cost.
const PER_MESSAGE: u64 = 4;
/// What providers charge for an image or a page of ordinary size.
const PER_ATTACHMENT: u64 = 1_000;

/// Roughly how many tokens a message takes. It needs no tokenizer, and every model's differs anyway.
pub fn estimate_tokens(message: &Message) -> u64 {
    PER_MESSAGE + of_parts(&message.parts)
}

fn of_parts(parts: &[Part]) -> u64 {
    let of_part = |part: &Part| match part {
        Part::Text(text) | Part::Opaque { json: text, .. } => of_text(text),
        Part::Thinking(thinking) => of_text(&thinking.text),
        Part::Call(call) => PER_MESSAGE + of_text(&call.name) + of_text(&call.arguments),
        Part::Result(result) => of_parts(&result.content),
        Part::Image(_) | Part::File(_) => PER_ATTACHMENT,
    };
    parts.iter().map(of_part).sum()
}

/// Letters and spaces run about five to a token; digits and punctuation split far more often.
fn of_text(text: &str) -> u64 {
    let twentieths = text.bytes().map(|byte| match byte {
        b'a'..=b'z' | b' ' => 4,
        0x80.. => 5,
        _ => 10,
    });
    twentieths.sum::<u64>().div_ceil(20)
}
