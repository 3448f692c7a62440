//! Every way of naming a turn: `7`, `main@7`, `v1`, `a1b2c3d4`, `HEAD~3`, `:/refund`, `4..9` and the rest.

mod range;
mod syntax;

use std::path::Path;

pub use self::range::TurnRange;
pub(super) use self::syntax::split_range;
use self::syntax::{ID_DIGITS, Step, parse};
pub use self::syntax::{SavedName, colon_after_revision, is_turn_number};
use super::{RefName, Repo, View};
use crate::object::{CommitId, IdPrefix, IdSet, LinkKind};
use crate::store::StoredCommit;
use crate::workspace::path;
use crate::{Error, Result, format};

const LONGEST_REVISION: usize = 4096;

/// A turn, or `None` for turn 0, which is before the first.
type Turn = Option<StoredCommit>;

impl Repo {
    /// The repository with the branch that a revision or a range starts from as its current one. The files
    /// of turn 0 and the live shared state depend on whose they are.
    pub fn seen_from(&self, text: &str) -> Result<Self> {
        let start = split_range(text).map_or(text, |(start, _)| start);
        Ok(self.view()?.branch_in(start)?.map_or_else(|| self.clone(), |branch| self.on(branch)))
    }
}

impl View<'_> {
    /// The turn that `text` names.
    pub fn resolve(&self, text: &str) -> Result<Turn> {
        if text.len() > LONGEST_REVISION {
            return Err(Error::invalid(format!(
                "a revision may have {LONGEST_REVISION} bytes, not {}",
                text.len()
            )));
        }
        let (base, steps) = parse(text);
        // Text to search for may itself end like a step.
        if let Some(sought) = text.strip_prefix(":/").filter(|_| !steps.is_empty())
            && let Some(found) = self.search(sought)?
        {
            return Ok(Some(found));
        }
        let names_a_branch = steps.first().is_some_and(Step::follows_branch);
        let mut turn = match self.get(&RefName::branch(base))? {
            Some(branch) if names_a_branch => self.store().tip(branch.id())?,
            _ if matches!(steps.first(), Some(Step::Tip)) && is_turn_number(base) => {
                return Err(self.unknown_name("branch", base)?);
            }
            _ if text.is_empty() => return Err(Error::usage("the revision is empty")),
            _ => self.resolve_base(base)?,
        };
        let label =
            if matches!(base, "" | "HEAD") { self.line().to_string() } else { base.to_owned() };
        for step in steps {
            turn = self.step(turn, &step, &label)?;
        }
        Ok(turn)
    }

    /// Like [`Self::resolve`], for what cannot be done to turn 0.
    pub fn resolve_commit(&self, text: &str) -> Result<StoredCommit> {
        self.resolve(text)?.ok_or_else(|| match text {
            "HEAD" => Error::not_found(format!("{} has no turns yet", self.line()))
                .with_hint("`convo commit --user TEXT` makes the first"),
            _ => Error::not_found(format!(
                "{text} is before the first turn, where there is no commit"
            )),
        })
    }

    /// The branch that `text` names, if it is no more than a branch's name.
    pub fn branch_named<'t>(&self, text: &'t str) -> Result<Option<&'t str>> {
        let name = text.strip_suffix('@').or((!is_turn_number(text)).then_some(text));
        Ok(match name {
            Some(name) if self.has_branch(name)? => Some(name),
            _ => None,
        })
    }

    /// The branch that `text` starts from, as `main` in `main@3` and `main~2`.
    pub fn branch_in<'t>(&self, text: &'t str) -> Result<Option<&'t str>> {
        let (base, steps) = parse(text);
        let is_name = !is_turn_number(base) || steps.first().is_some_and(Step::follows_branch);
        Ok((is_name && self.has_branch(base)?).then_some(base))
    }

    /// The error for a name that is not there, with the nearest that is.
    pub fn unknown_name(&self, what: &str, name: &str) -> Result<Error> {
        let known = self.branches()?.into_iter().chain(self.tags()?);
        let scored = known.map(|known| (strsim::jaro_winkler(name, &known.name), known.name));
        let nearest = scored.filter(|(score, _)| *score > 0.8).max_by(|a, b| a.0.total_cmp(&b.0));
        let hint = nearest.map_or("`convo branch` lists the branches".to_owned(), |(_, near)| {
            format!("did you mean {near}?")
        });
        Ok(Error::not_found(format!("there is no {what} {name:?}")).with_hint(hint))
    }

    fn resolve_base(&self, text: &str) -> Result<Turn> {
        if matches!(text, "" | "HEAD") {
            self.check_line()?;
            return self.tip();
        }
        if let Some(sought) = text.strip_prefix(":/") {
            let missing =
                || Error::not_found(format!("no turn of {} has the text {sought:?}", self.line()));
            return self.search(sought)?.map(Some).ok_or_else(missing);
        }
        if let Some(number) = text.parse().ok().filter(|_| is_turn_number(text)) {
            return match self.step(
                self.resolve_base("HEAD")?,
                &Step::Number(number),
                &self.line().to_string(),
            ) {
                Err(error) if self.has_branch(text)? => {
                    Err(error.with_hint(format!("the branch is `{text}@`")))
                }
                turn => turn,
            };
        }
        self.prefetch([RefName::branch(text), RefName::tag(text)])?;
        if let Some(named) = self.get(&RefName::branch(text))?.or(self.get(&RefName::tag(text))?) {
            return self.store().tip(named.id());
        }
        let found = match (IdPrefix::of_commit(text), IdPrefix::of_change(text)) {
            (Some(digits), _) => self.store().commits_with_prefix(&digits)?,
            (_, Some(letters)) => self.commits_of_change(&letters)?,
            _ => Vec::new(),
        };
        match found[..] {
            [id] => self.store().tip(Some(id)),
            [] if self.line().branch() == Some(text) => self.resolve_base("HEAD"),
            [] if text.contains("..") => {
                Err(Error::usage(format!("{text} is a range, but one turn is needed here")))
            }
            [] => {
                let error = self.unknown_name("branch, tag or commit", text)?;
                Err(self.mistaken_for_revision(text).into_iter().fold(error, Error::with_hint))
            }
            _ => {
                let ids: Vec<_> = found.iter().map(|id| format!("{id:.12}")).collect();
                Err(Error::invalid(format!("{text} could be any of {}", ids.join(", ")))
                    .with_hint("name one of these ids"))
            }
        }
    }

    /// What to do instead, if `text` looks like something else that people put where a turn goes.
    fn mistaken_for_revision(&self, text: &str) -> Option<String> {
        let is_file = || {
            let path = self.repo().file_path(Path::new(text)).ok().filter(|path| !path.is_empty());
            let whole =
                self.repo().project().zip(path).map(|(top, path)| top.join(path::to_os(&path)));
            whole.is_some_and(|whole| whole.symlink_metadata().is_ok())
        };
        let is_start_of_id = |digits: fn(&str) -> Option<IdPrefix>| {
            (4..ID_DIGITS).contains(&text.len()) && digits(&text.repeat(2)).is_some()
        };
        Some(if colon_after_revision(text.as_bytes()).is_some() {
            format!("`convo cat {text}` prints a file as it was")
        } else if SavedName::parse(text).is_some() {
            "that names files and no turn; `cat`, `diff` and `restore --from` take it".to_owned()
        } else if text.contains("@{") {
            "`convo op log` lists where the branches have been, and `convo undo` goes back"
                .to_owned()
        } else if is_file() {
            format!(
                "that is a path: `log` and `diff` take it after `--`, and `convo restore {text}` takes back its edits"
            )
        } else if is_start_of_id(IdPrefix::of_commit) || is_start_of_id(IdPrefix::of_change) {
            format!(
                "an id needs at least {ID_DIGITS} characters; `convo branch` lists the branches"
            )
        } else {
            return None;
        })
    }

    fn step(&self, turn: Turn, step: &Step, label: &str) -> Result<Turn> {
        let turns = turn.as_ref().map_or(0, StoredCommit::number);
        let only = || format!("{label} has {turns} turn{}", if turns == 1 { "" } else { "s" });
        let missing =
            |cause: String| Error::not_found(cause).with_hint("`convo log` lists the turns");
        match *step {
            Step::Tip => Ok(turn),
            Step::Number(number) if number > turns => {
                Err(missing(format!("there is no turn {number}: {}", only())))
            }
            Step::Number(number) => self.store().turn_number(turn.as_ref(), number),
            Step::Back(count) if count > turns => {
                Err(missing(format!("cannot go back {count} turns: {}", only())))
            }
            Step::Back(count) => self.store().turn_number(turn.as_ref(), turns - count),
            Step::Link(name) => {
                let linked = self.latest(turn, |commit| {
                    let mut links =
                        commit.facts.links.iter().filter(|link| link.kind == LinkKind::Subagent);
                    Ok(links
                        .rfind(|link| name.is_none() || link.name.as_deref() == name)
                        .map(|link| link.commit))
                })?;
                let linked = linked.ok_or_else(|| {
                    missing(format!("no turn up to {label} links to such a subagent"))
                })?;
                self.store().tip(Some(linked))
            }
            Step::Metadata(key, value) => {
                let quoted = serde_json::to_string(value)?;
                let found = self.latest(turn, |commit| {
                    Ok(commit
                        .facts
                        .metadata
                        .get(key)
                        .is_some_and(|json| json == value || *json == quoted)
                        .then_some(commit))
                })?;
                found
                    .map(Some)
                    .ok_or_else(|| missing(format!("no turn of {label} has {key}={value}")))
            }
        }
    }

    /// The first thing that `pick` finds, going back from `tip`.
    fn latest<T>(
        &self,
        tip: Turn,
        pick: impl Fn(StoredCommit) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        self.store()
            .ancestors(tip)
            .find_map(|commit| commit.and_then(&pick).transpose())
            .transpose()
    }

    fn search(&self, sought: &str) -> Result<Turn> {
        self.latest(self.tip()?, |commit| {
            let records = self.store().records(&commit)?;
            let is_said = records
                .iter()
                .flat_map(format::view)
                .any(|message| message.plain_text().contains(sought));
            Ok((is_said || commit.facts.description.contains(sought)).then_some(commit))
        })
    }

    /// A change's commit on the current branch; or else its commits on other branches and tags; or
    /// else on abandoned paths; or else its first commit.
    fn commits_of_change(&self, letters: &IdPrefix) -> Result<Vec<CommitId>> {
        let mut seen = IdSet::default();
        let mut search = |tips: Vec<Option<CommitId>>| -> Result<Vec<CommitId>> {
            let mut found = Vec::new();
            for tip in tips {
                for commit in self.store().unseen_ancestors(tip, &mut seen)? {
                    let commit = commit?;
                    if letters.matches(commit.change().0) {
                        found.push(commit.id);
                        break;
                    }
                }
            }
            Ok(found)
        };
        let mut found = search(vec![self.tip_id(self.line())?])?;
        if found.is_empty() {
            found = search(self.live()?.into_iter().map(|named| named.tip).collect())?;
        }
        if found.is_empty() {
            found = search(self.abandoned()?.into_iter().map(|named| named.tip).collect())?;
        }
        if found.is_empty() { self.store().commits_with_prefix(letters) } else { Ok(found) }
    }
}
