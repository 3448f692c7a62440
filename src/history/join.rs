//! `commit --join`: what the user has queued reaches the model as one message.

use super::queue::on_channel;
use crate::message::Message;
use crate::object::{Actor, EntryKind, FileChange, Record, Role};
use crate::store::Store;
use crate::{Result, format, workspace};

/// A note of hand edits names this many files.
const NOTED_FILES: usize = 100;

/// The records with the user's messages joined, the last of which names any hand edits in `change`.
pub fn join(
    store: &Store,
    mut records: Vec<Record>,
    change: Option<FileChange>,
) -> Result<Vec<Record>> {
    if let Some(change) = change.filter(|change| change.by == Actor::User) {
        note_hand_edits(store, change, &mut records)?;
    }
    Ok(join_user_messages(records))
}

/// Adds a message that names the files which the user changed, after the user's last.
fn note_hand_edits(store: &Store, change: FileChange, records: &mut Vec<Record>) -> Result<()> {
    let files = workspace::diff(store, change.before, change.after)?;
    let mut text = "I edited these files by hand:".to_owned();
    for file in files.iter().take(NOTED_FILES) {
        text += &format!("\n- {} ({})", file.path.to_string().escape_debug(), file.verb());
    }
    if files.len() > NOTED_FILES {
        text += &format!("\n- and {} more", files.len() - NOTED_FILES);
    }
    let last = records.iter().rposition(|record| record.kind.role() == Some(Role::User));
    let channel = last.and_then(|last| records[last].kind.channel());
    let note = on_channel(&format::compose(&Message::text(Role::User, text)), channel, &[]);
    let place = last.map_or(records.len(), |last| last + 1);
    records.splice(place..place, note);
    Ok(())
}

/// Makes each run of user messages on one channel a single message, with all their labels.
fn join_user_messages(records: Vec<Record>) -> Vec<Record> {
    let is_user = |record: &Record| record.kind.role() == Some(Role::User);
    let join = |run: &[Record]| {
        if run.len() == 1 {
            return run.to_vec();
        }
        let parts = run.iter().flat_map(format::view).flat_map(|message| message.parts).collect();
        let channel = run[0].kind.channel();
        let mut labels: Vec<_> =
            run.iter().flat_map(|record| record.kind.labels()).cloned().collect();
        labels.sort();
        labels.dedup();
        let kind =
            EntryKind::Message { role: Role::User, channel: channel.map(str::to_owned), labels };
        let joined = format::compose(&Message::new(Role::User, parts)).into_iter();
        joined.map(|record| Record { kind: kind.clone(), ..record }).collect()
    };
    let are_joined =
        |a: &Record, b: &Record| is_user(a) && is_user(b) && a.kind.channel() == b.kind.channel();
    records.chunk_by(are_joined).flat_map(join).collect()
}
