//! What an export changed to be valid, in words for the user.

use std::collections::BTreeMap;
use std::fmt;

/// The most places that one line of a report names.
const PLACES_SHOWN: usize = 5;

/// A way in which an export differs from what is stored.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, schemars::JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum RepairKind {
    UnansweredCall,
    OrphanResult,
    LateResult,
    CallId,
    CallName,
    CallArguments,
    DisplacedThinking,
    ForeignThinking,
    DanglingThinking,
    ThinkingOff,
    UnsignedCall,
    UnsupportedPart,
    UnsupportedMedia,
    ResultMedia,
    Empty,
    LateSystem,
    NoOpeningPrompt,
    Joined,
    Reshaped,
    LoneSurrogate,
    Setting,
    Instructions,
}

/// All the repairs of one kind.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, schemars::JsonSchema)]
pub struct Repair {
    pub kind: RepairKind,
    /// Where, such as `turn 4 (call_a1)`.
    pub places: Vec<String>,
}

/// The repairs of one export.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Repairs(BTreeMap<RepairKind, Repair>);

impl Repairs {
    /// Notes a repair to a turn. `subject`, which may be empty, says to what in it.
    pub fn note(&mut self, kind: RepairKind, turn: u64, subject: &str) {
        let subject = if subject.is_empty() { String::new() } else { format!(" ({subject})") };
        self.note_at(kind, format!("turn {turn}{subject}"));
    }

    pub fn note_at(&mut self, kind: RepairKind, place: String) {
        let places = &mut self.0.entry(kind).or_insert(Repair { kind, places: Vec::new() }).places;
        if places.last() != Some(&place) {
            places.push(place);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Repair> {
        self.0.values()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl RepairKind {
    fn describe(self) -> &'static str {
        match self {
            Self::UnansweredCall => "gave an \"interrupted\" result to each unanswered tool call",
            Self::OrphanResult => "turned each tool result that has no call into text",
            Self::LateResult => "moved tool results up to their calls",
            Self::CallId => "replaced missing, repeated or malformed call ids",
            Self::CallName => "replaced characters that a tool's name may not have",
            Self::CallArguments => "wrapped arguments that are no JSON object as {\"input\": …}",
            Self::DisplacedThinking => "left out signed thinking whose context has changed",
            Self::ForeignThinking => "left out thinking that this provider cannot take back",
            Self::DanglingThinking => "left out thinking that nothing follows",
            Self::ThinkingOff => "turned thinking off for a tool loop that does not begin with any",
            Self::UnsignedCall => "gave unsigned calls Gemini's placeholder signature",
            Self::UnsupportedPart => "left out parts that this format cannot take",
            Self::UnsupportedMedia => "replaced attachments that cannot be sent with their names",
            Self::ResultMedia => "moved attachments out of tool results into a user message",
            Self::Empty => "left out empty text and empty messages",
            Self::LateSystem => "sent system messages in mid-conversation as user text",
            Self::NoOpeningPrompt => "put a user message before the opening reply",
            Self::Joined => "joined neighbouring messages",
            Self::Reshaped => "corrected fields that the API refuses",
            Self::LoneSurrogate => "replaced lone surrogates with U+FFFD",
            Self::Instructions => "left out instructions that this agent replaces with its own",
            Self::Setting => "left out tools and settings that this provider does not have",
        }
    }
}

impl fmt::Display for Repair {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (shown, more) = self.places.split_at(self.places.len().min(PLACES_SHOWN));
        write!(f, "{}: {}", self.kind.describe(), shown.join(", "))?;
        if more.is_empty() { Ok(()) } else { write!(f, " and {} more", more.len()) }
    }
}
