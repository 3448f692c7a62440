//! Checks and stores what another store sends. Ids and summaries are worked out here, and an object is
//! taken only once all that it names is here, so whatever is stored is whole.
//!
//! What a purge changed no longer hashes to its id. From a store that the user has access to, it keeps
//! that id, unless this store has the object already. From a bundle it gets the id of its new content,
//! and so does all that names it, so that a stranger can never choose what an id stands for.

use super::allowance::Allowance;
use super::peer::{self, Item, Source};
use crate::object::{
    self, BlobId, Commit, CommitId, Id, IdMap, IdSet, Kind, List, Object, Record, Strength, Tree,
    Turn, TurnId, codec,
};
use crate::repo::{Repo, summarize};
use crate::store::Writer;
use crate::{Error, Result};

/// Decoding a turn or a commit can take many times its size.
const LARGEST_TURN_OR_COMMIT: usize = 16 << 20;
/// A small turn could name one large message without end.
const MOST_REPEATED_BYTES: usize = 64 << 20;

pub struct Arrival {
    objects: Writer,
    /// Set for what comes from a stranger.
    allowance: Option<Allowance>,
    arrived: IdSet<Id>,
    renamed: Renamed,
    /// Files that are kept out, unless a message or an artifact turns out to share one.
    withheld: IdMap<Id, peer::Object>,
}

/// The sender's ids for the objects that have others here.
#[derive(Default)]
pub struct Renamed(IdMap<Id, Id>);

impl Renamed {
    pub fn commit(&self, id: CommitId) -> CommitId {
        self.0.get(&id.cast()).map_or(id, |new| new.cast())
    }
}

impl Arrival {
    pub fn new(repo: &Repo, is_from_stranger: bool) -> Result<Self> {
        Ok(Self {
            objects: repo.writable_view()?.objects,
            allowance: is_from_stranger.then(Allowance::default),
            arrived: IdSet::default(),
            renamed: Renamed::default(),
            withheld: IdMap::default(),
        })
    }

    /// Stores every object of `source`, and refuses anything else.
    pub fn run(repo: &Repo, is_from_stranger: bool, source: Source) -> Result<Renamed> {
        let mut arrival = Self::new(repo, is_from_stranger)?;
        source(&mut |item| match item {
            Item::Object(object) => arrival.take(object),
            _ => Err(Error::invalid("it holds more than history")),
        })?;
        arrival.finish()
    }

    pub fn finish(mut self) -> Result<Renamed> {
        self.objects.flush()?;
        Ok(self.renamed)
    }

    pub fn take(&mut self, object: peer::Object) -> Result<()> {
        // A file arrives before any tree that tells its path, so a store with purged paths takes none.
        if object.is_file && self.objects.purged().has_paths() {
            self.withheld.insert(object.id(), peer::Object { is_file: false, ..object });
            return Ok(());
        }
        let peer::Object { kind, mut bytes, is_file, mut cleaned } = object;
        let mut senders_id = None;
        if let Some(allowance) = &mut self.allowance {
            if matches!(kind, Kind::Turn | Kind::Commit) && bytes.len() > LARGEST_TURN_OR_COMMIT {
                return Err(Error::invalid(
                    "a turn's list of entries or facts is past the limit of 16 MiB",
                ));
            }
            allowance.receive(bytes.len());
            senders_id = cleaned.take();
            if let Some(id) = senders_id
                && self.objects.has_sound_copy(id)?
            {
                return Ok(());
            }
            senders_id = senders_id.or(self.rename_within(kind, &mut bytes)?);
        }
        let id = match kind {
            Kind::Blob => match cleaned {
                Some(id) => self.objects.put_cleaned_blob(id.cast(), bytes.into()).map(|()| id)?,
                None => self.objects.put_blob(bytes)?.cast(),
            },
            Kind::Commit => self.take_commit(codec::decode(&bytes)?, cleaned)?,
            Kind::Tree => self.take_tree(codec::decode(&bytes)?, cleaned, is_file)?,
            Kind::Turn => self.put(&codec::decode::<Turn>(&bytes)?, cleaned)?,
            Kind::List => self.put(&codec::decode::<List>(&bytes)?, cleaned)?,
            Kind::Source => self.put(&codec::decode::<object::Source>(&bytes)?, cleaned)?,
        };
        self.arrived.insert(id);
        self.renamed.0.extend(senders_id.map(|old| (old, id)));
        Ok(())
    }

    /// Puts this store's ids in the place of the sender's. Returns the object's old id if it changed.
    fn rename_within(&self, kind: Kind, bytes: &mut [u8]) -> Result<Option<Id>> {
        if self.renamed.0.is_empty() {
            return Ok(None);
        }
        let (mut old_id, mut at) = (None, 0);
        for named in kind.references(bytes)? {
            let (Some(new), old) = (self.renamed.0.get(&named.id), named.id.as_bytes()) else {
                continue;
            };
            old_id.get_or_insert_with(|| kind.id_of(bytes));
            if let Some(gap) = memchr::memmem::find(&bytes[at..], old) {
                at += gap + old.len();
                bytes[at - old.len()..at].copy_from_slice(new.as_bytes());
            }
        }
        Ok(old_id)
    }

    fn put<T: Object>(&mut self, object: &T, cleaned: Option<Id>) -> Result<Id> {
        self.check_references(object)?;
        match cleaned {
            Some(id) => self.objects.put_cleaned(id, object, None).map(|()| id),
            None => self.objects.put(object).map(Id::cast),
        }
    }

    fn take_tree(&mut self, mut tree: Tree, mut cleaned: Option<Id>, is_file: bool) -> Result<Id> {
        if is_file && !self.objects.purged().is_empty() {
            let id = cleaned.unwrap_or_else(|| tree.id().cast());
            // The sender leaves out a file that an earlier snapshot has, where a purge may have taken it.
            let is_purged = |blob: BlobId| {
                Ok(!self.objects.contains(&[blob.cast()])?[0]
                    || self.objects.is_cleaned(blob.cast())?)
            };
            if self.objects.purged().uncapture(&mut tree, is_purged)? {
                cleaned = Some(id);
            }
        }
        self.put(&tree, cleaned)
    }

    fn take_commit(&mut self, commit: Commit, cleaned: Option<Id>) -> Result<Id> {
        self.check_references(&commit)?;
        let (parent, records) = (self.objects.tip(commit.parent)?, self.records(commit.turn)?);
        if let Some(allowance) = &mut self.allowance {
            allowance.admit_turn(&self.objects, &records, &commit.facts)?;
        }
        let summary = summarize(&self.objects, parent.as_ref(), &records, &commit.facts)?;
        match cleaned {
            Some(id) => self.objects.put_cleaned(id, &commit, Some(summary)).map(|()| id),
            None => Ok(self.objects.put_commit(commit, summary)?.id.cast()),
        }
    }

    fn records(&self, turn: TurnId) -> Result<Vec<Record>> {
        let (mut seen, mut repeated) = (IdSet::<BlobId>::default(), 0);
        let read = |entry: object::Entry| {
            let is_new = seen.insert(entry.blob);
            let record = self.objects.record(entry)?;
            repeated += if is_new { 0 } else { record.bytes.len() };
            if repeated > MOST_REPEATED_BYTES {
                return Err(Error::invalid("a turn repeats its messages past the limit of 64 MiB"));
            }
            Ok(record)
        };
        self.objects.get(turn)?.entries.into_iter().map(read).collect()
    }

    fn check_references(&mut self, object: &impl Object) -> Result<()> {
        let mut needed = Vec::new();
        for named in object.references() {
            match named.strength {
                _ if self.arrived.contains(&named.id) => {}
                Strength::Strong => {
                    self.withheld.remove(&named.id).map(|object| self.take(object)).transpose()?;
                    needed.push(named.id);
                }
                Strength::Files | Strength::Weak => self.objects.leave_out([named.id]),
            }
        }
        let are_here = self.objects.contains(&needed)?;
        match needed.iter().zip(are_here).find(|(_, is_here)| !is_here) {
            None => Ok(()),
            Some((id, _)) => Err(Error::invalid(format!(
                "it needs object {}, which it does not hold and this store lacks",
                id.short()
            ))
            .with_hint("a bundle of a range needs the turns before it, and if those were purged, a whole bundle is needed; anything else is damaged")),
        }
    }
}
