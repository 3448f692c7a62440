//! Which branches and tags stand at a commit. A derived index answers that without reading every ref.

use super::{RefChange, RefName, RefValue, View};
use crate::Result;
use crate::object::{CommitId, IdMap, IdPrefix};
use crate::store::Store;
use crate::store::engine::{Key, Range, Write};

/// An index row's key is this byte, the start of a commit's id, and the key of a ref at that commit.
pub(super) const NAMES: u8 = b'n';
const ID_BYTES: usize = 10;

/// The names at one commit.
#[derive(Clone, Debug, Default, serde::Serialize, schemars::JsonSchema)]
pub struct Names {
    pub branches: Vec<String>,
    pub tags: Vec<String>,
}

/// Looks up commit after commit, until reading the whole index would be the cheaper way.
pub struct NameIndex<'a> {
    store: &'a Store,
    whole: Option<IdMap<[u8; ID_BYTES], Names>>,
    lookups: usize,
}

impl View<'_> {
    pub fn names(&self) -> NameIndex<'_> {
        NameIndex { store: self.store(), whole: None, lookups: 0 }
    }
}

impl NameIndex<'_> {
    pub fn at(&mut self, commit: CommitId) -> Result<Names> {
        self.lookups += 1;
        if self.whole.is_none() && self.lookups >= 32 && self.lookups.is_power_of_two() {
            let affordable = 16 * self.lookups;
            let rows = self.store.engine().rows(Range::prefix(&[NAMES]).limit(affordable))?;
            self.whole = (rows.len() < affordable).then(|| by_commit(rows));
        }
        let start = &commit.as_bytes().as_chunks().0[0];
        Ok(match &self.whole {
            Some(whole) => whole.get(start).cloned(),
            None => {
                by_commit(self.store.engine().rows(Range::prefix(&prefix(commit)))?).remove(start)
            }
        }
        .unwrap_or_default())
    }
}

/// The commit that the index has for each branch and tag.
pub(super) fn tips(store: &Store) -> Result<IdMap<RefName, CommitId>> {
    let mut tips = IdMap::default();
    for (key, _) in store.engine().rows(Range::prefix(&[NAMES]))? {
        if let Some((start, ref_key @ [_, ..])) = key[1..].split_first_chunk::<ID_BYTES>()
            && let [commit] = store.commits_with_prefix(&IdPrefix::of_bytes(start))?[..]
        {
            tips.insert(RefName::from_key(ref_key), commit);
        }
    }
    Ok(tips)
}

fn by_commit(rows: Vec<(Key, Vec<u8>)>) -> IdMap<[u8; ID_BYTES], Names> {
    let mut all = IdMap::<_, Names>::default();
    for (commit, ref_key) in rows.iter().filter_map(|(key, _)| key[1..].split_first_chunk()) {
        let (names, name) = (all.entry(*commit).or_default(), RefName::from_key(ref_key));
        let list =
            if name.namespace() == RefName::TAG { &mut names.tags } else { &mut names.branches };
        list.push(name.name().to_owned());
    }
    all
}

fn prefix(commit: CommitId) -> Key {
    [&[NAMES], &commit.as_bytes()[..ID_BYTES]].concat()
}

/// The index row of a ref with this value, if it has one.
pub(super) fn index_key(name: &RefName, value: Option<&RefValue>) -> Option<Key> {
    let commit =
        value?.id().filter(|_| matches!(name.namespace(), RefName::BRANCH | RefName::TAG))?;
    Some([prefix(commit), name.key()].concat())
}

/// Keeps the index in step with a ref.
pub(super) fn index_writes(change: &RefChange) -> impl Iterator<Item = (Key, Write)> {
    let writes = [(&change.old, Write::Delete), (&change.new, Write::Put(Vec::new()))];
    let writes = writes.into_iter().filter(|_| change.has_moved());
    writes.filter_map(|(value, write)| Some((index_key(&change.name, value.as_ref())?, write)))
}
