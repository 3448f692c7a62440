//! The verbs of `convo.Repo`. Results are the JSON that the command line prints.

use std::collections::BTreeMap;

use convo::format::write::Target;
use convo::history::rewrite::{RewriteOptions, Rewriting, Which};
use convo::history::{ExportOptions, LogQuery, NewTurn, ResetMode, StateUpdate, state};
use convo::report::{CommitJson, DiffJson, OperationJson, RewrittenJson};
use convo::store::StoredCommit;
use convo::{Result, format};
use pyo3::prelude::*;

use crate::json::{self, Text};
use crate::store::Store;

/// A store, with a current branch and the commit that a write expects it at.
#[pyclass(frozen, module = "convo._native")]
pub struct Repo {
    store: Py<Store>,
    branch: Option<String>,
    expect: Option<String>,
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Turn {
    messages: Option<Text>,
    tools: Option<Text>,
    state: Option<Text>,
    keys: BTreeMap<String, Option<Text>>,
    artifacts: BTreeMap<String, Option<Vec<u8>>>,
    metadata: BTreeMap<String, Text>,
    description: Option<String>,
    channel: Option<String>,
    labels: Vec<String>,
    amend: bool,
}

#[pymethods]
impl Repo {
    #[new]
    fn new(store: Py<Store>, branch: Option<String>, expect: Option<String>) -> Self {
        Self { store, branch, expect }
    }

    fn current_branch(&self, py: Python<'_>) -> PyResult<Option<String>> {
        self.call(py, |repo| Ok(repo.view()?.line().branch().map(str::to_owned)))
    }

    fn commit(&self, py: Python<'_>, turn: Turn) -> PyResult<String> {
        self.call(py, |repo| commit_json(repo, Some(&repo.commit(&turn.read()?)?.commit)))
    }

    fn show(&self, py: Python<'_>, revision: &str) -> PyResult<String> {
        self.call(py, |repo| commit_json(repo, Some(&repo.view()?.resolve_commit(revision)?)))
    }

    /// The conversation, and the repairs that made it valid to send.
    fn export(
        &self,
        py: Python<'_>,
        revision: &str,
        format: Option<&str>,
        full: bool,
        request: bool,
        max_tokens: Option<u64>,
    ) -> PyResult<(String, Vec<String>)> {
        self.call(py, |repo| {
            let view = repo.view()?;
            let options = ExportOptions { full, request, max_tokens, ..ExportOptions::default() };
            let export = match is_unborn(&view, revision)? {
                true => view.export(None, options)?,
                false => view.export_named(revision, false, options)?,
            };
            let written =
                format.map_or(Ok(export.default_target), Target::named)?.write(&export.transcript);
            Ok((written.text, written.repairs.iter().map(ToString::to_string).collect()))
        })
    }

    fn state(&self, py: Python<'_>, revision: &str) -> PyResult<String> {
        self.call(py, |repo| {
            let view = repo.view()?;
            Ok(format::json::object(view.state(turn(&view, revision)?.as_ref())?))
        })
    }

    fn artifact(&self, py: Python<'_>, revision: &str, name: &str) -> PyResult<Vec<u8>> {
        self.call(py, |repo| {
            let view = repo.view()?;
            Ok(view.artifact(view.resolve(revision)?.as_ref(), name)?.into())
        })
    }

    fn log(
        &self,
        py: Python<'_>,
        revision: &str,
        all: bool,
        limit: Option<usize>,
    ) -> PyResult<String> {
        self.call(py, |repo| {
            let (view, mut commits) = (repo.view()?, Vec::new());
            let revisions = vec![revision.to_owned()];
            if all || !is_unborn(&view, revision)? {
                view.log(&LogQuery { revisions, all, limit, ..LogQuery::default() }, |row| {
                    commits.push(CommitJson::new(row.commit, &row.names));
                    Ok(())
                })?;
            }
            json::write(&commits)
        })
    }

    fn diff(&self, py: Python<'_>, a: &str, b: &str) -> PyResult<String> {
        self.call(py, |repo| {
            let view = repo.view()?;
            let (a, b) = (view.resolve(a)?, view.resolve(b)?);
            let (a, b) = (a.as_ref(), b.as_ref());
            let mut all = DiffJson::of_messages(&view, a, b)?;
            all.extend(DiffJson::of_state(&view, a, b)?);
            json::write(&all)
        })
    }

    fn branches(&self, py: Python<'_>) -> PyResult<Vec<String>> {
        self.call(py, |repo| {
            Ok(repo.view()?.branches()?.into_iter().map(|named| named.name).collect())
        })
    }

    fn branch(&self, py: Python<'_>, name: &str, revision: &str, force: bool) -> PyResult<()> {
        self.call(py, |repo| repo.create_branch(name, revision, force).map(drop))
    }

    fn delete_branch(&self, py: Python<'_>, name: &str, force: bool) -> PyResult<()> {
        self.call(py, |repo| repo.delete_branch(name, force).map(drop))
    }

    fn tag(&self, py: Python<'_>, name: &str, revision: &str, force: bool) -> PyResult<()> {
        self.call(py, |repo| repo.create_tag(name, revision, "", force, false).map(drop))
    }

    fn reset(&self, py: Python<'_>, revision: &str) -> PyResult<String> {
        self.call(py, |repo| commit_json(repo, repo.reset(revision, ResetMode::Chat)?.tip.as_ref()))
    }

    fn edit(
        &self,
        py: Python<'_>,
        revision: String,
        text: String,
        message: Option<usize>,
        truncate: bool,
    ) -> PyResult<String> {
        let which = message.map_or(Which::Main, Which::Number);
        self.rewrite(py, &Rewriting::Edit { revision, which, text, truncate })
    }

    fn drop(&self, py: Python<'_>, ranges: Vec<String>) -> PyResult<String> {
        self.rewrite(py, &Rewriting::Drop { ranges })
    }

    fn squash(&self, py: Python<'_>, range: String, summary: Option<String>) -> PyResult<String> {
        self.rewrite(py, &Rewriting::Squash { range, summary })
    }

    fn rebase(&self, py: Python<'_>, upstream: String, onto: Option<String>) -> PyResult<String> {
        self.rewrite(py, &Rewriting::Rebase { upstream, onto, todo: None })
    }

    fn cherry_pick(&self, py: Python<'_>, ranges: Vec<String>) -> PyResult<String> {
        self.rewrite(py, &Rewriting::CherryPick { ranges })
    }

    fn merge(&self, py: Python<'_>, branch: String, summary: Option<String>) -> PyResult<String> {
        self.rewrite(py, &Rewriting::Merge { branch, summary })
    }

    fn describe(&self, py: Python<'_>, revision: String, description: String) -> PyResult<String> {
        self.rewrite(py, &Rewriting::Describe { revision, description })
    }

    fn prune(&self, py: Python<'_>, revision: &str) -> PyResult<Vec<String>> {
        self.call(py, |repo| {
            Ok(repo.prune(revision, false)?.iter().map(|tip| tip.id.to_string()).collect())
        })
    }

    fn undo(&self, py: Python<'_>) -> PyResult<String> {
        self.call(py, |repo| json::write(&OperationJson::new(&repo.undo()?)))
    }

    fn redo(&self, py: Python<'_>) -> PyResult<String> {
        self.call(py, |repo| json::write(&OperationJson::new(&repo.redo()?)))
    }
}

impl Repo {
    fn call<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&convo::Repo) -> Result<T> + Send,
    ) -> PyResult<T> {
        self.store.get().call(py, |repo| {
            let mut repo = repo.clone();
            (repo.settings.branch, repo.settings.expect) =
                (self.branch.clone(), self.expect.clone());
            work(&repo)
        })
    }

    fn rewrite(&self, py: Python<'_>, rewriting: &Rewriting) -> PyResult<String> {
        self.call(py, |repo| {
            json::write(&RewrittenJson::new(
                repo,
                &repo.rewrite(rewriting, RewriteOptions::default())?,
            )?)
        })
    }
}

impl Turn {
    fn read(self) -> Result<NewTurn> {
        let supplied = self.messages.map(|Text(json)| format::read_messages(json.as_bytes()));
        let format::Supplied { records, metadata: reported } =
            supplied.transpose()?.unwrap_or_default();
        let tools = self.tools.map(|Text(json)| format::read_tools(json.as_bytes())).transpose()?;
        Ok(NewTurn {
            records: tools.into_iter().chain(records).collect(),
            state: StateUpdate {
                whole: self.state.map(|Text(json)| state::parse(&json)).transpose()?,
                keys: self
                    .keys
                    .into_iter()
                    .map(|(key, json)| (key, json.map(|json| json.0)))
                    .collect(),
            },
            artifacts: self
                .artifacts
                .into_iter()
                .map(|(name, bytes)| (name, bytes.map(Into::into)))
                .collect(),
            reported,
            metadata: self.metadata.into_iter().map(|(key, Text(json))| (key, json)).collect(),
            description: self.description,
            channel: self.channel,
            labels: self.labels,
            amend: self.amend,
            ..NewTurn::default()
        })
    }
}

/// An application reads a new conversation before it has written to it, so that is empty, not unknown.
fn is_unborn(view: &convo::View, revision: &str) -> Result<bool> {
    Ok(revision == "HEAD" && view.tip_id(view.line())?.is_none())
}

fn turn(view: &convo::View, revision: &str) -> Result<Option<StoredCommit>> {
    if is_unborn(view, revision)? { Ok(None) } else { view.resolve(revision) }
}

fn commit_json(repo: &convo::Repo, commit: Option<&StoredCommit>) -> Result<String> {
    json::write(&commit.map(|commit| CommitJson::named(&repo.view()?, commit)).transpose()?)
}
