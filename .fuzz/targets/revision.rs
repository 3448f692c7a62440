//! Any text as a revision, a range and a branch's name.

#![no_main]

use convo::ErrorKind;
use convo_fuzz::{SAMPLE, open};
use libfuzzer_sys::fuzz_target;

fuzz_target!(|text: &str| {
    let repo = open(SAMPLE.copy());
    let view = repo.view().unwrap();
    let id = |text: &str| repo.view().unwrap().resolve(text).unwrap().map(|commit| commit.id);
    view.branch_in(text).unwrap();
    match view.resolve_range(text) {
        Ok(range) => assert_eq!(range.turns(&view).unwrap().len(), range.numbers().count()),
        Err(error) => assert!(!matches!(error.kind(), ErrorKind::Damaged | ErrorKind::Io)),
    }
    if let Ok(commit) = view.resolve_commit(text) {
        assert_eq!(id(&commit.id.to_string()), Some(commit.id));
    }
    // Whatever may be a branch's name can also be used as one.
    let (first, second) = (id("1"), id("2"));
    if repo.create_branch(text, "2", false).is_ok() {
        assert_eq!([id(&format!("{text}@")), id(&format!("{text}@1"))], [second, first]);
        assert_eq!(view.resolve_span(text).unwrap().map(drop), None);
    }
});
