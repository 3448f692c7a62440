//! Which conversations a data set is made of.

use regex::Regex;

use crate::object::IdSet;
use crate::repo::Named;
use crate::store::StoredCommit;
use crate::{Error, Result, View};

/// With no revisions and no tags, it is every branch.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// Revisions, or patterns of branch names, in which `*` is any text and `?` any character.
    pub revisions: Vec<String>,
    /// Names or patterns of tags.
    pub tags: Vec<String>,
    /// Of those, only the conversations in which a message has this label.
    pub label: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Conversation {
    /// The branch, tag or revision that it was selected by.
    pub name: String,
    pub tip: StoredCommit,
}

impl View<'_> {
    /// The selected conversations that have any turns, each once.
    pub fn select_conversations(&self, selection: &Selection) -> Result<Vec<Conversation>> {
        let Selection { revisions, tags, label } = selection;
        let mut named = Vec::new();
        if revisions.is_empty() && tags.is_empty() {
            named = self.branches()?;
        }
        for revision in revisions {
            // Text to search for and metadata may have a `*` of their own.
            if revision.contains(['*', '?']) && !revision.contains([':', '{']) {
                named.extend(matching(self.branches()?, "branch", revision)?);
            } else {
                let name = match revision.as_str() {
                    "HEAD" => self.line().to_string(),
                    _ => revision.clone(),
                };
                let tip = self.resolve(revision)?.map(|commit| commit.id);
                named.push(Named { name, tip, note: String::new() });
            }
        }
        for pattern in tags {
            named.extend(matching(self.tags()?, "tag", pattern)?);
        }

        let (mut selected, mut seen) = (Vec::new(), IdSet::default());
        for Named { name, tip, .. } in named {
            if let Some(tip) = self.store().tip(tip.filter(|&tip| seen.insert(tip)))?
                && label.as_ref().map_or(Ok(true), |label| self.holds_label(&tip, label))?
            {
                selected.push(Conversation { name, tip });
            }
        }
        match label {
            Some(label) if selected.is_empty() => {
                Err(Error::not_found(format!("no selected conversation has the label {label:?}")))
            }
            _ => Ok(selected),
        }
    }

    fn holds_label(&self, tip: &StoredCommit, label: &str) -> Result<bool> {
        for commit in self.store().ancestors(Some(tip.clone())) {
            let records = self.store().records(&commit?)?;
            if records.iter().flat_map(|record| record.kind.labels()).any(|own| own == label) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn matching(mut all: Vec<Named>, what: &str, pattern: &str) -> Result<Vec<Named>> {
    let translated = regex::escape(pattern).replace(r"\*", ".*").replace(r"\?", ".");
    let matcher = Regex::new(&format!("^{translated}$")).map_err(Error::usage)?;
    all.retain(|named| matcher.is_match(&named.name));
    if all.is_empty() {
        return Err(Error::not_found(format!("no {what} matches {pattern:?}"))
            .with_hint(format!("`convo {what}` lists them")));
    }
    Ok(all)
}
