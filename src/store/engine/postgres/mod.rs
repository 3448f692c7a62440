//! An engine for many hosts: one PostgreSQL table, and one sequence that numbers the journal.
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

/// `{rows}` and `{journal}` stand for the names of the table and the sequence.
const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS {rows} (key bytea PRIMARY KEY, value bytea);
    CREATE SEQUENCE IF NOT EXISTS {journal}";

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

/// Locks the expected rows in key order, those that are only read in shared mode, so that writers to
/// different branches pass each other. Absence cannot be locked, so a key that has no row gets one,
/// with a null value unless it is written: of two statements that race for it, one fails and runs again.
/// The entry's number is drawn only once the expectations hold.
const APPLY: &str = "
    WITH seen AS (
        SELECT want.key, own.key IS NULL AND shared.key IS NULL AS is_new,
            want.value IS NOT DISTINCT FROM coalesce(own.value, shared.value) AS holds
        FROM unnest($1, $2, $3) AS want(key, value, is_written)
        LEFT JOIN LATERAL
            (SELECT * FROM {rows} WHERE key = want.key AND is_written FOR UPDATE) AS own ON true
        LEFT JOIN LATERAL
            (SELECT * FROM {rows} WHERE key = want.key AND NOT is_written FOR SHARE) AS shared ON true
    ), ticket AS (
        SELECT CASE WHEN $8 IS NULL THEN 0 ELSE nextval('{journal}') END AS number
        WHERE NOT EXISTS (SELECT FROM seen WHERE NOT holds)
    ), put AS (
        SELECT key, CASE WHEN is_numbered THEN value || int8send(number) ELSE value END AS value
        FROM ticket, unnest($4, $5, $6) AS put(key, value, is_numbered)
    ), claimed AS (
        INSERT INTO {rows}
        (SELECT key, put.value FROM ticket, seen LEFT JOIN put USING (key) WHERE is_new ORDER BY key)
        UNION ALL SELECT $9 || int8send(number), $8 FROM ticket WHERE $8 IS NOT NULL
    ), replaced AS (
        INSERT INTO {rows}
        SELECT * FROM put WHERE NOT EXISTS (SELECT FROM seen WHERE is_new AND seen.key = put.key)
        ON CONFLICT (key) DO UPDATE SET value = excluded.value
    ), deleted AS (
        DELETE FROM {rows} WHERE key = ANY($7) AND EXISTS (SELECT FROM ticket)
    )
    SELECT number FROM ticket";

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
        let name = |name: &str| [&self.schema, name].concat();
        template.replace("{rows}", &name("convo_rows")).replace("{journal}", &name("convo_journal"))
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
        let (expected_keys, expected_values, are_written): (Vec<_>, Vec<_>, Vec<_>) = expected
            .into_iter()
            .map(|(key, value)| (key, value, writes.contains_key(key)))
            .collect();
        let (mut puts, mut deleted) = ((Vec::<&Key>::new(), Vec::new(), Vec::new()), Vec::new());
        for (&key, write) in &writes {
            match write {
                Write::Put(value) => puts.extend([(key, value, false)]),
                Write::PutNumbered(value) => puts.extend([(key, value, true)]),
                Write::Delete => deleted.push(key),
            }
        }
        if let Some(key) = puts.0.iter().rfind(|key| key.first() == Some(&JOURNAL)) {
            let (sql, number) = (self.sql(CATCH_UP), journal_number(key)? as i64);
            self.pool.with(|client| client.execute_typed(&sql, &[(&number, Type::INT8)]))?;
        }
        let (sql, mut was_lost) = (self.sql(APPLY), false);
        // Sending it twice is safe, since a batch that has landed has spoilt its own expectations.
        let ticket = self.pool.with(|client| {
            let ticket = client.query_typed_opt(
                &sql,
                &[
                    (&expected_keys, Type::BYTEA_ARRAY),
                    (&expected_values, Type::BYTEA_ARRAY),
                    (&are_written, Type::BOOL_ARRAY),
                    (&puts.0, Type::BYTEA_ARRAY),
                    (&puts.1, Type::BYTEA_ARRAY),
                    (&puts.2, Type::BOOL_ARRAY),
                    (&deleted, Type::BYTEA_ARRAY),
                    (&batch.entry, Type::BYTEA),
                    (&vec![JOURNAL], Type::BYTEA),
                ],
            );
            was_lost |= ticket.as_ref().is_err_and(is_disconnection);
            ticket
        });
        match ticket {
            Ok(Some(row)) => Ok(Applied::Done(row.get::<_, i64>(0) as u64)),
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
