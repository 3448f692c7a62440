//! ADK's artifacts, which have numbered versions. A turn has the latest under the artifact's own name,
//! and each version under `.versions/NAME/NUMBER`, with a description beside it.

use bytes::Bytes;

use super::event::is_paused;
use super::{Point, Session};
use crate::app::line;
use crate::format::json::{Json, quote};
use crate::history::{StateUpdate, grown, keyed};
use crate::object::{Node, Tree};
use crate::repo::{KeyChanges, Transaction};
use crate::store::StoredCommit;
use crate::{Error, Result, View};

/// A metadata key: the tip that the branch of the user's artifacts had when the turn was made.
pub const USER_ARTIFACTS: &str = "user_artifacts";
/// A metadata key: the artifact that the turn was made for.
const ARTIFACT: &str = "artifact";

const VERSIONS: &str = ".versions/";
/// Names that start so belong to the user, and no rewind takes them back.
const USER_SCOPE: &str = "user:";

/// The artifacts of a session and of its user.
pub struct Artifacts<'a>(pub &'a Session);

#[derive(Clone, Debug)]
pub struct Version {
    /// The JSON that it was saved with.
    pub about: String,
    pub bytes: Bytes,
}

pub fn is_its_turn(turn: &StoredCommit) -> bool {
    turn.facts.metadata.contains_key(ARTIFACT) && turn.summary.roles.is_empty()
}

impl Artifacts<'_> {
    /// Saves the next version, and returns its number.
    pub fn save(&self, name: &str, bytes: &Bytes, about: &str) -> Result<usize> {
        if name.starts_with(VERSIONS) {
            return Err(Error::invalid(format!(
                "an artifact's name may not start with {VERSIONS}"
            )));
        }
        let about = Json::parse(about)?.raw();
        self.change(name, "saved", |tx, tree| {
            let number = count(tree, name);
            let content = Some(Node::File(tx.objects().put_blob(bytes.clone())?));
            let about = Some(Node::File(tx.objects().put_blob(about.to_owned())?));
            let [version, beside] = keys(name, number);
            Ok(([(name.into(), content), (version, content), (beside, about)].into(), number))
        })
    }

    /// Deletes every version.
    pub fn delete(&self, name: &str) -> Result<()> {
        self.change(name, "deleted", |_, tree| {
            let versions = (0..count(tree, name)).flat_map(|number| keys(name, number));
            Ok((versions.chain([name.into()]).map(|key| (key, None)).collect(), ()))
        })
    }

    /// The version with this number, or the latest.
    pub fn load(&self, name: &str, number: Option<usize>, at: Point) -> Result<Option<Version>> {
        let view = self.0.repo.view()?;
        let tree = self.tree(&view, name.starts_with(USER_SCOPE), at)?;
        let Some(number) = number.or(count(&tree, name).checked_sub(1)) else { return Ok(None) };
        let [bytes, about] = keys(name, number).map(|key| read(&view, &tree, &key));
        Ok(bytes?.zip(about?).map(|(bytes, about)| Version { about: text(&about), bytes }))
    }

    /// The description of each version.
    pub fn versions(&self, name: &str) -> Result<Vec<String>> {
        let view = self.0.repo.view()?;
        let tree = self.tree(&view, name.starts_with(USER_SCOPE), Point::Latest)?;
        let about =
            |number| Ok(text(&read(&view, &tree, &keys(name, number)[1])?.unwrap_or_default()));
        (0..count(&tree, name)).map(about).collect()
    }

    pub fn names(&self, at: Point) -> Result<Vec<String>> {
        let (view, mut names) = (self.0.repo.view()?, Vec::new());
        for tree in [self.tree(&view, false, at)?, self.tree(&view, true, at)?] {
            names.extend(
                tree.entries.keys().map(|key| text(key)).filter(|name| count(&tree, name) > 0),
            );
        }
        names.sort();
        Ok(names)
    }

    fn tree(&self, view: &View, is_users: bool, at: Point) -> Result<Tree> {
        let turn = match (is_users, at) {
            (false, _) => self.0.resolve(view, at)?,
            (true, Point::Latest) => view.tip_of(&line(&self.0.user_branch))?,
            (true, _) => {
                let turn = self.0.resolve(view, at)?;
                let seen = turn.and_then(|mut turn| turn.facts.metadata.remove(USER_ARTIFACTS));
                view.store().tip(seen.map(|id| id.trim_matches('"').parse()).transpose()?)?
            }
        };
        keyed::read(view.store(), turn.and_then(|turn| turn.facts.artifacts))
    }

    /// Commits a change: to the turn whose tool is making it, or else as a turn of its own.
    fn change<T>(
        &self,
        name: &str,
        verb: &str,
        work: impl Fn(&mut Transaction, &Tree) -> Result<(KeyChanges, T)>,
    ) -> Result<T> {
        let (session, is_users) = (self.0, name.starts_with(USER_SCOPE));
        let branch = if is_users { &session.user_branch } else { &session.branch };
        session.repo.on(branch).transact("adk artifact", |tx| {
            let tip = tx.tip()?;
            let before = tip.as_ref().and_then(|tip| tip.facts.artifacts);
            let tree = keyed::read(tx.store(), before)?;
            let (changes, outcome) = work(tx, &tree)?;
            let after = keyed::apply(tx.objects(), before, &changes)?;
            if after == before {
                return Ok(outcome);
            }
            let (parent, records, mut facts) = match tip {
                Some(tip) if is_paused(tx.store(), &tip)? => {
                    (tx.store().parent(&tip)?, tx.store().records(&tip)?, grown(&tip))
                }
                tip => {
                    let mut facts = tx.facts_after(tip.as_ref())?;
                    facts.description = format!("{verb} {name}");
                    facts.metadata.insert(ARTIFACT.to_owned(), quote(name));
                    (tip, Vec::new(), facts)
                }
            };
            facts.artifacts = after;
            if !is_users {
                session.finish(tx, &mut facts, &StateUpdate::default())?;
            }
            let commit = tx.append(parent.as_ref(), &records, facts)?;
            tx.set_tip(&line(branch), Some(commit.id))?;
            Ok(outcome)
        })
    }
}

/// Where a version's bytes are, and its description.
fn keys(name: &str, number: usize) -> [Vec<u8>; 2] {
    ["", ".json"].map(|ending| format!("{VERSIONS}{name}/{number}{ending}").into())
}

fn count(tree: &Tree, name: &str) -> usize {
    (0..).take_while(|&number| tree.entries.contains_key(&keys(name, number)[0])).count()
}

fn read(view: &View, tree: &Tree, key: &[u8]) -> Result<Option<Bytes>> {
    tree.entries
        .get(key)
        .and_then(|node| node.id())
        .map(|id| view.store().blob(id.cast()))
        .transpose()
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
