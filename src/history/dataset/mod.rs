//! `dataset`: conversations as data to train or to evaluate a model with.

mod adk_eval;
mod preference;
mod select;
mod sft;

pub use self::select::{Conversation, Selection};
use crate::format::write::{Repairs, Target, Transcript};

/// A finished data set.
#[derive(Clone, Debug, Default)]
pub struct Dataset {
    /// The whole file.
    pub text: String,
    pub examples: usize,
    /// What was changed to make the examples valid. Each place names its conversation.
    pub repairs: Repairs,
}

impl Dataset {
    /// Exports a transcript of the conversation with this name, and keeps note of the repairs.
    fn export(&mut self, target: &Target, transcript: &Transcript, name: &str) -> String {
        let written = target.write(transcript);
        for repair in written.repairs.iter() {
            for place in &repair.places {
                self.repairs.note_at(repair.kind, format!("{name} {place}"));
            }
        }
        written.text
    }

    fn add_line(&mut self, example: &str) {
        self.text.extend([example, "\n"]);
        self.examples += 1;
    }
}
