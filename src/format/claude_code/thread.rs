//! Follows the parent links of one conversation, and tells a rewind from the forks that are none.
//!
//! ```text
//! prompt ─ call A ─ call B ─ result B          parallel calls, progress lines and slash commands
//!             └──── result A ─ reply ─ prompt  fork all the time, and are read in file order;
//!                                └──── prompt  only a second prompt after one reply is a rewind
//! ```
//!
//! So the unit is the exchange: a prompt and all up to the next one. A record goes back only if its
//! parent is in another exchange than the current one.

use foldhash::HashMap;

use super::meaning::{Context, Kind, Meaning};
use crate::Result;
use crate::format::json::Object;
use crate::format::read::{Cut, Input, Place, Value, time};
use crate::object::{EntryKind, Role};

/// Where the children of a record go.
#[derive(Clone, Copy)]
enum Anchor {
    At {
        place: Place,
        exchange: usize,
    },
    /// No message stands before it.
    Root,
    /// It hangs on the part of the file that was passed over.
    Unread,
}

#[derive(Default)]
pub struct Thread {
    is_partial: bool,
    context: Context,
    /// For each record, and whether it is a message.
    anchors: HashMap<Box<str>, (Anchor, bool)>,
    /// For each exchange but the empty one at the start, number 0: the one before it.
    before: Vec<usize>,
    /// The exchanges of the current path after number 0. Their numbers rise.
    path: Vec<usize>,
    /// The first message has no parent. If it has a missing one, a later root is no second attempt.
    is_rooted: bool,
    /// How many messages the coming compaction keeps.
    kept: u32,
}

impl Thread {
    pub fn new(is_partial: bool) -> Self {
        Self { is_partial, ..Self::default() }
    }

    pub fn has(&self, uuid: &str) -> bool {
        self.anchors.contains_key(uuid)
    }

    pub fn meaning(&mut self, value: &Value, record: &Object) -> Meaning {
        // A record that is written again is said once.
        let (is_repeated, unknown) = (self.has(&record.str("uuid")), Object::default());
        let mut meaning = self.context.meaning(value, if is_repeated { &unknown } else { record });
        meaning.item.time = time(record.get("timestamp"));
        meaning
    }

    pub fn add(&mut self, input: &mut Input, meaning: Meaning, record: &Object) -> Result<()> {
        let Meaning { mut item, kind } = meaning;
        let uuid = record.get("uuid").str();
        let is_repeated = uuid.as_ref().is_some_and(|uuid| self.has(uuid));
        if is_repeated {
            input.always_require_start()?;
        }
        let Some(uuid) = uuid.filter(|_| !is_repeated) else {
            return input.push(item).map(drop);
        };
        // Without a parent to place it, a record may be a repeat of one that was passed over.
        if !record.has("parentUuid") && !self.anchors.is_empty() {
            input.require_start()?;
        }
        let here = self.anchor_at(input.here().turn_end());
        let mut anchor = match record.get("parentUuid").str() {
            _ if kind == Kind::Boundary => here,
            None => Anchor::Root,
            Some(parent) => match self.anchors.get(&*parent) {
                Some((anchor, _)) => *anchor,
                None if self.is_partial && self.anchors.is_empty() => here,
                None if self.is_partial => Anchor::Unread,
                None => {
                    let outcome = "so it follows the record before it";
                    input.warn(
                        item.at,
                        format_args!("the parent {parent:.40?} is missing, {outcome}"),
                    );
                    here
                }
            },
        };
        if kind == Kind::Boundary {
            self.kept = self.preserved(input, record)?;
        }
        // A boundary speaks only of the summary that comes next.
        match &mut item.record.kind {
            EntryKind::Compaction { kept } => *kept = std::mem::take(&mut self.kept),
            EntryKind::Message { .. } if item.cut == Cut::Starts => self.kept = 0,
            _ => {}
        }

        let (is_said, cut) = (item.record.kind != EntryKind::Note, item.cut);
        let is_message = item.record.kind.role().is_some();
        if is_said {
            let is_typed = item.record.kind.role() == Some(Role::User) && cut != Cut::Joins;
            self.follow(input, anchor, is_typed && record.has_key("parentUuid"))?;
        }
        let place = input.push(item)?;
        if kind == Kind::Exchange {
            self.before.push(self.exchange());
            self.path.push(self.before.len());
        }
        if is_said {
            anchor = self.anchor_at(if cut == Cut::Leads { place } else { place.turn_end() });
        }
        self.anchors.insert(uuid.into(), (anchor, is_message));
        Ok(())
    }

    /// Goes back to where a message hangs, if that is a rewind or a return to a path that was left.
    fn follow(&mut self, input: &mut Input, anchor: Anchor, is_typed: bool) -> Result<()> {
        let (place, mut exchange) = match anchor {
            Anchor::At { place, exchange } => (place, exchange),
            Anchor::Root if !self.is_partial && input.here().messages == 0 => {
                self.is_rooted = true;
                return Ok(());
            }
            Anchor::Root if is_typed && self.is_rooted => (Place::START, 0),
            Anchor::Root if self.anchors.is_empty() => return Ok(()),
            Anchor::Root | Anchor::Unread if self.is_partial => return input.require_start(),
            Anchor::Root | Anchor::Unread => return Ok(()),
        };
        let is_on_path =
            |path: &[usize], exchange| exchange == 0 || path.binary_search(&exchange).is_ok();
        if exchange == self.exchange() || (!is_typed && is_on_path(&self.path, exchange)) {
            return Ok(());
        }
        let mut rejoined = Vec::new();
        while !is_on_path(&self.path, exchange) {
            rejoined.push(exchange);
            exchange = self.before[exchange - 1];
        }
        self.path.truncate(self.path.partition_point(|&number| number <= exchange));
        self.path.extend(rejoined.into_iter().rev());
        input.go_back(place)
    }

    /// How many of the last messages a compaction's boundary says are sent after its summary.
    fn preserved(&self, input: &mut Input, boundary: &Object) -> Result<u32> {
        let metadata = boundary.get("compactMetadata").object();
        let mut uuids = metadata.get("preservedMessages").get("uuids").items();
        uuids.extend(metadata.get("preservedSegment").get("headUuid").one_or_many());
        let mut kept = 0;
        for uuid in uuids.into_iter().filter_map(|uuid| uuid.str()) {
            match self.anchors.get(&*uuid) {
                Some((Anchor::At { place, .. }, is_message)) => {
                    let since = input.here().messages.saturating_sub(place.messages);
                    kept = kept.max(since + u32::from(*is_message));
                }
                None if self.is_partial => input.require_start()?,
                _ => {}
            }
        }
        Ok(kept)
    }

    fn exchange(&self) -> usize {
        self.path.last().copied().unwrap_or(0)
    }

    fn anchor_at(&self, place: Place) -> Anchor {
        Anchor::At { place, exchange: self.exchange() }
    }
}
