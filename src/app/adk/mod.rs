//! Google's Agent Development Kit: a session is the branch `app/user/id`. Its first turn holds the state
//! that it began with, and each event is a turn, but for tool results, which join the turn that called.

mod artifact;
mod event;
mod listing;

pub use self::artifact::{Artifacts, Version};
use super::{branches_under, erase, forget_abandoned, line, name};
use crate::format::adk::FORMAT;
use crate::format::json;
use crate::format::write::{Target, Transcript};
use crate::history::{Moved, StateUpdate, shared_state, state};
use crate::object::{CommitId, Record, Time};
use crate::store::{Store, StoredCommit};
use crate::{Error, Repo, Result, View};

pub struct Session {
    repo: Repo,
    branch: String,
    /// The branch `app/user`, which holds the artifacts that a user's sessions share.
    user_branch: String,
}

/// A place in a session.
#[derive(Clone, Copy, Debug)]
pub enum Point<'a> {
    Latest,
    Revision(&'a str),
    BeforeInvocation(&'a str),
}

#[derive(Clone, Debug)]
pub struct Loaded {
    /// The session, as the `adk` format writes it.
    pub json: String,
    /// The id of its last event, or nothing. [`Session::append`] expects it.
    pub last_event: String,
    pub updated: Option<Time>,
}

pub fn branch(app: &str, user: &str, id: &str) -> String {
    name::of(&[app, user, id])
}

/// The user and the id of each branch that could be a session of this app, or of one of its users.
pub fn sessions(view: &View, app: &str, user: Option<&str>) -> Result<Vec<(String, String)>> {
    let branches = branches_under(view, &[app].into_iter().chain(user).collect::<Vec<_>>())?;
    let ids = branches.into_iter().filter_map(|(_, ids)| <[String; 3]>::try_from(ids).ok());
    Ok(ids.map(|[_, user, id]| (user, id)).collect())
}

impl Session {
    pub fn new(repo: &Repo, app: &str, user: &str, id: &str) -> Self {
        Self::on(repo, &branch(app, user, id))
    }

    /// Any branch can be taken for a session.
    pub fn on(repo: &Repo, branch: &str) -> Self {
        let user_branch = branch.split('/').take(2).collect::<Vec<_>>().join("/");
        Self { repo: repo.on(branch), branch: branch.to_owned(), user_branch }
    }

    /// Begins the session with a state, which is a JSON object. A conflict means that it exists.
    pub fn create(&self, state: &str) -> Result<()> {
        let keys = state::parse(state)?.into_iter().map(|(key, json)| (key, Some(json)));
        let update = StateUpdate { whole: None, keys: keys.collect() };
        self.repo.transact("adk create", |tx| {
            self.check_absent(tx)?;
            let tip = tx.tip()?;
            let mut facts = tx.facts_after(tip.as_ref())?;
            facts.description = "session created".to_owned();
            self.finish(tx, &mut facts, &update)?;
            let commit = tx.append(tip.as_ref(), &[], facts)?;
            tx.set_tip(&line(&self.branch), Some(commit.id))
        })
    }

    /// The session with at most its `recent` last events. At [`Point::Latest`] it has the shared keys as
    /// they are now, and elsewhere as they were then.
    pub fn load(&self, at: Point, recent: Option<usize>) -> Result<Option<Loaded>> {
        let view = self.repo.view()?;
        if !self.exists(&view)? {
            return Ok(None);
        }
        let (store, tip) = (view.store(), self.resolve(&view, at)?);
        let state = match at {
            Point::Latest => view.live_state(tip.as_ref())?,
            _ => view.state(tip.as_ref())?,
        };
        let lines = listing::events(store, tip.clone(), recent.unwrap_or(usize::MAX))?;
        let transcript =
            Transcript { title: self.branch.clone(), lines, state, ..Transcript::default() };
        Ok(Some(Loaded {
            json: Target::named(FORMAT.name)?.write(&transcript).text,
            updated: tip.as_ref().and_then(|tip| tip.facts.time),
            last_event: listing::last_id(store, tip)?,
        }))
    }

    /// As [`Self::load`], for a session that must be there.
    pub fn require(&self, at: Point) -> Result<Loaded> {
        self.load(at, None)?.ok_or_else(|| self.missing())
    }

    /// The `app:` and `user:` keys as they are now, as a JSON object.
    pub fn shared_state(&self) -> Result<String> {
        Ok(json::object(shared_state::current(&self.repo.view()?)?))
    }

    pub fn delete(&self) -> Result<()> {
        self.repo.transact("adk delete", |tx| erase(tx, &self.branch))
    }

    /// Starts `target` with this session's turns up to a point. A conflict means that it exists.
    pub fn fork(&self, at: Point, target: &Self) -> Result<()> {
        target.repo.transact(&format!("branch {}", target.branch), |tx| {
            self.check_exists(tx)?;
            target.check_absent(tx)?;
            let from = self.resolve(tx, at)?;
            tx.move_line(&line(&target.branch), from.as_ref()).map(drop)
        })
    }

    /// Moves the session to a point, and leaves the later turns behind.
    pub fn rewind(&self, to: Point) -> Result<Moved> {
        self.repo.transact("adk rewind", |tx| {
            self.check_exists(tx)?;
            let (line, tip) = (line(&self.branch), self.resolve(tx, to)?);
            Ok(Moved { abandoned: tx.move_line(&line, tip.as_ref())?, line, tip })
        })
    }

    /// Drops the paths that the session has left behind, and returns their tips.
    pub fn prune(&self) -> Result<Vec<CommitId>> {
        self.repo.transact("prune", |tx| forget_abandoned(tx, &self.branch))
    }

    fn resolve(&self, view: &View, point: Point) -> Result<Option<StoredCommit>> {
        match point {
            Point::Latest => view.tip_of(&line(&self.branch)),
            Point::Revision(revision) => self.repo.view()?.resolve(revision),
            Point::BeforeInvocation(id) => {
                let turns =
                    view.store().turns_after(0, self.resolve(view, Point::Latest)?.as_ref())?;
                let missing =
                    || Error::not_found(format!("{} has no invocation {id:?}", self.branch));
                let (turn, _) = event::start_of(view.store(), &turns, id)?.ok_or_else(missing)?;
                view.store().parent(&turns[turn])
            }
        }
    }

    /// A branch that has only had artifacts saved to it is not a session yet.
    fn exists(&self, view: &View) -> Result<bool> {
        let Some(tip) = view.tip_of(&line(&self.branch))? else {
            return view.has_branch(&self.branch);
        };
        let is_own = |turn: &Result<StoredCommit>| !turn.as_ref().is_ok_and(artifact::is_its_turn);
        Ok(view.store().ancestors(Some(tip)).find(is_own).transpose()?.is_some())
    }

    fn missing(&self) -> Error {
        Error::not_found(format!("there is no session {}", self.branch))
    }

    fn check_exists(&self, view: &View) -> Result<()> {
        self.exists(view)?.then_some(()).ok_or_else(|| self.missing())
    }

    fn check_absent(&self, view: &View) -> Result<()> {
        let taken = || Error::conflict(format!("the session {} already exists", self.branch));
        (!self.exists(view)?).then_some(()).ok_or_else(taken)
    }
}

fn records(store: &Store, turns: &[StoredCommit]) -> Result<Vec<Record>> {
    Ok(turns.iter().map(|turn| store.records(turn)).collect::<Result<Vec<_>>>()?.concat())
}
