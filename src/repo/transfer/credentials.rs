//! Recognises credentials by the shapes that their issuers give them.
//!
//! Signatures and embedded files are long runs of base64, in which any short shape turns up by chance.
//! So a match counts only if it is most of the run that it stands in.

use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};

/// What each is, and its pattern, which has no group that captures.
const SHAPES: &[(&str, &str)] = &[
    ("an Anthropic key", r"sk-ant-[\w-]{20,}"),
    ("an OpenAI key", r"sk-(?:proj|svcacct|admin)-[\w-]{20,}"),
    ("an API key", r"sk-or-v1-[[:xdigit:]]{32,}|(?:sk-|gsk_|xai-|pplx-)[[:alnum:]]{20,}"),
    ("a Google key", r"AIza[\w-]{35}|ya29\.[\w-]{30,}"),
    ("an AWS key", r"A[KS]IA[A-Z0-9]{16}"),
    ("an AWS key", r#"(?:aws_secret_access_key|AWS_SECRET_ACCESS_KEY)[\\"' =:]+[[:alnum:]/+]{40}"#),
    ("a GitHub token", r"gh[pousr]_[[:alnum:]]{30,}|github_pat_\w{30,}"),
    ("a GitLab token", r"glpat-[\w-]{20,}"),
    ("a Slack token", r"xox[abprs]-[[:alnum:]-]{20,}"),
    ("a Stripe key", r"[sr]k_live_[[:alnum:]]{20,}"),
    ("a Hugging Face token", r"hf_[[:alnum:]]{30,}"),
    ("a registry token", r"npm_[[:alnum:]]{36}|pypi-AgE[\w-]{40,}"),
    ("a private key", r"BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----(?:\s|\\+[nr])+[[:alnum:]+/]"),
    ("a bearer token", r"Bearer [\w.~+/-]*[0-9][\w.~+/-]{24,}"),
    ("a password in a URL", r#":(?:\\*/){2}[\w.%-]*:[^\s/@"'\\<>{}$*\[\]]{4,}@[\w.-]+"#),
];

/// A match with more base64 than this around it is part of something else.
const MOST_AROUND: usize = 24;
/// No key is this long, so a longer match has run on through data.
const LONGEST: usize = 1200;
/// The endings of the JSON keys under which providers put signatures, which may start with anything.
const OPAQUE_KEYS: [&str; 3] = ["signature", "Signature", "encrypted_content"];
/// What documentation writes for a password.
const PLACEHOLDERS: [&str; 5] = [":password@", ":pass@", ":PASSWORD@", ":postgres@", ":xxxx@"];

static ANY: LazyLock<Regex> = LazyLock::new(|| {
    let groups: Vec<_> = SHAPES.iter().map(|(_, pattern)| format!("({pattern})")).collect();
    RegexBuilder::new(&groups.join("|")).unicode(false).build().expect("the patterns are valid")
});

/// Escapes that end in a letter or a digit, yet part words: those of JSON, of URLs and of terminals.
static ESCAPE_AT_END: LazyLock<Regex> = LazyLock::new(|| {
    let escapes = r"(?-u)(?:\\[nrt]|\\u[[:xdigit:]]{4}|%[[:xdigit:]]{2}|\[[0-9;]*m)$";
    Regex::new(escapes).expect("the pattern is valid")
});

/// What the first thing in `bytes` that looks like a credential is.
pub fn find(bytes: &[u8]) -> Option<&'static str> {
    ANY.captures_iter(bytes).find_map(|groups| {
        let (whole, shape) = (groups.get(0)?, groups.iter().skip(1).position(|g| g.is_some())?);
        let (before, text, after) =
            (&bytes[..whole.start()], whole.as_bytes(), &bytes[whole.end()..]);
        let is_credential = if text.starts_with(b":") {
            !PLACEHOLDERS.iter().any(|word| memchr::memmem::find(text, word.as_bytes()).is_some())
        } else {
            // Base64 has no spaces.
            text.contains(&b' ') || stands_alone(before, after) && text.len() <= LONGEST
        };
        is_credential.then_some(SHAPES[shape].0)
    })
}

fn stands_alone(before: &[u8], after: &[u8]) -> bool {
    let is_base64 = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+/-_".contains(byte);
    let lead = match before {
        _ if ESCAPE_AT_END.is_match(&before[before.len().saturating_sub(MOST_AROUND)..]) => 0,
        [.., last] if last.is_ascii_alphanumeric() => return false,
        _ => before.iter().rev().take(MOST_AROUND + 1).take_while(is_base64).count(),
    };
    let trail = after.iter().take(MOST_AROUND + 1).take_while(is_base64).count();
    let start = &before[..before.len() - lead];
    let key = start.iter().rposition(|byte| !b"\\\": ".contains(byte)).map(|last| &start[..=last]);
    let is_opaque = start.ends_with(b"\"")
        && key.is_some_and(|key| OPAQUE_KEYS.iter().any(|end| key.ends_with(end.as_bytes())));
    lead + trail <= MOST_AROUND && !is_opaque
}
