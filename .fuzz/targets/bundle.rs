//! A stranger's bundle, with changes to its objects and then to the packs that hold them.

#![no_main]

use std::sync::LazyLock;

use convo::object::{Id, Kind, codec};
use convo::repo::transfer::{PullOptions, Remote, SendOptions};
use convo::store::Location;
use convo::store::compress::{Effort, compress, decompress};
use convo_fuzz::{Edit, SAMPLE, apply, assert_sound, empty, export, file, open};
use libfuzzer_sys::fuzz_target;

/// The length of a bundle's first line and its version.
const START: usize = 17;

/// An object as it travels: a tag, its kind and bytes, whether it is a file, and its id before a purge.
type Item = (u8, Kind, Vec<u8>, bool, Option<Id>);

static BUNDLE: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let (path, options) = (file(b""), SendOptions { all: true, ..SendOptions::default() });
    open(SAMPLE.clone()).bundle(&path, &options, |_| ()).unwrap();
    std::fs::read(path).unwrap()
});

fuzz_target!(|edits: (Vec<Edit>, Vec<Edit>)| {
    let mut rest = &BUNDLE[START..];
    let mut packs = [(); 2].map(|()| {
        let length = u32::from_be_bytes(rest.split_off(..4).unwrap().try_into().unwrap());
        decompress(rest.split_off(..length as usize).unwrap()).unwrap()
    });
    packs[1] = edit_objects(&edits.0, &packs[1]);
    apply(&edits.1, &mut packs);
    let mut bundle = BUNDLE[..START].to_vec();
    for pack in packs.map(|pack| compress(&pack, Effort::Least).unwrap()) {
        bundle.extend((pack.len() as u32).to_be_bytes().into_iter().chain(pack));
    }
    bundle.extend([0; 4]);

    let (repo, remote) = (empty(), Remote { name: None, location: Location::Path(file(&bundle)) });
    let refs = || repo.view().unwrap().all_refs().unwrap();
    let before = refs();
    match repo.pull(&remote, &PullOptions::default()) {
        Ok(updates) => updates.iter().for_each(|update| drop(export(&repo, Some(update.id)))),
        Err(error) => assert!(refs() == before && edits != Default::default(), "{error}"),
    }
    assert_sound(&repo);
});

/// Each object claims that a purge changed it, so that what names it still finds it.
fn edit_objects(edits: &[Edit], mut pack: &[u8]) -> Vec<u8> {
    let items: Vec<Item> = std::iter::from_fn(|| codec::decode_next(&mut pack).ok()).collect();
    let mut objects: Vec<_> = items.iter().map(|item| item.2.clone()).collect();
    apply(edits, &mut objects);
    let edited = items.into_iter().zip(objects).map(|((tag, kind, old, is_file, _), new)| {
        let cleaned = (old != new).then(|| kind.id_of(&old));
        codec::encode(&(tag, kind, new, is_file, cleaned))
    });
    edited.flatten().collect()
}
