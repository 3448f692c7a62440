//! `log`: turns, newest first, in an order that draws as a narrow graph.
//!
//! Commits have one parent, so history is a forest. It is cut into *paths*, each running from a tip
//! down to a turn that an earlier path holds. A path is listed whole, just above the turn that it forks
//! from, so fifty forks from one turn take two columns, not fifty.
//!
//! ```text
//! @  4 main
//! │ ○  5 retry
//! │ ○  4
//! ├─╯
//! │ ×  4
//! ├─╯
//! ○  3
//! ```

use std::cmp::Reverse;

use super::grep::search;
use crate::message::Pattern;
use crate::object::{CommitId, EntryKind, IdMap, IdSet, Link, LinkKind, Role};
use crate::repo::{NameIndex, Named, Names, TurnRange};
use crate::store::{Store, StoredCommit};
use crate::workspace::FilePath;
use crate::{Result, View};

/// Subagents of subagents are followed this far.
const DEEPEST_SUBAGENT: usize = 8;

#[derive(Clone, Debug, Default)]
pub struct LogQuery {
    /// Revisions or ranges. With none, the current branch.
    pub revisions: Vec<String>,
    /// Every branch, tag and abandoned tip too.
    pub all: bool,
    /// List a subagent's turns under the turn that links to them.
    pub follow_links: bool,
    pub limit: Option<usize>,
    /// Oldest first, with no graph. The limit still keeps the newest.
    pub reverse: bool,
    pub filter: Filter,
    /// Only the turns in which the user speaks, and not an agent in the user's name.
    pub prompts: bool,
    /// Only the turns with a message or a description that this regular expression matches.
    pub pattern: Option<String>,
    /// Only the turns that changed these files, or files under these folders.
    pub paths: Vec<FilePath>,
}

/// Picks messages, and the turns that hold any.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub role: Option<Role>,
    pub channel: Option<String>,
    pub label: Option<String>,
}

pub struct LogRow<'a> {
    pub commit: &'a StoredCommit,
    pub names: Names,
    /// The graph's column, from 0.
    pub column: usize,
    /// What happens to the graph's lines between the previous row and this one.
    pub edges: &'a [Edge],
    /// No branch or tag leads to this turn.
    pub is_abandoned: bool,
    /// The turn is the last of its path.
    pub is_tip: bool,
    /// Set on the latest turn of a subagent that the row above links to.
    pub link: Option<&'a Link>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edge {
    /// The line in this column joins the one to its left.
    Join(usize),
    /// A subagent's line leaves the one to the left of this column.
    Subagent(usize),
    /// A conversation has ended, and another begins.
    Gap,
}

impl Filter {
    pub fn picks(&self, kind: &EntryKind) -> bool {
        self.role.is_none_or(|role| kind.role() == Some(role))
            && self.channel.as_ref().is_none_or(|channel| kind.channel() == Some(channel))
            && self.label.as_ref().is_none_or(|label| kind.labels().contains(label))
    }

    fn picks_turn(&self, store: &Store, commit: &StoredCommit) -> Result<bool> {
        if self.channel.is_none() && self.label.is_none() {
            return Ok(self.role.is_none_or(|role| commit.summary.roles.contains(&role)));
        }
        Ok(store.records(commit)?.iter().any(|record| self.picks(&record.kind)))
    }
}

struct Path {
    tip: CommitId,
    /// It holds the turns after this number.
    after: u64,
    is_abandoned: bool,
}

impl View<'_> {
    /// Calls `visit` with each row. Returns the ranges that the query named.
    pub fn log(
        &self,
        query: &LogQuery,
        mut visit: impl FnMut(&LogRow) -> Result<()>,
    ) -> Result<Vec<TurnRange>> {
        let (paths, ranges) = self.log_tips(query)?;
        if !query.reverse {
            return self.walk(query, paths, visit).map(|()| ranges);
        }
        let (mut rows, mut edges): (_, &[Edge]) = (Vec::new(), &[]);
        self.walk(query, paths, |row| {
            let gap: &[Edge] = if row.edges.contains(&Edge::Gap) { &[Edge::Gap] } else { &[] };
            rows.push((row.commit.clone(), row.names.clone(), row.is_abandoned, row.is_tip, gap));
            Ok(())
        })?;
        while let Some((ref commit, names, is_abandoned, is_tip, gap)) = rows.pop() {
            visit(&LogRow { commit, names, column: 0, edges, is_abandoned, is_tip, link: None })?;
            edges = gap;
        }
        Ok(ranges)
    }

    /// Calls `visit` with each row of the branches, tags and abandoned tips that are wanted.
    pub fn log_among(
        &self,
        is_wanted: impl Fn(&Named) -> Result<bool>,
        visit: impl FnMut(&LogRow) -> Result<()>,
    ) -> Result<()> {
        self.walk(&LogQuery::default(), self.all_paths(is_wanted)?, visit)
    }

    fn walk(
        &self,
        query: &LogQuery,
        paths: Vec<Path>,
        mut visit: impl FnMut(&LogRow) -> Result<()>,
    ) -> Result<()> {
        let mut walk = Walk {
            view: self,
            store: self.store(),
            query,
            pattern: query.pattern.as_ref().map(|text| Pattern::new(text, false)).transpose()?,
            names: self.names(),
            visit: &mut visit,
            forks: IdMap::default(),
            edges: Vec::new(),
            rows: 0,
        };
        for root in walk.cut(paths)? {
            if walk.rows > 0 && walk.edges.last() != Some(&Edge::Gap) {
                walk.edges.push(Edge::Gap);
            }
            walk.path(&root, 0)?;
        }
        Ok(())
    }

    /// A path from each tip to where it may end: the named first, then the others.
    fn log_tips(&self, query: &LogQuery) -> Result<(Vec<Path>, Vec<TurnRange>)> {
        let (mut paths, mut ranges) = (Vec::new(), Vec::new());
        let head = ["HEAD".to_owned()];
        for revision in if query.revisions.is_empty() { &head[..] } else { &query.revisions } {
            let range = match self.resolve_span(revision)? {
                Some(range) => ranges.push_mut(range).clone(),
                None => TurnRange { base: None, tip: self.resolve(revision)? },
            };
            let after = range.numbers().start() - 1;
            paths.extend(range.tip.map(|tip| Path { tip: tip.id, after, is_abandoned: false }));
        }
        if query.all {
            paths.extend(self.all_paths(|_| Ok(true))?);
        }
        Ok((paths, ranges))
    }

    /// The live first, then the longest.
    fn all_paths(&self, is_wanted: impl Fn(&Named) -> Result<bool>) -> Result<Vec<Path>> {
        let live = self.live()?.into_iter();
        let abandoned = self.abandoned()?.into_iter().map(|named| (true, named));
        let mut tips = Vec::new();
        for (is_abandoned, named) in live.map(|named| (false, named)).chain(abandoned) {
            if let Some(tip) = named.tip
                && is_wanted(&named)?
            {
                let StoredCommit { summary, facts, .. } = self.store().commit(tip)?;
                tips.push((is_abandoned, Reverse((summary.turn, facts.time)), tip));
            }
        }
        tips.sort_by_key(|&(is_abandoned, length, _)| (is_abandoned, length));
        Ok(tips
            .into_iter()
            .map(|(is_abandoned, _, tip)| Path { tip, after: 0, is_abandoned })
            .collect())
    }
}

struct Walk<'a> {
    view: &'a View<'a>,
    store: &'a Store,
    query: &'a LogQuery,
    pattern: Option<Pattern>,
    names: NameIndex<'a>,
    visit: &'a mut dyn FnMut(&LogRow) -> Result<()>,
    /// The paths that fork from each turn.
    forks: IdMap<CommitId, Vec<Path>>,
    edges: Vec<Edge>,
    rows: usize,
}

impl Walk<'_> {
    /// Ends each path where it meets an earlier one. Returns those that meet none.
    fn cut(&mut self, paths: Vec<Path>) -> Result<Vec<Path>> {
        let (mut paths, mut taken) = (paths.into_iter(), IdSet::default());
        let Some(first) = paths.next() else { return Ok(Vec::new()) };
        // The first path is read only as far back as another might meet it.
        let trunk = self.store.commit(first.tip)?;
        let (mut unread, end) = (trunk.number(), first.after);
        let (mut trunk, mut roots) = (self.store.ancestors(Some(trunk)), vec![first]);
        for path in paths {
            let mut turns = self.store.ancestors(Some(self.store.commit(path.tip)?));
            loop {
                let commit =
                    turns.next().transpose()?.filter(|commit| commit.number() > path.after);
                while commit.as_ref().is_some_and(|commit| unread >= commit.number().max(end + 1)) {
                    taken.extend(trunk.next().transpose()?.map(|commit| commit.id));
                    unread -= 1;
                }
                match commit {
                    Some(commit) if taken.insert(commit.id) => continue,
                    Some(commit) if commit.id == path.tip => {}
                    Some(commit) => self
                        .forks
                        .entry(commit.id)
                        .or_default()
                        .push(Path { after: commit.number(), ..path }),
                    None => roots.push(path),
                }
                break;
            }
        }
        Ok(roots)
    }

    fn path(&mut self, path: &Path, column: usize) -> Result<()> {
        let tip = self.store.commit(path.tip)?;
        let length = tip.number().saturating_sub(path.after) as usize;
        let rows_before = self.rows;
        for commit in self.store.ancestors(Some(tip)).take(length) {
            if self.is_full() {
                break;
            }
            let commit = commit?;
            for fork in self.forks.remove(&commit.id).unwrap_or_default() {
                // With nothing above it yet, a fork can simply carry this column on.
                let (rows, is_beside) = (self.rows, self.rows > rows_before);
                self.path(&fork, column + usize::from(is_beside))?;
                if is_beside && self.rows > rows {
                    self.edges.push(Edge::Join(column + 1));
                }
            }
            if self.row(&commit, column, Some(path), None)? {
                self.subagents(&commit, column + 1, 0)?;
            }
        }
        Ok(())
    }

    /// Lists what each linked subagent has said since an earlier turn last linked to it.
    fn subagents(&mut self, commit: &StoredCommit, column: usize, depth: usize) -> Result<()> {
        let is_subagent = |link: &&Link| link.kind == LinkKind::Subagent;
        let follows = self.query.follow_links && depth < DEEPEST_SUBAGENT;
        for link in commit.facts.links.iter().filter(|link| follows && is_subagent(link)) {
            let turns = self.store.turns_after(0, Some(&self.store.commit(link.commit)?))?;
            let numbers: IdMap<_, _> = turns.iter().map(|turn| (turn.id, turn.number())).collect();
            let mut shown = 0;
            for earlier in self.store.ancestors(self.store.parent(commit)?) {
                let links = earlier?.facts.links;
                if let Some(&number) =
                    links.iter().filter(is_subagent).find_map(|link| numbers.get(&link.commit))
                {
                    shown = number.min(turns.len() as u64 - 1);
                    break;
                }
            }
            let mut link = Some(link);
            self.edges.push(Edge::Subagent(column));
            for turn in turns[shown as usize..].iter().rev() {
                if self.row(turn, column, None, link)? {
                    link = None;
                    self.subagents(turn, column + 1, depth + 1)?;
                }
            }
            self.edges.pop_if(|_| link.is_some());
        }
        Ok(())
    }

    /// Visits a turn if the query wants it, and says whether it did.
    fn row(
        &mut self,
        commit: &StoredCommit,
        column: usize,
        path: Option<&Path>,
        link: Option<&Link>,
    ) -> Result<bool> {
        if self.is_full() || !self.is_wanted(commit)? {
            return Ok(false);
        }
        let names = self.names.at(commit.id)?;
        let (is_abandoned, is_tip) =
            path.map_or((false, false), |path| (path.is_abandoned, path.tip == commit.id));
        (self.visit)(&LogRow {
            commit,
            names,
            column,
            edges: &self.edges,
            is_abandoned,
            is_tip,
            link,
        })?;
        self.edges.clear();
        self.rows += 1;
        Ok(true)
    }

    fn is_wanted(&self, commit: &StoredCommit) -> Result<bool> {
        let LogQuery { filter, prompts, paths, .. } = self.query;
        let matches = |pattern: &Pattern| -> Result<bool> {
            Ok(pattern.regex().is_match(&commit.facts.description)
                || !search(self.store, commit, None, pattern, filter)?.is_empty())
        };
        Ok(filter.picks_turn(self.store, commit)?
            && (!prompts || commit.summary.is_prompt)
            && self.pattern.as_ref().map_or(Ok(true), matches)?
            && (paths.is_empty() || self.view.changes_any(commit, paths)?))
    }

    fn is_full(&self) -> bool {
        self.query.limit.is_some_and(|limit| self.rows >= limit)
    }
}
