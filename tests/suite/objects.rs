//! The bytes of each kind of object are fixed: ids depend on them, and stores outlive releases.

use convo::object::*;

fn id<T>(byte: u8) -> Id<T> {
    Id::from_bytes([byte; 32])
}

/// The bytes in hexadecimal, with each of the test's ids shortened, and then the object's own id.
fn golden<T: Object + PartialEq + std::fmt::Debug>(object: &T) -> String {
    let bytes = codec::encode(object);
    assert_eq!(&codec::decode::<T>(&bytes).unwrap(), object);
    let mut hex: String = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
    for byte in 0xa1..=0xaf {
        hex = hex.replace(&id::<()>(byte).to_string(), &format!("<{byte:x}>"));
    }
    format!("{hex}\n{}", object.id())
}

#[test]
fn blob() {
    insta::assert_snapshot!(BlobId::of(b"hello"), @"");
}

#[test]
fn turn() {
    let message = EntryKind::Message {
        role: Role::Tool,
        channel: Some("c".into()),
        labels: vec!["l".into()],
    };
    let kinds = [message, EntryKind::Setup, EntryKind::Note, EntryKind::Compaction { kept: 300 }];
    let entries = kinds.map(|kind| Entry { blob: id(0xa1), format: "pi".into(), kind }).into();
    insta::assert_snapshot!(golden(&Turn { entries }), @"");
}

#[test]
fn tree() {
    let nodes = [
        Node::File(id(0xa1)),
        Node::Executable(id(0xa2)),
        Node::Symlink(id(0xa3)),
        Node::Tree(id(0xa4)),
        Node::List(id(0xa5)),
        Node::NotCaptured,
    ];
    let entries = (0xfa..=0xff).map(|name| vec![name]).zip(nodes).collect();
    insta::assert_snapshot!(golden(&Tree { entries }), @"");
}

#[test]
fn list() {
    insta::assert_snapshot!(golden(&List { previous: Some(id(0xa1)), kept: 2, appended: vec![id(0xa2)] }), @"");
}

#[test]
fn commit() {
    let links = [LinkKind::Subagent, LinkKind::Merged, LinkKind::ForkedFrom];
    let facts = Facts {
        snapshot: Some(Snapshot { files: id(0xa3), ignore_rules: id(0xa4) }),
        file_changes: [Actor::User, Actor::Agent, Actor::Unknown]
            .map(|by| FileChange { before: id(0xa5), after: id(0xa6), by })
            .into(),
        state: Some(id(0xa7)),
        shared_state: Some(id(0xa8)),
        artifacts: Some(id(0xa9)),
        links: links.map(|kind| Link { kind, name: Some("n".into()), commit: id(0xaa) }).into(),
        author: Some("a".into()),
        time: Some(Time(1_700_000_000_000)),
        description: "d".into(),
        metadata: [("k".into(), "1.0".into())].into(),
        rewrite: Some(Rewrite {
            change: Some(ChangeId(id(0xab))),
            predecessors: vec![id(0xac)],
            context: Some(id(0xad)),
        }),
    };
    insta::assert_snapshot!(golden(&Commit { turn: id(0xa1), parent: Some(id(0xa2)), facts }), @"");
}

#[test]
fn a_damaged_length_is_refused_without_claiming_the_memory() {
    let huge = [&[253][..], &u64::MAX.to_le_bytes()].concat();
    assert_eq!(codec::decode::<Turn>(&huge).unwrap_err().kind(), convo::ErrorKind::Damaged);
}
