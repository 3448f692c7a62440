//! Names for new branches.

use foldhash::{HashMap, HashSet};

use crate::format::read::Header;
use crate::repo::RefName;
use crate::{Result, View};

/// In characters.
const LONGEST_TITLE: usize = 40;
const LONGEST_NAME: usize = 100;
/// Leaves room for a number, a title and a suffix within the limit of a name.
const LONGEST_NAME_BYTES: usize = 256;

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
    match clean[..clean.floor_char_boundary(LONGEST_NAME_BYTES)].trim_end_matches(['-', '.', '/']) {
        "" => "chat".to_owned(),
        name if name == "HEAD" || name.bytes().all(|byte| byte.is_ascii_digit()) => {
            format!("chat-{name}")
        }
        name => name.to_owned(),
    }
}

/// Finds names that no branch, tag or queue has.
#[derive(Default)]
pub struct FreeNames {
    /// An empty branch that the caller has put in HEAD's place, for a lone conversation to fill.
    pub vacant: Option<String>,
    /// How far each name has been counted up.
    numbers: HashMap<String, u64>,
    /// The tags and queues whose names start with `prefix`. One look serves a whole file's branches.
    prefix: Option<String>,
    reserved: HashSet<String>,
}

impl FreeNames {
    /// `wanted`, or else `wanted-2` and so on.
    pub fn find(&mut self, view: &View, wanted: &str) -> Result<String> {
        let masked = view.purged().masked(wanted).map(|masked| clean(&masked));
        let wanted = masked.as_deref().unwrap_or(wanted);
        let prefix = wanted.rsplit_once('/').map_or(wanted, |(folder, _)| folder);
        if self.prefix.as_deref() != Some(prefix) {
            let refs = [view.list(RefName::TAG, prefix)?, view.list(RefName::QUEUE, prefix)?];
            self.reserved = refs.iter().flatten().map(|(name, _)| name.name().to_owned()).collect();
            self.prefix = Some(prefix.to_owned());
        }
        let mut name = wanted.to_owned();
        while self.reserved.contains(&name) || view.has_branch(&name)? {
            let number = self.numbers.entry(wanted.to_owned()).or_insert(1);
            *number += 1;
            name = format!("{wanted}-{number}");
        }
        Ok(name)
    }
}
