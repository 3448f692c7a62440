//! Any file, as the format that `FORMAT` names, or else as the one that its content calls for.

#![no_main]

use std::sync::LazyLock;

use convo::format::json::Json;
use convo::format::read::Reader;
use convo::history::import::{Change, ImportOptions, Origin};
use convo_fuzz::{assert_sound, empty, export, file, is_json};
use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};
use serde_json::value::RawValue;

static FORMAT: LazyLock<Option<&Reader>> =
    LazyLock::new(|| std::env::var("FORMAT").ok().map(|name| Reader::named(&name).unwrap()));

fuzz_target!(|text: &[u8]| {
    let (repo, options) = (empty(), ImportOptions { format: *FORMAT, progress: None });
    let import = |text| repo.import(&[Origin::Path(file(text))], options).unwrap();
    let refs = || repo.view().unwrap().all_refs().unwrap();
    if text.len().is_multiple_of(3) {
        import(&text[..text.len() / 2]); // A file that was caught while it was written.
    }
    let (before, report) = (refs(), import(text));
    let is_plain = str::from_utf8(text).is_ok() && !text.starts_with(b"PK");
    assert!(report.failures.is_empty() || !is_plain || refs() == before, "half was imported");
    let Some(last) = report.conversations.last() else { return };

    for json in export(&repo, Some(last.id)).unwrap() {
        // This reads to any depth. An export wraps a message that may itself be at the limit.
        let parsed = serde_json::from_str::<&RawValue>(&json);
        assert!(parsed.is_ok(), "an export is malformed: {json}");
    }
    let (view, mut original) = (repo.view().unwrap(), Vec::new());
    let source = view.original(&last.branch, false).unwrap().source;
    view.read_source(source, |bytes| Ok(std::io::Write::write_all(&mut original, bytes)?)).unwrap();
    if is_plain && last.change != Change::Unchanged {
        let is_line = |line: &[u8]| is_json(line) && !line.trim_ascii_end().contains(&b'\r');
        let is_lines = text.split_inclusive(|&byte| byte == b'\n').all(is_line);
        let compared = |text: &[u8]| -> Vec<u8> {
            text.iter().copied().filter(|byte| is_lines || !byte.is_ascii_whitespace()).collect()
        };
        assert!(compared(&original) == compared(text), "the original differs");
    }
    let before = refs();
    let again = import(text).conversations;
    let is_unchanged = again.iter().all(|imported| imported.change == Change::Unchanged);
    assert!(is_unchanged && refs() == before, "importing it again changed something: {again:?}");
    assert_sound(&repo);
});

// Changing bytes mostly breaks the JSON. So two times in three, a whole value is replaced instead.
fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    let mut random = fastrand::Rng::with_seed(seed.into());
    match str::from_utf8(&data[..size]).ok().and_then(|text| replace_a_value(text, &mut random)) {
        Some(text) if text.len() <= most && !seed.is_multiple_of(3) => {
            data[..text.len()].copy_from_slice(text.as_bytes());
            text.len()
        }
        _ => fuzzer_mutate(data, size, most),
    }
});

fn replace_a_value(text: &str, random: &mut fastrand::Rng) -> Option<String> {
    const ODD: &[&str] =
        &["null", "true", "0", "1", "-1", "1e300", "4294967296", "[]", "{}", "\"\"", r#""\ud83d""#];
    let mut values: Vec<_> = text.lines().map(|line| Json::stored(line.as_bytes())).collect();
    let mut visited = 0;
    while let Some(&value) = values.get(visited) {
        values.extend(value.items());
        values.extend(value.object().0.into_iter().map(|(_, member)| member));
        visited += 1;
    }
    let old = *random.choice(&values)?;
    let alike = values.iter().filter(|value| value.raw().get(..2) == old.raw().get(..2));
    let new = match random.u8(..4) {
        0 => random.choice(ODD)?,
        1 => random.choice(&values)?.raw(),
        _ => random.choice(alike.collect::<Vec<_>>())?.raw(),
    };
    Json::stored(text.as_bytes()).replacing(old, new)
}
