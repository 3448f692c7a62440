//! Looks over exactly what a push or a bundle is about to send, for private matter and credentials.

use std::collections::BTreeSet;
use std::mem;

use bstr::ByteSlice;

use super::credentials;
use super::negotiate::Request;
use super::peer::{Item, Object, Peer};
use super::update::Tip;
use crate::object::{Commit, EntryKind, Id, IdSet, Kind, LinkKind, Tree, TreeId, Turn, codec};
use crate::repo::Repo;
use crate::store::Store;
use crate::{Error, Result};

/// An error names this many credentials.
const NAMED: usize = 10;

/// What is about to be sent.
#[derive(Clone, Debug, Default, serde::Serialize)]
pub struct Review {
    pub turns: usize,
    pub objects: usize,
    /// Source records that the model never saw, such as an agent's bookkeeping.
    pub notes: usize,
    /// The `app:` and `user:` keys whose values the turns saw.
    pub shared_keys: BTreeSet<String>,
    /// Subagents and merged branches, which go along whole.
    pub linked_conversations: usize,
    /// Versions of workspace files.
    pub files: usize,
    /// Turns whose snapshots stay behind unless files are asked for.
    pub snapshots: usize,
    /// What looks like a credential and where it stands, without the credential itself.
    pub credentials: Vec<String>,
}

struct Reviewer<'a> {
    store: &'a Store,
    review: Review,
    /// Found since the last commit, so they are the next one's.
    findings: Vec<Finding>,
    shared_trees: IdSet<TreeId>,
    links: IdSet<(Option<String>, Option<Id>)>,
}

struct Finding {
    what: &'static str,
    /// The object that holds it, or the outermost tree so far.
    within: Id,
    path: Vec<String>,
}

impl Repo {
    pub(super) fn review(
        &self,
        request: &Request,
        tips: &[Tip],
        allows_secrets: bool,
    ) -> Result<Review> {
        let (review, findings, shared_trees, links) = Default::default();
        let mut reviewer = Reviewer { store: self.store(), review, findings, shared_trees, links };
        self.send(request, &mut |item| match item {
            Item::Object(object) => reviewer.look_at(&object),
            _ => Ok(()),
        })?;
        reviewer.blame("an earlier turn's snapshot");
        let mut review = Review { linked_conversations: reviewer.links.len(), ..reviewer.review };
        for Tip { name, tag, .. } in tips {
            let found = tag.as_ref().and_then(|message| credentials::find(message.as_bytes()));
            review.credentials.extend(found.map(|what| format!("the tag {name}: {what}")));
        }
        if allows_secrets || review.credentials.is_empty() {
            return Ok(review);
        }
        let mut cause = "nothing was sent, since this looks like it holds credentials:".to_owned();
        review.credentials.iter().take(NAMED).for_each(|found| cause += &format!("\n  {found}"));
        if review.credentials.len() > NAMED {
            cause += &format!("\n  and {} more", review.credentials.len() - NAMED);
        }
        Err(Error::invalid(cause).with_hint(
            "`convo purge --text -` or `convo edit` takes one out; --allow-secrets sends them anyway",
        ))
    }
}

impl Reviewer<'_> {
    fn look_at(&mut self, Object { kind, bytes, is_file, cleaned }: &Object) -> Result<()> {
        let id = || cleaned.unwrap_or_else(|| kind.id_of(bytes));
        self.review.objects += 1;
        let found = match kind {
            Kind::Commit => {
                let facts = codec::decode::<Commit>(bytes)?.facts;
                let mut texts = facts.metadata.values().chain([&facts.description]);
                texts.find_map(|text| credentials::find(text.as_bytes()))
            }
            _ => credentials::find(bytes),
        };
        self.findings.extend(found.map(|what| Finding { what, within: id(), path: Vec::new() }));
        match kind {
            Kind::Blob => self.review.files += usize::from(*is_file),
            Kind::Turn => {
                let entries = codec::decode::<Turn>(bytes)?.entries;
                self.review.notes += entries.iter().filter(|e| e.kind == EntryKind::Note).count();
            }
            Kind::Tree if !self.findings.is_empty() => {
                for (name, node) in codec::decode::<Tree>(bytes)?.entries {
                    for finding in self.findings.iter_mut().filter(|f| node.id() == Some(f.within))
                    {
                        finding.within = id();
                        finding.path.insert(0, name.to_str_lossy().into_owned());
                    }
                }
            }
            Kind::Commit => self.look_at_commit(id(), codec::decode(bytes)?)?,
            _ => {}
        }
        Ok(())
    }

    fn look_at_commit(&mut self, id: Id, Commit { facts, .. }: Commit) -> Result<()> {
        self.review.turns += 1;
        self.review.snapshots += usize::from(facts.snapshot.is_some());
        // A subagent that many turns link to is one conversation.
        for link in facts.links.into_iter().filter(|link| link.kind != LinkKind::ForkedFrom) {
            let nameless = link.name.is_none().then_some(link.commit.cast());
            self.links.insert((link.name, nameless));
        }
        if let Some(scopes) = facts.shared_state.filter(|&tree| self.shared_trees.insert(tree)) {
            for scope in self.store.get(scopes)?.entries.into_values().filter_map(|node| node.id())
            {
                let keys = self.store.get::<Tree>(scope.cast())?.entries.into_keys();
                self.review.shared_keys.extend(keys.map(|key| key.to_str_lossy().into_owned()));
            }
        }
        if !self.findings.is_empty() {
            self.blame(&format!("{:?}", self.store.commit(id.cast())?));
        }
        Ok(())
    }

    fn blame(&mut self, turn: &str) {
        for Finding { what, path, .. } in mem::take(&mut self.findings) {
            let place =
                if path.is_empty() { String::new() } else { format!(" in {}", path.join("/")) };
            self.review.credentials.push(format!("{turn}: {what}{place}"));
        }
    }
}
