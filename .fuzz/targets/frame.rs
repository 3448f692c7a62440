//! A store whose frames pass their checksums and hold anything.

#![no_main]

use convo::store::compress::{Effort, compress, decompress, first_length};
use convo_fuzz::{Edit, SAMPLE, apply, export, open};
use libfuzzer_sys::fuzz_target;

fuzz_target!(|edits: Vec<Edit>| {
    let engine = SAMPLE.copy();
    for (_, frame) in engine.0.lock().unwrap().range_mut(b"f".to_vec()..b"g".to_vec()) {
        let (mut sections, mut rest) = (Vec::new(), &frame[..]);
        while !rest.is_empty() {
            let section = rest.split_off(..first_length(rest).unwrap()).unwrap();
            sections.push(decompress(section).unwrap());
        }
        apply(&edits, &mut sections);
        *frame =
            sections.iter().flat_map(|bytes| compress(bytes, Effort::Least).unwrap()).collect();
    }
    let read = |engine| {
        let repo = open(engine);
        export(&repo, repo.view()?.resolve("main")?.map(|tip| tip.id))
    };
    let _ = read(engine.clone());
    let repo = open(engine.clone());
    // What is marked as cleaned by a purge has no hash to match, so only the frame's checksum guards it.
    let is_cleaned = |id| repo.store().is_cleaned(id).unwrap_or(false);
    let has_cleaned = || repo.store().inventory().unwrap().sound.into_iter().any(is_cleaned);
    if repo.fsck().unwrap().damage.is_empty() && !has_cleaned() {
        assert_eq!(read(engine).unwrap(), read(SAMPLE.clone()).unwrap(), "fsck missed damage");
    }
});
