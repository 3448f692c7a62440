//! zstd, always with a checksum, so that damage is an error and never content.

use std::cell::RefCell;

use zstd::bulk::{Compressor, Decompressor};
use zstd::zstd_safe::{self, CParameter};

use crate::{Error, Result};

/// The most that one piece of stored data may claim to hold.
const LARGEST_SECTION: u64 = 1 << 30;

/// How much time to spend on making frames small.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Effort {
    /// For gigabytes of files.
    Least,
    #[default]
    Normal,
    /// For `gc`. zstd's highest levels would take twenty times as long, to save a twentieth of a store.
    Most,
}

thread_local! {
    // Making a context costs more than using it on a small frame.
    static COMPRESSOR: RefCell<Compressor<'static>> = RefCell::default();
    static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default();
}

pub fn compress(bytes: &[u8], effort: Effort) -> Result<Vec<u8>> {
    let level = match effort {
        Effort::Least => 1,
        Effort::Normal => 3,
        Effort::Most => 10,
    };
    COMPRESSOR.with_borrow_mut(|compressor| {
        compressor.set_parameter(CParameter::CompressionLevel(level))?;
        compressor.set_parameter(CParameter::ChecksumFlag(true))?;
        Ok(compressor.compress(bytes)?)
    })
}

pub fn decompress(compressed: &[u8]) -> Result<Vec<u8>> {
    let size = usize::try_from(decompressed_size(compressed)?).map_err(Error::damaged)?;
    let mut bytes = Vec::with_capacity(size);
    DECOMPRESSOR
        .with_borrow_mut(|decompressor| decompressor.decompress_to_buffer(compressed, &mut bytes))
        .map_err(|error| Error::damaged(format!("stored data fails its check: {error}")))?;
    Ok(bytes)
}

pub fn decompressed_size(compressed: &[u8]) -> Result<u64> {
    let size = zstd_safe::get_frame_content_size(compressed).ok().flatten();
    match size.ok_or_else(|| Error::damaged("stored data has a damaged header"))? {
        size @ ..=LARGEST_SECTION => Ok(size),
        _ => Err(Error::damaged("stored data claims a size past the limit of 1 GiB")),
    }
}

/// How many of the bytes at the start of `compressed` are one zstd frame.
pub fn first_length(compressed: &[u8]) -> Result<usize> {
    zstd_safe::find_frame_compressed_size(compressed).map_err(|code| {
        Error::damaged(format!("stored data is cut short: {}", zstd_safe::get_error_name(code)))
    })
}
