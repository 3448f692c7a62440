//! Input that is held in memory whole: a message, a state, an artifact, a sidecar.

use std::fs::File;
use std::io::Read;

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::store::LARGEST_BLOB;
use crate::{Error, Result};

/// All of a file or a pipe. A file that is too large to store is refused before it is read.
pub fn read_whole(file: File) -> Result<Vec<u8>> {
    let (size, limit) = (file.metadata()?.len(), LARGEST_BLOB as u64);
    if size <= limit {
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(size as usize).map_err(|_| Error::io("out of memory"))?;
        if (&file).take(limit).read_to_end(&mut bytes)? < LARGEST_BLOB
            || (&file).read(&mut [0])? == 0
        {
            return Ok(bytes);
        }
    }
    Err(Error::invalid(format!("it is past the limit of {} GiB", limit >> 30)))
}

/// Bytes as text, without a byte order mark.
pub fn decode(input: &[u8]) -> Result<String> {
    let mut decoder = DecodeReaderBytesBuilder::new();
    let mut text = String::with_capacity(input.len());
    let read = decoder.utf8_passthru(true).strip_bom(true).build(input).read_to_string(&mut text);
    read.map(|_| text).map_err(|_| Error::invalid("it is neither UTF-8 nor UTF-16 text"))
}
