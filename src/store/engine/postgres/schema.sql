CREATE TABLE IF NOT EXISTS {rows} (key bytea PRIMARY KEY, value bytea);
CREATE SEQUENCE IF NOT EXISTS {journal};

-- Applies a batch, and returns its entry's number: 0 if it has none, null if an expectation failed.
--
-- It locks the expected rows in key order, those that are only read in shared mode, so that writers to
-- different branches pass each other. Absence cannot be locked, so a key that has no row gets one, with
-- a null value unless it is written: of two calls that race for it, one fails and runs again. The
-- number is drawn only once the expectations hold.
--
-- It is a function because the server then plans it once, which takes longer than running it. That one
-- plan must suit every size of table and batch, so it joins no array to another, and scans no table.
DO $create$ BEGIN
CREATE FUNCTION {apply}(
    wanted_keys bytea[], wanted_puts bytea[], wanted_are_numbered boolean[],
    expected_values bytea[], wanted_are_written boolean[],
    other_keys bytea[], other_puts bytea[], others_are_numbered boolean[],
    deleted_keys bytea[], entry bytea, entry_prefix bytea, OUT drawn bigint
) LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off
AS $apply$ BEGIN
    WITH seen AS (
        SELECT want.key, put, is_numbered, own.key IS NULL AND shared.key IS NULL AS is_new,
            expected IS NOT DISTINCT FROM coalesce(own.value, shared.value) AS holds
        FROM unnest(wanted_keys, wanted_puts, wanted_are_numbered, expected_values, wanted_are_written)
            AS want(key, put, is_numbered, expected, is_written)
        LEFT JOIN LATERAL
            (SELECT * FROM {rows} WHERE key = want.key AND is_written FOR UPDATE) AS own ON true
        LEFT JOIN LATERAL
            (SELECT * FROM {rows} WHERE key = want.key AND NOT is_written FOR SHARE) AS shared ON true
    ), ticket AS (
        SELECT CASE WHEN entry IS NULL THEN 0 ELSE nextval('{journal}') END AS number
        WHERE NOT EXISTS (SELECT FROM seen WHERE NOT holds)
    ), written AS (
        SELECT key, is_new, CASE WHEN is_numbered THEN put || int8send(number) ELSE put END AS value
        FROM ticket, (
            SELECT key, put, is_numbered, is_new FROM seen
            UNION ALL SELECT *, false FROM unnest(other_keys, other_puts, others_are_numbered)
        ) AS puts
    ), claimed AS (
        INSERT INTO {rows} (SELECT key, value FROM written WHERE is_new ORDER BY key)
        UNION ALL SELECT entry_prefix || int8send(number), entry FROM ticket WHERE entry IS NOT NULL
    ), replaced AS (
        INSERT INTO {rows} SELECT key, value FROM written WHERE NOT is_new AND value IS NOT NULL
        ON CONFLICT (key) DO UPDATE SET value = excluded.value
    ), deleted AS (
        DELETE FROM {rows} WHERE key = ANY(deleted_keys) AND EXISTS (SELECT FROM ticket)
    )
    SELECT number INTO drawn FROM ticket;
END $apply$;
EXCEPTION WHEN duplicate_function THEN NULL;
END $create$
