//! No command recurses over history. One that did would overflow these stacks at 350 bytes a turn.

use convo::message::Message;
use convo::object::{Actor, FileChange, List, Node, Role, Snapshot, Tree};
use convo::repo::Transaction;
use convo::{Result, format};

use crate::harness::Project;

const TURNS: u64 = 1500;

/// Each turn has a message, adds an item to a list in the state, and changes a file's last line.
fn grow(tx: &mut Transaction) -> Result<()> {
    let (mut tip, mut list, mut before) = (None, None, tx.baseline()?.unwrap().files);
    for turn in 0..TURNS {
        let (mut facts, objects) = (tx.facts_after(tip.as_ref())?, tx.objects());
        let appended = vec![objects.put_blob(turn.to_string())?];
        list = Some(objects.put(&List { previous: list, kept: turn, appended })?);
        facts.state = Some(
            objects.put(&Tree { entries: [("list".into(), Node::List(list.unwrap()))].into() })?,
        );
        let file = Node::File(objects.put_blob(format!("first\n{turn}\n"))?);
        let files = objects.put(&Tree { entries: [("file".into(), file)].into() })?;
        facts.snapshot = Some(Snapshot { files, ignore_rules: before });
        facts.file_changes = vec![FileChange { before, after: files, by: Actor::Agent }];
        let message = Message::text(
            [Role::User, Role::Assistant][turn as usize % 2],
            format!("text {turn}."),
        );
        (tip, before) = (Some(tx.append(tip.as_ref(), &format::compose(&message), facts)?), files);
    }
    tx.set_tip(&tx.line().clone(), tip.map(|tip| tip.id))
}

/// Runs each command on a long history, with small stacks for all its threads.
fn run_on_small_stacks(commands: &[&str]) {
    let project = Project::empty();
    project.ok("init");
    project.repo().transact("grow", grow).unwrap();
    for command in commands {
        project.sh(&format!("ulimit -s 512; RUST_MIN_STACK=262144 convo {command} > /dev/null"));
    }
}

#[test]
fn reading_a_long_history_needs_no_deep_stack() {
    run_on_small_stacks(&[
        "log --graph --all",
        "export",
        "state",
        "diff 0 HEAD",
        "show",
        "blame HEAD file",
        "stats",
        "dataset sft",
        "dataset preference",
        "bundle create --files ../out",
        "clone ../out ../copy",
        "fsck",
    ]);
}

#[test]
fn changing_a_long_history_needs_no_deep_stack() {
    run_on_small_stacks(&[
        "branch side 1",
        "--on side commit --user aside",
        "--on side merge main --dry-run",
        "edit 2 --text new",
        "squash 0..HEAD",
        "reset --soft 0",
        "purge --text 'text 77.' --yes",
        "gc --expire now --yes",
    ]);
}
