//! Lists come a page at a time. Where a list can grow at its start, a cursor names an item rather than
//! counting them, so nothing is repeated or missed.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use crate::Result;

const USUAL_LIMIT: usize = 100;
const HIGHEST_LIMIT: usize = 1000;

/// A part of a list.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "{T}Page")]
pub struct Page<T> {
    items: Vec<T>,
    /// The `cursor` for the next page. Null on the last.
    next: Option<String>,
}

/// The most items in a page.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "usize")]
pub struct Limit(pub usize);

impl Limit {
    /// Takes a page of items, each with the cursor that would start at it. Only those taken are `shown`.
    pub fn page<C: ToString, I, T>(
        self,
        mut items: impl Iterator<Item = Result<(C, I)>>,
        mut shown: impl FnMut(I) -> Result<T>,
    ) -> Result<Page<T>> {
        let taken =
            items.by_ref().take(self.0).map(|item| shown(item?.1)).collect::<Result<_>>()?;
        let next = items.next().transpose()?.map(|(cursor, _)| cursor.to_string());
        Ok(Page { items: taken, next })
    }

    /// A page of a list whose cursor is a position in it.
    pub fn page_at<I, T>(
        self,
        cursor: Option<usize>,
        items: impl IntoIterator<Item = I>,
        shown: impl FnMut(I) -> Result<T>,
    ) -> Result<Page<T>> {
        self.page(items.into_iter().enumerate().skip(cursor.unwrap_or(0)).map(Ok), shown)
    }
}

impl Default for Limit {
    fn default() -> Self {
        Self(USUAL_LIMIT)
    }
}

impl TryFrom<usize> for Limit {
    type Error = String;

    fn try_from(limit: usize) -> Result<Self, String> {
        match limit {
            1..=HIGHEST_LIMIT => Ok(Self(limit)),
            _ => Err(format!("a page has from 1 to {HIGHEST_LIMIT} items")),
        }
    }
}

impl JsonSchema for Limit {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Limit".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "integer", "minimum": 1, "maximum": HIGHEST_LIMIT, "default": USUAL_LIMIT})
    }
}
