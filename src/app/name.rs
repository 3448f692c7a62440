//! Branch names for the ids that frameworks choose, which may be any text.
//!
//! The ids are joined by `/`. Whatever could not stand in a name is percent-encoded, and an empty id is `%`.

use percent_encoding::{percent_decode_str, percent_encode_byte};

pub fn of(ids: &[&str]) -> String {
    ids.iter().map(|id| encode(id)).collect::<Vec<_>>().join("/")
}

/// The ids that give this name, if any do.
pub fn ids(name: &str) -> Option<Vec<String>> {
    name.split('/').map(|part| decode(part).filter(|id| encode(id) == part)).collect()
}

fn encode(id: &str) -> String {
    let mut name = String::from(if id.is_empty() { "%" } else { "" });
    for (at, c) in id.char_indices() {
        let is_kept = match c {
            '-' => at > 0,
            '.' => !name.ends_with('.'),
            '@' => !id[at + 1..].bytes().all(|byte| byte.is_ascii_digit()),
            'H' => id != "HEAD",
            _ => c.is_alphanumeric() || "_+=".contains(c),
        };
        if is_kept {
            name.push(c);
        } else {
            name.extend(id[at..][..c.len_utf8()].bytes().map(percent_encode_byte));
        }
    }
    name
}

fn decode(part: &str) -> Option<String> {
    let part = if part == "%" { "" } else { part };
    Some(percent_decode_str(part).decode_utf8().ok()?.into_owned())
}
