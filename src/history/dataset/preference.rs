//! OpenAI's format for preference tuning: a context, the reply that was kept, and one that was not.
//!
//! Contexts are compared by what was said and not by commit, since a user who goes back and asks the
//! same again makes a new commit of the same prompt.
//!
//! ```text
//! ○ kept reply     × abandoned reply
//! ○ prompt         × the same prompt
//! ├────────────────╯
//! ```

use super::{Conversation, Dataset, sft};
use crate::format::json::{self, Json};
use crate::format::{self, Outline, Provider, write};
use crate::history::ExportOptions;
use crate::message::Message;
use crate::object::{CommitId, EntryKind, IdMap, IdSet, Role};
use crate::repo::{Line, Named};
use crate::store::{Store, StoredCommit};
use crate::{Result, View};

/// A hash of a conversation's first commit and of all that has been said in it.
type Context = [u8; 32];

struct Reply {
    context: Context,
    said: Message,
    /// The outline of `said`.
    gist: String,
    commit: CommitId,
    /// How many messages of its turn it and what follows it take up.
    records_to_end: usize,
}

/// Reads the replies of many conversations, and each turn that they share only once.
struct Reader<'a> {
    store: &'a Store,
    /// The context at the end of each turn that has been read.
    ends: IdMap<CommitId, Context>,
}

impl View<'_> {
    /// An example for each reply of these conversations and each different, abandoned reply to the
    /// same context. A reply that any branch or tag still holds is not abandoned.
    pub fn preferences(&self, conversations: &[Conversation]) -> Result<Dataset> {
        let mut reader = Reader { store: self.store(), ends: IdMap::default() };
        let mut kept = Vec::new();
        for Conversation { name, tip } in conversations {
            kept.extend(reader.replies(tip, tip)?.into_iter().map(|reply| (name, reply)));
        }
        let key = |reply: &Reply| (reply.context, reply.gist.clone());
        let mut known: IdSet<_> = kept.iter().map(|(_, reply)| key(reply)).collect();
        for tip in self.live()?.into_iter().filter_map(|named| named.tip) {
            let tip = self.store().commit(tip)?;
            known.extend(reader.replies(&tip, &tip)?.iter().map(key));
        }
        let mut left = Vec::new();
        for Named { tip, note: left_by, .. } in self.abandoned()? {
            let branch = self.tip_of(&Line::Branch(left_by))?;
            left.extend(self.store().tip(tip)?.map(|tip| (tip, branch)));
        }
        // A path whose branch is gone can still be tied to a conversation by the turns of the others.
        left.sort_by_key(|(_, branch)| branch.is_none());
        let mut abandoned = IdMap::<Context, Vec<Reply>>::default();
        for (tip, branch) in &left {
            for reply in reader.replies(tip, branch.as_ref().unwrap_or(tip))? {
                if known.insert(key(&reply)) {
                    abandoned.entry(reply.context).or_default().push(reply);
                }
            }
        }

        let (mut dataset, mut paired) = (Dataset::default(), IdSet::default());
        for (name, reply) in &kept {
            let rivals = abandoned.get(&reply.context).filter(|_| paired.insert(key(reply)));
            let Some(rivals) = rivals else { continue };
            let commit = self.store().commit(reply.commit)?;
            let mut transcript = self.export(Some(&commit), ExportOptions::default())?.transcript;
            transcript.lines.truncate(transcript.lines.len() - reply.records_to_end);
            let request = dataset.openai_request(transcript, name);
            let (messages, settings) = sft::take_apart(&request);
            let input = sft::example(&messages, &settings);
            for rival in rivals.iter().filter(|_| !messages.is_empty()) {
                dataset.add_line(&json::object([
                    ("input", &input),
                    ("preferred_output", &output(reply)),
                    ("non_preferred_output", &output(rival)),
                ]));
            }
        }
        Ok(dataset)
    }
}

fn output(reply: &Reply) -> String {
    let written = write::reply(Provider::OpenAi, &reply.said, &[]);
    let messages: Vec<Json> = written.iter().map(|json| Json::stored(json.as_bytes())).collect();
    sft::trainable(&messages)
}

impl Reader<'_> {
    /// The replies through `tip` that have not been read yet. If it shares no turn with any that
    /// has, it counts as a path of `relative`'s conversation, as after a reset to turn 0.
    fn replies(&mut self, tip: &StoredCommit, relative: &StoredCommit) -> Result<Vec<Reply>> {
        let (mut unread, mut known) = (Vec::new(), None);
        for commit in self.store.ancestors(Some(tip.clone())) {
            let commit = commit?;
            known = self.ends.get(&commit.id).copied();
            if known.is_some() {
                break;
            }
            unread.push(commit);
        }
        let mut context = match known {
            Some(context) => context,
            None => {
                let first = self.store.turn_number(Some(relative), 1)?;
                *first.map_or(tip.id, |first| first.id).as_bytes()
            }
        };
        let mut replies = Vec::new();
        for commit in unread.iter().rev() {
            replies.extend(self.read_turn(commit, &mut context)?);
            self.ends.insert(commit.id, context);
        }
        Ok(replies)
    }

    fn read_turn(&self, commit: &StoredCommit, context: &mut Context) -> Result<Vec<Reply>> {
        let mut records = self.store.records(commit)?;
        records.retain(|record| !matches!(record.kind, EntryKind::Setup | EntryKind::Note));
        let (mut replies, mut is_replying) = (Vec::<Reply>::new(), false);
        for (position, record) in records.iter().enumerate() {
            if record.kind.role().is_none() {
                // What stood before a compaction is not in the turn's export.
                replies.clear();
            }
            for (index, message) in format::view(record).into_iter().enumerate() {
                let before = *context;
                let outline = Outline::of(std::slice::from_ref(&message));
                if !outline.text().is_empty() {
                    *context = *blake3::keyed_hash(context, outline.text().as_bytes()).as_bytes();
                }
                if record.kind.role() != Some(Role::Assistant) || message.role != Role::Assistant {
                    is_replying = false;
                } else if let Some(reply) = replies.last_mut().filter(|_| is_replying) {
                    reply.said.parts.extend(message.parts);
                } else if index == 0 {
                    is_replying = true;
                    replies.push(Reply {
                        context: before,
                        said: message,
                        gist: String::new(),
                        commit: commit.id,
                        records_to_end: records.len() - position,
                    });
                }
            }
        }
        replies.retain_mut(|reply| {
            Outline::of(std::slice::from_ref(&reply.said)).text().clone_into(&mut reply.gist);
            !reply.gist.is_empty()
        });
        Ok(replies)
    }
}
