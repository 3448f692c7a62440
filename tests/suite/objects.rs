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
    insta::assert_snapshot!(BlobId::of(b"hello"), @"3b307c691153722e73b3b0b3cdbac770022e8d05d3820ca1693eba59bfc0c6b0");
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
    insta::assert_snapshot!(golden(&Turn { entries }), @"
    04<a1>027069000301016301016c<a1>02706901<a1>02706902<a1>02706903fb2c01
    dd08e74e104cfbe64f09c5207d59e3482fee074d0bcfbd5c367d5e7c3d3768f9
    ");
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
    insta::assert_snapshot!(golden(&Tree { entries }), @"
    0601fa00<a1>01fb01<a2>01fc02<a3>01fd03<a4>01fe04<a5>01ff05
    06befe1c35fc01d4033ba8b4579a47324b56195dcf5ed7ff4f87c537f238c52c
    ");
}

#[test]
fn list() {
    insta::assert_snapshot!(golden(&List { previous: Some(id(0xa1)), kept: 2, appended: vec![id(0xa2)] }), @"
    01<a1>0201<a2>
    a30d291dfc3968f178fd12a0abfd7dc6d67a604b757cbe84c88370407034928d
    ");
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
    insta::assert_snapshot!(golden(&Commit { turn: id(0xa1), parent: Some(id(0xa2)), facts }), @"
    <a1>01<a2>01<a3><a4>03<a5><a6>00<a5><a6>01<a5><a6>0201<a7>01<a8>01<a9>030001016e<aa>0101016e<aa>0201016e<aa>01016101fd00d0ca9f17030000016401016b03312e300101<ab>01<ac>01<ad>
    80d4a4435393689ac5ec0c701ce70fa5dceab4bc02996b59140183ba37526365
    ");
}

#[test]
fn a_damaged_length_is_refused_without_claiming_the_memory() {
    let huge = [&[253][..], &u64::MAX.to_le_bytes()].concat();
    assert_eq!(codec::decode::<Turn>(&huge).unwrap_err().kind(), convo::ErrorKind::Damaged);
}
