//! Large blobs are cut by content, so that a repeated image or an edited file is stored once.
//! The cuts are below the id: a blob's id is the hash of all its bytes, however it is stored.

use std::ops::Range;

use bytes::Bytes;
use fastcdc::v2020::FastCDC;

use super::frame::{BLOB, Item, Shape};
use super::{LARGEST_BLOB, Store};
use crate::object::{BlobId, codec};
use crate::{Error, Result};

const SMALLEST_CHUNKED_BLOB: usize = 32 << 10;
const SMALLEST_CHUNK: usize = 8 << 10;
const AVERAGE_CHUNK: usize = 32 << 10;
const LARGEST_CHUNK: usize = 128 << 10;

/// What stores a blob: the blob itself, or its chunks and then their list.
pub fn items(id: BlobId, bytes: Bytes, is_cleaned: bool) -> Vec<Item> {
    let whole = |id: BlobId, bytes| Item {
        id: id.cast(),
        shape: BLOB,
        bytes,
        references: Vec::new(),
        summary: None,
        is_cleaned: false,
    };
    let spans = spans(&bytes);
    if spans.len() < 2 {
        return vec![Item { is_cleaned, ..whole(id, bytes) }];
    }
    let mut items: Vec<_> = spans
        .into_iter()
        .map(|span| whole(BlobId::of(&bytes[span.clone()]), bytes.slice(span)))
        .collect();
    let references: Vec<_> = items.iter().map(|chunk| chunk.id).collect();
    let list = whole(id, codec::encode(&references).into());
    items.push(Item { shape: Shape::Chunked, references, is_cleaned, ..list });
    items
}

/// Where to cut a blob. A small one is not cut.
fn spans(bytes: &[u8]) -> Vec<Range<usize>> {
    if bytes.len() < SMALLEST_CHUNKED_BLOB {
        return Vec::new();
    }
    let stretches = std::iter::once(0).chain(long_string_edges(bytes)).chain([bytes.len()]);
    let edges: Vec<usize> = stretches.collect();
    let chunks = edges.array_windows().flat_map(|&[start, end]| {
        FastCDC::new(&bytes[start..end], SMALLEST_CHUNK, AVERAGE_CHUNK, LARGEST_CHUNK)
            .map(move |chunk| start + chunk.offset..start + chunk.offset + chunk.length)
    });
    chunks.collect()
}

/// The starts and ends of long strings in a JSON record. Cutting there too gives an embedded image
/// the same first and last chunk in every record.
fn long_string_edges(bytes: &[u8]) -> impl Iterator<Item = usize> {
    let json = if bytes.starts_with(b"{") { bytes } else { &[] };
    let quotes = memchr::memchr_iter(b'"', json);
    let strings = quotes.scan(0, |start, end| Some(std::mem::replace(start, end + 1)..end));
    strings
        .filter(|span| span.len() >= SMALLEST_CHUNKED_BLOB / 2)
        .flat_map(|span| [span.start, span.end])
}

impl Store {
    /// The blob that a stored list of chunks stands for.
    pub(super) fn join_chunks(&self, list: &[u8]) -> Result<Bytes> {
        let mut bytes = Vec::new();
        for id in codec::decode::<Vec<BlobId>>(list)? {
            bytes.extend_from_slice(&self.blob(id)?);
            if bytes.len() > LARGEST_BLOB {
                return Err(Error::damaged("a stored blob is larger than any that convo writes"));
            }
        }
        Ok(bytes.into())
    }
}
