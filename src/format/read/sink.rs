//! The store, as the readers' side sees it.

use std::fs::File;
use std::path::Path;

use bytes::Bytes;

use super::{Bookmark, Header, Item, Place, Reader, Tie};
use crate::Result;
use crate::object::{BlobId, Link, List, ListId, Record, Source, SourceId};

/// Where conversations go. Each method serves the method of [`Input`](super::Input) with the same name.
pub trait Sink {
    fn put_blob(&mut self, bytes: Bytes) -> Result<BlobId>;
    fn put_list(&mut self, list: &List) -> Result<ListId>;
    fn put_source(&mut self, source: &Source) -> Result<SourceId>;
    /// If `transcript` is the file and it has only grown since it was last read: where to go on.
    fn begin(
        &mut self,
        format: &'static str,
        header: Header,
        transcript: Option<&File>,
    ) -> Result<Option<Bookmark>>;
    fn push(&mut self, item: Item) -> Result<()>;
    fn here(&self) -> Place;
    fn go_back(&mut self, place: Place) -> Result<()>;
    fn earlier_messages(&mut self) -> Result<Vec<Record>>;
    fn link(&mut self, link: Link);
    fn end(&mut self) -> Result<Tie>;
    fn related(&mut self, path: &Path, reader: &'static Reader) -> Result<Option<Tie>>;
    fn wants_sidecars(&self) -> bool;
    fn keep(&mut self, folder: &Path, name: &Path, reader: Option<&'static Reader>) -> Result<()>;
    fn warn(&mut self, warning: String);
}
