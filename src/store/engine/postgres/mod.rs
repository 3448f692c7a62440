//! An engine for many hosts: one PostgreSQL table, one sequence that numbers the journal, and one
//! function that writes.
//!
//! Each call is one unnamed statement, so it takes one round trip, holds no lock while the client
//! thinks, and leaves nothing in the session for a pooler to lose.

mod pool;
mod tls;

use std::collections::BTreeMap;

use postgres::error::SqlState;
use postgres::types::Type;

use self::pool::{Pool, is_disconnection};
use super::{Applied, Batch, Engine, JOURNAL, Key, Range, Row, Write, journal_number};
use crate::store::Url;
use crate::{Error, Result};

/// `{rows}`, `{journal}` and `{apply}` stand for the names of the table, the sequence and the function.
const SCHEMA: &str = include_str!("schema.sql");

const GET: &str = "SELECT key, value FROM {rows} WHERE key = ANY($1) AND value IS NOT NULL";

/// The inner limit, which is the same for all ranges, is one that the planner can see.
const SCAN: &str = "
    SELECT span.position, found.key, found.value
    FROM unnest($1, $2, $3, $4) WITH ORDINALITY AS span(low, high, most, descending, position),
    LATERAL (SELECT * FROM (
        (SELECT * FROM {rows} WHERE NOT descending AND key >= low AND key < high
            AND value IS NOT NULL ORDER BY key LIMIT $5)
        UNION ALL
        (SELECT * FROM {rows} WHERE descending AND key >= low AND key < high
            AND value IS NOT NULL ORDER BY key DESC LIMIT $5)
    ) AS either LIMIT most) AS found";

const APPLY: &str = "SELECT {apply}($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)";

/// A mirror brings entries that already have their numbers, and the sequence must go on from them.
const CATCH_UP: &str = "SELECT setval('{journal}', $1) FROM {journal} WHERE last_value < $1";

/// The null rows among the journal's stay: each bars a number that a merged run has passed over.
const DROP_NULL_ROWS: &str =
    "DELETE FROM {rows} WHERE value IS NULL AND substring(key FOR 1) <> $1";

pub struct Postgres {
    pool: Pool,
    /// Quoted, with its dot; or empty.
    schema: String,
}

/// Keys and what is put under them, as the arrays that the function takes.
#[derive(Default)]
struct Columns<'a> {
    keys: Vec<&'a Key>,
    values: Vec<Option<&'a [u8]>>,
    are_numbered: Vec<bool>,
}

impl<'a> Columns<'a> {
    fn push(&mut self, key: &'a Key, write: Option<&'a Write>) {
        self.keys.push(key);
        self.values.push(match write {
            Some(Write::Put(value) | Write::PutNumbered(value)) => Some(value),
            Some(Write::Delete) | None => None,
        });
        self.are_numbered.push(matches!(write, Some(Write::PutNumbered(_))));
    }
}

impl Postgres {
    pub fn create(url: &Url) -> Result<Self> {
        let engine = Self::open(url)?;
        let schema = engine.schema.strip_suffix('.');
        let schema = schema.map(|name| format!("CREATE SCHEMA IF NOT EXISTS {name};"));
        let sql = engine.sql(SCHEMA);
        engine.pool.with(|client| match (client.batch_execute(&sql), &schema) {
            // Making a schema takes a right that its user may not need.
            (Err(error), Some(schema)) if error.code() == Some(&SqlState::INVALID_SCHEMA_NAME) => {
                client.batch_execute(&format!("{schema}{sql}"))
            }
            (outcome, _) => outcome,
        })?;
        Ok(engine)
    }

    /// The URL's `schema` option, which is convo's own, lets one database hold many stores.
    pub fn open(url: &Url) -> Result<Self> {
        let mut url = url.clone();
        let schema = match url.take("schema") {
            None => String::new(),
            Some(name) if is_plain_name(&name) => format!("\"{name}\"."),
            Some(name) => {
                return Err(Error::usage(format!("{name:?} cannot name a schema"))
                    .with_hint("use up to 63 letters, digits, `_` and `-`"));
            }
        };
        Ok(Self { pool: Pool::new(url)?, schema })
    }

    fn sql(&self, template: &str) -> String {
        ["rows", "journal", "apply"].iter().fold(template.to_owned(), |sql, name| {
            sql.replace(&format!("{{{name}}}"), &format!("{}convo_{name}", self.schema))
        })
    }

    /// After a lost answer, the same batch was sent again and found stale. The first one is the cause
    /// only if its writes are there; and if they are not, it may have landed and been overwritten.
    fn recognise(&self, writes: &BTreeMap<&Key, &Write>) -> Result<Applied> {
        let values = self.get_many(&writes.keys().map(|&key| key.clone()).collect::<Vec<_>>())?;
        let stamp = writes.values().zip(&values).find_map(|(write, value)| match write {
            Write::PutNumbered(_) => value.as_ref()?.last_chunk().copied(),
            _ => None,
        });
        let number = stamp.map_or(0, u64::from_be_bytes);
        let mut pairs = writes.values().zip(&values);
        if pairs.all(|(write, value)| write.value(number).as_deref() == value.as_deref()) {
            return Ok(Applied::Done(number));
        }
        Err(Error::io("another writer has moved on since"))
    }
}

impl Engine for Postgres {
    fn get_many(&self, keys: &[Key]) -> Result<Vec<Option<Vec<u8>>>> {
        let sql = self.sql(GET);
        let rows =
            self.pool.with(|client| client.query_typed(&sql, &[(&keys, Type::BYTEA_ARRAY)]))?;
        let found: BTreeMap<&[u8], &[u8]> =
            rows.iter().map(|row| (row.get(0), row.get(1))).collect();
        Ok(keys.iter().map(|key| found.get(&key[..]).map(|value| value.to_vec())).collect())
    }

    fn scan(&self, ranges: &[Range]) -> Result<Vec<Vec<Row>>> {
        let limit = |range: &Range| i64::try_from(range.limit).unwrap_or(i64::MAX);
        let (starts, ends, limits, directions): (Vec<_>, Vec<_>, Vec<_>, Vec<_>) =
            ranges.iter().map(|r| (&r.start, &r.end, limit(r), r.descending)).collect();
        let (sql, longest) = (self.sql(SCAN), limits.iter().max());
        let rows = self.pool.with(|client| {
            client.query_typed(
                &sql,
                &[
                    (&starts, Type::BYTEA_ARRAY),
                    (&ends, Type::BYTEA_ARRAY),
                    (&limits, Type::INT8_ARRAY),
                    (&directions, Type::BOOL_ARRAY),
                    (&longest, Type::INT8),
                ],
            )
        })?;
        let mut found = vec![Vec::<Row>::new(); ranges.len()];
        for row in rows {
            found[row.get::<_, i64>(0) as usize - 1].push((row.get(1), row.get(2)));
        }
        for (rows, range) in found.iter_mut().zip(ranges) {
            rows.sort_by(|(a, _), (b, _)| if range.descending { b.cmp(a) } else { a.cmp(b) });
        }
        Ok(found)
    }

    fn apply(&self, batch: &Batch) -> Result<Applied> {
        // Only the last write to a key counts.
        let writes: BTreeMap<_, _> = batch.writes.iter().map(|(key, write)| (key, write)).collect();
        let mut expected: Vec<_> = batch.expected.iter().collect();
        expected.sort();
        expected.dedup();
        let (mut wanted, mut puts, mut deleted) =
            (Columns::default(), Columns::default(), Vec::new());
        let (mut expected_values, mut are_written) = (Vec::new(), Vec::new());
        for (key, value) in expected {
            wanted.push(key, writes.get(key).copied());
            expected_values.push(value);
            are_written.push(writes.contains_key(key));
        }
        for (&key, &write) in &writes {
            match write {
                Write::Delete => deleted.push(key),
                _ if wanted.keys.binary_search(&key).is_ok() => {}
                _ => puts.push(key, Some(write)),
            }
        }
        let journal = writes
            .iter()
            .rfind(|(key, write)| key.first() == Some(&JOURNAL) && !matches!(write, Write::Delete));
        if let Some((key, _)) = journal {
            let (sql, number) = (self.sql(CATCH_UP), journal_number(key)? as i64);
            self.pool.with(|client| client.execute_typed(&sql, &[(&number, Type::INT8)]))?;
        }
        let (sql, mut was_lost) = (self.sql(APPLY), false);
        // Sending it twice is safe, since a batch that has landed has spoilt its own expectations.
        let ticket = self.pool.with(|client| {
            let ticket = client.query_typed_one(
                &sql,
                &[
                    (&wanted.keys, Type::BYTEA_ARRAY),
                    (&wanted.values, Type::BYTEA_ARRAY),
                    (&wanted.are_numbered, Type::BOOL_ARRAY),
                    (&expected_values, Type::BYTEA_ARRAY),
                    (&are_written, Type::BOOL_ARRAY),
                    (&puts.keys, Type::BYTEA_ARRAY),
                    (&puts.values, Type::BYTEA_ARRAY),
                    (&puts.are_numbered, Type::BOOL_ARRAY),
                    (&deleted, Type::BYTEA_ARRAY),
                    (&batch.entry, Type::BYTEA),
                    (&vec![JOURNAL], Type::BYTEA),
                ],
            );
            was_lost |= ticket.as_ref().is_err_and(is_disconnection);
            ticket
        });
        match ticket.map(|row| row.get::<_, Option<i64>>(0)) {
            Ok(Some(number)) => Ok(Applied::Done(number as u64)),
            Ok(None) if was_lost => self.recognise(&writes).map_err(in_doubt),
            Ok(None) => Ok(Applied::Stale),
            Err(error) => Err(if was_lost { in_doubt(error) } else { error }),
        }
    }

    fn compact(&self) -> Result<()> {
        self.pool.with(|client| {
            client.execute_typed(&self.sql(DROP_NULL_ROWS), &[(&vec![JOURNAL], Type::BYTEA)])?;
            client.batch_execute(&self.sql("VACUUM FULL {rows}"))
        })
    }

    fn is_distant(&self) -> bool {
        true
    }
}

fn is_plain_name(name: &str) -> bool {
    (1..64).contains(&name.len())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-')
}

fn in_doubt(cause: Error) -> Error {
    Error::io(format!("the connection broke during a write, which may have landed: {cause}"))
        .with_hint("`convo log` shows whether it did; with --expect, trying again is always safe")
}
