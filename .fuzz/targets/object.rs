//! Any bytes as each kind of object.

#![no_main]

use std::fmt::Debug;

use convo::object::{Commit, List, Object, Source, Tree, Turn, codec};
use libfuzzer_sys::fuzz_target;

fuzz_target!(|bytes: &[u8]| {
    check::<Turn>(bytes);
    check::<Tree>(bytes);
    check::<List>(bytes);
    check::<Commit>(bytes);
    check::<Source>(bytes);
});

fn check<T: Object + PartialEq + Debug>(mut bytes: &[u8]) {
    let Ok(object) = codec::decode_next::<T>(&mut bytes) else { return };
    let encoded = codec::encode(&object);
    assert_eq!(codec::decode::<T>(&encoded).unwrap(), object);
    // Frames and transfers look for an object's references in its bytes, in this order.
    let mut rest = &encoded[..];
    for reference in object.references() {
        let id = reference.id.as_bytes();
        rest = &rest[rest.array_windows().position(|window| window == id).unwrap() + id.len()..];
    }
}
