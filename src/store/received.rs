//! What a writer needs for objects that come from another store.

use bytes::Bytes;

use super::engine::{Key, Write};
use super::frame::{Item, Shape};
use super::{Summary, Writer, chunk, left_out};
use crate::Result;
use crate::object::{BlobId, Id, Object, codec};

impl Writer {
    /// Notes that objects which are about to be named weakly may not be here. The notes are written
    /// with the objects that name them, so an interrupted transfer leaves nothing that looks like damage.
    pub fn leave_out(&mut self, ids: impl IntoIterator<Item = Id>) {
        self.left_out.extend(ids);
    }

    /// Stores what a purge left of the blob `id`. A copy that the store already has is never replaced.
    pub fn put_cleaned_blob(&mut self, id: BlobId, bytes: Bytes) -> Result<()> {
        let bytes = self.purged().clean(id, &bytes).map_or(bytes, Bytes::from);
        self.stage_unless_held(id.cast(), chunk::items(id, bytes, true))
    }

    /// As [`Self::put_cleaned_blob`], for any other object. A commit needs its summary.
    pub fn put_cleaned<T: Object>(
        &mut self,
        id: Id,
        object: &T,
        summary: Option<Summary>,
    ) -> Result<()> {
        let mut bytes = codec::encode(object);
        self.purged().mask(&mut bytes);
        let references = object.references().iter().map(|reference| reference.id).collect();
        let (shape, bytes) = (Shape::Whole(T::KIND), bytes.into());
        let item = Item { id, shape, bytes, references, summary, is_cleaned: true };
        self.stage_unless_held(id, vec![item])
    }

    /// Whether the object is here, and not only in a damaged frame.
    pub fn has_sound_copy(&self, id: Id) -> Result<bool> {
        let is_stored = self.find(&[id])?.into_iter().flatten().any(|place| place.is_sound());
        Ok(is_stored || self.staged.get(id).is_some())
    }

    fn stage_unless_held(&mut self, id: Id, items: Vec<Item>) -> Result<()> {
        if self.has_sound_copy(id)? {
            return Ok(());
        }
        items.into_iter().try_for_each(|item| self.stage(item))
    }

    /// The notes for those of the objects left out that are indeed not here.
    pub(super) fn take_left_out(&mut self) -> Result<Vec<(Key, Write)>> {
        let ids = Vec::from_iter(self.left_out.drain());
        let absent = ids.iter().zip(self.contains(&ids)?).filter(|(_, is_here)| !is_here);
        Ok(absent.map(|(&id, _)| left_out::record(id)).collect())
    }
}
