//! The canonical encoding of everything stored: bincode, little-endian, with variable-length integers.

use bincode::config::{self, Config};
use bincode::{BorrowDecode, Decode, Encode};

use crate::{Error, Result};

/// The encoding version that every id commits to.
pub const VERSION: u8 = 1;

/// The most memory that decoding one value may claim, so that a damaged length fails at once.
const DECODE_LIMIT: usize = 1 << 30;

fn config() -> impl Config {
    config::standard().with_limit::<DECODE_LIMIT>()
}

pub fn encode(value: &impl Encode) -> Vec<u8> {
    let mut bytes = Vec::new();
    encode_into(value, &mut bytes);
    bytes
}

/// Appends the encoding of `value` to `bytes`.
pub fn encode_into(value: &impl Encode, bytes: &mut Vec<u8>) {
    bincode::encode_into_std_write(value, bytes, config()).expect("writing to memory cannot fail");
}

/// Decodes a value that fills `bytes`.
pub fn decode<T: Decode<()>>(mut bytes: &[u8]) -> Result<T> {
    let value = decode_next(&mut bytes)?;
    match bytes.len() {
        0 => Ok(value),
        extra => Err(Error::damaged(format!("stored data has {extra} bytes too many"))),
    }
}

/// Decodes the value at the start of `bytes` and moves past it.
pub fn decode_next<T: Decode<()>>(bytes: &mut &[u8]) -> Result<T> {
    let (value, length) = bincode::decode_from_slice(bytes, config()).map_err(undecodable)?;
    *bytes = &bytes[length..];
    Ok(value)
}

/// Decodes the value at the start of `bytes` without copying its byte strings, and gives its length.
pub fn decode_borrowed<'a, T: BorrowDecode<'a, ()>>(bytes: &'a [u8]) -> Result<(T, usize)> {
    bincode::borrow_decode_from_slice(bytes, config()).map_err(undecodable)
}

fn undecodable(error: bincode::error::DecodeError) -> Error {
    Error::damaged(format!("stored data cannot be decoded: {error}"))
}
