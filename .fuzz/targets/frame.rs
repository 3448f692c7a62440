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
    if open(engine.clone()).fsck().unwrap().damage.is_empty() {
        assert_eq!(read(engine).unwrap(), read(SAMPLE.clone()).unwrap(), "fsck missed damage");
    }
});
