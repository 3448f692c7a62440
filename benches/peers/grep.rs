//! `grep --all` over 100 MB of conversations, beside ripgrep on the same conversations as files.

use crate::messages::{self, TURNS};
use crate::race::{Bench, Contender, has, race};
use crate::scale::fill;

const BYTES: usize = 100_000_000;
const CONVERSATION_TURNS: usize = 200;

pub fn run(bench: &Bench) {
    let (store, files, turns) =
        (bench.folder("store"), bench.folder("files"), messages::conversation(TURNS));
    store.run("convo init --no-files");
    let write = |tx: &mut convo::repo::Transaction| {
        let (mut bytes, mut number) = (0, 0);
        while bytes < BYTES {
            // Each message is made distinct, so that the store cannot share any.
            let mut own =
                turns[number * 97 % (TURNS - CONVERSATION_TURNS)..][..CONVERSATION_TURNS].to_vec();
            own.iter_mut()
                .flatten()
                .for_each(|line| line.insert_str(1, &format!(r#""n":{number},"#)));
            own[number % CONVERSATION_TURNS] =
                vec![format!(r#"{{"role":"user","content":"Where is parcel {number}?"}}"#)];
            let text = messages::json_lines(&own);
            std::fs::write(files.path.join(format!("{number}.jsonl")), &text)?;
            fill(tx, number, &own)?;
            (bytes, number) = (bytes + text.len(), number + 1);
        }
        Ok(())
    };
    store.repo().transact("fill", write).unwrap();
    for pattern in ["parcel", "-i 'parcel (12|34)[0-9]'"] {
        let (own, theirs) = (format!("convo grep --all {pattern}"), format!("rg -n {pattern} ."));
        let peer = has("rg").then(|| Contender::running("rg", &files, &theirs));
        race(
            &format!("`grep {}`, 100 MB", pattern.replace('|', "\\|")),
            11,
            [Contender::running("convo", &store, &own)].into_iter().chain(peer),
        );
    }
}
