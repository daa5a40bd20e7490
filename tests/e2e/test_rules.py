"""The rules that compaction applies: ttl, keep_where, keep_latest, aggregate and downsample."""

import psycopg
import pytest

from driver.server import Server
from support.statements import rows
from support.waiting import wait_for_rows, wait_until


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("rules") / "data", "--compaction-interval", 0) as server:
        yield server


@pytest.fixture
def manual(shared_server):
    """A connection to a server that applies rules only when it is told to, and has no table `t`."""
    with shared_server.connect() as connection:
        connection.execute("DROP TABLE IF EXISTS t")
        yield connection


def compacted(connection, query="FROM t ORDER BY ALL"):
    connection.execute("CALL compact('t')")
    return rows(connection, query)


@pytest.mark.parametrize("type", ["DATE", "TIMESTAMP", "TIMESTAMPTZ", "TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_NS"])
def test_ttl_expires_only_rows_that_are_known_to_be_old(manual, type):
    manual.execute(f"CREATE TABLE t (age INT, ts {type}) WITH (time_column = 'ts', ttl = '90 days')")
    manual.execute("INSERT INTO t SELECT d, now()::TIMESTAMP - to_days(d) FROM unnest([-5, 0, 89, 92, 30000]) u(d)")
    manual.execute("INSERT INTO t VALUES (1, NULL), (2, 'infinity'), (999, '-infinity')")
    assert compacted(manual, "SELECT age FROM t ORDER BY age") == [(-5,), (0,), (1,), (2,), (89,)]


@pytest.mark.parametrize("ttl", ["100 years", "1000 YEARS", "1000000 years", "2000000000 days", "2000000000 hours"])
def test_a_very_long_ttl_expires_nothing(manual, ttl):
    manual.execute("CREATE TABLE t (ts TIMESTAMP_NS) WITH (time_column = 'ts', ttl = '1 day')")
    manual.execute("INSERT INTO t VALUES (now()::TIMESTAMP), ('1969-01-01')")
    manual.execute(f"ALTER TABLE t SET (ttl = '{ttl}')")
    assert compacted(manual, "SELECT count(*) FROM t") == [(2,)]


def test_a_changed_rule_applies_to_rows_that_are_already_stored(manual):
    manual.execute("CREATE TABLE t (age INT, ts TIMESTAMPTZ) WITH (time_column = 'ts', ttl = '90 days')")
    manual.execute("INSERT INTO t VALUES (0, now()), (50, now() - INTERVAL 50 DAY)")
    assert compacted(manual, "SELECT age FROM t ORDER BY age") == [(0,), (50,)]
    manual.execute("ALTER TABLE t SET (ttl = '1 month')")
    assert compacted(manual, "SELECT age FROM t") == [(0,)]
    manual.execute("ALTER TABLE t RESET (ttl)")
    manual.execute("INSERT INTO t VALUES (500, now() - INTERVAL 500 DAY)")
    assert compacted(manual, "SELECT age FROM t ORDER BY age") == [(0,), (500,)]


def test_a_key_lives_as_long_as_its_latest_row(manual):
    manual.execute("CREATE TABLE t (k INT PRIMARY KEY, ts TIMESTAMPTZ) WITH (time_column = 'ts', ttl = '1 day')")
    manual.execute("INSERT INTO t VALUES (1, '2020-01-01'), (2, now()), (3, '2020-01-01')")
    manual.execute("CALL flush('t')")
    manual.execute("INSERT INTO t VALUES (1, now()), (2, '2020-01-01')")
    assert compacted(manual, "SELECT k FROM t") == [(1,)]


def test_keep_where_keeps_what_a_where_clause_would(manual):
    condition = "(level <> 'debug' OR k % 7 = 0) AND len(tags) < 3 -- a comment"
    manual.execute("CREATE TABLE t (k INT, level TEXT, tags INT[])")
    manual.execute("INSERT INTO t SELECT i, ['debug', 'info', NULL][i % 3 + 1], range(i % 4) FROM range(9000) r(i)")
    manual.execute("DELETE FROM t WHERE k % 5 = 0")
    expected = rows(manual, f"FROM t WHERE {condition}\nORDER BY ALL")
    manual.execute("ALTER TABLE t SET (keep_where = $$" + condition + "$$)")
    assert compacted(manual) == expected


def test_rules_are_applied_in_utc(manual):
    manual.execute("SET TimeZone = 'Asia/Kolkata'")
    manual.execute(
        """CREATE TABLE t (ts TIMESTAMPTZ, sent TIMESTAMPTZ, n INT) WITH (time_column = 'ts', aggregate = 'sum(n)',
           keep_where = 'hour(sent) = 1', downsample = '1 day after 1 day')"""
    )
    manual.execute(
        """INSERT INTO t VALUES ('2020-01-01 00:30Z', '2020-01-01 01:00+05:30', 1),
           ('2020-01-01 01:00Z', '2020-01-01 01:00Z', 2), ('2020-01-01 19:00Z', '2020-01-01 01:00Z', 4)"""
    )
    assert compacted(manual, "SELECT ts = '2020-01-01 00:00Z', n FROM t") == [(True, 6)]


def test_keep_latest_keeps_one_row_for_each_key(manual):
    manual.execute("CREATE TABLE t (a TEXT, b INT, v INT, ts DATE) WITH (time_column = 'ts', keep_latest = 'a, b')")
    manual.execute(
        """INSERT INTO t VALUES ('x', 1, 1, '2020-01-01'), ('x', 1, 2, '2020-01-03'), ('x', 2, 3, '2020-01-01'),
           (NULL, 1, 4, '2020-01-01'), (NULL, 1, 5, '2020-01-02'), ('x', 1, 6, NULL)"""
    )
    assert compacted(manual, "SELECT v FROM t ORDER BY v") == [(2,), (3,), (5,), (6,)]
    manual.execute("INSERT INTO t VALUES ('x', 1, 7, '2020-01-02'), ('x', 2, 8, '2020-01-02')")
    assert compacted(manual, "SELECT v FROM t ORDER BY v") == [(2,), (5,), (6,), (8,)]


@pytest.mark.parametrize("layout", ["", "SORTED BY (b)", "PARTITIONED BY (a)"])
def test_aggregate_agrees_with_grouping_all_rows_at_once(manual, layout):
    columns = "a INT, b TEXT, c INT[], n DECIMAL(12, 2), low TEXT, seen INT, v INT, flags UTINYINT"
    manual.execute(
        f"""CREATE TABLE t ({columns}) {layout} WITH (tablet_rows = 50, keep_where = 'a IS DISTINCT FROM 3',
            aggregate = 'SUM(n), min(low), max(seen), arg_max(v, seen), bit_or(flags)')"""
    )
    manual.execute(f"CREATE TEMP TABLE raw ({columns})")
    manual.execute(
        """INSERT INTO raw SELECT nullif(i % 7, 0), nullif(i % 11, 0), [i % 2], nullif(i % 5, 0) / 4, md5(i::TEXT),
           i * 37 % 2000, nullif(i % 3, 0), 1 << (i % 8) FROM range(2000) r(i)"""
    )
    for part in range(3):
        manual.execute(f"INSERT INTO t FROM raw WHERE seen % 3 = {part}")
        manual.execute("CALL compact('t')")
    assert rows(manual, "FROM t ORDER BY ALL") == rows(
        manual,
        """SELECT a, b, c, sum(n), min(low), max(seen), arg_max_null(v, seen), bit_or(flags) FROM raw
           WHERE a IS DISTINCT FROM 3 GROUP BY ALL ORDER BY ALL""",
    )


def test_aggregate_with_no_other_column_leaves_one_row(manual):
    manual.execute("CREATE TABLE t (n INT) WITH (aggregate = 'sum(n)')")
    assert compacted(manual) == []
    manual.execute("INSERT INTO t VALUES (1), (2)")
    assert compacted(manual) == [(3,)]


def test_a_large_table_is_aggregated_in_pieces_that_split_no_group(manual):
    manual.execute("CREATE TABLE t (k INT, n INT) SORTED BY (k)")
    manual.execute("INSERT INTO t SELECT i // 999, 1 FROM range(999 * 3000) r(i)")
    manual.execute("ALTER TABLE t SET (aggregate = 'sum(n)')")
    assert compacted(manual, "SELECT count(*), min(n), max(n) FROM t") == [(3000, 999, 999)]


@pytest.mark.parametrize("type", ["TIMESTAMP", "TIMESTAMPTZ", "TIMESTAMP_MS"])
def test_downsample_keeps_each_age_at_its_width(manual, type):
    manual.execute(
        f"""CREATE TABLE t (series INT, ts {type}, total BIGINT, peak INT) PARTITIONED BY (year(ts))
            WITH (time_column = 'ts', aggregate = 'sum(total), max(peak)',
                  downsample = '1 minute after 1 day, 1 HOUR After 30 days, 3 months after 2 years')"""
    )
    manual.execute(
        """CREATE TEMP TABLE raw AS SELECT i, days, i % 2 AS series,
           now()::TIMESTAMP_S - to_days(days) - to_seconds(i * 7) AS ts
           FROM range(1500) r(i), unnest([0, 2, 40, 1000, 30000]) u(days)"""
    )
    for late in range(2):
        manual.execute(f"INSERT INTO t SELECT series, ts, i, i FROM raw WHERE i // 3 % 2 = {late}")
        manual.execute("CALL compact('t')")
    assert rows(manual, "SELECT * REPLACE (ts::TIMESTAMP AS ts) FROM t ORDER BY ALL") == rows(
        manual,
        """SELECT series, CASE days WHEN 0 THEN ts WHEN 2 THEN date_trunc('minute', ts)
           WHEN 40 THEN date_trunc('hour', ts) ELSE date_trunc('quarter', ts) END, sum(i)::BIGINT, max(i)
           FROM raw GROUP BY ALL ORDER BY ALL""",
    )


def test_downsample_takes_only_whole_buckets(manual):
    manual.execute(
        """CREATE TABLE t (ts TIMESTAMP, n INT)
           WITH (time_column = 'ts', aggregate = 'sum(n)', downsample = '10 years after 1 second')"""
    )
    manual.execute("INSERT INTO t SELECT now()::TIMESTAMP - to_minutes(i), 1 FROM range(1, 4) r(i)")
    manual.execute("INSERT INTO t VALUES ('2010-01-01', 2), ('2019-12-31 23:59:59.999999', 3), (NULL, 1), (NULL, 1)")
    assert compacted(manual, "SELECT n FROM t ORDER BY n") == [(1,)] * 5 + [(5,)]


@pytest.mark.parametrize(
    ("type", "width", "times", "buckets"),
    [
        ("DATE", "1 week", ["2020-01-05", "2020-01-06", "2020-01-12"], ["2019-12-30", "2020-01-06"]),
        (
            "TIMESTAMP_NS",
            "1 day",
            ["2020-01-01 23:59:59.9999999", "2020-01-02", "2020-01-02"],
            ["2020-01-01", "2020-01-02"],
        ),
        ("TIMESTAMP_S", "1 day", ["-infinity", "1960-01-01 01:00", "1960-01-01 23:00"], ["-infinity", "1960-01-01"]),
    ],
)
def test_downsample_finds_the_edges_of_buckets(manual, type, width, times, buckets):
    manual.execute(
        f"""CREATE TABLE t (ts {type}, n INT)
            WITH (time_column = 'ts', aggregate = 'sum(n)', downsample = '{width} after 1 day')"""
    )
    for time in times:
        manual.execute(f"INSERT INTO t VALUES ('{time}', 1)")
        manual.execute("CALL compact('t')")
    assert rows(manual, f"SELECT list_position({buckets}::{type}[], ts), n FROM t ORDER BY n") == [(1, 1), (2, 2)]


REFUSED = [
    ("ttl = '1 day'", "ttl needs the option time_column"),
    ("time_column = 'v'", "must be a DATE"),
    ("time_column = 'missing'", "missing"),
    ("time_column = 'ts', ttl = 'soon'", "length of time"),
    ("time_column = 'ts', ttl = 90", "ttl"),
    ("time_column = 'ts', ttl = '-1 day'", "above zero"),
    ("time_column = 'ts', ttl = '0 days'", "above zero"),
    ("keep_where = 'v > random()'", "different values"),
    ("keep_where = 'ts > now()'", "different values"),
    ("keep_where = 'v IN (SELECT 1)'", "columns of one row"),
    ("keep_where = 'sum(v) > 1'", "aggregate"),
    ("keep_where = 'v + 1'", "true or false"),
    ("keep_where = 'missing > 1'", "missing"),
    ("keep_where = ''", "one condition"),
    ("keep_where = 'v > 1; DROP TABLE t'", "one condition"),
    ("keep_where = 'v > 1) OR (true'", "one condition"),
    ("keep_where = 'v > 1 FROM t'", "one condition"),
    ("keep_where = 'v > 1', aggregate = 'sum(v)'", "combining rows changes it"),
    ("aggregate = 'avg(v)'", "average of averages"),
    ("aggregate = 'count(*)'", r"use sum\(n\)"),
    ("aggregate = 'median(v)'", "applied again"),
    ("aggregate = 'sum(DISTINCT v)'", "in the form"),
    ("aggregate = 'sum(v + 1)'", "names of columns"),
    ("aggregate = 'sum(v), max(v)'", "twice"),
    ("aggregate = 'sum(ts)'", "which is TIMESTAMP"),
    ("aggregate = 'arg_max(v, ts)'", r"needs max\(ts\)"),
    ("aggregate = 'arg_max(v, coalesce(ts, k)), max(ts)'", r"needs max\(coalesce\(ts, k\)\)"),
    ("aggregate = 'sum(coalesce(v, ts))'", "must be INTEGER"),
    ("aggregate = 'sum(coalesce(v, 0))'", "names of columns"),
    ("aggregate = 'sum(coalesce(v, k, k))'", "takes two columns"),
    ("aggregate = 'merge_distributions(v)'", "to be STRUCT"),
    ("time_column = 'ts', keep_latest = 'k, ts'", "time_column in it"),
    ("time_column = 'ts', keep_latest = 'k', aggregate = 'sum(v)'", "not both"),
    ("time_column = 'ts', downsample = '1 hour after 1 day'", "needs the option aggregate"),
    *(
        (f"time_column = 'ts', aggregate = 'sum(v)', downsample = '{tiers}'", message)
        for tiers, message in [
            ("", "tiers such as"),
            ("hourly", "tiers such as"),
            ("1 ms after 1 day", "whole number of seconds"),
            ("1 hour after 1 day, 1 minute after 2 days", "each tier"),
            ("1 week after 1 month, 1 month after 1 year", "each tier"),
        ]
    ),
]


def test_rules_that_make_no_sense_are_refused(manual):
    manual.execute("CREATE TABLE t (k INT, ts TIMESTAMP, v INT)")
    for options, message in REFUSED:
        for statement in ["CREATE TABLE u (k INT, ts TIMESTAMP, v INT) WITH", "ALTER TABLE t SET"]:
            with pytest.raises(psycopg.Error, match=message) as refusal:
                manual.execute(f"{statement} ({options})")
            assert refusal.value.sqlstate[:2] in ("22", "42"), options
    with pytest.raises(psycopg.Error, match="the option merge"):
        manual.execute("CREATE TABLE u (k INT PRIMARY KEY, v INT) WITH (aggregate = 'sum(v)')")


def test_rules_follow_their_columns(manual):
    manual.execute(
        """CREATE TABLE t (k INT, ts DATE, v INT, spare INT) WITH (time_column = 'ts', ttl = '1 year',
           keep_where = 'k > 0', aggregate = 'sum(v)')"""
    )
    for column in ["k", "ts", "v"]:
        with pytest.raises(psycopg.errors.DependentObjectsStillExist, match="option"):
            manual.execute(f"ALTER TABLE t DROP COLUMN {column}")
        manual.execute(f'ALTER TABLE t RENAME COLUMN {column} TO "new ""{column}"", \'x\'"')
    with pytest.raises(psycopg.Error, match="rowid"):
        manual.execute("ALTER TABLE t ADD COLUMN rowid INT")
    manual.execute("INSERT INTO t VALUES (1, NULL, 1, 1), (1, NULL, 2, 2), (0, NULL, 4, 1), (1, '2000-01-01', 8, 1)")
    assert compacted(manual) == [(1, None, 1, 1), (1, None, 2, 2)]
    manual.execute("ALTER TABLE t DROP COLUMN spare")
    assert compacted(manual) == [(1, None, 3)]


def test_coalesce_lets_one_value_feed_several_aggregates(manual):
    manual.execute(
        """CREATE TABLE t (ts TIMESTAMP, v INT, total INT, seen TIMESTAMP, spread STRUCT(value DOUBLE, n BIGINT)[])
           WITH (time_column = 'ts', downsample = '1 hour after 1 day',
                 aggregate = 'sum(coalesce(total, v)), max(coalesce(seen, ts)), arg_max(v, coalesce(seen, ts)),
                              merge_distributions(coalesce(spread, v))')"""
    )
    query = "SELECT minute(ts), #2, total, minute(seen), spread::JSON FROM t"
    manual.execute("INSERT INTO t (ts, v) VALUES ('2020-01-01 00:10', 1), ('2020-01-01 00:30', 2)")
    assert compacted(manual, query) == [(0, 2, 3, 30, [{"value": 1, "n": 1}, {"value": 2, "n": 1}])]
    manual.execute('ALTER TABLE t RENAME COLUMN v TO "the value"')
    manual.execute("INSERT INTO t VALUES ('2020-01-01 00:20', 1, NULL, NULL, NULL)")
    assert compacted(manual, query) == [(0, 2, 4, 30, [{"value": 1, "n": 2}, {"value": 2, "n": 1}])]
    manual.execute("""ALTER TABLE t SET (aggregate = 'sum(coalesce(total, "the value"))')""")
    with pytest.raises(psycopg.Error, match="aggregate"):
        manual.execute('ALTER TABLE t DROP COLUMN "the value"')


def test_rows_expire_and_are_downsampled_as_time_passes(start_server):
    connection = start_server("--compaction-interval", 5).connect()
    connection.execute("CREATE TABLE a (ts TIMESTAMPTZ) WITH (time_column = 'ts', ttl = '500 ms')")
    connection.execute(
        """CREATE TABLE b (ts TIMESTAMPTZ, n INT)
           WITH (time_column = 'ts', aggregate = 'sum(n)', downsample = '1 second after 500 ms')"""
    )
    connection.execute("INSERT INTO b VALUES (now(), 1), (now(), 2)")
    connection.execute("INSERT INTO a VALUES (now())")
    connection.execute("CALL flush()")
    connection.execute("INSERT INTO a VALUES (now()), (NULL)")
    wait_for_rows(connection, "FROM a", [(None,)])
    wait_for_rows(connection, "SELECT ts = date_trunc('second', ts), n FROM b", [(True, 3)])


def test_a_sum_is_right_at_every_moment_while_rows_are_combined(start_server):
    connection = start_server("--compaction-interval", 1).connect()
    connection.execute("CREATE TABLE t (k INT, n INT) WITH (aggregate = 'sum(n)', keep_where = 'k < 10')")
    for batch in range(1, 151):
        connection.execute("INSERT INTO t SELECT i % 12, 1 FROM range(24) r(i)")
        if batch % 7 == 0:
            connection.execute("CALL flush('t')")
        assert rows(connection, "SELECT sum(n) FROM t WHERE k < 10") == [(batch * 20,)]
    wait_for_rows(connection, "FROM t ORDER BY k", [(k, 300) for k in range(10)])


def test_rows_that_have_been_seen_are_not_read_again_even_after_a_restart(start_server):
    server = start_server("--compaction-interval", 0)
    connection = server.connect()
    connection.execute("CREATE TABLE t (k INT, n INT) WITH (aggregate = 'sum(n)')")
    connection.execute("INSERT INTO t VALUES (1, 1), (2, 1)")
    passes = "SELECT rule_passes FROM system.compaction"
    assert compacted(connection, passes) == compacted(connection, passes) == [(1,)]
    server.restart()
    connection = server.connect()
    assert compacted(connection, passes) == [(0,)]
    connection.execute("INSERT INTO t VALUES (1, 1)")
    assert compacted(connection) == [(1, 2), (2, 1)]


def test_a_rule_that_fails_is_shown_and_loses_nothing(start_server):
    server = start_server("--compaction-interval", 5)
    connection = server.connect()
    connection.execute("CREATE TABLE t (k INT, n TINYINT) WITH (aggregate = 'sum(n)')")
    connection.execute("INSERT INTO t VALUES (1, 100), (1, 100)")
    wait_for_rows(connection, "SELECT contains(rules_error, '200') FROM system.compaction", [(True,)])
    wait_until(lambda: "applying the rules of table public.t failed" in server.log)
    with pytest.raises(psycopg.DataError):
        connection.execute("CALL compact('t')")
    assert rows(connection, "FROM t") == [(1, 100), (1, 100)]
    connection.execute("ALTER TABLE t SET (aggregate = 'max(n)')")
    wait_for_rows(connection, "FROM t, (SELECT rules_error FROM system.compaction)", [(1, 100, None)])
