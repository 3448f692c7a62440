//! Says where a request leaves the record.

use std::fmt;
use std::time::Duration;

use similar::TextDiff;

use super::script::Script;
use crate::Error;
use crate::format::Outline;

const PATIENCE: Duration = Duration::from_secs(1);
/// A diff is cut after this many bytes, since clients print and log the whole of an error.
const LONGEST_DIFF: usize = 16 << 10;

/// A request that the record has no answer to.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Departure {
    /// The turn of the reply that it came nearest to.
    pub turn: Option<u64>,
    pub cause: String,
    /// From the record to the request. It is empty where there is nothing to compare.
    pub diff: String,
}

impl Departure {
    pub(super) fn new(turn: Option<u64>, cause: String) -> Self {
        Self { turn, cause, diff: String::new() }
    }

    pub(super) fn unreadable(error: &Error) -> Self {
        Self::new(None, format!("the request cannot be read: {error}"))
    }

    pub(super) fn past_the_end(script: &Script) -> Self {
        let last = script.replies.last().map_or(0, |reply| reply.turn);
        Self::new(None, format!("the record has no reply after the one at turn {last}"))
    }

    /// Compares a request with the first context that it fails to be, and no further: all that
    /// follows a departure differs because of it. `next` is the reply that was due.
    pub(super) fn of(script: &Script, asked: &Outline, next: usize) -> Self {
        let asked = asked.text();
        let due = script.replies[next.min(script.replies.len() - 1)].scene;
        let scenes = script.scenes.iter().enumerate();
        let (shared, _, scene) = scenes
            .map(|(index, scene)| (shared_lines(scene.outline.text(), asked), index == due, index))
            .max()
            .expect("a script has a scene");
        // A request that goes on with a reply has left the context of that reply behind.
        let differs_from = shared + usize::from(asked[shared..].starts_with(Outline::REPLY));
        let mut replies = script.replies.iter().filter(|reply| reply.scene == scene);
        let nearest = replies.find(|reply| reply.context_length >= differs_from);
        let next_reply = asked[differs_from..].find(Outline::REPLY);
        let asked = &asked[..next_reply.map_or(asked.len(), |at| differs_from + at)];
        match nearest {
            Some(reply) => Self {
                turn: Some(reply.turn),
                cause: format!("the request departs from the record before turn {}", reply.turn),
                diff: diff(script.context(reply), asked),
            },
            None => Self {
                diff: diff(script.scenes[scene].outline.text(), asked),
                ..Self::past_the_end(script)
            },
        }
    }
}

impl fmt::Display for Departure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.cause)?;
        if self.diff.is_empty() { Ok(()) } else { write!(f, "\n{}", self.diff) }
    }
}

/// The length of the whole lines that two outlines start with.
fn shared_lines(one: &str, other: &str) -> usize {
    let pairs = one.split('\n').zip(other.split('\n')).skip(1);
    pairs.take_while(|(one, other)| one == other).map(|(line, _)| line.len() + 1).sum()
}

fn diff(recorded: &str, asked: &str) -> String {
    let [recorded, asked] = [recorded, asked].map(|text| format!("{}\n", text.trim_start()));
    let lines = TextDiff::configure().timeout(PATIENCE).diff_lines(&recorded, &asked);
    let mut text = lines.unified_diff().header("recorded", "requested").to_string();
    if text.len() > LONGEST_DIFF {
        text.truncate(text.floor_char_boundary(LONGEST_DIFF));
        text.push('…');
    }
    text.trim_end().to_owned()
}
