//! One suite that every engine must pass.

use std::collections::BTreeMap;

use convo::store::engine::{Applied, Batch, Engine, EngineKind, Range, Write, journal_key};

/// Opens one and the same database each time it is called.
pub type Open<'a> = &'a (dyn Fn() -> Box<dyn Engine> + Sync);

pub const SUITE: [fn(Open); 5] = [
    behaves_like_an_ordered_map,
    a_failed_expectation_writes_nothing,
    numbers_entries_and_stamps_values,
    keeps_its_rows_when_reopened_and_compacted,
    racing_writers_lose_no_update,
];

#[test]
fn sqlite_passes() {
    embedded(EngineKind::Sqlite);
}

#[test]
fn sled_passes() {
    embedded(EngineKind::Sled);
}

fn embedded(kind: EngineKind) {
    for test in SUITE {
        let folder = tempfile::tempdir().unwrap();
        drop(kind.create(folder.path()).unwrap());
        test(&|| kind.open(folder.path()).unwrap());
    }
}

fn putting(key: &[u8], value: &[u8]) -> Batch {
    Batch { writes: vec![(key.to_vec(), Write::Put(value.to_vec()))], ..Batch::default() }
}

fn behaves_like_an_ordered_map(open: Open) {
    let (engine, mut model, mut random) = (open(), BTreeMap::new(), fastrand::Rng::with_seed(7));
    let key = |random: &mut fastrand::Rng| -> Vec<u8> {
        [b'k']
            .into_iter()
            .chain((0..random.usize(0..3)).map(|_| random.choice([0, 1, 127, 128, 255]).unwrap()))
            .collect()
    };
    for _ in 0..60 {
        let mut batch = Batch::default();
        for _ in 0..random.usize(0..6) {
            let (key, length) = (key(&mut random), random.choice([0, 1, 256, 257, 9000]).unwrap());
            if random.u8(..4) == 0 {
                model.remove(&key);
                batch.writes.push((key, Write::Delete));
            } else {
                let value = vec![random.u8(..); length];
                model.insert(key.clone(), value.clone());
                batch.writes.push((key, Write::Put(value)));
            }
        }
        assert_eq!(engine.apply(&batch).unwrap(), Applied::Done(0));

        let keys = [key(&mut random), key(&mut random)];
        assert_eq!(
            engine.get_many(&keys).unwrap(),
            keys.each_ref().map(|key| model.get(key).cloned())
        );
        let [start, end] = keys;
        let within: Vec<_> =
            model.clone().into_iter().filter(|(key, _)| start <= *key && *key < end).collect();
        let range = Range::new(start, end);
        let scanned = engine
            .scan(&[range.clone(), range.clone().limit(2), range.clone().descending().limit(2)])
            .unwrap();
        assert_eq!(scanned[0], within);
        assert!(scanned[1].iter().eq(within.iter().take(2)));
        assert!(scanned[2].iter().eq(within.iter().rev().take(2)));
        assert_eq!(engine.pages(range, 3).map(Result::unwrap).collect::<Vec<_>>(), within);
    }
}

fn a_failed_expectation_writes_nothing(open: Open) {
    let engine = open();
    engine.apply(&putting(b"a", b"")).unwrap();
    for (key, expected) in [(b"a", None), (b"a", Some(b"other".to_vec())), (b"z", Some(Vec::new()))]
    {
        let batch = Batch {
            expected: vec![(key.to_vec(), expected)],
            entry: Some(vec![1]),
            ..putting(b"b", b"new")
        };
        assert_eq!(engine.apply(&batch).unwrap(), Applied::Stale);
    }
    assert_eq!(engine.rows(Range::new(vec![], vec![255])).unwrap(), [(b"a".to_vec(), Vec::new())]);
    let expected = vec![(b"a".to_vec(), Some(Vec::new())), (b"b".to_vec(), None)];
    assert_eq!(
        engine.apply(&Batch { expected, ..putting(b"b", b"new") }).unwrap(),
        Applied::Done(0)
    );
}

fn numbers_entries_and_stamps_values(open: Open) {
    let (engine, mut previous) = (open(), 0);
    for round in 0..3 {
        let writes = vec![(b"r".to_vec(), Write::PutNumbered(vec![round]))];
        let applied = engine
            .apply(&Batch { writes, entry: Some(vec![round; 300]), ..Batch::default() })
            .unwrap();
        let Applied::Done(number) = applied else { panic!("nothing was expected") };
        assert!(number > previous);
        assert_eq!(engine.get(&journal_key(number)).unwrap(), Some(vec![round; 300]));
        assert_eq!(
            engine.get(b"r").unwrap().unwrap(),
            [&[round][..], &number.to_be_bytes()].concat()
        );
        previous = number;
    }
}

fn keeps_its_rows_when_reopened_and_compacted(open: Open) {
    let value: Vec<u8> = (0..2_000_000).map(|n| n as u8).collect();
    open().apply(&putting(b"big", &value)).unwrap();
    let engine = open();
    engine.compact().unwrap();
    engine.release();
    assert_eq!(engine.get(b"big").unwrap(), Some(value));
}

fn racing_writers_lose_no_update(open: Open) {
    let increment = || {
        let engine = open();
        for _ in 0..10 {
            loop {
                let old = engine.get(b"count").unwrap();
                engine.release();
                let new = [old.as_ref().map_or(0, |count| count[0]) + 1];
                if engine
                    .apply(&Batch {
                        expected: vec![(b"count".to_vec(), old)],
                        ..putting(b"count", &new)
                    })
                    .unwrap()
                    != Applied::Stale
                {
                    break;
                }
            }
        }
    };
    std::thread::scope(|scope| (0..3).for_each(|_| drop(scope.spawn(increment))));
    assert_eq!(open().get(b"count").unwrap(), Some(vec![30]));
}
