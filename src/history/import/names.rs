//! Names for new branches.

use foldhash::HashMap;

use crate::format::read::Header;
use crate::repo::{Line, RefName};
use crate::{Result, View};

/// In characters.
const LONGEST_TITLE: usize = 40;
const LONGEST_NAME: usize = 100;

/// Numbers have at least this many digits, so that branches still list in order when a file has grown.
const FEWEST_DIGITS: usize = 3;

/// The name for conversation `number` of the `count` in a file: `chat`, or `runs/007-its-title`.
pub fn wanted(header: &Header, stem: &str, number: usize, count: usize) -> String {
    if let Some(branch) = &header.branch {
        return clean(branch);
    }
    if count == 1 {
        return clean(stem);
    }
    let digits = count.to_string().len().max(FEWEST_DIGITS);
    let title = header.title.as_deref().unwrap_or_default().to_lowercase();
    let words = title.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let mut slug = String::new();
    for word in words {
        let room = LONGEST_TITLE.saturating_sub(slug.chars().count());
        if !slug.is_empty() && word.chars().count() > room {
            break;
        }
        slug.extend(['-'].into_iter().chain(word.chars().take(room)));
    }
    format!("{}/{number:0digits$}{slug}", clean(stem))
}

/// Keeps what needs no quotes in a shell, and cannot be taken for a turn or a range.
fn clean(name: &str) -> String {
    let is_kept = |c: char| c.is_alphanumeric() || "._-/".contains(c);
    let mut clean = String::new();
    for c in name.chars().map(|c| if is_kept(c) { c } else { '-' }).take(LONGEST_NAME) {
        if c.is_alphanumeric() || c == '_' || !(clean.is_empty() || clean.ends_with(c)) {
            clean.push(c);
        }
    }
    match clean.trim_end_matches(['-', '.', '/']) {
        "" => "chat".to_owned(),
        name if name == "HEAD" || name.bytes().all(|byte| byte.is_ascii_digit()) => {
            format!("chat-{name}")
        }
        name => name.to_owned(),
    }
}

/// Finds free names, and remembers how far it counted for each.
#[derive(Default)]
pub struct FreeNames(HashMap<String, u64>);

impl FreeNames {
    /// `wanted`, or else `wanted-2` and so on.
    pub fn find(&mut self, view: &View, wanted: &str) -> Result<String> {
        let mut name = wanted.to_owned();
        loop {
            let line = Line::Branch(name.clone());
            let refs = [line.tip_ref(), line.queue_ref(), RefName::tag(&name)];
            view.prefetch(refs.clone())?;
            if refs
                .iter()
                .try_fold(true, |free, name| view.get(name).map(|value| free && value.is_none()))?
            {
                return Ok(name);
            }
            let number = self.0.entry(wanted.to_owned()).or_insert(1);
            *number += 1;
            name = format!("{wanted}-{number}");
        }
    }
}
