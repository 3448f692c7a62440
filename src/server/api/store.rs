//! The routes that look across every conversation.

use schemars::JsonSchema;
use serde::Deserialize;

use super::paging::{Limit, Page};
use crate::Result;
use crate::history::{Filter, Hit};
use crate::message::Pattern;
use crate::repo::{Line, Operation};
use crate::report::OperationJson;
use crate::server::route::Call;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Search {
    /// What to find, in any case.
    text: String,
    /// Take the text as a regular expression, in which case counts.
    #[serde(default)]
    regex: bool,
    /// Search only the conversation that ends at this turn.
    rev: Option<String>,
    cursor: Option<usize>,
    #[serde(default)]
    limit: Limit,
}

pub fn search(
    call: &Call,
    Search { text, regex, rev, cursor, limit }: Search,
) -> Result<Page<Hit>> {
    let pattern = if regex { Pattern::new(&text, false) } else { Pattern::literal(&text, true) }?;
    let enough = cursor.unwrap_or(0).saturating_add(limit.0 + 1);
    let hits = call.repo.view()?.grep(
        &pattern,
        rev.as_slice(),
        rev.is_none(),
        &Filter::default(),
        enough,
    )?;
    limit.page_at(cursor, hits, Ok)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Listing {
    /// Only those that ran from, moved or switched to this branch.
    branch: Option<String>,
    cursor: Option<u64>,
    #[serde(default)]
    limit: Limit,
}

pub fn operations(
    call: &Call,
    Listing { branch, cursor, limit }: Listing,
) -> Result<Page<OperationJson>> {
    let (view, line) = (call.repo.view()?, branch.map(Line::Branch));
    let all: Box<dyn Iterator<Item = Result<Operation>>> = match &line {
        Some(line) => Box::new(view.operations_on(line)?),
        None => Box::new(view.operations()),
    };
    let numbered = all.map(|found| found.map(|operation| (operation.number, operation)));
    let first = cursor.unwrap_or(u64::MAX);
    let rest = numbered.skip_while(|found| found.as_ref().is_ok_and(|(number, _)| *number > first));
    limit.page(rest, |operation| Ok(OperationJson::new(&operation)))
}
