//! Items as bytes, for a bundle or a network: a line of text, a pack that holds a header, the packs of
//! items, and four zero bytes.
//!
//! A pack is its length and one zstd frame. It is padded so that it never unpacks to more than
//! [`MOST_GROWTH`] times that length, which lets a reader refuse one that would.

use std::io::{self, Read, Write};

use bincode::{Decode, Encode};

use super::peer::{Sink, Source};
use crate::object::codec;
use crate::store::compress::{self, Effort};
use crate::store::{FORMAT_VERSION, check_version};
use crate::{Error, Result};

const MAGIC: &[u8; 13] = b"convo bundle\n";
const PACK_BYTES: usize = 2 << 20;
const MOST_GROWTH: usize = 64;

pub fn write(out: &mut dyn Write, header: &impl Encode, items: Source) -> Result<()> {
    out.write_all(&[&MAGIC[..], &FORMAT_VERSION.to_be_bytes()].concat())?;
    write_pack(out, &codec::encode(header))?;
    let mut pack = Vec::new();
    items(&mut |item| {
        codec::encode_into(&item, &mut pack);
        if pack.len() >= PACK_BYTES {
            write_pack(out, &pack)?;
            pack.clear();
        }
        Ok(())
    })?;
    write_pack(out, &pack)?;
    Ok(out.write_all(&[0; 4])?)
}

/// Reads the start of a stream. [`read_items`] goes on from there.
pub fn read_header<T: Decode<()>>(input: &mut dyn Read) -> Result<T> {
    if !is_bundle(input) {
        return Err(Error::invalid("it is neither a convo store nor a bundle"));
    }
    check_version(u32::from_be_bytes(read_array(input)?))?;
    codec::decode(&read_pack(input)?.unwrap_or_default())
}

pub fn read_items(input: &mut dyn Read, sink: Sink) -> Result<()> {
    while let Some(pack) = read_pack(input)? {
        let mut rest = &pack[..];
        while !rest.is_empty() {
            sink(codec::decode_next(&mut rest)?)?;
        }
    }
    Ok(())
}

fn write_pack(out: &mut dyn Write, bytes: &[u8]) -> Result<()> {
    let mut pack = compress::compress(bytes, Effort::Normal)?;
    pack.resize(pack.len().max(bytes.len().div_ceil(MOST_GROWTH)), 0);
    out.write_all(&u32::try_from(pack.len()).map_err(Error::invalid)?.to_be_bytes())?;
    Ok(out.write_all(&pack)?)
}

fn read_pack(input: &mut dyn Read) -> Result<Option<Vec<u8>>> {
    let (length, mut pack) = (u64::from(u32::from_be_bytes(read_array(input)?)), Vec::new());
    if length == 0 {
        return Ok(None);
    }
    if input.take(length).read_to_end(&mut pack)? as u64 != length {
        return Err(cut_short());
    }
    if compress::decompressed_size(&pack)? > length * MOST_GROWTH as u64 {
        return Err(Error::invalid(format!(
            "it would unpack past the limit of {MOST_GROWTH} times its size"
        )));
    }
    compress::decompress(&pack[..compress::first_length(&pack)?]).map(Some)
}

fn read_array<const N: usize>(input: &mut dyn Read) -> Result<[u8; N]> {
    let mut bytes = [0; N];
    match input.read_exact(&mut bytes) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Err(cut_short()),
        read => Ok(read.map(|()| bytes)?),
    }
}

fn cut_short() -> Error {
    Error::invalid("it is cut short")
}

/// Whether writing a bundle here would destroy nothing but an earlier bundle.
pub fn may_replace(path: &std::path::Path) -> bool {
    let Ok(mut file) = std::fs::File::open(path) else { return !path.exists() };
    file.metadata().is_ok_and(|file| file.len() == 0) || is_bundle(&mut file)
}

/// Reads the line of text that a stream starts with.
pub fn is_bundle(input: &mut dyn Read) -> bool {
    read_array(input).is_ok_and(|start| start == *MAGIC)
}
